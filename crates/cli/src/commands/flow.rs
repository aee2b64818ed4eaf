//! `dryrun flow`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dryrun_clients::wire::Answer;
use dryrun_engine::{Policy, PolicyError};
use dryrun_flow::journal::Conflict;
use dryrun_flow::{
    Cancel, CheckedFlow, Ending, Event, Faults, Journal, Options, Outcome, Refusal, Run, RunError,
    RunOptions, dry_run_flow, journals, run_flow, save_answers,
};
use dryrun_plan::review::ReviewFile;
use dryrun_plan::tree::failed_to;
use dryrun_plan::{Plan, Project};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::flow_text::{Form, Narrator};
use super::hook;
use crate::context::Context;
use crate::error::{DONE_IN_PART, Error, Result, hint, note, warn};
use crate::screen::{self, WayOut};

/// Stands for the journal of a flow's latest run.
const LAST: &str = "last";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a flow for real, or resume it
    Run(RunArguments),
    /// Run a flow against written answers, with nothing touched
    Test(TestArguments),
    /// Write a real run down as answers
    Save(SaveArguments),
    /// Do one step's work for `run`
    #[command(hide = true)]
    Serve {
        #[arg(long)]
        hook: bool,
        #[arg(long)]
        lines: bool,
        folder: PathBuf,
    },
}

#[derive(clap::Args)]
#[command(after_help = "Exits 3 if it waits for a review, or stops with some of the plan applied.")]
pub struct RunArguments {
    #[command(flatten)]
    common: Common,

    /// Resume this run: a journal's file, its plan's id, or `last`
    #[arg(long, value_name = "JOURNAL")]
    from: Option<PathBuf>,

    /// Have this branch start over from the plan as it is now, as after a conflict
    #[arg(long, value_name = "BRANCH", requires = "from")]
    again: Vec<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Exits 0 only if the flow finishes as the answers expect.")]
pub struct TestArguments {
    #[command(flatten)]
    common: Common,

    /// The answers' file
    answers: PathBuf,

    /// Resume the run in this journal's file, which is left as it is
    #[arg(long, value_name = "JOURNAL")]
    from: Option<PathBuf>,

    /// Use this policy in place of the dryrun.toml in the answers' tree
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// The model that the usage names [default: scripted]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
}

#[derive(clap::Args)]
pub struct SaveArguments {
    /// The flow's file
    flow: PathBuf,

    /// The answers' file, which must not exist yet
    answers: PathBuf,

    /// The run: a journal's file, its plan's id, or `last`
    #[arg(long, value_name = "JOURNAL", default_value = LAST)]
    from: PathBuf,
}

#[derive(clap::Args)]
struct Common {
    /// The flow's file
    flow: PathBuf,

    /// The text that each agent gets on its standard input [default: none, or the resumed run's]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input: Option<String>,

    /// Read that text from a file, or with `-` from standard input
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    input_file: Option<PathBuf>,

    /// Stop after this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,

    /// Print the outcome and the journal as JSON
    #[arg(long)]
    json: bool,
}

impl Command {
    /// Whether it reaches no plan and no project.
    pub fn is_harmless(&self) -> bool {
        matches!(self, Self::Test(_))
    }

    /// Files are named from `folder`. A test needs nothing else of it.
    pub fn run(self, folder: Option<&Path>) -> Result<ExitCode> {
        let here = folder.unwrap_or("".as_ref());
        match self {
            Self::Run(arguments) => {
                let form = Form::new(arguments.common.json);
                let run = Context::new(folder).and_then(|context| run(&context, here, arguments));
                run.or_else(|why| form.refused(why))
            }
            Self::Test(arguments) => {
                let form = Form::new(arguments.common.json);
                test(here, arguments).or_else(|why| form.refused(why))
            }
            Self::Save(arguments) => save(&Context::new(folder)?, here, arguments),
            Self::Serve { hook: true, lines, folder } => Ok(hook::serve(lines, |payload| {
                dryrun_flow::answer_agent(&folder, payload)
                    .unwrap_or_else(|why| Answer::failed(&why.to_string()))
            })),
            Self::Serve { folder, .. } => {
                Ok(dryrun_flow::serve(&folder).map(|()| ExitCode::SUCCESS)?)
            }
        }
    }
}

fn run(
    context: &Context,
    here: &Path,
    RunArguments { common, from, again }: RunArguments,
) -> Result<ExitCode> {
    let (path, form) = (here.join(&common.flow), Form::new(common.json));
    let flow = match read_flow(&path)? {
        Ok(flow) => flow,
        Err(faults) => return form.faults(&path, &faults),
    };
    let project = context.state()?.project_from(&context.folder);
    let from = from.map(|name| find_journal(here, &name, &flow, &project)).transpose()?;
    let earlier = from.as_deref().and_then(|path| Journal::load(path).ok());
    let input = common.input(here, earlier.as_ref())?;

    let (cancel, is_asking) = (Cancel::default(), Arc::new(AtomicBool::new(false)));
    for signal in
        [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|it| *it != SIGHUP || screen::is_available())
    {
        // Nothing runs during a review, and its decisions are saved as they are made.
        signal_hook::flag::register_conditional_default(signal, is_asking.clone())?;
        signal_hook::flag::register(signal, cancel.flag())?;
    }
    let interrupted = cancel.flag();
    let ask = |question: &str, path: &Path| {
        is_asking.store(true, Ordering::SeqCst);
        let asked = review(context, &project, question, path);
        is_asking.store(false, Ordering::SeqCst);
        let way_out = asked.map_err(|error| io::Error::other(error.to_string()))?;
        interrupted.fetch_or(way_out == WayOut::Interrupted, Ordering::SeqCst);
        Ok(())
    };
    let mut narrator = Narrator::new(&flow);
    let options = RunOptions {
        on_event: Some(&mut |event| narrator.tell(event)),
        cancel,
        timeout: common.timeout,
        from,
        again,
        ask: screen::is_available().then_some(&ask),
        dryrun: Some(std::env::current_exe()?),
    };
    let run = match run_flow(&flow, &input, &context.environment, &project, options) {
        Ok(run) => run,
        Err(RunError::Refused(refusal)) => return Err(explain(refusal)),
        Err(RunError::Journal(error)) => {
            return Err(
                Error::from(error).hint(format!("once that is mended, `--from {LAST}` goes on"))
            );
        }
        Err(error) => return Err(error.into()),
    };
    let plan = Plan::load(&project.plan_path(&run.journal.header.plan)).ok();
    // How the run went counts for more than whether anybody reads of it.
    let _ = form.real_run(&run, plan.as_ref());
    advise(&run, plan.as_ref(), &common.flow, &project);
    Ok(exit_code(&run))
}

fn test(here: &Path, arguments: TestArguments) -> Result<ExitCode> {
    let TestArguments { common, answers, from, policy, model } = arguments;
    let (path, answers, form) =
        (here.join(&common.flow), here.join(answers), Form::new(common.json));
    let flow = match read_flow(&path)? {
        Ok(flow) => flow,
        Err(faults) => return form.faults(&path, &faults),
    };
    let from = from.map(|path| Journal::load(&here.join(path))).transpose()?;
    let input = common.input(here, from.as_ref())?;
    let mut narrator = Narrator::new(&flow);
    let options = Options {
        on_event: Some(&mut |event| narrator.tell(event)),
        timeout: common.timeout,
        policy: policy.map(|path| read_policy(&here.join(path))).transpose()?,
        model,
        from,
        ..Options::default()
    };
    let outcome = dry_run_flow(&flow, &input, &read(&answers)?, options);
    let code = if outcome.is_as_expected() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    match outcome {
        Outcome::Faults(faults) => return form.faults(&answers, &faults),
        Outcome::Refused(refusal) => return Err(explain(refusal)),
        Outcome::Finished(ref run) | Outcome::Unscripted(ref run) => {
            _ = form.scripted_run(outcome.name(), run)
        }
    }
    Ok(code)
}

fn save(context: &Context, here: &Path, arguments: SaveArguments) -> Result<ExitCode> {
    let (path, answers) = (here.join(&arguments.flow), here.join(&arguments.answers));
    let flow = match read_flow(&path)? {
        Ok(flow) => flow,
        Err(faults) => return Form::Text.faults(&path, &faults),
    };
    let project = context.state()?.project_from(&context.folder);
    let journal = Journal::load(&find_journal(here, &arguments.from, &flow, &project)?)?;
    let text = save_answers(&flow, &journal, &project)?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(&answers);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(failed_to("write", &answers))?;
    note(&format!(
        "Saved run {} as {}. It holds the files that the plan touches, so read it before you share it.",
        journal.header.plan,
        answers.display()
    ));
    if !dry_run_flow(&flow, &journal.header.input, &text, Options::default()).is_as_expected() {
        warn("its replay ends otherwise, since the run turned on something that is not saved");
    }
    hint(&format!(
        "`dryrun flow test {} {}` replays it",
        quote(&arguments.flow),
        quote(&arguments.answers)
    ));
    Ok(ExitCode::SUCCESS)
}

impl Common {
    fn input(&self, here: &Path, earlier: Option<&Journal>) -> io::Result<String> {
        match (&self.input, &self.input_file) {
            (Some(text), _) => Ok(text.clone()),
            (_, Some(path)) if path == "-" => io::read_to_string(io::stdin()),
            (_, Some(path)) => read(&here.join(path)),
            _ => Ok(earlier.map(|journal| journal.header.input.clone()).unwrap_or_default()),
        }
    }
}

fn read(path: &Path) -> io::Result<String> {
    fs::read_to_string(path).map_err(failed_to("read", path))
}

fn read_flow(path: &Path) -> io::Result<std::result::Result<CheckedFlow, Faults>> {
    Ok(read(path)?.parse())
}

fn read_policy(path: &Path) -> Result<Policy> {
    Ok(Policy::parse(&read(path)?).map_err(|error| PolicyError { path: path.into(), ..error })?)
}

/// The file that `name` stands for: a path, the start of a plan's id, or `last`.
fn find_journal(
    here: &Path,
    name: &Path,
    flow: &CheckedFlow,
    project: &Project,
) -> Result<PathBuf> {
    if here.join(name).is_file() {
        return Ok(here.join(name));
    }
    let (name, all) = (name.to_string_lossy().trim().to_lowercase(), journals(project)?);
    if name == LAST {
        let is_its =
            |path: &PathBuf| Journal::load(path).is_ok_and(|it| it.header.flow == flow.digest());
        let none = || {
            Error::message("this flow, as it is now, has not been run in this project").hint(
                "a run goes on only with the flow that began it; start a new one without --from",
            )
        };
        return all.into_iter().find(is_its).ok_or_else(none);
    }
    let is_named = |path: &&PathBuf| {
        path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&name))
    };
    match Vec::from_iter(all.iter().filter(is_named))[..] {
        [path] if !name.is_empty() => Ok(path.clone()),
        _ => Err(Error::message(format!(
            "{name} is neither a file nor the id of one run in this project"
        ))
        .hint(format!("`--from {LAST}` takes this flow's latest run"))),
    }
}

fn review(context: &Context, project: &Project, question: &str, plan: &Path) -> Result<WayOut> {
    let chosen = context.load_from(plan.into(), project.clone())?;
    let sheet = chosen.sheet(&context.policy(&project.root)?)?;
    // The flow says so itself.
    if sheet.has_other_review() {
        return Ok(WayOut::Left);
    }
    screen::ask(question, &sheet, &mut sheet.reviewer(), &mut ReviewFile::beside(plan))
}

/// Adds to a refusal what the person can do about it.
fn explain(refusal: Refusal) -> Error {
    let hint = match refusal {
        Refusal::Unreadable(_) => return refusal.into(),
        Refusal::Running => "wait for it to end",
        Refusal::InputChanged => "leave the input out to go on with the run's own",
        Refusal::FlowChanged => "put the flow back as it was, or start a new run without --from",
        _ => "start a new run without --from",
    };
    Error::from(refusal).hint(hint)
}

fn advise(Run { end, journal, path }: &Run, plan: Option<&Plan>, flow: &Path, project: &Project) {
    let id = &journal.header.plan;
    let name = if path.ends_with(format!("flows/{id}.jsonl")) { id.clone() } else { quote(path) };
    let command = format!("dryrun flow run {} --from {name}", quote(flow));
    let (resume, is_open) = (format!("`{command}`"), plan.is_some_and(|it| it.sealed.is_none()));
    let mut is_stale = false;
    for event in journal.events.iter().rev().take_while(|it| !matches!(it, Event::Begin(_))) {
        is_stale |= matches!(event, Event::Applied(it) if !it.skipped.is_empty());
        if let Event::Conflict(Conflict { branch, .. }) = event {
            let copy = quote(&project.branch(id, branch).plan_path(id));
            hint(&format!("`dryrun show {copy}` shows the work of `{branch}`"));
            return hint(&format!(
                "`{command} --again {branch}` has it start over, on top of what has landed"
            ));
        }
    }
    hint(&match end.how {
        Ending::Done if is_open => {
            format!("`dryrun show {id}` shows the plan, and `dryrun apply {id}` carries it out")
        }
        Ending::Done | Ending::Unscripted => return,
        Ending::Waiting | Ending::Rejected => {
            format!("`dryrun review {id}` decides, and {resume} goes on")
        }
        Ending::Failed if plan.is_some() && !is_open => {
            format!("once that is mended, {resume} goes on; `dryrun undo` goes back")
        }
        Ending::Failed if is_open && is_stale => {
            format!("`dryrun refresh {id}` merges the plan with your work, and {resume} goes on")
        }
        Ending::Failed if is_open => {
            format!("`dryrun show {id}` shows the plan, and {resume} tries that step again")
        }
        Ending::Failed => format!("{resume} tries that step again"),
        Ending::Cancelled | Ending::TimedOut => format!("{resume} goes on"),
    });
}

fn exit_code(Run { end, journal, .. }: &Run) -> ExitCode {
    let has_applied = |event: &Event| matches!(event, Event::Applied(it) if !it.done.is_empty());
    match end.how {
        Ending::Done => ExitCode::SUCCESS,
        how if how == Ending::Waiting || journal.events.iter().any(has_applied) => {
            DONE_IN_PART.into()
        }
        _ => ExitCode::FAILURE,
    }
}

fn quote(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into()
}
