//! The parts of a plan that may hold secrets.

mod names;
mod values;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use dryrun_plan::diff::Hunk;
use dryrun_plan::net::Contents;
use dryrun_plan::text::{Visible, shorten};
use dryrun_plan::tree::Tree;
use dryrun_plan::{
    Action, ActionId, ActionMap, CallId, Change, GroupKind, Hash, HeldCall, Staged, Target,
};
use dryrun_shell::{Declared, survey};
use serde_json::Value;

use crate::commits::Commits;
use crate::item::Body;
use names::Names;
use values::{KnownSecrets, texts};

/// Whether a form shows what may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrets {
    /// It does, as on the user's own terminal.
    Shown,
    /// It says that something is left out.
    LeftOut,
}

pub(crate) struct SecretParts {
    names: Names,
    known: KnownSecrets,
    actions: HashSet<ActionId>,
    calls: HashSet<CallId>,
}

/// The paths and contents that a secret has passed through.
#[derive(Default)]
struct Trace<'a> {
    paths: HashSet<&'a Target>,
    hashes: HashSet<Hash>,
}

impl SecretParts {
    /// Follows each secrets file back to what it is made from, and on into what is made from it.
    pub fn of(actions: &[Arc<Action>], root: &Path, tree: &dyn Tree, declared: &[String]) -> Self {
        // Packages are full of sample keys, and no form shows them.
        let actions = &Vec::from_iter(
            actions
                .iter()
                .filter(|it| !(it.is_in(GroupKind::Build) && it.change.is_file_action()))
                .cloned(),
        );
        let (files, nothing) = (names::files_near_the_top(tree, root), ActionMap::default());
        let on_disk = Staged::new(root, tree, &nothing);
        let names = Names::new(declared, actions, &files, &on_disk);
        let known = KnownSecrets::read(actions, &files, &on_disk, &names);
        let mut trace = Trace { hashes: known.hashes.clone(), ..Trace::default() };
        let mut parts = Self { names, known, actions: HashSet::new(), calls: HashSet::new() };
        for change in actions.iter().rev().map(|action| &action.change) {
            let written = change.effects().next().map(|effect| effect.target);
            if written.is_some_and(|path| trace.paths.contains(path) || parts.is_file(path)) {
                trace.add(change);
                trace.paths.extend(change.sources());
            }
        }
        for action in actions {
            let is_traced = |path: &Target| trace.paths.contains(path) || parts.is_file(path);
            let is_secret = match &action.change {
                Change::Command(command) => parts.may_spell_out(&command.text),
                Change::Tool { input, .. } => parts.is_named_in(input),
                Change::Git(git) => {
                    let staged = git.index.iter().filter(|(_, it)| !it.after.is_empty());
                    staged
                        .map(|it| it.0)
                        .chain(git.committed.iter().map(|it| &it.path))
                        .any(is_traced)
                }
                change => {
                    change.effects().map(|it| it.target).chain(change.sources()).any(is_traced)
                        || hashes(change).any(|hash| trace.hashes.contains(&hash))
                        || texts(change).iter().any(|text| parts.known.are_in(text))
                }
            };
            if is_secret {
                trace.add(&action.change);
                parts.actions.insert(action.id);
                parts.calls.insert(action.call);
            }
        }
        parts
    }

    /// Adds the `git` actions that have one in a version that no file action shows.
    pub fn add_commits(&mut self, actions: &[Arc<Action>], commits: &Commits, contents: &Contents) {
        for action in actions.iter().filter(|_| !self.known.is_empty()) {
            if let Change::Git(git) = &action.change
                && (git.log.iter().any(|it| self.are_in_text(it))
                    || self.are_in_hunks(&commits.diffs(action.id, git, contents)))
            {
                self.actions.insert(action.id);
            }
        }
    }

    /// Adds the calls whose input has a known one. A reason may quote just the start of that.
    pub fn add_calls(&mut self, calls: &[Arc<HeldCall>]) {
        let calls = calls.iter().filter(|_| !self.known.is_empty());
        let secret = calls.filter(|call| self.known.are_in(call.input.to_string().as_bytes()));
        self.calls.extend(secret.map(|call| call.id));
    }

    /// Puts a mark in the place of each known one in `labels`.
    pub fn take_out_of<'x>(&self, labels: impl IntoIterator<Item = &'x mut String>) {
        for label in labels {
            self.known.take_out_of(label);
        }
    }

    /// Whether `body` shows a known one.
    pub fn are_in_body(&self, body: &Body) -> bool {
        match body {
            _ if self.known.is_empty() => false,
            Body::None => false,
            Body::Text(text) => self.are_in_text(text),
            Body::Hunks(hunks) => self.are_in_hunks(hunks),
        }
    }

    pub fn are_in_text(&self, text: &str) -> bool {
        self.known.are_in(text.as_bytes())
    }

    fn are_in_hunks(&self, hunks: &[Hunk]) -> bool {
        hunks.iter().any(|it| self.are_in_text(&it.to_string()))
    }

    /// Whether the content, the text or the input of `action` may hold a secret.
    pub fn are_in(&self, action: &Action) -> bool {
        self.actions.contains(&action.id)
    }

    /// Whether its reason may, which can quote the whole call.
    pub fn are_in_reason(&self, action: &Action) -> bool {
        self.calls.contains(&action.call) || self.may_spell_out(&action.reason)
    }

    /// Whether the input of `call` may hold one.
    pub fn are_in_call(&self, call: &HeldCall) -> bool {
        let text = |field| call.input[field].as_str().unwrap_or_default();
        self.is_name(text("file_path"))
            || self.may_spell_out(text("command"))
            || (!self.known.is_empty() && self.known.are_in(call.input.to_string().as_bytes()))
    }

    /// Whether `text` has a known secret, or may put one into a secrets file.
    pub fn may_spell_out(&self, text: &str) -> bool {
        self.names.are_written_by(text) || self.known.are_in(text.as_bytes())
    }

    /// What can be said of an action whose text is left out, on a line that is safe to print.
    pub fn outline(&self, action: &Action) -> String {
        let Change::Command(command) = &action.change else { return action.change.subject() };
        let commands = survey(&command.text, &Declared::default()).commands;
        let known = commands.iter().map(|words| &*words[0]).filter(|it| !it.contains('\u{fffd}'));
        let programs = Vec::from_iter(BTreeSet::from_iter(known)).join(", ");
        let files = BTreeSet::from_iter(self.names.in_text(&command.text).map(|it| it.to_string()));
        let programs =
            if programs.is_empty() { "the shell".into() } else { shorten(&programs, 200) };
        let files =
            if files.is_empty() { "a secret".into() } else { Vec::from_iter(files).join(", ") };
        format!("{} with {files}", Visible::line(&programs))
    }

    pub fn is_file(&self, path: &Target) -> bool {
        self.names.has(path)
    }

    fn is_name(&self, word: &str) -> bool {
        self.names.of_word(word).is_some()
    }

    fn is_named_in(&self, input: &Value) -> bool {
        match input {
            Value::String(text) if text.contains(char::is_whitespace) => self.may_spell_out(text),
            Value::String(text) => self.is_name(text) || self.known.are_in(text.as_bytes()),
            Value::Array(items) => items.iter().any(|item| self.is_named_in(item)),
            Value::Object(fields) => fields.values().any(|field| self.is_named_in(field)),
            _ => false,
        }
    }
}

impl<'a> Trace<'a> {
    fn add(&mut self, change: &'a Change) {
        self.paths.extend(change.effects().map(|effect| effect.target));
        self.hashes.extend(hashes(change));
    }
}

fn hashes(change: &Change) -> impl Iterator<Item = Hash> {
    let states = change.effects().flat_map(|effect| [effect.before, effect.after]);
    states.filter(|state| state.size() > 0).filter_map(|state| state.hash())
}
