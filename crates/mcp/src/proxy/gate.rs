//! Putting a tool call to the hooks.

use std::io::{self, Write};
use std::path::PathBuf;

use agent_dryrun::{Call, Decision, DryRunHooks, Environment, Mode, Verdict};
use dryrun_plan::{McpTool, State};

use super::Proxy;
use super::message::ToolCall;
use crate::VIA_PROXY;
use crate::note::Note;

const IN_REHEARSAL: &str = "[DRY-RUN] Not run, and it could NOT be recorded: this tool may write, \
    and its proxy cannot reach the plan from inside a rehearsal. Do not work around this. Tell the \
    user that this call is missing from the plan.";

pub(super) struct Gate {
    hooks: DryRunHooks,
    state: Option<State>,
    folder: PathBuf,
    server: String,
    conversation: String,
    note: Note,
    is_in_rehearsal: bool,
}

impl Gate {
    pub fn new(proxy: &Proxy) -> Self {
        let environment =
            Environment::from_variables(|name| proxy.variables.get(name).map(Into::into));
        let note = Note::new(proxy.server.clone(), proxy.folder.clone(), &proxy.variables);
        Self {
            state: environment.state().ok(),
            hooks: DryRunHooks::builder().environment(environment).automatic_plans().build(),
            folder: proxy.folder.clone(),
            server: proxy.name.clone().unwrap_or_else(|| note.default_name()),
            conversation: format!("proxy-{:032x}", fastrand::u128(..)),
            note,
            is_in_rehearsal: proxy.is_in_rehearsal,
        }
    }

    /// Whether the dry run is off, so that everything passes.
    pub fn is_open(&self) -> bool {
        self.hooks.mode() == Mode::Execute && !self.is_in_rehearsal
    }

    /// What to tell the agent in place of a result, or `None` if the call may run.
    pub fn stop(&self, call: &ToolCall, read_only_hint: Option<bool>) -> Option<String> {
        let call = self.for_hooks(call, read_only_hint);
        if self.is_in_rehearsal {
            let is_read = self.hooks.judge(&call).is_ok_and(|it| it.verdict == Verdict::Read);
            return (!is_read).then(|| IN_REHEARSAL.into());
        }
        let decision = self.hooks.decide(&call);
        if let Decision::Hold { .. } = decision {
            self.leave_note();
        }
        (!decision.runs()).then(|| decision.message().unwrap_or_default().into())
    }

    fn for_hooks(&self, call: &ToolCall, read_only_hint: Option<bool>) -> Call {
        let (server, tool) = (self.server.clone(), call.name.clone());
        // It gets no id: a client may use one again once it has its answer.
        let mut call = Call::new(format!("mcp__{server}__{tool}"), call.arguments.clone())
            .in_folder(&self.folder);
        call.mcp = Some(McpTool { via: VIA_PROXY.into(), server, tool });
        call.read_only_hint = read_only_hint;
        call.conversation = self.conversation.clone();
        call
    }

    /// The call is in the plan either way, and a client's settings may lead to the server too.
    fn leave_note(&self) {
        if let Some(state) = &self.state
            && let Err(error) = self.note.save(&state.project_at(&self.folder), &self.server)
        {
            let _ = writeln!(io::stderr(), "dryrun: cannot note how the server starts: {error}");
        }
    }
}
