//! Where there are no namespaces, no view can be started, and its types have no values.

#![allow(missing_docs)]

use std::collections::BTreeSet;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use crate::{Servers, Spec, Unavailable, Unreached};

pub enum View {}
pub enum Confinement {}
pub enum Files {}
pub enum Folder {}
pub enum Network {}
#[derive(Clone, Copy)]
pub struct Stopper;

impl View {
    pub fn start(_: &Spec, _: impl FnOnce(&mut Command)) -> Result<Self, Unavailable> {
        Err(Unavailable {
            why: "a view needs Linux".into(),
            remedy: "run dryrun in a Linux virtual machine".into(),
        })
    }

    pub fn listener(&self) -> &UnixListener {
        match *self {}
    }

    pub fn confinement(&self) -> &Confinement {
        match *self {}
    }

    pub fn files(&self) -> &Files {
        match *self {}
    }

    pub fn stopper(&self) -> Stopper {
        match *self {}
    }

    pub fn command_listener(&self) -> &UnixListener {
        match *self {}
    }

    pub fn network(&self) -> &Arc<Network> {
        match *self {}
    }

    pub fn wait(&self) -> io::Result<ExitStatus> {
        match *self {}
    }
}

impl Confinement {
    pub fn send(&self, _: &UnixStream) -> io::Result<()> {
        match *self {}
    }

    pub fn receive(_: &UnixStream) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn confine(&self, _: &mut Command, _: &Path, _: bool) -> io::Result<()> {
        match *self {}
    }
}

impl Files {
    pub fn open(&self, _: &Path) -> io::Result<Folder> {
        match *self {}
    }

    pub fn forget_real_names(&self) -> io::Result<()> {
        match *self {}
    }
}

impl Folder {
    pub fn join(&self, _: impl AsRef<std::ffi::OsStr>) -> PathBuf {
        match *self {}
    }
}

impl Network {
    pub fn listener(&self) -> &TcpListener {
        match *self {}
    }

    pub fn servers(&self) -> Servers {
        match *self {}
    }

    pub fn machines_ports() -> Vec<u16> {
        Vec::new()
    }

    pub fn program_at(&self, _: SocketAddr) -> Option<Vec<String>> {
        match *self {}
    }

    pub fn take_unreached(&self) -> BTreeSet<Unreached> {
        match *self {}
    }
}

pub mod message {
    use std::os::fd::{BorrowedFd, OwnedFd};

    use super::{UnixStream, io};

    pub fn send(_: &UnixStream, _: &[u8], _: &[BorrowedFd]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn receive(_: &UnixStream, _: usize) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Stopper {
    pub fn stop(self) {}
}

pub fn serve_if_helper() {}

pub fn boot_id() -> String {
    String::new()
}

pub fn group() -> u32 {
    0
}

pub fn is_opaque(_: &Path) -> bool {
    false
}

pub fn hide(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn make_opaque(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn make_plain(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn mount_points() -> io::Result<Vec<PathBuf>> {
    Ok(Vec::new())
}
