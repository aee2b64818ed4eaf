//! Carrying a plan out, and taking that back.
//!
//! [`Apply`] and [`Undo`] each work in two steps: `prepare` takes the project's lock and says what
//! would happen, and `run` does it. An undo is the apply of the inverse actions, so both go
//! through one executor, with a journal and a holding area.

mod admission;
mod check;
mod command;
mod command_groups;
mod database;
mod edited_since;
mod exchange;
mod executor;
mod files;
mod foresee;
mod forward;
mod gc;
mod in_git;
mod inverse;
mod locks;
mod past;
mod ports;
mod repository;
mod runs;
mod schedule;
mod settle;
mod shell;
mod snapshot;
mod times;
mod tool;
mod trees;
mod undo;
mod ways_on;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use foresee::stale_already;
pub use forward::{Apply, Options};
pub use gc::{Cleared, clear_holdings};
pub use in_git::InGit;
pub use past::Past;
pub use ports::Ports;
pub use runs::{journals, unfinished};
pub use shell::{Bash, Capturing, Script, Shell, uncommitted};
pub use tool::{CallError, NoTools, ToolCall, Tools};
pub use undo::Undo;
pub use ways_on::WayOn;

use crate::action::{Action, ActionId};
use crate::fingerprint::Hash;
use crate::format::ReadError;
use crate::journal::{RunFolder, RunId, Skip};
use crate::selection::Selector;
use crate::target::Target;

/// What a run did.
#[derive(Clone, Debug)]
#[must_use]
pub struct Report {
    /// Where its journal and its holding area are.
    pub run: RunFolder,
    /// The actions that were carried out, or found already so.
    pub done: Vec<Arc<Action>>,
    /// The actions that were not, with why.
    pub skipped: Vec<(Arc<Action>, Skip)>,
    /// What stopped the run.
    pub failure: Option<Failure>,
    /// How many actions did not get their turn because of that.
    pub unreached: usize,
    /// What each tool that was called said. The journal does not keep it.
    pub answers: Vec<(Arc<Action>, serde_json::Value)>,
    /// The paths that commands changed and that were not saved.
    pub unsaved: Vec<Target>,
    /// Whether an undo would have anything to take back.
    pub has_changed_project: bool,
    /// Whether it started no command and made no tool call, so that an undo takes back all of it.
    pub is_undoable: bool,
    /// What can be done about the actions that were not carried out. Each is safe, and gets further.
    pub ways_on: Vec<WayOn>,
    /// The size of what is in the holding area.
    pub held_bytes: u64,
}

impl Report {
    /// Whether the action `id` was asked for, and failed or was skipped.
    pub fn has_left(&self, id: ActionId) -> bool {
        let failed = self.failure.iter().flat_map(|it| &it.action);
        self.skipped.iter().map(|it| &it.0).chain(failed).any(|it| it.id == id)
    }

    /// Whether everything that was asked for is done.
    pub fn is_complete(&self) -> bool {
        self.failure.is_none() && self.skipped.iter().all(|(_, why)| *why == Skip::NotSelected)
    }
}

/// What stopped a run.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The action that failed, unless it was the journal or a sync.
    pub action: Option<Arc<Action>>,
    /// The error, or the command's exit status.
    pub why: String,
}

impl Failure {
    fn of(action: &Arc<Action>) -> impl Fn(io::Error) -> Self {
        |error| Self { action: Some(action.clone()), why: error.to_string() }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self { action: None, why: error.to_string() }
    }
}

/// What a run is doing.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// This many of the actions have had their turn.
    Advanced {
        /// So far.
        done: usize,
        /// In all.
        total: usize,
    },
    /// This command is about to start, and its output follows.
    Running(&'a Action),
}

/// A run was refused, and touched nothing in the project.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// A plan, a journal or the state folder could not be used.
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    /// Another run has the project's lock.
    #[error("another apply or undo is at work in this project")]
    Busy,
    /// The last run was cut off, and must be resumed or undone first.
    #[error("run {run}, an {}, was cut off", if *is_undo { "undo" } else { "apply" })]
    Interrupted {
        /// Its number.
        run: RunId,
        /// Whether it is an undo.
        is_undo: bool,
    },
    /// The checkout is not of the tree that the plan was made in.
    #[error("wrong project: the plan was made in {}, and {} is not a checkout of that", made_in.display(), here.display())]
    WrongProject {
        /// The plan's project.
        made_in: PathBuf,
        /// The one that it was to be applied in.
        here: PathBuf,
    },
    /// The plan does not have the digest that was expected.
    #[error("the plan's digest is {found}, not the expected {expected}")]
    Unexpected {
        /// What was asked for.
        expected: String,
        /// What it has.
        found: Hash,
    },
    /// The plan is not what was shown, or not what the interrupted run was applying.
    #[error("the plan has changed since it was shown")]
    Changed,
    /// The review was made on a plan that began otherwise.
    #[error("the review is of another version of the plan")]
    OtherReview,
    /// The review has accepted nothing that is left to apply.
    #[error("the review accepts nothing that is left to apply")]
    NothingAccepted,
    /// A selector picks no action, which is most likely a typing mistake.
    #[error("no action of the plan matches `{0}`")]
    NoMatch(Box<Selector>),
    /// Every selected action is done.
    #[error("the plan has nothing left to apply")]
    NothingToApply,
    /// The plan is larger than the limit.
    #[error("the plan has {count} targets, and the limit is {limit}")]
    TooManyTargets {
        /// How many there are.
        count: usize,
        /// How many there may be.
        limit: usize,
    },
    /// This command may delete any number of files, and that was not agreed to.
    #[error("action {0} may delete an unknown number of files, which the limit cannot count")]
    UncountedDeletes(ActionId),
    /// A command would run without these variables, or with other values than the agent had.
    #[error("action {action} needs the agent's value of {}", names.join(", "))]
    OtherVariables {
        /// The command.
        action: ActionId,
        /// The variables.
        names: Vec<String>,
    },
    /// No apply is left to take back.
    #[error("there is no apply to undo")]
    NothingToUndo,
    /// What the apply replaced is no longer held.
    #[error("run {0} can no longer be undone: its holding area was cleared")]
    Cleared(RunId),
}

impl Refusal {
    /// A word by which a program can tell the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Changed | Self::Unexpected { .. } => "changed",
            Self::Busy => "busy",
            Self::Interrupted { .. } => "interrupted",
            Self::TooManyTargets { .. } => "too_many",
            Self::OtherVariables { .. } => "variables",
            _ => "failed",
        }
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.into())
    }
}
