//! Taking an apply back.

use std::any::Any;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::check::Checker;
use super::executor::{Executor, Schedule, Status};
use super::settle::settle;
use super::{Ports, Progress, Refusal, Report, runs};
use crate::action::{Action, ActionId, Change, Kind, Move, Put};
use crate::content::Content;
use crate::export::Export;
use crate::fingerprint::{Fingerprint, Mode};
use crate::journal::{Changed, Ending, Event, Header, Journal, RunFolder, RunId, Skip};
use crate::state::Project;
use crate::target::Target;
use crate::tree::Tree;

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
    _lock: Box<dyn Any>,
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
        let lock = runs::lock(tree, &project.store)?;
        let mut resumed = None;
        if let Some(mut last) = runs::unfinished(tree, project)? {
            if last.standing().ending.is_none() {
                settle(tree, &project.root, &mut last)?;
                last.events.push(Event::End { time: (ports.now)(), how: Ending::Interrupted });
                last.commit(tree)?;
            }
            if last.header.undoes.is_some() && (run.is_none() || run == last.header.undoes) {
                (run, resumed) = (last.header.undoes, Some(last));
            } else if last.header.undoes.is_none() {
                // Even if it got nowhere: the user means this apply, not the one before it.
                run = run.or(Some(last.header.run));
            }
        }

        let (apply, taken_back) = find_apply(ports, project, run)?;
        if apply.standing().is_cleared {
            return Err(Refusal::Cleared(apply.header.run));
        }
        let unsure: HashSet<_> = apply
            .events
            .iter()
            .filter_map(|event| match event {
                Event::Changed(changed) if changed.is_unsure => Some((changed.by, &changed.target)),
                _ => None,
            })
            .collect();
        let steps = steps(tree, &apply, &project.root);
        let status = steps.iter().map(|step| {
            match step.change.effects().find(|effect| unsure.contains(&(step.call, effect.target)))
            {
                _ if taken_back.contains(&step.id) => Status::Settled,
                Some(_) => Status::Skipped(Skip::Stale(format!(
                    "it changed while action {} ran, perhaps by your own hand",
                    step.call
                ))),
                None => Status::Pending,
            }
        });
        let status = status.collect();
        let schedule = Schedule::new(steps, status);
        Ok(Self { ports, project, apply, resumed, schedule, _lock: lock })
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

    /// The commands and tool calls that were started. Only what they did to saved files is taken
    /// back.
    pub fn commands(&self) -> Vec<Arc<Action>> {
        let mut seen = HashSet::new();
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
        let mut checker = Checker::new(ports.tree, root, journal.header.allow_outside);
        checker.is_undo = true;
        let mut uses = HashMap::<&Target, usize>::new();
        for held in self.schedule.actions.iter().flat_map(|step| step.change.sources()) {
            *uses.entry(held).or_default() += 1;
        }
        let single_use = uses.into_iter().filter(|it| it.1 == 1).map(|it| it.0.clone()).collect();
        let (schedule, answers) = (self.schedule, Vec::new());
        Ok(Executor { ports, root, journal, checker, schedule, single_use, answers, progress }
            .run())
    }
}

/// The journal of the apply to take back, and the steps that earlier undos of it have taken.
fn find_apply(
    ports: Ports,
    project: &Project,
    wanted: Option<RunId>,
) -> Result<(Journal, BTreeSet<ActionId>), Refusal> {
    let (mut undone, mut taken_back) = (HashSet::new(), BTreeSet::new());
    for journal in runs::journals(ports.tree, project)? {
        let journal = journal?;
        let standing = journal.standing();
        match (journal.header.undoes, wanted) {
            (Some(apply), Some(wanted)) if apply == wanted => taken_back.extend(standing.done),
            (Some(apply), _) => _ = undone.insert(apply),
            (None, Some(wanted)) if journal.header.run == wanted => {
                return Ok((journal, taken_back));
            }
            (None, None) if standing.has_effects && !undone.contains(&journal.header.run) => {
                return Ok((journal, taken_back));
            }
            (None, _) => {}
        }
    }
    Err(Refusal::NothingToUndo)
}

/// The inverse of all that `apply` did, last first. The same journal always gives the same steps.
fn steps(tree: &dyn Tree, apply: &Journal, root: &Path) -> Vec<Arc<Action>> {
    let inverse = Inverse { tree, folder: &apply.folder, root };
    let mut changes: Vec<(ActionId, Change)> = Vec::new();
    let mut begun = HashSet::new();
    let by_one_command = |a: &Event, b: &Event| matches!((a, b), (Event::Changed(a), Event::Changed(b)) if a.by == b.by);
    for events in apply.events.chunk_by(by_one_command).rev() {
        match &events[0] {
            Event::Done(action) | Event::Unsure(action) if action.change.is_file_action() => {
                changes.extend(inverse.of_action(action).map(|it| (action.id, it)))
            }
            // Whatever part of it was carried out, its inverse takes that back.
            Event::Begin(action)
                if action.change.kind() == Kind::Git && begun.insert(action.id) =>
            {
                changes.extend(inverse.of_action(action).map(|it| (action.id, it)));
            }
            Event::Folder(target) => {
                let before = Fingerprint::Folder { mode: Mode(0o777) };
                changes.push((0, Change::Delete { target: target.clone(), before }));
            }
            Event::Changed(first) => {
                changes.extend(inverse.of_command(events).into_iter().map(|it| (first.by, it)))
            }
            _ => {}
        }
    }
    let step = |((call, change), id)| {
        let reason = match call {
            0 => "Take back a folder made on the way".into(),
            _ => format!("Take back action {call}").into(),
        };
        Arc::new(Action::new(id, call, reason, change))
    };
    changes.into_iter().zip(1..).map(step).collect()
}

struct Inverse<'a> {
    tree: &'a dyn Tree,
    folder: &'a RunFolder,
    root: &'a Path,
}

impl Inverse<'_> {
    fn of_action(&self, action: &Action) -> impl Iterator<Item = Change> {
        let restore = |target: &Target, now: &Fingerprint, then: &Fingerprint| {
            let held = self.folder.held(action.id, target);
            // A program that had the file open, such as a logger, has gone on writing to it.
            let has_grown = self
                .tree
                .metadata(&held)
                .is_ok_and(|it| it.is_some_and(|it| it.size > then.size()));
            let grown = has_grown.then(|| Fingerprint::take(self.tree, &held).ok()).flatten();
            self.restore(target, now, grown.as_ref().unwrap_or(then), held)
        };
        let changes = match &action.change {
            Change::Put(put) => [restore(&put.target, &put.after, &put.before), None],
            Change::Delete { target, before } => {
                [restore(target, &Fingerprint::Absent, before), None]
            }
            Change::Move(Move { from, to, moved, replaces }) => {
                let back = Move {
                    from: to.clone(),
                    to: from.clone(),
                    moved: moved.clone(),
                    replaces: Fingerprint::Absent,
                };
                [Some(Change::Move(back)), restore(to, &Fingerprint::Absent, replaces)]
            }
            Change::Git(git) => [Some(Change::Git(git.inverse())), None],
            Change::Command(_) | Change::Tool { .. } => [None, None],
        };
        changes.into_iter().flatten()
    }

    /// First what is in the way goes, innermost first. Then the rest comes back, outermost first.
    /// Read-only folders are opened before all that, and closed after it.
    fn of_command(&self, events: &[Event]) -> Vec<Change> {
        let opened = |state: &Fingerprint| match state {
            Fingerprint::Folder { mode } => Fingerprint::Folder { mode: Mode(mode.0 | 0o700) },
            other => other.clone(),
        };
        let [mut opens, mut removals, mut restores, mut closes] = Default::default();
        for event in events {
            let Event::Changed(Changed { target, before, after, .. }) = event else { continue };
            let (mut now, then) = (after.clone(), opened(before));
            let mut step = |steps: &mut Vec<Change>, next: &Fingerprint| {
                let saved = self.folder.saved(target, before);
                steps.extend(self.restore(target, &now, next, saved).filter(|_| now != *next));
                now = next.clone();
            };
            step(&mut opens, &opened(after));
            if *before == Fingerprint::Absent || before.is_folder() != after.is_folder() {
                step(&mut removals, &Fingerprint::Absent);
            }
            step(&mut restores, &then);
            step(&mut closes, before);
        }
        let (removals, closes) = (removals.into_iter().rev(), closes.into_iter().rev());
        opens.into_iter().chain(removals).chain(restores).chain(closes).collect()
    }

    /// The change of `target` from what it is `now` to what it was `then`.
    fn restore(
        &self,
        target: &Target,
        now: &Fingerprint,
        then: &Fingerprint,
        held: PathBuf,
    ) -> Option<Change> {
        let (target, before) = (target.clone(), now.clone());
        if *then == Fingerprint::Absent {
            return (*now != Fingerprint::Absent).then_some(Change::Delete { target, before });
        }
        let content = (then.is_file() && !then.same_content(now))
            .then(|| Content::Copy(Target::new(self.root, &held)));
        Some(Change::Put(Put::new(target, before, then.clone(), content)))
    }
}
