//! Entering the inner level.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::thread::move_into_link_name_space;

use super::filter;
use crate::linux::privileges::drop_privileges;

/// The way into a view's inner level.
#[derive(Debug)]
pub(crate) struct Namespaces {
    pub(super) user: OwnedFd,
    pub(super) offline_mounts: OwnedFd,
    /// The same, with the machine's sockets.
    pub(super) online_mounts: OwnedFd,
    pub(super) network: OwnedFd,
    /// Whether this process is in the view, where its connections are looked at.
    pub(super) is_watched: bool,
}

impl Namespaces {
    /// Makes `command` run in the inner level, in `folder`. Unless it `is_online`, it has only the
    /// view's own loopback and sockets.
    pub fn confine(&self, command: &mut Command, folder: &Path, is_online: bool) -> io::Result<()> {
        let folder = CString::new(folder.as_os_str().as_encoded_bytes())?;
        let own = Self {
            user: self.user.try_clone()?,
            offline_mounts: self.offline_mounts.try_clone()?,
            online_mounts: self.online_mounts.try_clone()?,
            network: self.network.try_clone()?,
            is_watched: self.is_watched,
        };
        // SAFETY: `enter` makes only system calls, and allocates nothing.
        unsafe { command.pre_exec(move || own.enter(&folder, is_online)) };
        Ok(())
    }

    /// For a process in the view that has been sent `files`, if those are they.
    pub fn of_the_outer_level(files: &mut Vec<OwnedFd>) -> Option<Self> {
        let own = (files.len() > 1).then(|| Self::take_from(&mut files.drain(..)))??;
        Some(Self { is_watched: true, ..own })
    }

    pub(super) fn files(&self) -> Vec<BorrowedFd<'_>> {
        [&self.user, &self.offline_mounts, &self.online_mounts, &self.network]
            .map(AsFd::as_fd)
            .into()
    }

    pub(super) fn take_from(files: &mut impl Iterator<Item = OwnedFd>) -> Option<Self> {
        let [user, offline_mounts, online_mounts, network] =
            Vec::from_iter(files.take(4)).try_into().ok()?;
        Some(Self { user, offline_mounts, online_mounts, network, is_watched: false })
    }

    fn enter(&self, folder: &CStr, is_online: bool) -> io::Result<()> {
        move_into_link_name_space(self.user.as_fd(), None)?;
        let mounts = if is_online { &self.online_mounts } else { &self.offline_mounts };
        move_into_link_name_space(mounts.as_fd(), None)?;
        rustix::process::chdir(folder)?;
        if !is_online {
            move_into_link_name_space(self.network.as_fd(), None)?;
        }
        drop_privileges()?;
        if is_online { Ok(()) } else { filter::forbid_sockets(self.is_watched) }
    }
}
