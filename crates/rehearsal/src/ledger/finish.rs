//! Completing a plan when its run has ended.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use dryrun_plan::text::shorten;
use dryrun_plan::{Action, Plan, record};
use dryrun_view::View;

use super::{Ledger, Look, load};
use crate::Error;
use crate::changes::{self, Depth, Leftovers, RepositoryWatch, Rescue, Wanted, halves, list};

const HAD_NETWORK: &str =
    "The commands had the network, so they may have changed the outside for real.";

impl Ledger<'_> {
    /// Completes the plan, and returns it with its notes. Without a view, the plan so far stands.
    pub fn finish(mut self, view: Option<&View>) -> Result<(Option<Plan>, Vec<String>), Error> {
        let look = view
            .map(|view| self.look(view, &self.the_run(), Depth::Full, &Wanted::default()))
            .transpose()?;
        let (root, saved) = (self.layout.root(), load(self.session, self.layout)?);
        let mut plan = saved.clone();
        let own =
            plan.actions.partition_point(|action| action.id <= self.session.record.earlier_actions);
        let mut actions = changes::drop_round_trips(&plan.actions.split_off(own));

        let mut notes = Vec::new();
        if self.session.record.network || saved.notes.iter().any(|note| note == HAD_NETWORK) {
            notes.push(HAD_NETWORK.to_owned());
        }
        match look {
            None => notes
                .push("The machine went down during the rehearsal, so the plan ends early.".into()),
            Some(Look { found, mut problems, .. }) => {
                let mut leftovers = Leftovers::new(self.layout, &found);
                let was_download =
                    |time| self.call_at(time).is_some_and(|(.., was_online)| *was_online);
                halves::hold_back_in_other_repositories(root, &mut actions, &leftovers);
                if let Some(repository) = &self.repository {
                    halves::hold_back_in_submodules(
                        root,
                        &mut actions,
                        &repository.changes_to_others(),
                    );
                    repository
                        .is_left_unfinished()
                        .then(|| halves::hold_back_unfinished(&mut actions));
                }
                let rescue = Rescue {
                    layout: self.layout,
                    contest: &self.contest,
                    repository: self.repository.as_ref(),
                    blobs: self.blobs(),
                    was_download: &was_download,
                };
                let (rescued, unrescued) =
                    rescue.add_to(&plan.actions, &mut actions, &mut leftovers);
                problems.extend(unrescued);
                notes.extend(self.notes(&actions, leftovers, &rescued, &problems));
            }
        }
        extend_in_order(&mut plan, actions);
        plan.notes.clone_from(&notes);

        let path = self.session.record.plan.as_path();
        if plan.actions.is_empty() {
            path.exists().then(|| record::discard(path)).transpose()?;
            self.session.abandon();
            return Ok((None, notes));
        }
        if plan != saved {
            record::replace(path, &plan)?;
        }
        self.session.record.finished = Some(plan.digest());
        self.session.keep()?;
        view.is_none().then(|| self.session.abandon());
        Ok((Some(plan), notes))
    }

    fn notes(
        &self,
        actions: &[Arc<Action>],
        mut leftovers: Leftovers,
        rescued: &[PathBuf],
        problems: &[String],
    ) -> Vec<String> {
        let staged = self.staged();
        leftovers.0.retain(|file| {
            !staged.planned(&file.path).is_ok_and(|it| it.is_some_and(|it| it.is_file()))
        });
        let mut stale = BTreeMap::<_, BTreeSet<_>>::new();
        for action in actions {
            action
                .stale
                .iter()
                .for_each(|why| _ = stale.entry(why).or_default().insert(action.change.subject()));
        }
        let stale = stale.into_iter().map(|(why, subjects)| {
            format!("Apply will skip {}: {why}.", list(&Vec::from_iter(subjects)))
        });
        let finished = self.repository.as_ref().and_then(RepositoryWatch::finished).map(|command| {
    format!("The rehearsal ended the {command} that is in progress. After apply, run `git {command} --quit`.")
});
        let rescued = rescued.iter().map(|path| staged.target(path).escaped().into_owned());
        let flagged = self.repository.as_ref().map(RepositoryWatch::flagged).unwrap_or_default();
        let lists = [
            ("Could NOT be recorded", problems.to_vec()),
            ("Changed in .git, and not in the plan", flagged),
            ("In the plan because it holds what the plan deletes or overwrites", rescued.collect()),
        ];
        let notes = lists
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(what, items)| format!("{what}: {}.", list(&items)));
        let made_by = |time| {
            self.call_at(time).map_or(&self.session.record.command, |(_, what, _)| what).clone()
        };
        notes
            .chain(stale)
            .chain(finished)
            .chain(leftovers.notes(self.layout, |time| shorten(&made_by(time), 100).into()))
            .collect()
    }

    fn call_at(&self, time: i64) -> Option<&(i64, String, bool)> {
        self.timeline.get(self.timeline.partition_point(|(ended, ..)| *ended < time))
    }
}

/// Numbers `actions` on from the plan's own, and drops the calls that are left with none.
fn extend_in_order(plan: &mut Plan, actions: Vec<Arc<Action>>) {
    let first = plan.actions.last().map_or(1, |action| action.id + 1);
    plan.actions.extend(actions.into_iter().zip(first..).map(|(mut action, id)| {
        if action.id != id {
            Arc::make_mut(&mut action).id = id;
        }
        action
    }));
    let mut counts = HashMap::new();
    plan.actions.iter().for_each(|action| *counts.entry(action.call).or_default() += 1);
    plan.calls.retain_mut(|call| {
        counts.get(&call.id).inspect(|count| Arc::make_mut(call).actions = **count).is_some()
    });
}
