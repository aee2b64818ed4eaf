//! The process that does one job for a real run: a turn, a check or a held command.
//!
//! A view takes over its process's signals and streams. In a process of its own it leaves the
//! run's alone, and the run can end any job the same way: by its process group.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use dryrun_clients::Client;
use dryrun_clients::host::probe;
use dryrun_clients::wire::{Answer, Request};
use dryrun_engine::{
    Call, Destination, Engine, Environment, Event, Judged, Mode, Servers, Verdict,
};
use dryrun_mcp::Catalog;
use dryrun_plan::apply::{Bash, Script, Shell};
use dryrun_plan::tree::Disk;
use dryrun_plan::{Header, Plan, Project, ShellKind, Target, record, write_line};
use dryrun_rehearsal::{self as rehearsal, Options};
use dryrun_view::{adopt_orphans, end_descendants};
use rustix::process::{Signal, kill_current_process_group};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::process::{GRACE, exit_code};
use crate::flow::{Agent, Check};
use crate::journal::Called;

/// The arguments with which `dryrun` calls [`serve`].
const SERVE: [&str; 2] = ["flow", "serve"];

const PAUSE: Duration = Duration::from_millis(50);

type Error = Box<dyn std::error::Error>;

/// What a worker is to do.
#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    Turn(Agent),
    Check(Check),
    Command {
        text: String,
        shell: ShellKind,
        folder: Target,
    },
    /// Completes the plan of a rehearsal whose worker was killed.
    Recover,
}

#[derive(Serialize, Deserialize)]
struct Order {
    job: Job,
    root: Target,
    store: Target,
    plan: String,
    /// The process of the run.
    owner: u32,
}

/// A job's folder, through which the run and its worker talk.
pub(super) struct JobDir(TempDir);

/// Its worker keeps this locked.
const ORDER: &str = "order.json";
/// The job's exit code, or why it could not be done.
const REPORT: &str = "report.json";
/// An agent's calls so far, one on each line.
const CALLS: &str = "calls.jsonl";

impl JobDir {
    /// Writes the job down in a new folder inside `folder`.
    pub fn new(folder: &Path, project: &Project, plan: &str, job: Job) -> io::Result<Self> {
        let job_dir = TempDir::with_prefix_in(Self::prefix(plan), folder)?;
        let [root, store] = [&project.root, &project.store].map(|it| Target::new("".as_ref(), it));
        let order = Order { job, root, store, plan: plan.into(), owner: std::process::id() };
        fs::write(job_dir.path().join(ORDER), serde_json::to_vec(&order)?)?;
        fs::write(job_dir.path().join(CALLS), "")?;
        Ok(Self(job_dir))
    }

    /// Removes the folders that a killed run of `plan` has left, once their workers are gone.
    pub fn clear_old(folder: &Path, plan: &str) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&Self::prefix(plan)) {
                let _ = File::open(entry.path().join(ORDER)).and_then(|order| order.lock());
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    fn prefix(plan: &str) -> String {
        format!("{plan}.job-")
    }

    /// The command that starts the worker. `dryrun` is that program.
    pub fn command(&self, dryrun: &Path) -> Command {
        let mut command = Command::new(dryrun);
        command.args(SERVE).arg(self.0.path());
        command
    }

    pub fn calls(&self) -> io::Result<File> {
        File::open(self.0.path().join(CALLS))
    }

    /// `None` if the worker did not get to the end.
    pub fn report(&self) -> Option<Result<u8, String>> {
        serde_json::from_slice(&fs::read(self.0.path().join(REPORT)).ok()?).ok()
    }
}

/// Answers the hook's or the plugin's `payload` for the held agent of the job in `folder`.
pub fn answer_agent(folder: &Path, payload: &[u8]) -> io::Result<Answer> {
    let order: Order = serde_json::from_slice(&fs::read(folder.join(ORDER))?)?;
    let client = if let Job::Turn(agent) = &order.job { agent.client } else { None };
    Worker::new(folder, &order).answer(client.unwrap_or_default(), payload)
}

/// Does the job that a real run has put in `folder`.
pub fn serve(folder: &Path) -> io::Result<()> {
    let file = File::open(folder.join(ORDER))?;
    let order: Order = serde_json::from_str(&io::read_to_string(&file)?)?;
    let worker = Worker::new(folder, &order);
    file.lock()?;
    // With no terminal, what would ask for a password fails at once, and does not hang.
    rustix::process::setsid()?;
    let is_held_turn = matches!(order.job, Job::Turn(Agent { is_held: true, .. }));
    thread::spawn(move || die_with(order.owner, is_held_turn));
    let report = worker.work(&order.job).map_err(|error| match error.downcast_ref() {
        Some(rehearsal::Error::Unavailable(why)) => format!("{error}; {}", why.remedy),
        _ => error.to_string(),
    });
    fs::write(folder.join(REPORT), serde_json::to_vec(&report)?)?;
    // Where orphans cannot be adopted, this ends those that are still in the group.
    is_held_turn.then(|| kill_current_process_group(Signal::KILL));
    Ok(())
}

/// Nothing may go on working for a run that has been killed.
fn die_with(owner: u32, is_held_turn: bool) {
    while parent_id() == owner {
        thread::sleep(PAUSE);
    }
    is_held_turn.then(end_descendants);
    let _ = kill_current_process_group(Signal::KILL);
}

struct Worker<'a> {
    folder: &'a Path,
    environment: Environment,
    project: Project,
    plan: &'a str,
}

impl<'a> Worker<'a> {
    fn new(folder: &'a Path, order: &'a Order) -> Self {
        let project =
            Project { root: order.root.as_path().into(), store: order.store.as_path().into() };
        Self { folder, environment: Environment::from_process(), project, plan: &order.plan }
    }

    fn work(&self, job: &Job) -> Result<u8, Error> {
        let (environment, project) = (&self.environment, &self.project);
        Ok(match job {
            Job::Turn(Agent { command, client: Some(client), is_held: true, .. }) => {
                self.hold(*client, command)?
            }
            Job::Turn(agent) => self.rehearse(agent)?,
            Job::Check(Check { command, network, .. }) => {
                let options =
                    self.options(&["bash".into(), "-c".into(), command.clone()], *network);
                rehearsal::try_out(environment, project, self.plan, &options)?
            }
            Job::Command { text, shell, folder } => {
                outlast_sigterm()?;
                let (shell, folder) = (*shell, folder.as_path());
                exit_code(Bash.run(Script { action: 0, text, shell, folder, variables: None })?)
            }
            Job::Recover => rehearsal::recover(environment, project).map(|_| 0)?,
        })
    }

    fn rehearse(&self, agent: &Agent) -> Result<u8, Error> {
        let options = Options {
            agent: agent.client.map(rehearsal::Agent),
            ..self.options(&agent.command, agent.network)
        };
        let on_call = |it: &Judged| _ = self.note(it.call, it.judgement.verdict);
        let outcome =
            rehearsal::take_turn(&self.environment, &self.project, self.plan, &options, &on_call)?;
        outcome
            .stopped
            .map_or(Ok(outcome.code), |why| Err(format!("the agent was stopped: {why}").into()))
    }

    fn hold(&self, client: Client, command: &[String]) -> Result<u8, Error> {
        adopt_orphans()?;
        let is_asked_to_end = outlast_sigterm()?;
        thread::spawn(move || {
            while !is_asked_to_end.load(Ordering::SeqCst) {
                thread::sleep(PAUSE);
            }
            // Once this process is killed too, nothing knows of those that have detached.
            thread::sleep(GRACE);
            end_descendants();
        });
        // Whichever hook came first would start the plan under an id of its own.
        let (root, path) = (&self.project.root, self.plan_path());
        if !path.exists() {
            record::replace(&path, &Plan::new(Header::new(self.plan.into(), root, &Disk)))?;
        }
        let (dryrun, folder) = (std::env::current_exe()?, self.folder.to_string_lossy());
        let hook = [&dryrun.to_string_lossy(), SERVE[0], SERVE[1], "--hook", &folder];
        let command = self.options(command, false).command;
        let agent = rehearsal::Agent(client);
        let code = agent.run_hooked(&self.environment, &command, root, &shell_words::join(hook));
        end_descendants();
        if Plan::load(&path).is_ok_and(|plan| plan.actions.is_empty()) {
            record::discard(&path)?;
        }
        code.map_err(|why| match why {
            rehearsal::Error::HooksInactive(..) => why.into(),
            _ => format!("cannot run {:?}: {why}", command[0]).into(),
        })
    }

    /// A flow's agent never writes for real, whatever the switch says.
    fn answer(&self, client: Client, payload: &[u8]) -> io::Result<Answer> {
        probe::bear_witness();
        let request = match Request::parse(client, payload, &self.environment) {
            Ok(request) => request,
            Err(answer) => return Ok(answer),
        };
        if let Some(answer) = request.deferral_by(&self.environment.variables) {
            return Ok(answer);
        }
        let engine = Engine::new(dryrun_engine::Options {
            mode: Some(Mode::DryRun),
            project: Some(self.project.root.clone()),
            servers: Some(Arc::new(Catalog::Listing)),
            destination: Destination::File(self.plan_path()),
            ..request.hook_options(self.environment.clone())
        });
        match &request.event {
            Event::Before { call, .. } => {
                let described = Catalog::Listing.describe(call, &engine.session(call));
                let call = described.as_ref().unwrap_or(call);
                let verdict = engine.judge(call).map_or(Verdict::Opaque, |it| it.judgement.verdict);
                self.note(call, verdict)?;
            }
            // A plugin can have an edit held that the client has not let come to the hook.
            Event::After { call, .. } if engine.recorded(call, None).is_none() => {
                let answer = request.answer_held(&engine);
                if engine.recorded(call, None).is_some() {
                    self.note(call, Verdict::Write)?;
                }
                return Ok(answer);
            }
            _ => {}
        }
        Ok(request.answer_held(&engine))
    }

    fn note(&self, call: &Call, verdict: Verdict) -> io::Result<()> {
        // Hooks run side by side, so a line goes in one write.
        let mut line = Vec::new();
        write_line(&mut line, &Called::new(call, &self.project.root, verdict))?;
        File::options().append(true).open(self.folder.join(CALLS))?.write_all(&line)
    }

    fn options(&self, command: &[String], network: bool) -> Options {
        let (command, folder) =
            (command.iter().map(Into::into).collect(), self.project.root.clone());
        Options { command, folder, network, ..Options::default() }
    }

    fn plan_path(&self) -> PathBuf {
        self.project.plan_path(self.plan)
    }
}

/// The whole group gets the signal. The worker waits for its child to end, and then tidies up.
fn outlast_sigterm() -> io::Result<Arc<AtomicBool>> {
    let has_come = Arc::<AtomicBool>::default();
    signal_hook::flag::register(signal_hook::consts::SIGTERM, has_come.clone()).map(|_| has_come)
}
