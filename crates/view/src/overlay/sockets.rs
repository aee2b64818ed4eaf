//! The machine's own sockets, which an overlay hides. Each is mounted again for whoever may use it.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::mounts::Ready;
use super::ssh;
use crate::linux::tables::paths_in;
use crate::{Launch, Spec};

/// gpg-agent has a second socket, on which it signs and decrypts, and changes no key.
const RESTRICTED_GPG_AGENT: &str = "S.gpg-agent.extra";

/// More than a desktop has.
const MAX_SOCKETS: usize = 256;

/// What is found before the view covers it.
pub(super) struct Sockets {
    pub hidden: HashSet<PathBuf>,
    /// The mounts for the outer level, and the same for commands with the network.
    pub all: [Vec<Ready>; 2],
    /// Those for offline commands.
    pub for_signing: Vec<Ready>,
    pub ssh_agent: Option<ssh::Agent>,
}

impl Sockets {
    /// `table` is the kernel's list of the machine's Unix sockets.
    pub fn find(spec: &Spec, table: &str) -> Self {
        let ssh_agent =
            std::env::var_os(crate::ssh_agent::VARIABLE).and_then(|it| socket_at(it.as_ref()));
        let listed = BTreeSet::from_iter(paths_in(table))
            .into_iter()
            .filter_map(|it| socket_at(it.as_ref()));
        let sockets = BTreeSet::from_iter(listed.chain(ssh_agent.clone()));

        let is_hidden = |path: &&PathBuf| {
            let mut kept = spec.own_state.iter().chain(&spec.shared_state).chain(&spec.hidden);
            spec.layers.iter().any(|it| path.starts_with(&it.path))
                && !kept.any(|it| path.starts_with(it))
        };
        // A mount in the project would keep its folder from being removed.
        let project = spec.layers.iter().filter(|it| spec.folder.starts_with(&it.path));
        let project = project.map(|it| &it.path).max_by_key(|it| it.components().count());
        let is_shown = |path: &&PathBuf| {
            spec.launch != Launch::Offline && project.is_none_or(|it| !path.starts_with(it))
        };
        let shown = || sockets.iter().filter(is_hidden).filter(is_shown).take(MAX_SOCKETS);
        let restricted = sockets.iter().filter(|it| it.ends_with(RESTRICTED_GPG_AGENT));
        Self {
            all: [(); 2].map(|()| shown().flat_map(|it| Ready::read_only(it, it)).collect()),
            for_signing: restricted
                .flat_map(|it| Ready::read_only(it, &it.with_extension("")))
                .collect(),
            hidden: sockets.iter().filter(is_hidden).cloned().collect(),
            ssh_agent: ssh_agent.and_then(|it| ssh::Agent::at(it).ok()),
        }
    }

    /// The device and the inode of each that offline commands may use.
    pub fn permitted(&self) -> Vec<(u64, u64)> {
        let files = self.for_signing.iter().flat_map(|it| rustix::fs::fstat(it.file()));
        files.map(|it| (it.st_dev, it.st_ino)).collect()
    }

    /// Makes the stand-in for the ssh-agent, once the view has a place for that.
    pub fn add_ssh_agent(&mut self) -> io::Result<()> {
        if let Some(agent) = &mut self.ssh_agent {
            self.for_signing.push(agent.listen()?);
        }
        Ok(())
    }
}

/// A socket that has gone since, or that the view no longer has, is no reason to fail.
pub(super) fn attach(sockets: Vec<Ready>) {
    for socket in sockets {
        let _ = socket.attach();
    }
}

fn socket_at(path: &Path) -> Option<PathBuf> {
    fs::metadata(path).ok().filter(|it| it.file_type().is_socket())?;
    path.canonicalize().ok()
}
