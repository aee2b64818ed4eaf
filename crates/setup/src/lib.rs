//! Puts the hook into a client's settings, takes it out again, and proves that it fires.
//!
//! ```
//! use agent_dryrun::Client;
//! use dryrun_setup::{Places, Scope, install, uninstall};
//!
//! let project = tempfile::tempdir()?;
//! let places = Places::new(project.path(), "/opt/bin/dryrun", |_| None);
//!
//! assert!(install(&places, Client::Gemini, Scope::Project)?.is_changed);
//! assert!(!install(&places, Client::Gemini, Scope::Project)?.is_changed);
//! assert!(uninstall(&places, Client::Gemini, Scope::Project)?.is_changed);
//! assert!(!project.path().join(".gemini").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod doctor;
mod file;
mod git;
mod install;
mod places;
mod settings;
mod switch;

use std::io;
use std::path::PathBuf;

pub use install::{Done, install, installed_in, uninstall};
pub use places::{Places, Scope};
pub use switch::Switch;

/// Why the hook could not be put in or taken out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A settings file is not what its client expects. Nothing has changed.
    #[error("{} cannot be used: {why}", path.display())]
    Broken {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// A commit would hand this machine's hook to everyone else. Nothing has changed.
    #[error("git tracks {}, so the hook would block everyone who shares it", .0.display())]
    Tracked(PathBuf),
    /// The user's settings cannot be found.
    #[error("there are no user settings: HOME is not set")]
    NoHome,
    /// A file could not be read or written, or git failed.
    #[error("cannot {verb} {}", path.display())]
    Io {
        /// What was tried.
        verb: &'static str,
        /// On what.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
}

fn cannot(verb: &'static str, path: &std::path::Path) -> impl FnOnce(io::Error) -> Error {
    let path = path.to_owned();
    move |source| Error::Io { verb, path, source }
}
