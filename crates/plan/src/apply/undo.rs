//! Taking an apply back.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::check::Checker;
use super::executor::Executor;
use super::inverse::steps;
use super::locks::Locks;
use super::schedule::{Schedule, Status};
use super::settle::settle;
use super::{Ports, Progress, Refusal, Report, ToolCall, Tools, runs};
use crate::action::{Action, ActionId, Kind};
use crate::builds_on::builds_on_apart_from;
use crate::dependants::Dependants;
use crate::export::Export;
use crate::journal::{Ending, Event, Header, Journal, RunId, Skip};
use crate::state::Project;
use crate::target::Target;

/// An undo that knows its steps and holds the project's lock.
///
/// Each step is an action whose `call` is the id of the action that it takes back, or 0 for a
/// folder that was made on the way.
pub struct Undo<'a> {
    ports: Ports<'a>,
    project: &'a Project,
    apply: Journal,
    /// An earlier try at this same undo that was cut off.
    resumed: Option<Journal>,
    schedule: Schedule,
    locks: Locks<'a>,
}

impl<'a> Undo<'a> {
    /// Works out how to take back the apply numbered `run`, or the last that is not undone yet.
    ///
    /// The project is not touched, but for tidying up after a run that was cut off.
    pub fn prepare(
        ports: Ports<'a>,
        project: &'a Project,
        mut run: Option<RunId>,
    ) -> Result<Self, Refusal> {
        let tree = ports.tree;
        if tree.metadata(&project.store)?.is_none() {
            return Err(Refusal::NothingToUndo);
        }
        let locks = Locks::take(tree, &project.store)?;
        let (mut resumed, mut busy_plans) = (None, Vec::new());
        for mut last in runs::unfinished(tree, project)? {
            if locks.is_at_work(last.header.run)? {
                busy_plans.push(last.header.plan);
                continue;
            }
            if last.standing().ending.is_none() {
                settle(tree, &project.root, &mut last)?;
                last.events.push(Event::End { time: (ports.now)(), how: Ending::Interrupted });
                last.commit(tree)?;
                locks.forget(last.header.run);
            }
            if last.header.undoes.is_some() && (run.is_none() || run == last.header.undoes) {
                (run, resumed) = (last.header.undoes, Some(last));
            } else if last.header.undoes.is_none() {
                // Even if it got nowhere: the user means this apply, not the one before it.
                run = run.or(Some(last.header.run));
            }
        }

        let (apply, Earlier { taken_back, in_doubt }) = find_apply(ports, project, run)?;
        if busy_plans.contains(&apply.header.plan) {
            return Err(Refusal::Busy);
        }
        if apply.standing().is_cleared {
            return Err(Refusal::Cleared(apply.header.run));
        }
        let changes = apply.events.iter().filter_map(Event::changed);
        let unsure = HashSet::<_>::from_iter(
            changes.filter(|it| it.is_unsure).map(|it| (it.by, &it.target)),
        );
        let unsaved = apply
            .events
            .iter()
            .filter_map(|it| if let Event::Unsaved(path) = it { Some(path) } else { None });
        let unsaved = HashSet::<_>::from_iter(unsaved);
        let steps = steps(tree, &apply, &project.root);
        let status = steps.iter().map(|step| {
            let is_missing =
                |copy: &Target| !matches!(tree.metadata(&copy.under(&project.root)), Ok(Some(_)));
            let why = match step.change.effects().next().map(|it| it.target) {
                _ if taken_back.contains(&step.id) => return Status::Settled,
                _ if let Some(call) = step.tool_call() => {
                    return status_of_call(call, ports.tools, in_doubt.contains(&step.id));
                }
                Some(path) if unsure.contains(&(step.call, path)) => {
                    format!("it changed while action {} ran, perhaps by your own hand", step.call)
                }
                Some(path)
                    if unsaved.contains(path) && step.change.copied().is_some_and(is_missing) =>
                {
                    format!("it could not be saved before action {}", step.call)
                }
                _ => return Status::Pending,
            };
            Status::Skipped(Skip::Stale(why))
        });
        let status = status.collect();
        let top = crate::project::work_tree(tree, &project.root).unwrap_or(project.root.clone());
        let in_project = |path: &Target| Target::new(&project.root, &path.under(&top));
        // Taking a call back needs no file, and no file needs that.
        let bases = |steps: &_| builds_on_apart_from(steps, |it| it.change.kind() == Kind::Tool);
        let schedule = Schedule::new(steps, status, bases, |steps, bases| {
            Dependants::of_undo(steps, bases, in_project)
        });
        Ok(Self { ports, project, apply, resumed, schedule, locks })
    }

    /// The apply that is taken back.
    pub fn apply(&self) -> &Header {
        &self.apply.header
    }

    /// Where that apply keeps what it replaced.
    pub fn holding(&self) -> PathBuf {
        self.apply.folder.holding()
    }

    /// The steps that will be taken, unless their targets were edited since.
    pub fn pending(&self) -> impl Iterator<Item = &Arc<Action>> {
        self.schedule.pending()
    }

    /// The steps that will not, with why.
    pub fn skipped(&self) -> impl Iterator<Item = (&Arc<Action>, &Skip)> {
        self.schedule.skipped()
    }

    /// Takes back the tool calls `actions` although an earlier undo may have.
    pub fn rerun(&mut self, actions: &[ActionId]) {
        for (step, status) in self.schedule.actions.iter().zip(&mut self.schedule.status) {
            if actions.contains(&step.call) && *status == Status::Skipped(Skip::MayHaveRun) {
                *status = Status::Pending;
            }
        }
    }

    /// The commands that were started, and the tool calls that have no undo. Only what they did to
    /// the project is taken back.
    pub fn commands(&self) -> Vec<Arc<Action>> {
        let reversible = self.schedule.actions.iter().filter(|it| it.change.kind() == Kind::Tool);
        let mut seen = HashSet::<_>::from_iter(reversible.map(|step| step.call));
        let commands = self.apply.events.iter().filter_map(|event| match event {
            Event::Begin(action) if !action.is_undoable() => Some(action.clone()),
            _ => None,
        });
        commands.filter(|command| seen.insert(command.id)).collect()
    }

    /// Takes the steps. What they replace goes to this run's own holding area.
    pub fn run(self, progress: &mut dyn FnMut(Progress)) -> Result<Report, Refusal> {
        let (ports, root) = (self.ports, &*self.project.root);
        let mut journal = match self.resumed {
            Some(mut journal) => {
                journal.events.push(Event::Resumed((ports.now)()));
                journal
            }
            None => {
                let folder = runs::next_folder(ports.tree, self.project)?;
                let (run, undoes) = (folder.id, Some(self.apply.header.run));
                let header = Header { run, undoes, started: (ports.now)(), ..self.apply.header };
                Journal::create(ports.tree, folder, header)?
            }
        };
        let plan_file = journal.header.plan_file.as_ref().map(|path| path.under(root));
        if let Some(export) = plan_file.and_then(|path| Export::find(ports.tree, &path)) {
            // A copy that cannot be written is no reason to keep anyone from going back.
            let _ = journal.copy_to(ports.tree, export.journal_of(&journal.header));
        }
        let mut checker = Checker::new(ports.tree, root, &self.schedule.actions);
        (checker.allow_outside, checker.is_undo) = (journal.header.allow_outside, true);
        let mut executor = Executor::new(
            ports,
            self.project,
            (journal, self.locks),
            checker,
            self.schedule,
            progress,
        );
        let changes = self.apply.events.iter().filter_map(Event::changed);
        executor.in_place =
            changes.filter(|it| it.is_in_place).map(|it| it.target.clone()).collect();
        Ok(executor.run())
    }
}

fn status_of_call(call: ToolCall, tools: &dyn Tools, is_in_doubt: bool) -> Status {
    Status::Skipped(if call.input.is_null() {
        Skip::Stale("its result is no longer in the holding area".into())
    } else if !tools.can_undo(call.name) {
        Skip::NotReplayable("it needs the undo function of its program".into())
    } else if is_in_doubt {
        Skip::MayHaveRun
    } else {
        return Status::Pending;
    })
}

/// The steps of earlier undos of an apply.
#[derive(Default)]
struct Earlier {
    taken_back: BTreeSet<ActionId>,
    in_doubt: BTreeSet<ActionId>,
}

/// The journal of the apply to take back, and what earlier undos of it have done.
fn find_apply(
    ports: Ports,
    project: &Project,
    wanted: Option<RunId>,
) -> Result<(Journal, Earlier), Refusal> {
    let (mut undone, mut earlier) = (HashSet::new(), Earlier::default());
    for journal in runs::journals(ports.tree, project)? {
        let journal = journal?;
        let standing = journal.standing();
        match (journal.header.undoes, wanted) {
            (Some(apply), Some(wanted)) if apply == wanted => {
                earlier.taken_back.extend(standing.done);
                earlier.in_doubt.extend(standing.in_doubt.into_keys());
            }
            (Some(apply), _) => _ = undone.insert(apply),
            (None, Some(wanted)) if journal.header.run == wanted => {
                return Ok((journal, earlier));
            }
            (None, None) if standing.has_effects && !undone.contains(&journal.header.run) => {
                return Ok((journal, earlier));
            }
            (None, _) => {}
        }
    }
    Err(Refusal::NothingToUndo)
}
