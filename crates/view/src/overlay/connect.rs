//! Keeping offline commands from the machine's sockets, and telling what they have tried to reach.
//!
//! Neither a read-only mount nor a network namespace stops a connection to a socket file. But each
//! mount that takes writes is the view's own, and through an overlay no real socket can be reached.
//!
//! Landlock could do this since Linux 7.1, but would hide one command's processes from the next one's `lsof`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::StatVfsMountFlags;

use crate::linux::address::{Address, Reports};
use crate::linux::tables;
use crate::linux::watch::SystemCall;
use crate::reports::is_loopback;

/// The machine's ports are listed at most once in this long.
const FRESH: Duration = Duration::from_secs(1);

pub(super) struct Connections {
    /// The inode of the offline commands' network namespace.
    pub network: u64,
    /// The real sockets that an overlay hides.
    pub hidden: HashSet<PathBuf>,
    /// Those that offline commands may use, by device and inode.
    pub permitted: Vec<(u64, u64)>,
    pub reports: Reports,
    /// Those on which the machine's own servers listen.
    pub ports: Option<(Vec<u16>, Instant)>,
}

impl Connections {
    pub fn allow(&mut self, call: &SystemCall) -> bool {
        let checked = Address::all_of(call).and_then(|addresses| {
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

    fn allow_address(&mut self, call: &SystemCall, address: &Address) -> io::Result<bool> {
        if call.process().join("ns/net").metadata()?.ino() != self.network {
            return Ok(true);
        }
        match address {
            Address::Path(name) => {
                let path = call.path(libc::AT_FDCWD, name);
                let (Ok(mount), Ok(file)) = (rustix::fs::statvfs(&path), path.metadata()) else {
                    return Ok(true);
                };
                if self.permitted.contains(&(file.dev(), file.ino())) {
                    return Ok(true);
                }
                let is_real = mount.f_flag.contains(StatVfsMountFlags::RDONLY);
                if is_real || self.hidden.contains(Path::new(OsStr::from_bytes(name))) {
                    self.reports.socket(name);
                }
                return Ok(!is_real);
            }
            Address::Internet(it)
                if it.port() == 53 || !is_loopback(it.ip()) || self.machine_has(it.port()) =>
            {
                self.reports.address(*it)
            }
            _ => {}
        }
        Ok(true)
    }

    fn machine_has(&mut self, port: u16) -> bool {
        if self.ports.as_ref().is_none_or(|(_, at)| at.elapsed() > FRESH) {
            self.ports = Some((tables::machines_ports(), Instant::now()));
        }
        self.ports.as_ref().is_some_and(|(ports, _)| ports.contains(&port))
    }
}

/// Whether the caller has a filter beside this process's, as an offline command does.
fn has_second_filter(call: &SystemCall) -> bool {
    let filters = |process: &Path| {
        let status = std::fs::read_to_string(process.join("status")).ok()?;
        status.lines().find(|it| it.starts_with("Seccomp_filters:")).map(String::from)
    };
    filters(&call.process()) != filters("/proc/self".as_ref())
}
