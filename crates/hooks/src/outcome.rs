//! What an apply or an undo did.

use std::collections::BTreeMap;

use dryrun_plan::apply::{Capturing, Report};
use dryrun_plan::journal::{RunId, Skip};
use dryrun_plan::{Action, ActionId};
use serde::Serialize;
use serde_json::Value;

/// What an apply or an undo did. Its ids are those of the plan's actions.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Its number in `dryrun log`. `None` if nothing was left to do.
    pub run: Option<RunId>,
    /// Whether all that was asked for is done.
    pub complete: bool,
    /// The actions that were carried out, or taken back.
    pub done: Vec<ActionId>,
    /// Those that were asked for and passed over.
    pub skipped: Vec<Skipped>,
    /// What stopped the run.
    pub failure: Option<Failure>,
    /// What each tool returned, and what each command printed.
    pub results: BTreeMap<ActionId, Value>,
    /// After an undo, the commands and tool calls whose effects beyond the project stay.
    pub not_undone: Vec<ActionId>,
}

/// An action that was passed over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// Which.
    pub id: ActionId,
    /// The reason, on one line.
    pub why: String,
}

/// What stopped a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// The action that failed, unless it was the journal.
    pub id: Option<ActionId>,
    /// The error, or the command's exit status.
    pub why: String,
}

impl Outcome {
    /// That of a run which had nothing to do.
    #[doc(hidden)]
    pub fn nothing_to_do() -> Self {
        Self { complete: true, ..Self::default() }
    }

    /// That of an apply whose commands `shell` has run.
    #[doc(hidden)]
    pub fn of_apply(report: &Report, shell: &Capturing) -> Self {
        let mut outcome = Self::new(report, |action| action.id);
        let started = outcome.done.iter().chain(outcome.failure.iter().flat_map(|it| &it.id));
        let printed = started.filter_map(|id| Some((*id, shell.output(*id)?.into())));
        let returned = report.answers.iter().map(|(action, it)| (action.id, it.clone()));
        outcome.results = printed.chain(returned).collect();
        outcome
    }

    /// That of an undo which cannot take back all of the actions `not_undone`.
    #[doc(hidden)]
    pub fn of_undo(report: &Report, not_undone: Vec<ActionId>) -> Self {
        let mut outcome = Self::new(report, |step| step.call);
        // An action can take several steps, and a folder that was made on the way is no action.
        let left = Vec::from_iter(outcome.skipped.iter().map(|it| it.id));
        outcome.done.retain(|id| *id != 0 && !left.contains(id) && !not_undone.contains(id));
        outcome.done.dedup();
        Self { complete: outcome.complete && not_undone.is_empty(), not_undone, ..outcome }
    }

    fn new(report: &Report, id: fn(&Action) -> ActionId) -> Self {
        let skipped = report.skipped.iter().filter(|(_, why)| *why != Skip::NotSelected);
        let failure = report.failure.as_ref();
        Self {
            run: Some(report.run.id),
            complete: report.is_complete(),
            done: report.done.iter().map(|action| id(action)).collect(),
            skipped: skipped
                .map(|(it, why)| Skipped { id: id(it), why: why.to_string() })
                .collect(),
            failure: failure
                .map(|it| Failure { id: it.action.as_deref().map(id), why: it.why.clone() }),
            ..Self::default()
        }
    }
}
