//! Giving each action its turn.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::check::{Checker, Readiness, Trees};
use super::foresee::Forecast;
use super::locks::Locks;
use super::schedule::{Schedule, Status};
use super::snapshot::Snapshot;
use super::times::Times;
use super::{Failure, Ports, Progress, Report};
use crate::action::{Action, ActionId, Change, Kind};
use crate::fingerprint::Fingerprint;
use crate::journal::{Ending, Event, Journal, Skip};
use crate::project;
use crate::state::Project;
use crate::target::Target;
use crate::variables::Values;

// A batch costs three syncs whatever its size, and its new files need room beside the old ones.
const BATCH_ACTIONS: usize = 4096;
const BATCH_BYTES: u64 = 256 << 20;

/// One run at work.
pub(super) struct Executor<'a> {
    pub ports: Ports<'a>,
    pub root: &'a Path,
    pub journal: Journal,
    pub locks: Locks<'a>,
    pub checker: Checker<'a>,
    pub schedule: Schedule,
    /// Files and trees in the state folder that are given up once they are in place.
    pub single_use: HashSet<Target>,
    pub times: Times,
    /// The project before the next command, if there is one.
    pub snapshot: Option<Snapshot<'a>>,
    /// For each file that this run has written from the plan, its fingerprint and the first action
    /// that did. What that replaced is held, and no version since.
    pub written: HashMap<Target, (Fingerprint, ActionId)>,
    /// The files that an undo writes into, since a command did and they have other names.
    pub in_place: HashSet<Target>,
    /// The variables that commands may get.
    pub variables: Values,
    /// What the tools have said so far.
    pub answers: Vec<(Arc<Action>, serde_json::Value)>,
    pub progress: &'a mut dyn FnMut(Progress),
}

/// What just one of `actions` copies, and is in `store`.
fn single_use(actions: &[Arc<Action>], root: &Path, store: &Path) -> HashSet<Target> {
    let mut uses = HashMap::<&Target, usize>::new();
    for source in actions.iter().filter_map(|action| action.change.copied()) {
        *uses.entry(source).or_default() += 1;
    }
    // A rehearsal names it without links.
    let stores = [store.to_owned(), store.canonicalize().unwrap_or_else(|_| store.to_owned())];
    let is_stored = |source: &Target| stores.iter().any(|it| source.under(root).starts_with(it));
    uses.into_iter()
        .filter(|(it, uses)| *uses == 1 && is_stored(it))
        .map(|it| it.0.clone())
        .collect()
}

impl<'a> Executor<'a> {
    /// An executor for `schedule`.
    pub fn new(
        ports: Ports<'a>,
        project: &'a Project,
        (journal, locks): (Journal, Locks<'a>),
        checker: Checker<'a>,
        schedule: Schedule,
        progress: &'a mut dyn FnMut(Progress),
    ) -> Self {
        let root = &*project.root;
        let single_use = single_use(&schedule.actions, root, &project.store);
        let (times, snapshot, written, in_place, variables, answers) = Default::default();
        Self {
            ports,
            root,
            journal,
            locks,
            checker,
            schedule,
            single_use,
            times,
            snapshot,
            written,
            in_place,
            variables,
            answers,
            progress,
        }
    }

    pub fn run(mut self) -> Report {
        let unselected = |(_, why): &(_, &Skip)| **why == Skip::NotSelected;
        let foreseen = self.schedule.skipped().filter(|it| !unselected(it));
        self.journal.events.extend(
            foreseen
                .map(|(action, why)| Event::Skipped { action: action.clone(), why: why.clone() }),
        );

        let first_event = self.journal.events.len();
        let mut failure = self.take_turns().err();
        if let Err(error) = self.end(failure.as_ref()) {
            failure.get_or_insert(error.into());
        }
        // Tidying up after a failure can find that more was done.
        for event in &self.journal.events[first_event..] {
            if let Event::Done(action) = event
                && let Ok(at) = self.schedule.actions.binary_search_by_key(&action.id, |it| it.id)
            {
                self.schedule.status[at] = Status::Done;
            }
        }

        let Schedule { actions, status, .. } = &self.schedule;
        let failed = failure.as_ref().and_then(|failure| failure.action.as_ref()).map(|it| it.id);
        let failed_at = failed.and_then(|id| actions.binary_search_by_key(&id, |it| it.id).ok());
        let standing = self.journal.standing();
        let failed_at = failed_at.map(|at| {
            (
                at,
                actions[at].change.kind() == Kind::Tool
                    && standing.in_doubt.contains_key(&actions[at].id),
            )
        });
        let is_change = |event: &Event| match event {
            Event::Done(action) => action.is_undoable(),
            _ => matches!(event, Event::Changed(_) | Event::Repository { .. }),
        };
        let holdings = self.journal.folder.holdings(self.ports.tree).unwrap_or_default();
        Report {
            ways_on: self.schedule.ways_on(failure.as_ref().map(|_| failed_at)),
            is_undoable: !self
                .journal
                .events
                .iter()
                .any(|it| matches!(it, Event::Begin(action) if !action.is_undoable())),
            has_changed_project: self.journal.events.iter().any(is_change),
            done: actions
                .iter()
                .zip(status)
                .filter(|it| *it.1 == Status::Done)
                .map(|it| it.0.clone())
                .collect(),
            skipped: self
                .schedule
                .skipped()
                .map(|(action, why)| (action.clone(), why.clone()))
                .collect(),
            unreached: self.schedule.pending().filter(|action| Some(action.id) != failed).count(),
            held_bytes: holdings.iter().map(|(_, size)| size).sum(),
            unsaved: self
                .journal
                .events
                .iter()
                .filter_map(
                    |it| if let Event::Unsaved(path) = it { Some(path.clone()) } else { None },
                )
                .collect(),
            answers: self.answers,
            run: self.journal.folder,
            failure,
        }
    }

    /// Records that the action at `at` needs no more doing.
    pub fn conclude(&mut self, at: usize, event: fn(Arc<Action>) -> Event) {
        self.schedule.status[at] = Status::Done;
        self.journal.events.push(event(self.schedule.actions[at].clone()));
    }

    /// Skips the action at `at`, and all that builds on it.
    pub fn skip(&mut self, at: usize, why: Skip) {
        self.schedule.status[at] = Status::Skipped(why);
        for at in [at].into_iter().chain(self.schedule.hold_back_dependants(at)) {
            if let Status::Skipped(why) = self.schedule.status[at].clone() {
                self.journal
                    .events
                    .push(Event::Skipped { action: self.schedule.actions[at].clone(), why });
            }
        }
    }

    fn take_turns(&mut self) -> Result<(), Failure> {
        let was_pending =
            Vec::from_iter(self.schedule.status.iter().map(|it| *it == Status::Pending));
        let (mut done, total) = (0, self.schedule.pending().count());
        (self.progress)(Progress::Advanced { done, total });
        let needs_forecast = self.schedule.needs_forecast();
        for stretch in self.schedule.stretches() {
            let needs_files = |at: usize| self.schedule.actions[at].change.kind() != Kind::Tool;
            if self.schedule.pending_in(stretch.clone()).any(needs_files) {
                self.locks.keep_others_out()?;
            }
            if needs_forecast {
                self.skip_what_will_be_stale(stretch.clone())?;
            }
            self.place_times(stretch.clone());
            for wave in self.schedule.waves(stretch.clone()) {
                let mut rest = &wave[..];
                while !rest.is_empty() {
                    let batch = rest.split_off(..self.batch_length(rest)).unwrap_or_default();
                    self.take_batch(batch)?;
                    done += batch.iter().filter(|at| was_pending[**at]).count();
                    (self.progress)(Progress::Advanced { done, total });
                }
            }
            self.touch_unchanged(stretch);
        }
        Ok(())
    }

    fn take_batch(&mut self, batch: &[usize]) -> Result<(), Failure> {
        let is_due = |at: &usize| self.schedule.status[*at] == Status::Pending;
        let due = Vec::from_iter(batch.iter().copied().filter(is_due));
        let Some(&first) = due.first() else { return Ok(()) };
        let action = self.schedule.actions[first].clone();
        if matches!(action.change.kind(), Kind::Command | Kind::Tool) && (self.ports.should_stop)()
        {
            return Err(Failure { action: None, why: "the program has stopped it".into() });
        }
        let branch = project::branch(self.ports.tree, self.root);
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.is_fresh &= action.change.is_command();
        }
        let outcome = match &action.change {
            Change::Command(command) => self.run_command(first, command),
            Change::Git(git) => self.change_repository(first, git),
            // Another run may switch branch meanwhile, and that is not this plan's own switch.
            _ if let Some(call) = action.tool_call() => return self.call_tool(first, call),
            _ => self.change_files(&due),
        };
        self.note_switch(branch);
        outcome?;
        Ok(self.journal.flush(self.ports.tree)?)
    }

    /// Checks a whole stretch before any of it is carried out, so that no half of something goes.
    fn skip_what_will_be_stale(&mut self, stretch: Range<usize>) -> Result<(), Failure> {
        let (mut forecast, mut stale) = (Forecast::new(self.ports, &self.checker), Vec::new());
        for at in self.schedule.pending_in(stretch) {
            let action = &self.schedule.actions[at];
            let readiness = match forecast.check(action, Trees::ByHash) {
                Ok(Readiness::Ready) => forecast.check_source(action),
                other => other,
            };
            if let Readiness::Skip(why) = readiness.map_err(Failure::of(action))? {
                stale.push((at, why));
            }
            forecast.pass(action);
        }
        // Each is reported for its own reason, also if it builds on another.
        for (at, why) in &stale {
            self.schedule.status[*at] = Status::Skipped(why.clone());
        }
        for (at, why) in stale {
            self.skip(at, why);
        }
        Ok(())
    }

    /// The plan's own switch of branch makes no later command stale.
    fn note_switch(&mut self, from: Option<String>) {
        let to = project::branch(self.ports.tree, self.root);
        if from != to {
            let event = Event::Switched { from, to };
            self.checker.observe(&event);
            self.journal.events.push(event);
        }
    }

    fn batch_length(&self, due: &[usize]) -> usize {
        let mut bytes = 0u64;
        let has_room = |at: &&usize| {
            let had_room = bytes < BATCH_BYTES;
            for effect in self.schedule.actions[**at].change.effects() {
                bytes = bytes.saturating_add(effect.before.size().max(effect.after.size()));
            }
            had_room
        };
        due.iter().take(BATCH_ACTIONS).take_while(has_room).count()
    }

    fn end(&mut self, failure: Option<&Failure>) -> std::io::Result<()> {
        let tree = self.ports.tree;
        if let Some(Failure { action, why }) = failure {
            // A tool call has recorded its own failure.
            let action = action.clone().filter(|action| action.change.kind() != Kind::Tool);
            let failed = action.map(|action| Event::Failed { action, why: why.clone() });
            self.journal.events.extend(failed);
            super::settle::settle(tree, self.root, &mut self.journal)?;
        }
        self.journal.commit(tree)?;
        self.snapshot.take().map_or(Ok(()), Snapshot::drop_copies)?;
        let how = if failure.is_some() { Ending::Failed } else { Ending::Finished };
        self.journal.events.push(Event::End { time: (self.ports.now)(), how });
        self.journal.commit(tree)?;
        self.locks.forget(self.journal.folder.id);
        Ok(())
    }
}
