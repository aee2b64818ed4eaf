//! A copy-on-write view of some folders, each at its own path, with the rest of the machine
//! read-only. It needs Linux with user namespaces, and no root, container or copy.
//!
//! ```no_run
//! use dryrun_view::{Launch, Layer, Spec, View};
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
//! View::start(&spec, |_| {})?.wait()?;
//! assert!(layer.path.join("src").exists() && layer.upper().join("src").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A view has two levels. An agent runs in the outer one, with the network and its own state.
//! Commands run in the inner one, which [`Confinement`] enters.

#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod platform;
#[cfg(not(target_os = "linux"))]
#[path = "elsewhere.rs"]
mod platform;
mod spec;

pub use platform::{
    Confinement, Files, Folder, Network, Stopper, View, boot_id, group, hide, is_opaque,
    make_opaque, make_plain, message, mount_points, serve_if_helper,
};
pub use spec::{Launch, Layer, Servers, Spec, Unreached, remove_store};

/// Exists inside every view, and nowhere else.
pub const INSIDE: &str = "/dev/dryrun";
/// This program, inside a view.
pub const PROGRAM: &str = "/dev/dryrun/dryrun";
/// This program again, under the name of a shell.
pub const STAND_IN: &str = "/dev/dryrun/bash";
/// Holds the real [`Spec::shells`].
pub const SHELLS: &str = "/dev/dryrun/shells";
/// Leads to [`View::command_listener`], from both levels.
pub const COMMAND_SOCKET: &str = "/dev/dryrun/shared/socket";
/// A folder that each level has its own of.
pub const LEVEL: &str = "/dev/dryrun/level";
/// Leads to [`View::listener`]. It exists in the outer level only.
pub const SOCKET: &str = "/dev/dryrun/level/socket";
/// Exists in the inner level only.
pub const CONFINED: &str = "/dev/dryrun/level/confined";

/// No view can be had here.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{why}")]
pub struct Unavailable {
    /// What failed.
    pub why: String,
    /// What would make it work.
    pub remedy: String,
}
