//! The files that a plan changes, as they were. A merge needs them once a person has saved others.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::action::{Action, Change};
use crate::fingerprint::{Fingerprint, Hash};
use crate::net::Contents;
use crate::tree::{Disk, Tree, TreeMut};

/// Past these, a merge has only the versions that git has.
const MAX_BYTES: u64 = 4 << 20;
const MAX_FILES_AT_ONCE: usize = 500;

/// A folder of contents, each named by its hash. To fail to keep one only costs a merge.
#[derive(Clone, Debug)]
pub struct Originals(pub(crate) PathBuf);

impl Originals {
    /// Keeps the files of the checkout at `root` that `actions` edit or move.
    pub fn keep(&self, root: &Path, actions: &[Arc<Action>]) {
        let edited = actions.iter().filter(|it| it.group.is_none()).filter_map(|action| {
            let is_delete = matches!(action.change, Change::Delete { .. });
            let effect = action.change.effects().last().filter(|_| !is_delete)?;
            Some((effect.target, effect.before, effect.before.hash()?))
        });
        for (target, before, hash) in edited.take(MAX_FILES_AT_ONCE) {
            let path = target.under(root);
            let may_be_it = before.size() <= MAX_BYTES
                && path
                    .symlink_metadata()
                    .is_ok_and(|it| it.len() == before.size() && it.is_file())
                && !self.path_of(hash).exists();
            if may_be_it && let Some(content) = Disk.read(&path).ok().filter(|it| before.is_of(it))
            {
                self.add(&content);
            }
        }
    }

    /// Keeps what a rehearsal began with, for a file that a person has made into `saved` meanwhile.
    pub fn keep_earlier(&self, saved: &Fingerprint, content: &[u8]) {
        if let Some(hash) = saved.hash() {
            self.write(&self.path_of(hash).with_extension("earlier"), content);
        }
    }

    /// Lets `contents` find those that `actions` start from.
    pub fn lend(&self, actions: &[Arc<Action>], contents: &mut Contents) {
        for effect in actions.iter().flat_map(|it| it.change.effects()).filter(|_| self.0.is_dir())
        {
            if let Some(hash) = effect.before.hash() {
                contents.look_at(self.path_of(hash), effect.before);
            }
        }
    }

    /// Removes them all.
    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }

    /// What [`Self::keep_earlier`] was given.
    pub(crate) fn earlier(&self, saved: &Fingerprint) -> Option<Vec<u8>> {
        Disk.read(&self.path_of(saved.hash()?).with_extension("earlier")).ok()
    }

    pub(crate) fn add(&self, content: &[u8]) {
        self.write(&self.path_of(Hash::of(content)), content);
    }

    pub(crate) fn path_of(&self, hash: Hash) -> PathBuf {
        self.0.join(hash.short(32))
    }

    fn write(&self, path: &Path, content: &[u8]) {
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        let _ = Disk.write_tail(path, 0, content);
    }
}
