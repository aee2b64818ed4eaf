//! The offline commands' own network, as the view's owner sees it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use crate::linux::tables::{self, listening_in, paths_in};
use crate::{Network, Servers, Unreached, reports};

/// It has only a loopback.
pub(super) struct Namespace {
    listener: TcpListener,
    /// The view's /proc.
    processes: OwnedFd,
    reports: UnixStream,
    /// The kernel's tables of its sockets.
    tables: Mutex<Vec<File>>,
}

impl Namespace {
    pub fn take_from(mut files: impl Iterator<Item = OwnedFd>) -> Option<Self> {
        let (listener, processes) = (files.next()?.into(), files.next()?);
        let reports = UnixStream::from(files.next()?);
        reports.set_nonblocking(true).ok()?;
        let tables = Mutex::new(files.map(File::from).collect());
        Some(Self { listener, processes, reports, tables })
    }

    fn read_tables(&self) -> String {
        let tables = crate::lock(&self.tables);
        let read = |mut table: &File| table.rewind().and_then(|()| io::read_to_string(table));
        tables.iter().flat_map(read).collect()
    }
}

impl Network for Namespace {
    fn listener(&self) -> &TcpListener {
        &self.listener
    }

    fn servers(&self) -> Servers {
        let (tables, own) =
            (self.read_tables(), self.listener.local_addr().map(|it| it.port()).ok());
        Servers {
            ports: listening_in(&tables).filter(|port| Some(*port) != own).collect(),
            sockets: paths_in(&tables).map(Into::into).collect(),
        }
    }

    fn machines_ports(&self) -> Vec<u16> {
        tables::machines_ports()
    }

    fn program_at(&self, peer: SocketAddr) -> Option<Vec<String>> {
        let (tables, own) = (self.read_tables(), self.listener.local_addr().ok()?.port());
        let processes =
            fs::read_dir(format!("/proc/self/fd/{}", self.processes.as_raw_fd())).ok()?;
        let processes = Vec::from_iter(processes.flatten().map(|it| it.path()));
        tables::program_of(&tables, (peer.port(), own), processes.iter().map(|it| &**it))
    }

    fn take_unreached(&self) -> BTreeSet<Unreached> {
        reports::take(&self.reports, self)
    }
}
