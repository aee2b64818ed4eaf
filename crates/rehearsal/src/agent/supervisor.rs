//! Answering an agent's hooks and its shells, from outside the view.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use dryrun_clients::Client;
use dryrun_clients::host::launch::Launched;
use dryrun_clients::wire::{AFTER_HOOKS, ANNOUNCEMENT, Answer, Request};
use dryrun_engine::{
    Call, Callback, ClientArguments, Destination, Engine, Environment, Event, HookOutcome, Judged,
    Mode, Policy, Preview, Report, Variables, signals,
};
use dryrun_mcp::{Catalog, Question};
use dryrun_proxy::{Cause, Stopped};
use dryrun_shell::Split;
use dryrun_view::{Listener, View};

use super::Prepared;
use super::commands::Commands;
use super::from_command::{self, Gate, Reply};
use super::git_ssh::Connection;
use super::inside::{FROM_GUARD, FROM_HOOK, FROM_SHELL, LISTED, Order};
use super::notice;
use super::own_server;
use super::posts::{Post, Posts};
use super::turns::Turns;
use super::workspace::InView;
use crate::Options;
use crate::live::Control;
use crate::plan_sync::PlanSync;

const MESSAGE_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Supervisor<'a, 'l> {
    client: Client,
    engine: Engine,
    workspace: InView<'a, 'l>,
    posts: Option<Posts>,
    /// The ids of the calls that the client's plugin will ask about, until their hook comes.
    announced: HashSet<String>,
    stopped: Option<String>,
    /// Its temporary files go with it.
    _launched: Launched,
}

/// What has come in, by who it is from.
enum Message<'a> {
    Agent(UnixStream),
    Post(Box<Post>),
    Command(UnixStream),
    Reviewer(&'a Control, UnixStream),
}

impl<'a, 'l> Supervisor<'a, 'l> {
    /// Each call goes to `on_call` before it is decided.
    pub fn new(
        agent: Prepared,
        view: &'a dyn View,
        sync: &'a mut PlanSync<'l>,
        mut environment: Environment,
        policy: Policy,
        options: &Options,
        on_call: &'a dyn Fn(&Judged),
    ) -> io::Result<Self> {
        let Prepared { client, launched, proxy, posts } = agent;
        let (listener, plan) = (sync.listener.clone(), sync.plan_path().to_owned());
        let report = move |tool: &_, input: &_, preview: &Preview| {
            if let Some(listener) = &listener {
                // Actions are numbered anew when the rehearsal ends.
                let preview = preview.clone().with_ids([]);
                listener.report(Report::new(tool, input, &preview), &plan);
            }
        };
        environment.variables =
            environment.variables.under(Variables::from_iter(launched.variables.clone()));
        let arguments = options.command.iter().map(|word| word.to_string_lossy().into_owned());
        let engine = Engine::new(dryrun_engine::Options {
            mode: Some(Mode::DryRun),
            environment: Some(environment),
            arguments: ClientArguments::Given(arguments.collect()),
            policy: Some(policy),
            project: Some(sync.layout().root().into()),
            start_folder: Some(options.folder.clone()),
            tree: None,
            servers: Some(Arc::new(Catalog::Kept)),
            destination: Destination::Custom(sync.recorder.clone()),
            callback: Callback::Sync(Box::new(report)),
        });
        let network = view.network();
        let proxy =
            proxy.serve(network.listener().try_clone()?, move |peer| network.program_at(peer))?;
        let (commands, stopped) =
            (Commands::new(proxy, sync.layout().site.clone(), options.network), Vec::new());
        let turns = Turns::new(!options.on_key.is_empty());
        let workspace = InView {
            view,
            sync,
            commands,
            on_call,
            is_past_gate: false,
            stopped,
            turns,
            real_path: None,
        };
        let announced = HashSet::new();
        Ok(Self { client, engine, workspace, posts, announced, stopped: None, _launched: launched })
    }

    /// Serves until the agent has ended. Also returns why it was stopped, if it was.
    pub fn run(mut self, control: Option<&'a Control>) -> io::Result<(ExitStatus, Option<String>)> {
        let view = self.workspace.view;
        self.workspace.turns.control = control;
        let posts = self.posts.take();
        let status = thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                let status = view.wait();
                control.inspect(|it| it.close());
                posts.as_ref().inspect(|it| it.close());
                status
            });
            // If this thread dies, nothing may go on without it.
            let _guard = StopOnPanic(view);
            let sources: [Box<dyn Iterator<Item = Message> + Send>; _] = [
                Box::new(sockets(view.listener()).map(Message::Agent)),
                Box::new(posts.iter().flat_map(Posts::incoming).map(|it| Message::Post(it.into()))),
                Box::new(sockets(view.command_listener()).map(Message::Command)),
                Box::new(control.into_iter().flat_map(|control| {
                    sockets(control.listener()).map(move |it| Message::Reviewer(control, it))
                })),
            ];
            let (sender, messages) = mpsc::channel();
            for mut source in sources {
                let sender = sender.clone();
                scope.spawn(move || source.try_for_each(|it| sender.send(it)).is_ok());
            }
            drop(sender);
            for message in messages {
                // The other side fails closed when it gets no answer.
                let _ = match message {
                    Message::Agent(socket) => self.serve(socket),
                    Message::Post(post) => match self.serve_hook(&post.payload) {
                        Order::Answer(answer) => post.answer(answer),
                        Order::Wait | Order::List(..) => Ok(()),
                    },
                    Message::Command(socket) => self.serve_command(socket),
                    Message::Reviewer(control, socket) => {
                        self.workspace.serve_reviewer(control, socket)
                    }
                };
            }
            waiter.join().expect("waiting does not panic")
        })?;
        self.workspace.take_stopped()?;
        Ok((status, self.stopped))
    }

    fn serve(&mut self, mut socket: UnixStream) -> io::Result<()> {
        let mut message = Vec::new();
        socket.read_to_end(&mut message)?;
        match message.split_first() {
            Some((&FROM_HOOK, payload)) => {
                socket.write_all(&serde_json::to_vec(&self.serve_hook(payload))?)?;
            }
            Some((&LISTED, answered)) => {
                let (question, listing): (Question, _) = serde_json::from_slice(answered)?;
                question.keep(listing, &self.engine.session(&Call::at(None)));
            }
            Some((&FROM_SHELL, shell)) => {
                let start =
                    self.workspace.commands.start(self.client, &serde_json::from_slice(shell)?);
                self.workspace.view.admit(&socket, start.is_online)?;
                socket.write_all(&serde_json::to_vec(&start)?)?;
            }
            Some((&FROM_GUARD, _)) => {
                self.stopped = Some(notice::NOT_CONFINING.into());
                self.workspace.view.stop();
            }
            _ => {}
        }
        Ok(())
    }

    fn serve_hook(&mut self, payload: &[u8]) -> Order {
        let site = &self.workspace.sync.layout().site;
        let request =
            Request::parse(self.client, &site.to_real(payload), self.engine.environment());
        self.workspace.note_real_paths(payload);
        request.map_or_else(Order::Answer, |request| self.order(request))
    }

    fn serve_command(&mut self, socket: UnixStream) -> io::Result<()> {
        let (arguments, protocol, streams) = match from_command::Request::receive(&socket)? {
            (from_command::Request::Gate(gate), _) => {
                return self.pass_gate(gate).ok_or(io::ErrorKind::NotFound)?.send(&socket);
            }
            (from_command::Request::Ssh(arguments, protocol), streams) => {
                (arguments, protocol, streams)
            }
        };
        let connection = Connection::of(&arguments).ok_or(io::ErrorKind::InvalidInput)?;
        if !connection.only_reads() {
            return self.refuse_ssh(&connection).send(&socket);
        }
        let InView { view, sync, .. } = &self.workspace;
        let mut ssh = connection.open(*view, sync.layout().root(), protocol, streams)?;
        thread::spawn(move || {
            Reply(String::new(), ssh.wait()?.code().unwrap_or(255) as u8).send(&socket)
        });
        Ok(())
    }

    fn refuse_ssh(&mut self, Connection { host, command, .. }: &Connection) -> Reply {
        // git-lfs tries this first, and then falls back on HTTP.
        if !command.starts_with("git-lfs-transfer ") {
            let (method, host) = ("a push".into(), host.rsplit('@').next().unwrap_or(host).into());
            self.workspace.stopped.push(Stopped { method, host, cause: Cause::Write });
        }
        Reply("[DRY-RUN] ssh was not started: a rehearsal lets only reads out.".into(), 255)
    }

    /// Holds the rest of a chain, unless that is for a server in the view.
    fn pass_gate(&mut self, Gate { command, cut, values, folder }: Gate) -> Option<Reply> {
        let site = &self.workspace.sync.layout().site;
        let real = |text: &[u8]| OsString::from_vec(site.to_real(text).into());
        let folder = real(folder.as_os_str().as_encoded_bytes()).into();
        let values = Vec::from_iter(
            values.iter().map(|it| real(it.as_ref()?.as_bytes()).into_string().ok()),
        );
        let chain = self.workspace.commands.numbered(command)?;
        let cut = chain.split.as_ref()?.cuts.get(cut)?;
        if !chain.is_online
            && own_server::takes_write(&cut.subject, &*self.workspace.view.network())
        {
            return Some(Reply(String::new(), Split::GO_ON));
        }
        let rest = cut
            .rest(&values)
            .and_then(|it| if signals(&it) { Err(notice::SIGNALS.into()) } else { Ok(it) });
        let rest = rest.map_err(|why| notice::cannot_hold(&cut.subject, &why));
        let (call, text) = (chain.call.clone(), chain.text.clone());
        let mut lines = Vec::from_iter(self.workspace.record_command(&call, &text));
        match rest {
            Ok(rest) => {
                lines.extend([notice::REST_OF_CHAIN.into(), self.hold(&call, rest, folder)])
            }
            Err(refusal) => lines.push(refusal),
        }
        Some(Reply(lines.join("\n"), 0))
    }

    /// Holds `command` as a call of its own after `chain`, and returns what to tell the agent.
    fn hold(&mut self, chain: &Call, command: String, folder: PathBuf) -> String {
        let id = chain.id.as_ref().map(|id| format!("{id}-rest"));
        let call = Call { id, folder: Some(folder), ..chain.with_command(command) };
        self.workspace.is_past_gate = true;
        let reply = self.engine.handle_now(&Event::before(call), &mut self.workspace);
        self.workspace.is_past_gate = false;
        reply.decision.message().unwrap_or_default().into()
    }

    fn order(&mut self, mut request: Request) -> Order {
        if request.name == ANNOUNCEMENT {
            self.announced.extend(request.event.call().and_then(|it| it.id.clone()));
            return Order::Answer(Answer::Silence);
        }
        if let Some(answer) =
            request.deferral(&Variables::default(), |id| self.announced.remove(id))
        {
            return Order::Answer(answer);
        }
        if let Event::Before { call, others } = &mut request.event {
            let session = self.engine.session(call);
            if let Some(question) = Question::before(call, &session) {
                return Order::List(
                    question.into(),
                    self.workspace.sync.layout().site.path(session.root).into(),
                );
            }
            // A program's hooks hear only of the event that every tool has.
            let is_final = request.name == AFTER_HOOKS;
            let is_for_a_tool =
                is_final || request.name == self.client.protocol().events().before[0];
            if let (Some(listener), Some(id), true) =
                (&self.workspace.sync.listener, &call.id, is_for_a_tool)
            {
                let Some(heard) = listener.outcome_of(id) else { return Order::Wait };
                (call.mcp, call.read_only_hint) = (heard.mcp, heard.read_only_hint);
                // A final input has their rewrite in it, or else another's that has won.
                if !(is_final && matches!(heard.outcome, HookOutcome::Rewrite(_))) {
                    *others = heard.outcome;
                }
            }
        }
        let answer = request.answer(&self.engine, &mut self.workspace);
        Order::Answer(match self.workspace.words_for_user(&request.event) {
            Some(words) => request.with_words_for_user(answer, words),
            None => answer,
        })
    }
}

fn sockets(listener: &Listener) -> impl Iterator<Item = UnixStream> {
    listener.incoming().inspect(|it| _ = it.set_read_timeout(Some(MESSAGE_TIME)))
}

struct StopOnPanic<'a>(&'a dyn View);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stop();
        }
    }
}
