//! Putting a tool call to the engine.

use std::io::{self, Write};
use std::path::PathBuf;

use dryrun_engine::{
    Call, Callback, Confined, Decision, Destination, Engine, Event, Hold, Mode, Options, OwnTools,
};
use dryrun_plan::McpTool;

use super::Proxy;
use super::message::ToolCall;
use crate::VIA_PROXY;
use crate::note::Note;

pub(super) struct Gate {
    engine: Engine,
    folder: PathBuf,
    server: String,
    conversation: String,
    note: Note,
    is_in_rehearsal: bool,
}

impl Gate {
    pub fn new(proxy: &Proxy) -> Self {
        let note = Note::new(proxy.server.clone(), proxy.folder.clone(), &proxy.variables);
        Self {
            engine: Engine::new(Options {
                // No switch counts in a rehearsal.
                mode: proxy.is_in_rehearsal.then_some(Mode::DryRun),
                environment: Some(proxy.variables.clone().into()),
                destination: Destination::Automatic,
                callback: Callback::Stderr,
                ..Options::default()
            }),
            folder: proxy.folder.clone(),
            server: proxy.name.clone().unwrap_or_else(|| note.default_name()),
            conversation: format!("proxy-{:032x}", fastrand::u128(..)),
            note,
            is_in_rehearsal: proxy.is_in_rehearsal,
        }
    }

    /// Whether the dry run is off, so that everything passes.
    pub fn is_open(&self) -> bool {
        self.engine.mode() == Mode::Execute
    }

    /// What becomes of `call`.
    pub fn decide(&self, call: &ToolCall, read_only_hint: Option<bool>) -> Decision {
        let event = Event::before(self.for_engine(call, read_only_hint));
        let decision = if self.is_in_rehearsal {
            self.engine.handle_now(&event, &mut Confined).decision
        } else {
            self.engine.handle_now(&event, &mut Hold).decision
        };
        if let Decision::Hold { .. } = decision {
            self.leave_note();
        }
        decision
    }

    fn for_engine(&self, call: &ToolCall, read_only_hint: Option<bool>) -> Call {
        let (server, tool) = (&self.server, &call.name);
        // It gets no id: a client may use one again once it has its answer.
        let mut call =
            Call::new(&OwnTools, format!("mcp__{server}__{tool}"), call.arguments.clone())
                .in_folder(&self.folder);
        call.mcp = Some(McpTool::new(VIA_PROXY, server, tool));
        call.read_only_hint = read_only_hint;
        call.conversation = self.conversation.clone();
        call
    }

    /// The call is in the plan either way, and a client's settings may lead to the server too.
    fn leave_note(&self) {
        if let Ok(state) = self.engine.environment().state()
            && let Err(error) = self.note.save(&state.project_at(&self.folder), &self.server)
        {
            let _ = writeln!(io::stderr(), "dryrun: cannot note how the server starts: {error}");
        }
    }
}
