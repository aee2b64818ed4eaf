//! Which files git could bring back.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;

use dryrun_plan::apply::committed;
use dryrun_plan::net::PathChange;
use dryrun_plan::{Fingerprint, GroupKind, Kind};

use crate::sheet::Sheet;

/// Git is only asked once a plan deletes something.
pub(super) struct Recoverable<'a> {
    sheet: &'a Sheet<'a>,
    committed: OnceCell<HashSet<PathBuf>>,
}

impl<'a> Recoverable<'a> {
    pub fn new(sheet: &'a Sheet<'a>) -> Self {
        Self { sheet, committed: OnceCell::new() }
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
        // Without git, or without a repository, nothing is committed.
        let Sheet { ports, root, plan, .. } = self.sheet;
        let ask = || committed(ports.shell, root, (root, &plan.actions)).unwrap_or_default();
        let committed = || self.committed.get_or_init(ask);
        *lost != Fingerprint::Absent
            && !lost.is_folder()
            && !committed().contains(&change.to.under(self.sheet.root))
    }
}
