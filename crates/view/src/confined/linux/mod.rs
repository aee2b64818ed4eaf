//! Confinement on Linux.
//!
//! Landlock guards the content and the names of files. It lets through modes, owners, times,
//! attributes, signals and sockets, and cannot keep a folder's old entries while it takes new ones. So
//! a `filter` announces those calls, and a thread judges them. A program that means to can race that.

mod calls;
mod files;
mod filter;
mod landlock;
mod processes;
mod sockets;

use std::collections::HashSet;
use std::os::unix::net::UnixStream;
use std::{fs, io};

use calls::Check;
use files::Files;
use processes::Processes;
pub(super) use processes::end_all;
pub use processes::{adopt_orphans, end_all as end_descendants};
use sockets::Sockets;

use super::Rules;
use crate::linux::address::Reports;
use crate::linux::privileges::drop_privileges;
use crate::linux::tables;
use crate::linux::watch::{Verdict, Watcher};
use crate::{Inside, Servers, Unavailable};

pub(super) const REMEDY: &str = "a clone needs Linux 5.19 or later with Landlock and seccomp, and a state \
    folder on a local disk; gVisor and Docker Desktop's shared folders lack that";

/// Whether a level must be told the machine's ports as it starts.
pub(super) const LISTS_PORTS: bool = false;

/// Fails if no confinement can work here.
pub(super) fn ensure_means() -> Result<(), Unavailable> {
    let why = |_| Unavailable {
        why: "this kernel has no Landlock, or too old a one".into(),
        remedy: REMEDY.into(),
    };
    landlock::ruleset().map(drop).map_err(why)
}

/// Holds this thread, and all that it starts, to `rules`.
pub(super) fn confine(rules: &Rules, reports: UnixStream) -> io::Result<()> {
    adopt_orphans()?;
    let (files, processes) = (Files::new(rules), Processes::new(&rules.inside));
    let mut sockets = Sockets::new(rules, Reports::new(reports)?);
    let filter = filter::program(rules.is_online, files.gives_files());
    let watcher = Watcher::new(move |call| match calls::check_of(call.number) {
        Some(Check::File(check)) => files.judge(call, check),
        Some(Check::Process(check)) => processes.judge(call, check),
        Some(Check::Bind) => sockets.judge_bind(call, &files),
        Some(Check::Send) => sockets.judge(call, &files),
        None => Verdict::Return(libc::ENOSYS),
    })?;
    drop_privileges()?;
    landlock::restrict(rules).map_err(io::Error::other)?;
    watcher.watch(&filter)
}

/// Those of the processes in the inner levels.
pub(super) fn servers(inside: &Inside) -> Servers {
    let held = held_in(inside);
    if held.is_empty() {
        return Servers::default();
    }
    let (internet, local) = (tables::read(&["tcp", "tcp6"]), tables::read(&["unix"]));
    let listening =
        tables::sockets_in(&internet).filter(|it| it.is_listening && held.contains(&it.inode));
    let named = tables::named_in(&local).filter(|it| held.contains(&it.0) && it.1.starts_with('/'));
    Servers {
        ports: listening.map(|it| it.port).collect(),
        sockets: named.map(|it| it.1.into()).collect(),
    }
}

pub(super) fn listening() -> Vec<u16> {
    tables::machines_ports()
}

pub(super) fn program_at(inside: &Inside, ports: (u16, u16)) -> Option<Vec<String>> {
    let folders = Vec::from_iter(processes::in_inner_levels(inside).iter().map(|it| it.folder()));
    tables::program_of(&tables::read(&["tcp", "tcp6"]), ports, folders.iter().map(|it| &**it))
}

/// Differs after each start of the machine. A view is never synced, so a power cut can leave anything in it.
pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}

/// The inodes of the sockets that the processes in the inner levels have.
fn held_in(inside: &Inside) -> HashSet<u64> {
    processes::in_inner_levels(inside).iter().flat_map(|it| tables::held_by(&it.folder())).collect()
}
