//! A walk of a folder that takes the stamp of each entry.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::manifest::Node;
use super::{ProjectClone, at};

/// A file can change again within this many nanoseconds and keep its times.
const CLOCK_TICK: i64 = 20_000_000;

/// What differs once a file has changed, or a folder is another one or has another mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// Its number on its disk.
    pub inode: u64,
    /// Its last change of any sort, or a folder's birth, in nanoseconds since 1970.
    pub ctime: i64,
    /// Its last write.
    pub mtime: i64,
    /// Its length in bytes.
    pub size: u64,
    /// Its type and its permissions.
    pub mode: u32,
}

#[derive(Default)]
pub(super) struct Entry {
    pub name: OsString,
    pub stamp: Stamp,
    /// Sorted by name.
    pub entries: Vec<Entry>,
    pub is_of_layer: bool,
    /// It is a folder that was not looked into, as a cache or since it cannot be read.
    pub is_cache: bool,
    pub is_closed: bool,
}

/// One walk.
pub(super) struct Walk<'a> {
    clone: &'a ProjectClone,
    enters_caches: bool,
    count: AtomicU64,
    limit: u64,
}

impl From<&Metadata> for Stamp {
    fn from(it: &Metadata) -> Self {
        let (inode, mode) = (it.ino(), it.mode());
        if it.is_dir() {
            return Self {
                inode,
                mode,
                ctime: it.created().map_or(0, nanoseconds),
                ..Self::default()
            };
        }
        let time =
            |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        let (ctime, mtime) = (time(it.ctime(), it.ctime_nsec()), time(it.mtime(), it.mtime_nsec()));
        Self { inode, mode, ctime, mtime, size: it.len() }
    }
}

impl Stamp {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        Ok((&path.symlink_metadata().map_err(at(path))?).into())
    }

    pub(super) fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub(super) fn is_folder(&self) -> bool {
        self.file_type() == FileType::Directory
    }

    /// Whether it is of a FIFO, a socket or a device.
    pub(super) fn is_special(&self) -> bool {
        !matches!(self.file_type(), FileType::Directory | FileType::RegularFile | FileType::Symlink)
    }

    pub(super) fn is_same_folder(&self, other: &Self) -> bool {
        self.is_folder()
            && other.is_folder()
            && (self.inode, self.ctime) == (other.inode, other.ctime)
    }

    /// Whether, taken at `time`, it may not show the file's next change.
    pub(super) fn is_too_fresh(&self, time: i64) -> bool {
        self.ctime > time - CLOCK_TICK
    }
}

impl Entry {
    pub fn get(&self, name: &OsStr) -> Option<&Self> {
        self.position(name).ok().map(|at| &self.entries[at])
    }

    pub fn position(&self, name: &OsStr) -> Result<usize, usize> {
        self.entries.binary_search_by(|it| it.name.as_os_str().cmp(name))
    }

    /// Whether it is as `known` has it, with all in it but caches.
    pub fn is_as(&self, known: &Node) -> bool {
        let mut entries = self.entries.iter().filter(|it| !it.is_cache);
        let is_next = |known: &Node| {
            entries.next().is_some_and(|it| it.name == known.name && it.is_as(known))
        };
        self.stamp == known.own && known.entries.iter().all(is_next) && entries.next().is_none()
    }

    /// Whether `test` holds for it or anything in it.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.entries.iter().any(|it| it.any(test))
    }

    /// How many files and links it has, and their length together.
    pub fn size(&self) -> (u64, u64) {
        let own = (u64::from(!self.stamp.is_folder()), self.stamp.size);
        self.entries.iter().map(Self::size).fold(own, |all, it| (all.0 + it.0, all.1 + it.1))
    }
}

impl<'a> Walk<'a> {
    pub fn new(clone: &'a ProjectClone) -> Self {
        Self { clone, enters_caches: false, count: 0.into(), limit: u64::MAX }
    }

    /// It fails once it has seen more entries than this.
    pub fn with_limit(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    pub fn with_caches(self) -> Self {
        Self { enters_caches: true, ..self }
    }

    /// What is at `place`, which stands for `real`. No folder that is `known` is a cache.
    pub fn list(&self, place: &Path, real: &Path, known: Option<&Node>) -> io::Result<Entry> {
        let mut top = Entry { name: real.into(), stamp: Stamp::of(place)?, ..Entry::default() };
        self.enter(&mut top, place, real, known, false).map(|()| top)
    }

    fn enter(
        &self,
        folder: &mut Entry,
        place: &Path,
        real: &Path,
        known: Option<&Node>,
        may_be_cache: bool,
    ) -> io::Result<()> {
        match read(place) {
            Ok(entries) => folder.entries = entries,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => folder.is_closed = true,
            Err(error) if is_gone(&error) => {}
            Err(error) => return Err(at(place)(error)),
        }
        let has = |name: &str| folder.get(name.as_ref()).is_some();
        if may_be_cache && !self.enters_caches && self.clone.shape.advice.is_cache(real, &has) {
            (folder.is_cache, folder.entries) = (true, Vec::new());
        }
        if self.count.fetch_add(folder.entries.len() as u64, Relaxed) > self.limit {
            let why = format!("it has more than {} files", self.limit);
            return Err(io::Error::new(ErrorKind::FileTooLarge, why));
        }
        folder
            .entries
            .retain(|it| !it.stamp.is_folder() || !self.clone.leaves_out(&real.join(&it.name)));
        let folders = Vec::from_iter(folder.entries.iter_mut().filter(|it| it.stamp.is_folder()));
        folders.into_par_iter().try_for_each(|it| {
            let (place, real) = (place.join(&it.name), real.join(&it.name));
            let known = known.and_then(|known| known.get(&it.name)).filter(|it| it.own.is_folder());
            self.enter(it, &place, &real, known, known.is_none())
        })
    }
}

fn read(folder: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.metadata() {
            Err(error) if is_gone(&error) => {}
            found => entries.push(Entry {
                name: entry.file_name(),
                stamp: (&found?).into(),
                ..Entry::default()
            }),
        }
    }
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// Whether a process has removed something since it was listed.
pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(super) fn now() -> i64 {
    nanoseconds(SystemTime::now())
}

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64
}
