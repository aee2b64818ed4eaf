//! What the processes that serve one SDK's options have in common: a private folder.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use dryrun_engine::{
    Callback, ClientArguments, Destination, Engine, Environment, HookOutcome, Options, Report,
    Servers, Variables,
};
use dryrun_plan::McpTool;
use futures_lite::future::block_on;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Start;
use super::agent::Agent;
use super::consult::{Answers, BEFORE, Consultation};
use super::reply::{Payload, Reply, TELLING_EVENTS};
use crate::Protocol;
use crate::claude::{CLAUDE, write_plugin};
use crate::wire;

const SETUP: &str = "setup.json";
/// Is there once the SDK has passed on an event of a rehearsal.
const HAS_EVENTS: &str = "has-events";

/// The hooks in one SDK's options. The SDK's process makes the folder, and removes it.
#[derive(Clone, Debug)]
pub struct Session {
    folder: PathBuf,
    setup: Setup,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Setup {
    conversation: String,
    /// The plugin and the launcher are the client's children, and may have lost our variables.
    environment: Environment,
    rehearses: bool,
    has_own_hooks: bool,
    obeys_permissions: bool,
    hooked_tools: Vec<String>,
    plan_link: PathBuf,
}

/// One of the SDK's hook events, with all that its package knows beside.
#[derive(Deserialize)]
pub struct Delivery {
    payload: Payload,
    /// From the last reply for that agent, or zero.
    #[serde(default)]
    seen: u64,
    #[serde(default)]
    answers: Answers,
    /// The options as the client's flags. Like the variables, they may hold tokens, and are not kept.
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(default)]
    variables: HashMap<String, String>,
}

/// What a program has made of a call that a rehearsal decides.
#[derive(Debug, Serialize, Deserialize)]
pub struct Heard {
    /// What its hooks and its permission callback say.
    pub outcome: HookOutcome,
    /// The tool's `readOnlyHint`, if its server is in the program.
    pub read_only_hint: Option<bool>,
    /// The tool with its server's identity, if only the options tell that.
    pub mcp: Option<McpTool>,
}

impl From<HookOutcome> for Heard {
    fn from(outcome: HookOutcome) -> Self {
        Self { outcome, read_only_hint: None, mcp: None }
    }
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
    pub fn outcome_of(&self, id: &str) -> io::Result<Option<Heard>> {
        match self.has_own_hooks {
            false => Ok(Some(HookOutcome::Unchanged.into())),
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
    /// The tools that only read, beside those that the environment lists.
    pub reads: Vec<String>,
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
        let Request { conversation, plan_link, reads, start } = request;
        let (has_options, start) = (start.is_some(), start.unwrap_or_default());
        // The switch may change until the agent starts, so only the options' one is kept.
        let mut kept =
            if has_options { Environment::from_process() } else { Environment::default() };
        kept.mode = None;
        kept.reads = reads;
        let environment = start.environment(kept);
        let mut setup = Setup {
            conversation,
            environment,
            rehearses: false,
            has_own_hooks: start.has_own_hooks,
            obeys_permissions: start.obeys_permissions,
            hooked_tools: start.hooked_tools.clone(),
            plan_link,
        };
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
        let setup =
            Setup { environment, rehearses: true, has_own_hooks, plan_link, ..Setup::default() };
        setup.save(folder)?;
        Ok((Self { folder: folder.into(), setup }, write_launcher(folder, program, client)?))
    }

    /// The session that was opened in `folder`.
    pub fn at(folder: &Path) -> io::Result<Self> {
        let setup = serde_json::from_slice(&fs::read(folder.join(SETUP))?)?;
        Ok(Self { folder: folder.into(), setup })
    }

    /// Whether the agent works on a view.
    pub fn rehearses(&self) -> bool {
        self.setup.rehearses
    }

    /// Answers one of the SDK's hook events.
    pub fn answer(&self, event: Delivery, servers: Option<Arc<dyn Servers>>) -> io::Result<Reply> {
        let Delivery { payload, seen, answers, arguments, variables } = event;
        let mut agent = self.agent(&payload.session_id)?;
        let mut environment = self.environment();
        environment.variables = environment.variables.under(Variables::from_iter(variables));
        let arguments = ClientArguments::Given(arguments);
        let options =
            Options { environment: Some(environment), arguments, servers, ..Options::default() };
        let reply = self.with_engine(&mut agent, &payload, options, |engine, agent| {
            let Setup { conversation, has_own_hooks, obeys_permissions, rehearses, .. } =
                &self.setup;
            let (has_own_hooks, obeys_permissions, rehearses) =
                (*has_own_hooks, *obeys_permissions, *rehearses);
            let program = Consultation {
                engine,
                agent,
                answers: &answers,
                has_own_hooks,
                obeys_permissions,
                rehearses,
            };
            if rehearses {
                return self.leave_to_rehearsal(agent, engine, &payload, Some(&program));
            }
            // The client ends a turn for a hook only after the rest of its batch.
            if payload.hook_event_name == BEFORE && agent.is_interrupted() {
                return Ok(Reply::denial("The user has interrupted this turn.".into()));
            }
            let reply = payload.hold_after(Some(&program), engine, &CLAUDE, conversation);
            Ok(block_on(reply).unwrap_or_else(Reply::from))
        })?;
        let (reports, seen) = agent.reports_after(seen)?;
        let own = payload.awaited_id().and_then(|id| answers.get(&format!("{BEFORE} {id}")));
        let mut reply = reply.with_output(&payload.hook_event_name, own.map_or(&[], |it| it));
        let is_decided = reply.question.is_none();
        if is_decided && payload.awaited_id().is_some_and(|id| agent.take_awaited(id)) {
            reply.leave_denial_to_plugin();
        }
        let interrupts = |it: &Value| it["hookSpecificOutput"]["decision"]["interrupt"] == true;
        if answers.values().flatten().any(interrupts) {
            reply.output["continue"] = false.into();
            agent.set_interrupted(true)?;
        } else if payload.hook_event_name == "UserPromptSubmit" {
            agent.set_interrupted(false)?;
        }
        Ok(Reply { reports, seen, ..reply })
    }

    /// Answers the plugin, if it has anything to hear.
    pub fn answer_plugin(&self, payload: Payload) -> io::Result<Option<Value>> {
        let (mut agent, call) = (self.agent(&payload.session_id)?, payload.call(""));
        let id = call.id.as_deref().unwrap_or_default();
        match payload.hook_event_name.as_str() {
            // It comes before the first call, from inside the client's environment.
            "PluginStart" => {
                agent.keep_environment(Environment::from_process())?;
                return Ok(Some(json!({ "checks_permissions": self.setup.obeys_permissions })));
            }
            wire::ANNOUNCEMENT => return agent.note_awaited(id).map(|()| None),
            "NeedsAsking" => return agent.note_asking(id).map(|()| Some(json!({}))),
            _ => {}
        }
        // The plugin cannot reach the program, so such an edit waits for the end of its batch.
        let needs_program =
            agent.needs_asking(id) == Some(true) || self.setup.hooked_tools.contains(&call.tool);
        if needs_program && payload.is_about_the_disk() && call.tool != "Read" {
            return Ok(None);
        }
        self.with_engine(&mut agent, &payload, Options::default(), |engine, _| {
            Ok(payload.answer_plugin(engine, &self.setup.conversation))
        })
    }

    /// Answers an event of a rehearsal in the SDK's own process, which `engine` serves.
    pub fn answer_in_process(&self, engine: &Engine, payload: &Payload) -> io::Result<Reply> {
        self.leave_to_rehearsal(&self.agent(&payload.session_id)?, engine, payload, None)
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
        let has_own_hooks = self.setup.is_consulted();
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
        program: Option<&Consultation>,
    ) -> io::Result<Reply> {
        fs::write(self.folder.join(HAS_EVENTS), "")?;
        let others = match payload.pending(program, &payload.call(&payload.session_id)) {
            Ok(Some(others)) => others,
            Ok(None) => return Ok(Reply::default()),
            Err(question) => return Ok(question.into()),
        };
        if let Some(id) = payload.awaited_id().filter(|_| self.setup.is_consulted()) {
            let read_only_hint = payload.read_only_hint;
            let mcp = program.and_then(|_| engine.with_server(&payload.call(""))?.mcp);
            agent.pass_on(id, &Heard { outcome: others.clone(), read_only_hint, mcp })?;
        }
        Ok(agent.veto().map_or_else(|| payload.leave_to_rehearsal(engine, others), Reply::denial))
    }

    /// Does `work` with an engine whose callback reports to `agent`.
    fn with_engine<T>(
        &self,
        agent: &mut Agent,
        payload: &Payload,
        mut options: Options,
        work: impl FnOnce(&Engine, &Agent) -> io::Result<T>,
    ) -> io::Result<T> {
        let (sender, reports) = mpsc::channel();
        let report =
            move |tool: &_, input: &_, it: &_| _ = sender.send(Report::new(tool, input, it));
        let environment = options.environment.take().unwrap_or_else(|| self.environment());
        let engine = Engine::new(Options {
            environment: Some(environment.under(agent.environment()?)),
            project: Some(agent.first_folder(&payload.cwd)?),
            destination: Destination::Automatic,
            callback: Callback::Sync(Box::new(report)),
            ..options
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
    /// Whether the program has a say in a call, which a rehearsal must wait for.
    fn is_consulted(&self) -> bool {
        self.has_own_hooks || self.obeys_permissions
    }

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
