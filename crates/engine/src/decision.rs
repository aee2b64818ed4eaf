//! What becomes of a call.

use crate::preview::Preview;

/// What the client should do with a call.
///
/// There is no "allow": a call that runs still meets the user's own permission rules.
#[derive(Clone, Debug)]
#[must_use]
#[non_exhaustive]
pub enum Decision {
    /// Let it run.
    Run {
        /// Something that the agent should know as it reads the result.
        note: Option<String>,
    },
    /// Do not run it. It is in the plan.
    Hold {
        /// What it would do.
        preview: Preview,
        /// What to tell the agent.
        message: String,
    },
    /// Do not run it. It is not in the plan: it could not succeed, or could not be recorded.
    TurnDown {
        /// What to tell the agent.
        message: String,
    },
    /// Do not run it. It reads a file that the plan changes.
    Show {
        /// The file's text with those changes, which takes the place of the result.
        content: String,
    },
}

impl Decision {
    /// Whether the call may run.
    pub fn runs(&self) -> bool {
        matches!(self, Self::Run { .. })
    }

    /// What to tell the agent, if anything.
    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Run { note } => note.as_deref(),
            Self::Hold { message, .. } | Self::TurnDown { message } => Some(message),
            Self::Show { content } => Some(content),
        }
    }

    /// What the call would do, if it is in the plan.
    pub fn preview(&self) -> Option<&Preview> {
        if let Self::Hold { preview, .. } = self { Some(preview) } else { None }
    }
}
