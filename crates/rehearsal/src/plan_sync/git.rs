//! Giving a call's `git` actions their place among its file actions.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use dryrun_plan::{Action, Change, GroupKind};
use dryrun_view::View;

use super::batch::Batch;
use super::{PlanSync, Stage};
use crate::changes::{GitChange, put_after_git};

impl PlanSync<'_> {
    /// The folders of the repositories whose files `actions` change, but for the project's own.
    fn other_repositories(&self, actions: &[Arc<Action>]) -> BTreeSet<PathBuf> {
        let groups =
            actions.iter().filter(|it| it.is_in(GroupKind::Repository)).flat_map(|it| &it.group);
        let is_own = |folder: &PathBuf| {
            self.repository.as_ref().is_some_and(|it| it.is_intact() && it.is_own(folder))
        };
        groups
            .map(|group| group.target.under(self.layout.root()))
            .filter(|it| !is_own(it))
            .collect()
    }

    /// Adds to `batch` an action for each other repository that it changes, and then one for `own`.
    pub(super) fn add_git_actions(
        &self,
        view: &dyn View,
        batch: &mut Batch,
        own: Option<GitChange>,
        stage: Stage,
    ) -> io::Result<()> {
        let mut changes = Vec::new();
        for folder in self.other_repositories(&batch.actions) {
            changes.extend(or_stale(self.others.changes(self.layout, view, &folder), stage)?);
        }
        changes.extend(own);
        let (mut put_away, mut checked_out) = (BTreeSet::new(), BTreeSet::new());
        let (call, root) = (batch.after.0 + 1, self.layout.root());
        for change in changes {
            // Its commits may hold the only copy of what this call loses, and surely of what the next does.
            let holds_more =
                change.git.refs.is_empty() || change.git.committed.iter().any(|it| it.is_put_away);
            let action = batch.push(Change::Git(change.git));
            (action.stale, action.by_command) =
                (change.stale.map(Into::into), Some(call + u32::from(!holds_more)));
            put_away.extend(change.put_away);
            checked_out.extend(change.checked_out);
        }
        if !put_away.is_empty() || !checked_out.is_empty() {
            put_after_git(&mut batch.actions, |change| {
                change.destroyed().is_some_and(|it| put_away.contains(&it.target.under(root)))
                    || change.effects().any(|it| checked_out.contains(&it.target.under(root)))
            });
        }
        Ok(())
    }
}

/// Git work that cannot be read is tried again later. At the end it is a stale action, with which
/// all falls that it may have saved.
pub(super) fn or_stale(
    change: io::Result<Option<GitChange>>,
    stage: Stage,
) -> io::Result<Option<GitChange>> {
    change.or_else(|why| match stage {
        Stage::BeforeReview | Stage::End => Ok(Some(GitChange::unrecorded(&why))),
        _ => {
            Err(io::Error::new(why.kind(), format!("the repository could not be recorded: {why}")))
        }
    })
}
