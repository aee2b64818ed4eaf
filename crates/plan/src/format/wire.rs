//! An action as a line of a plan or a journal.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::action::{
    Action, ActionId, CallId, Change, Command, HeldCall, Kind, McpTool, Move, Named, Put,
};
use crate::content::{Content, Splice};
use crate::context::Context;
use crate::fingerprint::Fingerprint;
use crate::git::Git;
use crate::group::Group;
use crate::target::Target;

/// The fields of an action under the names that plans, journals and `--json` share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ActionLine {
    pub(crate) id: ActionId,
    pub(crate) call: CallId,
    kind: Kind,
    target: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    to: Option<Target>,
    reason: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    before: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    after: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    replaces: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parents: Vec<Target>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sources: Vec<Target>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    content: Option<ContentField>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folder: Option<Target>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    works_in: Vec<Target>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    names: Vec<Named>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    deletes_uncounted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    names_checkout: bool,
    #[serde(default, skip_serializing_if = "Context::is_empty")]
    context: Context,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    git: Option<Git>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mcp: Option<McpTool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stale: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mtime: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    group: Option<Group>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_ignored: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    by_command: Option<CallId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_loss: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ContentField {
    /// The name of a field of the call's input, so that a Write is not stored twice.
    Input(String),
    Text(String),
    Base64(String),
    Splices(Vec<Splice>),
    Copy(Target),
}

impl ActionLine {
    /// All fields but a file's content.
    pub fn new(action: &Action) -> Self {
        let line = Self {
            id: action.id,
            call: action.call,
            kind: action.change.kind(),
            target: action.change.target_text().into_owned(),
            reason: action.reason.clone(),
            to: None,
            before: None,
            after: None,
            replaces: None,
            parents: Vec::new(),
            sources: Vec::new(),
            content: None,
            folder: None,
            branch: None,
            works_in: Vec::new(),
            names: Vec::new(),
            deletes_uncounted: false,
            names_checkout: false,
            context: Context::default(),
            git: None,
            mcp: None,
            stale: action.stale.clone(),
            mtime: None,
            group: action.group.clone(),
            is_ignored: action.is_ignored,
            by_command: action.by_command,
            is_loss: action.is_loss,
        };
        match &action.change {
            Change::Put(put) => Self {
                before: Some(put.before.clone()),
                after: Some(put.after.clone()),
                parents: put.parents.clone(),
                sources: put.sources.clone(),
                mtime: put.mtime,
                ..line
            },
            Change::Delete { before, .. } => Self { before: Some(before.clone()), ..line },
            Change::Move(Move { to, moved, replaces, .. }) => Self {
                to: Some(to.clone()),
                before: Some(moved.clone()),
                replaces: Some(replaces.clone()),
                ..line
            },
            Change::Command(command) => Self {
                folder: Some(command.folder.clone()),
                branch: command.branch.clone(),
                works_in: command.works_in.clone(),
                names: command.names.clone(),
                deletes_uncounted: command.deletes_uncounted,
                names_checkout: command.names_checkout,
                context: command.context.clone(),
                ..line
            },
            Change::Git(git) => Self { git: Some(git.clone()), ..line },
            Change::Tool { mcp, .. } => Self { mcp: mcp.clone(), ..line },
        }
    }

    /// All fields. Content that stands in `input` is referred to there.
    pub(crate) fn with_content(action: &Action, input: &Value) -> Self {
        let content = match &action.change {
            Change::Put(put) => put.content.as_ref().map(|it| ContentField::new(it, input)),
            Change::Git(git) => git.pack.as_ref().map(|it| ContentField::Base64(BASE64.encode(it))),
            _ => None,
        };
        Self { content, ..Self::new(action) }
    }

    /// Whether part of the action stands in its call's input.
    pub(crate) fn needs_input(&self) -> bool {
        self.kind == Kind::Tool || matches!(self.content, Some(ContentField::Input(_)))
    }

    /// The action of a plan, which must have all that is needed to carry it out.
    pub(crate) fn into_planned(self, call: &HeldCall) -> Result<Action, String> {
        let action = self.into_action(&call.input)?;
        if let Change::Put(put) = &action.change {
            match (&put.content, put.after.is_tree()) {
                (Some(Content::Copy(_)), true) => {}
                (_, true) => return Err("a tree's `content` must be a `copy`".into()),
                (None, _) if put.after.is_file() && !put.keeps_content() => {
                    return Err("the file's `content` is missing".into());
                }
                (Some(_), _) if !put.after.is_file() => {
                    return Err("only a file has `content`".into());
                }
                (Some(Content::Whole(bytes)), _) if !put.after.is_of(bytes) => {
                    return Err("the content does not have the size and hash in `after`".into());
                }
                (Some(Content::Splices(splices)), _) if !add_up(put, splices) => {
                    return Err("the splices do not lead from `before` to `after`".into());
                }
                _ => {}
            }
        }
        Ok(action)
    }

    /// The action, given its call's `input`.
    pub(crate) fn into_action(self, input: &Arc<Value>) -> Result<Action, String> {
        let kind = self.kind;
        let missing = |field| format!("a `{kind}` action needs `{field}`");
        let target = || Target::parse(&self.target);
        let change = match kind {
            Kind::Create | Kind::Modify => Change::Put(Put {
                target: target()?,
                before: self.before.ok_or_else(|| missing("before"))?,
                after: self.after.ok_or_else(|| missing("after"))?,
                content: self.content.map(|content| content.resolve(input)).transpose()?,
                parents: self.parents,
                sources: self.sources,
                mtime: self.mtime,
            }),
            Kind::Delete => Change::Delete {
                target: target()?,
                before: self.before.ok_or_else(|| missing("before"))?,
            },
            Kind::Move => Change::Move(Move {
                from: target()?,
                to: self.to.ok_or_else(|| missing("to"))?,
                moved: self.before.ok_or_else(|| missing("before"))?,
                replaces: self.replaces.ok_or_else(|| missing("replaces"))?,
            }),
            Kind::Command => Change::Command(Command {
                text: self.target,
                folder: self.folder.ok_or_else(|| missing("folder"))?,
                branch: self.branch,
                works_in: self.works_in,
                names: self.names,
                deletes_uncounted: self.deletes_uncounted,
                names_checkout: self.names_checkout,
                context: self.context,
            }),
            Kind::Git => Change::Git(Git {
                pack: match self.content.map(|content| content.resolve(input)).transpose()? {
                    Some(Content::Whole(pack)) => Some(pack),
                    _ => None,
                },
                ..self.git.ok_or_else(|| missing("git"))?
            }),
            Kind::Tool => Change::Tool { name: self.target, input: input.clone(), mcp: self.mcp },
        };
        if change.kind() != kind
            || (self.stale.is_none() && !is_possible(&change))
            || !is_well_formed(&change)
        {
            return Err(format!("its paths and fingerprints do not fit a `{kind}` action"));
        }
        let Self { id, call, reason, stale, group, is_ignored, by_command, is_loss, .. } = self;
        Ok(Action { id, call, reason, change, stale, group, is_ignored, by_command, is_loss })
    }
}

/// All that can be checked without the file. Apply checks the hash as well.
fn add_up(put: &Put, splices: &[Splice]) -> bool {
    let old: usize = splices.iter().map(|splice| splice.old.len()).sum();
    let new: usize = splices.iter().map(|splice| splice.new.len()).sum();
    put.before.is_file()
        && put.before.size().checked_add(new as u64) == put.after.size().checked_add(old as u64)
}

/// Whether one step on a file system can do this. Apply relies on it.
fn is_possible(change: &Change) -> bool {
    use Fingerprint::{Absent, Special};
    let is_nested = |it: &Fingerprint| it.is_folder() || it.is_tree();
    let shape_fits = match change {
        Change::Put(Put { before: Absent, after, .. }) => *after != Absent,
        Change::Put(Put { before, after, .. }) => {
            *after != Absent
                && before.is_folder() == after.is_folder()
                && !(before.is_tree() || after.is_tree())
        }
        Change::Delete { before, .. } => *before != Absent,
        Change::Move(Move { from, to, moved, replaces }) => {
            from != to && *moved != Absent && !is_nested(moved) && !is_nested(replaces)
        }
        Change::Git(_) | Change::Command(_) | Change::Tool { .. } => true,
    };
    shape_fits && change.effects().all(|it| *it.before != Special && *it.after != Special)
}

/// Whether its names are safe to use, which those of a stale action must be too.
fn is_well_formed(change: &Change) -> bool {
    match change {
        Change::Git(git) => git.is_well_formed(),
        _ => change.effects().all(|it| it.target.as_path().file_name().is_some()),
    }
}

impl ContentField {
    fn new(content: &Content, input: &Value) -> Self {
        let bytes = match content {
            Content::Splices(splices) => return Self::Splices(splices.clone()),
            Content::Copy(source) => return Self::Copy(source.clone()),
            Content::Whole(bytes) => bytes,
        };
        // JSON takes six bytes for a NUL.
        let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) else {
            return Self::Base64(BASE64.encode(bytes));
        };
        match input.as_object().into_iter().flatten().find(|(_, value)| *value == text) {
            Some((field, _)) => Self::Input(field.clone()),
            None => Self::Text(text.to_owned()),
        }
    }

    fn resolve(self, input: &Value) -> Result<Content, String> {
        Ok(match self {
            Self::Input(field) => match input[&field].as_str() {
                Some(text) => Content::Whole(text.as_bytes().into()),
                None => return Err(format!("the call's input has no text in `{field}`")),
            },
            Self::Text(text) => Content::Whole(text.into_bytes().into()),
            Self::Base64(text) => Content::Whole(
                BASE64.decode(text).map_err(|why| format!("bad base64: {why}"))?.into(),
            ),
            Self::Splices(splices) => Content::Splices(splices),
            Self::Copy(source) => Content::Copy(source),
        })
    }
}

/// Serde's view of an action in a journal: the plan's own fields, without content or input.
pub(crate) mod journalled {
    use serde::{Deserializer, Serializer, de};

    use super::*;

    pub fn serialize<S: Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
        ActionLine::new(action).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Arc<Action>, D::Error> {
        let action = ActionLine::deserialize(deserializer)?.into_action(&Arc::default());
        action.map(Arc::new).map_err(de::Error::custom)
    }
}
