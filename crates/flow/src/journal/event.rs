//! The facts that a flow's journal records, which are also its events.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use dryrun_engine::{Call, Verdict};
use dryrun_plan::journal::Skip;
use dryrun_plan::review::{Choice, Decision, Part, Review};
use dryrun_plan::{ActionId, McpTool, Plan, Target, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Mark;
use crate::usage::Usage;

/// One line of a journal after its header. Its texts are raw, and not safe to print.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Event {
    /// A step begins. This is durable before it does anything.
    Begin(Visit),
    /// This many actions, which an unfinished turn or branch had made, are taken out of the plan.
    Dropped(usize),
    /// The agent gets this on its standard input.
    Told(String),
    /// The agent has made a call.
    Call(Called),
    /// A branch has got its own copy of the plan.
    Copied(Copied),
    /// A fact of a branch's own walk.
    Branch(InBranch),
    /// The work in a branch's copy is in the plan now.
    Landed(Landed),
    /// It cannot be merged with what has landed.
    Conflict(Conflict),
    /// A person has refreshed the plan, while the run was stopped.
    Refreshed(Refreshed),
    /// The commit has run a held command, or made a held tool call.
    Ran(Ran),
    /// The commit's apply is over.
    Applied(Applied),
    /// Git has what was applied, in a commit with this message.
    Committed(String),
    /// Something that a person should know, such as a file that the git commit leaves out.
    Note(String),
    /// The step that began last is over.
    Step(Visited),
    /// The run stopped. Only [`Self::Resumed`] can follow.
    End(End),
    /// The run was taken up again.
    Resumed(Timestamp),
}

/// One attempt at one step. An attempt that stops the run is made again by a resume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visit {
    /// The step's id.
    pub step: String,
    /// Counted from 1.
    pub attempt: usize,
}

/// An agent's call, whether it ran or was held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Called {
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    pub input: Arc<Value>,
    /// The agent's working folder.
    pub folder: Target,
    /// Which MCP tool it is, where its name does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcp: Option<McpTool>,
    /// What the hook made of it.
    #[serde(with = "VerdictName")]
    pub verdict: Verdict,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Verdict", rename_all = "lowercase")]
enum VerdictName {
    Read,
    Write,
    Opaque,
}

/// A branch's copy of the plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copied {
    /// The branch's id.
    pub branch: String,
    /// What it starts from.
    pub plan: Mark,
}

/// One fact of a branch, which is walked as a flow of its agent and its check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InBranch {
    /// The branch's id.
    pub id: String,
    /// The fact. Its [`Event::End`] is the branch's, and not the run's.
    pub fact: Box<Event>,
}

/// A branch's work, in the plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Landed {
    /// The branch's id.
    pub branch: String,
    /// The plan with it.
    pub plan: Mark,
    /// The files that an earlier branch has changed too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<String>,
}

/// Why nothing of a branch has landed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conflict {
    /// The branch's id.
    pub branch: String,
    /// For each branch that stands against it, the files that both have changed.
    pub with: BTreeMap<String, Vec<String>>,
}

/// A plan on both sides of a refresh.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refreshed {
    /// Before.
    pub from: Mark,
    /// After.
    pub to: Mark,
}

/// How a held command or tool call went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", untagged, deny_unknown_fields)]
pub enum Ran {
    /// A command.
    Command {
        /// The bash text.
        command: String,
        /// Its exit code, or 128 plus the signal that ended it.
        exit: u8,
        /// What it printed. The middle of a long output is left out.
        output: String,
    },
    /// A tool call. Its result is not kept, since a server may repeat a token.
    Tool {
        /// The server and the tool, as `SERVER/TOOL`.
        tool: String,
        /// Whether it succeeded.
        ok: bool,
    },
}

/// What has become of the plan, over all its applies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Applied {
    /// The actions that are carried out.
    pub done: Vec<ActionId>,
    /// Those that were to be, and could not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    /// What stopped the apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// An action that could not be carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Skipped {
    /// Which.
    pub action: ActionId,
    /// Why not.
    pub why: Skip,
}

/// How a visit went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Visited {
    /// Where the run goes from here.
    pub how: StepEnd,
    /// The exit code of an agent or a check, or 128 plus the signal that ended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<u8>,
    /// An agent's last words, or what a check printed. The middle of a long output is left out.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// The plan after an agent's turn, or after branches that have all passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Mark>,
    /// A reviewer's decisions, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decided>,
    /// What it used.
    pub usage: Usage,
}

/// What follows a visit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepEnd {
    /// The next step.
    Passed,
    /// The agent before this check, with its output.
    Retried,
    /// The end of the run.
    #[serde(untagged)]
    Stopped(Ending),
}

/// A [`Decision`] without its plan's digest, for which the journal's [`Mark`] stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decided {
    /// The choice.
    pub choice: Choice,
    /// The actions of each entry that it is on.
    pub entries: Vec<Vec<ActionId>>,
    /// The choices on a file's hunks, if they are not all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
}

/// The last fact of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct End {
    /// How it ended.
    pub how: Ending,
    /// Where, unless it is done. A resume starts here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Visit>,
    /// The cause, where the ending does not say it all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// What all its visits used.
    pub usage: Usage,
}

/// How a run ends. All but a run that is done can be resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Every step passed.
    Done,
    /// A step failed.
    Failed,
    /// The reviewer accepted nothing.
    Rejected,
    /// The review is not complete.
    Waiting,
    /// It was cancelled.
    Cancelled,
    /// Its time ran out.
    TimedOut,
    /// It was scripted, and a visit had no answer.
    Unscripted,
}

impl Called {
    pub(crate) fn new(call: &Call, root: &Path, verdict: Verdict) -> Self {
        let folder = Target::new(root, call.folder.as_deref().unwrap_or(root));
        Self {
            tool: call.tool.clone(),
            input: call.input.clone(),
            folder,
            mcp: call.mcp.clone(),
            verdict,
        }
    }
}

impl Ran {
    /// Whether it succeeded.
    pub fn is_ok(&self) -> bool {
        matches!(self, Self::Command { exit: 0, .. } | Self::Tool { ok: true, .. })
    }

    pub(crate) fn name_of(tool: &McpTool) -> String {
        format!("{}/{}", tool.server, tool.tool)
    }
}

impl Decided {
    pub(crate) fn all_of(review: &Review) -> Vec<Self> {
        let decisions = review.decisions().iter().cloned();
        decisions
            .map(|Decision { choice, entries, part, .. }| Self { choice, entries, part })
            .collect()
    }

    /// The review of `plan` that `decisions` make.
    pub(crate) fn review(decisions: &[Self], plan: &Plan) -> Review {
        let (through, digest) = (plan.actions.last().map_or(0, |it| it.id), plan.digest());
        let whole =
            |Self { choice, entries, part }| Decision { choice, entries, part, through, digest };
        Vec::from_iter(decisions.iter().cloned().map(whole)).into()
    }
}

impl Ending {
    /// The word for it in journals and answers.
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
            Self::Waiting => "waiting",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
            Self::Unscripted => "unscripted",
        }
    }
}

/// `` `deps` conflicts with `docs` in a.txt, b.txt ``.
impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 5;
        let with = self.with.iter().map(|(other, files)| match files.split_at_checked(NAMED) {
            Some((named, rest @ [_, ..])) => {
                format!("`{other}` in {} and {} more", named.join(", "), rest.len())
            }
            _ => format!("`{other}` in {}", files.join(", ")),
        });
        write!(f, "`{}` conflicts with {}", self.branch, Vec::from_iter(with).join(", and with "))
    }
}

/// `` `test` `` or `` `test`, attempt 2 ``.
impl fmt::Display for Visit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.attempt {
            1 => write!(f, "`{}`", self.step),
            attempt => write!(f, "`{}`, attempt {attempt}", self.step),
        }
    }
}
