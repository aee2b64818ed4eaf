//! What a view is made of.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// A view, and what runs in it. Paths are absolute and free of links.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    /// The folders that take writes. A clone has its own.
    pub layers: Vec<Layer>,
    /// The folders among those that stay read-only if they take no overlay.
    #[serde(with = "raw::list")]
    pub dispensable: Vec<PathBuf>,
    /// Changes from another view, each shown under the layer of its folder and left as it is. Such
    /// a store cannot be inside that folder.
    pub beneath: Vec<Layer>,
    /// Folders whose files cannot be read.
    #[serde(with = "raw::list")]
    pub hidden: Vec<PathBuf>,
    /// Files and folders that the outer level really writes to, and that the inner only reads.
    #[serde(with = "raw::list")]
    pub own_state: Vec<PathBuf>,
    /// Folders that both levels really write to.
    #[serde(with = "raw::list")]
    pub shared_state: Vec<PathBuf>,
    /// Shells in whose place the outer level has this program. Only an overlay can do that.
    #[serde(with = "raw::list")]
    pub shells: Vec<PathBuf>,
    /// Files that only the inner level has, each with its text: in [its folder](crate::Inside::level)
    /// or, in an overlay, in the place of a real one.
    pub inner_files: Vec<(PathBuf, String)>,
    /// Whether the servers of offline commands can be reached on the machine's loopback.
    pub publishes_ports: bool,
    /// Whether a clone's changes are to reach its layers, even if this process is killed.
    pub keeps_changes: bool,
    /// Whether standard input is a terminal that was opened for this view, and is to control it.
    pub has_own_terminal: bool,
    /// A line for standard error, once the view is known to work and before its command starts.
    pub greeting: Option<String>,
    /// The working folder.
    #[serde(with = "raw")]
    pub folder: PathBuf,
    /// Where the command runs.
    pub launch: Launch,
    /// The program and its arguments. With none, the view is only mounted.
    pub command: Vec<OsString>,
}

/// Where a view's own command runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Launch {
    /// In the inner level, with only its own loopback and its own sockets.
    #[default]
    Offline,
    /// In the inner level, with the network.
    Online,
    /// In the outer level.
    Agent,
    /// In the outer level, but with no network at all.
    AgentOffline,
}

/// The servers that offline commands have started.
#[derive(Clone, Debug, Default)]
pub struct Servers {
    /// Their TCP ports.
    pub ports: Vec<u16>,
    /// Their Unix sockets.
    pub sockets: Vec<PathBuf>,
}

/// What an offline command has tried to reach.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unreached {
    /// A name server.
    Names,
    /// Another host, or a server of this machine.
    Address(SocketAddr),
    /// A socket of this machine.
    Socket(String),
}

impl fmt::Display for Unreached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Names => f.write_str("a name server"),
            Self::Address(address) => address.fmt(f),
            Self::Socket(path) => write!(f, "the socket {path}"),
        }
    }
}

/// A folder whose changes go to a store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer {
    /// The folder.
    #[serde(with = "raw")]
    pub path: PathBuf,
    /// A folder that only one view uses at a time.
    #[serde(with = "raw")]
    pub store: PathBuf,
}

impl Layer {
    /// Where the changes are, with a mark for each name that [is deleted](crate::Kind::is_deleted) and
    /// each folder that [hides](crate::Kind::is_opaque) what was in it.
    pub fn upper(&self) -> PathBuf {
        self.store.join("upper")
    }

    /// This layer and, if there are mounts below its folder, those that fill it in.
    pub fn parts(&self) -> Vec<Self> {
        let (pieces, mut parts) = (self.store.join("pieces"), vec![self.clone()]);
        let mut pending = vec![PathBuf::new()];
        while let Some(name) = pending.pop() {
            let store = pieces.join(&name);
            if store.join("work/work").exists() {
                parts.push(Self { path: self.path.join(name), store });
            } else {
                pending.extend(
                    fs::read_dir(store)
                        .into_iter()
                        .flatten()
                        .flatten()
                        .map(|it| name.join(it.file_name())),
                );
            }
        }
        parts
    }
}

/// Removes a folder that holds stores, whatever the modes inside it.
pub fn remove_store(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            return Ok(());
        }
        let mut closed = vec![folder.to_owned()];
        while let Some(folder) = closed.pop() {
            fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            let entries = fs::read_dir(&folder)?.flatten();
            closed.extend(
                entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path()),
            );
        }
        fs::remove_dir_all(folder)
    })
}

/// Serde refuses a path that is not UTF-8, but takes the same bytes as an `OsString`.
pub(crate) mod raw {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(Into::into)
    }

    pub mod list {
        use super::*;

        pub fn serialize<S: Serializer>(
            paths: &[PathBuf],
            serializer: S,
        ) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(paths.iter().map(|path| path.as_os_str()))
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(
            deserializer: D,
        ) -> Result<Vec<PathBuf>, D::Error> {
            Ok(Vec::<OsString>::deserialize(deserializer)?.into_iter().map(Into::into).collect())
        }
    }
}
