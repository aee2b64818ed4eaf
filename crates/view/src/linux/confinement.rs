//! Entering the inner level.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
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
    pub(super) mounts: OwnedFd,
    pub(super) network: OwnedFd,
    /// Landlock's rules on sockets, if the kernel has them.
    pub(super) sockets: Option<OwnedFd>,
}

impl Confinement {
    /// Makes `command` run in the inner level, in `folder`. Unless it `is_online`, it has only the
    /// view's own loopback and sockets.
    pub fn confine(&self, command: &mut Command, folder: &Path, is_online: bool) -> io::Result<()> {
        let folder = CString::new(folder.as_os_str().as_encoded_bytes())?;
        let own = Self {
            user: self.user.try_clone()?,
            mounts: self.mounts.try_clone()?,
            network: self.network.try_clone()?,
            sockets: self.sockets.as_ref().map(OwnedFd::try_clone).transpose()?,
        };
        // SAFETY: `enter` makes only system calls, and allocates nothing.
        unsafe { command.pre_exec(move || own.enter(&folder, is_online)) };
        Ok(())
    }

    /// Hands it to another process, with whether that one's command is to be online.
    pub fn send(&self, socket: &UnixStream, is_online: bool) -> io::Result<()> {
        message::send(socket, &[is_online.into()], &self.files())
    }

    /// The other end of [`Self::send`].
    pub fn receive(socket: &UnixStream) -> io::Result<(Self, bool)> {
        let (text, mut files) = message::receive(socket)?;
        let confinement =
            Self::take_from(&mut files).ok_or_else(|| io::Error::other("the run has ended"))?;
        Ok((confinement, text == [1]))
    }

    /// Always four. Without rules on sockets, the first stands in their place.
    pub(super) fn files(&self) -> Vec<BorrowedFd<'_>> {
        [&self.user, &self.mounts, &self.network, self.sockets.as_ref().unwrap_or(&self.user)]
            .map(AsFd::as_fd)
            .into()
    }

    pub(super) fn take_from(files: &mut Vec<OwnedFd>) -> Option<Self> {
        let [user, mounts, network, last] =
            Vec::from_iter(files.drain(..files.len().min(4))).try_into().ok()?;
        let identity = |file| rustix::fs::fstat(file).map(|it| (it.st_dev, it.st_ino)).ok();
        let has_rules = identity(&last)? != identity(&user)?;
        Some(Self { user, mounts, network, sockets: has_rules.then_some(last) })
    }

    fn enter(&self, folder: &CStr, is_online: bool) -> io::Result<()> {
        move_into_link_name_space(self.user.as_fd(), None)?;
        move_into_link_name_space(self.mounts.as_fd(), None)?;
        rustix::process::chdir(folder)?;
        if !is_online {
            move_into_link_name_space(self.network.as_fd(), None)?;
        }
        drop_privileges()?;
        if is_online {
            return Ok(());
        }
        if let Some(rules) = &self.sockets {
            // SAFETY: the call takes a descriptor and flags, and touches no memory.
            if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) } != 0
            {
                return Err(io::Error::last_os_error());
            }
        }
        seccomp::forbid_sockets(self.sockets.is_some())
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
