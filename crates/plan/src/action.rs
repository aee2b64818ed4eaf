//! Calls and the actions that they become.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::apply::ToolCall;
use crate::content::Content;
use crate::context::Context;
use crate::fingerprint::Fingerprint;
use crate::git::Git;
use crate::group::{Group, GroupKind};
use crate::project;
use crate::target::Target;
use crate::text::{Visible, shorten};
use crate::tree::Tree;

/// An action's number in its plan. It never changes, and later actions have higher ones.
pub type ActionId = u32;

/// A call's number in its plan.
pub type CallId = u32;

/// One entry of a plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    /// Its stable id.
    pub id: ActionId,
    /// The call that it came from.
    pub call: CallId,
    /// The agent's own words where the client gives them, else the call's summary.
    pub reason: Arc<str>,
    /// What it does.
    pub change: Change,
    /// Why it is stale for good, as when a person changed its target during a rehearsal.
    pub stale: Option<Arc<str>>,
    /// What it is part of.
    pub group: Option<Group>,
    /// Whether git ignores its paths, so that no commit holds them.
    pub is_ignored: bool,
    /// The first call in which a rehearsed command may have written this.
    pub by_command: Option<CallId>,
    /// Whether it deletes or overwrites something that git cannot bring back. A copy of that may be
    /// in anything that commands have written so far, so it builds on all of that.
    pub is_loss: bool,
}

impl Action {
    /// Its call, if it is one to a tool.
    pub fn tool_call(&self) -> Option<ToolCall<'_>> {
        let Change::Tool { name, input, mcp } = &self.change else { return None };
        Some(ToolCall { action: self.id, name, input, mcp: mcp.as_ref() })
    }

    /// An action that is not known to be stale.
    pub fn new(id: ActionId, call: CallId, reason: Arc<str>, change: Change) -> Self {
        let (stale, group, by_command) = (None, None, None);
        Self {
            id,
            call,
            reason,
            change,
            stale,
            group,
            is_ignored: false,
            by_command,
            is_loss: false,
        }
    }

    /// Whether it is part of a group of this kind.
    pub fn is_in(&self, kind: GroupKind) -> bool {
        self.group.as_ref().is_some_and(|group| group.kind == kind)
    }

    /// Whether a rehearsed command wrote it where git does not look, as a build does.
    pub fn is_product(&self) -> bool {
        self.is_ignored && self.by_command.is_some()
    }

    /// The group in whose row it is shown, if it has no row of its own.
    pub fn folded_into(&self) -> Option<&Group> {
        let Effect { target, before, after } = self.change.effects().next()?;
        // A submodule's `.git` is one file.
        let is_all =
            |group: &Group| group.target == *target && (before.is_file() || after.is_file());
        self.group.as_ref().filter(|group| group.folds(target) && !is_all(group))
    }

    /// Whether an undo can take all of it back. If not, it must never run twice unasked.
    pub fn is_undoable(&self) -> bool {
        match self.change {
            Change::Put(_) | Change::Delete { .. } | Change::Move(_) | Change::Git(_) => true,
            Change::Command(_) | Change::Tool { .. } => false,
        }
    }
}

/// What an action does. A file action touches exactly the paths that it names, unless its
/// fingerprint is that of a [whole tree](Fingerprint::Tree).
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Creates or modifies a file, a link or a folder, or creates a tree.
    Put(Put),
    /// Deletes a file, a link, a tree, or a folder with nothing but caches in it.
    Delete {
        /// What goes.
        target: Target,
        /// What it must be.
        before: Fingerprint,
    },
    /// Moves a file or a link.
    Move(Move),
    /// Runs a shell command.
    Command(Command),
    /// Changes refs, the index or the stash.
    Git(Git),
    /// Calls a tool, such as one of an MCP server.
    Tool {
        /// The tool's name.
        name: String,
        /// Its arguments.
        input: Arc<Value>,
        /// Where it is, if it is an MCP server's.
        mcp: Option<McpTool>,
    },
}

/// Enough to find an MCP tool again, and nothing secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpTool {
    /// Who held the call: a client, by its word on the command line, or `proxy`.
    pub via: String,
    /// The server, as that names it.
    pub server: String,
    /// The tool, as that names it.
    pub tool: String,
    /// What tells the server from another of its name: a hash of its setting, less any credentials,
    /// or [`Self::UNSEEN`]. Without it, the name alone counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// The folder of the project that its client was started in, unless that is the root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

impl McpTool {
    /// The identity of a server whose setting could not be seen, so that no setting is taken for it.
    pub const UNSEEN: &str = "unseen";

    /// A tool on whichever server has this name.
    pub fn new(via: &str, server: &str, tool: &str) -> Self {
        Self {
            via: via.into(),
            server: server.into(),
            tool: tool.into(),
            identity: None,
            folder: None,
        }
    }
}

/// A `create` or a `modify`.
#[derive(Clone, Debug, PartialEq)]
pub struct Put {
    /// What is written.
    pub target: Target,
    /// What it must be.
    pub before: Fingerprint,
    /// What it becomes.
    pub after: Fingerprint,
    /// A file's new content, unless only its mode or mtime changes. Journals leave it out.
    pub content: Option<Content>,
    /// The missing folders that are made on the way, outermost first.
    pub parents: Vec<Target>,
    /// The files that the content was worked out from.
    pub sources: Vec<Target>,
    /// When it was written in a rehearsal, in nanoseconds since 1970. For a tree, its newest entry.
    pub mtime: Option<i64>,
}

/// A `move`.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    /// Where it is.
    pub from: Target,
    /// Where it goes.
    pub to: Target,
    /// What is moved.
    pub moved: Fingerprint,
    /// What must be at `to`.
    pub replaces: Fingerprint,
}

/// A shell command whose effect could not be worked out.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// The shell text.
    pub text: String,
    /// The folder that it runs in.
    pub folder: Target,
    /// Other folders that it works in, after a `cd` or by an option such as `git -C`.
    pub works_in: Vec<Target>,
    /// What `HEAD` named when it was held, in a git project.
    pub branch: Option<String>,
    /// The paths among its words.
    pub names: Vec<Named>,
    /// Whether it may delete files that nobody has counted.
    pub deletes_uncounted: bool,
    /// Whether it spells out the project's absolute path, which ties it to that checkout.
    pub names_checkout: bool,
    /// What else it depends on.
    pub context: Context,
}

/// A path that a command names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// The path.
    pub target: Target,
    /// What it must be. Missing where that cannot be known, as after another command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Fingerprint>,
    /// False if the command is known to leave it alone.
    pub may_change: bool,
}

/// One path going from one state to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effect<'a> {
    /// The path.
    pub target: &'a Target,
    /// What it must be.
    pub before: &'a Fingerprint,
    /// What it becomes.
    pub after: &'a Fingerprint,
}

impl Effect<'_> {
    /// What is at the target now in the checkout at `root`, in the terms of its own fingerprints.
    pub fn now(&self, tree: &dyn Tree, root: &Path) -> io::Result<Fingerprint> {
        let like = if *self.before == Fingerprint::Absent { self.after } else { self.before };
        Fingerprint::take_like(tree, &self.target.under(root), like)
    }
}

impl Change {
    /// The word for it in the plan.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Put(Put { before: Fingerprint::Absent, .. }) => Kind::Create,
            Self::Put(_) => Kind::Modify,
            Self::Delete { .. } => Kind::Delete,
            Self::Move(_) => Kind::Move,
            Self::Command(_) => Kind::Command,
            Self::Tool { .. } => Kind::Tool,
            Self::Git(_) => Kind::Git,
        }
    }

    /// The plan's `target` field: an escaped path, a command's text or a tool's name.
    pub fn target_text(&self) -> Cow<'_, str> {
        match self {
            Self::Put(Put { target, .. })
            | Self::Delete { target, .. }
            | Self::Move(Move { from: target, .. }) => target.escaped(),
            Self::Command(Command { text, .. }) | Self::Tool { name: text, .. } => text.into(),
            Self::Git(git) => git.summary().into(),
        }
    }

    /// The target on one short line that is safe to print: `src/`, `a -> b`, `cargo fmt`.
    pub fn subject(&self) -> String {
        match (self, self.effects().next()) {
            (Self::Move(Move { from, to, .. }), _) => format!("{from} -> {to}"),
            (_, Some(it))
                if [it.before, it.after].iter().any(|it| it.is_folder() || it.is_tree()) =>
            {
                format!("{}/", it.target)
            }
            (_, Some(it)) => it.target.to_string(),
            (_, None) => Visible::line(&shorten(&self.target_text(), 100)).to_string(),
        }
    }

    /// What a file action does to each of its paths. A move's destination comes first.
    pub fn effects(&self) -> impl Iterator<Item = Effect<'_>> {
        let effect = |target, before, after| Some(Effect { target, before, after });
        let absent = &Fingerprint::Absent;
        let effects = match self {
            Self::Put(put) => [effect(&put.target, &put.before, &put.after), None],
            Self::Delete { target, before } => [effect(target, before, absent), None],
            Self::Move(Move { from, to, moved, replaces }) => {
                [effect(to, replaces, moved), effect(from, moved, absent)]
            }
            Self::Command(_) | Self::Git(_) | Self::Tool { .. } => [None, None],
        };
        effects.into_iter().flatten()
    }

    /// The file whose content it deletes or replaces.
    pub fn destroyed(&self) -> Option<Effect<'_>> {
        self.effects().next().filter(|it| it.before.is_file() && !it.before.same_content(it.after))
    }

    /// Every path that is or may be different afterwards.
    pub fn touched(&self) -> impl Iterator<Item = &Target> {
        let parents = if let Self::Put(put) = self { &put.parents[..] } else { &[] };
        let named = self.named().iter().filter(|named| named.may_change);
        let effects = self.effects().map(|effect| effect.target);
        effects.chain(parents).chain(named.map(|named| &named.target))
    }

    /// The files that a file action's content comes from.
    pub fn sources(&self) -> impl Iterator<Item = &Target> {
        let put = if let Self::Put(put) = self { Some(put) } else { None };
        put.into_iter().flat_map(|put| &put.sources).chain(self.copied())
    }

    /// The file or the tree that a `create` or a `modify` is a copy of.
    pub fn copied(&self) -> Option<&Target> {
        if let Self::Put(Put { content: Some(Content::Copy(from)), .. }) = self {
            Some(from)
        } else {
            None
        }
    }

    /// The paths that a command names.
    pub fn named(&self) -> &[Named] {
        if let Self::Command(command) = self { &command.names } else { &[] }
    }

    /// The folders that a command works in.
    pub fn folders(&self) -> impl Iterator<Item = &Target> {
        self.command()
            .into_iter()
            .flat_map(|command| command.works_in.iter().chain([&command.folder]))
    }

    /// The shell command, if it is one.
    pub fn command(&self) -> Option<&Command> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }

    /// Whether it is a shell command.
    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command(_))
    }

    /// Whether it creates, modifies, deletes or moves.
    pub fn is_file_action(&self) -> bool {
        self.effects().next().is_some()
    }
}

impl Command {
    /// A command that runs in the root of the project, and names no path.
    pub fn in_root(text: &str, tree: &dyn Tree, root: &Path) -> Self {
        Self {
            text: text.into(),
            folder: Target::new(root, root),
            works_in: Vec::new(),
            branch: project::branch(tree, root),
            names: Vec::new(),
            deletes_uncounted: false,
            names_checkout: project::is_named_in(root, text),
            context: Context::default(),
        }
    }
}

impl Put {
    /// A change of `target` that needs no other path.
    pub fn new(
        target: Target,
        before: Fingerprint,
        after: Fingerprint,
        content: Option<Content>,
    ) -> Self {
        Self {
            target,
            before,
            after,
            content,
            parents: Vec::new(),
            sources: Vec::new(),
            mtime: None,
        }
    }

    /// Whether only the mode or the mtime changes, so that nothing is replaced.
    pub fn keeps_content(&self) -> bool {
        self.before.same_content(&self.after)
    }
}

/// The kinds of action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Puts something where nothing is.
    Create,
    /// Changes what is there.
    Modify,
    /// Takes something away.
    Delete,
    /// Gives something another path.
    Move,
    /// Runs a shell command.
    Command,
    /// Changes a repository.
    Git,
    /// Calls a tool.
    Tool,
}

impl Kind {
    /// Every kind, in the order that counts are given.
    pub const ALL: [Self; 7] = [
        Self::Create,
        Self::Modify,
        Self::Delete,
        Self::Move,
        Self::Command,
        Self::Git,
        Self::Tool,
    ];

    /// The word in the plan file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Modify => "modify",
            Self::Delete => "delete",
            Self::Move => "move",
            Self::Command => "command",
            Self::Git => "git",
            Self::Tool => "tool",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A held tool call, stored once however many actions it makes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeldCall {
    /// Its number in the plan.
    #[serde(rename = "call")]
    pub id: CallId,
    /// The tool's name.
    pub tool: String,
    /// The client's own id for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// The subagent that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// How many actions were written with it, by which a call that a crash cut short is known.
    pub actions: usize,
    /// The earlier call that this one repeats. A retry has no actions of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<CallId>,
    /// The one line of its preview.
    pub summary: String,
    /// The agent's working folder.
    pub folder: Target,
    /// The whole input.
    pub input: Arc<Value>,
    /// For a call whose actions are a build folder: bash text that makes that folder again, from
    /// the project's root. An export has it in the folder's place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub install: Option<String>,
    /// Whether its program had a function that takes it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reversible: bool,
}
