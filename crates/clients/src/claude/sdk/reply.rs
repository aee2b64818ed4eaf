//! One of an SDK's hook events, and the answer to it.

use std::path::PathBuf;

use dryrun_engine::{Call, Engine, Event, Hold, HookOutcome, Report, Route, notice};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::consult::{BEFORE, Consultation, Question};
use super::own_hooks::{merge, outcome_of};
use crate::Protocol;
use crate::claude::batch::{Finished, catch_up, was_missed};
use crate::claude::{CLAUDE, Claude, SKILL_SHELL, WITHOUT_SKILL_HOOK, plugin, version};

/// The events that an SDK passes on beside those before a call. It has no `SessionStart`.
pub(super) const TELLING_EVENTS: [&str; 4] =
    ["UserPromptSubmit", "SubagentStart", "PostToolBatch", "Stop"];

/// The event for what one of the program's own hooks says after ours has let the call run.
pub const LATE_ANSWER: &str = "LateAnswer";

/// What an SDK's hook does next. It has no way to say "allow".
#[derive(Debug, Default, Serialize)]
pub struct Reply {
    /// Why the call does not run.
    pub deny: Option<String>,
    /// What to tell the agent beside that.
    pub note: Option<String>,
    /// The input that was judged, if one of the program's own hooks gave it.
    pub input: Option<Value>,
    /// What the program must answer before the event can be decided.
    pub question: Option<Question>,
    /// All of the above and the program's own answers, as the client takes them from a hook.
    pub output: Value,
    /// What to hand to the callback first, in order.
    pub reports: Vec<Report>,
    /// What to pass as `seen` next time.
    pub seen: u64,
}

impl Reply {
    /// The call does not run, for this reason.
    pub fn denial(reason: String) -> Self {
        Self { deny: Some(reason), ..Self::default() }
    }

    /// Adds the output for `event`, to which the program's own hooks gave `answers`.
    pub(super) fn with_output(self, event: &str, answers: &[Value]) -> Self {
        let ours = json!({ "hookSpecificOutput": {
            "permissionDecision": self.deny.as_ref().map(|_| "deny"),
            "permissionDecisionReason": self.deny,
            "additionalContext": self.note,
            "updatedInput": self.input,
        }});
        let start = json!({ "hookSpecificOutput": {} });
        let mut output = merge(&[&[start], answers, &[ours]].concat());
        match &mut output["hookSpecificOutput"] {
            specific if *specific != json!({}) => specific["hookEventName"] = event.into(),
            _ => _ = output.as_object_mut().map(|it| it.remove("hookSpecificOutput")),
        }
        Self { output, ..self }
    }

    /// Has the plugin give our denial, unless the program's own hooks have said something beside it.
    pub(super) fn leave_denial_to_plugin(&mut self) {
        let plain = self.deny.clone().map(|it| Self::denial(it).with_output(BEFORE, &[]));
        if let Some(message) = self.deny.as_ref().filter(|it| it.contains("[DRY-RUN]"))
            && plain.is_some_and(|it| it.output == self.output)
        {
            self.output = plugin::denial_by_plugin(message);
        }
    }
}

impl From<Question> for Reply {
    fn from(question: Question) -> Self {
        Self { question: Some(question), ..Self::default() }
    }
}

/// What an SDK passes on of an event.
#[derive(Deserialize)]
pub struct Payload {
    pub(super) hook_event_name: String,
    /// The client's name for this run of it.
    #[serde(default)]
    pub session_id: String,
    pub(super) cwd: PathBuf,
    agent_id: Option<String>,
    #[serde(default)]
    tool_calls: Vec<ToolCall>,
    /// What the program's own hooks have answered, in the order in which they did.
    #[serde(default)]
    own_answers: Vec<Value>,
    /// The tool's `readOnlyHint`, if its server is in the program.
    pub(super) read_only_hint: Option<bool>,
    /// The plugin's: the client's complaint, if it had one.
    #[serde(default)]
    error: String,
    #[serde(flatten)]
    call: ToolCall,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolCall {
    tool_name: String,
    tool_input: Value,
    tool_use_id: Option<String>,
    tool_response: Value,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Payload {
    /// The call that it is about, in `conversation`.
    pub(super) fn call(&self, conversation: &str) -> Call {
        Call { read_only_hint: self.read_only_hint, ..self.to_call(&self.call, conversation) }
    }

    /// Whether the client's complaint may be true of the disk and not of the plan.
    pub(super) fn is_about_the_disk(&self) -> bool {
        plugin::is_about_the_disk(&self.error)
    }

    /// The answer to the plugin, if it has sent this and there is any.
    pub fn answer_plugin(&self, engine: &Engine, conversation: &str) -> Option<Value> {
        let call = self.to_call(&self.call, conversation);
        // The program's hook has recorded it beside that one.
        if plugin::is_from_another_hook(&self.error) {
            engine.withdraw(&call);
        }
        plugin::answer(engine, &self.hook_event_name, &call, &self.error)
    }

    /// The reply in hold mode, without its reports. `tools` says whether skills can be let run.
    pub async fn hold(&self, engine: &Engine, tools: &'static Claude, conversation: &str) -> Reply {
        self.hold_after(None, engine, tools, conversation).await.unwrap_or_else(Reply::from)
    }

    /// The same once the `program` has been asked.
    pub(super) async fn hold_after(
        &self,
        program: Option<&Consultation<'_>>,
        engine: &Engine,
        tools: &'static Claude,
        conversation: &str,
    ) -> Result<Reply, Question> {
        let mut call = self.call(conversation);
        // This process's variables are not the client's.
        let is_too_old = version::is_too_old_for(&call, &Default::default());
        call.tools = if is_too_old { &WITHOUT_SKILL_HOOK } else { tools };
        let event = match (self.hook_event_name.as_str(), self.pending(program, &call)?) {
            (_, Some(others)) => Event::Before { call, others },
            ("UserPromptSubmit" | "SubagentStart", _) => Event::Start(call),
            ("PostToolUse", _) => Event::After { call, output: String::new() },
            ("PostToolBatch", _) => {
                let finished = |it: &ToolCall| Finished {
                    call: self.to_call(it, conversation),
                    response: it.tool_response.as_str().unwrap_or_default().into(),
                    others: HookOutcome::Unchanged,
                };
                let mut batch = Vec::from_iter(self.tool_calls.iter().map(finished));
                for missed in batch.iter_mut().filter(|it| was_missed(engine, it)) {
                    missed.call.details["permission_mode"] =
                        call.details["permission_mode"].clone();
                    let outcome = program.map(|it| it.outcome(&missed.call)).transpose()?;
                    missed.others = outcome.unwrap_or(HookOutcome::Unchanged);
                }
                return Ok(Reply { note: catch_up(engine, &batch).await, ..Reply::default() });
            }
            _ => Event::Other,
        };
        let decision = engine.handle(&event, &mut Hold).await.decision;
        let message = decision.message().map(String::from);
        let input = match event {
            Event::Before { .. } if !decision.runs() => {
                return Ok(Reply { deny: message, ..Reply::default() });
            }
            Event::Before { others: HookOutcome::Rewrite(input), .. } => Some(input),
            _ => None,
        };
        // A skill's inline shell has no place for a note.
        let note = message.filter(|_| self.hook_event_name != SKILL_SHELL);
        Ok(Reply { note, input, ..Reply::default() })
    }

    /// The reply on a pending call that a rehearsal decides, given what the program's own hooks
    /// have made of it.
    pub(super) fn leave_to_rehearsal(&self, engine: &Engine, others: HookOutcome) -> Reply {
        let HookOutcome::Rewrite(input) = others else { return Reply::default() };
        let judged = self.call("");
        if self.hook_event_name == LATE_ANSWER
            && !stays_in_view(engine, &judged, &judged.with_input(input.clone()))
        {
            let why = "another hook changed the input of this call too late";
            return Reply::denial(notice::failed(&why));
        }
        Reply { input: Some(input), ..Reply::default() }
    }

    /// What the program's own hooks have made of the call, if it is one to decide now.
    pub(super) fn pending(
        &self,
        program: Option<&Consultation>,
        call: &Call,
    ) -> Result<Option<HookOutcome>, Question> {
        if let Some(program) = program.filter(|_| self.hook_event_name == BEFORE) {
            return program.outcome(call).map(Some);
        }
        let (name, others) = (self.hook_event_name.as_str(), outcome_of(&self.own_answers));
        let has_changed = name == LATE_ANSWER && !matches!(others, HookOutcome::Unchanged);
        Ok((has_changed || CLAUDE.events().before.contains(&name)).then_some(others))
    }

    /// The id of the call, if a rehearsal waits for the program's own hooks to answer on it.
    pub(super) fn awaited_id(&self) -> Option<&str> {
        self.call.tool_use_id.as_deref().filter(|_| self.hook_event_name == BEFORE)
    }

    fn to_call(&self, call: &ToolCall, conversation: &str) -> Call {
        Call {
            id: call.tool_use_id.clone().filter(|id| !id.is_empty()),
            folder: Some(self.cwd.clone()),
            // Queries share a plan, and one does not retry another's call.
            agent: self.agent_id.clone().or_else(|| Some(self.session_id.clone())),
            conversation: conversation.into(),
            details: call.rest.clone().into(),
            ..Call::new(&CLAUDE, &call.tool_name, call.tool_input.clone())
        }
    }
}

/// Whether `rewritten` may run on the strength of `judged`. The view confines a command, but not a
/// server, nor a file tool that is aimed at the client's own state.
fn stays_in_view(engine: &Engine, judged: &Call, rewritten: &Call) -> bool {
    let route = |call| engine.judge(call).map(|it| it.route());
    match route(rewritten) {
        Ok(Route::Read) => true,
        files @ Ok(Route::File(_)) => files == route(judged),
        Ok(_) => judged.mcp_tool().is_none(),
        Err(_) => false,
    }
}
