//! Recognising a plan.

use std::sync::Arc;

use dryrun_plan::{Action, Change, Hash, Plan};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// What a plan does, precisely enough to notice that it changed.
///
/// Unlike its digest, this leaves out reasons and how a content is spelled. So it does not depend
/// on whether an action was rehearsed, held or scripted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    /// How many actions there are.
    pub actions: usize,
    /// A hash of their effects.
    pub effects: Hash,
}

impl Mark {
    pub(crate) fn of(actions: &[Arc<Action>]) -> Self {
        let effect = |Action { id, change, stale, .. }: &Action| {
            let what = match change {
                Change::Command(command) => json!([command.text, command.folder]),
                Change::Tool { name, input, mcp } => json!([name, input, mcp]),
                Change::Git(git) => json!(git),
                _ => change.effects().map(|it| json!([it.target, it.before, it.after])).collect(),
            };
            json!([id, what, stale]).to_string()
        };
        let effects: String = actions.iter().map(|action| effect(action)).collect();
        Self { actions: actions.len(), effects: Hash::of(effects.as_bytes()) }
    }

    /// Whether `plan` is the marked one, or has grown from it.
    pub(crate) fn is_start_of(&self, plan: &Plan) -> bool {
        plan.actions.get(..self.actions).is_some_and(|start| Self::of(start) == *self)
    }
}
