//! What is left of a plan without what is applied, what is rejected, and what cannot go without that.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{Step, Summary};
use crate::action::{Action, ActionId, Change, Kind, Put};
use crate::apply::Past;
use crate::builds_on::builds_on;
use crate::content::Content;
use crate::dependants::{Dependants, Search};
use crate::fingerprint::Fingerprint;
use crate::group::GroupKind;
use crate::journal::Event;
use crate::net::{Contents, Entry, Net, PathChange};
use crate::plan::Plan;
use crate::review::part::{chosen, hunks_to_choose_from};
use crate::review::{Choice, Part, Review, Reviewer, Standing};
use crate::target::Target;

pub(super) struct Remainder {
    pub steps: Vec<Step>,
    /// The `git` actions that are out, and not applied.
    pub dropped: Vec<Arc<Action>>,
    /// The paths with a change that is out.
    pub versions: BTreeMap<Target, Versions>,
}

/// A file with what is rejected of it, and without. `None` if all of its changes are.
pub(super) type Versions = Option<[Arc<[u8]>; 2]>;

impl Remainder {
    pub fn of(
        plan: &Plan,
        review: &Review,
        past: &Past,
        contents: &Contents,
        summary: &mut Summary,
    ) -> Self {
        let done = past.done();
        let reviewer = Reviewer::new(plan, contents, review.clone(), done.clone());
        let mut sorting = Sorting {
            plan,
            review,
            past,
            done: &done,
            contents,
            rejected: BTreeSet::new(),
            rejected_in_part: BTreeSet::new(),
            choices: HashMap::new(),
            replacements: HashMap::new(),
            versions: BTreeMap::new(),
        };
        for (at, entry) in reviewer.net().entries.iter().enumerate() {
            sorting.sort(entry, reviewer.standing(at), summary);
        }
        let out = sorting.with_dependants();
        let fallen = plan.actions.iter().filter(|it| {
            out.contains(&it.id) && !sorting.rejected.contains(&it.id) && !sorting.has_failed(it)
        });
        let fallen = Net::of(&Vec::from_iter(fallen.cloned())).entries;
        summary.fallen.extend(fallen.iter().filter(|it| !it.is_implied()).map(Entry::subject));
        sorting.finish(&out, reviewer.net())
    }
}

struct Sorting<'a> {
    plan: &'a Plan,
    review: &'a Review,
    past: &'a Past,
    done: &'a BTreeSet<ActionId>,
    contents: &'a Contents<'a>,
    rejected: BTreeSet<ActionId>,
    rejected_in_part: BTreeSet<ActionId>,
    choices: HashMap<ActionId, (Choice, ActionId)>,
    /// What takes the place of each action of a file that was decided by hunks.
    replacements: HashMap<ActionId, Vec<Step>>,
    versions: BTreeMap<Target, Versions>,
}

impl Sorting<'_> {
    fn sort(&mut self, entry: &Entry, standing: Standing, summary: &mut Summary) {
        let (first, ids) = (entry.actions()[0].id, || entry.actions().iter().map(|it| it.id));
        let decision = self.review.on(first).map(|it| it.0);
        // To accept what then falls is no decision to have it alone.
        let stands = !matches!(standing, Standing::Falls(_));
        let choice = decision.map(|it| (it.choice, first)).filter(|it| it.0.accepts() && stands);
        if let Some((change, part)) = entry.path().zip(decision.and_then(|it| it.part.as_ref()))
            && self.sort_hunks(change, part, choice, standing == Standing::Applied).is_some()
        {
            if part.hunks.contains(&Choice::Reject) {
                self.rejected_in_part.extend(ids());
                summary.rejected.push(format!("part of {}", entry.subject()));
            }
        } else if standing == Standing::Rejected {
            self.rejected.extend(ids());
            summary.rejected.push(entry.subject());
        } else if decision.is_none_or(|it| it.part.is_none()) {
            self.choices.extend(ids().filter_map(|id| Some((id, choice?))));
        }
    }

    /// Makes one change of a file's accepted hunks, and another of the undecided ones.
    fn sort_hunks(
        &mut self,
        change: &PathChange,
        part: &Part,
        choice: Option<(Choice, ActionId)>,
        is_applied: bool,
    ) -> Option<()> {
        let hunks = hunks_to_choose_from(change, self.contents)?;
        let open =
            part.hunks.iter().map(|it| if *it == Choice::Skip { Choice::Accept } else { *it });
        let open = Part::new(change, &hunks, open.collect(), self.contents)?;
        let kept = chosen(change, &hunks, &open.hunks, self.contents)?;
        let whole = self.contents.of(&change.after)?;

        let has_accepted = part.hunks.iter().any(|it| it.accepts());
        let first = if has_accepted { part } else { &open };
        let first =
            first.actions(&change.actions, self.contents).into_iter().filter(|_| !is_applied);
        let mut steps =
            Vec::from_iter(first.map(|action| Step { action, choice, is_changed: false }));
        if has_accepted && open.after != part.after {
            let content = Some(Content::Whole(kept.as_slice().into()));
            let put = Put::new(change.to.clone(), part.after.clone(), open.after, content);
            let last = Action::clone(change.actions.last()?);
            let action = Arc::new(Action { change: Change::Put(put), ..last });
            steps.push(Step { action, choice: None, is_changed: false });
        }
        for action in change.actions.iter() {
            let own = steps.iter().filter(|step| step.action.id == action.id);
            self.replacements.insert(action.id, own.cloned().collect());
        }
        self.versions.insert(change.to.clone(), Some([whole, kept.into()]));
        Some(())
    }

    /// Whether it is a command or a call whose turn has been, so that it must not come again unasked.
    fn has_failed(&self, action: &Action) -> bool {
        let is_its_failure =
            |event: &Event| matches!(event, Event::Failed { action: it, .. } if it.id == action.id);
        // Who refreshes a sealed plan means to try again. In a rehearsal the agent has had the result.
        let is_answered =
            self.plan.sealed.is_none() && self.past.side_effects().any(is_its_failure);
        !action.is_undoable()
            && !self.done.contains(&action.id)
            && (is_answered || self.past.may_have_run.contains(&action.id))
    }

    /// All that is out. A commit is made again without a file, and a command then builds on that.
    fn with_dependants(&self) -> BTreeSet<ActionId> {
        let actions = &self.plan.actions;
        let failed =
            actions.iter().filter(|it| !it.is_undoable() && self.has_failed(it)).map(|it| it.id);
        let mut out = BTreeSet::from_iter(failed.chain(self.rejected.iter().copied()));
        let is_base = |id| out.contains(id) || self.rejected_in_part.contains(id);
        let mut bases = Vec::from_iter((0..actions.len()).filter(|at| is_base(&actions[*at].id)));
        if bases.is_empty() {
            return out;
        }
        let graph = Dependants::of_plan(actions, &builds_on(actions));
        let mut searches = HashMap::<_, Search>::new();
        while let Some(at) = bases.pop() {
            let base = &actions[at];
            let is_whole = out.contains(&base.id);
            // Bases that take different things with them must not share a search.
            let search = searches.entry((is_whole, base.change.is_file_action())).or_default();
            for next in graph.of(at, at, search) {
                let action = &actions[next];
                let falls = match &action.change {
                    _ if self.done.contains(&action.id) || self.is_kept(action) => false,
                    _ if !is_whole => {
                        !self.rejected_in_part.contains(&action.id)
                            && (action.is_loss || action.change.kind() == Kind::Delete)
                    }
                    Change::Git(_) => {
                        action.call == base.call
                            && (base.id > action.id
                                || base.is_in(GroupKind::Repository)
                                || base.change.kind() == Kind::Git)
                    }
                    change => change.is_file_action() || !base.change.is_file_action(),
                };
                if falls && out.insert(action.id) {
                    bases.push(next);
                }
            }
        }
        out
    }

    fn is_kept(&self, action: &Action) -> bool {
        self.choices.get(&action.id).is_some_and(|it| it.0 == Choice::Keep)
    }

    fn finish(mut self, out: &BTreeSet<ActionId>, net: &Net) -> Remainder {
        let (mut steps, mut dropped) = (Vec::new(), Vec::new());
        let mut lost = BTreeMap::<&Target, [&Fingerprint; 2]>::new();
        let mut has_more = HashSet::new();
        for action in &self.plan.actions {
            if out.contains(&action.id) {
                for effect in action
                    .change
                    .effects()
                    .filter(|it| !it.before.is_folder() && !it.after.is_folder())
                {
                    lost.entry(effect.target).or_insert([effect.after, effect.before])[0] =
                        effect.after;
                }
                if action.change.kind() == Kind::Git {
                    dropped.push(action.clone());
                }
                continue;
            }
            has_more.extend(action.change.effects().map(|it| it.target));
            match self.replacements.remove(&action.id) {
                Some(replacements) => steps.extend(replacements),
                None if self.done.contains(&action.id) => {}
                None => {
                    let (action, choice) = (action.clone(), self.choices.get(&action.id).copied());
                    steps.push(Step { action, choice, is_changed: false });
                }
            }
        }
        for (path, states) in lost {
            let is_partial = has_more.contains(path) && states.iter().all(|it| it.is_file());
            let [with, without] = states.map(|it| self.contents.of(it).filter(|_| is_partial));
            self.versions.insert(path.clone(), with.zip(without).map(Into::into));
        }
        drop_empty_folders(&mut steps, net);
        follow_switches(&mut steps, self.past);
        Remainder { steps, dropped, versions: self.versions }
    }
}

/// Drops each folder that was only made for changes which are all out.
fn drop_empty_folders(steps: &mut Vec<Step>, net: &Net) {
    let scaffolds = net.paths().filter(|it| it.is_scaffold()).flat_map(|it| it.actions.iter());
    let scaffolds = HashSet::<_>::from_iter(scaffolds.map(|it| it.id));
    if scaffolds.is_empty() {
        return;
    }
    let others = steps.iter().filter(|it| !scaffolds.contains(&it.action.id));
    let targets = others.flat_map(|it| it.action.change.effects()).map(|it| it.target);
    let needed = HashSet::<_>::from_iter(targets.flat_map(Target::ancestors));
    steps.retain(|Step { action, .. }| {
        !scaffolds.contains(&action.id)
            || action.change.effects().any(|it| needed.contains(it.target))
    });
}

/// A command goes with the branch that its own plan has switched to.
fn follow_switches(steps: &mut [Step], past: &Past) {
    for event in past.side_effects() {
        let Event::Switched { from, to } = event else { continue };
        for step in steps
            .iter_mut()
            .filter(|it| it.action.change.command().is_some_and(|it| it.branch == *from))
        {
            if let Change::Command(command) = &mut Arc::make_mut(&mut step.action).change {
                command.branch.clone_from(to);
            }
        }
    }
}
