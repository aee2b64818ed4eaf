//! The hooks in a Rig agent.

use std::collections::{HashMap, HashSet};

use rig_agent::agent::{AgentHook, DispatchAction, DispatchEvent, HookContext};
use serde_json::Value;

use crate::{Call, Decision, DryRunHooks, Mode, Tool};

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
    translations: HashMap<String, Tool>,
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
        self.translations.insert(tool.into(), Tool::default().acts_as(translate));
        self
    }
}

impl AgentHook for RigHook {
    async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        let name = event.tool_name().filter(|_| self.hooks.mode() == Mode::DryRun);
        let Some(name) = name else { return DispatchAction::Proceed };
        // A model's arguments need not be JSON.
        let arguments = event.tool_args().unwrap_or_default();
        let input = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(arguments));
        let call = Call::to_own_tool(name, input, self.reads.contains(name));
        let tool = self.translations.get(name).or(self.hooks.tools.get(name));
        match self.hooks.decide_as(&call, tool).await {
            Decision::Run { .. } => DispatchAction::Proceed,
            decision => DispatchAction::skip(decision.message().unwrap_or_default()),
        }
    }
}
