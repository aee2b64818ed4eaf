//! Noticing what a person changed in the real project during a rehearsal.
//!
//! A view does not record what a file was when it first changed that. Taking its
//! fingerprint afterwards would bless an edit made meanwhile. Its ctime gives that edit away, and
//! cannot be set back.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use dryrun_plan::tree::{Disk, FileType, Listing, Metadata, Tree};

use super::initial_listing::InitialListing;
use crate::session::Record;

pub(crate) struct ConcurrentEdits {
    root: PathBuf,
    first_started: i64,
    started: i64,
    inherited: HashSet<PathBuf>,
    unrecorded: HashMap<PathBuf, i64>,
    listing: OnceLock<InitialListing>,
}

impl ConcurrentEdits {
    pub fn new(root: &Path, record: &Record) -> Self {
        Self {
            root: root.to_owned(),
            first_started: record.first_started,
            started: record.started,
            inherited: record.inherited.iter().map(|path| path.under(root)).collect(),
            unrecorded: record
                .unrecorded
                .iter()
                .map(|(path, since)| (path.under(root), *since))
                .collect(),
            listing: OnceLock::new(),
        }
    }

    /// Has the project listed, unless that has begun. What a person deletes before, it cannot know of.
    pub fn start_listing(&self) -> &InitialListing {
        self.listing.get_or_init(|| InitialListing::start(&self.root, self.started))
    }

    /// Whether what is really at `path` may be other than what the view's version was made from.
    pub fn covers(&self, path: &Path) -> bool {
        self.covers_given(path, &look)
    }

    /// Those of `paths` that it covers. Each folder above them is looked at once.
    pub fn covered(&self, paths: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
        let folders = RefCell::new(HashMap::new());
        let look_at_folder =
            move |it: &Path| *folders.borrow_mut().entry(it.to_owned()).or_insert_with(|| look(it));
        paths.into_iter().filter(move |path| self.covers_given(path, &look_at_folder))
    }

    fn covers_given(
        &self,
        path: &Path,
        look_at_folder: &dyn Fn(&Path) -> Option<Metadata>,
    ) -> bool {
        let since = self.since(path);
        let has_news_above = |path: &Path| {
            path.ancestors().skip(1).find_map(look_at_folder).is_some_and(|it| it.mtime > since)
        };
        let Some(real) = look(path) else {
            return has_news_above(path) && self.start_listing().had_file(path);
        };
        let was_moved_here = |folder: &Path| {
            look_at_folder(folder).is_some_and(|it| {
                it.ctime > since
                    && has_news_above(folder)
                    && (is_changed(&it, since)
                        || !self.start_listing().had_folder(folder, it.identity.1))
            })
        };
        let mut folders = path
            .ancestors()
            .skip(1)
            .take_while(|it| it.starts_with(&self.root) && *it != self.root);
        is_changed(&real, since) || folders.any(was_moved_here)
    }

    /// The same for a real folder with all that is in it.
    pub fn covers_any_of(&self, tree: &Listing) -> bool {
        let since = self.since(tree.top());
        self.covers(tree.top()) || tree.entries.iter().any(|(_, found)| is_changed(found, since))
    }

    /// From when on the view may not have seen a change of the real `path`.
    pub fn since(&self, path: &Path) -> i64 {
        if let Some(since) = path.ancestors().find_map(|above| self.unrecorded.get(above)) {
            return *since;
        }
        let is_inherited = !path.starts_with(&self.root)
            || path.ancestors().any(|above| self.inherited.contains(above));
        if is_inherited { self.first_started } else { self.started }
    }
}

fn look(path: &Path) -> Option<Metadata> {
    Disk.metadata(path).ok().flatten()
}

/// A new entry changes both of a folder's times. A move or a chmod changes just the one.
fn is_changed(found: &Metadata, since: i64) -> bool {
    found.ctime > since && (found.file_type != FileType::Folder || found.ctime != found.mtime)
}
