//! The thread that looks at some system calls before the kernel carries them out.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use super::seccomp;

const PAGE: u64 = 4096;

/// The paths that mean something else to each process, and where those lead in its folder of /proc.
const OWN_PATHS: [(&str, &str); 6] = [
    ("/proc/self", ""),
    ("/proc/thread-self", ""),
    ("/dev/fd", "fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

/// A call that waits to be looked at.
pub(crate) struct SystemCall {
    pub number: libc::c_long,
    pub arguments: [u64; 6],
    pub thread: libc::pid_t,
}

/// What becomes of it.
pub(crate) enum Verdict {
    GoOn,
    /// It returns this error, or with 0 success, and the kernel does nothing.
    Return(i32),
    /// It returns a new descriptor for this file.
    Give(OwnedFd),
}

/// A thread that waits for its filter. That does not hold for it, nor does any later confinement.
pub(crate) struct Watcher(mpsc::Sender<OwnedFd>);

impl Watcher {
    pub fn new(judge: impl FnMut(&SystemCall) -> Verdict + Send + 'static) -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().spawn(move || receiver.recv().map(|it| serve(it, judge)))?;
        Ok(Self(sender))
    }

    /// Has it look at what `filter` announces, of this thread and all that this starts from now on.
    pub fn watch(self, filter: &[libc::sock_filter]) -> io::Result<()> {
        self.0.send(seccomp::listen(filter)?).map_err(io::Error::other)
    }
}

fn serve(listener: OwnedFd, mut judge: impl FnMut(&SystemCall) -> Verdict) {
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
        let (error, flags) = match judge(&call) {
            Verdict::GoOn => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Verdict::Return(errno) => (-errno, 0),
            Verdict::Give(file) if give(&listener, notice.id, &file) => continue,
            Verdict::Give(_) => (-libc::EMFILE, 0),
        };
        let answer = libc::seccomp_notif_resp { id: notice.id, val: 0, error, flags };
        // SAFETY: the request reads the struct that it is named for.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}

/// Returns whether the call `id` is answered.
fn give(listener: &OwnedFd, id: u64, file: &OwnedFd) -> bool {
    let addition = libc::seccomp_notif_addfd {
        id,
        flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
        srcfd: file.as_raw_fd() as u32,
        newfd: 0,
        newfd_flags: libc::O_CLOEXEC as u32,
    };
    // SAFETY: the request reads the struct that it is named for.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &addition) >= 0 }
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

    /// The bytes of the string at `address`.
    pub fn string_at(&self, mut address: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        // The page after its end may not be there.
        while !bytes.contains(&0) && bytes.len() < libc::PATH_MAX as usize {
            let (start, length) = (bytes.len(), (PAGE - address % PAGE).min(256));
            bytes.resize(start + length as usize, 0);
            self.read(address, &mut bytes[start..])?;
            address += length;
        }
        bytes.truncate(bytes.iter().position(|it| *it == 0).unwrap_or(bytes.len()));
        Ok(bytes)
    }

    /// The path at `address`, as the caller means it from the descriptor `folder`.
    pub fn path_at(&self, folder: i32, address: u64) -> io::Result<PathBuf> {
        Ok(self.path(folder, &self.string_at(address)?))
    }

    /// The same for the path `name`.
    pub fn path(&self, folder: i32, name: &[u8]) -> PathBuf {
        let (path, process) = (Path::new(OsStr::from_bytes(name)), self.process());
        let own =
            OWN_PATHS.iter().find_map(|(start, to)| Some((to, path.strip_prefix(start).ok()?)));
        let path = match (own, path.strip_prefix("/")) {
            (Some((to, rest)), _) => process.join(to).join(rest),
            (_, Ok(from_root)) => process.join("root").join(from_root),
            _ if folder == libc::AT_FDCWD => process.join("cwd").join(path),
            _ => process.join(format!("fd/{folder}")).join(path),
        };
        path.components().collect()
    }
}
