//! What the processes that serve one SDK's options have in common: a private folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use dryrun_engine::{
    Callback, Destination, Engine, Environment, HookOutcome, Options, Report, Servers,
};
use futures_lite::future::block_on;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Start;
use super::agent::Agent;
use super::reply::{Payload, Reply, TELLING_EVENTS};
use crate::Protocol;
use crate::claude::{CLAUDE, write_plugin};

const SETUP: &str = "setup.json";
/// Is there once the SDK has passed on an event of a rehearsal.
const HAS_EVENTS: &str = "has-events";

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
    has_own_hooks: bool,
    plan_link: PathBuf,
}

/// An agent that a rehearsal confines. Until this is dropped, the session leaves every decision on
/// its calls to that rehearsal.
#[derive(Debug)]
pub struct InView {
    folder: PathBuf,
    id: String,
    has_own_hooks: bool,
    _lock: File,
}

impl InView {
    /// Queues a report for the callback.
    pub fn report(&self, report: &Report) -> io::Result<()> {
        Agent::lock(&self.folder, &self.id)?.report(report)
    }

    /// What the program's own hooks make of the call `id`. `None` while they have not answered.
    pub fn outcome_of(&self, id: &str) -> io::Result<Option<HookOutcome>> {
        match self.has_own_hooks {
            false => Ok(Some(HookOutcome::Unchanged)),
            // A prompt comes before any call, so these hooks are no longer in the options.
            true if !self.folder.join(HAS_EVENTS).exists() => {
                Err(io::Error::other("the options' hooks were replaced after dryrun's were added"))
            }
            true => Agent::lock(&self.folder, &self.id)?.take_outcome(id),
        }
    }
}

/// How to open a session.
#[derive(Debug, Deserialize)]
pub struct Request {
    /// Sessions that give the same name here hold their writes in one plan.
    pub conversation: String,
    /// Where to keep a symbolic link to the plan of the latest write.
    pub plan_link: PathBuf,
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
        let Request { conversation, plan_link, start } = request;
        let (has_options, start) = (start.is_some(), start.unwrap_or_default());
        // The switch may change until the agent starts, so only the options' one is kept.
        let mut kept =
            if has_options { Environment::from_process() } else { Environment::default() };
        kept.mode = None;
        let environment = start.environment(kept);
        let has_own_hooks = start.has_own_hooks;
        let mut setup =
            Setup { conversation, environment, rehearses: false, has_own_hooks, plan_link };
        let engine =
            Engine::new(Options { environment: Some(setup.environment()), ..Options::default() });
        let is_dry_run = start.is_dry_run(&engine);
        if is_dry_run {
            start.ensure_hooks_are_called()?;
        }

        let (mut plugin, mut launcher) = (None, None);
        if let Some(client) = start.rehearse.as_ref().filter(|_| is_dry_run) {
            launcher = Some(write_launcher(folder, program, client)?);
            setup.rehearses = true;
        } else if has_options {
            let hook = json!(command(program, "plugin", folder));
            write_plugin(plugin.insert(folder.join("plugin")), &hook)?;
        }
        setup.save(folder)?;
        let holding_events = CLAUDE.events().before;
        Ok(Opened { holding_events, telling_events: &TELLING_EVENTS, plugin, launcher })
    }

    /// Sets up a session that only rehearses, and returns it with its launcher.
    pub fn open_rehearsal(
        folder: &Path,
        program: &Path,
        client: &[String],
        environment: Environment,
        has_own_hooks: bool,
    ) -> io::Result<(Self, PathBuf)> {
        let plan_link = folder.join("plan");
        let setup = Setup {
            conversation: String::new(),
            environment,
            rehearses: true,
            has_own_hooks,
            plan_link,
        };
        setup.save(folder)?;
        Ok((Self { folder: folder.into(), setup }, write_launcher(folder, program, client)?))
    }

    /// The session that was opened in `folder`.
    pub fn at(folder: &Path) -> io::Result<Self> {
        let setup = serde_json::from_slice(&fs::read(folder.join(SETUP))?)?;
        Ok(Self { folder: folder.into(), setup })
    }

    /// Answers one of the SDK's hook events. `seen` is from the last reply for that agent, or zero.
    pub fn answer(
        &self,
        payload: &[u8],
        seen: u64,
        servers: Option<Arc<dyn Servers>>,
    ) -> io::Result<Reply> {
        let payload: Payload = serde_json::from_slice(payload)?;
        let mut agent = self.agent(&payload.session_id)?;
        let reply = self.with_engine(&mut agent, &payload, servers, |engine, agent| {
            if self.setup.rehearses {
                return self.leave_to_rehearsal(agent, engine, &payload);
            }
            Ok(block_on(payload.hold(engine, &CLAUDE, &self.setup.conversation)))
        })?;
        let (reports, seen) = agent.reports_after(seen)?;
        Ok(Reply { reports, seen, ..reply })
    }

    /// Answers the plugin, if the call that it asks about should get a better result.
    pub fn answer_plugin(&self, payload: &[u8]) -> io::Result<Option<Value>> {
        let payload: Payload = serde_json::from_slice(payload)?;
        let (mut agent, conversation) =
            (self.agent(&payload.session_id)?, &self.setup.conversation);
        if payload.is_plugin_start() {
            return agent.keep_environment(Environment::from_process()).map(|()| None);
        }
        self.with_engine(&mut agent, &payload, None, |it, _| {
            Ok(payload.better_result(it, conversation))
        })
    }

    /// Answers an event of a rehearsal in the SDK's own process, which `engine` serves.
    pub fn answer_in_process(&self, engine: &Engine, payload: &Payload) -> io::Result<Reply> {
        self.leave_to_rehearsal(&self.agent(&payload.session_id)?, engine, payload)
    }

    /// The reports on the agent `id` from the byte `seen` on, and where they end.
    pub fn reports_after(&self, id: &str, seen: u64) -> io::Result<(Vec<Report>, u64)> {
        self.agent(id)?.reports_after(seen)
    }

    /// This process's environment, with what the SDK's had when the session was opened.
    pub fn environment(&self) -> Environment {
        self.setup.environment()
    }

    /// Notes that the agent which its client calls `id` is in a view.
    pub fn enter_view(&self, id: &str) -> io::Result<InView> {
        let _lock = self.agent(id)?.enter_view()?;
        let has_own_hooks = self.setup.has_own_hooks;
        Ok(InView { folder: self.folder.clone(), id: id.into(), has_own_hooks, _lock })
    }

    /// Notes that `path` is the plan of the latest write.
    pub fn link_plan(&self, path: &Path) -> io::Result<()> {
        let new = self.setup.plan_link.with_extension(std::process::id().to_string());
        symlink(path, &new)?;
        fs::rename(new, &self.setup.plan_link)
    }

    /// The plan of the latest write.
    pub fn linked_plan(&self) -> Option<PathBuf> {
        self.setup.plan_link.read_link().ok()
    }

    fn agent(&self, id: &str) -> io::Result<Agent> {
        Agent::lock(&self.folder, id)
    }

    /// The rehearsal decides on a call itself, once it is told what the program's hooks make of it.
    fn leave_to_rehearsal(
        &self,
        agent: &Agent,
        engine: &Engine,
        payload: &Payload,
    ) -> io::Result<Reply> {
        fs::write(self.folder.join(HAS_EVENTS), "")?;
        let Some(others) = payload.pending() else { return Ok(Reply::default()) };
        if let Some(id) = payload.awaited_id().filter(|_| self.setup.has_own_hooks) {
            agent.pass_on(id, &others)?;
        }
        Ok(agent.veto().map_or_else(|| payload.leave_to_rehearsal(engine, others), Reply::denial))
    }

    /// Does `work` with an engine whose callback reports to `agent`.
    fn with_engine<T>(
        &self,
        agent: &mut Agent,
        payload: &Payload,
        servers: Option<Arc<dyn Servers>>,
        work: impl FnOnce(&Engine, &Agent) -> io::Result<T>,
    ) -> io::Result<T> {
        let (sender, reports) = mpsc::channel();
        let report =
            move |tool: &_, input: &_, it: &_| _ = sender.send(Report::new(tool, input, it));
        let engine = Engine::new(Options {
            environment: Some(self.environment().under(agent.environment()?)),
            project: Some(agent.first_folder(&payload.cwd)?),
            servers,
            destination: Destination::Automatic,
            callback: Callback::Sync(Box::new(report)),
            ..Options::default()
        });
        let done = work(&engine, agent)?;
        for report in reports.try_iter() {
            agent.report(&report)?;
        }
        if let Some(path) = engine.plan_path() {
            self.link_plan(&path)?;
        }
        Ok(done)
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
