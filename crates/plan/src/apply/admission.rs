//! Which of a plan's actions get a turn, as far as that is known before the first one.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::check::Checker;
use super::schedule::{Schedule, Status};
use super::{Options, Past, Ports, Refusal, edited_since};
use crate::action::{Action, ActionId, CallId, Change};
use crate::builds_on::builds_on;
use crate::dependants::Dependants;
use crate::fingerprint::Fingerprint;
use crate::group::Group;
use crate::journal::Skip;
use crate::net::Contents;
use crate::plan::Plan;
use crate::review::ReviewOutcome;
use crate::target::Target;
use crate::tree::Tree;

pub(super) struct Admission<'a> {
    pub ports: Ports<'a>,
    pub root: &'a Path,
    pub plan: &'a Plan,
    pub options: &'a Options,
    pub checker: &'a Checker<'a>,
}

impl Admission<'_> {
    /// The schedule, and how many actions the review leaves out of it.
    pub fn schedule(&self, past: &mut Past) -> (Schedule, usize) {
        let is_due = |(action, outcome): &(Arc<Action>, ReviewOutcome)| {
            *outcome == ReviewOutcome::Goes
                && self.options.selection.includes(action)
                && !past.done.contains_key(&action.id)
        };
        let mut reviewed = self.reviewed(past);
        if reviewed.iter().any(is_due) && past.forget_what_is_not_here(self.ports.tree, self.root) {
            reviewed = self.reviewed(past);
        }
        let left_out =
            reviewed.iter().filter(|(_, outcome)| *outcome == ReviewOutcome::LeftOut).count();
        let (waived, cut) = (self.first_waived(past), self.cut_by_selection(past));
        let waived_groups = self.waived_groups();
        let is_waived = |action: &Action| {
            self.options.selection.waives(action)
                || action
                    .group
                    .as_ref()
                    .is_some_and(|it| waived_groups.contains(&(action.call, it)))
        };
        let status =
            reviewed.iter().map(|(action, outcome)| match (outcome, past.done.get(&action.id)) {
                (_, Some(done)) if !done.action.change.effects().eq(action.change.effects()) => {
                    Status::Skipped(Skip::Stale(
                        "other hunks of it were applied; `dryrun undo` takes those back".into(),
                    ))
                }
                (ReviewOutcome::LeftOut, _) | (_, Some(_)) => Status::Settled,
                _ if is_waived(action) => Status::Settled,
                _ if !self.options.selection.includes(action) => Status::Skipped(Skip::NotSelected),
                _ if cut.contains(&action.id) => Status::Skipped(Skip::NotSelected),
                (ReviewOutcome::Falls(base), _) => Status::Skipped(Skip::BuildsOn(*base)),
                (ReviewOutcome::Goes, _) => {
                    self.obstacle(action, past, waived).map_or(Status::Pending, Status::Skipped)
                }
            });
        let status = status.collect();
        let mut actions = Vec::from_iter(reviewed.into_iter().map(|(action, _)| action));
        past.find_undone_content(&mut actions, self.ports.tree, self.root);
        let mut schedule = Schedule::new(actions, status, builds_on, Dependants::of_plan);
        // Nothing is pushed or announced without a commit, but by naming that very commit.
        for at in 0..schedule.actions.len() {
            if matches!(schedule.status[at], Status::Skipped(_)) && commits(&schedule.actions[at]) {
                schedule.hold_back_dependants(at);
            }
        }
        (schedule, left_out)
    }

    /// To go on without a part of a group is to go on without all of it.
    fn waived_groups(&self) -> HashSet<(CallId, &Group)> {
        let waived = self.plan.actions.iter().filter(|it| self.options.selection.waives(it));
        waived.filter_map(|action| Some((action.call, action.group.as_ref()?))).collect()
    }

    fn reviewed(&self, past: &Past) -> Vec<(Arc<Action>, ReviewOutcome)> {
        let Some(review) = &self.options.review else {
            return self
                .plan
                .actions
                .iter()
                .map(|action| (action.clone(), ReviewOutcome::Goes))
                .collect();
        };
        let mut contents = Contents::new(&self.plan.actions, self.root, self.ports.tree);
        past.lend_holdings(&mut contents);
        review.actions(self.plan, &contents, &past.done())
    }

    /// The actions of each reviewed change that the selection takes only some of. Nobody has
    /// reviewed what half of them come to.
    fn cut_by_selection(&self, past: &Past) -> HashSet<ActionId> {
        let (Some(review), selection) = (&self.options.review, &self.options.selection) else {
            return HashSet::new();
        };
        let open = self.plan.actions.iter().filter(|it| !past.done.contains_key(&it.id));
        let mut cut = HashSet::new();
        for action in open.filter(|action| !selection.includes(action)) {
            if !cut.contains(&action.id) {
                cut.extend(review.on(action.id).into_iter().flat_map(|(_, together)| together));
            }
        }
        cut
    }

    /// Why an action that is asked for cannot be carried out.
    fn obstacle(&self, action: &Action, past: &Past, waived: Option<ActionId>) -> Option<Skip> {
        let (made_in, tools) = (&self.plan.header.project, self.ports.tools);
        Some(match &action.change {
            _ if past.may_have_run.contains(&action.id)
                && !self.options.rerun.contains(&action.id) =>
            {
                Skip::MayHaveRun
            }
            _ if let Some(next) =
                past.successor.as_ref().filter(|it| it.actions.contains(&action.id)) =>
            {
                Skip::Stale(format!("it has moved on to plan {}", next.plan))
            }
            _ if let Some(why) = &action.stale => Skip::Stale(why.to_string()),
            // Its commits may well contain the change that is left out.
            Change::Git(_)
                if let Some(id) = waived
                    .filter(|id| *id < action.id)
                    .or_else(|| self.left_out_after(action, past)) =>
            {
                Skip::BuildsOn(id)
            }
            _ if let Some(Err(why)) = action.tool_call().map(|it| tools.prepare(it)) => {
                Skip::NotReplayable(why)
            }
            Change::Command(command) if command.names_checkout && made_in != self.root => {
                Skip::Stale(format!("it names another checkout, {}", made_in.display()))
            }
            Change::Command(command)
                if !past.has_effects()
                    && let Some(why) =
                        edited_since::other_head(self.ports.tree, self.root, command) =>
            {
                Skip::Stale(why)
            }
            // The plan's own commands would hide an edit that they go over first.
            Change::Command(command)
                if let Some(why) = edited_since::obstacle(
                    self.ports,
                    self.checker,
                    command,
                    &self.plan.actions,
                ) =>
            {
                Skip::Stale(why)
            }
            change => Skip::Outside(self.checker.forbidden(change)?.clone()),
        })
    }

    /// The first file action that the rest goes on without. A gap in the ids is a line that
    /// somebody deleted.
    fn first_waived(&self, past: &Past) -> Option<ActionId> {
        self.plan.actions.iter().zip(1..).find_map(|(action, expected)| {
            let is_waived = action.change.is_file_action()
                && !action.is_ignored
                && self.options.selection.waives(action)
                && !past.done.contains_key(&action.id);
            (action.id != expected || is_waived).then_some(expected)
        })
    }

    /// An action that follows `git` in its call and is not selected.
    fn left_out_after(&self, git: &Action, past: &Past) -> Option<ActionId> {
        let later = &self.plan.actions[self.plan.actions.partition_point(|it| it.id <= git.id)..];
        let mut own = later.iter().take_while(|it| it.call == git.call);
        own.find(|it| !self.options.selection.includes(it) && !past.done.contains_key(&it.id))
            .map(|it| it.id)
    }
}

/// Whether `action` makes a commit, or does other git work of a rehearsal.
pub(super) fn commits(action: &Action) -> bool {
    match &action.change {
        Change::Command(command) => {
            dryrun_shell::survey(&command.text, &Default::default()).commits
        }
        change => matches!(change, Change::Git(_)),
    }
}

/// A plan from another path needs some sign that this is a checkout of the same tree. Without
/// that check, its new files would land in whatever folder the user happens to be in.
pub(super) fn ensure_same_tree(tree: &dyn Tree, plan: &Plan, root: &Path) -> Result<(), Refusal> {
    let landmarks = &plan.header.landmarks;
    let is_here =
        |name: &Target| tree.metadata(&name.under(root)).is_ok_and(|found| found.is_some());
    let is_alike = |(name, mark): &(&Target, &Option<String>)| {
        is_here(name) && crate::Header::mark(tree, &name.under(root)) == **mark
    };
    // A file action has its fingerprint to guard it. A command would run anywhere.
    let has_only_files = plan.actions.iter().all(|action| action.change.is_file_action());
    let expected = plan.actions.iter().flat_map(|action| action.change.effects());
    let mut files =
        expected.filter(|effect| effect.before.size() > 0 && !effect.target.is_outside());
    let is_same = plan.header.project == root
        || (landmarks.keys().all(is_here) && (has_only_files || landmarks.is_empty()))
        || 2 * landmarks.iter().filter(is_alike).count() > landmarks.len()
        || files.any(|it| {
            Fingerprint::take(tree, &it.target.under(root)).is_ok_and(|now| now == *it.before)
        });
    if is_same {
        Ok(())
    } else {
        Err(Refusal::WrongProject { made_in: plan.header.project.clone(), here: root.to_owned() })
    }
}
