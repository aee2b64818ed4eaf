//! A rehearsal: an agent or a command really does its work, on a view of the project, and what it
//! changed becomes a plan.
//!
//! ```no_run
//! use dryrun_engine::Environment;
//! use dryrun_rehearsal::{Options, rehearse, serve_if_asked};
//!
//! // First thing in `main`: this program is also the view's helper, its hook and its shell.
//! if let Some(code) = serve_if_asked() {
//!     std::process::exit(code.into());
//! }
//! let environment = Environment::from_process();
//! let folder = std::env::current_dir()?;
//! let project = environment.state()?.project_at(&folder);
//! let options = Options { command: vec!["./cleanup.sh".into()], folder, ..Options::default() };
//! if let Some(plan) = rehearse(&environment, &project, &options)?.plan {
//!     println!("{}", plan.counts());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agent;
mod caches;
mod changes;
mod clone;
mod free;
mod layers;
mod layout;
mod live;
mod plan_sync;
mod replay;
mod resume;
mod session;
mod terminal;
mod trial;
mod turns;
mod update;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use dryrun_clients::claude::sdk::Heard;
use dryrun_clients::host::launch::LaunchError;
use dryrun_engine::{Environment, Judged, NoStateFolder, Policy, PolicyError, Report};
use dryrun_plan::review::ReviewFile;
use dryrun_plan::{Plan, Project, ReadError, StageError, refresh};
use dryrun_view::View;
pub use dryrun_view::{Clones, Kept, Kind, Unavailable};

use agent::Supervisor;
pub use agent::{Agent, has_run_hook, is_inside, serve_if_asked};
pub use free::{free_after_apply, free_before_discard, reset};
use layout::Layout;
use live::Control;
pub use live::{CaughtUp, Live, catch_up};
use plan_sync::PlanSync;
pub use resume::{Resumed, resumed_plan};
use session::Session;
pub use session::views;
pub use terminal::KEY;
use terminal::Terminal;
pub use trial::{Shown, Trial, try_plan};
pub use turns::{take_turn, try_out};

/// What to rehearse, and how.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The working folder, which is in the project.
    pub folder: PathBuf,
    /// The agent that the command starts. With none, it is a plain command.
    pub agent: Option<Agent>,
    /// Whether commands have the network, and so can change the outside for real.
    pub network: bool,
    /// Whether caches go into the plan too.
    pub include_ignored: bool,
    /// The id of the open plan to go on from.
    pub continues: Option<String>,
    /// The command that [`KEY`] runs on an agent's terminal, with the plan's id added.
    pub on_key: Vec<OsString>,
    /// The kind of view. Without one it is `AGENT_DRY_RUN_VIEW`, or else the best that can be had.
    pub view: Option<Kind>,
    /// Gives the line that the view starts with, if any.
    pub greeting: Option<Greeting>,
    /// Hears how many files have been copied into a clone, and how many there are in all.
    pub on_progress: Option<fn(u64, u64)>,
}

/// It gets the kind of view, the project's path, and the one that the view has for that.
pub type Greeting = fn(Kind, &Path, &Path) -> Option<String>;

/// How a rehearsal went.
#[derive(Debug)]
pub struct Outcome {
    /// The command's exit code, or 128 plus the signal that ended it.
    pub code: u8,
    /// The plan, unless it has no actions.
    pub plan: Option<Plan>,
    /// Its file.
    pub path: PathBuf,
    /// What was left out or thrown away, and what else a reviewer should know.
    pub notes: Vec<String>,
    /// What a plain command has tried to reach, and could not without the network.
    pub unreached: Vec<String>,
    /// Why the agent was stopped, if it turned out not to be confined.
    pub stopped: Option<String>,
}

/// A rehearsal could not be run or recorded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No view can be had here. Nothing has run.
    #[error("no view of the project can be had here: {0}")]
    Unavailable(#[from] Unavailable),
    /// The agent would not have called the hooks, and where to look. Nothing has run.
    #[error("{0}")]
    HooksInactive(String, &'static str),
    /// The open plan has no view that could be gone on from.
    #[error("plan {0} cannot be continued: {1}")]
    CannotContinue(String, &'static str),
    /// Another rehearsal is at work on this plan.
    #[error("plan {0} is still being rehearsed")]
    Running(String),
    /// A reviewer has the plan of a running rehearsal open.
    #[error("plan {0} is open in a review or an apply")]
    UnderReview(String),
    /// The plan could not be brought up to date.
    #[error(transparent)]
    Refresh(#[from] refresh::Error),
    /// `AGENT_DRY_RUN_PLAN` names a plan that is open, and that a fresh view would not show.
    #[error("{} is an open plan already", .0.display())]
    PlanInUse(PathBuf),
    /// A rehearsal cannot be started inside another.
    #[error("this is inside a rehearsal already")]
    Nested,
    /// `AGENT_DRY_RUN_VIEW` has a mistake.
    #[error("AGENT_DRY_RUN_VIEW: {0}")]
    UnknownView(String),
    /// `dryrun.toml` has a mistake.
    #[error(transparent)]
    Policy(#[from] PolicyError),
    /// There is nowhere to keep the view.
    #[error(transparent)]
    NoState(#[from] NoStateFolder),
    /// The changes could not be read or recorded.
    #[error(transparent)]
    Record(#[from] StageError),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Record(error.into())
    }
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::HooksInactive { why, hint } => Self::HooksInactive(why, hint),
            LaunchError::Unavailable(why) => why.into(),
            LaunchError::Io(error) => error.into(),
        }
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self::Record(error.into())
    }
}

/// Runs the command on a view of `project`, and records what it changed.
pub fn rehearse(
    environment: &Environment,
    project: &Project,
    options: &Options,
) -> Result<Outcome, Error> {
    rehearse_and_report(environment, project, options, None)
}

/// Follows an agent's rehearsal as it goes.
pub trait Listener: Send + Sync {
    /// The agent has started in the view. `conversation` is its client's name for it.
    fn start(&self, conversation: &str);

    /// What its program's own hooks make of the call `id`. `None` while they have not answered.
    fn outcome_of(&self, id: &str) -> Option<Heard>;

    /// A call has changed something or is held, and is in the plan at `plan`.
    fn report(&self, report: Report, plan: &Path);
}

/// The same as [`rehearse`], with previews as the agent works.
pub fn rehearse_and_report(
    environment: &Environment,
    project: &Project,
    options: &Options,
    listener: Option<Arc<dyn Listener>>,
) -> Result<Outcome, Error> {
    if is_inside() {
        return Err(Error::Nested);
    }
    let mut session = match &options.continues {
        Some(id) => Session::reopen(project, id)?,
        None => Session::create(project, environment)?,
    };
    // A program's conversations are not those that a person resumes.
    if let Some(agent) = options.agent.filter(|_| listener.is_none()) {
        resume::note_latest(project, agent, &session.id)?;
    }
    let has_key = options.agent.is_some() && !options.on_key.is_empty();
    // It outlasts the run, for which a review that the key has opened may be waiting.
    let mut terminal = if has_key { Terminal::open()? } else { None };
    let outcome = session.on_some_view(environment, options, |session, layout| {
        let audience = match &listener {
            Some(listener) => Audience::Program(listener.clone()),
            None => Audience::Person(terminal.as_mut()),
        };
        run(environment, session, &layout, options, audience)
    });
    drop(session);
    outcome
}

/// What `attempt` makes of the kind of view that the user has asked for. Without one it gets each in
/// turn until one can be had, the `usual` one first.
fn on_first_view<T>(
    environment: &Environment,
    options: &Options,
    usual: Option<Kind>,
    mut attempt: impl FnMut(Kind) -> Result<T, Error>,
) -> Result<T, Error> {
    let named = environment.variables.text("AGENT_DRY_RUN_VIEW").filter(|it| !it.trim().is_empty());
    let named = named.map(str::parse).transpose().map_err(Error::UnknownView)?;
    let mut kinds = options.view.or(named).map_or(Kind::ALL.into(), |it| vec![it]);
    kinds.sort_by_key(|kind| Some(*kind) != usual);
    let mut failures = Vec::new();
    for kind in kinds {
        match attempt(kind) {
            Err(Error::Unavailable(why)) => failures.push(why),
            done => return done,
        }
    }
    let all = |part: fn(&Unavailable) -> &str, between| {
        Vec::from_iter(failures.iter().map(part)).join(between)
    };
    Err(Unavailable {
        why: all(|it| &it.why, "; and "),
        remedy: all(|it| &it.remedy, "; or else, "),
    }
    .into())
}

/// Who follows a run.
enum Audience<'a> {
    /// They may review and apply its plan as it goes.
    Person(Option<&'a mut Terminal>),
    Program(Arc<dyn Listener>),
    /// It gets each call before that is decided.
    Flow(&'a dyn Fn(&Judged)),
}

fn run(
    environment: &Environment,
    session: &mut Session,
    layout: &Layout,
    options: &Options,
    audience: Audience,
) -> Result<Outcome, Error> {
    let policy = Policy::load(layout.root(), environment)?;
    let mut spec = layout.spec(options);
    let is_for_program = matches!(audience, Audience::Program(_));
    let agent = options
        .agent
        .map(|it| {
            it.prepare(environment, &policy, options, &layout.site, &mut spec, is_for_program)
        })
        .transpose()?;

    if options.continues.is_some() {
        replay::stored_content(&plan_sync::load(session, layout)?, layout)?;
    }
    let folder = session.folder.clone();
    let mut sync = PlanSync::begin(layout, session, options)?;
    if options.continues.is_some() {
        sync.take_notes(options)?;
        sync.catch_up(&*layout.mount(options)?)?;
    }
    let (mut on_call, mut terminal, mut is_live): (&dyn Fn(&Judged), _, _) = (&|_| {}, None, false);
    match audience {
        Audience::Person(own) => (terminal, is_live) = (own, true),
        Audience::Program(listener) => sync.listener = Some(listener),
        Audience::Flow(each) => on_call = each,
    }
    spec.has_own_terminal = terminal.is_some();
    let set_up = |command: &mut Command| {
        command.envs(agent.iter().flat_map(|it| it.launched.variables.clone()));
        if let Some(terminal) = &terminal {
            terminal.attach(command);
        }
    };
    let mut control = None;
    let view = &*layout.start_after(&spec, set_up, || {
        control = is_live.then(|| Control::open(&folder)).transpose()?;
        if options.continues.is_none() {
            sync.take_notes(options)?;
        }
        Ok(())
    })?;
    sync.note_start()?;
    if let Some(terminal) = terminal {
        terminal.start([&options.on_key[..], &[sync.id().into()]].concat())?;
    }
    let (status, stopped) = match agent {
        Some(agent) => {
            let environment = environment.clone();
            Supervisor::new(agent, view, &mut sync, environment, policy, options, on_call)?
                .run(control.as_ref())?
        }
        None => (wait(view, &mut sync, control.as_ref())?, None),
    };
    // The run may have resolved a conflict, and who has sat at it is about to review.
    let is_reviewed_next =
        spec.has_own_terminal && !ReviewFile::beside(sync.plan_path()).path().exists();
    if let Some(control) = control
        && (is_reviewed_next || sync.has_conflicts())
    {
        let _ = control.catch_up(&mut sync, view);
    }
    let code = exit_code(status);
    let unreached = view.network().take_unreached().iter().map(ToString::to_string).collect();
    let (plan, notes) = sync.finish(Some(view))?;
    Ok(Outcome {
        code,
        plan,
        path: session.record.plan.under("/".as_ref()),
        notes,
        unreached,
        stopped,
    })
}

/// Waits for a plain command, and answers reviewers meanwhile.
fn wait(view: &dyn View, sync: &mut PlanSync, control: Option<&Control>) -> io::Result<ExitStatus> {
    let Some(control) = control else { return view.wait() };
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| (view.wait(), control.close()).0);
        for socket in control.listener().incoming() {
            let _ = control.serve(socket, sync, view);
        }
        waiter.join().expect("waiting does not panic")
    })
}

fn exit_code(status: ExitStatus) -> u8 {
    status.code().map_or(128 + 9, |code| code as u8)
}

/// Completes the plan of each rehearsal in `project` that was cut off, and returns their ids.
pub fn recover(environment: &Environment, project: &Project) -> Result<Vec<String>, Error> {
    let mut recovered = Vec::new();
    for id in views(project)? {
        let Some(mut session) = Session::if_cut_off(project, &id)? else { continue };
        let (folder, include_ignored) = (project.root.clone(), session.record.include_ignored);
        let options = Options { folder, include_ignored, ..Options::default() };
        let layout =
            Layout::new(environment, project, &session.folder, (session.record.view, &options))?;
        if session.record.finished.is_some() {
            let plan = plan_sync::load(&session, &layout)?;
            session.finish(&plan, &layout)?;
            continue;
        }
        let view = session.is_trustworthy().then(|| layout.mount(&options)).transpose()?;
        let is_behind = session.record.is_behind;
        let mut sync = PlanSync::resume(&layout, &mut session)?;
        if let Some(view) = view.as_deref().filter(|_| is_behind) {
            // An apply that was cut off too must be resumed first, by a command that comes here.
            match sync.catch_up(view) {
                Err(Error::Refresh(_)) => continue,
                caught_up => caught_up?,
            };
        }
        if sync.finish(view.as_deref())?.0.is_some() {
            recovered.push(id);
        }
    }
    Ok(recovered)
}
