//! A view of some folders that takes their writes, with the rest of the machine read-only. It needs
//! no root and no container, and is of one of two kinds:
//!
//! - an overlay, at the folders' own paths, which needs Linux with user namespaces;
//! - a [clone](ProjectClone) at another path, confined by Landlock or by Seatbelt.
//!
//! ```no_run
//! use dryrun_view::{Launch, Layer, Site, Spec};
//!
//! // First thing in `main`: a view is set up by this same program, started again.
//! dryrun_view::serve_if_helper();
//!
//! let layer = Layer { path: "/work/project".into(), store: "/var/tmp/changes".into() };
//! let spec = Spec {
//!     layers: vec![layer.clone()],
//!     folder: layer.path.clone(),
//!     launch: Launch::Offline,
//!     command: vec!["rm".into(), "-r".into(), "src".into()],
//!     ..Spec::default()
//! };
//! Site::Overlay.start(&spec, |_| {})?.wait()?;
//! assert!(layer.path.join("src").exists() && layer.upper().join("src").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A view has two levels. An agent runs in the outer one, with the network and its own state.
//! Commands run in the inner one, which [`Confinement`] enters.

mod clone;
mod confined;
mod helper;
mod inside;
#[cfg(target_os = "linux")]
mod linux;
mod listener;
pub mod message;
mod name_services;
#[cfg(target_os = "linux")]
mod overlay;
mod reports;
mod signals;
mod site;
mod spec;
mod ssh_agent;
mod upper;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use clone::{
    Advice, Cache, Clones, Kept, Paths, ProjectClone, Shape, Sharing, Stamp, naming_the_clone,
};
pub use confined::{adopt_orphans, boot_id, end_descendants, try_confinement};
pub use helper::serve_if_helper;
pub use inside::Inside;
pub use listener::Listener;
pub use name_services::use_only_built_in_name_services;
#[cfg(target_os = "linux")]
pub use overlay::ensure_mountable;
pub use site::{Confinement, Kind, Site};
pub use spec::{Launch, Layer, Servers, Spec, Unreached, remove_store};

/// A view that has been started. Its processes end with its command.
pub trait View: Send + Sync {
    /// Takes the connections that the outer level makes to [`Inside::socket`].
    fn listener(&self) -> &Listener;

    /// Takes those to [`Inside::command_socket`], which any command can make.
    fn command_listener(&self) -> &Listener;

    /// The network of the commands that are offline.
    fn network(&self) -> Arc<dyn Network>;

    /// Sends a process of the outer level its [way into the inner](Confinement::receive).
    fn admit(&self, socket: &UnixStream, is_online: bool) -> io::Result<()>;

    /// `program`, to run in the inner level in the view's `folder`. It can also once the view's own
    /// command has ended.
    fn command(&self, program: &str, folder: &Path, is_online: bool) -> io::Result<Command>;

    /// Opens the view's `folder`. No link is followed, so nothing outside the view is reached.
    fn open(&self, folder: &Path) -> io::Result<Folder>;

    /// Has it look up each real name again that no process is using.
    fn forget_real_names(&self) -> io::Result<()> {
        Ok(())
    }

    /// Kills everything in it. This is good until [`Self::wait`] returns.
    fn stop(&self);

    /// Waits until the command has ended, and all that it started with it. That closes the listeners.
    fn wait(&self) -> io::Result<ExitStatus>;
}

/// What a view's offline commands can reach: their own servers, and one listener.
pub trait Network: Send + Sync {
    /// The only way out, on the loopback.
    fn listener(&self) -> &TcpListener;

    /// Where the commands' own servers listen.
    fn servers(&self) -> Servers;

    /// The TCP ports on which the machine's own servers listen.
    fn machines_ports(&self) -> Vec<u16>;

    /// The command line of a process that has connected to the listener from `peer`.
    fn program_at(&self, peer: SocketAddr) -> Option<Vec<String>>;

    /// What commands have tried to reach beyond this, since the last time that this was asked.
    fn take_unreached(&self) -> BTreeSet<Unreached>;
}

/// An open folder of a view. What is written in it lands in the view, as a command's writes do.
pub struct Folder {
    path: PathBuf,
    _handle: Option<OwnedFd>,
}

impl Folder {
    /// A path to the entry `name`, for as long as this is open.
    pub fn join(&self, name: impl AsRef<OsStr>) -> PathBuf {
        self.path.join(name.as_ref())
    }
}

/// No view can be had here.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{why}")]
pub struct Unavailable {
    /// What failed.
    pub why: String,
    /// What would make it work.
    pub remedy: String,
}

/// Fails, since there are no overlays here.
#[cfg(not(target_os = "linux"))]
pub fn ensure_mountable(_: &Path) -> Result<(), Unavailable> {
    Err(Unavailable { why: "an overlay needs Linux".into(), remedy: "take a clone".into() })
}

/// Whether an overlay can copy `path` up. A user namespace knows only one user and one group.
pub fn can_be_copied_up(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    own.0 == 0 || path.metadata().is_ok_and(|it| (it.uid(), it.gid()) == own)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
