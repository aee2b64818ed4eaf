//! Content that is kept beside the plan: folded folders and large files.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use dryrun_plan::tree::{Disk, Listing, TreeMut};
use dryrun_plan::{Header, Target};
use serde::{Deserialize, Serialize};

use super::ViewFiles;

/// Something that is still in the view, and that an action expects in the store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Transfer {
    pub path: Target,
    pub stored: Target,
}

/// Gives content its place in the store.
pub(crate) struct Store {
    folder: PathBuf,
    /// Whether the view has ended, so that its content can be moved and need not be copied.
    is_final: bool,
    prefix: String,
    count: usize,
    unsynced: Vec<PathBuf>,
    transfers: Vec<Transfer>,
}

impl Store {
    pub fn new(folder: PathBuf, is_final: bool) -> Self {
        let (unsynced, transfers) = Default::default();
        Self { folder, is_final, prefix: Header::random_id(), count: 0, unsynced, transfers }
    }

    /// Where the view's own file or folder at `path` is kept from now on.
    pub fn keep(&mut self, view: &dyn ViewFiles, path: &Path) -> io::Result<PathBuf> {
        if self.count == 0 {
            fs::create_dir_all(&self.folder)?;
        }
        self.count += 1;
        let stored = self.folder.join(format!("{}-{}", self.prefix, self.count));
        if self.is_final {
            let [path, stored] = [path, &stored].map(|it| Target::new("".as_ref(), it));
            self.transfers.push(Transfer { path, stored });
        } else {
            self.unsynced
                .extend(Listing::of(&Disk, &view.place_of(path))?.copy_to(&Disk, &stored)?);
        }
        Ok(stored)
    }

    /// Makes the copies durable, and returns what is still to be moved.
    pub fn close(mut self) -> io::Result<Vec<Transfer>> {
        if !self.unsynced.is_empty() {
            self.unsynced.push(self.folder);
            Disk.sync(&self.unsynced)?;
        }
        Ok(self.transfers)
    }
}

/// Moves content out of a view that has ended, durably. It can be cut off and run again.
pub(crate) fn transfer(view: &dyn ViewFiles, transfers: &[Transfer]) -> io::Result<()> {
    for Transfer { path, stored } in transfers {
        if stored.as_path().symlink_metadata().is_err() && view.own(path.as_path()).is_some() {
            view.take_out(path.as_path(), stored.as_path())?;
        }
    }
    let folder = transfers.first().and_then(|it| it.stored.as_path().parent());
    folder.map_or(Ok(()), |folder| Disk.sync_all_in(folder))
}
