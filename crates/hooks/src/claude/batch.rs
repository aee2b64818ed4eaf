//! Chained edits where our plugin is not loaded.
//!
//! An edit that the client turns down for what is on the disk meets no hook until its whole batch
//! is over. It is recorded then, and the agent is told that the error does not count.

use futures_lite::future::block_on;

use super::plugin::{held_file, is_about_the_disk, path_of};
use crate::call::Call;
use crate::decision::Decision;
use crate::hooks::DryRunHooks;
use crate::notice;

const WRITING_TOOLS: [&str; 4] = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

/// A call of the batch, and what the agent got for it.
pub(crate) struct Finished {
    pub call: Call,
    pub response: String,
}

/// Records the edits of held files that the hooks have missed, and returns what to tell the agent.
pub(crate) fn catch_up(hooks: &DryRunHooks, batch: &[Finished]) -> Option<String> {
    let mut notes = Vec::new();
    for (index, finished @ Finished { call, .. }) in batch.iter().enumerate() {
        if !was_missed(hooks, finished) {
            continue;
        }
        let has_overtaken =
            |later: &Finished| !commutes(call, &later.call) && hooks.has_recorded(&later.call);
        if batch[index + 1..].iter().any(has_overtaken) {
            let preview = hooks.preview(call);
            notes.push(notice::overtaken(&preview));
            block_on(hooks.report(call, &preview.not_recorded()));
            continue;
        }
        notes.extend(match hooks.decide(call) {
            Decision::Hold { preview, .. } => Some(notice::held_after_all(&preview)),
            Decision::TurnDown { message } => Some(message),
            Decision::Run { .. } => None,
        });
    }
    (!notes.is_empty()).then(|| notes.join("\n"))
}

fn was_missed(hooks: &DryRunHooks, Finished { call, response }: &Finished) -> bool {
    // The plugin of `dryrun install` answers in the tool's place, and records in a plan of its own.
    let was_answered_for = response.starts_with("The file ") && response.contains("successfully");
    WRITING_TOOLS.contains(&&*call.tool)
        && (is_about_the_disk(response) || was_answered_for)
        && !hooks.has_recorded(call)
        && held_file(hooks, call).is_some()
}

/// Whether the plan means the same with `edit` after `other`.
fn commutes(edit: &Call, other: &Call) -> bool {
    let file = |call: &Call| call.absolute("", path_of(call)?).ok();
    WRITING_TOOLS.contains(&&*other.tool) && file(edit) != file(other)
}
