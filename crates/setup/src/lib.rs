//! Puts the hook into a client's settings, takes it out again, and proves that it fires.
//!
//! ```
//! use dryrun_clients::Client;
//! use dryrun_clients::host::{Places, Scope};
//! use dryrun_setup::{install, uninstall};
//!
//! let project = tempfile::tempdir()?;
//! let places = Places::new(project.path(), "/opt/bin/dryrun", Default::default());
//!
//! for client in Client::ALL {
//!     assert!(install(&places, client, Scope::Project)?.is_changed);
//!     assert!(!install(&places, client, Scope::Project)?.is_changed);
//!     assert!(uninstall(&places, client, Scope::Project)?.is_changed);
//! }
//! assert_eq!(project.path().read_dir()?.count(), 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod doctor;
mod git;
mod install;
mod switch;

pub use install::{Done, install, installed_in, uninstall};
pub use switch::Switch;
