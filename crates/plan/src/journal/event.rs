//! The facts that a journal records.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::action::{Action, ActionId};
use crate::fingerprint::Fingerprint;
use crate::format::journalled;
use crate::git::Git;
use crate::target::Target;
use crate::text::Visible;
use crate::time::Timestamp;

/// One line of a journal after its header.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Event {
    /// An action is about to be carried out. This is durable before anything changes.
    Begin(#[serde(with = "journalled")] Arc<Action>),
    /// The action that begins next replaces only what this run has written, so nothing is held for it.
    Again {
        /// That action.
        action: ActionId,
        /// The one that first wrote the file, and for which the original is held.
        first: ActionId,
    },
    /// A missing folder is about to be made on the way to a target.
    Folder(Target),
    /// An action was carried out, durably.
    Done(#[serde(with = "journalled")] Arc<Action>),
    /// An action's target was already as planned, so nothing was touched.
    Found(#[serde(with = "journalled")] Arc<Action>),
    /// A tool call was made, and what takes it back is in the holding area.
    Reversible(#[serde(with = "journalled")] Arc<Action>),
    /// A file action that had begun turned out not to have happened.
    Dropped(ActionId),
    /// A file action had begun, and its target was changed before anyone could tell how it went.
    Unsure(#[serde(with = "journalled")] Arc<Action>),
    /// An action was not carried out.
    Skipped {
        /// Which.
        #[serde(with = "journalled")]
        action: Arc<Action>,
        /// Why not.
        why: Skip,
    },
    /// An action failed, and the run stopped.
    Failed {
        /// Which.
        #[serde(with = "journalled")]
        action: Arc<Action>,
        /// The error, or the exit status.
        why: String,
    },
    /// Copies were put in the holding area ahead of a command.
    Saved {
        /// A file, or the project.
        target: Target,
        /// The name of the copy, or of their folder.
        held: Target,
    },
    /// A command has changed this path, and it was not saved.
    Unsaved(Target),
    /// A path was different after a command.
    Changed(Changed),
    /// The repository was different after a command.
    Repository {
        /// The command.
        by: ActionId,
        /// What it did.
        git: Git,
    },
    /// Another branch or commit was checked out after a command.
    Switched {
        /// What `HEAD` named before.
        from: Option<String>,
        /// What it named afterwards.
        to: Option<String>,
    },
    /// All that this command changed is now recorded.
    Compared(ActionId),
    /// The run was taken up again.
    Resumed(Timestamp),
    /// The run stopped.
    End {
        /// When.
        time: Timestamp,
        /// Why.
        how: Ending,
    },
    /// The holding area was emptied, so the run can no longer be undone.
    Cleared(Timestamp),
}

impl Event {
    /// The action that this event says needs no more doing.
    pub fn concluded(&self) -> Option<&Arc<Action>> {
        if let Self::Done(action) | Self::Found(action) = self { Some(action) } else { None }
    }

    /// What this event says a command did to a path.
    pub fn changed(&self) -> Option<&Changed> {
        if let Self::Changed(changed) = self { Some(changed) } else { None }
    }
}

/// What a command did to one path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changed {
    /// The command.
    pub by: ActionId,
    /// The path.
    pub target: Target,
    /// What it was.
    pub before: Fingerprint,
    /// What it became.
    pub after: Fingerprint,
    /// Whether a person may just as well have done it while the command ran. Undo leaves it alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unsure: bool,
    /// Whether the plan does not name the path, so that only the time ties it to the command.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unnamed: bool,
    /// Whether git ignores it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_ignored: bool,
    /// Whether an earlier command made what it was, of which there is then no copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_again: bool,
    /// Whether it has other names, and the command wrote into it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_place: bool,
}

/// Why a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Every action had its turn.
    Finished,
    /// An action failed. Nothing is half done.
    Failed,
    /// It was cut off, and has been tidied up since.
    Interrupted,
}

/// Why an action is not carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The selection leaves it out.
    NotSelected,
    /// Something is no longer as it was when the action was recorded.
    Stale(String),
    /// This path is outside the project, or leads out of it.
    Outside(Target),
    /// It builds on this action, which is not carried out.
    BuildsOn(ActionId),
    /// It is a tool call, which apply cannot make for this reason. The journal leaves the reason
    /// out, since it may quote a server or its settings.
    NotReplayable(#[serde(skip)] String),
    /// It is a command or a tool call that was started once, and was cut off or undone.
    MayHaveRun,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSelected => f.write_str("not selected"),
            Self::Stale(why) => write!(f, "stale: {}", Visible::line(why)),
            Self::Outside(path) => write!(f, "{path} is outside the project"),
            Self::BuildsOn(id) => write!(f, "builds on action {id}"),
            Self::NotReplayable(why) if why.is_empty() => {
                f.write_str("dryrun cannot make this call")
            }
            Self::NotReplayable(why) => {
                write!(f, "dryrun cannot make this call: {}", Visible::line(why))
            }
            Self::MayHaveRun => f.write_str("it was started before, and may have run"),
        }
    }
}
