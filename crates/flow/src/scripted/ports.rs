//! The scripted ports: answers, and a tree in memory.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

use dryrun_engine::{Call, OwnTools};
use dryrun_plan::apply::{CallError, Options};
use dryrun_plan::net::{Contents, Entry};
use dryrun_plan::refresh::{self, Clash, Landing};
use dryrun_plan::review::{Choice, Review, Reviewer};
use dryrun_plan::text::{Visible, shorten};
use dryrun_plan::tree::{Memory, TreeMut};
use dryrun_plan::{Header, McpTool, Plan, Project, ShellKind, State};
use serde_json::{Value, json};

use super::Mismatch;
use super::answers::{Answer, Answers, HeldResult};
use super::turn::Planner;
use crate::flow::{Agent, Check, CheckedFlow, StepKind};
use crate::journal::{
    Called, Decided, Ending, Event, InBranch, Journal, Ran, Refusal, ResumePoint, StepEnd, Visit,
};
use crate::usage::Usage;
use crate::walk::{self, BranchWalk, Exit, GitCommit, Halt, Log, Outside, Ports, applies_of};

/// Where the apply keeps its journal and its holding area, in memory like all the rest.
const STATE: &str = "/.dryrun";

pub(super) struct Scripted<'a> {
    pub tree: Arc<Memory>,
    /// The calls so far that got another verdict than expected.
    pub mismatches: RefCell<Vec<Mismatch>>,
    flow: &'a CheckedFlow,
    answers: &'a Answers,
    project: Project,
    planner: Planner<'a>,
    /// The branches' plans, by their ids.
    copies: RefCell<HashMap<String, Plan>>,
    model: String,
    /// What a real run keeps beside the plan.
    review: RefCell<Option<Review>>,
    has_come_to_commit: Cell<bool>,
    /// The held commands and calls that have had a result.
    ran: RefCell<Vec<String>>,
}

impl<'a> Scripted<'a> {
    pub fn new(flow: &'a CheckedFlow, answers: &'a Answers, plan: &str, model: String) -> Self {
        let (tree, root) = (Arc::new(answers.tree.clone()), &answers.root);
        let plan = Plan::new(Header::new(plan.into(), root, &*tree));
        Self {
            planner: Planner::new(tree.clone(), root, &answers.policy, plan),
            project: State::new(STATE).project(root),
            tree,
            mismatches: RefCell::default(),
            flow,
            answers,
            copies: RefCell::default(),
            model,
            review: RefCell::default(),
            has_come_to_commit: Cell::new(false),
            ran: RefCell::default(),
        }
    }

    pub fn current_plan(&self) -> Plan {
        self.planner.plan()
    }

    /// Brings about again what a real run would find on disk after `journal`. Whether that has
    /// worked is for the resume point to say.
    pub fn catch_up(&self, journal: &Journal) {
        let mut point = ResumePoint::start(self.flow);
        for (visit, events) in journal.visits() {
            if let Some(StepKind::Commit(_)) = point.due().map(|(step, _)| &step.kind) {
                let _ = self.apply_again(visit, events);
            }
            for event in events {
                self.redo(event, &point);
                point.take(event);
            }
        }
    }

    /// Does again what has led to `event`, which came at `point`.
    fn redo(&self, event: &Event, point: &ResumePoint) {
        let Some((step, visit)) = point.due() else { return };
        match (event, &step.kind) {
            (Event::Dropped(_), _) => {
                if let Some(start) = walk::start_of(&self.current_plan(), point.settled.actions) {
                    self.planner.set_plan(start);
                }
            }
            (Event::Step(visited), StepKind::Agent(agent))
                if !matches!(
                    visited.how,
                    StepEnd::Stopped(Ending::Cancelled | Ending::TimedOut)
                ) =>
            {
                _ = self.turn(&visit, agent, "", &|_| {})
            }
            (Event::Step(visited), StepKind::Ask(_)) if !visited.decisions.is_empty() => {
                self.review
                    .replace(Some(Decided::review(&visited.decisions, &self.current_plan())));
            }
            (Event::Copied(it), _) => _ = self.copy(&it.branch, &self.current_plan()),
            (Event::Branch(InBranch { id, fact }), _) if let Some(branch) = point.branch(id) => {
                self.on_plan_of(id, || self.redo(fact, &branch.own))
            }
            (Event::Landed(it), _) if let Some(branch) = point.branch(&it.branch) => {
                _ = self.land(&it.branch, branch.shared)
            }
            _ => {}
        }
    }

    /// Does `work` with the copy of `branch`, if it has one, in the place of the plan.
    fn on_plan_of(&self, branch: &str, work: impl FnOnce()) {
        let Some(copy) = self.copies.borrow_mut().remove(branch) else { return work() };
        let plan = self.current_plan();
        self.planner.set_plan(copy);
        work();
        self.copies.borrow_mut().insert(branch.into(), self.current_plan());
        self.planner.set_plan(plan);
    }

    /// The answers that `journal` has made no use of, in words.
    pub fn unused(&self, journal: &Journal) -> Vec<String> {
        let mut unused = Vec::new();
        let facts = journal.events.iter().map(|event| match event {
            Event::Branch(it) => &it.fact,
            event => event,
        });
        let visits = facts.filter_map(|it| if let Event::Begin(it) = it { Some(it) } else { None });
        for step in self.flow.all_steps() {
            let Some(answers) = self.answers.steps.get(&step.id) else { continue };
            let visits = visits.clone().filter(|visit| visit.step == step.id);
            let reached = visits.map(|visit| visit.attempt).max().unwrap_or(0);
            let visit = |attempt| Visit { step: step.id.clone(), attempt };
            unused.extend(
                (reached + 1..=answers.len()).map(|it| format!("the answer for {}", visit(it))),
            );
            let held = answers.iter().take(reached).flat_map(|answer| &answer.held);
            let held = held.filter(|it| !self.ran.borrow().contains(&it.what));
            unused.extend(
                held.map(|it| {
                    format!("the result of `{}`", Visible::line(&shorten(&it.what, 200)))
                }),
            );
        }
        unused
    }

    /// Applies the plan as far as the `events` of a visit to the commit say.
    fn apply_again(&self, visit: &Visit, events: &[Event]) -> Result<(), Halt> {
        let left = Cell::new(events.iter().filter(|it| matches!(it, Event::Ran(_))).count());
        if left.get() == 0 && !events.iter().any(|it| matches!(it, Event::Applied(_))) {
            return Ok(());
        }
        let may_start =
            || left.get().checked_sub(1).map(|it| left.set(it)).ok_or(Ending::Cancelled.into());
        let plan = self.current_plan();
        let (options, outside) = self.prepare_commit(visit, &plan, false)?;
        walk::apply(self, &plan, options, &*outside, &may_start, &|_| {}).map(drop)
    }

    /// The answer for `visit`, if there is one. One that says that the step fails is an error.
    fn optional_answer(&self, visit: &Visit) -> Result<Option<&'a Answer>, Halt> {
        match self
            .answers
            .steps
            .get(&visit.step)
            .and_then(|attempts| attempts.get(visit.attempt - 1))
        {
            Some(Answer { fails: Some(why), .. }) => Err(Halt::failed(why)),
            Some(Answer { is_cancelled: true, .. }) => Err(Ending::Cancelled.into()),
            answer => Ok(answer),
        }
    }

    fn answer(&self, visit: &Visit) -> Result<&'a Answer, Halt> {
        self.optional_answer(visit)?.ok_or_else(|| unscripted("it has no answer"))
    }
}

pub(super) fn unscripted(why: impl Display) -> Halt {
    Halt::new(Ending::Unscripted, why)
}

impl Ports for Scripted<'_> {
    fn project(&self) -> &Project {
        &self.project
    }

    fn tree(&self) -> &dyn TreeMut {
        &*self.tree
    }

    fn plan(&self) -> Result<Plan, Halt> {
        Ok(self.current_plan())
    }

    fn turn(
        &self,
        visit: &Visit,
        agent: &Agent,
        _: &str,
        on_call: &dyn Fn(Called),
    ) -> Result<Exit, Halt> {
        let answer = self.answer(visit)?;
        let is_earlier =
            |it: &Mismatch| matches!(it, Mismatch::Verdict { visit: at, .. } if at == visit);
        self.mismatches.borrow_mut().retain(|it| !is_earlier(it));
        for (scripted, call) in answer.calls.iter().zip(1..) {
            let judgement = self.planner.engine.judge(&scripted.call)?.judgement;
            let (found, reason) = (judgement.verdict, judgement.reason);
            if let Some(expected) = scripted.verdict.filter(|expected| *expected != found) {
                let visit = visit.clone();
                self.mismatches.borrow_mut().push(Mismatch::Verdict {
                    visit,
                    call,
                    expected,
                    found,
                    reason,
                });
            }
            on_call(Called::new(&scripted.call, &self.project.root, found));
            if agent.is_held {
                self.planner.hold(&scripted.call);
            } else {
                self.planner.rehearse(scripted)?;
            }
        }
        let the_run = Call::new(
            &OwnTools,
            "dryrun run",
            json!({ "command": shell_words::join(&agent.command) }),
        );
        self.planner.write(&the_run, &answer.writes)?;

        let usage = Usage {
            model: Some(self.model.clone()),
            input_tokens: Some(0),
            output_tokens: Some(0),
            cost_usd: Some(0.0),
            ..Usage::default()
        };
        Ok(Exit { code: answer.exit, output: answer.output.clone(), usage })
    }

    fn rewind(&self, _: &Plan, to: &Plan, _: bool) -> Result<(), Halt> {
        self.planner.set_plan(to.clone());
        Ok(())
    }

    fn copy(&self, branch: &str, plan: &Plan) -> Result<(), Halt> {
        self.copies.borrow_mut().insert(branch.into(), plan.clone());
        Ok(())
    }

    fn copy_of(&self, branch: &str) -> Result<Plan, Halt> {
        Ok(self.copies.borrow()[branch].clone())
    }

    /// One after another, so that the journal has one order.
    fn walk_copies(&self, walks: Vec<BranchWalk>, _: usize, log: &Log) {
        for walk in walks {
            self.on_plan_of(&walk.id.clone(), || _ = walk.run(self, &|fact| log.store(fact)));
        }
    }

    fn land(&self, branch: &str, shared: usize) -> Result<Result<Landing, Vec<Clash>>, Halt> {
        let (plan, copy) = (self.current_plan(), self.copy_of(branch)?);
        // The answers of a resume may not lead to what its journal has.
        if shared > plan.actions.len().min(copy.actions.len()) {
            return Err(Refusal::PlanChanged.into());
        }
        let landing = refresh::land((&self.project.root, &*self.tree), &plan, &copy, shared, None)?;
        Ok(landing.inspect(|it| self.planner.set_plan(it.plan.clone())))
    }

    fn check(&self, visit: &Visit, _: &Check) -> Result<Exit, Halt> {
        let answer = self.answer(visit)?;
        Ok(Exit { code: answer.exit, output: answer.output.clone(), ..Exit::default() })
    }

    fn review(&self, visit: &Visit, _: &str, plan: &Plan) -> Result<Review, Halt> {
        let answer = self.answer(visit)?;
        let contents = Contents::new(&plan.actions, &self.project.root, &*self.tree);
        let so_far = self.review.take().unwrap_or_default();
        let mut reviewer = Reviewer::new(plan, &contents, so_far, Default::default());
        for (choice, what) in &answer.choices {
            choose(&mut reviewer, *choice, what.as_deref())?;
        }
        self.review.replace(Some(reviewer.review().clone()));
        Ok(reviewer.review().clone())
    }

    fn prepare_commit<'a>(
        &'a self,
        visit: &Visit,
        _: &'a Plan,
        _: bool,
    ) -> Result<(Options, Box<dyn Outside + 'a>), Halt> {
        let answer = self.optional_answer(visit)?;
        if let (false, Some(answer)) = (self.has_come_to_commit.replace(true), answer) {
            answer.meanwhile.put_in(&self.tree, &self.project.root);
        }
        let options =
            Options { review: self.review.borrow().clone(), ..self.answers.policy.apply_options() };
        Ok((options, Box::new(Results { ports: self, held: answer.map_or(&[], |it| &it.held) })))
    }

    fn git_commit(&self, plan: &Plan, _: &str) -> Result<GitCommit, Halt> {
        let files = walk::changed_files(&applies_of(&*self.tree, &self.project, plan)?);
        Ok(GitCommit { is_made: !files.is_empty(), notes: Vec::new() })
    }
}

/// Besides all that `dryrun review` takes, `what` can be a command's text or a tool's name.
fn choose(reviewer: &mut Reviewer, choice: Choice, what: Option<&str>) -> Result<(), Halt> {
    let Some(what) = what else {
        reviewer.choose_rest(choice);
        return Ok(());
    };
    let is_named = |entry: &Entry| matches!(entry, Entry::Action(it) if it.change.target_text().trim() == what);
    let entries = reviewer.net().entries.iter().enumerate();
    match Vec::from_iter(entries.filter(|(_, entry)| is_named(entry)).map(|(at, _)| at)) {
        named if named.is_empty() => reviewer
            .choose(what, choice)
            .map_err(|why| unscripted(format!("its answer does not fit: {why}"))),
        named => {
            reviewer.choose_entries(named, choice);
            Ok(())
        }
    }
}

/// The results of the held commands and tool calls.
struct Results<'a> {
    ports: &'a Scripted<'a>,
    held: &'a [HeldResult],
}

impl Results<'_> {
    /// Several results for the same thing are taken in order, and the last stands for any more.
    fn of(&self, what: &str) -> Result<&HeldResult, Halt> {
        let mut ran = self.ports.ran.borrow_mut();
        let earlier = ran.iter().filter(|it| *it == what).count();
        let result = self.held.iter().filter(|it| it.what == what).take(earlier + 1).last();
        let result = result.ok_or_else(|| {
            unscripted(format!("`held` has no result for `{}`", shorten(what, 200)))
        })?;
        ran.push(what.into());
        result.writes.put_in(&self.ports.tree, &self.ports.project.root);
        Ok(result)
    }
}

impl Outside for Results<'_> {
    fn run(&self, text: &str, _: ShellKind, _: &Path) -> Result<Exit, Halt> {
        let result = self.of(text.trim())?;
        Ok(Exit { code: result.exit, output: result.output.clone(), ..Exit::default() })
    }

    fn git(&self, _: &Path, _: &[&str], _: &[u8]) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn prepare(&self, _: &McpTool, _: &Value) -> Result<(), String> {
        Ok(())
    }

    fn call(&self, tool: &McpTool, _: &Value) -> Result<Result<String, CallError>, Halt> {
        let HeldResult { exit, output, .. } = self.of(&Ran::name_of(tool))?;
        Ok(if *exit == 0 { Ok(output.clone()) } else { Err(CallError::Failed(output.clone())) })
    }
}
