//! Bringing a plan up to date with its project.
//!
//! `remainder` takes out what is applied or rejected. `files` merges the rest with what a person has
//! saved since, and `repository` makes its commits again. Neither touches the project. `landing` uses
//! both to put one plan's work on top of another's.

mod bases;
mod commits;
mod files;
mod landing;
pub(crate) mod merge;
mod remainder;
mod repository;
mod save;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use landing::{Clash, Landing, land};
use remainder::Remainder;
pub use save::take_over;

use crate::action::{Action, ActionId, Change};
use crate::apply::{Past, Refusal, unfinished};
use crate::format::ReadError;
use crate::net::Contents;
use crate::plan::Plan;
use crate::record::lock;
use crate::review::{Choice, Decision, Review, ReviewFile};
use crate::staged::StageError;
use crate::state::Project;
use crate::target::Target;
use crate::time::Timestamp;
use crate::tree::Disk;

/// Why an action is stale whose file a person has changed during its rehearsal.
pub const CHANGED_MEANWHILE: &str = "it was changed outside the rehearsal meanwhile";
/// The same for a `git` action. The name of a ref comes before it.
pub const MOVED_MEANWHILE: &str = "has moved during the rehearsal";
/// How the cause of each conflict starts.
const CONFLICT: &str = "conflict: ";

/// A plan that is up to date.
#[derive(Debug)]
pub struct Refreshed {
    /// What is left to do. If that is nothing, its file is gone.
    pub plan: Plan,
    /// Its file. What is left of a sealed plan is a new one.
    pub path: PathBuf,
    /// Whether it differs from the plan before.
    pub is_changed: bool,
    /// How.
    pub summary: Summary,
    /// A copy of the plan before, if work was dropped that no sealed plan has.
    pub backup: Option<PathBuf>,
    /// The id that each action had.
    old_ids: Vec<ActionId>,
}

/// What a refresh has done. Each list has files, commands and commits by name.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Summary {
    /// What is out because it was rejected.
    pub rejected: Vec<String>,
    /// What is out because it builds on that, or on a command that has failed.
    pub fallen: Vec<String>,
    /// What is out because the project has it already.
    pub needless: Vec<String>,
    /// The files that now have both the plan's change and the person's.
    pub merged: Vec<String>,
    /// The commits that were made again.
    pub remade: Vec<String>,
    /// What could not be merged, old conflicts included.
    pub conflicts: Vec<Conflict>,
}

/// A change that stays stale.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Conflict {
    /// The file, or what a `git` action changes.
    pub subject: String,
    /// What stands against it.
    pub why: String,
    /// Whether the file has both versions between markers, so that an edit resolves it.
    pub is_marked: bool,
    /// Whether no earlier refresh has found it.
    pub is_new: bool,
}

/// A plan could not be refreshed, and is as it was.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A run has not ended, or the review is of another plan.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// What was left of the sealed plan is this one now.
    #[error("what was left of that plan has moved on to plan {0}")]
    Superseded(String),
    /// The plan, the project or its repository could not be read.
    #[error(transparent)]
    Unreadable(#[from] StageError),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.into())
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self::Unreadable(error.into())
    }
}

/// An action on its way into the new plan.
#[derive(Clone)]
struct Step {
    action: Arc<Action>,
    /// The reviewer's choice, with the first action of the change that it was made on.
    choice: Option<(Choice, ActionId)>,
    /// Whether it does anything else than what the reviewer saw.
    is_changed: bool,
}

impl Step {
    fn change_to(&mut self, change: Change) {
        if self.action.change != change {
            (Arc::make_mut(&mut self.action).change, self.is_changed) = (change, true);
        }
    }

    fn set_stale(&mut self, why: Option<&str>) {
        if self.action.stale.as_deref() != why {
            (Arc::make_mut(&mut self.action).stale, self.is_changed) = (why.map(Into::into), true);
        }
    }
}

/// Whether a refresh may make a stale `action` one that can be applied.
pub fn may_mend(action: &Action) -> bool {
    let is_passing = |why: &str| why == CHANGED_MEANWHILE || why.ends_with(MOVED_MEANWHILE);
    let can_merge = match &action.change {
        Change::Git(git) => git.other.is_none(),
        change => change.is_file_action() && action.group.is_none(),
    };
    can_merge && action.stale.as_deref().is_none_or(is_passing)
}

/// Whether a refresh has left `action` as a conflict.
pub fn is_conflict(action: &Action) -> bool {
    action.stale.as_ref().is_some_and(|why| why.starts_with(CONFLICT))
}

/// Brings the plan at `path` and its review up to date with `project`.
pub fn refresh(project: &Project, path: &Path) -> Result<Refreshed, Error> {
    // A held agent may be adding to it.
    let _lock = lock::existing(path, lock::TO_WRITE)?;
    let old = Plan::load(path)?;
    if let Some(run) = unfinished(&Disk, project)?.iter().find(|it| it.standing().ending.is_none())
    {
        let (run, is_undo) = (run.header.run, run.header.undoes.is_some());
        return Err(Refusal::Interrupted { run, is_undo }.into());
    }
    let past = Past::of_plan(&Disk, project, &old, Some(path))?;
    if let Some(next) = past.successor {
        return Err(Error::Superseded(next.plan));
    }
    let review = ReviewFile::beside(path).load()?.unwrap_or_default();
    if !review.fits(&old) {
        return Err(Refusal::OtherReview.into());
    }

    let (steps, summary) = work_out(project, &old, &review, &past)?;
    let is_same = |(step, action): (&Step, _)| Arc::ptr_eq(&step.action, action);
    let is_changed = steps.len() != old.actions.len()
        || !steps.iter().zip(&old.actions).all(is_same)
        || !old.applied_as.is_empty();
    let mut refreshed =
        Refreshed { is_changed, summary, ..Refreshed::unchanged(old.clone(), path) };
    if is_changed {
        refreshed.take_in(&steps, &old);
        let decisions = refreshed.decisions(&steps, &review);
        save::save(project, &old, &review, &mut refreshed, decisions)?;
    }
    Ok(refreshed)
}

fn work_out(
    project: &Project,
    plan: &Plan,
    review: &Review,
    past: &Past,
) -> Result<(Vec<Step>, Summary), Error> {
    let (root, originals) = (&project.root, project.originals(&plan.header.id));
    bases::fetch_from_git(root, plan, &past.done(), &originals);
    let mut contents = Contents::of_plan(plan, project, past, &Disk);

    let mut summary = Summary::default();
    let Remainder { steps, dropped, versions } =
        Remainder::of(plan, review, past, &contents, &mut summary);
    // Some hunks of a file come to a content that the plan did not have.
    let left = Vec::from_iter(steps.iter().map(|it| it.action.clone()));
    contents.add(&left);
    let (mut steps, conflicts) = files::rebase(root, steps, &contents, &originals, &mut summary)?;
    let changes = commits::FileChanges { versions, conflicts, moves: moves_in(&plan.actions) };
    repository::remake(root, &[], &mut steps, &dropped, changes, &mut summary)?;
    Ok((steps, summary))
}

fn moves_in(actions: &[Arc<Action>]) -> Vec<(Target, Target)> {
    let moves = actions.iter().filter_map(|action| match &action.change {
        Change::Move(it) => Some((it.from.clone(), it.to.clone())),
        _ => None,
    });
    moves.collect()
}

impl Refreshed {
    /// For a plan that was up to date.
    pub fn unchanged(plan: Plan, path: &Path) -> Self {
        let (old_ids, summary) =
            (plan.actions.iter().map(|it| it.id).collect(), Summary::default());
        Self { plan, path: path.into(), is_changed: false, summary, backup: None, old_ids }
    }

    /// The last of its actions that had an id of at most `old`, or 0.
    pub fn last_up_to(&self, old: ActionId) -> ActionId {
        let kept = self.old_ids.partition_point(|id| *id <= old);
        kept.checked_sub(1).map_or(0, |at| self.plan.actions[at].id)
    }

    fn take_in(&mut self, steps: &[Step], old: &Plan) {
        self.old_ids = steps.iter().map(|step| step.action.id).collect();
        let plan = &mut self.plan;
        plan.actions = steps.iter().map(|step| step.action.clone()).collect();
        plan.renumber(0);
        plan.applied_as.clear();
        plan.notes.retain(|note| !note.starts_with(Plan::NOTE_ON_STALE));
        // What was built from a rejected source must not look newer than that.
        if !self.summary.rejected.is_empty() && plan.actions.iter().any(|it| it.is_product()) {
            let kept =
                HashSet::<_>::from_iter(steps.iter().flat_map(|it| it.action.change.touched()));
            let sources = old.actions.iter().filter(|it| !it.is_ignored);
            let sources =
                sources.flat_map(|it| it.change.touched()).filter(|it| !kept.contains(it));
            plan.touched.extend(sources.map(|it| (it.clone(), Timestamp::now().nanoseconds())));
        }
    }

    /// The decisions that stand. While any action is left that `old` has seen, there is one at
    /// least, or apply would take what nobody has accepted.
    fn decisions(&self, steps: &[Step], old: &Review) -> Vec<Decision> {
        let changed = steps.iter().filter(|it| it.is_changed).filter_map(|it| Some(it.choice?.1));
        let changed = BTreeSet::from_iter(changed);
        let [mut accepted, mut kept] = [(); 2].map(|()| BTreeMap::<_, Vec<_>>::new());
        for (step, action) in steps.iter().zip(&self.plan.actions) {
            if let Some((choice, entry)) = step.choice.filter(|it| !changed.contains(&it.1)) {
                let entries = if choice == Choice::Keep { &mut kept } else { &mut accepted };
                entries.entry(entry).or_default().push(action.id);
            }
        }
        let through = self.last_up_to(old.through());
        let Some(digest) = self.plan.digests_through([through]).next().filter(|_| through > 0)
        else {
            return Vec::new();
        };
        let undecided = BTreeMap::from([(1, vec![1])]);
        let choices = [(Choice::Skip, undecided), (Choice::Accept, accepted), (Choice::Keep, kept)];
        let decision = |(choice, entries): (_, BTreeMap<_, _>)| Decision {
            choice,
            entries: entries.into_values().collect(),
            part: None,
            through,
            digest,
        };
        choices.into_iter().filter(|it| !it.1.is_empty()).map(decision).collect()
    }
}
