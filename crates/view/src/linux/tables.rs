//! The kernel's tables of sockets, and the processes that hold those.

use std::fs;
use std::path::Path;

const LISTENING: &str = "0A";

/// A line of a table of TCP or UDP sockets.
pub(crate) struct Socket {
    pub port: u16,
    pub peer_port: u16,
    pub is_listening: bool,
    pub inode: u64,
}

/// The tables with these names, for the network of this process.
pub(crate) fn read(names: &[&str]) -> String {
    names.iter().flat_map(|name| fs::read_to_string(format!("/proc/self/net/{name}"))).collect()
}

/// The TCP ports on which anything listens in the network of this process.
pub(crate) fn machines_ports() -> Vec<u16> {
    listening_in(&read(&["tcp", "tcp6"])).collect()
}

pub(crate) fn listening_in(tables: &str) -> impl Iterator<Item = u16> {
    sockets_in(tables).filter(|it| it.is_listening).map(|it| it.port)
}

pub(crate) fn sockets_in(tables: &str) -> impl Iterator<Item = Socket> {
    let port = |address: &str| u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok();
    tables.lines().filter_map(move |line| match Vec::from_iter(line.split_whitespace())[..] {
        [_, own, peer, state, _, _, _, _, _, inode, ..] => Some(Socket {
            port: port(own)?,
            peer_port: port(peer)?,
            is_listening: state == LISTENING,
            inode: inode.parse().ok()?,
        }),
        _ => None,
    })
}

/// The inode and the name of each Unix socket that has one. An abstract name starts with `@`.
pub(crate) fn named_in(table: &str) -> impl Iterator<Item = (u64, &str)> {
    table.lines().filter_map(|line| {
        let start = [" /", " @"].iter().filter_map(|it| line.find(it)).min()?;
        Some((line[..start].rsplit(' ').next()?.parse().ok()?, &line[start + 1..]))
    })
}

/// Their absolute paths.
pub(crate) fn paths_in(table: &str) -> impl Iterator<Item = &str> {
    named_in(table).map(|it| it.1).filter(|it| it.starts_with('/'))
}

/// The inodes of the sockets that are open in `process`, a folder of /proc.
pub(crate) fn held_by(process: &Path) -> impl Iterator<Item = u64> + use<> {
    fs::read_dir(process.join("fd")).into_iter().flatten().flatten().filter_map(|file| {
        let link = file.path().read_link().ok()?;
        link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    })
}

/// The command line of the one among `processes` that has the socket from the port `from` to `to`.
pub(crate) fn program_of<'p>(
    tables: &str,
    (from, to): (u16, u16),
    processes: impl DoubleEndedIterator<Item = &'p Path>,
) -> Option<Vec<String>> {
    let socket = sockets_in(tables).find(|it| (it.port, it.peer_port) == (from, to))?;
    // The newest is the likeliest.
    let owner = processes.rev().find(|process| held_by(process).any(|it| it == socket.inode))?;
    let words = fs::read(owner.join("cmdline")).ok().filter(|it| !it.is_empty())?;
    Some(String::from_utf8_lossy(&words).split_terminator('\0').map(String::from).collect())
}
