//! Plans of held changes: record them, apply them exactly, undo them.
//!
//! A [`Draft`] works out one call's [`Action`]s on the [`Staged`] tree, which is the disk plus the
//! plan so far. A [`record::Recorder`] adds them to a [`Plan`]. The [`apply`] module carries a plan
//! out and takes it back, with a [`journal`]. Nothing here knows an agent or shell syntax.
//!
//! ```
//! use dryrun_plan::apply::{Apply, Options, Ports, Undo};
//! use dryrun_plan::tree::Disk;
//! use dryrun_plan::{ActionMap, Draft, Header, Plan, Staged, State};
//!
//! let (checkout, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let project = State::new(state.path()).project(&checkout.path().canonicalize()?);
//! let notes = project.root.join("notes.txt");
//!
//! let nothing = ActionMap::default();
//! let mut draft = Draft::new(Staged::new(&project.root, &Disk, &nothing), 1, 1);
//! draft.write(&notes, b"hi\n")?;
//! let mut plan = Plan::new(Header::new(Header::random_id(), &project.root, &Disk));
//! plan.actions = draft.finish("Take notes");
//! assert!(!notes.exists());
//!
//! let apply = Apply::prepare(Ports::default(), &project, &plan, Options::default())?;
//! assert!(apply.run(&mut |_| {})?.is_complete() && notes.exists());
//!
//! let undo = Undo::prepare(Ports::default(), &project, None)?;
//! assert!(undo.run(&mut |_| {})?.is_complete() && !notes.exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action;
pub mod apply;
mod builds_on;
pub mod cache;
pub mod compare;
mod content;
mod context;
pub mod credentials;
mod dependants;
pub mod diff;
mod draft;
mod export;
mod fingerprint;
mod format;
pub mod git;
pub mod group;
mod history;
pub mod journal;
pub mod net;
pub mod news;
mod originals;
mod plan;
pub mod project;
pub mod record;
pub mod refresh;
pub mod review;
mod selection;
mod shown;
mod spelling;
mod staged;
mod state;
mod successor;
mod target;
pub mod text;
mod time;
pub mod tree;
mod variables;

pub use action::{
    Action, ActionId, CallId, Change, Command, Effect, HeldCall, Kind, McpTool, Move, Named, Put,
};
pub use builds_on::builds_on;
pub use content::{Content, Splice, splices};
pub use context::{Context, Rewrite, ShellKind};
pub use draft::{Draft, HeldCommand};
pub use export::{Export, Portable, unpack};
pub use fingerprint::{Fingerprint, Hash, LARGE_FILE_BYTES, Mode};
pub use format::{ActionLine, Lines, ReadError, write_line};
pub use group::{Group, GroupKind};
pub use history::{ActionMap, Filtered, Found, History, Key, Version};
pub use originals::Originals;
pub use plan::{Counts, Header, Plan};
pub use selection::{Selection, Selector};
pub use shown::{ChangedSinceShown, Shown};
pub use staged::{MAX_CONTENT_BYTES, StageError, Staged};
pub use state::{Listed, Project, State};
pub use successor::Successor;
pub use target::Target;
pub use time::Timestamp;
pub use variables::{AgentVariables, Values};
