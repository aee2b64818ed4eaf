//! Why a plan could not be read, applied or undone.

use std::io;

use dryrun_engine::{NoStateFolder, PolicyError};
use dryrun_plan::apply::Refusal;
use dryrun_plan::{ActionId, ReadError};

/// A plan could not be read, or a run was refused. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A check before the run has failed.
    #[error("{0}{hint}", hint = hint(.0))]
    Refused(#[from] Refusal),
    /// An id to accept is none of the plan's.
    #[error("the plan has no action {0}")]
    NoSuchAction(ActionId),
    /// An accepted tool call cannot be made.
    #[error("action {action}, a call to `{tool}`, cannot be made: {why}")]
    CannotCall {
        /// The call.
        action: ActionId,
        /// The tool's name.
        tool: String,
        /// The reason.
        why: String,
    },
    /// The plan is not finished.
    #[error("the plan's rehearsal is still running")]
    Rehearsing,
    /// `dryrun.toml` has a mistake.
    #[error(transparent)]
    Policy(#[from] PolicyError),
    /// There is nowhere to keep a journal.
    #[error(transparent)]
    NoStateFolder(#[from] NoStateFolder),
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Refusal::from(error).into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Refusal::from(error).into()
    }
}

fn hint(refusal: &Refusal) -> &'static str {
    match refusal {
        Refusal::Interrupted { is_undo: false, .. } => "; apply its plan with `resume`, or undo it",
        Refusal::Interrupted { is_undo: true, .. } => "; undo it again",
        Refusal::Unexpected { .. } | Refusal::Changed => "; load it and review it again",
        Refusal::TooManyTargets { .. } => "; if that is right, raise `max_actions`",
        Refusal::UncountedDeletes(_) => "; leave it out, or set `allow_uncounted_deletes`",
        Refusal::OtherVariables { .. } => "; pass the agent's variables as `env`",
        _ => "",
    }
}
