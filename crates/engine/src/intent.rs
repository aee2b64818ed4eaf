//! What a call is after, in terms that no client owns, and the verdict that follows.

use std::path::PathBuf;

use dryrun_plan::{Draft, McpTool, StageError};
use dryrun_shell::{Judgement, Landing, Needs, Verdict};

use crate::shell::CallSite;
use crate::{Call, Policy, Preview};

/// The sorts of call. Each client maps its own tools onto these.
pub enum Intent<'a> {
    /// Looks at things.
    Read {
        /// The file or folder that it names.
        path: Option<&'a str>,
    },
    /// Changes nothing but the conversation.
    Converse,
    /// Runs shell text.
    Shell {
        /// The text.
        command: &'a str,
        /// The agent's own words for it.
        description: Option<&'a str>,
    },
    /// Changes a file in a way that can be worked out.
    File(Box<dyn FileTool + 'a>),
    /// Calls a tool of an MCP server.
    Mcp(McpTool),
    /// Calls a tool of the program that has the hooks.
    Own,
    /// Is known to write, for this reason, and only the client can do it.
    Write(&'static str),
    /// Might do anything, for this reason, and only the client can do it.
    Opaque(&'static str),
    /// Is to a tool that its client is not known to have.
    Unknown,
    /// Lacks what its tool needs.
    Malformed(String),
}

/// A call to one of a client's file tools.
pub trait FileTool: Send + Sync {
    /// Adds to `draft` exactly what the client would write.
    fn work_out(&self, draft: &mut Draft, call: &Call) -> Result<Preview, Impossible>;

    /// The absolute paths of its files. Links in them are not resolved.
    fn paths(&self, call: &Call) -> Vec<PathBuf>;

    /// What can be said of the call without working it out.
    fn outline(&self, call: &Call) -> Preview;
}

/// Why a call could not succeed.
#[derive(Debug, thiserror::Error)]
pub enum Impossible {
    /// The files do not allow it.
    #[error(transparent)]
    Stage(#[from] StageError),
    /// The client would refuse it, or could only guess at what is meant.
    #[error("{0}")]
    Refused(String),
    /// The client could do it, but dryrun cannot record it.
    #[error("{0}")]
    OverLimit(String),
}

impl<'a> Intent<'a> {
    /// A call with a `command` and perhaps a `description`.
    pub fn shell(call: &'a Call) -> Self {
        let description = call.text("description").map(str::trim).filter(|it| !it.is_empty());
        match call.text("command") {
            Some(command) => Self::Shell { command, description },
            None => Self::Malformed("missing field `command`".into()),
        }
    }

    /// A call to a file tool, if its input could be read.
    pub fn file(tool: Result<impl FileTool + 'a, impl ToString>) -> Self {
        match tool {
            Ok(tool) => Self::File(Box::new(tool)),
            Err(why) => Self::Malformed(why.to_string()),
        }
    }

    /// Whether anyone but the client could carry such a call out.
    pub(crate) fn can_be_applied(&self) -> bool {
        match self {
            Self::Shell { .. } | Self::File(_) | Self::Mcp(_) | Self::Own => true,
            // Working it out gives the better message.
            Self::Malformed(_) => true,
            Self::Read { .. } | Self::Converse | Self::Write(_) | Self::Opaque(_) => false,
            Self::Unknown => false,
        }
    }

    pub(crate) fn judge(&self, site: &CallSite, policy: &Policy) -> Judgement {
        let call = site.call;
        let name = dryrun_plan::text::shorten(&call.tool, 100);
        let say = |verdict, what: &str| judgement(verdict, format!("`{name}` {what}"));
        if policy.tools.write.contains(&call.tool) {
            return say(Verdict::Write, "is listed as a write in dryrun.toml");
        }
        match self {
            Self::Shell { command, .. } => dryrun_shell::judge_at(command, &policy.commands, site),
            Self::File(_) => {
                Judgement { landing: Some(Landing::Local), ..say(Verdict::Write, "changes a file") }
            }
            Self::Malformed(why) => say(Verdict::Opaque, &format!("was given bad input: {why}")),
            Self::Mcp(McpTool { server, tool, .. }) => policy.judge_mcp(call, server, tool),
            Self::Own => policy.judge_own(call),
            Self::Read { .. } => say(Verdict::Read, "only reads"),
            Self::Converse => say(Verdict::Read, "stays inside the conversation"),
            _ if policy.tools.read.contains(&call.tool) => {
                say(Verdict::Read, "is listed as a read in dryrun.toml")
            }
            Self::Write(why) => say(Verdict::Write, why),
            Self::Opaque(why) => say(Verdict::Opaque, why),
            Self::Unknown => say(Verdict::Opaque, "is not a tool that dryrun knows"),
        }
    }
}

/// The judgement on a tool that is not a shell. Its writes land outside.
pub(crate) fn judgement(verdict: Verdict, reason: String) -> Judgement {
    let landing = (verdict == Verdict::Write).then_some(Landing::Outside);
    Judgement {
        verdict,
        reason,
        word: None,
        landing,
        has_opaque_part: verdict == Verdict::Opaque,
        is_mixed: false,
        depends_on_files: false,
        needs: Needs::default(),
        declaration: None,
    }
}
