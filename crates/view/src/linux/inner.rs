//! Making the inner level: a user, a mount and a network namespace below the outer ones.
//!
//! Any process of the outer level can enter them, since its user owns them. None inside can get
//! back out, or look into a process that is outside.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr,
};
use rustix::mount::MountFlags;
use rustix::net::{AddressFamily, SocketType};
use rustix::thread::UnshareFlags;

use super::confinement::Confinement;
use super::helper::{fork, wait_for};
use super::mounts;
use crate::{CONFINED, INSIDE, Spec};

/// Also returns the tables of the new network's TCP sockets.
pub(super) fn make(spec: &Spec) -> io::Result<(Confinement, Vec<File>)> {
    let (mut ours, mut theirs) = UnixStream::pair()?;
    let Some(child) = fork()? else {
        drop(ours);
        if let Err(error) = furnish(spec, &mut theirs) {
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
    await_step(&mut ours)?;

    let open = |name| File::open(process.join(name)).map(OwnedFd::from);
    let confinement = Confinement {
        user: open("ns/user")?,
        mounts: open("ns/mnt")?,
        network: open("ns/net")?,
        sockets: socket_rules(spec),
    };
    let tables =
        ["net/tcp", "net/tcp6"].iter().flat_map(|name| File::open(process.join(name))).collect();
    drop(ours);
    wait_for(child);
    Ok((confinement, tables))
}

/// Runs in a child, which stays until its namespaces have been opened.
fn furnish(spec: &Spec, parent: &mut UnixStream) -> io::Result<()> {
    // SAFETY: the table of descriptors is not among what is unshared.
    unsafe {
        rustix::thread::unshare_unsafe(
            UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWNET,
        )?
    };
    parent.write_all(b".")?;
    parent.read_exact(&mut [0])?;

    spec.own_state.iter().try_for_each(|path| mounts::set_read_only(path, false))?;
    mounts::uncover_shells(spec)?;
    let level = Path::new(CONFINED).parent().unwrap_or(INSIDE.as_ref());
    mounts::mount(c"tmpfs", level, MountFlags::NODEV, c"mode=755")?;
    File::create(CONFINED)?;
    mounts::set_read_only(level, false)?;
    bring_loopback_up()?;
    parent.write_all(b".")?;
    parent.read(&mut [0]).map(drop)
}

fn await_step(child: &mut UnixStream) -> io::Result<()> {
    let mut mark = [0];
    child.read_exact(&mut mark)?;
    if mark == *b"." { Ok(()) } else { Err(io::Error::other(io::read_to_string(child)?)) }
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

/// A read-only mount does not stop `connect`. These rules allow it only where the view's own
/// sockets are: through an overlay, one from outside cannot be reached. `None` on older kernels.
fn socket_rules(spec: &Spec) -> Option<OwnedFd> {
    // Any set of rules forbids moving files between folders, unless it says otherwise.
    let handled = AccessFs::ResolveUnix | AccessFs::Refer;
    let rules =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(handled);
    let mut rules = rules.ok()?.create().ok()?;
    let own = spec.layers.iter().map(|layer| &*layer.path).chain([Path::new("/dev/shm")]);
    for (folder, access) in
        own.map(|it| (it, AccessFs::ResolveUnix)).chain([(Path::new("/"), AccessFs::Refer)])
    {
        rules = rules.add_rule(PathBeneath::new(PathFd::new(folder).ok()?, access)).ok()?;
    }
    rules.into()
}
