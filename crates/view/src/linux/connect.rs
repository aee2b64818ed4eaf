//! Keeping offline commands from the machine's sockets, and telling what they have tried to reach.
//!
//! Neither a read-only mount nor a network namespace stops a connection to a socket file. But each
//! mount that takes writes is the view's own, and through an overlay no real socket can be reached.
//!
//! Landlock could do this since Linux 7.1, but would hide one command's processes from the next one's `lsof`.

use std::collections::HashSet;
use std::io::{self, ErrorKind, Write};
use std::mem::offset_of;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::StatVfsMountFlags;

use super::network::Network;
use super::watch::SystemCall;
use crate::Unreached;

/// The C library asks these on any look-up of a user or a host, and does without them.
const ROUTINE: [&str; 4] = ["/run/systemd/", "/nscd/", "/sss/", "/avahi-daemon/"];

/// The machine's ports are listed at most once in this long.
const FRESH: Duration = Duration::from_secs(1);

/// The same attempt is told of again after this long, since it may be another command's.
const QUIET: Duration = Duration::from_millis(200);

pub(super) struct Connections {
    /// The inode of the offline commands' network namespace.
    network: u64,
    /// The real sockets that an overlay hides.
    hidden: HashSet<PathBuf>,
    /// Those that offline commands may use, by device and inode.
    permitted: Vec<(u64, u64)>,
    reports: UnixStream,
    last: Option<(Unreached, Instant)>,
    /// Those on which the machine's own servers listen.
    ports: Option<(Vec<u16>, Instant)>,
}

impl Connections {
    pub fn new(
        network: u64,
        hidden: HashSet<PathBuf>,
        permitted: Vec<(u64, u64)>,
        reports: UnixStream,
    ) -> io::Result<Self> {
        reports.set_nonblocking(true)?;
        Ok(Self { network, hidden, permitted, reports, last: None, ports: None })
    }

    pub fn allow(&mut self, call: &SystemCall) -> bool {
        let checked = addresses(call).and_then(|addresses| {
            addresses.iter().try_fold(true, |all, it| Ok(self.allow_address(call, it)? && all))
        });
        match checked {
            Ok(is_allowed) => is_allowed,
            // A program that holds keys lets nobody look at it.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => !has_second_filter(call),
            // The kernel will find the same mistake.
            Err(_) => true,
        }
    }

    fn allow_address(&mut self, call: &SystemCall, address: &[u8]) -> io::Result<bool> {
        let Some((family, rest)) = address.split_first_chunk() else { return Ok(true) };
        let is_offline =
            || call.process().join("ns/net").metadata().map(|it| it.ino() == self.network);
        match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_UNIX if rest.first().is_some_and(|it| *it != 0) && is_offline()? => {
                let path = call.path(libc::AT_FDCWD, rest);
                let (Ok(mount), Ok(file)) = (rustix::fs::statvfs(&path), path.metadata()) else {
                    return Ok(true);
                };
                if self.permitted.contains(&(file.dev(), file.ino())) {
                    return Ok(true);
                }
                let is_real = mount.f_flag.contains(StatVfsMountFlags::RDONLY);
                let name =
                    String::from_utf8_lossy(rest.split(|it| *it == 0).next().unwrap_or(rest));
                if (is_real || self.hidden.contains(Path::new(&*name)))
                    && !ROUTINE.iter().any(|it| name.contains(it))
                {
                    self.report(Unreached::Socket(name.into()));
                }
                Ok(!is_real)
            }
            family => {
                // The C library tries port 0, to sort a name's addresses.
                if let Some(address) = internet_address(family, rest).filter(|it| it.port() != 0)
                    && is_offline()?
                    && (address.port() == 53
                        || !is_loopback(address.ip())
                        || self.machine_has(address.port()))
                {
                    let is_look_up = address.port() == 53;
                    self.report(if is_look_up {
                        Unreached::Names
                    } else {
                        Unreached::Address(address)
                    });
                }
                Ok(true)
            }
        }
    }

    fn machine_has(&mut self, port: u16) -> bool {
        if self.ports.as_ref().is_none_or(|(_, at)| at.elapsed() > FRESH) {
            self.ports = Some((Network::machines_ports(), Instant::now()));
        }
        self.ports.as_ref().is_some_and(|(ports, _)| ports.contains(&port))
    }

    /// If nobody reads them, the later ones are dropped.
    fn report(&mut self, attempt: Unreached) {
        if self.last.as_ref().is_none_or(|(last, at)| *last != attempt || at.elapsed() > QUIET) {
            let line = serde_json::to_string(&attempt).unwrap_or_default() + "\n";
            let _ = self.reports.write(line.as_bytes());
            self.last = Some((attempt, Instant::now()));
        }
    }
}

pub(super) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback() || address.is_unspecified()
}

/// Whether the caller has a filter beside this process's, as an offline command does.
fn has_second_filter(call: &SystemCall) -> bool {
    let filters = |process: &Path| {
        let status = std::fs::read_to_string(process.join("status")).ok()?;
        status.lines().find(|it| it.starts_with("Seccomp_filters:")).map(String::from)
    };
    filters(&call.process()) != filters("/proc/self".as_ref())
}

/// The bytes of each address that `call` names.
fn addresses(call: &SystemCall) -> io::Result<Vec<Vec<u8>>> {
    let read = |at: u64, length: u64| {
        let length = if at == 0 { 0 } else { length as u32 as usize };
        let mut bytes = vec![0; length.min(size_of::<libc::sockaddr_storage>())];
        call.read(at, &mut bytes).map(|()| bytes)
    };
    let of_message = |at: u64| {
        let (mut name, mut length) = ([0; 8], [0; 4]);
        call.read(at, &mut name)?;
        if name != [0; 8] {
            call.read(at + offset_of!(libc::msghdr, msg_namelen) as u64, &mut length)?;
        }
        read(u64::from_ne_bytes(name), u32::from_ne_bytes(length).into())
    };
    let [_, second, third, _, fifth, sixth] = call.arguments;
    match call.number {
        libc::SYS_connect => Ok(vec![read(second, third)?]),
        libc::SYS_sendto => Ok(vec![read(fifth, sixth)?]),
        libc::SYS_sendmsg => Ok(vec![of_message(second)?]),
        _ => (0..u64::from(third as u32).min(libc::UIO_MAXIOV as u64))
            .map(|index| of_message(second + index * size_of::<libc::mmsghdr>() as u64))
            .collect(),
    }
}

/// `bytes` are what follows the family.
fn internet_address(family: i32, bytes: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = bytes.split_first_chunk()?;
    let host = match family {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(host, u16::from_be_bytes(*port)))
}
