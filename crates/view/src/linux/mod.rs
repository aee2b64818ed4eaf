//! The view as its owner sees it, from outside the namespaces.

mod confinement;
mod connect;
mod files;
mod helper;
mod inner;
pub mod message;
mod mounts;
mod network;
mod publish;
mod rename;
mod seccomp;
mod signals;
mod sockets;
mod ssh;
mod streams;
mod upper;
mod watch;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::io::FdFlags;
use rustix::process::{Pid, Signal};

pub use confinement::Confinement;
pub use files::{Files, Folder};
pub use helper::serve_if_helper;
pub use network::Network;
pub use upper::{hide, is_opaque, make_opaque, make_plain};

use crate::{Spec, Unavailable};

/// A mounted view. Its processes end with its command, and its mounts when it is dropped.
pub struct View {
    helper: Mutex<Child>,
    stopper: Stopper,
    listener: UnixListener,
    command_listener: UnixListener,
    confinement: Confinement,
    files: Files,
    network: Arc<Network>,
}

/// Kills everything in a view.
#[derive(Clone, Copy)]
pub struct Stopper(Pid);

impl View {
    /// Mounts the view and starts its command, with the stdio and environment that `set_up` gives.
    ///
    /// Until [`Self::wait`] returns, a signal that would end this process goes to the command.
    pub fn start(spec: &Spec, set_up: impl FnOnce(&mut Command)) -> Result<Self, Unavailable> {
        let (mut helper, mut line) = spawn_helper(set_up).map_err(|error| Unavailable {
            why: format!("cannot start the view's helper: {error}"),
            remedy: "make sure that /proc is mounted".into(),
        })?;
        let stopper = Stopper(Pid::from_child(&helper));
        signals::forward_to(stopper.0, signals::From::Anyone);
        let sent = line.write_all(&serde_json::to_vec(spec).expect("a spec always serializes"));
        let reply = sent
            .and_then(|()| line.shutdown(Shutdown::Write))
            .and_then(|()| message::receive(&line, 16 << 10));
        let (text, files) = reply.unwrap_or_default();
        let mut files = files.into_iter();
        if let Some(confinement) = Confinement::take_from(&mut files)
            && let Some(own_files) = Files::take_from(&mut files)
            && let (Some(listener), Some(command_listener)) = (files.next(), files.next())
            && let Some(network) = Network::take_from(files)
        {
            return Ok(Self {
                helper: helper.into(),
                stopper,
                listener: listener.into(),
                command_listener: command_listener.into(),
                confinement,
                files: own_files,
                network: network.into(),
            });
        }
        let ended = helper.wait().map(|status| status.to_string()).unwrap_or_default();
        signals::stop_forwarding();
        Err(serde_json::from_slice(&text).unwrap_or_else(|_| Unavailable {
            why: format!("the view's helper ended without a word ({ended})"),
            remedy: "a program that starts views must call `serve_if_helper` first".into(),
        }))
    }

    /// Takes the connections that the outer level makes to [`SOCKET`](crate::SOCKET).
    pub fn listener(&self) -> &UnixListener {
        &self.listener
    }

    /// Takes those to [`COMMAND_SOCKET`](crate::COMMAND_SOCKET), which any command can make.
    pub fn command_listener(&self) -> &UnixListener {
        &self.command_listener
    }

    /// The network of the commands that are offline.
    pub fn network(&self) -> &Arc<Network> {
        &self.network
    }

    /// The way into the inner level. It works after the command has ended too.
    pub fn confinement(&self) -> &Confinement {
        &self.confinement
    }

    /// Its files. They too outlast the command.
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// A handle for ending the command early. It is good until [`Self::wait`] returns.
    pub fn stopper(&self) -> Stopper {
        self.stopper
    }

    /// Waits until the command has ended, and all that it started with it. The listeners then
    /// give only errors.
    pub fn wait(&self) -> io::Result<ExitStatus> {
        let status = self.helper.lock().unwrap_or_else(PoisonError::into_inner).wait();
        signals::stop_forwarding();
        for listener in [&self.listener, &self.command_listener] {
            rustix::net::shutdown(listener, rustix::net::Shutdown::Both)?;
        }
        status
    }
}

impl Drop for View {
    fn drop(&mut self) {
        let _ = self.helper.get_mut().map(|helper| helper.kill().and_then(|()| helper.wait()));
        signals::stop_forwarding();
    }
}

impl Stopper {
    /// Kills the helper, and with it the view's first process and so all the others.
    pub fn stop(self) {
        let _ = rustix::process::kill_process(self.0, Signal::KILL);
    }
}

fn spawn_helper(set_up: impl FnOnce(&mut Command)) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let theirs = OwnedFd::from(theirs);
    let number = theirs.as_fd().as_raw_fd();
    let mut command = Command::new("/proc/self/exe");
    set_up(command.arg0(helper::NAME).arg(number.to_string()));
    // SAFETY: the closure makes one system call, on a descriptor that `theirs` keeps open.
    unsafe {
        command.pre_exec(move || {
            Ok(rustix::io::fcntl_setfd(BorrowedFd::borrow_raw(number), FdFlags::empty())?)
        });
    }
    Ok((command.spawn()?, ours))
}

/// Differs after each start of the machine. An upper layer is never synced, so a power cut can
/// leave anything in it.
pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}

/// The one group whose files a view can change, unless its user is root.
pub fn group() -> u32 {
    rustix::process::getegid().as_raw()
}

/// Every place where something is mounted.
pub fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo")?;
    let fields = table
        .split(|byte| *byte == b'\n')
        .filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
    Ok(fields.map(unescape).collect())
}

/// The table writes a space, a tab, a line feed and a backslash as three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(<[u8]>::split_first_chunk::<3>) {
        path.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}
