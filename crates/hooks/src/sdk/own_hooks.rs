//! What the program's own hooks have said of a call. The plan must have what would really run.

use serde_json::Value;

use crate::{Call, DryRunHooks, Verdict, notice};

/// Where an answer of a hook, or of a permission callback, has a new input.
const REWRITES: [&str; 3] = [
    "/hookSpecificOutput/updatedInput",
    "/hookSpecificOutput/decision/updatedInput",
    "/updatedInput",
];

pub(super) enum Said {
    Nothing,
    Deny(String),
    Rewrite(Value),
}

impl Said {
    /// As in the client, a denial outranks all else, and the last rewrite counts.
    pub fn in_all(answers: &[Value]) -> Self {
        let rewrite = |answer: &Value| {
            REWRITES.iter().find_map(|at| answer.pointer(at).filter(|it| it.is_object()).cloned())
        };
        match answers.iter().find_map(denial) {
            Some(reason) => Self::Deny(reason.as_str().unwrap_or("A hook denied this.").into()),
            None => answers.iter().rev().find_map(rewrite).map_or(Self::Nothing, Self::Rewrite),
        }
    }
}

/// Why a rewritten call may not run in a rehearsal, which has judged only its first input. The view
/// confines every tool but a server's.
pub(super) fn escapes_the_view(hooks: &DryRunHooks, call: &Call) -> Option<String> {
    let is_read = || hooks.judge(call).is_ok_and(|it| it.verdict == Verdict::Read);
    (call.mcp_tool().is_some() && !is_read())
        .then(|| notice::failed(&"another hook changed the input of this call"))
}

/// The reason, if `answer` denies the call.
fn denial(answer: &Value) -> Option<&Value> {
    let specific = &answer["hookSpecificOutput"];
    match specific["permissionDecision"] == "deny" {
        true => Some(&specific["permissionDecisionReason"]),
        false => (answer["decision"] == "block").then(|| &answer["reason"]),
    }
}
