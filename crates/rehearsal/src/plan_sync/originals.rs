//! Keeping what a merge would need of the files that a rehearsal changes.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use dryrun_plan::tree::{Disk, Tree};
use dryrun_plan::{Action, ActionMap, Change, Effect, Staged};

use super::PlanSync;
use crate::changes::{Bases, RepositoryWatch};
use crate::session::BASES;

impl PlanSync<'_> {
    /// Takes note of the real files from the record's start on.
    pub(super) fn note_bases(&mut self) {
        let index = self.repository.as_ref().map(RepositoryWatch::index_at_start);
        self.bases = Bases::start(
            self.layout,
            index,
            self.edits.start_listing().clone(),
            self.session.record.started,
            &self.session.folder.join(BASES),
        );
    }

    /// The versions of the real `path` that the view may have seen, oldest first.
    pub(super) fn bases_of(&self, path: &Path) -> Vec<Arc<[u8]>> {
        self.bases.of(path, self.edits.since(path), self.repository.as_ref())
    }

    /// Call this before the plan has `actions`: no later run can tell what they were made from.
    pub(super) fn keep_originals(&self, actions: &[Arc<Action>]) {
        let root = self.layout.root();
        let originals = self.session.project.originals(&self.session.id);
        originals.keep(root, actions);
        let is_contested = |it: &&Arc<Action>| it.stale.is_some() && it.group.is_none();
        let contested = ActionMap::from_iter(actions.iter().filter(is_contested).cloned());
        let (staged, mut sources) = (Staged::new(root, &Disk, &contested), HashMap::new());
        for action in actions.iter().filter(is_contested) {
            if let Change::Move(moved) = &action.change {
                sources.insert(&moved.to, &moved.from);
            } else if let Some(Effect { target, before, .. }) = action.change.effects().next() {
                let real = sources.get(target).unwrap_or(&target).under(root);
                let mut versions = self.bases_of(&real);
                if !versions.is_empty() {
                    versions
                        .extend(Disk.read(&real).ok().filter(|it| before.is_of(it)).map(Arc::from));
                    let planned = staged.read(&target.under(root)).ok();
                    originals.keep_base(target, before, &versions, planned.as_deref());
                }
            }
        }
    }
}
