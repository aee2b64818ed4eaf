//! Chained edits where our plugin is not loaded.
//!
//! An edit that the client turns down for what is on the disk meets no hook until its whole batch
//! is over. It is recorded then, and the agent is told that the error does not count.

use super::plugin::{held_file, is_about_the_disk, path_of};
use dryrun_engine::{Call, Decision, Engine, Event, Hold, HookOutcome, Preview, notice};

pub(super) const WRITING_TOOLS: [&str; 4] = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

/// A call of the batch, and what the agent got for it.
pub(super) struct Finished {
    pub call: Call,
    pub response: String,
    /// What the program makes of the call, if the hooks have missed it.
    pub others: HookOutcome,
}

/// Records the edits of held files that the hooks have missed, and returns what to tell the agent.
pub(super) async fn catch_up(engine: &Engine, batch: &[Finished]) -> Option<String> {
    let mut notes = Vec::new();
    for (index, finished @ Finished { call, others, .. }) in batch.iter().enumerate() {
        if !was_missed(engine, finished) {
            continue;
        }
        let has_overtaken = |later: &Finished| {
            !commutes(call, &later.call) && engine.recorded(&later.call, None).is_some()
        };
        let is_denied = matches!(others, HookOutcome::Deny(_));
        if !is_denied && batch[index + 1..].iter().any(has_overtaken) {
            let preview = engine.preview(call);
            notes.push(overtaken(&preview));
            engine.report(&call.tool, &call.input, &preview.not_recorded()).await;
            continue;
        }
        let event = Event::Before { call: call.clone(), others: others.clone() };
        notes.extend(match engine.handle(&event, &mut Hold).await.decision {
            Decision::Hold { preview, .. } => Some(held_after_all(&preview)),
            Decision::TurnDown { message } => Some(message),
            _ => None,
        });
    }
    (!notes.is_empty()).then(|| notes.join("\n"))
}

/// Whether the client has turned an edit of a held file down before any hook.
pub(super) fn was_missed(engine: &Engine, Finished { call, response, .. }: &Finished) -> bool {
    // The plugin of `dryrun install` answers in the tool's place, and records in a plan of its own.
    let was_answered_for = response.starts_with("The file ") && response.contains("successfully");
    WRITING_TOOLS.contains(&&*call.tool)
        && (is_about_the_disk(response) || was_answered_for)
        && engine.recorded(call, None).is_none()
        && held_file(engine, call).is_some()
}

/// Whether the plan means the same with `edit` after `other`.
fn commutes(edit: &Call, other: &Call) -> bool {
    let file = |call: &Call| call.absolute("", path_of(call)?).ok();
    WRITING_TOOLS.contains(&&*other.tool) && file(edit) != file(other)
}

fn held_after_all(preview: &Preview) -> String {
    format!(
        "[DRY-RUN] Ignore the error of this edit, which comes from checking it against the disk. It \
         fits the held content, and is recorded in the plan: {preview}. {}",
        notice::CARRY_ON
    )
}

fn overtaken(preview: &Preview) -> String {
    format!(
        "[DRY-RUN] This edit is NOT in the plan, though calls that you sent after it are: {preview}. \
         Send it again on its own, and then any of those calls that must follow it."
    )
}
