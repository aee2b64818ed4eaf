//! Saving a real run as answers.

mod states;
mod written;

use std::collections::HashMap;
use std::sync::Arc;

use dryrun_engine::{Call, Engine, Environment, Options, Policy, Route, Verdict};
use dryrun_plan::journal::Skip;
use dryrun_plan::net::Entry;
use dryrun_plan::review::{Choice, Reviewer, Standing};
use dryrun_plan::tree::{Disk, Tree};
use dryrun_plan::{Action, ActionMap, Change, Mode, Plan, Project, ReadError, Staged, Target};

use super::files::{Files, State};
use crate::flow::{Agent, Branch, CheckedFlow, StepKind};
use crate::journal::{
    self, Called, Copied, Decided, End, Ending, Event, Journal, Ran, Refusal, Visit, Visited,
};
use crate::real::load_plan;
use crate::walk::{applies_of, contents_after};
use states::States;
use written::{Answer, Answers, Expect, ExpectedPlan, Held, Input};

/// A run cannot be saved as answers.
#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    /// The journal is not of this flow, this project or its plan as it is now.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The plan or an apply's journal cannot be read.
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    /// No answers could say where it stopped.
    #[error("this run was cancelled or cut off, or is still under way")]
    Unfinished,
    /// What its turns have made is no longer in the plan.
    #[error("the plan of this run has been refreshed")]
    Refreshed,
    /// A content is in none of the plan, the project, the holding area and git's `HEAD`.
    #[error("{0} is no longer at hand as the run saw it, or is larger than 64 MiB")]
    Lost(Target),
    /// A call's input has no form in TOML.
    #[error("the run cannot be written as TOML: {0}")]
    NotToml(String),
}

/// The answers under which `flow` does again what the real run in `journal` did, as TOML.
///
/// They expect each call's verdict, the plan and the end. Their tree has the files that the plan
/// changes or names, as they were, and `dryrun.toml`.
pub fn save_answers(
    flow: &CheckedFlow,
    journal: &Journal,
    project: &Project,
) -> Result<String, SaveError> {
    let end = journal.end().filter(|end| !matches!(end.how, Ending::Cancelled | Ending::TimedOut));
    let end = end.ok_or(SaveError::Unfinished)?;
    if journal.events.iter().any(|it| matches!(it, Event::Refreshed(_))) {
        return Err(SaveError::Refreshed);
    }
    let plan = load_plan(project, &journal.header.plan)?;
    let resume_point = journal::ResumePoint::after(flow, &project.root, journal)?;
    resume_point.fits(&Plan { sealed: None, ..plan.clone() })?;

    let mut copies = HashMap::new();
    for event in &journal.events {
        if let Event::Copied(Copied { branch, .. }) = event {
            let copy = load_plan(&project.branch(&plan.header.id, branch), &plan.header.id)?;
            copies.insert(&**branch, copy);
        }
    }
    let applies = applies_of(&Disk, project, &plan)?;
    let mut contents = contents_after(&plan, &project.root, &Disk, &applies);
    let mut all = plan.actions.clone();
    for (branch, copy) in &copies {
        resume_point.branches[*branch].own.fits(copy)?;
        contents.add(&copy.actions);
        all.extend(copy.actions.iter().cloned());
    }
    let states = States { contents: &contents, root: &project.root, umask: Disk.umask() };
    let mut saver = Saver { plan: &plan, states: &states, end, planned: 0, looked_at: Vec::new() };
    let mut steps = saver.steps(flow, journal)?;
    // What a branch has done is not saved if it was taken out of the one plan again.
    let nothing = Plan::new(plan.header.clone());
    for branch in flow.branches() {
        let point = resume_point.branches.get(&branch.id);
        let own = copies.get(&*branch.id).unwrap_or(if point.is_some() { &plan } else { &nothing });
        let start = point.map_or(0, |it| it.shared);
        steps.push((&branch.id, saver.branch(branch, &journal.of_branch(&branch.id), own, start)?));
    }
    steps.retain(|(_, answers)| answers.iter().any(|it| !it.is_needless));

    let answers = Answers {
        project: project.root.to_string_lossy().into(),
        umask: Some(Mode(states.umask)).filter(|umask| umask.0 != 0o022),
        tree: states.before(&all, &saver.looked_at)?,
        step: steps,
        expect: Expect {
            end: end.how.name(),
            at: end.at.as_ref().map(|visit| &*visit.step),
            plan: ExpectedPlan {
                files: states.after(&plan.actions)?,
                held: plan.actions.iter().filter_map(|action| Held::of(&action.change)).collect(),
            },
        },
    };
    let text = toml::to_string(&answers).map_err(|why| SaveError::NotToml(why.to_string()))?;
    Ok(format!("# Saved from the run that started at {}.\n\n{text}", journal.header.started))
}

struct Saver<'a> {
    plan: &'a Plan,
    states: &'a States<'a>,
    end: &'a End,
    /// How many actions the turns so far have made.
    planned: usize,
    /// What held calls name. One may have done nothing because of it, as `[ -f a ] || touch a`.
    looked_at: Vec<Target>,
}

impl Saver<'_> {
    /// The answers for each step of `flow`.
    fn steps<'f>(
        &mut self,
        flow: &'f CheckedFlow,
        journal: &Journal,
    ) -> Result<Vec<(&'f str, Vec<Answer>)>, SaveError> {
        let mut steps = Vec::from_iter(flow.steps().iter().map(|step| (&*step.id, Vec::new())));
        // A resume makes the same attempt again, and the two visits get one answer.
        for visits in Vec::from_iter(journal.visits()).chunk_by(|a, b| a.0 == b.0) {
            let (visit, events) = (visits[0].0, Vec::from_iter(visits.iter().flat_map(|it| it.1)));
            if let Some(at) = flow.position(&visit.step) {
                steps[at].1.push(self.answer(&flow.steps()[at].kind, visit, &events)?);
            }
        }
        Ok(steps)
    }

    /// The answers for a branch, whose `journal` has added to the first `planned` actions of `plan`.
    fn branch(
        &mut self,
        branch: &Branch,
        journal: &Journal,
        plan: &Plan,
        planned: usize,
    ) -> Result<Vec<Answer>, SaveError> {
        let Some(end) = journal.end() else { return Ok(Vec::new()) };
        if end.how == Ending::Cancelled {
            return Ok(vec![Answer { cancelled: Some(true), ..Answer::default() }]);
        }
        let mut own = Saver { plan, end, planned, looked_at: Vec::new(), ..*self };
        let mut steps = own.steps(&branch.flow, journal)?.into_iter().map(|it| it.1);
        self.looked_at.extend(own.looked_at);
        let mut turns = steps.next().unwrap_or_default();
        for (turn, check) in turns.iter_mut().zip(steps.flatten()) {
            turn.check = Some(check.into());
        }
        Ok(turns)
    }

    fn answer(
        &mut self,
        kind: &StepKind,
        visit: &Visit,
        events: &[&Event],
    ) -> Result<Answer, SaveError> {
        let visited = events
            .iter()
            .rev()
            .find_map(|it| if let Event::Step(it) = it { Some(it) } else { None });
        let Visited { exit, output, plan, decisions, .. } = visited.ok_or(SaveError::Unfinished)?;
        let mut answer = Answer { exit: *exit, output: output.clone(), ..Answer::default() };
        let mut is_explained = exit.is_some();
        match kind {
            StepKind::Agent(agent) => {
                let planned = plan.map_or(self.planned, |mark| mark.actions);
                let actions = self.plan.actions.get(self.planned..planned).unwrap_or_default();
                self.planned = planned;
                let events =
                    events.rsplit(|it| matches!(it, Event::Dropped(_))).next().unwrap_or_default();
                self.turn(agent, events, actions, &mut answer)?;
            }
            StepKind::Check(_) => {}
            StepKind::Branches(_) => {
                self.planned = plan.map_or(self.planned, |mark| mark.actions);
                (is_explained, answer.is_needless) = (true, true);
            }
            StepKind::Ask(_) => self.review(decisions, &mut answer),
            StepKind::Commit(_) => is_explained = self.commit(events, &mut answer),
        }
        if !is_explained && self.end.how == Ending::Failed && self.end.at.as_ref() == Some(visit) {
            answer.fails.clone_from(&self.end.why);
        }
        answer.is_needless &= answer.fails.is_none();
        Ok(answer)
    }

    /// In a rehearsal, a call that ran comes with what it changed, as the turn's `actions` tell.
    fn turn(
        &mut self,
        agent: &Agent,
        events: &[&Event],
        actions: &[Arc<Action>],
        answer: &mut Answer,
    ) -> Result<(), SaveError> {
        let engine = Engine::new(Options {
            environment: Some(Environment::default()),
            policy: Some(Policy::default()),
            project: Some(self.states.root.into()),
            ..Options::default()
        });
        let mut unclaimed = Vec::from_iter(actions.chunk_by(|a, b| a.call == b.call));
        for event in events {
            let Event::Call(called) = event else { continue };
            let Called { tool, input, folder, mcp, verdict } = called;
            let is_its = |own: &&[Arc<Action>]| {
                self.plan.call(own[0].call).is_some_and(|it| it.tool == *tool && it.input == *input)
            };
            let own = unclaimed.iter().position(is_its).map_or(&[][..], |at| unclaimed.remove(at));
            let call =
                Call::new(agent.client.unwrap_or_default().protocol(), tool, (**input).clone());
            let call = call.in_folder(folder.under(self.states.root));
            let judged = engine.judge(&call).expect("the built-in policy has no mistake");
            // The saved tree may lack what made it a read, and the plan has nothing of it.
            if *verdict == Verdict::Read && judged.judgement.depends_on_files {
                continue;
            }
            if agent.is_held && *verdict != Verdict::Read {
                let (root, none) = (self.states.root, ActionMap::default());
                let named = judged.named_paths(&Staged::new(root, &Disk, &none));
                self.looked_at.extend(named.iter().map(|path| Target::new(root, path)));
            }
            let is_told = match judged.route() {
                _ if agent.is_held => false,
                // The hook works out what a file tool does, unless the client did not run it.
                Route::File(_) => own.is_empty(),
                Route::Shell { is_read, .. } => !is_read,
                Route::Chain { .. } => true,
                _ => false,
            };
            answer.calls.push(written::Call {
                tool: tool.clone(),
                folder: Some(folder.clone()).filter(|folder| !folder.is_root()),
                mcp: mcp.as_ref().map(Ran::name_of),
                verdict: verdict.to_string(),
                input: Input::of(input),
                writes: is_told.then(|| self.states.after(own)).transpose()?,
            });
        }
        if !agent.is_held {
            answer.writes = self.states.after(&unclaimed.concat())?;
        }
        Ok(())
    }

    /// Goes by paths and commands, since ids shift when a policy changes.
    fn review(&self, decisions: &[Decided], answer: &mut Answer) {
        let plan = Plan { actions: self.plan.actions[..self.planned].into(), ..self.plan.clone() };
        let review = Decided::review(decisions, &plan);
        let reviewer = Reviewer::new(&plan, self.states.contents, review, Default::default());
        let mut texts = HashMap::<_, usize>::new();
        for held in plan.actions.iter().filter(|it| !it.change.is_file_action()) {
            *texts.entry(held.change.target_text().trim().to_owned()).or_default() += 1;
        }
        let is_alone = |held: &Action| texts[held.change.target_text().trim()] == 1;
        for (at, entry) in reviewer.net().entries.iter().enumerate() {
            let name = match entry {
                _ if !states::is_saved(&entry.actions()[0]) => continue,
                Entry::Path(it) if it.holds_changes || it.kind().is_none() => continue,
                // With the `./`, a name such as `3` or `delete` is a path.
                Entry::Path(it) => format!("./{}", it.to.as_path().display()).replace(".//", "/"),
                Entry::Action(action) if matches!(action.change, Change::Git(_)) => continue,
                Entry::Action(action) if !is_alone(action) => action.id.to_string(),
                Entry::Action(action) => action.change.target_text().trim().into(),
            };
            match reviewer.standing(at) {
                Standing::Rejected => answer.reject.push(name),
                Standing::Kept => answer.keep.push(name),
                Standing::InPart => {
                    for (choice, number) in reviewer.part(at).unwrap_or_default().iter().zip(1..) {
                        answer.reject.extend(
                            (*choice == Choice::Reject).then(|| format!("{name}:{number}")),
                        );
                    }
                }
                _ => {}
            }
        }
        let is_open = self.end.how == Ending::Waiting && self.planned == self.plan.actions.len();
        answer.rest = (!is_open).then_some(if self.end.how == Ending::Rejected {
            "reject"
        } else {
            "accept"
        });
    }

    /// Returns whether the answer makes the apply fail, if it did.
    fn commit(&self, events: &[&Event], answer: &mut Answer) -> bool {
        let last_visit =
            events.rsplit(|it| matches!(it, Event::Resumed(_))).next().unwrap_or_default();
        let mut is_explained = false;
        for (event, at) in events.iter().zip(0..) {
            let is_final = at >= events.len() - last_visit.len();
            match event {
                Event::Ran(ran) if is_final || ran.is_ok() => {
                    is_explained |= !ran.is_ok();
                    answer.held.push(Held::result(ran));
                }
                Event::Applied(applied) if is_final => {
                    is_explained |= !applied.skipped.is_empty();
                    let stale =
                        applied.skipped.iter().filter(|it| matches!(it.why, Skip::Stale(_)));
                    answer.meanwhile = self.spoiling(&Vec::from_iter(stale.map(|it| it.action)));
                }
                _ => {}
            }
        }
        answer.is_needless = answer.held.is_empty() && answer.meanwhile.is_empty();
        is_explained
    }

    /// Changes that make these actions stale.
    fn spoiling(&self, ids: &[dryrun_plan::ActionId]) -> Files {
        let actions = self.plan.actions.iter().filter(|action| ids.contains(&action.id));
        let effects = actions.filter_map(|action| action.change.effects().last());
        let changed = State::File(b"changed meanwhile\n"[..].into(), None);
        Files(effects.map(|effect| (effect.target.clone(), changed.clone())).collect())
    }
}
