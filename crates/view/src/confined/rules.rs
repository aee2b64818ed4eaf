//! What the processes of one level may do. Each system enforces that in its own way.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Made;
use crate::spec::raw;
use crate::{Inside, Launch, ProjectClone, Spec};

/// Programs name these whatever `TMPDIR` says.
const SHARED: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Those that take writes. A terminal's are among them.
pub(super) const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"];

/// All else can be read, and not changed. Paths are free of links.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Rules {
    /// Files and folders that can be changed.
    #[serde(with = "raw::list")]
    pub writable: Vec<PathBuf>,
    /// Folders whose files cannot be read, unless they are writable or `readable`.
    #[serde(with = "raw::list")]
    pub unreadable: Vec<PathBuf>,
    #[serde(with = "raw::list")]
    pub readable: Vec<PathBuf>,
    /// Folders that take new entries. Only those that were `made` from the clone can be changed.
    pub shared: Vec<PathBuf>,
    pub made: Made,
    pub inside: Inside,
    /// Whether it is the outer level.
    pub is_agent: bool,
    /// Unless it is, it reaches only its own servers, and the loopback's `port`.
    pub is_online: bool,
    pub port: u16,
    /// Those of the machine's servers, for a system that cannot tell them from its own as it goes.
    pub closed_ports: Vec<u16>,
}

impl Rules {
    pub fn new(clone: &ProjectClone, spec: &Spec, launch: Launch, port: u16) -> Self {
        let is_agent = matches!(launch, Launch::Agent | Launch::AgentOffline);
        let own = clone.own_folders().into_iter().map(|it| clone.paths().of(it));
        let state = spec.own_state.iter().filter(|_| is_agent).chain(&spec.shared_state).cloned();
        let notes = clone.notes().to_owned();
        let unreadable =
            Vec::from_iter(clone.copied_folders().chain(&spec.hidden).chain([&notes]).cloned());
        // What can be read in a folder can be read in all below it, on Linux.
        let is_free = |folder: &PathBuf| !unreadable.iter().any(|it| it.starts_with(folder));
        let program = std::env::current_exe().and_then(|it| it.canonicalize());
        Self {
            writable: own.chain(state).collect(),
            readable: program.into_iter().chain([clone.paths().prefix().into()]).collect(),
            shared: SHARED.iter().flat_map(std::fs::canonicalize).filter(is_free).collect(),
            unreadable,
            made: Made::in_notes(&notes),
            inside: clone.inside(),
            is_agent,
            is_online: matches!(launch, Launch::Online | Launch::Agent),
            port,
            closed_ports: Vec::new(),
        }
    }

    /// Whether a level under these can run a command that is to be under the `other`.
    pub fn are_as_strict_as(&self, other: &Self) -> bool {
        self.is_online == other.is_online
            && other.closed_ports.iter().all(|it| self.closed_ports.contains(it))
    }

    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|it| path.starts_with(it))
    }
}
