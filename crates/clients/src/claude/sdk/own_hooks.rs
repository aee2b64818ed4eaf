//! What the program's own hooks have made of a call. The plan must have what would really run.

use dryrun_engine::HookOutcome;
use serde_json::Value;

/// Where the answer of a hook has a new input.
const REWRITES: [&str; 2] =
    ["/hookSpecificOutput/updatedInput", "/hookSpecificOutput/decision/updatedInput"];

/// What their `answers` come to. As in the client, a denial outranks all else, and the last rewrite
/// counts.
pub fn outcome_of(answers: &[Value]) -> HookOutcome {
    let rewrite = |answer: &Value| {
        REWRITES.iter().find_map(|at| answer.pointer(at).filter(|it| it.is_object()).cloned())
    };
    // The client does not wait for these.
    let answers = answers.iter().filter(|answer| answer["async"] != true);
    match answers.clone().find_map(denial) {
        Some(reason) => HookOutcome::Deny(reason.as_str().unwrap_or("A hook denied this.").into()),
        None => {
            answers.rev().find_map(rewrite).map_or(HookOutcome::Unchanged, HookOutcome::Rewrite)
        }
    }
}

/// The reason, if `answer` denies the call.
fn denial(answer: &Value) -> Option<&Value> {
    let specific = &answer["hookSpecificOutput"];
    if specific["permissionDecision"] == "deny" && specific["hookEventName"] == "PreToolUse" {
        return Some(&specific["permissionDecisionReason"]);
    }
    (answer["decision"] == "block").then(|| &answer["reason"])
}
