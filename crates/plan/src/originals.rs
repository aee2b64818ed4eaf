//! The files that a plan changes, as they were. A merge needs them once a person has saved others.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::action::{Action, Change};
use crate::fingerprint::{Fingerprint, Hash};
use crate::net::Contents;
use crate::refresh::merge::cleanly;
use crate::target::Target;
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

    /// Keeps what the `planned` content of `target` was made from, for a file that a person has made
    /// into `saved` during a rehearsal. `versions` are those that it has had, oldest first.
    pub fn keep_base(
        &self,
        target: &Target,
        saved: &Fingerprint,
        versions: &[Arc<[u8]>],
        planned: Option<&[u8]>,
    ) {
        let is_built_on = |older: &[u8], newer: &[u8]| {
            planned.is_some_and(|it| cleanly(older, it, newer).as_deref() == planned)
        };
        let base = versions.iter().reduce(|base, it| if is_built_on(base, it) { it } else { base });
        if let Some((path, base)) = self.path_of_base(target, saved).zip(base) {
            self.write(&path, base);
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

    pub(crate) fn take_from(&self, other: &Self) {
        for entry in fs::read_dir(&other.0).into_iter().flatten().flatten() {
            let _ = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
            let _ = fs::rename(entry.path(), self.0.join(entry.file_name()));
        }
    }

    /// What [`Self::keep_base`] has kept.
    pub(crate) fn base(&self, target: &Target, saved: &Fingerprint) -> Option<Vec<u8>> {
        Disk.read(&self.path_of_base(target, saved)?).ok()
    }

    pub(crate) fn add(&self, content: &[u8]) {
        self.write(&self.path_of(Hash::of(content)), content);
    }

    pub(crate) fn path_of(&self, hash: Hash) -> PathBuf {
        self.0.join(hash.short(32))
    }

    fn path_of_base(&self, target: &Target, saved: &Fingerprint) -> Option<PathBuf> {
        let name = Hash::of(target.as_path().as_os_str().as_encoded_bytes()).short(16);
        Some(self.path_of(saved.hash()?).with_extension(name))
    }

    fn write(&self, path: &Path, content: &[u8]) {
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        let _ = Disk.write_tail(path, 0, content);
    }
}
