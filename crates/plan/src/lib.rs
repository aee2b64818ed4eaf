//! Plans of held changes: record them, apply them exactly, undo them.

mod action;
pub mod apply;
mod builds_on;
mod content;
pub mod diff;
mod draft;
mod fingerprint;
mod format;
mod history;
pub mod journal;
mod plan;
pub mod project;
pub mod record;
pub mod replay;
mod selection;
mod staged;
mod state;
mod target;
pub mod text;
mod time;
pub mod tree;

pub use action::{
    Action, ActionId, CallId, Change, Command, Effect, HeldCall, Kind, Move, Named, Put,
};
pub use builds_on::builds_on;
pub use content::{Content, Splice};
pub use draft::{Draft, HeldCommand};
pub use fingerprint::{Fingerprint, Hash, LARGE_FILE_BYTES, Mode};
pub use format::{ActionLine, ReadError, write_line};
pub use history::{ActionMap, Found, History, Key};
pub use plan::{Counts, Header, Plan};
pub use selection::{Selection, Selector};
pub use staged::{MAX_CONTENT_BYTES, StageError, Staged};
pub use state::{Listed, Project, State};
pub use target::Target;
pub use time::Timestamp;
