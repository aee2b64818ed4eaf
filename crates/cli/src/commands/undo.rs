//! `dryrun undo`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use agent_dryrun::Outcome;
use dryrun_engine::news;
use dryrun_plan::apply::{Ports, Report, Undo};
use dryrun_plan::journal::RunId;
use dryrun_plan::text::{Visible, size};
use dryrun_plan::{Action, Counts};

use super::apply::explain;
use crate::context::{Context, name_of};
use crate::error::{DONE_IN_PART, Error, Result, hint};
use crate::prompt::confirm;
use crate::render::{self, BOLD, NOTE, ago, run::Meter};

#[derive(clap::Args)]
pub struct Arguments {
    /// The apply's number in `dryrun log` [default: the last one that is not undone]
    run: Option<RunId>,

    /// Do not ask
    #[arg(short, long)]
    yes: bool,

    /// Print what was done as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let json = arguments.json;
    undo(context, arguments).inspect_err(|error| _ = json.then(|| error.print_json()))
}

fn undo(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let project = context.project()?;
    let refused = |refusal| explain(refusal, "");
    let undo = Undo::prepare(Ports::default(), &project, arguments.run).map_err(refused)?;
    let shown = outline(&undo);
    if !arguments.yes {
        shown.map_err(|error| Error::message(error.to_string()))?;
        confirm("Undo?", "--yes")?;
    }

    let (apply, commands, holding) = (undo.apply().run, undo.commands(), undo.holding());
    let plan = undo.apply().plan_path(&project.root).filter(|path| path.is_file());
    let plan = plan.map(|path| name_of(&project, &undo.apply().plan, &path));
    let id = undo.apply().plan.clone();
    let mut meter = Meter::new();
    let report = undo.run(&mut |progress| meter.show(progress)).map_err(refused)?;
    drop(meter);
    let _ = if arguments.json {
        render::json(&Outcome::of_undo(&report, commands.iter().map(|it| it.id).collect()))
    } else {
        conclude(&report, &commands, &holding)
    };
    if project.news().is_followed(&id) {
        let _ = project.news().post(&id, &news::undone(&report));
    }
    super::refresh::running_rehearsals(&project);
    if !report.is_complete() {
        hint(&format!("once the cause is mended, `dryrun undo {apply}` tries what is left again"));
    } else if let Some(plan) = plan.filter(|_| commands.is_empty()) {
        hint(&format!("`dryrun apply {plan}` applies it again"));
    }
    Ok(if report.is_complete() && !commands.is_empty() {
        ExitCode::from(DONE_IN_PART)
    } else {
        render::run::exit_code(&report)
    })
}

fn outline(undo: &Undo) -> io::Result<()> {
    let mut out = render::stderr();
    let apply = undo.apply();
    let counts: Counts = undo.pending().map(|step| step.change.kind()).collect();
    writeln!(out, "{BOLD}Undo run {}: {counts}{BOLD:#}", apply.run)?;
    let (plan, root) = (Visible::line(&apply.plan), apply.project.to_string_lossy());
    writeln!(out, "It applied plan {plan} in {}, {}.", Visible::line(&root), ago(apply.started))?;
    render::run::actions(&mut out, undo.pending())?;
    out.flush()
}

fn conclude(report: &Report, commands: &[Arc<Action>], holding: &Path) -> io::Result<()> {
    let mut out = render::stdout();
    render::run::report(&mut out, "Took back", "Left alone", report)?;
    if !commands.is_empty() {
        let what = match commands.iter().filter(|it| it.change.is_command()).count() {
            0 => "tool calls",
            all if all == commands.len() => "commands",
            _ => "commands and tool calls",
        };
        writeln!(
            out,
            "{NOTE}What these {what} did beyond the project cannot be taken back:{NOTE:#}"
        )?;
        commands
            .iter()
            .try_for_each(|command| writeln!(out, "{}", render::action::line(command)))?;
    }
    if holding.read_dir().is_ok_and(|mut files| files.next().is_some()) {
        writeln!(
            out,
            "Files from before the apply are still in {}.",
            Visible::line(&holding.to_string_lossy())
        )?;
    }
    if report.held_bytes > 0 {
        let holding = report.run.holding();
        writeln!(
            out,
            "What the undo replaced takes {} in {}.",
            size(report.held_bytes),
            Visible::line(&holding.to_string_lossy())
        )?;
    }
    out.flush()
}
