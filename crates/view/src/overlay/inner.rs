//! Making the inner level: a user, a mount and a network namespace below the outer ones.
//!
//! Any process of the outer level can enter them, since its user owns them. None inside can get
//! back out, or look into a process that is outside.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::mount::MountFlags;
use rustix::net::{AddressFamily, SocketType};
use rustix::thread::UnshareFlags;

use super::confinement::Namespaces;
use super::helper::fork;
use super::mounts::{self, Ready};
use super::sockets;
use crate::helper::wait_for;
use crate::{Inside, Spec, message};

pub(super) struct Inner {
    pub confinement: Namespaces,
    /// The top of its mounts.
    pub root: OwnedFd,
    /// A TCP listener in its network.
    pub listener: OwnedFd,
    /// The tables of that network's sockets.
    pub tables: Vec<File>,
    /// The same again, each with a place of its own to read from.
    pub own_tables: Vec<File>,
}

/// Offline commands get the sockets `for_signing`, and the others get `all`.
pub(super) fn make(spec: &Spec, for_signing: Vec<Ready>, all: Vec<Ready>) -> io::Result<Inner> {
    let (mut ours, mut theirs) = UnixStream::pair()?;
    let Some(child) = fork()? else {
        drop(ours);
        if let Err(error) = furnish(spec, for_signing, all, &mut theirs) {
            let _ = write!(theirs, "!{error}");
        }
        std::process::exit(0);
    };
    drop(theirs);
    let process = Path::new("/proc").join(child.as_raw_nonzero().to_string());
    await_step(&mut ours)?;
    for name in ["uid_map", "gid_map"] {
        fs::write(
            process.join(name),
            same_ids(&fs::read_to_string(Path::new("/proc/self").join(name))?),
        )?;
    }
    ours.write_all(b".")?;
    let [listener, offline_mounts, root] =
        await_step(&mut ours)?.try_into().map_err(|_| io::ErrorKind::InvalidData)?;

    let open = |name| File::open(process.join(name)).map(OwnedFd::from);
    let confinement = Namespaces {
        user: open("ns/user")?,
        offline_mounts,
        online_mounts: open("ns/mnt")?,
        network: open("ns/net")?,
        is_watched: true,
    };
    let [tables, own_tables] = [(); 2].map(|()| {
        ["net/tcp", "net/tcp6", "net/unix"]
            .iter()
            .flat_map(|name| File::open(process.join(name)))
            .collect()
    });
    drop(ours);
    wait_for(child);
    Ok(Inner { confinement, root, listener, tables, own_tables })
}

/// Runs in a child, which stays until its namespaces have been opened.
fn furnish(
    spec: &Spec,
    for_signing: Vec<Ready>,
    all: Vec<Ready>,
    parent: &mut UnixStream,
) -> io::Result<()> {
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWNET)?;
    parent.write_all(b".")?;
    parent.read_exact(&mut [0])?;

    let inside = Inside::of_overlay();
    spec.own_state.iter().try_for_each(|path| mounts::set_read_only(path, false))?;
    mounts::uncover_shells(spec)?;
    mounts::mount(c"tmpfs", &inside.level(), MountFlags::NODEV, c"mode=755")?;
    File::create(inside.mark())?;
    for ((path, text), number) in spec.inner_files.iter().zip(0..) {
        add_file(path, text, number)?;
    }
    mounts::set_read_only(&inside.level(), false)?;
    sockets::attach(for_signing);
    let (offline_mounts, root) = (File::open("/proc/self/ns/mnt")?, File::open("/")?);
    if !all.is_empty() {
        unshare(UnshareFlags::NEWNS)?;
        sockets::attach(all);
    }
    bring_loopback_up()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    message::send(parent, b".", &[listener.as_fd(), offline_mounts.as_fd(), root.as_fd()])?;
    parent.read(&mut [0]).map(drop)
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: the table of descriptors is not among what is unshared.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

fn add_file(path: &Path, text: &str, number: usize) -> io::Result<()> {
    let level = Inside::of_overlay().level();
    if path.starts_with(&level) {
        return fs::write(path, text);
    }
    let own = level.join(number.to_string());
    fs::write(&own, text)?;
    Ready::read_only(&own, path)?.attach()
}

/// Returns the files that come with it.
fn await_step(child: &mut UnixStream) -> io::Result<Vec<OwnedFd>> {
    match message::receive(child, 1)? {
        (mark, files) if mark == b"." => Ok(files),
        _ => Err(io::Error::other(io::read_to_string(child)?)),
    }
}

/// A map under which each id of this namespace is itself.
fn same_ids(own_map: &str) -> String {
    let same = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [first, _, count] => format!("{first} {first} {count}\n"),
        _ => String::new(),
    };
    own_map.lines().map(same).collect()
}

fn bring_loopback_up() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros is a valid `ifreq`, and this request only reads it.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
