//! What falls with what is not accepted.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{Choice, Review};
use crate::action::{Action, ActionId, Change};
use crate::builds_on::builds_on;
use crate::dependants::{Dependants, Search};
use crate::net::{Entry, Net};
use crate::target::Target;

/// What a review makes of an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewOutcome {
    /// It is carried out, or has been.
    Goes,
    /// It is rejected or undecided.
    LeftOut,
    /// It is accepted, but builds on this action, of which all or a part is left out.
    Falls(ActionId),
}

/// A plan's actions with what builds on each, worked out once for many decisions.
pub(crate) struct Graph<'a> {
    actions: &'a [Arc<Action>],
    dependants: Dependants,
    /// The folder that each action only makes or deletes for the sake of the changes inside it.
    implied: HashMap<ActionId, Target>,
}

/// Where things stand under one review.
pub(crate) struct ReviewOutcomes {
    /// By position in the plan.
    pub outcomes: Vec<ReviewOutcome>,
    /// For each action, one that it builds on and that is rejected, in whole or in part.
    pub rejected_bases: Vec<Option<ActionId>>,
}

impl<'a> Graph<'a> {
    pub fn new(actions: &'a [Arc<Action>], net: &Net) -> Self {
        let dependants = Dependants::of_plan(actions, &builds_on(actions));
        let folders = net.entries.iter().filter(|it| it.is_implied()).filter_map(Entry::path);
        let implied =
            folders.flat_map(|it| it.actions.iter().map(|action| (action.id, it.to.clone())));
        Self { actions, dependants, implied: implied.collect() }
    }

    /// The outcome of each action, given those that are `done` already.
    pub fn outcomes(&self, review: &Review, done: &BTreeSet<ActionId>) -> ReviewOutcomes {
        let choice =
            |at: usize| review.on(self.actions[at].id).map_or(Choice::Skip, |it| it.0.choice);
        let is_part =
            |at: usize| review.on(self.actions[at].id).is_some_and(|it| it.0.part.is_some());
        let is_done = |at: usize| done.contains(&self.actions[at].id);
        let all = || 0..self.actions.len();

        let needed = self.folders_above(all().filter(|at| choice(*at).accepts()));
        let is_implied = |at: usize, needed: &HashSet<Target>| {
            let folder = self.implied.get(&self.actions[at].id);
            choice(at) == Choice::Skip && folder.is_some_and(|folder| needed.contains(folder))
        };
        let is_wanted = |at| choice(at).accepts() || is_done(at) || is_implied(at, &needed);
        let causes =
            self.spread(review, all().filter(|at| !is_wanted(*at) || is_part(*at)).collect());

        let mut outcomes = Vec::with_capacity(self.actions.len());
        let mut missing = None;
        // The paths that do not get the version that later actions were worked out from.
        let (mut astray, has_keeps) = (HashMap::new(), all().any(|at| choice(at) == Choice::Keep));
        for (at, action) in self.actions.iter().enumerate() {
            let is_git = matches!(action.change, Change::Git(_));
            let paths =
                || action.change.effects().filter(|it| !it.after.is_folder()).map(|it| it.target);
            let is_own = |id| {
                review
                    .on(action.id)
                    .is_some_and(|(_, together)| together.binary_search(&id).is_ok())
            };
            let outcome = match causes[at] {
                _ if is_done(at) => ReviewOutcome::Goes,
                _ if !is_wanted(at) => ReviewOutcome::LeftOut,
                Some(_) if !choice(at).accepts() => ReviewOutcome::LeftOut,
                Some(cause) if choice(at) != Choice::Keep => ReviewOutcome::Falls(cause),
                Some(_)
                    if let Some(id) = paths()
                        .filter_map(|it| astray.get(it).copied())
                        .find(|id| !is_own(*id)) =>
                {
                    ReviewOutcome::Falls(id)
                }
                // Nobody can keep a commit that may contain what is left out.
                Some(cause) if is_git => {
                    let mut own = (at + 1..self.actions.len())
                        .take_while(|it| self.actions[*it].call == action.call);
                    let lacks_own = own.any(|at| !is_wanted(at) || is_part(at));
                    missing
                        .or(lacks_own.then_some(cause))
                        .map_or(ReviewOutcome::Goes, ReviewOutcome::Falls)
                }
                _ => ReviewOutcome::Goes,
            };
            if (outcome != ReviewOutcome::Goes || is_part(at))
                && (is_git || action.change.is_file_action())
            {
                missing = missing.or((!action.is_ignored).then_some(action.id));
                for path in paths().filter(|_| has_keeps) {
                    astray.entry(path).or_insert(action.id);
                }
            }
            outcomes.push(outcome);
        }

        let needed = self.folders_above(
            all().filter(|at| choice(*at).accepts() && outcomes[*at] == ReviewOutcome::Goes),
        );
        for at in
            all().filter(|at| !choice(*at).accepts() && !is_done(*at) && !is_implied(*at, &needed))
        {
            outcomes[at] = ReviewOutcome::LeftOut;
        }
        let is_rejected = |at: &usize| {
            let part = review.on(self.actions[*at].id).and_then(|it| it.0.part.as_ref());
            part.map_or(choice(*at) == Choice::Reject && !is_done(*at), |it| {
                it.hunks.contains(&Choice::Reject)
            })
        };
        ReviewOutcomes {
            outcomes,
            rejected_bases: self.spread(review, all().filter(is_rejected).collect()),
        }
    }

    /// For each action, one of `sources` that it builds on. An entry falls whole, since nobody has
    /// reviewed what half of its actions come to.
    fn spread(&self, review: &Review, sources: Vec<usize>) -> Vec<Option<ActionId>> {
        let entry = |at: usize| review.on(self.actions[at].id);
        let mut causes = vec![None; self.actions.len()];
        let mut queue =
            Vec::from_iter(sources.into_iter().rev().map(|at| (at, self.actions[at].id)));
        let mut search = Search::default();
        while let Some((base, cause)) = queue.pop() {
            let visitor = entry(base).map_or(self.actions[base].id, |(_, together)| together[0]);
            for at in self.dependants.of(base, visitor as usize, &mut search) {
                let together = entry(at).filter(|(decision, _)| decision.choice == Choice::Accept);
                let is_own =
                    entry(at).zip(entry(base)).is_some_and(|(a, b)| std::ptr::eq(a.1, b.1));
                if causes[at].is_some() || at == base || (is_own && self.actions[base].id == cause)
                {
                    continue;
                }
                let others = together.into_iter().flat_map(|(_, ids)| ids);
                for at in others.filter_map(|id| self.position(*id)).chain([at]) {
                    if causes[at].is_none() {
                        causes[at] = Some(cause);
                        queue.push((at, cause));
                    }
                }
            }
        }
        causes
    }

    pub fn position(&self, id: ActionId) -> Option<usize> {
        self.actions.binary_search_by_key(&id, |action| action.id).ok()
    }

    fn folders_above(&self, positions: impl Iterator<Item = usize>) -> HashSet<Target> {
        let mut folders = HashSet::new();
        if !self.implied.is_empty() {
            for effect in positions.flat_map(|at| self.actions[at].change.effects()) {
                effect.target.ancestors().take_while(|it| folders.insert(it.clone())).count();
            }
        }
        folders
    }
}
