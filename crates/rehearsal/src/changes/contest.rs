//! Noticing what a person changed in the real project during a rehearsal.
//!
//! The overlay does not record what a file was when the view first changed it. Taking its
//! fingerprint afterwards would bless an edit made meanwhile. Its ctime gives that edit away, and
//! cannot be set back.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::census::Census;
use super::upper::{ctime, mtime};
use crate::session::Record;

/// Why an action on such a path is stale.
pub(crate) const CONTESTED: &str = "it was changed outside the rehearsal meanwhile";

pub(crate) struct Contest {
    root: PathBuf,
    first_started: i64,
    started: i64,
    inherited: HashSet<PathBuf>,
    census: Census,
}

impl Contest {
    pub fn new(root: &Path, record: &Record) -> Self {
        Self {
            root: root.to_owned(),
            first_started: record.first_started,
            started: record.started,
            inherited: record.inherited.iter().map(|path| path.under(root)).collect(),
            census: Census::start(root, record.started),
        }
    }

    /// Whether what is really at `path` may be other than what the view's version was made from.
    pub fn covers(&self, path: &Path) -> bool {
        let is_inherited = !path.starts_with(&self.root)
            || path.ancestors().any(|above| self.inherited.contains(above));
        let since = if is_inherited { self.first_started } else { self.started };
        let has_news_above = |path: &Path| {
            let nearest = path.ancestors().skip(1).find_map(|it| it.metadata().ok());
            nearest.is_some_and(|it| mtime(&it) > since)
        };
        let Ok(real) = path.symlink_metadata() else {
            return has_news_above(path) && self.census.had_file(path);
        };
        // A new entry changes both of a folder's times. A move or a chmod changes just the one.
        let is_changed =
            |it: &Metadata| ctime(it) > since && (!it.is_dir() || ctime(it) != mtime(it));
        let was_moved_here = |folder: &Path| {
            folder.symlink_metadata().is_ok_and(|it| {
                ctime(&it) > since
                    && has_news_above(folder)
                    && (is_changed(&it) || !self.census.had_folder(folder, it.ino()))
            })
        };
        let mut folders = path
            .ancestors()
            .skip(1)
            .take_while(|it| it.starts_with(&self.root) && *it != self.root);
        is_changed(&real) || folders.any(was_moved_here)
    }
}
