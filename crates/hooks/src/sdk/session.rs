//! What the processes that serve one SDK's options have in common: a private folder.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Start;
use super::reply::{Payload, Reply, TELLING_EVENTS};
use super::reports::{Log, Report};
use crate::{Client, DryRunHooks, Environment, claude, notice};

const SETUP: &str = "setup.json";
const PROJECTS: &str = "projects.json";
const REPORTS: &str = "reports.jsonl";
/// Locked for as long as a rehearsal runs.
const VIEW: &str = "view.lock";

/// The hooks in one SDK's options. The SDK's process makes the folder, and removes it.
#[derive(Clone, Debug)]
pub struct Session {
    folder: PathBuf,
    setup: Setup,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Setup {
    conversation: String,
    /// The plugin and the launcher are the client's children, and may have lost our variables.
    environment: Environment,
    rehearses: bool,
}

/// How to open a session.
#[derive(Debug, Deserialize)]
pub struct Request {
    /// Sessions that give the same name here hold their writes in one plan.
    pub conversation: String,
    /// The SDK's options. Without them, there are only the hooks.
    pub start: Option<Start>,
}

/// What to put in the SDK's options.
#[derive(Debug, Serialize)]
pub struct Opened {
    /// The events whose hook must hold the call when it fails.
    pub holding_events: &'static [&'static str],
    /// The other events to pass on.
    pub telling_events: &'static [&'static str],
    /// The plugin to load.
    pub plugin: Option<PathBuf>,
    /// The program to start in the client's place.
    pub launcher: Option<PathBuf>,
}

impl Session {
    /// Sets a session up in the empty `folder`. `program` is the `dryrun` that will serve it.
    pub fn open(folder: &Path, program: &Path, request: Request) -> io::Result<Opened> {
        let Request { conversation, start } = request;
        let environment =
            start.as_ref().map(|it| Environment::from_process().with_variables(&it.variables));
        let mut setup =
            Setup { conversation, environment: environment.unwrap_or_default(), rehearses: false };
        let hooks = DryRunHooks::builder().environment(setup.environment()).build();
        let (has_options, start) = (start.is_some(), start.unwrap_or_default());
        let is_dry_run = start.is_dry_run(&hooks);
        is_dry_run.then(|| start.ensure_hooks_are_called()).transpose()?;

        let (mut plugin, mut launcher) = (None, None);
        if let Some(client) = start.rehearse.as_ref().filter(|_| is_dry_run) {
            launcher = Some(write_launcher(folder, program, client)?);
            setup.rehearses = true;
        } else if has_options {
            let hook = json!(command(program, "plugin", folder));
            claude::write_plugin(plugin.insert(folder.join("plugin")), &hook)?;
        }
        setup.save(folder)?;
        let holding_events = Client::Claude.events_before_a_call();
        Ok(Opened { holding_events, telling_events: &TELLING_EVENTS, plugin, launcher })
    }

    /// Sets up a session that only rehearses, and returns it with its launcher.
    #[cfg(feature = "claude-agent-sdk")]
    pub(super) fn open_rehearsal(
        folder: &Path,
        program: &Path,
        client: &[String],
        environment: Environment,
    ) -> io::Result<(Self, PathBuf)> {
        let setup = Setup { conversation: String::new(), environment, rehearses: true };
        setup.save(folder)?;
        Ok((Self { folder: folder.into(), setup }, write_launcher(folder, program, client)?))
    }

    /// The session that was opened in `folder`.
    pub fn at(folder: &Path) -> io::Result<Self> {
        let setup = serde_json::from_slice(&fs::read(folder.join(SETUP))?)?;
        Ok(Self { folder: folder.into(), setup })
    }

    /// Answers one of the SDK's hook events. `seen` is from the last reply, or zero.
    pub fn answer(&self, payload: &[u8], seen: u64) -> io::Result<Reply> {
        let payload: Payload = serde_json::from_slice(payload)?;
        let reply = match self.setup.rehearses {
            true if payload.is_before_a_call() => Reply { deny: self.veto(), ..Reply::default() },
            true => Reply::default(),
            false => self.with_hooks(&payload, |it| payload.hold(it, &self.setup.conversation))?,
        };
        let (reports, seen) = self.reports_after(seen)?;
        Ok(Reply { reports, seen, ..reply })
    }

    /// Answers the plugin, if the call that it asks about should get a better result.
    pub fn answer_plugin(&self, payload: &[u8]) -> io::Result<Option<Value>> {
        let payload: Payload = serde_json::from_slice(payload)?;
        self.with_hooks(&payload, |hooks| payload.better_result(hooks, &self.setup.conversation))
    }

    /// This process's environment, with what the SDK's had when the session was opened.
    pub fn environment(&self) -> Environment {
        self.setup.environment()
    }

    /// Queues a report for the callback.
    pub fn report(&self, report: &Report) -> io::Result<()> {
        self.log()?.add(report)
    }

    /// Leaves every decision to a rehearsal, until what this returns is dropped.
    pub fn enter_view(&self) -> io::Result<File> {
        let file = File::create(self.folder.join(VIEW))?;
        file.lock_shared()?;
        Ok(file)
    }

    /// Why no call may run: the options were changed, and the client was started without a view.
    pub(super) fn veto(&self) -> Option<String> {
        // One at a time, or one attempt would take another for the rehearsal.
        let attempt =
            self.log().and_then(|_turn| Ok(File::open(self.folder.join(VIEW))?.try_lock()));
        let is_in_view = matches!(attempt, Ok(Err(TryLockError::WouldBlock)));
        (!is_in_view).then(|| notice::failed(&"the agent was not started in its rehearsal"))
    }

    pub(super) fn reports_after(&self, seen: u64) -> io::Result<(Vec<Report>, u64)> {
        self.log()?.after(seen)
    }

    fn log(&self) -> io::Result<Log> {
        Log::lock(&self.folder.join(REPORTS))
    }

    /// Does `work` with hooks whose callback is the log.
    fn with_hooks<T>(
        &self,
        payload: &Payload,
        work: impl FnOnce(&DryRunHooks) -> T,
    ) -> io::Result<T> {
        let (mut log, (sender, reports)) = (self.log()?, mpsc::channel());
        let hooks = DryRunHooks::builder()
            .environment(self.environment())
            .project(self.first_folder(payload)?)
            .automatic_plans()
            .receives_skill_commands()
            .on_dry_run(move |tool, input, it| _ = sender.send(Report::new(tool, input, it)))
            .build();
        let done = work(&hooks);
        for report in reports.try_iter() {
            log.add(&Report { plan: hooks.plan_path(), ..report })?;
        }
        Ok(done)
    }

    /// Where this run of the client started. Later payloads follow the agent's `cd`.
    fn first_folder(&self, payload: &Payload) -> io::Result<PathBuf> {
        let path = self.folder.join(PROJECTS);
        let mut folders: HashMap<String, PathBuf> = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => HashMap::new(),
            text => serde_json::from_slice(&text?)?,
        };
        if let Some(folder) = folders.get(&payload.session_id) {
            return Ok(folder.clone());
        }
        folders.insert(payload.session_id.clone(), payload.cwd.clone());
        fs::write(path, serde_json::to_vec(&folders)?)?;
        Ok(payload.cwd.clone())
    }
}

impl Setup {
    fn environment(&self) -> Environment {
        Environment::from_process().under(self.environment.clone())
    }

    fn save(&self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join(SETUP), serde_json::to_vec(self)?)
    }
}

fn command(program: &Path, verb: &str, folder: &Path) -> [String; 4] {
    [&program.to_string_lossy(), "sdk", verb, &folder.to_string_lossy()].map(Into::into)
}

/// An SDK takes one path for the client, and no words to go before its own.
fn write_launcher(folder: &Path, program: &Path, client: &[String]) -> io::Result<PathBuf> {
    let (path, words) = (folder.join("claude"), command(program, "rehearse", folder));
    let (command, client) = (shell_words::join(words), shell_words::join(client));
    let mut file = File::options().write(true).create_new(true).mode(0o700).open(&path)?;
    writeln!(file, "#!/bin/sh\nexec {command} -- {client} \"$@\"")?;
    Ok(path)
}
