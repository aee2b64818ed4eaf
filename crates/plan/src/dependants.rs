//! What falls with what. Stale targets, failures, selection and review all go by this one graph.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::action::{Action, CallId, Change, Kind};
use crate::git::Git;
use crate::group::{Group, GroupKind};
use crate::target::Target;

/// For each action, those that cannot go without it. Beyond what [`builds_on`](crate::builds_on)
/// says, and in either direction of the plan's order:
///
/// - the actions of one group in one call need each other;
/// - so do a call's `git` actions, its changes to a repository's files, and what follows them;
/// - a loss needs all that commands wrote in its call and before it.
///
/// Many-to-many edges go through junctions, which are numbered after the actions.
pub(crate) struct Dependants {
    lists: Vec<Vec<usize>>,
    actions: usize,
}

/// One search of the graph.
#[derive(Default)]
pub(crate) struct Search {
    /// From whom each junction was reached. Two will do: each then reaches the other.
    visits: HashMap<usize, Vec<usize>>,
}

impl Dependants {
    /// The graph of a plan's actions, given their `bases`.
    pub fn of_plan(actions: &[Arc<Action>], bases: &[Vec<usize>]) -> Self {
        Self::new(actions, bases, |action| action.call)
    }

    /// The graph of an undo's steps, in which a group is whole across its calls, and a file goes
    /// back only with the commit that has it. `in_project` gives the target of a path in the index.
    pub fn of_undo(
        steps: &[Arc<Action>],
        bases: &[Vec<usize>],
        in_project: impl Fn(&Target) -> Target,
    ) -> Self {
        let (mut graph, mut staged_by) = (Self::new(steps, bases, |_| 0), HashMap::new());
        for (at, step) in steps.iter().enumerate() {
            if let Change::Git(git @ Git { other: None, .. }) = &step.change {
                staged_by.extend(git.index.keys().map(|path| (in_project(path), at)));
            }
            for git in step.change.effects().filter_map(|it| staged_by.get(it.target)) {
                graph.lists[*git].push(at);
            }
        }
        graph
    }

    fn new(actions: &[Arc<Action>], bases: &[Vec<usize>], scope: fn(&Action) -> CallId) -> Self {
        let mut graph = Self { lists: vec![Vec::new(); actions.len()], actions: actions.len() };
        for (at, bases) in bases.iter().enumerate() {
            for base in bases {
                graph.lists[*base].push(at);
            }
        }
        graph.tie_groups(actions, scope);
        graph.guard_losses(actions);
        graph
    }

    fn tie_groups(&mut self, actions: &[Arc<Action>], scope: fn(&Action) -> CallId) {
        // Git work has no group of its own here, so that all of a call's is one.
        let mut ties = HashMap::<(CallId, Option<&Group>), Vec<usize>>::new();
        let mut git_call = None;
        for (at, action) in actions.iter().enumerate() {
            if action.change.kind() == Kind::Git {
                git_call = Some(action.call);
            }
            if git_call == Some(action.call) || action.is_in(GroupKind::Repository) {
                ties.entry((scope(action), None)).or_default().push(at);
            }
            if action.group.is_some() {
                ties.entry((scope(action), action.group.as_ref())).or_default().push(at);
            }
        }
        for members in ties.into_values().filter(|members| members.len() > 1) {
            let junction = self.lists.len();
            for member in &members {
                self.lists[*member].push(junction);
            }
            self.lists.push(members);
        }
    }

    fn guard_losses(&mut self, actions: &[Arc<Action>]) {
        // Each call with a loss has a junction, which leads on to that of the next.
        let mut junctions = BTreeMap::new();
        for (at, action) in actions.iter().enumerate().filter(|(_, it)| it.is_loss) {
            let next = self.lists.len();
            let junction = *junctions.entry(action.call).or_insert(next);
            if junction == next {
                if junctions.len() > 1 {
                    self.lists[next - 1].push(next);
                }
                self.lists.push(Vec::new());
            }
            self.lists[junction].push(at);
        }
        for (at, action) in actions.iter().enumerate() {
            let first =
                action.by_command.filter(|_| !matches!(action.change, Change::Delete { .. }));
            if let Some((_, junction)) = first.and_then(|call| junctions.range(call..).next()) {
                self.lists[at].push(*junction);
            }
        }
    }

    /// Whether an action may need one that comes after it.
    pub fn looks_ahead(&self) -> bool {
        self.lists.len() > self.actions
    }

    /// The dependants of the action at `base`, but for some that `search` has given before.
    /// `visitor` is the same for actions that are decided as one.
    pub fn of(&self, base: usize, visitor: usize, search: &mut Search) -> Vec<usize> {
        let (mut found, mut pending) = (Vec::new(), vec![base]);
        while let Some(node) = pending.pop() {
            for &next in &self.lists[node] {
                if next < self.actions {
                    found.push(next);
                    continue;
                }
                let visits = search.visits.entry(next).or_default();
                if visits.len() < 2 && !visits.contains(&visitor) {
                    visits.push(visitor);
                    pending.push(next);
                }
            }
        }
        found
    }
}
