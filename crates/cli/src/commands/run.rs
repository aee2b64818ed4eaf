//! `dryrun run`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use dryrun_clients::Client;
use dryrun_plan::apply::Refusal;
use dryrun_plan::text::Visible;
use dryrun_plan::{Project, refresh};
use dryrun_rehearsal::{Agent, KEY, Options, Outcome, Resumed, rehearse, resumed_plan};

use super::{after_run, view};
use crate::context::{AmongSeveral, Chosen, Context};
use crate::error::{Error, Result, hint, note};
use crate::render::{self, BOLD};
use crate::screen;

#[derive(clap::Args)]
pub struct Arguments {
    /// Go on in an open plan [default: the newest]
    #[arg(long = "continue", value_name = "PLAN", require_equals = true)]
    continues: Option<Option<PathBuf>>,

    /// Start a new plan, although the agent resumes a conversation that has an open one
    #[arg(long, conflicts_with = "continues")]
    new: bool,

    /// At the end, leave the plan for later without asking
    #[arg(long)]
    leave: bool,

    /// Give commands the network, with which they can change the outside for real
    #[arg(long)]
    network: bool,

    /// Put caches, such as `__pycache__` and Cargo's `target`, in the plan too
    #[arg(long)]
    include_ignored: bool,

    /// Where no view can be had, refuse an agent too, and do not fall back on holding its writes
    #[arg(long)]
    require_view: bool,

    #[command(flatten)]
    view: view::Choice,

    /// The agent that the command starts, if it is not called by its usual name
    #[arg(long, value_parser = crate::cli::clients(), ignore_case = true)]
    agent: Option<Client>,

    /// An agent or any command, with its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let agent = arguments.agent.map(Agent).or(Agent::of(&arguments.command[0]));
    let (project, continues) = if let Some(plan) = &arguments.continues {
        context
            .load(plan.as_deref(), AmongSeveral::TakeNewest)
            .map(|it| (it.project, Some(it.plan.header.id)))?
    } else {
        let project = context.state()?.project_from(&context.folder);
        let resuming = agent.filter(|_| !arguments.new);
        let id = resuming.map(|it| plan_to_resume(context, &project, it, &arguments.command));
        (project, id.transpose()?.flatten())
    };
    let has_person = agent.is_some() && screen::is_available();
    let mut options = Options {
        agent,
        command: arguments.command,
        folder: context.folder.clone(),
        network: arguments.network,
        include_ignored: arguments.include_ignored,
        continues,
        on_key: if has_person { interlude(context)? } else { Vec::new() },
        ..arguments.view.options()
    };
    if has_person {
        options.greeting = Some(|kind, root, own| {
            Some(format!(
                "{} Nothing is real until you apply it; {KEY} opens the review.",
                view::line(kind, root, own)
            ))
        });
    }
    let outcome = match (rehearse(&context.environment, &project, &options), options.agent) {
        (Ok(outcome), _) => outcome,
        (Err(dryrun_rehearsal::Error::Unavailable(why)), Some(agent))
            if !arguments.require_view && options.continues.is_none() =>
        {
            note(&format!(
                "No view of the project can be had here: {why}. The agent's writes will be held instead."
            ));
            hint(&why.remedy);
            return Ok(agent
                .run_held(&context.environment, &options.command, &options.folder)
                .map_err(explain)?
                .into());
        }
        (Err(error), _) => return Err(explain(error)),
    };

    let Outcome { code, plan, path, notes, unreached, stopped } = outcome;
    let chosen = plan.map(|plan| Chosen {
        plan,
        path: path.canonicalize().unwrap_or(path),
        project,
        live: None,
    });
    let offers = !arguments.leave && stopped.is_none() && screen::is_available();
    let offered = chosen.as_ref().filter(|_| offers);
    if offered.is_none() {
        let _ = conclude(chosen.as_ref(), &notes);
    }
    if let Some(why) = stopped {
        return Err(Error::message(format!("the agent was stopped: {why}")));
    }
    if options.agent.is_none() {
        hint_at_network(code, &unreached);
    }
    let applied = offered.map(|it| after_run::offer(context, it)).transpose()?.flatten();
    Ok(applied.filter(|_| code == 0).unwrap_or(code.into()))
}

fn interlude(context: &Context) -> io::Result<Vec<OsString>> {
    Ok(vec![
        std::env::current_exe()?.into(),
        "-C".into(),
        context.folder.clone().into(),
        "interlude".into(),
    ])
}

/// The open plan of the conversation that `command` resumes, if it resumes one.
fn plan_to_resume(
    context: &Context,
    project: &Project,
    agent: Agent,
    command: &[OsString],
) -> Result<Option<String>> {
    Ok(match resumed_plan(&context.environment, project, agent, command).map_err(explain)? {
        Resumed::Nothing => None,
        Resumed::Plan(id) => {
            note(&format!(
                "Going on in plan {id}, where this conversation left off. `--new` would start another."
            ));
            Some(id)
        }
        Resumed::WithoutPlan => {
            note(
                "This conversation has no open plan to go on in, so a new one starts from the project as it is.",
            );
            None
        }
    })
}

/// A command that has failed may have done so for want of what it could not reach.
pub fn hint_at_network(code: u8, unreached: &[String]) {
    if code != 0 && !unreached.is_empty() {
        let some = unreached[..unreached.len().min(3)].join(", ");
        hint(&format!("it could not reach {some}; to let it, pass --network"));
    }
}

fn conclude(chosen: Option<&Chosen>, notes: &[String]) -> io::Result<()> {
    let mut out = render::stderr();
    match chosen {
        Some(Chosen { plan, .. }) => writeln!(
            out,
            "{BOLD}Plan {}: {}{BOLD:#}",
            Visible::line(&plan.header.id),
            plan.counts()
        )?,
        None => writeln!(out, "{BOLD}The rehearsal left nothing to apply.{BOLD:#}")?,
    }
    render::notes(&mut out, notes)?;
    if let Some(name) = chosen.map(Chosen::name) {
        writeln!(
            out,
            "The project is unchanged. Next: `dryrun show {0}`, then `dryrun apply {0}`.",
            Visible::line(&name)
        )?;
    }
    out.flush()
}

/// Adds to an error what the person can do about it.
pub fn explain(error: dryrun_rehearsal::Error) -> Error {
    use dryrun_rehearsal::Error::{
        CannotContinue, HooksInactive, PlanInUse, Refresh, Running, Unavailable,
    };
    let hint = match &error {
        Refresh(refresh::Error::Superseded(next)) => {
            format!("go on with that: `dryrun show {next}`")
        }
        Refresh(refresh::Error::Refused(Refusal::Interrupted { .. })) => {
            "`dryrun apply --resume` finishes an apply, and `dryrun undo` takes it back".into()
        }
        Refresh(refresh::Error::Refused(Refusal::OtherReview)) => {
            "`dryrun review --reset` begins it anew".into()
        }
        Unavailable(why) => why.remedy.clone(),
        HooksInactive(_, hint) => (*hint).into(),
        CannotContinue(..) => "apply or discard it, and then run without --continue".into(),
        PlanInUse(_) => "pass --continue to go on from it, or apply or discard it first".into(),
        Running(_) => "wait for that run to end".into(),
        _ => return error.into(),
    };
    Error::from(error).hint(hint)
}
