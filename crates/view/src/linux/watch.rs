//! The thread that looks at renames and connections before the kernel carries them out.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use super::connect::Connections;
use super::{rename, seccomp};

const PAGE: u64 = 4096;

/// A call that waits to be looked at.
pub(super) struct SystemCall {
    pub number: libc::c_long,
    pub arguments: [u64; 6],
    thread: libc::pid_t,
}

/// Starts the thread, for all that this thread starts from now on.
pub(super) fn start(connections: Connections) -> io::Result<()> {
    // It starts before the filter exists, or its own renames would wait for it.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || receiver.recv().map(|it| serve(it, connections)))?;
    sender.send(seccomp::announce_calls()?).map_err(io::Error::other)
}

fn serve(listener: OwnedFd, mut connections: Connections) {
    /// Has the kernel switch straight to the other side, since one waits for the other.
    const SYNC_WAKE_UP: u64 = 1;
    // SAFETY: this request takes its flags by value. Older kernels refuse it, which does no harm.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    loop {
        // SAFETY: all zeros is a valid notice, and the one that the kernel asks for.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request fills in the struct that it is named for.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) }
            != 0
        {
            match io::Error::last_os_error().kind() {
                ErrorKind::Interrupted | ErrorKind::NotFound => continue,
                _ => return,
            }
        }
        let (number, arguments) = (notice.data.nr.into(), notice.data.args);
        let call = SystemCall { number, arguments, thread: notice.pid as _ };
        let may_go_on = match number {
            libc::SYS_connect | libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => {
                connections.allow(&call)
            }
            // If this fails, the rename gets the overlay's own answer.
            _ => {
                let _ = rename::prepare(&call);
                true
            }
        };
        let (error, flags) = if may_go_on {
            (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32)
        } else {
            (-libc::EACCES, 0)
        };
        let answer = libc::seccomp_notif_resp { id: notice.id, val: 0, error, flags };
        // SAFETY: the request reads the struct that it is named for.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}

impl SystemCall {
    /// The caller's folder in /proc.
    pub fn process(&self) -> PathBuf {
        Path::new("/proc").join(self.thread.to_string())
    }

    /// Fills `bytes` from the caller's memory.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let theirs = libc::iovec { iov_base: address as _, iov_len: bytes.len() };
        // SAFETY: the kernel writes only to `bytes`, and checks the other address itself.
        match unsafe { libc::process_vm_readv(self.thread, &ours, 1, &theirs, 1, 0) } {
            -1 => Err(io::Error::last_os_error()),
            length if length as usize == bytes.len() => Ok(()),
            _ => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    /// The path at `address`, as the caller means it from the descriptor `folder`.
    pub fn path_at(&self, folder: i32, mut address: u64) -> io::Result<PathBuf> {
        let mut bytes = Vec::new();
        // The page after its end may not be there.
        while !bytes.contains(&0) && bytes.len() < libc::PATH_MAX as usize {
            let (start, length) = (bytes.len(), PAGE - address % PAGE);
            bytes.resize(start + length as usize, 0);
            self.read(address, &mut bytes[start..])?;
            address += length;
        }
        Ok(self.path(folder, &bytes))
    }

    /// The same for the path that `bytes` start with.
    pub fn path(&self, folder: i32, bytes: &[u8]) -> PathBuf {
        let name = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
        let (path, process) = (Path::new(OsStr::from_bytes(name)), self.process());
        let path = match (path.strip_prefix("/proc/self"), path.strip_prefix("/")) {
            (Ok(own), _) => process.join(own),
            (_, Ok(from_root)) => process.join("root").join(from_root),
            _ if folder == libc::AT_FDCWD => process.join("cwd").join(path),
            _ => process.join(format!("fd/{folder}")).join(path),
        };
        path.components().collect()
    }
}
