//! Replacing or removing a file so that a save which lands at that very moment is not lost.
//!
//! No check beforehand can rule such a save out. So the old file is taken out in one step, and is
//! looked at afterwards. If it is not the one that was checked, it goes back.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::files::copy_faithfully;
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
    /// Puts the waiting file in the place of the `checked` one. Returns false, with the target as
    /// it was, if that is another by now.
    pub fn replace(&self, checked: &Metadata) -> io::Result<bool> {
        let Self { tree, target, waiting, .. } = *self;
        let Some(new) = tree.metadata(waiting)? else { return Err(ErrorKind::NotFound.into()) };
        match tree.exchange(waiting, target) {
            Ok(true) => {}
            Ok(false) if self.is_at(checked, target)? => {
                return tree.rename_over(waiting, target).map(|()| true);
            }
            Ok(false) => return Ok(false),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Err(error) => return Err(error),
        }
        if self.is_at(checked, waiting)? {
            return tree.remove_file(waiting).map(|()| true);
        }
        tree.exchange(waiting, target)?;
        if !self.is_at(&new, waiting)? {
            tree.exchange(waiting, target)?;
            self.hold_overtaken()?;
        }
        Ok(false)
    }

    /// The same, with nothing in its place.
    pub fn remove(&self, checked: &Metadata) -> io::Result<bool> {
        match self.tree.rename_new(self.target, self.waiting) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            renamed => renamed?,
        }
        if self.is_at(checked, self.waiting)? {
            return self.tree.remove_file(self.waiting).map(|()| true);
        }
        self.put_back().map(|()| false)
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

    /// Whether `path` is that very file, and has not been written since. A rename changes its ctime.
    fn is_at(&self, file: &Metadata, path: &Path) -> io::Result<bool> {
        let stamp = |it: &Metadata| (it.identity, it.mode, it.size, it.mtime);
        Ok(self.tree.metadata(path)?.is_some_and(|now| stamp(&now) == stamp(file)))
    }
}
