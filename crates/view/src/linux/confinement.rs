//! Entering the inner level.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::io::Errno;
use rustix::thread::{CapabilitySet, CapabilitySets, move_into_link_name_space};

use super::{message, seccomp};

/// What root keeps: its rights over files, users and its own ports, but none over mounts, devices
/// or other processes' memory.
const ROOT_KEEPS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// The way into a view's inner level.
#[derive(Debug)]
pub struct Confinement {
    pub(super) user: OwnedFd,
    pub(super) offline_mounts: OwnedFd,
    /// The same, with the machine's sockets.
    pub(super) online_mounts: OwnedFd,
    pub(super) network: OwnedFd,
    /// Whether this process is in the view, where its connections are looked at.
    pub(super) is_watched: bool,
}

impl Confinement {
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

    /// Hands it to a process in the view.
    pub fn send(&self, socket: &UnixStream) -> io::Result<()> {
        message::send(socket, b".", &self.files())
    }

    /// The other end of [`Self::send`].
    pub fn receive(socket: &UnixStream) -> io::Result<Self> {
        let received = Self::take_from(&mut message::receive(socket, 1)?.1.into_iter());
        Ok(Self {
            is_watched: true,
            ..received.ok_or_else(|| io::Error::other("the run has ended"))?
        })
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
        if is_online { Ok(()) } else { seccomp::forbid_sockets(self.is_watched) }
    }
}

/// Gives up, for good, every capability with which the view could be taken apart.
pub(super) fn drop_privileges() -> io::Result<()> {
    for capability in (0..64).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
        if !ROOT_KEEPS.contains(capability) {
            match rustix::thread::remove_capability_from_bounding_set(capability) {
                Err(Errno::INVAL) => break,
                removed => removed?,
            }
        }
    }
    let kept = match rustix::process::geteuid().is_root() {
        true => rustix::thread::capabilities(None)?.permitted & ROOT_KEEPS,
        false => CapabilitySet::empty(),
    };
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets)?;
    Ok(rustix::thread::set_no_new_privs(true)?)
}
