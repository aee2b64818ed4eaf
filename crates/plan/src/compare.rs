//! How two plans differ, by effect. Ids, times and the route to a content do not count.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::Arc;

use crate::action::{Action, ActionId, Change, Effect};
use crate::diff::changed_lines;
use crate::fingerprint::{Fingerprint, Mode};
use crate::git::Git;
use crate::group::GroupKind;
use crate::journal::{Event, Journal};
use crate::net::{Entry, Net};
use crate::plan::Plan;
use crate::target::Target;

/// What a plan does, or what its journals say was done.
#[derive(Clone, Debug)]
pub struct Effects<'a> {
    actions: Vec<Arc<Action>>,
    checkout: &'a Path,
    /// A journal leaves a tool's input out.
    has_inputs: bool,
    /// Whether it counts which changes come before a command.
    is_in_order: bool,
}

/// What one side does and the other does not. Displays as a line for each, and as nothing if the
/// two do the same.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// Paths in order, and then commands in theirs.
    pub differences: Vec<Mismatch>,
}

/// One effect that the two sides do not share. A move counts as a delete and a create.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "they are few, and read better unboxed")]
pub enum Mismatch {
    /// Only the old side does this.
    OnlyOld(Entry),
    /// Only the new side does this.
    OnlyNew(Entry),
    /// Both change this path, to different ends, or run this command, on different files. The old
    /// side comes first.
    Both(Entry, Entry),
}

impl<'a> Effects<'a> {
    /// What `plan` does.
    pub fn of_plan(plan: &'a Plan) -> Self {
        Self { is_in_order: true, ..Self::of_list(plan) }
    }

    /// The same for a plan that only lists changes and commands, and does not say how they mix.
    pub fn of_list(plan: &'a Plan) -> Self {
        let actions = plan.actions.iter().filter(|it| is_compared(it)).cloned().collect();
        let checkout = &plan.header.project;
        Self { actions, checkout, has_inputs: true, is_in_order: false }
    }

    /// What was done by the runs of one plan, oldest first, and not taken back by a later one.
    pub fn of_journals(journals: &'a [Journal]) -> Self {
        let mut done = BTreeMap::new();
        for Journal { header, events, .. } in journals {
            for action in events.iter().filter_map(Event::concluded) {
                match header.undoes {
                    None => _ = done.insert(action.id, action.clone()),
                    Some(_) => done
                        .retain(|id, it: &mut Arc<Action>| *id != action.call || !it.is_undoable()),
                }
            }
        }
        let checkout = journals.first().map_or(Path::new(""), |it| &it.header.project);
        Self {
            actions: done.into_values().filter(|it| is_compared(it)).collect(),
            checkout,
            has_inputs: false,
            is_in_order: false,
        }
    }

    /// The actions behind it.
    pub fn actions(&self) -> &[Arc<Action>] {
        &self.actions
    }

    /// How `new` differs from this.
    pub fn compare(&self, new: &Self) -> Comparison {
        let nets = [self, new].map(|side| Net::unfolded(&side.actions));
        let [mut old_paths, mut new_paths] = nets.each_ref().map(Net::by_path);
        let mut differences = Vec::new();
        for path in BTreeSet::from_iter(old_paths.keys().chain(new_paths.keys()).cloned()) {
            differences.extend(match (old_paths.remove(&path), new_paths.remove(&path)) {
                (Some(old), Some(new)) if essence(&old.after) == essence(&new.after) => None,
                (Some(old), Some(new)) => Some(Mismatch::Both(Entry::Path(old), Entry::Path(new))),
                (Some(old), None) => Some(Mismatch::OnlyOld(Entry::Path(old))),
                (None, new) => new.map(Entry::Path).map(Mismatch::OnlyNew),
            });
        }

        let [old_commands, new_commands] = nets.map(|net| {
            Vec::from_iter(net.entries.into_iter().filter(|entry| entry.path().is_none()))
        });
        let keys = |commands: &[Entry]| {
            Vec::from_iter(commands.iter().map(|it| key(&it.actions()[0].change, [self, new])))
        };
        let keys = [keys(&old_commands), keys(&new_commands)];
        let [old_keys, new_keys] =
            keys.each_ref().map(|it| Vec::from_iter(it.iter().map(|key| &**key)));
        let [old_unsettled, new_unsettled] = [self, new].map(|side| unsettled(&side.actions));
        let is_in_order = self.is_in_order && new.is_in_order;
        let end = (old_keys.len()..old_keys.len(), new_keys.len()..new_keys.len());
        let mut shared = (0, 0);
        for (removed, added) in changed_lines(&old_keys, &new_keys).into_iter().chain([end]) {
            let both = old_commands[shared.0..removed.start].iter().zip(&new_commands[shared.1..]);
            for (old, new) in both.filter(|_| is_in_order) {
                if old_unsettled.get(&old.actions()[0].id)
                    != new_unsettled.get(&new.actions()[0].id)
                {
                    differences.push(Mismatch::Both(old.clone(), new.clone()));
                }
            }
            shared = (removed.end, added.end);
            differences.extend(old_commands[removed].iter().cloned().map(Mismatch::OnlyOld));
            differences.extend(new_commands[added].iter().cloned().map(Mismatch::OnlyNew));
        }
        Comparison { differences }
    }
}

impl Comparison {
    /// Whether the two sides do the same.
    pub fn is_same(&self) -> bool {
        self.differences.is_empty()
    }
}

impl Mismatch {
    /// `-`, `+` or `~`, and the entry: the new side's, if it has one.
    pub fn sign_and_entry(&self) -> (char, &Entry) {
        match self {
            Self::OnlyOld(entry) => ('-', entry),
            Self::OnlyNew(entry) => ('+', entry),
            Self::Both(_, entry) => ('~', entry),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.differences.iter().map(Mismatch::sign_and_entry).try_for_each(|(sign, entry)| {
            writeln!(f, "{sign} {:7} {}", entry.kind().map_or("", |it| it.name()), entry.subject())
        })
    }
}

/// Build folders differ from run to run, and so do a repository's own files, with their times and
/// commit ids. Its `git` action says what they come to.
fn is_compared(action: &Action) -> bool {
    let is_folded_repository =
        action.is_in(GroupKind::Repository) && action.folded_into().is_some();
    !action.is_in(GroupKind::Build) && !is_folded_repository
}

/// A fingerprint without what differs from machine to machine: the usual umasks, and times.
fn essence(state: &Fingerprint) -> Fingerprint {
    match state.clone().with_mode(Mode(state.mode().map_or(0, |mode| mode.0 & !0o020))) {
        Fingerprint::LargeFile { mode, size, .. } => {
            Fingerprint::LargeFile { mode, size, mtime: 0 }
        }
        other => other,
    }
}

/// For each command and tool call, a hash of the files that are not yet as they end up. With the
/// ends themselves, that is all that it gets to see of the plan.
fn unsettled(actions: &[Arc<Action>]) -> HashMap<ActionId, u64> {
    let mut ends = HashMap::new();
    for effect in actions.iter().flat_map(|action| action.change.effects()) {
        ends.entry(effect.target).or_insert([effect.before; 2])[1] = effect.after;
    }
    let mark = |path: &Target, state: &Fingerprint| match ends[path] {
        [_, last] if state == last => 0,
        // What a file was at first depends on the checkout.
        [first, _] => {
            let state = (state != first).then(|| format!("{:?}", essence(state)));
            BuildHasherDefault::<DefaultHasher>::new().hash_one((path, state))
        }
    };
    let mut all = ends.iter().fold(0, |all, (path, [first, _])| all ^ mark(path, first));
    let mut seen = HashMap::new();
    for action in actions {
        for Effect { target, before, after } in action.change.effects() {
            all ^= mark(target, before) ^ mark(target, after);
        }
        seen.extend((!action.is_undoable()).then_some((action.id, all)));
    }
    seen
}

/// What a command, a tool call or a `git` action must share with another to be the same.
fn key(change: &Change, sides: [&Effects; 2]) -> String {
    let key = match change {
        Change::Command(command) => format!("command {:?} {}", command.folder, command.text.trim()),
        Change::Tool { name, input, .. } if sides.iter().all(|side| side.has_inputs) => {
            let mut input = (**input).clone();
            input.sort_all_objects();
            format!("tool {name} {input}")
        }
        Change::Git(git) => git_key(git),
        _ => format!("{} {}", change.kind(), change.target_text()),
    };
    let mut checkouts = sides.map(|side| side.checkout.to_string_lossy());
    checkouts.sort_by_key(|path| std::cmp::Reverse(path.len()));
    checkouts.iter().filter(|path| path.len() > 1).fold(key, |key, path| key.replace(&**path, "\0"))
}

/// A commit's id depends on when it was made. Its message and what it writes do not.
fn git_key(git: &Git) -> String {
    // A branch or a tag may be put on a commit that an earlier action made, so no id counts.
    let refs = git
        .refs
        .iter()
        .filter(|(_, it)| it.before != it.after)
        .map(|(name, it)| (name, it.after.as_deref().map(|to| to.strip_prefix("ref: "))));
    let messages = git.log.iter().map(|entry| {
        let message = entry.split_once(' ').map_or("", |it| it.1);
        message.split("\n\n").next().unwrap_or_default().replace('\n', " ")
    });
    let staged = git.index.iter().map(|(path, it)| (path, &it.after));
    let stashed = git.stash.as_ref().map(|it| it.after.len() as isize - it.before.len() as isize);
    let written = Vec::from_iter(git.committed.iter().map(|it| (&it.path, &it.after)));
    let lists = (Vec::from_iter(refs), Vec::from_iter(messages), Vec::from_iter(staged));
    format!("git {:?}", (lists, stashed, written, &git.distances, &git.config, &git.other))
}
