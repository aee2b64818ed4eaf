//! What the program's own hooks have made of a call. The plan must have what would really run.

use dryrun_engine::HookOutcome;
use serde_json::{Map, Value};

/// Where the answer of a hook has a new input.
const REWRITES: [&str; 2] =
    ["/hookSpecificOutput/updatedInput", "/hookSpecificOutput/decision/updatedInput"];

/// Where it says whether the call may run.
const DECISIONS: [&str; 2] =
    ["/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/decision/behavior"];

/// Where it says why not.
const REASONS: [&str; 3] = [
    "/hookSpecificOutput/permissionDecisionReason",
    "/hookSpecificOutput/decision/message",
    "/reason",
];

/// The fields whose texts add up.
const NOTES: [&str; 2] = ["additionalContext", "systemMessage"];

/// What their `answers` come to. As in the client, a denial outranks all else, and the last rewrite
/// counts.
pub fn outcome_of(answers: &[Value]) -> HookOutcome {
    let rewrite = |answer: &Value| {
        REWRITES.iter().find_map(|at| answer.pointer(at).filter(|it| it.is_object()).cloned())
    };
    match awaited(answers).find(|answer| decision(answer) == Some("deny")) {
        Some(denial) => {
            let reason = REASONS.iter().find_map(|at| denial.pointer(at)?.as_str());
            HookOutcome::Deny(
                reason.filter(|it| !it.is_empty()).unwrap_or("A hook denied this.").into(),
            )
        }
        None => awaited(answers)
            .rev()
            .find_map(rewrite)
            .map_or(HookOutcome::Unchanged, HookOutcome::Rewrite),
    }
}

/// The strictest of their decisions.
pub(super) fn decision_of(answers: &[Value]) -> Option<&'static str> {
    let is_given = |word: &&str| awaited(answers).any(|it| decision(it) == Some(word));
    ["deny", "defer", "ask", "allow"].into_iter().find(is_given)
}

/// One answer that says all that `answers` do. Of two that differ, the later counts.
pub(super) fn merge(answers: &[Value]) -> Value {
    let mut merged = Map::new();
    for answer in awaited(answers).filter_map(Value::as_object) {
        add(&mut merged, answer);
    }
    if awaited(answers).any(|it| it["continue"] == false || it["continue_"] == false) {
        merged.insert("continue".into(), false.into());
    }
    merged.retain(|name, _| !["continue_", "decision", "reason"].contains(&&**name));
    let mut merged = Value::Object(merged);
    if let Some(decision) = decision_of(answers) {
        merged["hookSpecificOutput"]["permissionDecision"] = decision.into();
    }
    merged
}

fn add(merged: &mut Map<String, Value>, answer: &Map<String, Value>) {
    for (name, value) in answer.iter().filter(|(_, value)| !value.is_null()) {
        match (merged.get_mut(name), value) {
            (Some(Value::Object(fields)), Value::Object(more)) if name == "hookSpecificOutput" => {
                add(fields, more);
            }
            (Some(Value::String(text)), Value::String(more)) if NOTES.contains(&&**name) => {
                text.extend(["\n", more]);
            }
            _ if name == "hookSpecificOutput" && !value.is_object() => {}
            _ => _ = merged.insert(name.clone(), value.clone()),
        }
    }
}

/// The client does not wait for the others. Python spells a keyword with an underscore.
fn awaited(answers: &[Value]) -> impl DoubleEndedIterator<Item = &Value> {
    answers.iter().filter(|answer| answer["async"] != true && answer["async_"] != true)
}

fn decision(answer: &Value) -> Option<&str> {
    match answer["decision"].as_str() {
        Some("block") => Some("deny"),
        old => DECISIONS
            .iter()
            .find_map(|at| answer.pointer(at)?.as_str())
            .or(old.filter(|it| *it == "approve").and(Some("allow"))),
    }
}
