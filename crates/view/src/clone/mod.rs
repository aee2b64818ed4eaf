//! A kept copy of a project, which stands in for an overlay on it.
//!
//! It has the same layers, and they are all that outlasts a view. `fill` makes the copy show the real
//! folders with their layers on top, and `collect` puts what has changed in it into those layers. Both
//! go by a `manifest` of file stamps. Each path of the copy is its real one behind a prefix, and
//! `mirror` links all that is around them.

mod collect;
mod copy;
mod fill;
mod listing;
mod manifest;
mod mirror;
mod paths;
mod slots;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

pub use collect::naming_the_clone;
pub use listing::Stamp;
use manifest::Manifest;
pub use paths::Paths;
use slots::Slot;
pub use slots::{Clones, Kept};

use crate::{Inside, Layer, Unavailable, inside, lock};

const CACHE_TAG: &str = "CACHEDIR.TAG";

/// What a clone is made of. Paths are real, absolute and free of links.
pub struct Shape {
    /// The project, whose clone it is.
    pub root: PathBuf,
    /// The folders that are copied.
    pub layers: Vec<Layer>,
    /// One more, which starts empty, and is `TMPDIR`.
    pub temporary: Layer,
    /// The folders that take writes which reach no layer, and stay for the next view.
    pub caches: Vec<Cache>,
    /// What is not copied, though it may be in one of the layers' folders.
    pub left_out: Vec<PathBuf>,
    /// What is known of the files.
    pub advice: Box<dyn Advice>,
}

/// A folder that tools write to as they work.
pub struct Cache {
    /// The real one, which need not exist.
    pub path: PathBuf,
    /// The variable that sends tools to the clone's.
    pub variable: Option<String>,
    /// What the clone's has of each real entry, given its path in the cache and whether it is a folder.
    pub sharing: fn(&Path, bool) -> Sharing,
    /// Whether the project's files and links name it.
    pub is_named: bool,
    /// Whether the project is built into it.
    pub holds_builds: bool,
}

/// What a clone's cache has of a real entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// A link to it, so that it can be read.
    Link,
    /// A folder of its own, with what it has of that one's entries.
    Enter,
    /// Nothing, so that tools make their own.
    Skip,
}

/// What a clone's owner knows of files. Paths are the real ones.
pub trait Advice: Send + Sync {
    /// Whether `folder` is one that tools can make again. It is not copied, and the clone keeps its own.
    fn is_cache(&self, _folder: &Path, _has: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    /// Whether a build may go by the time of `file`, and not make it.
    fn is_source(&self, _file: &Path) -> bool {
        true
    }

    /// Whether a tool has put the project's path into `file`, which must be the clone's there.
    fn names_project(&self, _file: &Path) -> bool {
        false
    }

    /// Whether `file` only tells of a run, and is of no use with the clone's paths in it.
    fn is_report(&self, _file: &Path) -> bool {
        false
    }

    /// The file, if any, that has the stamps of others, as git's index does.
    fn index(&self) -> Option<&Path> {
        None
    }

    /// Its `content` for the clone. `stamps_of` gives those of a real file and of its plain copy.
    fn restamp(
        &self,
        _content: &[u8],
        _stamps_of: &dyn Fn(&Path) -> Option<[Stamp; 2]>,
    ) -> Option<Vec<u8>> {
        None
    }

    /// Hears how many files have been copied, and how many there are in all.
    fn progress(&self, _copied: u64, _all: u64) {}
}

impl Advice for () {}

/// A project's clone, which nobody else uses until this is dropped.
pub struct ProjectClone {
    shape: Shape,
    paths: Paths,
    slot: Slot,
    inside: TempDir,
    manifest: Mutex<Manifest>,
    user: Mutex<Option<User>>,
}

/// Whose changes a clone holds, which their layers may lack.
#[derive(Serialize, Deserialize)]
struct User {
    layers: Vec<Layer>,
    since: i64,
}

impl ProjectClone {
    /// The most that is copied, in files and in bytes.
    pub const LIMITS: (u64, u64) = (1_000_000, 20 << 30);

    /// Takes the one that holds changes for the layers of `shape`, or else any that is free, or a new one.
    pub fn open(clones: &Clones, shape: Shape) -> Result<Self, Unavailable> {
        Self::try_to_open(clones, shape).map_err(unavailable)
    }

    fn try_to_open(clones: &Clones, shape: Shape) -> io::Result<Self> {
        let slot = clones.take(&shape.root, &shape.temporary.store)?;
        let named = shape.caches.iter().filter(|it| it.is_named).map(|it| &it.path);
        let moved = shape.layers.iter().map(|it| &it.path).chain(named).cloned().collect();
        let (paths, inside) = (Paths::new(slot.prefix(), moved), make_inside(&slot)?);
        let manifest = slot.load_manifest().into();
        let clone = Self { shape, paths, slot, inside, manifest, user: None.into() };
        // Its last run was cut off.
        if let Some(User { layers, since }) = clone.slot.user() {
            let layers = Vec::from_iter(layers.into_iter().filter(|it| it.upper().is_dir()));
            clone.collect_into(&layers, since, &[], Some(&BTreeSet::new()))?;
            clone.release()?;
        }
        Ok(clone)
    }

    /// How its paths relate to the real ones.
    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// Puts what has changed in it into its layers. Of its caches, that is what is at or below a
    /// `wanted` path, and each file that has one of the `sizes`.
    pub fn collect(&self, wanted: &[PathBuf], sizes: Option<&BTreeSet<u64>>) -> io::Result<()> {
        let user = lock(&self.user);
        user.as_ref().map_or(Ok(()), |it| self.collect_into(&it.layers, it.since, wanted, sizes))
    }

    /// Makes it show the real folders and its layers as they are now, while its processes go on.
    /// Returns the paths that those have changed since it was collected, which stay as they are.
    pub fn catch_up(&self) -> io::Result<Vec<PathBuf>> {
        // Cut off, what it has written would be taken for the view's changes.
        self.slot.set_user(None)?;
        let left_alone = self.fill(true);
        self.slot.set_user(lock(&self.user).as_ref()).and(left_alone)
    }

    /// Says that its layers have all of its changes.
    pub fn release(&self) -> io::Result<()> {
        *lock(&self.user) = None;
        self.slot.set_user(None)
    }

    /// What its processes have really made in the machine's temporary folders, from the time `since` on.
    pub fn made_outside(&self, since: i64) -> Vec<PathBuf> {
        crate::confined::Made::in_notes(self.notes()).list(since)
    }

    /// Where its processes find this program.
    pub fn inside(&self) -> Inside {
        Inside(self.inside.path().into())
    }

    /// Makes it show the real folders and its layers, whatever it has held.
    pub(crate) fn reset(&self, keeps_changes: bool) -> Result<(), Unavailable> {
        let reset = || {
            self.release()?;
            let since = listing::now();
            mirror::build(&self.paths, &self.own_folders(), &self.shape.caches)?;
            self.fill(false)?;
            let user = User { layers: self.layers().cloned().collect(), since };
            self.slot.set_user(keeps_changes.then_some(&user))?;
            *lock(&self.user) = keeps_changes.then_some(user);
            io::Result::Ok(())
        };
        reset().map_err(|error| {
            // Half of it is of no use, and a full disk needs the room.
            if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) {
                *lock(&self.manifest) = Manifest::default();
                let _ = self.slot.empty();
            }
            unavailable(error)
        })
    }

    /// The real folders that it has its own of.
    pub(crate) fn own_folders(&self) -> Vec<&Path> {
        let caches = self.shape.caches.iter().map(|it| &*it.path);
        self.layers().map(|it| &*it.path).chain(caches).collect()
    }

    /// Where its `TMPDIR` is.
    pub fn temporary(&self) -> PathBuf {
        self.paths.of(&self.shape.temporary.path)
    }

    /// Those whose real files would be old versions of its own.
    pub(crate) fn copied_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.shape.layers.iter().map(|it| &it.path)
    }

    /// What differs in the environment of its processes.
    pub(crate) fn variables(&self) -> Vec<(OsString, OsString)> {
        let moved = std::env::vars_os().filter_map(|(name, value)| {
            Some((name, Some(self.paths.in_word(&value)).filter(|it| *it != value)?))
        });
        let caches =
            self.shape.caches.iter().filter_map(|it| Some((it.variable.as_deref()?, &it.path)));
        let folders = caches.chain([("TMPDIR", &self.shape.temporary.path)]);
        let folders = folders.map(|(name, path)| (name.into(), self.paths.of(path).into()));
        let inside = (inside::VARIABLE.into(), self.inside.path().into());
        moved.chain(folders).chain([inside]).collect()
    }

    /// A folder beside it that is kept, and that its processes cannot reach.
    pub(crate) fn notes(&self) -> &Path {
        self.slot.notes()
    }

    /// Nobody takes the clone while a copy of this is open.
    pub(crate) fn lock(&self) -> &File {
        self.slot.lock()
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.shape.layers.iter().chain([&self.shape.temporary])
    }

    /// Whether a walk of one layer's folder leaves out `folder`, which is in it.
    fn leaves_out(&self, folder: &Path) -> bool {
        let caches = self.shape.caches.iter().map(|it| &it.path);
        self.copied_folders()
            .chain(caches)
            .chain(&self.shape.left_out)
            .any(|it| it.as_os_str() == folder.as_os_str())
    }
}

/// It is in /tmp, since the path of a socket must be short.
fn make_inside(slot: &Slot) -> io::Result<TempDir> {
    let note = slot.notes().join("inside");
    if let Ok(left) = note.read_link() {
        fs::remove_file(&note)?;
        let _ = Inside::is_one(&left).then(|| crate::remove_store(&left));
    }
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(inside::NAME_START)
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.tempdir_in(fs::canonicalize("/tmp")?)?;
    symlink(folder.path(), note)?;
    let inside = Inside(folder.path().into());
    for name in [inside.program(), inside.stand_in()] {
        symlink(std::env::current_exe()?, name)?;
    }
    [inside.level(), inside.shared(), inside.inner_levels()].iter().try_for_each(fs::create_dir)?;
    Ok(folder)
}

fn unavailable(error: io::Error) -> Unavailable {
    let remedy = match error.kind() {
        ErrorKind::FileTooLarge => {
            "move what is large out of the project, or tag its folder as a cache with a CACHEDIR.TAG"
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "make room, as `dryrun gc --all` does",
        _ => "set AGENT_DRY_RUN_HOME to a folder on a local disk, such as ext4, XFS, Btrfs or APFS",
    };
    Unavailable { why: format!("cannot clone the project: {error}"), remedy: remedy.into() }
}

/// Adds `path` to an error.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
