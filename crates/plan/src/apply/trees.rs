//! Bringing a whole folder into the project, and taking one out, by one rename.
//!
//! Where the state folder is on another file system, the folder is copied first, beside its target
//! or into the holding area. So it still comes and goes whole.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::executor::Executor;
use super::files::{Places, Unsynced};
use crate::action::Action;
use crate::tree::{Listing, TreeMut, remove_all};

impl Executor<'_> {
    /// Puts the tree that `action` copies at its target.
    pub fn bring_tree(
        &self,
        action: &Action,
        places: &Places,
        unsynced: &mut Unsynced,
    ) -> io::Result<()> {
        let (tree, from) = (self.ports.tree, action.change.copied().expect("a tree is a copy"));
        let source = from.under(self.root);
        if self.single_use.contains(from) {
            self.set_times(action, &source)?;
            if renames(tree, &source, &places.target)? {
                unsynced.add_folder_of(&source);
                return Ok(());
            }
        }
        copy_durably(tree, &source, &places.waiting)?;
        if !self.single_use.contains(from) {
            self.set_times(action, &places.waiting)?;
        }
        tree.rename_new(&places.waiting, &places.target)
    }

    fn set_times(&self, action: &Action, top: &Path) -> io::Result<()> {
        if self.checker.is_undo {
            return Ok(());
        }
        for (path, found) in Listing::of(self.ports.tree, top)?.entries {
            let mtime = self.times.of(action, found.mtime);
            if mtime != found.mtime {
                self.ports.tree.set_mtime(&path, Some(mtime))?;
            }
        }
        Ok(())
    }
}

/// Moves the folder at the target to `held`, with all that is in it.
pub(super) fn hold_tree(
    tree: &dyn TreeMut,
    places: &Places,
    held: &Path,
    unsynced: &mut Unsynced,
) -> io::Result<()> {
    remove_all(tree, held)?;
    unsynced.add_folder_of(held);
    if !renames(tree, &places.target, held)? {
        copy_durably(tree, &places.target, held)?;
        tree.rename_new(&places.target, &places.waiting)?;
        unsynced.add_folder_of(&places.waiting);
        unsynced.sync(tree)?;
        remove_all(tree, &places.waiting)?;
        unsynced.add_folder_of(&places.waiting);
    }
    Ok(())
}

/// Renames, and returns false if that cannot be done: across file systems, or for a read-only
/// folder.
fn renames(tree: &dyn TreeMut, from: &Path, to: &Path) -> io::Result<bool> {
    match tree.rename_new(from, to) {
        Err(error)
            if matches!(error.kind(), ErrorKind::CrossesDevices | ErrorKind::PermissionDenied) =>
        {
            Ok(false)
        }
        renamed => renamed.map(|()| true),
    }
}

fn copy_durably(tree: &dyn TreeMut, from: &Path, to: &Path) -> io::Result<()> {
    let mut made = Listing::of(tree, from)?.copy_to(tree, to)?;
    made.extend(to.parent().map(Path::to_owned));
    tree.sync(&made)
}
