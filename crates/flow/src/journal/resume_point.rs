//! The resume point of a journal. A run under way goes by it too, so the two cannot disagree.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use dryrun_plan::Plan;

use super::{
    Applied, Conflict, Copied, End, Ending, Event, InBranch, Journal, Landed, Mark, Refreshed,
    Refusal, StepEnd, Visit, Visited,
};
use crate::flow::{Branches, CheckedFlow, Step, StepKind};
use crate::usage::Usage;

/// Where a run stands after some of its events. Working it out touches nothing.
#[derive(Clone, Debug)]
pub(crate) struct ResumePoint<'a> {
    flow: &'a CheckedFlow,
    /// The position of the step that is due.
    at: usize,
    counts: Vec<Count>,
    /// The plan as the last turn left it.
    mark: Mark,
    /// The plan as the last turn that passed left it.
    pub settled: Mark,
    /// Whether a turn has begun since, and may have added to it.
    may_have_grown: bool,
    phase: Phase,
    /// The failed check that the next turn is to mend, with its command.
    pub failure: Option<(&'a str, Visited)>,
    /// Whether an `ask` has passed.
    pub is_reviewed: bool,
    /// The commit's apply, once that is complete.
    pub applied: Option<Applied>,
    pub is_committed: bool,
    pub usage: Usage,
    /// The branches that have begun, by their ids.
    pub branches: HashMap<String, BranchPoint<'a>>,
    /// What they have used that no visit to their step has counted yet. Their times overlap, and are left out.
    pub branch_usage: Usage,
}

/// Where a branch stands.
#[derive(Clone, Debug)]
pub(crate) struct BranchPoint<'a> {
    pub own: ResumePoint<'a>,
    /// How many actions it has started from.
    pub shared: usize,
    /// How it last ended.
    pub end: Option<End>,
    /// The positions that the work in its copy has in the plan.
    pub landed: Option<Range<usize>>,
}

impl BranchPoint<'_> {
    pub fn is_done(&self) -> bool {
        self.own.phase == Phase::Ended(Ending::Done)
    }
}

/// What one step has come to so far.
#[derive(Clone, Copy, Debug, Default)]
struct Count {
    attempts: usize,
    retries: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    BetweenSteps,
    InStep,
    Ended(Ending),
}

impl<'a> ResumePoint<'a> {
    /// Before the first step.
    pub fn start(flow: &'a CheckedFlow) -> Self {
        Self {
            flow,
            at: 0,
            counts: vec![Count::default(); flow.steps().len()],
            mark: Mark::of(&[]),
            settled: Mark::of(&[]),
            may_have_grown: false,
            phase: Phase::BetweenSteps,
            failure: None,
            is_reviewed: false,
            applied: None,
            is_committed: false,
            usage: Usage::default(),
            branches: HashMap::new(),
            branch_usage: Usage::default(),
        }
    }

    /// Where to resume `journal`, which may be any prefix of one. Its plan must [fit](Self::fits) too.
    pub fn resume(
        flow: &'a CheckedFlow,
        input: &str,
        root: &Path,
        journal: &Journal,
    ) -> Result<Self, Refusal> {
        match Self::after(flow, root, journal)? {
            Self { phase: Phase::Ended(Ending::Done), .. } => Err(Refusal::Done),
            _ if journal.header.input != input => Err(Refusal::InputChanged),
            resume_point => Ok(resume_point),
        }
    }

    /// Where `journal` leaves off, if `flow` could have written it in the project at `root`.
    pub fn after(flow: &'a CheckedFlow, root: &Path, journal: &Journal) -> Result<Self, Refusal> {
        let Journal { header, events } = journal;
        if header.flow != flow.digest() {
            return Err(Refusal::FlowChanged);
        } else if header.project.as_path() != root {
            return Err(Refusal::WrongProject(header.project.clone()));
        }
        let mut resume_point = Self::start(flow);
        for (event, number) in events.iter().zip(1..) {
            resume_point
                .allows(event)
                .then(|| resume_point.take(event))
                .ok_or(Refusal::OutOfOrder(number))?;
        }
        Ok(resume_point)
    }

    /// Whether the step that is due can go on from `plan`.
    pub fn fits(&self, plan: &Plan) -> Result<(), Refusal> {
        let has_grown = plan.actions.len() > self.mark.actions;
        let is_to_stay_open =
            self.due().is_some_and(|it| !matches!(it.0.kind, StepKind::Commit(_)));
        if !self.mark.is_start_of(plan) || (has_grown && !self.may_have_grown) {
            Err(Refusal::PlanChanged)
        } else if plan.sealed.is_some() && is_to_stay_open {
            Err(Refusal::PlanSealed)
        } else {
            Ok(())
        }
    }

    /// The step to take next, unless all have passed.
    pub fn due(&self) -> Option<(&'a Step, Visit)> {
        let step = self.flow.steps().get(self.at)?;
        Some((step, Visit { step: step.id.clone(), attempt: self.counts[self.at].attempts + 1 }))
    }

    /// Where the branch `id` of the step that is due stands. One that has not begun starts from the
    /// plan as it is settled.
    pub fn branch(&self, id: &str) -> Option<BranchPoint<'a>> {
        let flow = &self.due_branches()?.each.iter().find(|it| it.id == id)?.flow;
        Some(self.branches.get(id).cloned().unwrap_or_else(|| BranchPoint {
            own: Self { mark: self.settled, settled: self.settled, ..Self::start(flow) },
            shared: self.settled.actions,
            end: None,
            landed: None,
        }))
    }

    /// The same, if it works on a copy and has not landed.
    pub fn waiting(&self, id: &str) -> Option<BranchPoint<'a>> {
        self.branch(id).filter(|it| self.has_copies() && it.landed.is_none())
    }

    /// Whether the step that is due has branches that work on copies.
    pub fn has_copies(&self) -> bool {
        self.due_branches().is_some_and(|it| it.copies)
    }

    fn due_branches(&self) -> Option<&'a Branches> {
        match &self.flow.steps().get(self.at)?.kind {
            StepKind::Branches(branches) => Some(branches),
            _ => None,
        }
    }

    /// Whether a failure of the step that is due would go back to its agent.
    pub fn has_retries_left(&self) -> bool {
        matches!(self.due(), Some((Step { kind: StepKind::Check(check), .. }, _))
            if self.counts[self.at].retries < check.retries)
    }

    /// Moves on by one event, which must be one that can come now.
    pub fn take(&mut self, event: &Event) {
        match event {
            Event::Begin(_) => self.phase = Phase::InStep,
            Event::Dropped(_) => {
                (self.mark, self.may_have_grown) = (self.settled, true);
                self.forget_turns_under_way();
            }
            Event::Copied(Copied { branch, .. }) => {
                self.branches.remove(branch);
                self.branches.extend(self.branch(branch).map(|it| (branch.clone(), it)));
                // A landing is in the plan before it is in the journal.
                self.may_have_grown = true;
            }
            Event::Branch(InBranch { id, fact }) => self.take_in_branch(id, fact),
            Event::Landed(Landed { branch, plan, .. }) => {
                if let Some(branch) = self.branches.get_mut(branch) {
                    branch.landed = Some(self.settled.actions..plan.actions);
                }
                (self.mark, self.settled) = (*plan, *plan);
            }
            Event::Refreshed(Refreshed { from, to }) => {
                // Unfinished work could no longer be told from the rest, and no copy could land.
                let mut each = self.due_branches().into_iter().flat_map(|it| &it.each);
                let has_begun = each.any(|it| self.branches.contains_key(&it.id));
                if [self.mark, self.settled] == [*from; 2] && !has_begun {
                    (self.mark, self.settled) = (*to, *to);
                }
            }
            Event::Told(_) => self.may_have_grown = true,
            Event::Applied(applied) if applied.skipped.is_empty() && applied.failure.is_none() => {
                self.applied = Some(applied.clone());
            }
            Event::Committed(_) => self.is_committed = true,
            Event::Step(visited) => self.leave(visited),
            Event::End(end) => self.phase = Phase::Ended(end.how),
            Event::Resumed(_) => {
                self.phase = Phase::BetweenSteps;
                for branch in self.branches.values_mut().filter(|it| !it.is_done()) {
                    branch.own.take(event);
                }
            }
            Event::Call(_)
            | Event::Conflict(_)
            | Event::Ran(_)
            | Event::Applied(_)
            | Event::Note(_) => {}
        }
    }

    fn take_in_branch(&mut self, id: &str, fact: &Event) {
        let Some(mut branch) = self.branch(id) else { return };
        branch.own.take(fact);
        match fact {
            Event::Step(it) => self.branch_usage += &Usage { seconds: 0.0, ..it.usage.clone() },
            Event::End(end) => branch.end = Some(end.clone()),
            _ => {}
        }
        if !self.has_copies() {
            (self.mark, self.may_have_grown) = (branch.own.mark, branch.own.may_have_grown);
            self.settled = if branch.is_done() { self.mark } else { self.settled };
            self.forget_turns_under_way();
        }
        self.branches.insert(id.into(), branch);
    }

    /// Branches that take turns have the one plan. Once that goes on without one, it starts over.
    fn forget_turns_under_way(&mut self) {
        if !self.has_copies() {
            self.branches.retain(|_, branch| branch.is_done());
        }
    }

    fn leave(&mut self, visited: &Visited) {
        self.phase = Phase::BetweenSteps;
        self.usage += &visited.usage;
        self.branch_usage = Usage::default();
        if let Some(mark) = visited.plan {
            (self.mark, self.may_have_grown) = (mark, false);
        }
        let (count, mut next) = (&mut self.counts[self.at], self.at + 1);
        match (visited.how, &self.flow.steps()[self.at].kind) {
            (StepEnd::Stopped(_), _) => return,
            (StepEnd::Retried, StepKind::Check(check)) => {
                count.retries += 1;
                self.failure = Some((&check.command, visited.clone()));
                next = self.flow.agent_before(self.at).unwrap_or(self.at);
            }
            (_, StepKind::Agent(_)) => (self.failure, self.settled) = (None, self.mark),
            (_, StepKind::Ask(_)) => self.is_reviewed = true,
            _ => {}
        }
        count.attempts += 1;
        self.at = next;
    }

    /// Whether a run could write `event` now.
    fn allows(&self, event: &Event) -> bool {
        let (kind, due) = self.due().map(|(step, visit)| (&step.kind, visit)).unzip();
        match (self.phase, event) {
            (Phase::Ended(Ending::Done), _) => false,
            (_, Event::Resumed(_) | Event::Refreshed(_)) => true,
            (Phase::Ended(_), _) => false,
            (_, Event::End(end)) => end.at == due && (end.how == Ending::Done) == due.is_none(),
            (Phase::BetweenSteps, Event::Begin(visit)) => Some(visit) == due.as_ref(),
            (Phase::BetweenSteps, _) | (_, Event::Begin(_)) => false,
            (_, Event::Dropped(_)) => {
                matches!(kind, Some(StepKind::Agent(_) | StepKind::Branches(_)))
            }
            (_, Event::Told(_) | Event::Call(_)) => matches!(kind, Some(StepKind::Agent(_))),
            (_, Event::Copied(Copied { branch, plan })) => {
                *plan == self.settled && self.waiting(branch).is_some()
            }
            (_, Event::Branch(InBranch { id, fact })) => {
                let has_its_plan = !self.has_copies() || self.branches.contains_key(id);
                has_its_plan && self.branch(id).is_some_and(|it| it.own.allows(fact))
            }
            (
                _,
                Event::Landed(Landed { branch, .. }) | Event::Conflict(Conflict { branch, .. }),
            ) => self.waiting(branch).is_some_and(|it| it.is_done()),
            (_, Event::Ran(_) | Event::Applied(_) | Event::Committed(_)) => {
                matches!(kind, Some(StepKind::Commit(_)))
            }
            (_, Event::Step(visited)) => visited.how != StepEnd::Retried || self.has_retries_left(),
            (_, Event::Note(_)) => true,
        }
    }
}
