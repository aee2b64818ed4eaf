//! A reviewer's decisions, and what they come to.
//!
//! A [`Reviewer`] turns "accept this file" into [`Decision`]s. A [`Review`] is the decisions so
//! far, which `apply::Options` takes. A [`ReviewFile`] keeps them beside the plan.

mod file;
mod outcomes;
pub(crate) mod part;
mod reviewer;

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use file::ReviewFile;
pub use outcomes::ReviewOutcome;
pub use reviewer::{ChoiceError, Reviewer, Standing, Tally};

use crate::action::{Action, ActionId};
use crate::fingerprint::{Fingerprint, Hash};
use crate::net::{Entry, Net};
use crate::plan::Plan;

/// What a reviewer says of something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    /// Carry it out, unless what it builds on is left out.
    Accept,
    /// Carry it out even then.
    Keep,
    /// Leave it out.
    Reject,
    /// Leave it undecided, and so out for now.
    Skip,
}

/// One choice on some entries of a plan. It replaces earlier ones on any of their actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    /// The choice.
    pub choice: Choice,
    /// The actions of each entry, which stand and fall together.
    pub entries: Vec<Vec<ActionId>>,
    /// The choices on its hunks, if it is about one file and they are not all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// The plan's last action at the time.
    pub through: ActionId,
    /// The plan's digest at the time.
    pub digest: Hash,
}

/// A file whose hunks were decided one by one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    /// The choice on each hunk.
    pub hunks: Vec<Choice>,
    /// The file with just the accepted ones.
    pub after: Fingerprint,
}

/// The decisions on one plan, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Decision>", into = "Vec<Decision>")]
pub struct Review {
    decisions: Vec<Decision>,
    /// For each action, the decision in force and which of its entries the action is in.
    in_force: HashMap<ActionId, (usize, usize)>,
}

impl Review {
    /// Adds a decision.
    pub fn push(&mut self, decision: Decision) {
        for id in decision.entries.iter().flatten() {
            if let Some(&(earlier, entry)) = self.in_force.get(id) {
                let voided = &self.decisions[earlier].entries[entry];
                for id in voided {
                    _ = self.in_force.remove(id)
                }
            }
        }
        for (entry, ids) in decision.entries.iter().enumerate() {
            self.in_force.extend(ids.iter().map(|id| (*id, (self.decisions.len(), entry))));
        }
        self.decisions.push(decision);
    }

    /// The decisions, oldest first.
    pub fn decisions(&self) -> &[Decision] {
        &self.decisions
    }

    /// Whether nothing was ever decided.
    pub fn is_empty(&self) -> bool {
        self.decisions.is_empty()
    }

    /// The last action that any decision has seen, or 0.
    pub fn through(&self) -> ActionId {
        self.decisions.iter().map(|it| it.through).max().unwrap_or(0)
    }

    /// Whether each decision is about `plan`, or about how it began.
    pub fn fits(&self, plan: &Plan) -> bool {
        let mut versions = Vec::from_iter(self.decisions.iter().map(|it| (it.through, it.digest)));
        versions.sort_by_key(|(through, _)| *through);
        versions.dedup();
        let digests = plan.digests_through(versions.iter().map(|(through, _)| *through));
        let names_only_seen =
            |it: &Decision| it.entries.iter().flatten().all(|id| *id <= it.through);
        digests.eq(versions.iter().map(|(_, digest)| *digest))
            && self.decisions.iter().all(names_only_seen)
    }

    /// A digest of `plan` together with what is decided on it.
    pub fn digest(&self, plan: &Plan) -> Hash {
        let decided = plan.actions.iter().filter_map(|action| {
            let (decision, together) = self.standing_on(action.id)?;
            let after = decision.part.as_ref().map(|it| &it.after);
            Some(json!([action.id, together[0], decision.choice, after]))
        });
        Hash::of(json!([plan.digest(), Vec::from_iter(decided)]).to_string().as_bytes())
    }

    /// The net changes of `plan`. What was recorded for a file after a decision on it, or after
    /// it was `done`, is a change of its own. So each decision stays about just what was seen.
    pub fn net(&self, plan: &Plan, done: &BTreeSet<ActionId>) -> Net {
        let decided = |id| self.standing_on(id).map(|(_, together)| together[0]);
        // A file that was applied in part has only its last action done.
        let (mut applied, mut seen) = (HashSet::new(), HashSet::new());
        let entries = if done.is_empty() { Vec::new() } else { Net::of(&plan.actions).entries };
        for actions in entries.iter().map(Entry::actions).filter(|it| seen.insert(it[0].id)) {
            applied
                .extend(actions.iter().rev().map(|it| it.id).skip_while(|id| !done.contains(id)));
        }
        let key = |action: &Action| decided(action.id).ok_or(applied.contains(&action.id));
        Net::divided(&plan.actions, key, |key| key.is_ok())
    }

    /// The same as [`Self::on`], unless that decision only takes earlier ones back.
    fn standing_on(&self, action: ActionId) -> Option<(&Decision, &[ActionId])> {
        self.on(action).filter(|(it, _)| it.choice != Choice::Skip || it.part.is_some())
    }

    /// The decision in force on an action, and the actions that it was made together with.
    pub(crate) fn on(&self, action: ActionId) -> Option<(&Decision, &[ActionId])> {
        let (decision, entry) = self.in_force.get(&action)?;
        Some((&self.decisions[*decision], &self.decisions[*decision].entries[*entry]))
    }
}

impl From<Vec<Decision>> for Review {
    fn from(decisions: Vec<Decision>) -> Self {
        let mut review = Self::default();
        for decision in decisions {
            review.push(decision);
        }
        review
    }
}

impl From<Review> for Vec<Decision> {
    fn from(review: Review) -> Self {
        review.decisions
    }
}

impl Choice {
    /// Whether it asks for something to be carried out.
    pub fn accepts(self) -> bool {
        matches!(self, Self::Accept | Self::Keep)
    }
}
