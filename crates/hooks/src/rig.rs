//! The hooks in a Rig agent.

use std::collections::{HashMap, HashSet};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use dryrun_engine::notice;
use rig_agent::agent::{AgentHook, DispatchAction, DispatchEvent, HookContext};
use serde_json::Value;

use crate::{Call, DryRunHooks, Mode};

type Translation = dyn Fn(&Value) -> Call + Send + Sync;

/// The hook to add to a Rig agent. Add it last, so that it sees what other hooks have rewritten.
///
/// ```
/// use agent_dryrun::{Call, create_dry_run_hooks};
/// use rig_agent::{Agent, AgentBuilder};
/// use serde_json::json;
///
/// fn as_dry_run(agent: AgentBuilder) -> Agent {
///     let hooks = create_dry_run_hooks(|_tool_name, _tool_input, preview| println!("{preview}"));
///     let hook = hooks
///         .for_rig(["search", "read_note"])
///         .treat_as("shell", |input| Call::new("Bash", json!({"command": input["script"]})));
///     agent.add_hook(hook).build()
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct RigHook {
    hooks: DryRunHooks,
    reads: HashSet<String>,
    translations: HashMap<String, Arc<Translation>>,
}

impl DryRunHooks {
    /// The hook for a Rig agent. The tools named in `reads` run, and every other is held.
    pub fn for_rig(&self, reads: impl IntoIterator<Item = impl Into<String>>) -> RigHook {
        let reads = reads.into_iter().map(Into::into).collect();
        RigHook { hooks: self.clone(), reads, translations: HashMap::new() }
    }
}

impl RigHook {
    /// Says that `tool` does what one of Claude Code's does, such as `Write` or `Bash`.
    ///
    /// The call that `translate` gives is judged, previewed and recorded in its place, so the
    /// preview has a diff and `dryrun apply` can carry it out.
    pub fn treat_as(
        mut self,
        tool: impl Into<String>,
        translate: impl Fn(&Value) -> Call + Send + Sync + 'static,
    ) -> Self {
        self.translations.insert(tool.into(), Arc::new(translate));
        self
    }

    /// `None` if the translation panics. A model's arguments need not be JSON.
    fn call(&self, tool: &str, arguments: &str) -> Option<Call> {
        let input = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(arguments));
        match self.translations.get(tool) {
            Some(translate) => panic::catch_unwind(AssertUnwindSafe(|| translate(&input))).ok(),
            None => Some(Call::to_own_tool(tool, input, self.reads.contains(tool))),
        }
    }
}

impl AgentHook for RigHook {
    async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        let tool = event.tool_name().filter(|_| self.hooks.mode() == Mode::DryRun);
        let Some(tool) = tool else { return DispatchAction::Proceed };
        let Some(mut call) = self.call(tool, event.tool_args().unwrap_or_default()) else {
            return DispatchAction::skip(notice::failed(&"the translation of this tool panicked"));
        };
        call.conversation.clone_from(&self.hooks.conversation);
        match self.hooks.decide_async(&call).await {
            decision if decision.runs() => DispatchAction::Proceed,
            decision => DispatchAction::skip(decision.message().unwrap_or_default()),
        }
    }
}
