//! All that there is to say about one row, in words that every form shares.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use dryrun_plan::diff::Hunk;
use dryrun_plan::net::{Entry, PathChange};
use dryrun_plan::review::Standing;
use dryrun_plan::text::{Visible, count, shorten, size};
use dryrun_plan::{Action, ActionId, Change, Content, GroupKind, Kind, Put};

use crate::concerns::{Concern, Instance, Topic};
use crate::forms::first_few;
use crate::line::Tone;
use crate::remarks::{
    describe_choice, describe_standing, folded_remarks, measure, state_remarks, whole_text,
};
use crate::rows::Row;
use crate::secrets::Secrets;
use crate::sheet::Sheet;
use crate::syntax::Language;

/// A file that has more actions than fit is best named by its path.
const MAX_IDS_CHARS: usize = 20;

/// Ahead of an id, this names all files that get the same edit as that action's.
pub const LIKE: &str = "like:";

const LEFT_OUT: &str = "left out, as it may hold secrets";

/// A row in words. Its strings are each one line, and safe to print.
#[derive(Clone, Debug)]
pub struct Item {
    /// What names it on a command line: the ids of its actions.
    pub ids: String,
    /// Its kind, unless it leaves everything as it was.
    pub kind: Option<Kind>,
    /// Its paths, or the start of its command.
    pub subject: String,
    /// Sizes, modes and the like.
    pub remarks: Vec<String>,
    /// Why it deserves a look.
    pub warnings: Vec<String>,
    /// Where it stands, once there is a review or an apply.
    pub standing: Option<String>,
    /// The agent's reasons.
    pub reasons: Vec<String>,
    /// For files that get the same edit, their paths.
    pub files: Vec<String>,
    /// For a `git` action, its refs and each commit with its message and its paths. Every form
    /// gives this. It is raw, as a body is.
    pub commits: Option<String>,
    /// What stands under it.
    pub body: Body,
    /// The language of its diff.
    pub language: Option<&'static Language>,
    /// Whether the body says little more than the line does, as for a deleted file or a copy.
    pub is_body_optional: bool,
}

/// What stands under an item. This text is raw: a [`Line`](crate::Line) makes it safe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// Nothing.
    None,
    /// A diff.
    Hunks(Vec<Hunk>),
    /// All of a command, or a tool's input.
    Text(String),
}

impl Sheet<'_> {
    /// Puts a row into words, which reads its files.
    pub fn item(&self, row: &Row, secrets: Secrets) -> Item {
        let entry = &self.net.entries[row.entry];
        let actions = || row.entries().flat_map(|at| self.net.entries[at].actions());
        let ids: BTreeSet<_> = actions().map(|action| action.id).collect();
        let mut item = Item {
            ids: ranges(&ids),
            kind: entry.kind(),
            subject: self.subject(entry, secrets),
            remarks: Vec::new(),
            warnings: self.warnings(row),
            standing: self.standing(row),
            reasons: self.reasons(actions().map(|action| &**action), secrets),
            files: Vec::new(),
            commits: None,
            body: Body::None,
            language: entry.path().and_then(|it| Language::of(it.to.as_path())),
            is_body_optional: false,
        };
        match entry {
            Entry::Action(action) => item.describe_action(action, self),
            Entry::Path(change) if let Some(alike) = &row.alike => {
                item.describe_path(change, self);
                item.ids = format!("{LIKE}{}", entry.actions()[0].id);
                item.subject = format!("the same edit in {}", count(alike.entries.len(), "file"));
                item.remarks = self.remarks_on(alike);
                item.files = row.entries().map(|at| self.net.entries[at].subject()).collect();
            }
            Entry::Path(folder) if !row.inside.is_empty() => {
                let changes =
                    Vec::from_iter(row.entries().filter_map(|at| self.net.entries[at].path()));
                let files = changes
                    .iter()
                    .map(|it| it.folded.as_ref().map_or(it.before.files(), |it| it.deleted));
                item.remarks.extend([
                    count(files.sum::<u64>() as usize, "file"),
                    size(changes.iter().map(|it| it.before.size()).sum()),
                ]);
                if let Some(to) = &row.moved_to {
                    (item.kind, item.subject) =
                        (Some(Kind::Move), format!("{}/ -> {to}/", folder.from));
                }
            }
            Entry::Path(PathChange { folded: Some(folded), actions, .. }) => {
                item.remarks.extend(folded_remarks(folded));
                item.remarks.extend(self.made_by(actions, secrets));
            }
            Entry::Path(change) => item.describe_path(change, self),
        }
        if let (Some(choices), Body::Hunks(hunks)) = (self.parts.get(&row.entry), &mut item.body) {
            hunks
                .iter_mut()
                .zip(choices)
                .for_each(|(hunk, it)| hunk.heading = describe_choice(*it).into());
        }
        // A deleted file and the lines around a change come from the disk, and not from the plan.
        let is_hidden = self.is_hidden(entry, secrets)
            || (secrets == Secrets::LeftOut && self.secrets.are_in_body(&item.body));
        if secrets == Secrets::LeftOut
            && let Some(commits) = &mut item.commits
        {
            let hide = |line| {
                if self.secrets.are_in_text(line) {
                    format!("  (a line is {LEFT_OUT})")
                } else {
                    line.into()
                }
            };
            *commits = Vec::from_iter(commits.lines().map(hide)).join("\n");
        }
        if is_hidden
            && (item.body != Body::None || entry.actions().iter().any(|it| !it.is_undoable()))
        {
            item.body = Body::None;
            item.remarks.push(format!("its content is {LEFT_OUT}"));
        }
        if row.inside.is_empty() {
            item.ids = shorten(&item.ids, MAX_IDS_CHARS).into();
        }
        if secrets == Secrets::LeftOut {
            let Item { subject, remarks, warnings, reasons, files, .. } = &mut item;
            self.secrets.take_out_of(
                remarks.iter_mut().chain(warnings).chain(reasons).chain(files).chain([subject]),
            );
        }
        // A call for each file would bring a reason for each.
        if row.alike.is_some() {
            let (first, more) = first_few(&item.reasons);
            item.reasons = first.into_iter().chain(more).collect();
        }
        item
    }

    /// Each instance of a concern on a line that is safe to print.
    pub fn instances(&self, concern: &Concern, secrets: Secrets) -> Vec<String> {
        let lines = concern.instances.iter().map(|instance| match instance {
            Instance::Remark(remark) => remark.clone(),
            Instance::Entry(at, detail) => match self.subject(&self.net.entries[*at], secrets) {
                subject if detail.is_empty() => subject,
                subject if detail.starts_with(&subject) => detail.clone(),
                _ if matches!(
                    concern.topic,
                    Topic::Committed | Topic::Dropped | Topic::GitHook
                ) =>
                {
                    detail.clone()
                }
                subject if concern.topic == Topic::Variables => format!("{detail} in {subject}"),
                subject => format!("{subject}: {detail}"),
            },
        });
        let mut lines = Vec::from_iter(lines);
        if secrets == Secrets::LeftOut {
            self.secrets.take_out_of(&mut lines);
        }
        lines
    }

    /// Whether the content, the text or the input of `action` may hold a secret.
    pub fn may_be_secret(&self, action: &Action) -> bool {
        self.secrets.are_in(action)
    }

    /// Whether `text` has a value from a secrets file.
    pub fn has_secret(&self, text: &str) -> bool {
        self.secrets.are_in_text(text)
    }

    /// The plan's notes, each on a line that is safe to print.
    pub fn notes(&self, secrets: Secrets) -> Vec<String> {
        let notes = self.plan.notes.iter().map(|note| match secrets {
            Secrets::LeftOut if self.secrets.may_spell_out(note) => {
                format!("A note is {LEFT_OUT}.")
            }
            _ => Visible::line(note).to_string(),
        });
        notes.collect()
    }

    /// What the plan's file would give away of secrets, each on a line that is safe to print.
    pub fn secrets_held(&self) -> Vec<String> {
        let gives_away = |action: &Arc<Action>| {
            let has_content = match &action.change {
                Change::Put(Put { content, .. }) => {
                    matches!(content, Some(Content::Whole(_) | Content::Splices(_)))
                }
                change => !change.is_file_action(),
            };
            has_content && self.secrets.are_in(action)
        };
        let entries = self.net.entries.iter().filter(|it| it.actions().iter().any(gives_away));
        let named: HashSet<_> =
            entries.clone().flat_map(Entry::actions).map(|it| it.call).collect();
        // A call is stored whole, whatever actions it came to.
        let calls = self.plan.calls.iter().filter(|it| !named.contains(&it.id));
        let calls = calls.filter(|call| self.secrets.are_in_call(call));
        let calls =
            calls.map(|it| format!("the input of call {}, {}", it.id, Visible::line(&it.tool)));
        let mut lines =
            Vec::from_iter(entries.map(|it| self.subject(it, Secrets::LeftOut)).chain(calls));
        self.secrets.take_out_of(&mut lines);
        lines
    }

    /// The commands that made a folded row's `actions`.
    fn made_by(&self, actions: &[Arc<Action>], secrets: Secrets) -> Option<String> {
        let calls = actions.chunk_by(|a, b| a.call == b.call).map(|call| &call[0]);
        let shown = calls.filter(|it| secrets == Secrets::Shown || !self.secrets.are_in_reason(it));
        let commands = shown.filter_map(|it| self.plan.call(it.call)?.input["command"].as_str());
        let mut commands = Vec::from_iter(
            commands.map(|it| format!("`{}`", Visible::line(&shorten(it.trim(), 60)))),
        );
        commands.dedup();
        let (last, others) = commands.split_last()?;
        Some(match others.len() {
            0 => format!("by {last}"),
            more => format!("by {last} and {}", count(more, "earlier call")),
        })
    }

    fn is_hidden(&self, entry: &Entry, secrets: Secrets) -> bool {
        secrets == Secrets::LeftOut && entry.actions().iter().any(|it| self.secrets.are_in(it))
    }

    fn subject(&self, entry: &Entry, secrets: Secrets) -> String {
        match entry {
            Entry::Action(action) if self.is_hidden(entry, secrets) => self.secrets.outline(action),
            _ => entry.subject(),
        }
    }

    fn warnings(&self, row: &Row) -> Vec<String> {
        let flags = row.entries().filter_map(|at| self.findings.flags.get(&at)).flatten();
        let mut flags = Vec::from_iter(flags);
        flags.sort_by_key(|(topic, _)| *topic);
        flags.dedup_by_key(|(topic, _)| *topic);
        let words = flags.into_iter().map(|(topic, detail)| match &**detail {
            "" => topic.tag().into(),
            _ => format!("{}: {detail}", topic.tag()),
        });
        words.collect()
    }

    fn standing(&self, row: &Row) -> Option<String> {
        let is_implied = |at: &usize| self.net.entries[*at].is_implied();
        let are_all_implied = row.entries().all(|at| is_implied(&at));
        let entries = row.entries().filter(|at| are_all_implied || !is_implied(at));
        let mut standings = entries.filter_map(|at| self.standings.get(at).copied());
        match standings.next()? {
            Standing::Applied if self.parts.contains_key(&row.entry) => {
                Some("applied in part".into())
            }
            first if standings.any(|other| other != first) => Some("decided file by file".into()),
            Standing::Undecided if self.review.is_none() => None,
            first => Some(describe_standing(first)),
        }
    }

    fn reasons<'x>(
        &self,
        actions: impl Iterator<Item = &'x Action>,
        secrets: Secrets,
    ) -> Vec<String> {
        let (mut calls, mut seen) = (HashSet::new(), HashSet::new());
        let actions = actions.filter(|it| calls.insert(it.call));
        let reasons = actions
            .filter(|it| secrets == Secrets::Shown || !self.secrets.are_in_reason(it))
            .filter_map(|action| {
                // A call's summary would only repeat the row, but a command says how it came about.
                match self.plan.call(action.call).filter(|call| call.summary == *action.reason) {
                    Some(call) if call.tool != "apply_patch" && action.change.is_file_action() => {
                        Some(format!("$ {}", shorten(call.input["command"].as_str()?.trim(), 100)))
                    }
                    Some(_) => None,
                    None => Some(action.reason.to_string()),
                }
            });
        reasons
            .map(|reason| Visible::line(&reason).to_string())
            .filter(|it| seen.insert(it.clone()))
            .collect()
    }
}

impl Item {
    /// The word for its kind, and the tone of that.
    pub fn verb(&self) -> (&'static str, Tone) {
        (self.kind.map_or("same", Kind::name), Tone::of_kind(self.kind))
    }

    fn describe_action(&mut self, action: &Action, sheet: &Sheet) {
        if let Change::Command(command) = &action.change {
            self.remarks
                .extend((!command.folder.is_root()).then(|| format!("in {}", command.folder)));
            self.remarks.extend(
                (!command.context.shell.is_bash())
                    .then(|| format!("in {}", command.context.shell.name())),
            );
            let brought =
                command.names.iter().filter(|named| sheet.carried.contains(&named.target));
            self.remarks
                .extend(brought.map(|named| format!("with {} from this plan", named.target)));
        }
        if let Some(group) = &action.group {
            self.remarks.push(format!("in the place of {}/", group.target));
        }
        if action.change.kind() == Kind::Git {
            let hunks = sheet.commit_diffs(action);
            self.commits = whole_text(action).filter(|it| !it.is_empty());
            self.body = if hunks.is_empty() { Body::None } else { Body::Hunks(hunks) };
        } else {
            self.body = whole_text(action).map_or(Body::None, Body::Text);
        }
    }

    fn describe_path(&mut self, change: &PathChange, sheet: &Sheet) {
        let PathChange { before, after, .. } = change;
        let mut difference = sheet.contents.of_change(change);
        let mut midway = &change.seen_midway_by[..];
        if let (None, [command, others @ ..]) = (change.kind(), midway) {
            // What a command gets to see must be shown, also if nothing is left of it.
            let earlier = change.actions.iter().take_while(|action| action.id < *command).last();
            let then =
                earlier.and_then(|it| it.change.effects().next()).map_or(before, |it| it.after);
            difference = sheet.contents.between(&change.to, before, then, &change.actions);
            self.remarks.push(format!("only so while action {command} runs"));
            midway = others;
        } else if change.kind().is_none() {
            let is_pinned = change.actions.iter().any(|it| it.is_in(GroupKind::Database));
            self.remarks
                .push(if is_pinned { "part of the database" } else { "ends up as it was" }.into());
        }
        let ids = shorten(&ranges(&midway.iter().copied().collect()), 40).into_owned();
        self.remarks.extend(match midway.len() {
            0 => None,
            1 => Some(format!("action {ids} sees another version, which --steps shows")),
            _ => Some(format!("actions {ids} see other versions, which --steps shows")),
        });
        match difference {
            Some(_) if self.kind == Some(Kind::Delete) => self.remarks.push(size(before.size())),
            Some(ref difference) => self.remarks.extend(measure(difference, before, after)),
            None if self.kind == Some(Kind::Create) && after.is_file() => {
                self.remarks.push("empty".into())
            }
            None => {}
        }
        let hunks = difference.map(|it| it.hunks).filter(|hunks| !hunks.is_empty());
        self.body = hunks.map_or(Body::None, Body::Hunks);
        self.is_body_optional = self.kind == Some(Kind::Delete);
        if let [action] = &change.actions[..]
            && let Change::Put(Put { content: Some(Content::Copy(from)), .. }) = &action.change
            && !from.is_outside()
        {
            self.remarks.push(format!("copy of {from}"));
            self.is_body_optional = self.kind == Some(Kind::Create);
        }
        self.remarks.extend(state_remarks(change));
    }
}

/// `1-4,7`.
fn ranges(ids: &BTreeSet<ActionId>) -> String {
    let ids = Vec::from_iter(ids);
    let ranges = ids.chunk_by(|a, b| **a + 1 == **b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(ranges).join(",")
}
