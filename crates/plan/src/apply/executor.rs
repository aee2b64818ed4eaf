//! Giving each action its turn.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::check::Checker;
use super::{Failure, Ports, Progress, Report};
use crate::action::{Action, ActionId, Change, Kind};
use crate::builds_on::builds_on;
use crate::journal::{Ending, Event, Journal, Skip};
use crate::project;
use crate::target::Target;

// A batch costs three syncs whatever its size, and its new files need room beside the old ones.
const BATCH_ACTIONS: usize = 4096;
const BATCH_BYTES: u64 = 256 << 20;

/// Where an action stands in this run.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Status {
    Pending,
    /// Done before this run, or left out in a way that holds nothing else back.
    Settled,
    Done,
    Skipped(Skip),
}

/// Actions, what they build on, and where each stands.
pub(super) struct Schedule {
    pub actions: Vec<Arc<Action>>,
    pub status: Vec<Status>,
    bases: Vec<Vec<usize>>,
    /// The skipped action that each one is, or builds on.
    held_back_by: Vec<Option<ActionId>>,
}

impl Schedule {
    /// Starts each action as `status` says, and skips what builds on a skipped one.
    pub fn new(actions: Vec<Arc<Action>>, status: Vec<Status>) -> Self {
        let mut schedule = Self {
            status,
            bases: builds_on(&actions),
            held_back_by: vec![None; actions.len()],
            actions,
        };
        (0..schedule.actions.len()).for_each(|at| _ = schedule.is_due(at));
        schedule
    }

    /// The actions that are still to get a turn.
    pub fn pending(&self) -> impl Iterator<Item = &Arc<Action>> {
        self.actions.iter().zip(&self.status).filter(|it| *it.1 == Status::Pending).map(|it| it.0)
    }

    pub fn skipped(&self) -> impl Iterator<Item = (&Arc<Action>, &Skip)> {
        self.actions.iter().zip(&self.status).filter_map(|(action, status)| match status {
            Status::Skipped(why) => Some((action, why)),
            _ => None,
        })
    }

    /// Whether the action at `at` is to be carried out, given how those before it went.
    fn is_due(&mut self, at: usize) -> bool {
        let cause = self.bases[at].iter().find_map(|base| self.held_back_by[*base]);
        match (&self.status[at], cause) {
            (Status::Pending, Some(id)) => self.status[at] = Status::Skipped(Skip::BuildsOn(id)),
            (Status::Skipped(Skip::BuildsOn(_)), _) => {}
            (Status::Skipped(_), _) => self.held_back_by[at] = Some(self.actions[at].id),
            _ => {}
        }
        self.held_back_by[at] = self.held_back_by[at].or(cause);
        self.status[at] == Status::Pending
    }

    /// Groups of actions in the order to take them. No action builds on another of its group, and
    /// none crosses a command.
    fn waves(&self) -> Vec<Vec<usize>> {
        let mut waves: Vec<Vec<usize>> = Vec::new();
        let mut wave_of = Vec::with_capacity(self.actions.len());
        let mut earliest = 0;
        for (at, action) in self.actions.iter().enumerate() {
            let after_bases = self.bases[at].iter().map(|base| wave_of[*base] + 1);
            let mut wave = after_bases.fold(earliest, usize::max);
            if !action.change.is_file_action() {
                (wave, earliest) = (waves.len(), waves.len() + 1);
            }
            waves.resize_with(waves.len().max(wave + 1), Vec::new);
            waves[wave].push(at);
            wave_of.push(wave);
        }
        waves
    }
}

/// One run at work.
pub(super) struct Executor<'a> {
    pub ports: Ports<'a>,
    pub root: &'a Path,
    pub journal: Journal,
    pub checker: Checker<'a>,
    pub schedule: Schedule,
    /// Held files that an undo gives up once they are back in place.
    pub single_use: HashSet<Target>,
    /// What the tools have said so far.
    pub answers: Vec<(Arc<Action>, String)>,
    pub progress: &'a mut dyn FnMut(Progress),
}

impl Executor<'_> {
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
        let holdings = self.journal.folder.holdings(self.ports.tree).unwrap_or_default();
        Report {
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

    /// Records how the action at `at` went.
    pub fn conclude(&mut self, at: usize, event: impl FnOnce(Arc<Action>) -> Event) {
        let event = event(self.schedule.actions[at].clone());
        self.schedule.status[at] = match &event {
            Event::Skipped { why, .. } => Status::Skipped(why.clone()),
            _ => Status::Done,
        };
        self.schedule.is_due(at);
        self.journal.events.push(event);
    }

    pub fn skip(&mut self, at: usize, why: Skip) {
        self.conclude(at, |action| Event::Skipped { action, why });
    }

    fn take_turns(&mut self) -> Result<(), Failure> {
        let (mut done, total) = (0, self.schedule.pending().count());
        (self.progress)(Progress::Advanced { done, total });
        for wave in self.schedule.waves() {
            let mut due = Vec::new();
            for at in wave {
                let was_pending = self.schedule.status[at] == Status::Pending;
                match (self.schedule.is_due(at), self.schedule.status[at].clone()) {
                    (true, _) => due.push(at),
                    (false, Status::Skipped(why)) if was_pending => {
                        self.skip(at, why);
                        done += 1;
                    }
                    _ => {}
                }
            }
            let mut rest = &due[..];
            while let Some(&first) = rest.first() {
                let batch = rest.split_off(..self.batch_length(rest)).unwrap_or_default();
                let branch = project::branch(self.ports.tree, self.root);
                let outcome = match &self.schedule.actions[first].clone().change {
                    Change::Command(command) => self.run_command(first, command),
                    Change::Git(git) => self.change_repository(first, git),
                    Change::Tool { mcp: Some(tool), input, .. } => {
                        self.call_tool(first, tool, input)
                    }
                    _ => self.change_files(batch),
                };
                self.note_switch(branch);
                outcome?;
                self.journal.flush(self.ports.tree)?;
                done += batch.len();
                (self.progress)(Progress::Advanced { done, total });
            }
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
        super::command::drop_needless_copies(tree, &self.journal)?;
        let how = if failure.is_some() { Ending::Failed } else { Ending::Finished };
        self.journal.events.push(Event::End { time: (self.ports.now)(), how });
        self.journal.commit(tree)
    }
}
