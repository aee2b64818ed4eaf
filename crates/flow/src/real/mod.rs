//! Running a flow for real.

mod file;
mod git;
mod ports;
mod process;
mod report;
mod threads;
mod worker;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dryrun_engine::{Environment, Policy, PolicyError};
use dryrun_plan::{Header, Project, Timestamp};

use file::JournalFile;
pub use file::{journals, note_refresh, waits_for_review};
use ports::Real;
pub(crate) use ports::load_plan;
pub use worker::{answer_agent, serve};

use crate::flow::CheckedFlow;
use crate::journal::{End, Event, Journal, Refusal, ResumePoint};
use crate::stop::{Cancel, Stop};
use crate::walk::{Halt, Log, Ports, walk};

/// Shows a person the plan in this file under this question. Their decisions go beside the file,
/// as those of `dryrun review` do.
pub type Ask<'a> = &'a dyn Fn(&str, &Path) -> io::Result<()>;

/// How to run a flow for real.
#[derive(Default)]
pub struct RunOptions<'a> {
    /// Gets each event, once the journal has it.
    pub on_event: Option<&'a mut dyn FnMut(&Event)>,
    /// Ends the run early.
    pub cancel: Cancel,
    /// How long the run may take, from now.
    pub timeout: Option<Duration>,
    /// The journal of the run to resume, which is added to.
    pub from: Option<PathBuf>,
    /// The branches that are to start over in that resume, although they have finished.
    pub again: Vec<String>,
    /// The reviewer. Without one, an `ask` goes by the decisions that are beside the plan.
    pub ask: Option<Ask<'a>>,
    /// The `dryrun` program, which does each step's work. By default it is found on `PATH`.
    pub dryrun: Option<PathBuf>,
}

/// A real run that has ended, well or badly.
#[derive(Clone, Debug)]
pub struct Run {
    /// Its last fact.
    pub end: End,
    /// All of them.
    pub journal: Journal,
    /// The journal's file.
    pub path: PathBuf,
}

/// A real run could not be started or journalled.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The journal cannot be gone on from.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// `dryrun.toml` has a mistake. Nothing has run.
    #[error(transparent)]
    Policy(#[from] PolicyError),
    /// A later step could not work here, so none was started.
    #[error("{0}")]
    Unfit(String),
    /// The run stopped because its journal could not be written. It can be resumed.
    #[error(transparent)]
    Journal(io::Error),
}

/// Runs `flow` on `project`, or resumes it. Agents, checks and held commands get this process's
/// environment, which `environment` must be read from.
pub fn run_flow(
    flow: &CheckedFlow,
    input: &str,
    environment: &Environment,
    project: &Project,
    mut options: RunOptions,
) -> Result<Run, RunError> {
    let stop = Stop::new(options.cancel, options.timeout);
    let (file, journal, resume_point) = match &options.from {
        Some(path) => {
            let (file, journal) = JournalFile::open(path)?;
            let resume_point = ResumePoint::resume(flow, input, &project.root, &journal)?;
            (Some(file), journal, resume_point)
        }
        None => {
            let journal = Journal::new(flow, input, Header::random_id(), &project.root);
            (None, journal, ResumePoint::start(flow))
        }
    };
    let ports = Real {
        project,
        id: journal.header.plan.clone(),
        policy: Policy::load(&project.root, environment)?,
        dryrun: options.dryrun.unwrap_or_else(|| "dryrun".into()),
        ask: options.ask,
        stop: &stop,
        baseline: Default::default(),
    };
    let unfit = |halt: Halt| RunError::Unfit(halt.why.unwrap_or_else(|| halt.how.name().into()));
    let mut file = match file {
        Some(file) => {
            ports.recover().map_err(unfit)?;
            resume_point.fits(&ports.plan().map_err(unfit)?)?;
            if let Some(id) = options.again.iter().find(|id| resume_point.waiting(id).is_none()) {
                return Err(RunError::Unfit(format!("`{id}` is no branch that has yet to land")));
            }
            for id in &options.again {
                ports.discard_copy(id).map_err(unfit)?;
            }
            file
        }
        None => {
            ports.ensure_fit_for(flow).map_err(unfit)?;
            JournalFile::create(project, &journal)?
        }
    };

    let mut sink = |event: &Event| {
        file.append(event)?;
        options.on_event.iter_mut().for_each(|on_event| on_event(event));
        Ok(())
    };
    let log = Log::new(journal, resume_point, &mut sink);
    options.from.inspect(|_| log.add(Event::Resumed(Timestamp::now())));
    let end = walk(&ports, &log, &stop);
    let (journal, error) = log.close();
    ports.tidy_up(&end);
    error.map_or(Ok(Run { end, journal, path: file.path }), |error| Err(RunError::Journal(error)))
}
