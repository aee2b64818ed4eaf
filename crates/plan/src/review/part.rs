//! Carrying out some of a file's hunks.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::outcomes::Graph;
use super::{Choice, Part, Review, ReviewOutcome};
use crate::action::{Action, ActionId, Change, Kind, Move, Put};
use crate::content::{Content, Splice, spliced};
use crate::diff::{Hunk, Sign};
use crate::fingerprint::Fingerprint;
use crate::net::{Contents, Form, Net, PathChange};
use crate::plan::Plan;

impl Review {
    /// The actions to carry out, each with its outcome. A file that is accepted in part has new
    /// actions, under ids of its own.
    pub fn actions(
        &self,
        plan: &Plan,
        contents: &Contents,
        done: &BTreeSet<ActionId>,
    ) -> Vec<(Arc<Action>, ReviewOutcome)> {
        let graph = Graph::new(&plan.actions, &self.net(plan, done));
        let outcomes = graph.outcomes(self, done).outcomes;
        let (mut actions, mut replaced) = (Vec::new(), HashSet::new());
        for (action, outcome) in plan.actions.iter().zip(outcomes) {
            match self.on(action.id) {
                Some((decision, ids)) if let Some(part) = &decision.part => {
                    if replaced.insert(ids.as_ptr()) {
                        let own = ids.iter().filter_map(|id| graph.position(*id));
                        let own = Vec::from_iter(own.map(|at| plan.actions[at].clone()));
                        actions.extend(
                            part.actions(&own, contents).into_iter().map(|it| (it, outcome)),
                        );
                    }
                }
                Some((decision, _)) if decision.choice == Choice::Keep => {
                    actions.push((standing_alone(action, contents), outcome))
                }
                _ => actions.push((action.clone(), outcome)),
            }
        }
        actions.sort_by_key(|(action, _)| action.id);
        actions
    }
}

/// A copy that is kept on purpose cannot count on its source.
fn standing_alone(action: &Arc<Action>, contents: &Contents) -> Arc<Action> {
    match &action.change {
        Change::Put(put @ Put { content: Some(Content::Copy(_)), .. })
            if let Some(bytes) = put.after.hash().and_then(|_| contents.of(&put.after)) =>
        {
            let change = Change::Put(Put { content: Some(Content::Whole(bytes)), ..put.clone() });
            Arc::new(Action { change, ..Action::clone(action) })
        }
        _ => action.clone(),
    }
}

impl Part {
    /// The file with the hunks that `choices` accept. `None` if its old content is not at hand.
    pub(crate) fn new(
        change: &PathChange,
        hunks: &[Hunk],
        choices: Vec<Choice>,
        contents: &Contents,
    ) -> Option<Self> {
        let content = chosen(change, hunks, &choices, contents)?;
        Some(Self {
            after: Fingerprint::of_content(&content, change.after.mode()?),
            hunks: choices,
        })
    }

    /// What takes the place of `own`, the file's actions in the plan.
    pub(crate) fn actions(&self, own: &[Arc<Action>], contents: &Contents) -> Vec<Arc<Action>> {
        let net = Net::of(own);
        let stale = |action: &Action| {
            let stale = Some("it is no longer the file whose hunks were reviewed".into());
            Arc::new(Action { stale, ..action.clone() })
        };
        let (Some(change), [.., earlier, last] | [earlier @ last]) = (net.paths().next(), own)
        else {
            return own.iter().map(|action| stale(action)).collect();
        };
        // The review holds no content. So whatever it says, nothing can come of it but a choice
        // among the plan's own hunks, which must have the hash that the reviewer saw.
        let hunks = hunks_to_choose_from(change, contents).filter(|hunks| {
            net.entries.len() == 1
                && Self::new(change, hunks, self.hunks.clone(), contents).as_ref() == Some(self)
        });
        let content = hunks.map(|hunks| Content::Splices(splices(&hunks, &self.hunks)));
        let instead = |action: &Action, change| {
            let lost = own.iter().find_map(|it| it.stale.clone());
            let action = Action { change, stale: lost, ..action.clone() };
            if content.is_some() { Arc::new(action) } else { stale(&action) }
        };
        let PathChange { from, to, before, replaces, .. } = change;
        let put = |at: &crate::Target| {
            Change::Put(Put::new(at.clone(), before.clone(), self.after.clone(), content.clone()))
        };
        let moving = |moved: &Fingerprint| {
            let (from, to, replaces) = (from.clone(), to.clone(), replaces.clone());
            Change::Move(Move { from, to, moved: moved.clone(), replaces })
        };
        // The move keeps its turn, because other actions may make way for it or follow it.
        match own.iter().rfind(|it| it.change.kind() == Kind::Move).filter(|_| from != to) {
            None => vec![instead(last, put(to))],
            Some(turn) if turn.id < last.id => {
                vec![instead(turn, moving(before)), instead(last, put(to))]
            }
            Some(_) => vec![instead(earlier, put(from)), instead(last, moving(&self.after))],
        }
    }
}

/// The hunks of a file, if there are several and each can be accepted without the others.
pub(crate) fn hunks_to_choose_from(change: &PathChange, contents: &Contents) -> Option<Vec<Hunk>> {
    let moves = change.actions.iter().filter(|action| action.change.kind() == Kind::Move).count();
    // One edit and one move must be able to stand in for all of its actions.
    let is_direct = change.from == change.to || (moves == 1 && !change.replaces.is_folder());
    let difference = contents.of_change(change).filter(|it| it.form == Form::Lines)?;
    (difference.hunks.len() > 1 && is_direct && !change.is_shared).then_some(difference.hunks)
}

/// A file's content with the hunks that `choices` accept.
pub(crate) fn chosen(
    change: &PathChange,
    hunks: &[Hunk],
    choices: &[Choice],
    contents: &Contents,
) -> Option<Vec<u8>> {
    spliced(&contents.of(&change.before)?, &splices(hunks, choices))
}

fn splices(hunks: &[Hunk], choices: &[Choice]) -> Vec<Splice> {
    let accepted = hunks.iter().zip(choices).filter(|(_, choice)| choice.accepts());
    let splice = |(hunk, _): (&Hunk, _)| Splice {
        line: hunk.old.start + 1,
        old: hunk.text_without(Sign::Added),
        new: hunk.text_without(Sign::Removed),
    };
    accepted.map(splice).collect()
}
