//! Which files git could bring back.

use std::cell::RefCell;

use dryrun_plan::apply::InGit;
use dryrun_plan::net::PathChange;
use dryrun_plan::{Fingerprint, GroupKind, Kind};

use crate::sheet::Sheet;

/// Git is only asked once a plan deletes something.
pub(super) struct Recoverable<'a>(RefCell<InGit<'a>>);

impl<'a> Recoverable<'a> {
    pub fn new(sheet: &'a Sheet<'a>) -> Self {
        Self(InGit::new(sheet.ports, sheet.root, &sheet.plan.actions).into())
    }

    /// Whether `change` does away with a file that is not committed as it is.
    pub fn is_lost(&self, change: &PathChange) -> bool {
        if change.folded.is_some() {
            return change.actions.iter().any(|it| it.is_loss && it.change.kind() == Kind::Delete);
        }
        // Build products are no loss, and nor is the log that a database has taken in.
        let is_log = change.actions.iter().all(|it| {
            it.is_in(GroupKind::Database)
                && it.group.as_ref().is_some_and(|it| it.target != change.to)
        });
        if is_log || change.actions.iter().all(|it| it.is_ignored && !it.is_loss) {
            return false;
        }
        let lost = match change.kind() {
            Some(Kind::Delete) => &change.before,
            _ if change.before.is_file() && !change.after.is_file() => &change.before,
            _ => &change.replaces,
        };
        *lost != Fingerprint::Absent && !lost.is_folder() && !self.0.borrow_mut().has(&change.to)
    }
}
