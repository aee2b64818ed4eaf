//! Noticing what a person changed in the real project during a rehearsal.
//!
//! The overlay does not record what a file was when the view first changed it. Taking its
//! fingerprint afterwards would bless an edit made meanwhile. Its ctime gives that edit away, and
//! cannot be set back.

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::upper::{ctime, mtime};
use crate::session::Record;

pub(crate) struct Contest {
    root: PathBuf,
    first_started: i64,
    started: i64,
    inherited: HashSet<PathBuf>,
}

impl Contest {
    pub fn new(root: &Path, record: &Record) -> Self {
        let inherited = record.inherited.iter().map(|path| path.under(root)).collect();
        Self {
            root: root.to_owned(),
            first_started: record.first_started,
            started: record.started,
            inherited,
        }
    }

    /// Whether what is really at `path` may be other than what the view's version was made from.
    pub fn covers(&self, path: &Path) -> bool {
        let Ok(real) = path.symlink_metadata() else { return false };
        let is_inherited = path.ancestors().any(|above| self.inherited.contains(above));
        let since = if is_inherited { self.first_started } else { self.started };
        // A new entry changes both of a folder's times. A move or a chmod changes just the one.
        let is_changed =
            |it: &Metadata| ctime(it) > since && (!it.is_dir() || ctime(it) != mtime(it));
        let was_moved_here = |folder: &Path| {
            folder.symlink_metadata().is_ok_and(|it| is_changed(&it))
                && folder
                    .parent()
                    .and_then(|it| it.metadata().ok())
                    .is_some_and(|it| mtime(&it) > since)
        };
        let mut folders = path
            .ancestors()
            .skip(1)
            .take_while(|it| it.starts_with(&self.root) && *it != self.root);
        is_changed(&real) || folders.any(was_moved_here)
    }
}
