//! Giving a view's repository the real one's refs and index, with a plan's `git` actions on top.

use std::cell::OnceCell;
use std::{fs, io};

use dryrun_plan::git::Repository;
use dryrun_plan::tree::{Disk, TreeMut};
use dryrun_plan::{Change, Plan};
use dryrun_view::View;

use super::{RepositoryWatch, baseline, git_in};
use crate::update::Trust;

impl RepositoryWatch<'_> {
    /// Makes the view show `plan`, unless neither that nor the real repository has changed, and
    /// watches on from `now`. Nobody has watched the real one before a new run.
    pub fn catch_up(
        &mut self,
        view: &dyn View,
        plan: &Plan,
        trust: Trust,
        is_new_run: bool,
        now: i64,
    ) -> io::Result<()> {
        let is_other_plan = trust != Trust::SamePlan;
        if is_other_plan || is_new_run || baseline::has_changed(self.folders, self.started) {
            (self.baseline, self.recorded, self.has_git_actions) =
                (OnceCell::new(), Vec::new(), false);
            baseline::take(self.folders, &self.baseline_folder)?;
            let changes = plan
                .actions
                .iter()
                .filter_map(|it| if let Change::Git(git) = &it.change { Some(git) } else { None });
            let changes = Vec::from_iter(changes);
            for change in &changes {
                self.note_recorded(change);
            }
            // A view that has written nothing of it shows the real repository.
            if !changes.is_empty() || self.stamps_now() != super::Stamps::default() {
                let git = git_in(view, self.layout, &self.folders.top);
                if is_other_plan {
                    changes.iter().try_for_each(|change| change.add_objects(&git))?;
                }
                let (shown, mut wanted) = (Repository::read(&git)?, self.baseline()?.clone());
                self.recorded.iter().for_each(|change| wanted.update(change));
                let change = shown.changes_to(&wanted);
                if !change.subjects().is_empty() {
                    change.carry_out(&shown, &git, "dryrun refresh")?;
                    self.show_real_log(view)?;
                }
            }
            self.layout.collect(&[], None)?;
            self.stamps = self.stamps_now();
        }
        self.started = now;
        Ok(())
    }

    /// Whether the view has done nothing to its refs or its index since the last look.
    pub fn is_at_rest(&self) -> bool {
        self.stamps == self.stamps_now()
    }

    /// Entries that the real log lacks are taken for the view's own checkouts.
    fn show_real_log(&self, view: &dyn View) -> io::Result<()> {
        let logs = self.folders.own.join("logs");
        let Ok(folder) = view.open(&logs) else { return Ok(()) };
        Disk.remove_if_there(&folder.join("HEAD"))?;
        Disk.write_new(&folder.join("HEAD"), &fs::read(logs.join("HEAD")).unwrap_or_default())
    }
}
