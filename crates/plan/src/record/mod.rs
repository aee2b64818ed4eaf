//! Where held calls go: to a plan file, to a conversation's automatic plan, or to memory.

mod automatic;
mod file;
mod index;
pub(crate) mod lock;
mod memory;
mod versions;

use std::path::Path;
use std::sync::Arc;

pub use file::{PlanFile, discard, note_applied_as, replace, seal, withdraw};
pub(crate) use file::{append_or_nothing, remove, start_of_line};
pub use memory::InMemory;

use crate::action::{Action, ActionId, CallId, HeldCall};
use crate::format::ReadError;
use crate::history::History;

/// A place for plans.
pub trait Recorder: Send + Sync {
    /// The open plan of `conversation` in the project at `root`, started if need be.
    ///
    /// Nobody else can add to it until it is dropped.
    fn open(&self, root: &Path, conversation: &str) -> Result<Box<dyn OpenPlan + '_>, ReadError>;

    /// The same plan to look at, if there is one. Nothing is started.
    fn peek(
        &self,
        root: &Path,
        conversation: &str,
    ) -> Result<Option<Box<dyn OpenPlan + '_>>, ReadError>;
}

/// A plan that takes further calls.
pub trait OpenPlan: History {
    /// The checkout that its targets are relative to: the one that it was started in.
    fn root(&self) -> &Path;

    /// The ids of the last call and the last action, or zeros.
    fn last_ids(&self) -> (CallId, ActionId);

    /// The call with this number.
    fn call(&self, id: CallId) -> Result<Option<Arc<HeldCall>>, ReadError>;

    /// The calls that the client gave this id.
    fn calls_known_as(&self, client_id: &str) -> Result<Vec<Arc<HeldCall>>, ReadError>;

    /// Whether the plan before this one was closed since the conversation's last write.
    fn follows_sealed(&self) -> bool;

    /// Adds a call and its actions: all of them or, on an error, none.
    fn append(self: Box<Self>, call: HeldCall, actions: Vec<Arc<Action>>) -> Result<(), ReadError>;
}
