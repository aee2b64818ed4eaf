//! The overlay as its owner sees it, from outside the namespaces.

mod confinement;
mod connect;
mod files;
mod filter;
mod helper;
mod inner;
mod mounts;
mod network;
mod publish;
mod rename;
mod sockets;
mod ssh;
mod streams;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal};

pub(crate) use confinement::Namespaces;
use files::Files;
pub(crate) use helper::HELPER;
use network::Namespace;

use crate::{
    Folder, Listener, Network, Spec, Unavailable, View, can_be_copied_up, message, signals,
};

/// A mounted view. Its mounts go when it is dropped.
pub(crate) struct Mounted {
    helper: Mutex<Child>,
    pid: Pid,
    listeners: [Listener; 2],
    namespaces: Namespaces,
    files: Files,
    network: Arc<Namespace>,
}

impl Mounted {
    pub fn start<E: From<Unavailable>>(
        spec: &Spec,
        set_up: impl FnOnce(&mut Command),
        first: impl FnOnce() -> Result<(), E>,
    ) -> Result<Self, E> {
        let (mut helper, mut line) = spawn_helper(set_up).map_err(|error| Unavailable {
            why: format!("cannot start the view's helper: {error}"),
            remedy: "make sure that /proc is mounted".into(),
        })?;
        let pid = Pid::from_child(&helper);
        let spec = serde_json::to_string(spec).expect("a spec always serializes") + "\n";
        // A helper that has ended may still have said why.
        let _ = line.write_all(spec.as_bytes());
        if let Err(error) = first() {
            let _ = helper.kill().and_then(|()| helper.wait());
            return Err(error);
        }
        signals::forward_to(pid, signals::From::Anyone);
        let _ = line.write_all(b".");
        let (text, files) = message::receive(&line, 16 << 10).unwrap_or_default();
        let mut rest = files.into_iter();
        if let Some(namespaces) = Namespaces::take_from(&mut rest)
            && let Some(files) = Files::take_from(&mut rest)
            && let [Some(Ok(outer)), Some(Ok(inner))] =
                [(); 2].map(|()| rest.next().map(|it| Listener::new(it.into())))
            && let Some(network) = Namespace::take_from(rest)
        {
            let (helper, listeners, network) = (helper.into(), [outer, inner], network.into());
            return Ok(Self { helper, pid, listeners, namespaces, files, network });
        }
        let failure = crate::helper::failure(&text, &mut helper);
        signals::stop_forwarding();
        Err(failure.into())
    }
}

impl View for Mounted {
    fn listener(&self) -> &Listener {
        &self.listeners[0]
    }

    fn command_listener(&self) -> &Listener {
        &self.listeners[1]
    }

    fn network(&self) -> Arc<dyn Network> {
        self.network.clone()
    }

    fn admit(&self, socket: &UnixStream, _: bool) -> io::Result<()> {
        message::send(socket, b".", &self.namespaces.files())
    }

    fn command(&self, program: &str, folder: &Path, is_online: bool) -> io::Result<Command> {
        let mut command = Command::new(program);
        self.namespaces.confine(&mut command, folder, is_online)?;
        Ok(command)
    }

    fn open(&self, folder: &Path) -> io::Result<Folder> {
        self.files.open(folder)
    }

    fn forget_real_names(&self) -> io::Result<()> {
        self.files.forget_real_names()
    }

    /// With the helper goes the view's first process, and with that all the others.
    fn stop(&self) {
        let _ = rustix::process::kill_process(self.pid, Signal::KILL);
    }

    fn wait(&self) -> io::Result<ExitStatus> {
        let status = crate::lock(&self.helper).wait();
        signals::stop_forwarding();
        self.listeners.iter().for_each(Listener::close);
        status
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ = self.helper.get_mut().map(|helper| helper.kill().and_then(|()| helper.wait()));
        signals::stop_forwarding();
    }
}

fn spawn_helper(set_up: impl FnOnce(&mut Command)) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = crate::helper::command(HELPER, theirs)?;
    set_up(&mut command);
    Ok((command.spawn()?, ours))
}

/// Fails if no overlay on `root` would show all of it and take writes.
pub fn ensure_mountable(root: &Path) -> Result<(), Unavailable> {
    let unavailable = |why: String, remedy: &str| Err(Unavailable { why, remedy: remedy.into() });
    let mounts = mount_points().unwrap_or_default();
    if let Some(below) = mounts.iter().find(|it| it.starts_with(root) && *it != root) {
        return unavailable(
            format!("{} is a mount inside the project", below.display()),
            "unmount it, or mark a folder without mounts as the project with a dryrun.toml",
        );
    }
    if !can_be_copied_up(root) {
        return unavailable(
            format!("{} belongs to another user or group", root.display()),
            "run as its owner and under its group, as with `sg GROUP -c 'dryrun run …'`",
        );
    }
    Ok(())
}

/// Every place where something is mounted.
fn mount_points() -> io::Result<Vec<PathBuf>> {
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
