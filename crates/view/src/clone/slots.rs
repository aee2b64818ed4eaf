//! Where clones are kept. A project has one, and another for each view that runs beside that.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use super::{User, at, listing};
use crate::{boot_id, remove_store};

/// Has a folder of notes for each clone, under the clone's name.
const NOTES: &str = "notes";
const MANIFEST: &str = "manifest";
const ABOUT: &str = "about.json";
const USER: &str = "user.json";

/// A clone is never synced. What was written this many nanoseconds before its last use is on the disk.
const SETTLED: i64 = 300_000_000_000;
const PAUSE: Duration = Duration::from_millis(20);

/// The folder of all of a user's clones.
pub struct Clones(PathBuf);

/// What is known of a clone.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    /// Its project.
    #[serde(with = "crate::spec::raw")]
    pub root: PathBuf,
    /// How many files it has of that, without its own caches.
    pub files: u64,
    /// Their length together.
    pub bytes: u64,
    #[serde(skip)]
    prefix: PathBuf,
    used: i64,
    boot: String,
}

/// One clone's place, locked.
pub(super) struct Slot {
    prefix: PathBuf,
    notes: PathBuf,
    lock: File,
}

impl Clones {
    /// Those of the state folder at `state`, which is free of links.
    ///
    /// They are elsewhere if that path has a space or the like, which `#!` lines and makefiles cannot take.
    pub fn of(state: &Path) -> Self {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
        if state.as_os_str().as_encoded_bytes().iter().all(is_plain) {
            return Self(state.join("clones"));
        }
        let shared = fs::canonicalize("/var/tmp").unwrap_or("/var/tmp".into());
        Self(shared.join(format!("dryrun-{:08x}", hash(state))))
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Each clone in it.
    pub fn list(&self) -> Vec<Kept> {
        let folders = fs::read_dir(self.0.join(NOTES)).into_iter().flatten().flatten();
        let kept = |it: fs::DirEntry| {
            Some(Kept { prefix: self.0.join(it.file_name()), ..read(&it.path().join(ABOUT))? })
        };
        folders.filter_map(kept).collect()
    }

    /// Removes `clone`, and returns whether it has. One stays that is in use, or holds a run's changes.
    pub fn remove(&self, clone: &Kept) -> io::Result<bool> {
        let name = clone.prefix.file_name().unwrap_or_default().to_string_lossy();
        let is_needed =
            |it: &Slot| it.user().is_some_and(|it| it.layers.iter().any(|it| it.store.exists()));
        let Some(slot) = self.lock(&name)?.filter(|it| !is_needed(it)) else { return Ok(false) };
        slot.empty()?;
        remove_store(&slot.prefix)?;
        // Its folder of notes stays, since that is its lock.
        [USER, ABOUT].iter().try_for_each(|name| super::copy::remove(&slot.notes.join(name)))?;
        Ok(true)
    }

    /// The clone of `root` that holds the changes for the layer at `store`, or else the first that is free.
    pub(super) fn take(&self, root: &Path, store: &Path) -> io::Result<Slot> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).map_err(at(&self.0))?;
        if self.0.symlink_metadata()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(at(&self.0)(io::Error::new(
                ErrorKind::PermissionDenied,
                "it is another user's",
            )));
        }
        let names = || (0..).map(|number| format!("c-{:08x}{number}", hash(root)));
        let is_ours = |name: &String| {
            let user = read::<User>(&self.0.join(NOTES).join(name).join(USER));
            user.is_some_and(|it| it.layers.iter().any(|it| it.store == store))
        };
        // Its processes are being ended, or another run is saving its changes.
        while let Some(name) =
            names().take_while(|it| self.0.join(NOTES).join(it).exists()).find(is_ours)
        {
            match self.lock(&name)? {
                Some(slot) => return Ok(slot),
                None => std::thread::sleep(PAUSE),
            }
        }
        names().find_map(|name| self.lock(&name).transpose()).expect("there is always a next name")
    }

    fn lock(&self, name: &str) -> io::Result<Option<Slot>> {
        let (prefix, notes) = (self.0.join(name), self.0.join(NOTES).join(name));
        [&prefix, &notes].into_iter().try_for_each(fs::create_dir_all).map_err(at(&self.0))?;
        let lock = File::open(&notes)?;
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            locked => locked.map(|()| Some(Slot { prefix, notes, lock })).map_err(Into::into),
        }
    }
}

impl Kept {
    /// Where it has its project.
    pub fn path(&self) -> PathBuf {
        super::Paths::new(self.prefix.clone(), Vec::new()).of(&self.root)
    }

    /// When a view last started in it.
    pub fn used(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.used.unsigned_abs())
    }
}

impl Slot {
    pub fn prefix(&self) -> PathBuf {
        self.prefix.clone()
    }

    pub fn notes(&self) -> &Path {
        &self.notes
    }

    pub fn lock(&self) -> &File {
        &self.lock
    }

    /// Without one, all is copied again.
    pub fn load_manifest(&self) -> Manifest {
        let bytes = fs::read(self.notes.join(MANIFEST)).unwrap_or_default();
        let mut manifest: Manifest = postcard::from_bytes(&bytes).unwrap_or_default();
        let last = read::<Kept>(&self.notes.join(ABOUT));
        if last.as_ref().is_none_or(|it| it.boot != boot_id()) {
            // The machine may have gone down, and left anything in it.
            let _ = self.set_user(None);
            for top in &mut manifest.0 {
                top.distrust(last.as_ref().map_or(0, |it| it.used - SETTLED));
            }
            let _ = self.save_manifest(&manifest);
        }
        manifest
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> io::Result<()> {
        self.write(MANIFEST, &postcard::to_allocvec(manifest).map_err(io::Error::other)?)
    }

    pub fn note_use(&self, root: &Path, files: u64, bytes: u64) -> io::Result<()> {
        let (root, prefix) = (root.into(), PathBuf::new());
        let kept = Kept { root, files, bytes, prefix, used: listing::now(), boot: boot_id() };
        self.write(ABOUT, &serde_json::to_vec(&kept)?)
    }

    pub fn user(&self) -> Option<User> {
        read(&self.notes.join(USER))
    }

    pub fn set_user(&self, user: Option<&User>) -> io::Result<()> {
        match user {
            Some(user) => self.write(USER, &serde_json::to_vec(user)?),
            None => super::copy::remove(&self.notes.join(USER)),
        }
    }

    pub fn empty(&self) -> io::Result<()> {
        super::copy::remove(&self.notes.join(MANIFEST))?;
        remove_store(&self.prefix).and_then(|()| fs::create_dir(&self.prefix))
    }

    fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let (new, path) = (self.notes.join("new"), self.notes.join(name));
        fs::write(&new, content).and_then(|()| fs::rename(new, &path)).map_err(at(&path))
    }
}

fn read<T: serde::de::DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// FNV-1a, which unlike the standard one stays the same. Two projects that share a clone only cost a copy.
fn hash(path: &Path) -> u32 {
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}
