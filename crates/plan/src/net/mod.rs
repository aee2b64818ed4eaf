//! What a plan comes to: one change for each file, however many actions make it.

mod contents;
mod folded;
mod trails;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::slice;
use std::sync::Arc;

pub use contents::{Contents, Difference, Form};
pub use folded::Folded;

use crate::action::{Action, ActionId, Kind};
use crate::fingerprint::Fingerprint;
use crate::group::GroupKind;
use crate::plan::Counts;
use crate::target::Target;

/// The net changes of some actions. Working them out reads no file.
#[derive(Clone, Debug)]
pub struct Net {
    /// In the plan's order. A path stands where its last action does.
    pub entries: Vec<Entry>,
}

/// One thing that a reviewer can accept or reject.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly all entries are paths")]
pub enum Entry {
    /// What becomes of a file, a link or a folder.
    Path(PathChange),
    /// A command, a tool call or a `git` action.
    Action(Arc<Action>),
}

/// A file, a link or a folder before the first action and after the last.
#[derive(Clone, Debug)]
pub struct PathChange {
    /// Where it was. That is `to`, unless it moves.
    pub from: Target,
    /// Where it ends up.
    pub to: Target,
    /// What it was.
    pub before: Fingerprint,
    /// What it becomes.
    pub after: Fingerprint,
    /// What a move does away with at `to`.
    pub replaces: Fingerprint,
    /// The actions that bring it about, in order.
    pub actions: Arc<[Arc<Action>]>,
    /// What they come to, if they are a group. `before` and `after` then only say whether its
    /// folder is there.
    pub folded: Option<Folded>,
    /// Whether those also bring about another entry, so that the two stand and fall together.
    pub is_shared: bool,
    /// Whether it is a folder with other changes inside.
    pub holds_changes: bool,
    /// For each of its versions but the last, the first command or call that sees it, if one does.
    pub seen_midway_by: Vec<ActionId>,
}

impl Net {
    /// Sums up `actions`, which are in a plan's order.
    pub fn of(actions: &[Arc<Action>]) -> Self {
        Self::with(actions, folded::follow(actions))
    }

    /// The same with an entry for each path, also in a group.
    pub fn unfolded(actions: &[Arc<Action>]) -> Self {
        Self::with(actions, trails::follow(actions))
    }

    /// The same, but actions with different keys are summed up apart, and so are those that another
    /// comes between. Those whose key `is_group` stand and fall together.
    pub(crate) fn divided<K: Ord + Copy>(
        actions: &[Arc<Action>],
        key: impl Fn(&Action) -> K,
        is_group: impl Fn(K) -> bool,
    ) -> Self {
        // A path's round goes up whenever its key changes.
        let (mut last, mut parts) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
        for action in actions.iter().filter(|it| it.change.is_file_action()) {
            let (key, paths) = (key(action), || action.change.effects().map(|it| it.target));
            let rounds = paths().filter_map(|path| last.get(path));
            let round = rounds.map(|(other, round)| round + usize::from(*other != key)).max();
            last.extend(paths().map(|path| (path, (key, round.unwrap_or(0)))));
            let round = round.filter(|_| !is_group(key)).unwrap_or(0);
            parts.entry((key, round)).or_default().push(action.clone());
        }
        let changes = parts.into_iter().flat_map(|((key, _), part)| {
            let mut changes = folded::follow(&part);
            if is_group(key) {
                let (is_shared, part) = (changes.len() > 1, Arc::<[_]>::from(part));
                for it in &mut changes {
                    (it.actions, it.is_shared) = (part.clone(), is_shared);
                }
            }
            changes
        });
        Self::with(actions, changes.collect())
    }

    fn with(actions: &[Arc<Action>], mut changes: Vec<PathChange>) -> Self {
        let others: Vec<_> = actions.iter().filter(|it| !it.change.is_file_action()).collect();
        let (mut holders, mut midway) = (HashSet::new(), HashMap::<_, Vec<_>>::new());
        for change in &changes {
            for path in [&change.from, &change.to] {
                path.ancestors().take_while(|folder| holders.insert(folder.clone())).count();
            }
        }
        for change in &mut changes {
            change.holds_changes = change.folded.is_none() && holders.contains(&change.to);
            let between = |pair: &[Arc<Action>]| {
                let next = others.get(others.partition_point(|it| it.id < pair[0].id));
                next.map(|it| it.id).filter(|id| *id < pair[1].id)
            };
            let seen = || change.actions.windows(2).filter_map(between).collect();
            // Many entries can share their actions.
            change.seen_midway_by = midway.entry(change.last().id).or_insert_with(seen).clone();
        }
        let commands = others.iter().map(|action| Entry::Action(Arc::clone(action)));
        let mut entries: Vec<_> = changes.into_iter().map(Entry::Path).chain(commands).collect();
        entries.sort_by_key(|entry| entry.actions().last().map(|action| action.id));
        Self { entries }
    }

    /// An entry for each action, with nothing summed up.
    pub fn of_each(actions: &[Arc<Action>]) -> Self {
        Self {
            entries: actions.chunks(1).flat_map(|action| Self::unfolded(action).entries).collect(),
        }
    }

    /// The entries that are about paths.
    pub fn paths(&self) -> impl Iterator<Item = &PathChange> {
        self.entries.iter().filter_map(Entry::path)
    }

    /// Each path that ends up different, whichever file it then holds: a move is a delete and a create.
    pub fn by_path(&self) -> BTreeMap<Target, PathChange> {
        let mut paths = BTreeMap::<Target, PathChange>::new();
        for change in self.paths().filter(|change| !change.is_scaffold()) {
            let absent = &Fingerprint::Absent;
            let sides = if change.from == change.to {
                vec![(&change.to, &change.before, &change.after)]
            } else {
                vec![
                    (&change.from, &change.before, absent),
                    (&change.to, &change.replaces, &change.after),
                ]
            };
            for (path, before, after) in sides {
                let [before, after, replaces] = [before, after, absent].map(Clone::clone);
                let side = PathChange {
                    from: path.clone(),
                    to: path.clone(),
                    before,
                    after,
                    replaces,
                    ..change.clone()
                };
                // One file may leave a path, and another arrive.
                match paths.get_mut(path) {
                    Some(other) => {
                        other.before =
                            if side.before == *absent { other.before.clone() } else { side.before };
                        other.after =
                            if side.after == *absent { other.after.clone() } else { side.after };
                    }
                    None => _ = paths.insert(path.clone(), side),
                }
            }
        }
        paths.retain(|_, change| change.before != change.after);
        paths
    }

    /// The entries by kind. A folder counts only if nothing inside it does.
    pub fn counts(&self) -> Counts {
        self.entries.iter().filter(|entry| !entry.is_implied()).filter_map(Entry::kind).collect()
    }
}

impl Entry {
    /// The actions behind it, in order. There is at least one.
    pub fn actions(&self) -> &[Arc<Action>] {
        match self {
            Self::Path(change) => &change.actions,
            Self::Action(action) => slice::from_ref(action),
        }
    }

    /// Its kind, unless it leaves everything as it was.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Path(change) => change.kind(),
            Self::Action(action) => Some(action.change.kind()),
        }
    }

    /// Whether it is a folder that only comes or goes with the changes inside it.
    pub fn is_implied(&self) -> bool {
        let path = self.path().filter(|it| it.holds_changes && !it.is_shared);
        path.is_some_and(|it| it.is_scaffold() || it.is_folder_delete())
    }

    /// The change of a path, if it is one.
    pub fn path(&self) -> Option<&PathChange> {
        if let Self::Path(change) = self { Some(change) } else { None }
    }

    /// What it is about, on one line that is safe to print: `src/`, `a -> b`, `cargo fmt`.
    pub fn subject(&self) -> String {
        match self {
            Self::Path(it) if it.from != it.to => format!("{} -> {}", name(&it.from), name(&it.to)),
            Self::Path(it) if it.is_loose() => format!("ignored files in {}/", name(&it.to)),
            Self::Path(it) if it.is_folder() => {
                format!("{}/", name(&it.to))
            }
            Self::Path(it) => name(&it.to),
            Self::Action(action) => action.change.subject(),
        }
    }
}

/// In quotes, if a part of it could pass for a move, or for a remark on its row.
fn name(path: &Target) -> String {
    match path.to_string() {
        name if name.contains(" -> ") || name.contains("  ") || name.starts_with('"') => {
            format!("\"{}\"", name.replace('"', "\\\""))
        }
        name => name,
    }
}

impl PathChange {
    /// Its kind, unless the path ends up as it was.
    pub fn kind(&self) -> Option<Kind> {
        match (&self.before, &self.after) {
            _ if self.from != self.to => Some(Kind::Move),
            (before, after) if before == after => {
                self.folded.as_ref().filter(|_| *after != Fingerprint::Absent).map(|_| Kind::Modify)
            }
            (Fingerprint::Absent, _) => Some(Kind::Create),
            (_, Fingerprint::Absent) => Some(Kind::Delete),
            _ => Some(Kind::Modify),
        }
    }

    /// Whether it is an ordinary folder that is only made to hold other changes, which imply it.
    pub fn is_scaffold(&self) -> bool {
        let is_ordinary = self.after.mode().is_some_and(|mode| mode.0 | 0o020 == 0o775);
        self.holds_changes
            && !self.is_shared
            && self.after.is_folder()
            && (self.before == self.after || (self.before == Fingerprint::Absent && is_ordinary))
    }

    /// Whether it ends up as a folder or a tree, or deletes one.
    pub fn is_folder(&self) -> bool {
        let state = if self.after == Fingerprint::Absent { &self.before } else { &self.after };
        state.is_folder() || state.is_tree()
    }

    /// Whether it stands for many ignored files that lie among others in its folder.
    pub fn is_loose(&self) -> bool {
        self.folded.as_ref().is_some_and(|it| it.group.kind == GroupKind::IgnoredFiles)
    }

    /// Whether a folder goes, and nothing takes its place.
    pub fn is_folder_delete(&self) -> bool {
        self.before.is_folder() && self.after == Fingerprint::Absent
    }

    fn last(&self) -> &Action {
        &self.actions[self.actions.len() - 1]
    }
}
