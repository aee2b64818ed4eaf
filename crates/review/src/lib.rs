//! A plan as a person reads it.
//!
//! A [`Sheet`] has a plan's net changes as [`Row`]s, and the [`Concern`]s that deserve a look
//! first. The modules in [`forms`] write it out. In none of them can an agent's text hide or fake
//! anything.
//!
//! ```
//! use dryrun_plan::apply::Ports;
//! use dryrun_plan::tree::Disk;
//! use dryrun_plan::{ActionMap, Draft, Header, Plan, Staged, State};
//! use dryrun_review::{Rules, Secrets, Sheet, forms};
//!
//! let (checkout, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let project = State::new(state.path()).project(&checkout.path().canonicalize()?);
//! let nothing = ActionMap::default();
//! let mut draft = Draft::new(Staged::new(&project.root, &Disk, &nothing), 1, 1);
//! draft.write(&project.root.join(".env"), b"TOKEN=abc\n")?;
//! let mut plan = Plan::new(Header::new(Header::random_id(), &project.root, &Disk));
//! plan.actions = draft.finish("Set the token");
//!
//! let sheet = Sheet::new(Ports::default(), &project, &plan, None, &Rules::default())?;
//! let comment = forms::markdown(&sheet, Secrets::LeftOut);
//! assert!(comment.contains("Secrets files") && !comment.contains("abc"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alike;
mod commits;
mod concerns;
pub mod forms;
mod item;
mod line;
mod remarks;
mod rows;
mod secrets;
mod sheet;
mod syntax;

pub use alike::Alike;
pub use concerns::{Concern, Topic};
pub use item::{Body, Item, LIKE};
pub use line::{Cuts, Line, Span, Tone};
pub use remarks::{describe_standing, whole_text, with_fewer_paths};
pub use rows::Row;
pub use secrets::Secrets;
pub use sheet::{Rules, Sheet};
pub use syntax::{Language, Token};
