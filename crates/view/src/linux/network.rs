//! The offline commands' own network, as the view's owner sees it.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::connect::is_loopback;
use super::sockets::paths_in;
use crate::{Servers, Unreached};

const LISTENING: &str = "0A";

/// The network of a view's offline commands, which has only a loopback.
#[derive(Debug)]
pub struct Network {
    listener: TcpListener,
    /// The view's /proc.
    processes: OwnedFd,
    reports: UnixStream,
    /// The kernel's tables of its sockets.
    tables: Mutex<Vec<File>>,
}

/// A line of a table of TCP sockets.
struct Socket<'a> {
    port: u16,
    peer_port: u16,
    state: &'a str,
    inode: &'a str,
}

impl Network {
    pub(super) fn take_from(mut files: impl Iterator<Item = OwnedFd>) -> Option<Self> {
        let (listener, processes) = (files.next()?.into(), files.next()?);
        let reports = UnixStream::from(files.next()?);
        reports.set_nonblocking(true).ok()?;
        Some(Self {
            listener,
            processes,
            reports,
            tables: Mutex::new(files.map(File::from).collect()),
        })
    }

    /// Takes the connections to one port of every loopback address. It is the only way out.
    pub fn listener(&self) -> &TcpListener {
        &self.listener
    }

    /// Where the commands' own servers listen.
    pub fn servers(&self) -> Servers {
        let (tables, own) =
            (self.read_tables(), self.listener.local_addr().map(|it| it.port()).ok());
        Servers {
            ports: listening_in(&tables).filter(|port| Some(*port) != own).collect(),
            sockets: paths_in(&tables).map(Into::into).collect(),
        }
    }

    /// The TCP ports on which the machine's own servers listen.
    pub fn machines_ports() -> Vec<u16> {
        let tables =
            ["/proc/self/net/tcp", "/proc/self/net/tcp6"].into_iter().flat_map(fs::read_to_string);
        listening_in(&tables.collect::<String>()).collect()
    }

    /// The command line of a process that has connected to the listener from `peer`.
    pub fn program_at(&self, peer: SocketAddr) -> Option<Vec<String>> {
        let (tables, own) = (self.read_tables(), self.listener.local_addr().ok()?.port());
        let socket =
            sockets_in(&tables).find(|it| (it.port, it.peer_port) == (peer.port(), own))?;
        let link = PathBuf::from(format!("socket:[{}]", socket.inode));
        let processes =
            fs::read_dir(format!("/proc/self/fd/{}", self.processes.as_raw_fd())).ok()?;
        let processes = Vec::from_iter(processes.flatten().map(|it| it.path()));
        // The newest is the likeliest.
        let owner = processes.iter().rev().find(|process| {
            let mut files = fs::read_dir(process.join("fd")).into_iter().flatten().flatten();
            files.any(|it| it.path().read_link().is_ok_and(|it| it == link))
        })?;
        let words = fs::read(owner.join("cmdline")).ok().filter(|it| !it.is_empty())?;
        Some(String::from_utf8_lossy(&words).split_terminator('\0').map(String::from).collect())
    }

    /// What commands have tried to reach beyond this network, since the last time that this was asked.
    pub fn take_unreached(&self) -> BTreeSet<Unreached> {
        let mut lines = Vec::new();
        let _ = (&self.reports).read_to_end(&mut lines);
        let mut attempts =
            BTreeSet::from_iter(lines.split(|it| *it == b'\n').flat_map(serde_json::from_slice));
        let own = LazyCell::new(|| self.servers());
        attempts.retain(|attempt| match attempt {
            Unreached::Address(it) => !(is_loopback(it.ip()) && own.ports.contains(&it.port())),
            Unreached::Socket(path) => !own.sockets.iter().any(|it| it == path),
            Unreached::Names => true,
        });
        attempts
    }

    fn read_tables(&self) -> String {
        let tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        let read = |mut table: &File| table.rewind().and_then(|()| io::read_to_string(table));
        tables.iter().flat_map(read).collect()
    }
}

pub(super) fn listening_in(tables: &str) -> impl Iterator<Item = u16> {
    sockets_in(tables).filter(|it| it.state == LISTENING).map(|it| it.port)
}

fn sockets_in(tables: &str) -> impl Iterator<Item = Socket<'_>> {
    let port = |address: &str| u16::from_str_radix(address.rsplit(':').next()?, 16).ok();
    tables.lines().filter_map(move |line| match Vec::from_iter(line.split_whitespace())[..] {
        [_, own, peer, state, _, _, _, _, _, inode, ..] => {
            Some(Socket { port: port(own)?, peer_port: port(peer)?, state, inode })
        }
        _ => None,
    })
}
