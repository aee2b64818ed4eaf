//! A view's files as its commands see them, reached from outside.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::mount::{FsPickFlags, fsconfig_reconfigure, fspick};

use crate::{Folder, Spec};

/// The way to them. What is written by it lands in the view, as a command's writes do.
pub(super) struct Files {
    root: OwnedFd,
    /// The last two layers.
    overlays: [OwnedFd; 2],
}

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

    pub fn open(&self, folder: &Path) -> io::Result<Folder> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let rules = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
        let handle = rustix::fs::openat2(&self.root, folder, flags, Mode::empty(), rules)?;
        let path = format!("/proc/self/fd/{}", handle.as_raw_fd()).into();
        Ok(Folder { path, _handle: Some(handle) })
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
