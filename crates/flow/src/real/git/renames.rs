//! Finding a file that was moved and edited, which a plan may have as a delete and a write.
//!
//! Taken for the agent's own, it would bring whatever a person had not committed in the old one into
//! the commit.

use std::collections::BTreeMap;

use dryrun_plan::diff::Originals;
use dryrun_plan::net::Contents;
use dryrun_plan::{Fingerprint, Target};

use crate::walk::FileChange;

/// Gives each file that is like a deleted one, and unlike what it was itself, that one for its
/// origin. Only deleted files that `has_own_work` matter.
pub(super) fn follow(
    files: &mut BTreeMap<Target, FileChange>,
    contents: &Contents,
    has_own_work: impl Fn(&FileChange) -> bool,
) {
    let content = |file: &Fingerprint| contents.of(file).unwrap_or_default();
    let is_deleted = |it: &&FileChange| it.before.is_file() && it.after == Fingerprint::Absent;
    let deleted = files.values().filter(is_deleted).filter(|it| has_own_work(it));
    let deleted: Originals<_> = deleted.map(|it| (it.clone(), content(&it.before))).collect();
    for (path, change) in files.iter_mut().filter(|_| !deleted.is_empty()) {
        if change.after.is_file()
            && let now = content(&change.after)
            && let Some(source) = deleted.of(&now)
            && ((change.origin == *path && source.before.same_content(&change.after))
                || Originals::from_iter([((), content(&change.before))]).of(&now).is_none())
        {
            *change = FileChange { after: change.after.clone(), ..source.clone() };
        }
    }
}
