//! Replacing or removing a file so that a save which lands at that very moment is not lost.
//!
//! No check beforehand can rule such a save out. So the old file is taken out in one step, and is
//! looked at afterwards. If it is not the one that was checked, it goes back.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::files::copy_faithfully;
use crate::action::Effect;
use crate::fingerprint::Fingerprint;
use crate::tree::{Metadata, TreeMut};

/// One file on its way out of the project.
pub(super) struct Exchange<'a> {
    pub tree: &'a dyn TreeMut,
    pub target: &'a Path,
    /// Beside the target. It has the new file, if there is one, and then the old.
    pub waiting: &'a Path,
    /// Where, in the holding area, a save goes that yet another save has overtaken.
    pub overtaken: &'a Path,
}

impl Exchange<'_> {
    /// Puts the waiting file in the place of the `checked` one, or removes that if `effect` does.
    /// Returns false, with the target as it was, if that is another by now.
    pub fn carry_out(&self, effect: Effect, checked: &Metadata) -> io::Result<bool> {
        let Self { tree, target, waiting, .. } = *self;
        let has = |path, state| Fingerprint::take_like(tree, path, state).map(|it| it == *state);
        // The very same file needs no second hashing. A rename changes its ctime.
        let stamp = |it: &Metadata| (it.identity, it.mode, it.size, it.mtime);
        let is_checked = |path| {
            let is_same = tree.metadata(path)?.is_some_and(|now| stamp(&now) == stamp(checked));
            if is_same { Ok(true) } else { has(path, effect.before) }
        };
        let is_delete = *effect.after == Fingerprint::Absent;
        let taken_out = if is_delete {
            tree.rename_new(target, waiting).map(|()| true)
        } else {
            tree.exchange(waiting, target)
        };
        match taken_out {
            Ok(true) if is_checked(waiting)? => return tree.remove_file(waiting).map(|()| true),
            Ok(true) if is_delete => self.put_back()?,
            Ok(true) => {
                tree.exchange(waiting, target)?;
                if !has(waiting, effect.after)? {
                    tree.exchange(waiting, target)?;
                    self.hold_overtaken()?;
                }
            }
            Ok(false) if is_checked(target)? => {
                return tree.rename_over(waiting, target).map(|()| true);
            }
            Ok(false) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(false)
    }

    /// Takes its old name from a file that has `moved`. If somebody has saved another there, that stays.
    pub fn leave(&self, moved: &Fingerprint) -> io::Result<()> {
        let is_alike = |it: Metadata| {
            Some(it.file_type) == moved.file_type() && (!moved.is_file() || it.size == moved.size())
        };
        if !self.tree.metadata(self.target)?.is_some_and(is_alike) {
            return Ok(());
        }
        self.tree.rename_new(self.target, self.waiting)?;
        self.settle(Some(moved))
    }

    /// Removes what was taken out, if that is as `expected`, and else puts it back.
    pub fn settle(&self, expected: Option<&Fingerprint>) -> io::Result<()> {
        match Fingerprint::take(self.tree, self.waiting)? {
            Fingerprint::Absent => Ok(()),
            found if Some(&found) == expected => self.tree.remove_file(self.waiting),
            _ => self.put_back(),
        }
    }

    /// Gives a save that was taken out its name again, unless a later one has that.
    pub fn put_back(&self) -> io::Result<()> {
        match self.tree.rename_new(self.waiting, self.target) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => self.hold_overtaken(),
            renamed => renamed,
        }
    }

    fn hold_overtaken(&self) -> io::Result<()> {
        self.tree.remove_if_there(self.overtaken)?;
        copy_faithfully(self.tree, self.waiting, self.overtaken)?;
        self.tree.sync(&Vec::from_iter(self.overtaken.ancestors().take(2).map(Path::to_owned)))?;
        self.tree.remove_file(self.waiting)
    }
}
