//! What to suggest after an apply that left something undone.
//!
//! People follow a hint as it is printed. So none lets a command, a commit or a tool call go ahead
//! without what comes before it, and none is given that would change nothing.

use std::collections::HashSet;
use std::sync::Arc;

use dryrun_shell::Landing;

use super::admission::commits;
use super::schedule::{Schedule, Status};
use crate::action::{Action, ActionId, Kind};
use crate::journal::Skip;
use crate::refresh;

/// A way to get further with a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WayOn {
    /// Take the run up again, once what made it fail is mended.
    Resume,
    /// Allow targets outside the project.
    AllowOutside,
    /// Merge the stale actions with what has changed.
    Refresh,
    /// Run this command or tool call again.
    Rerun(ActionId),
    /// Find out whether this change to the outside was made, and then go on without it or make it again.
    FindOut(ActionId),
    /// Go on without `base`, with the file actions that build on it. `first` is one of those.
    Without {
        /// What is not carried out.
        base: ActionId,
        /// What is then.
        first: ActionId,
    },
}

impl Schedule {
    /// `failure` has the position of the action that stopped the run, if one did, and whether that
    /// may have taken effect all the same.
    pub fn ways_on(&self, failure: Option<Option<(usize, bool)>>) -> Vec<WayOn> {
        let first_skipped = |wanted: fn(&Skip) -> bool| {
            self.status.iter().position(|it| matches!(it, Status::Skipped(why) if wanted(why)))
        };
        let in_doubt = |at: usize| match &*self.actions[at] {
            action if outlasts_an_undo(action) => WayOn::FindOut(action.id),
            action => WayOn::Rerun(action.id),
        };
        match failure {
            Some(Some((at, true))) => vec![in_doubt(at)],
            Some(failed) => [WayOn::Resume]
                .into_iter()
                .chain(failed.and_then(|(at, _)| self.without(at)))
                .collect(),
            None => {
                let outside = first_skipped(|why| matches!(why, Skip::Outside(_)))
                    .map(|_| WayOn::AllowOutside);
                let rerun = first_skipped(|why| *why == Skip::MayHaveRun).map(in_doubt);
                let base = self.skipped().find_map(|(_, why)| {
                    if let Skip::BuildsOn(id) = why { Some(*id) } else { None }
                });
                let base =
                    base.and_then(|id| self.actions.binary_search_by_key(&id, |it| it.id).ok());
                let can_merge = |(action, why): (&Arc<Action>, &Skip)| {
                    // A held agent resolves a conflict with an edit that builds on it.
                    let may_be_resolved = || {
                        let is_edit = |(later, why): (&Arc<Action>, &Skip)| {
                            *why == Skip::BuildsOn(action.id) && later.change.is_file_action()
                        };
                        refresh::is_conflict(action) && self.skipped().any(is_edit)
                    };
                    matches!(why, Skip::Stale(_))
                        && (refresh::may_mend(action) || may_be_resolved())
                };
                let refresh = self.skipped().any(can_merge).then_some(WayOn::Refresh);
                [refresh, outside, rerun, base.and_then(|at| self.without(at))]
                    .into_iter()
                    .flatten()
                    .collect()
            }
        }
    }

    /// To go on without the action at `base`, if only file actions are left, and one needs nothing else.
    fn without(&self, base: usize) -> Option<WayOn> {
        let left = || {
            let all = self.actions.iter().zip(&self.status).enumerate();
            all.filter(|(at, (_, status))| {
                *at != base && !matches!(status, Status::Done | Status::Settled)
            })
            .map(|it| it.1)
        };
        let base = &self.actions[base];
        // It may have the only copy of what a loss takes away.
        if left().any(|(action, _)| !action.change.is_file_action() || action.is_loss)
            || base.change.kind() == Kind::Git
        {
            return None;
        }
        let waits = |status: &Status| {
            *status == Status::Pending || *status == Status::Skipped(Skip::BuildsOn(base.id))
        };
        let blocked = left().filter(|(_, status)| !waits(status)).map(|it| it.0).chain([base]);
        let blocked = Vec::from_iter(blocked.flat_map(|action| action.change.touched()));
        let above = HashSet::<_>::from_iter(blocked.iter().flat_map(|it| it.ancestors()));
        let blocked = HashSet::<_>::from_iter(blocked);
        let is_free = |action: &Arc<Action>| {
            let mut paths = action.change.touched().chain(action.change.sources());
            action.group.is_none()
                && !paths.any(|it| {
                    blocked.contains(it)
                        || above.contains(it)
                        || it.ancestors().any(|it| blocked.contains(&it))
                })
        };
        let (first, _) = left().find(|(_, status)| waits(status))?;
        is_free(first).then_some(WayOn::Without { base: base.id, first: first.id })
    }
}

/// Whether `action` changes the outside, and makes no commit that what follows would lack.
fn outlasts_an_undo(action: &Action) -> bool {
    let Some(command) = action.change.command() else { return true };
    let landing = dryrun_shell::judge(&command.text, &Default::default()).landing;
    landing == Some(Landing::Outside) && !commits(action)
}
