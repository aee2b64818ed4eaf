//! Carrying out a `git` action.

use std::io;

use super::Failure;
use super::executor::Executor;
use crate::action::ActionId;
use crate::git::objects::{exclusions, existing, pack};
use crate::git::{Git, Repository, RunGit};
use crate::journal::{Event, RunFolder, Skip};
use crate::project;
use crate::tree::TreeMut;

pub(super) const NO_REPOSITORY: &str = "the project is no longer in a repository";

impl Executor<'_> {
    /// Each part is either done or not, so an action that was cut off is simply taken again.
    pub fn change_repository(&mut self, at: usize, change: &Git) -> Result<(), Failure> {
        let (action, shell, root) =
            (self.schedule.actions[at].clone(), self.ports.shell, self.root);
        // Another repository's changes have arrived as files.
        if change.other.as_ref().is_some_and(|other| !other.shares_objects) {
            self.conclude(at, Event::Done);
            return Ok(());
        }
        // From a subfolder, `index-pack` would put the pack in the wrong place.
        let Some(top) = project::work_tree(self.ports.tree, root) else {
            self.skip(at, Skip::Stale(NO_REPOSITORY.into()));
            return Ok(());
        };
        let git = |arguments: &[&str], input: &[u8]| shell.git(&top, arguments, input);
        if change.other.is_some() {
            change.add_objects(&git).map_err(Failure::of(&action))?;
            self.conclude(at, Event::Done);
            return Ok(());
        }
        let now = Repository::read(&git).map_err(Failure::of(&action))?;
        let was_begun = self
            .journal
            .events
            .iter()
            .any(|it| matches!(it, Event::Begin(begun) if begun.id == action.id));
        if let Some(why) = change.moved_in(&now, was_begun || self.checker.is_undo) {
            self.skip(at, Skip::Stale(why));
            return Ok(());
        }
        change.add_objects(&git).map_err(Failure::of(&action))?;
        if !was_begun && !self.checker.is_undo {
            hold_objects(self.ports.tree, &self.journal.folder, action.id, change, &now, &git)
                .map_err(Failure::of(&action))?;
        }
        self.journal.events.push(Event::Begin(action.clone()));
        self.journal.commit(self.ports.tree)?;
        let message = if self.checker.is_undo { "dryrun undo" } else { "dryrun apply" };
        change.carry_out(&now, &git, message).map_err(Failure::of(&action))?;
        self.conclude(at, Event::Done);
        Ok(self.journal.commit(self.ports.tree)?)
    }
}

/// Holds the objects that an undo of `change`, the work of the action `id`, would need. Git's own gc
/// may take a dropped stash or a deleted branch long before the holding area goes.
pub(super) fn hold_objects(
    tree: &dyn TreeMut,
    run: &RunFolder,
    id: ActionId,
    change: &Git,
    before: &Repository,
    git: RunGit,
) -> io::Result<()> {
    let mut after = before.clone();
    after.update(change);
    let needed = existing(change.inverse().objects().into_iter(), git)?;
    let Some(pack) = pack(needed.iter().map(String::as_str), &exclusions(&after, git)?, git)?
    else {
        return Ok(());
    };
    tree.write_tail(&run.held_objects(id), 0, &pack)?;
    tree.sync(&[run.held_objects(id), run.holding()])
}
