//! The resume point of a journal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Ending, Event};
use crate::action::{Action, ActionId};

/// Where a run stands after some of its events. Working it out touches nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing<'a> {
    /// The actions that need not be carried out again.
    pub done: BTreeSet<ActionId>,
    /// The actions that began and have no recorded end.
    ///
    /// The tree tells whether a file action happened. Nothing tells that of a command.
    pub in_doubt: BTreeMap<ActionId, &'a Arc<Action>>,
    /// The actions for which nothing is held, each with the one that first wrote its file.
    pub again: BTreeMap<ActionId, ActionId>,
    /// How the run stopped, unless it is under way or was cut off.
    pub ending: Option<Ending>,
    /// Whether anything may have been changed.
    pub has_effects: bool,
    /// Whether the holding area was emptied.
    pub is_cleared: bool,
}

impl<'a> Standing<'a> {
    /// Finds the resume point after `events`, which may be any prefix of a journal's.
    pub fn after(events: &'a [Event]) -> Self {
        let mut standing = Self::default();
        for event in events {
            match event {
                Event::Begin(action) => {
                    standing.in_doubt.insert(action.id, action);
                    standing.has_effects |= !action.change.is_file_action();
                }
                Event::Done(action) | Event::Found(action) => {
                    standing.in_doubt.remove(&action.id);
                    standing.done.insert(action.id);
                    standing.has_effects |= matches!(event, Event::Done(_));
                }
                Event::Failed { action, .. } if !action.change.is_file_action() => {
                    standing.in_doubt.remove(&action.id);
                }
                Event::Again { action, first } => _ = standing.again.insert(*action, *first),
                Event::Dropped(id) => {
                    standing.in_doubt.remove(id);
                    standing.again.remove(id);
                }
                Event::Unsure(action) => {
                    standing.in_doubt.remove(&action.id);
                    standing.has_effects = true;
                }
                Event::Folder(_) => standing.has_effects = true,
                Event::Resumed(_) => standing.ending = None,
                Event::End { how, .. } => standing.ending = Some(*how),
                Event::Cleared(_) => standing.is_cleared = true,
                Event::Skipped { .. }
                | Event::Failed { .. }
                | Event::Repository { .. }
                | Event::Reversible(_)
                | Event::Saved { .. }
                | Event::Unsaved(_)
                | Event::Changed(_)
                | Event::Compared(_)
                | Event::Switched { .. } => {}
            }
        }
        standing.has_effects |= !standing.in_doubt.is_empty();
        standing
    }
}
