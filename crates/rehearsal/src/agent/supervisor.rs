//! Answering an agent's hooks and its shells, from outside the view.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use dryrun_clients::Client;
use dryrun_clients::host::launch::Launched;
use dryrun_clients::wire::Request;
use dryrun_engine::{
    Call, Callback, ClientArguments, Destination, Engine, Environment, Event, Judged, Mode, Policy,
    Preview, Report, Variables,
};
use dryrun_mcp::{Catalog, Question};
use dryrun_view::View;

use super::inside::{FROM_GUARD, FROM_HOOK, FROM_SHELL, LISTED, Order};
use super::notice;
use super::workspace::InView;
use crate::Options;
use crate::plan_sync::PlanSync;

const MESSAGE_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Supervisor<'a, 'l> {
    client: Client,
    engine: Engine,
    workspace: InView<'a, 'l>,
    stopped: Option<String>,
}

impl<'a, 'l> Supervisor<'a, 'l> {
    /// Each call goes to `on_call` before it is decided.
    pub fn new(
        (client, launched): (Client, &Launched),
        view: &'a View,
        sync: &'a mut PlanSync<'l>,
        mut environment: Environment,
        policy: Policy,
        options: &Options,
        on_call: &'a dyn Fn(&Judged),
    ) -> Self {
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
        let workspace = InView::new(view, sync, on_call, options.network);
        Self { client, engine, workspace, stopped: None }
    }

    /// Serves until the agent has ended. Also returns why it was stopped, if it was.
    pub fn run(mut self) -> io::Result<(ExitStatus, Option<String>)> {
        let view = self.workspace.view;
        let status = thread::scope(|scope| {
            let waiter = scope.spawn(|| view.wait());
            // If this thread dies, nothing may go on without it.
            let _guard = StopOnPanic(view);
            while let Ok((socket, _)) = view.listener().accept() {
                // The other side fails closed when it gets no answer.
                let _ = self.serve(socket);
            }
            waiter.join().expect("waiting does not panic")
        })?;
        Ok((status, self.stopped))
    }

    fn serve(&mut self, mut socket: UnixStream) -> io::Result<()> {
        let mut message = Vec::new();
        socket.set_read_timeout(Some(MESSAGE_TIME))?;
        socket.read_to_end(&mut message)?;
        match message.split_first() {
            Some((&FROM_HOOK, payload)) => {
                let request = Request::parse(self.client, payload, self.engine.environment());
                let order = request.map_or_else(Order::Answer, |request| self.order(request));
                socket.write_all(&serde_json::to_vec(&order)?)?;
            }
            Some((&LISTED, answered)) => {
                let (question, listing): (Question, _) = serde_json::from_slice(answered)?;
                question.keep(listing, &self.engine.session(&Call::at(None)));
            }
            Some((&FROM_SHELL, shell)) => {
                let is_online =
                    self.workspace.is_online(self.client, &serde_json::from_slice(shell)?);
                self.workspace.view.confinement().send(&socket, is_online)?;
            }
            Some((&FROM_GUARD, _)) => {
                self.stopped = Some(notice::NOT_CONFINING.into());
                self.workspace.view.stopper().stop();
            }
            _ => {}
        }
        Ok(())
    }

    fn order(&mut self, mut request: Request) -> Order {
        if let Event::Before { call, others } = &mut request.event {
            let session = self.engine.session(call);
            if let Some(question) = Question::before(call, &session) {
                return Order::List(question.into(), session.root.into());
            }
            // A program's hooks hear only of the event that every tool has.
            let is_for_a_tool = request.name == self.client.protocol().events().before[0];
            if let (Some(listener), Some(id), true) =
                (&self.workspace.sync.listener, &call.id, is_for_a_tool)
            {
                let Some(heard) = listener.outcome_of(id) else { return Order::Wait };
                (*others, call.read_only_hint) = (heard.outcome, heard.read_only_hint);
                call.mcp = heard.mcp;
            }
        }
        Order::Answer(request.answer(&self.engine, &mut self.workspace))
    }
}

struct StopOnPanic<'a>(&'a View);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stopper().stop();
        }
    }
}
