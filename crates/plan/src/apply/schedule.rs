//! Which actions get a turn, and in what order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::action::{Action, Kind};
use crate::dependants::{Dependants, Search};
use crate::group::GroupKind;
use crate::journal::Skip;

/// Where an action stands in this run.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Status {
    Pending,
    /// Done before this run, or left out in a way that holds nothing else back.
    Settled,
    Done,
    Skipped(Skip),
}

/// Actions, what they build on, and where each stands.
pub(super) struct Schedule {
    pub actions: Vec<Arc<Action>>,
    pub status: Vec<Status>,
    bases: Vec<Vec<usize>>,
    dependants: Dependants,
    search: Search,
    /// Whether each action is skipped, or builds on one that is.
    is_held_back: Vec<bool>,
}

impl Schedule {
    /// Starts each action as `status` says, and skips what builds on a skipped one.
    pub fn new(
        actions: Vec<Arc<Action>>,
        status: Vec<Status>,
        builds_on: fn(&[Arc<Action>]) -> Vec<Vec<usize>>,
        graph: impl FnOnce(&[Arc<Action>], &[Vec<usize>]) -> Dependants,
    ) -> Self {
        let bases = builds_on(&actions);
        // A review has settled already what falls with an action that falls.
        let is_cause =
            |it: &Status| matches!(it, Status::Skipped(why) if !matches!(why, Skip::BuildsOn(_)));
        let is_held_back = Vec::from_iter(status.iter().map(is_cause));
        let causes = Vec::from_iter((0..actions.len()).filter(|at| is_held_back[*at]));
        let (dependants, search) = (graph(&actions, &bases), Search::default());
        let mut schedule = Self { actions, status, bases, dependants, search, is_held_back };
        for at in causes {
            schedule.hold_back_dependants(at);
        }
        schedule
    }

    /// The actions that are still to get a turn.
    pub fn pending(&self) -> impl Iterator<Item = &Arc<Action>> + Clone {
        self.pending_in(0..self.actions.len()).map(|at| &self.actions[at])
    }

    /// The positions of those in `range`.
    pub fn pending_in(&self, range: Range<usize>) -> impl Iterator<Item = usize> + Clone {
        range.filter(|at| self.status[*at] == Status::Pending)
    }

    pub fn skipped(&self) -> impl Iterator<Item = (&Arc<Action>, &Skip)> {
        self.actions.iter().zip(&self.status).filter_map(|(action, status)| match status {
            Status::Skipped(why) => Some((action, why)),
            _ => None,
        })
    }

    /// Skips the pending actions that build on the one at `cause`, and returns their positions.
    pub fn hold_back_dependants(&mut self, cause: usize) -> Vec<usize> {
        let (mut skipped, mut pending) = (Vec::new(), vec![cause]);
        self.is_held_back[cause] = true;
        while let Some(base) = pending.pop() {
            for at in self.dependants.of(base, 0, &mut self.search) {
                if std::mem::replace(&mut self.is_held_back[at], true) {
                    continue;
                }
                if self.status[at] == Status::Pending {
                    self.status[at] = Status::Skipped(Skip::BuildsOn(self.actions[cause].id));
                    skipped.push(at);
                }
                pending.push(at);
            }
        }
        skipped.sort_unstable();
        skipped
    }

    /// Whether actions must be checked ahead of their turn: one may need a later one, be built from
    /// one, or bring a tree, which is not looked into again.
    pub fn needs_forecast(&self) -> bool {
        let mut effects = self.actions.iter().flat_map(|action| action.change.effects());
        self.dependants.looks_ahead()
            || self.actions.iter().any(|it| it.is_product())
            || effects.any(|it| it.after.is_tree())
    }

    /// Each command and tool call on its own, and the actions between two of those together.
    pub fn stretches(&self) -> Vec<Range<usize>> {
        let mut stretches = Vec::<Range<usize>>::new();
        for actions in self.actions.chunk_by(|a, b| a.is_undoable() && b.is_undoable()) {
            let start = stretches.last().map_or(0, |last| last.end);
            stretches.push(start..start + actions.len());
        }
        stretches
    }

    /// The actions of a stretch in waves, in the order to take them. A wave is one `git` action,
    /// one command, one tool call, or file actions of which none builds on another.
    ///
    /// Losses come after all that can come before them, since any of that may be their copy.
    pub fn waves(&self, stretch: Range<usize>) -> Vec<Vec<usize>> {
        let (mut waves, mut places) = (BTreeMap::<_, Vec<_>>::new(), Vec::<(bool, usize)>::new());
        let mut last_git = None;
        for at in stretch.clone() {
            let action = &self.actions[at];
            // A folded folder is recorded late, whenever it was written.
            let is_late = action.is_in(GroupKind::Build) || action.is_in(GroupKind::IgnoredFolder);
            let bases = self.bases[at].iter().copied().chain(last_git.filter(|_| !is_late));
            let earlier = bases.filter_map(|base| places.get(base.checked_sub(stretch.start)?));
            let place = earlier
                .map(|(is_loss, wave)| (*is_loss, wave + 1))
                .fold((action.is_loss, 0), Ord::max);
            if action.change.kind() == Kind::Git {
                last_git = Some(at);
            }
            waves.entry((place, last_git == Some(at))).or_default().push(at);
            places.push(place);
        }
        waves.into_values().collect()
    }
}
