//! Answering an agent's hooks and its shells, from outside the view.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::thread;
use std::time::Duration;

use agent_dryrun::sdk::{Report, Said};
use agent_dryrun::wire::{Answer, Event, Request};
use agent_dryrun::{
    Call, Client, Decision, DryRunHooks, Environment, Mode, Policy, PolicyError, Route,
};
use dryrun_plan::Target;
use dryrun_view::View;

use super::inside::{FROM_HOOK, FROM_SHELL};
use super::notice;
use super::own_server::{self, Aim};
use crate::Options;
use crate::plan_sync::{Cause, PlanSync};

const MESSAGE_TIME: Duration = Duration::from_secs(10);

/// How many commands that were let run are remembered until their shell starts.
const REMEMBERED: usize = 256;

/// Serves until the agent has ended. Also returns why it was stopped, if it was.
pub(crate) fn supervise(
    client: Client,
    view: &View,
    sync: &mut PlanSync,
    environment: &Environment,
    policy: Policy,
    options: &Options,
    on_call: &dyn Fn(&Call),
) -> io::Result<(ExitStatus, Option<String>)> {
    let (listener, plan) = (sync.listener.clone(), sync.plan_path().to_owned());
    let hooks = DryRunHooks::builder()
        .mode(Mode::DryRun)
        .environment(environment.clone())
        .policy(policy)
        .project(sync.layout().root())
        .recorder(sync.recorder.clone())
        .receives_skill_commands()
        .on_dry_run(move |tool, input, preview| {
            listener.iter().for_each(|it| it.report(Report::new(tool, input, preview), &plan));
        })
        .build();
    let mut supervisor = Supervisor {
        client,
        view,
        sync,
        hooks,
        on_call,
        is_all_online: options.network,
        commands: Vec::new(),
        shells: 0,
        stopped: None,
    };
    let status = thread::scope(|scope| {
        let waiter = scope.spawn(|| view.wait());
        // If this thread dies, nothing may go on without it.
        let _guard = StopOnPanic(view);
        while let Ok((socket, _)) = view.listener().accept() {
            // The other side fails closed when it gets no answer.
            let _ = supervisor.serve(socket);
        }
        waiter.join().expect("waiting does not panic")
    })?;
    Ok((status, supervisor.stopped))
}

struct StopOnPanic<'a>(&'a View);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        thread::panicking().then(|| self.0.stopper().stop());
    }
}

struct Supervisor<'a, 'l> {
    client: Client,
    view: &'a View,
    sync: &'a mut PlanSync<'l>,
    hooks: DryRunHooks,
    on_call: &'a dyn Fn(&Call),
    is_all_online: bool,
    commands: Vec<Permitted>,
    /// How many commands have been confined so far.
    shells: usize,
    stopped: Option<String>,
}

/// A command that the hook has let run.
struct Permitted {
    id: Option<String>,
    command: String,
    is_online: bool,
    shells_before: usize,
}

impl Supervisor<'_, '_> {
    fn serve(&mut self, mut socket: UnixStream) -> io::Result<()> {
        let mut message = Vec::new();
        socket.set_read_timeout(Some(MESSAGE_TIME))?;
        socket.read_to_end(&mut message)?;
        match message.split_first() {
            Some((&FROM_HOOK, payload)) => {
                let answer = Request::parse(self.client, payload)
                    .map_or_else(Some, |request| self.answer(&request));
                io::Write::write_all(&mut socket, &serde_json::to_vec(&answer)?)
            }
            Some((&FROM_SHELL, script)) => {
                let is_online = self.note_shell(&String::from_utf8_lossy(script));
                self.view.confinement().send(&socket, is_online)
            }
            _ => Ok(()),
        }
    }

    /// Whether a shell is to be online. Codex's names its call, and the others have the command
    /// inside a script. One that is not found runs offline.
    fn note_shell(&mut self, script: &str) -> bool {
        self.shells += usize::from(script.contains("&& eval "));
        let is_in_script = |it: &&Permitted| match self.client {
            Client::Claude => {
                script.contains(&format!("&& eval '{}' ", it.command.replace('\'', r#"'"'"'"#)))
            }
            Client::Codex => it.id.as_deref() == Some(script),
            Client::Gemini => script.split_once("' EXIT\n").is_some_and(|(_, rest)| {
                rest == format!("{}\n)\n__code=$?\nexit $__code", it.command.trim())
            }),
        };
        self.is_all_online
            || self.commands.iter().rev().find(is_in_script).is_some_and(|it| it.is_online)
    }

    /// `None` while an SDK program's own hooks have not answered. The hook then asks again, so that
    /// no other call waits meanwhile.
    fn answer(&mut self, request: &Request) -> Option<Answer> {
        Some(match &request.event {
            Event::Start(call) => {
                self.sync.listener.iter().for_each(|it| it.start(&call.conversation));
                request.tell(Some(notice::SESSION_START.into()))
            }
            Event::Before(call) => request.answer(match self.hear(request, call)? {
                Said::Nothing => self.decide(call),
                Said::Rewrite(input) => self.decide(&call.with_input(input)),
                Said::Deny(message) => Decision::TurnDown { message },
            }),
            Event::After { call, output } => request.tell(self.follow_up(call, output)),
            Event::Result { .. } | Event::Other => Answer::Silence,
        })
    }

    fn hear(&self, request: &Request, call: &Call) -> Option<Said> {
        match (&self.sync.listener, &call.id, request.name()) {
            (Some(listener), Some(id), "PreToolUse") => listener.said_of(id),
            _ => Some(Said::Nothing),
        }
    }

    fn decide(&mut self, call: &Call) -> Decision {
        (self.on_call)(call);
        // Apply could never make these calls, and the agent would go on as if it had moved.
        if call.client == Client::Claude && matches!(&*call.tool, "EnterWorktree" | "ExitWorktree")
        {
            return Decision::TurnDown { message: notice::NO_WORKTREE.into() };
        }
        match self.route(call) {
            Ok(Route::Read) => {}
            Ok(Route::File(paths)) if paths.iter().all(|path| self.keeps_writes(path)) => {}
            Ok(Route::Shell { command, is_online, .. }) => {
                let is_online = is_online && self.aim(&command) == Aim::Elsewhere;
                self.commands.drain(..self.commands.len().saturating_sub(REMEMBERED));
                self.commands.push(Permitted {
                    id: call.id.clone(),
                    command,
                    is_online,
                    shells_before: self.shells,
                });
            }
            Ok(Route::Mixed) => return Decision::TurnDown { message: notice::SPLIT.into() },
            Ok(Route::File(_) | Route::Hold) | Err(_) => return self.hold(call),
        }
        Decision::Run { note: None }
    }

    /// What is sent to the view's own server changes nothing outside, so it runs there, offline.
    fn route(&self, call: &Call) -> Result<Route, PolicyError> {
        let route = self.hooks.route_on(call, &self.sync.staged())?;
        Ok(match (route, call.input["command"].as_str()) {
            (Route::Hold | Route::Mixed, Some(command))
                if !call.tool.starts_with("mcp")
                    && let Some(route) = route_of_signal(command) =>
            {
                route
            }
            (Route::Hold | Route::Mixed, Some(command))
                if !self.is_all_online
                    && !call.tool.starts_with("mcp")
                    && self.aim(command) == Aim::Only =>
            {
                Route::Shell {
                    command: command.into(),
                    description: None,
                    is_read: false,
                    is_online: false,
                }
            }
            (route, _) => route,
        })
    }

    fn aim(&self, command: &str) -> Aim {
        own_server::aim(command, &self.view.listening_ports())
    }

    fn keeps_writes(&self, path: &std::path::Path) -> bool {
        let layout = self.sync.layout();
        self.sync
            .staged()
            .resolve(path)
            .is_ok_and(|path| path.starts_with(layout.root()) || layout.is_temporary(&path))
    }

    fn hold(&mut self, call: &Call) -> Decision {
        let staged = self.sync.staged();
        let named = self
            .hooks
            .named_paths(call, &staged)
            .into_iter()
            .filter_map(|path| staged.resolve(&path).ok());
        match self.sync.before_held(self.view, named.collect()) {
            Ok(()) => self.hooks.decide(call),
            Err(why) => Decision::TurnDown { message: notice::unrecorded(&why) },
        }
    }

    fn follow_up(&mut self, call: &Call, output: &str) -> Option<String> {
        let root = self.sync.layout().root();
        let mut cause = Cause {
            tool: call.tool.clone(),
            input: call.input.clone(),
            client_id: call.id.clone(),
            folder: call.folder.clone().unwrap_or_else(|| root.to_owned()),
            what: String::new(),
            why: None,
            is_command: false,
            files: Vec::new(),
            preview: None,
        };
        let (command, description, is_read) = match self.route(call).ok()? {
            Route::Shell { command, description, is_read, .. } => (command, description, is_read),
            Route::File(paths) => {
                let names =
                    paths.iter().map(|path| format!(" {}", Target::new(root, path).escaped()));
                cause.what = call.tool.clone() + &names.collect::<String>();
                cause.files = paths;
                let preview = || self.hooks.preview_on(call, &self.sync.staged()).to_string();
                cause.preview = self.sync.listener.is_some().then(preview);
                let actions = self.sync.after_call(self.view, &cause).ok()?;
                return notice::changed(&actions)
                    .filter(|_| actions.iter().any(|it| it.stale.is_some()));
            }
            _ => return None,
        };

        // A permission callback may have changed the command since.
        let is_it =
            |it: &&Permitted| it.command == command || (it.id.is_some() && it.id == call.id);
        let permitted = self.commands.iter().rev().find(is_it)?;
        let has_ended = call.client == Client::Claude
            && call.tool == "Bash"
            && call.input["run_in_background"] != true;
        if has_ended
            && permitted.shells_before == self.shells
            && output.contains(notice::UNCONFINED)
        {
            self.stopped = Some(notice::NOT_CONFINING.into());
            self.view.stopper().stop();
        }
        let remedy = notice::remedy(output, permitted.is_online || self.is_all_online);
        (cause.what, cause.why, cause.is_command) = (command, description, true);
        let changed = (!is_read).then(|| self.sync.after_call(self.view, &cause).ok()).flatten();
        let notes: Vec<_> = changed
            .and_then(|it| notice::changed(&it))
            .into_iter()
            .chain(remedy.map(Into::into))
            .collect();
        (!notes.is_empty()).then(|| notes.join(" "))
    }
}

/// For a command that names a process by number. That is one of the view's own, so at apply it
/// would be somebody else's.
fn route_of_signal(command: &str) -> Option<Route> {
    let found = dryrun_shell::survey(command, &Default::default());
    let is_alone = found
        .programs
        .iter()
        .all(|it| ["kill", "renice", "sleep", "wait", "true", "echo"].contains(&&**it));
    let offline = Route::Shell {
        command: command.into(),
        description: None,
        is_read: false,
        is_online: false,
    };
    (!found.processes.is_empty()).then_some(if is_alone { offline } else { Route::Mixed })
}
