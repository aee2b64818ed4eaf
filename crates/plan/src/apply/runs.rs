//! A project's runs so far.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::Refusal;
use crate::action::{Action, ActionId, Change};
use crate::format::ReadError;
use crate::journal::{Ending, Event, Journal, RunFolder, RunId, make_private_folders};
use crate::state::Project;
use crate::tree::{Tree, TreeMut};

/// The journals of `project`, newest first. Each is read when it is reached.
pub fn journals<'t>(
    tree: &'t dyn Tree,
    project: &Project,
) -> Result<impl Iterator<Item = Result<Journal, ReadError>> + use<'t>, ReadError> {
    let folders = RunFolder::all(tree, &project.store)?.into_iter().rev();
    Ok(folders.filter_map(|folder| Journal::read(tree, &folder).transpose()))
}

/// The project's last run, if it was cut off or stopped at a failure.
pub fn unfinished(tree: &dyn Tree, project: &Project) -> Result<Option<Journal>, ReadError> {
    let last = journals(tree, project)?.next().transpose()?;
    Ok(last.filter(|journal| journal.standing().ending != Some(Ending::Finished)))
}

/// Keeps any other run out of the project whose store this is, until it is dropped.
pub(super) fn lock(tree: &dyn TreeMut, store: &Path) -> Result<Box<dyn Any>, Refusal> {
    make_private_folders(tree, store)?;
    tree.try_lock(&store.join("lock"))?.ok_or(Refusal::Busy)
}

pub(super) fn next_folder(tree: &dyn Tree, project: &Project) -> Result<RunFolder, Refusal> {
    let last = RunFolder::all(tree, &project.store)?.pop();
    Ok(RunFolder::new(&project.store, last.map_or(0, |folder| folder.id) + 1))
}

/// What the runs so far have made of one plan.
#[derive(Default)]
pub(super) struct Past {
    /// Carried out, and not taken back since.
    pub done: BTreeSet<ActionId>,
    /// Commands and tool calls that began and have no recorded end, or whose apply was undone.
    pub may_have_run: BTreeSet<ActionId>,
    /// What its commands changed and switched, in order.
    pub side_effects: Vec<Event>,
}

impl Past {
    pub fn of_plan(tree: &dyn Tree, project: &Project, plan: &str) -> Result<Self, ReadError> {
        let mut past = Self::default();
        // For each action that is done, the run that did it and whether an undo takes it back.
        let mut done: HashMap<ActionId, (RunId, bool)> = HashMap::new();
        for folder in RunFolder::all(tree, &project.store)? {
            if Journal::read_header(tree, &folder)?.is_none_or(|header| header.plan != plan) {
                continue;
            }
            let Some(journal) = Journal::read(tree, &folder)? else { continue };
            if let Some(undone) = journal.header.undoes {
                let steps = journal.events.iter().filter_map(Event::concluded);
                let taken_back: BTreeSet<_> = steps.map(|step| step.call).collect();
                // An undo may have taken back part of what a command did. Only the user knows
                // whether it should run again.
                done.retain(|id, (run, is_undoable)| {
                    past.may_have_run.extend((*run == undone && !*is_undoable).then_some(id));
                    *run != undone || (*is_undoable && !taken_back.contains(id))
                });
                continue;
            }
            for event in journal.events {
                match &event {
                    Event::Begin(action) if !is_undoable(action) => {
                        _ = past.may_have_run.insert(action.id)
                    }
                    Event::Failed { action, .. } => _ = past.may_have_run.remove(&action.id),
                    Event::Done(action) | Event::Found(action) => {
                        past.may_have_run.remove(&action.id);
                        done.insert(action.id, (folder.id, is_undoable(action)));
                    }
                    Event::Changed(_) | Event::Switched { .. } => past.side_effects.push(event),
                    _ => {}
                }
            }
        }
        past.done = done.into_keys().collect();
        Ok(past)
    }
}

/// Whether an undo can take all of `action` back. If not, it must never run twice unasked.
pub(super) fn is_undoable(action: &Action) -> bool {
    !matches!(action.change, Change::Command(_) | Change::Tool { .. })
}
