//! Keeping one half of a change from going without the other.

use std::sync::Arc;

use dryrun_plan::{Action, Change, builds_on};

/// Why a binary file or a commit is stale that would lead into the clone.
pub(crate) const NAMES_THE_CLONE: &str = "it has the path of the rehearsal's clone in it";

/// Moves the actions that `go_with_git`, and all that builds on them, to after the `git` action.
/// They then stand and fall with it: no file is reverted for a stash that was never made.
///
/// `actions` are one call's, and end with that `git` action.
pub(crate) fn put_after_git(actions: &mut [Arc<Action>], go_with_git: impl Fn(&Change) -> bool) {
    let Some(first) = actions.first().map(|action| action.id) else { return };
    let mut waits = Vec::new();
    for (action, bases) in actions.iter().zip(builds_on(actions)) {
        let change = &action.change;
        waits.push(
            change.is_file_action()
                && (go_with_git(change) || bases.iter().any(|base| waits[*base])),
        );
    }
    actions.sort_by_key(|action| waits[(action.id - first) as usize]);
    for (action, id) in actions.iter_mut().zip(first..) {
        Arc::make_mut(action).id = id;
    }
}

/// Makes those `actions` stale for good that `is_affected`.
pub(crate) fn hold_back(
    actions: &mut [Arc<Action>],
    why: &str,
    is_affected: impl Fn(&Change) -> bool,
) {
    for action in actions.iter_mut().filter(|action| is_affected(&action.change)) {
        Arc::make_mut(action).stale.get_or_insert_with(|| why.into());
    }
}
