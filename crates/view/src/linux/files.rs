//! A view's files as its commands see them, reached from outside.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::mount::{FsPickFlags, fsconfig_reconfigure, fspick};

use crate::Spec;

/// The way to them. What is written by it lands in the view, as a command's writes do.
pub struct Files {
    root: OwnedFd,
    /// The last two layers.
    overlays: [OwnedFd; 2],
}

/// An open folder of a view.
pub struct Folder(OwnedFd);

impl Files {
    /// For a view that is mounted, and whose commands have `root`.
    pub(super) fn new(spec: &Spec, root: OwnedFd) -> io::Result<Self> {
        let pick = |at: usize| {
            let layer =
                spec.layers.iter().rev().cycle().nth(at).map_or("/".as_ref(), |it| &*it.path);
            fspick(CWD, layer, FsPickFlags::FSPICK_CLOEXEC).map_err(io::Error::from)
        };
        // The one before the last may be dispensable, and no mount at all.
        Ok(Self { root, overlays: [pick(1).or_else(|_| pick(0))?, pick(0)?] })
    }

    /// Opens `folder`. No link is followed, so nothing outside the view is reached.
    pub fn open(&self, folder: &Path) -> io::Result<Folder> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let rules = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
        Ok(Folder(rustix::fs::openat2(&self.root, folder, flags, Mode::empty(), rules)?))
    }

    /// Makes the last two layers look up each real name again that no process is using.
    pub fn forget_real_names(&self) -> io::Result<()> {
        let [other, last] = &self.overlays;
        let _ = fsconfig_reconfigure(other);
        Ok(fsconfig_reconfigure(last)?)
    }

    pub(super) fn descriptors(&self) -> [BorrowedFd<'_>; 3] {
        [&self.root, &self.overlays[0], &self.overlays[1]].map(AsFd::as_fd)
    }

    pub(super) fn take_from(files: &mut impl Iterator<Item = OwnedFd>) -> Option<Self> {
        Some(Self { root: files.next()?, overlays: [files.next()?, files.next()?] })
    }
}

impl Folder {
    /// A path to the entry `name`, for as long as this is open.
    pub fn join(&self, name: impl AsRef<OsStr>) -> PathBuf {
        Path::new("/proc/self/fd").join(self.0.as_raw_fd().to_string()).join(name.as_ref())
    }
}
