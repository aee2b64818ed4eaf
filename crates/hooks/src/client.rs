//! The clients whose tools dryrun knows.

use crate::call::Call;
use crate::claude;
use crate::intent::Intent;

/// An agent's client. A tool that its client does not have is unknown, and so is held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Client {
    /// Claude Code, and the SDKs that drive it.
    #[default]
    Claude,
}

impl Client {
    /// The word for it on the command line and in plans.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
        }
    }
}

/// What `call` is after. `skills_are_safe` says that a skill's inline shell is hooked, or is off.
pub(crate) fn intent(call: &Call, skills_are_safe: bool) -> Intent<'_> {
    match (call.mcp_tool(), call.client) {
        (Some(tool), _) => Intent::Mcp(tool),
        (None, Client::Claude) => claude::intent(call, skills_are_safe),
    }
}
