//! Putting a refreshed plan in the place of the old one, or after it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::{Error, Refreshed};
use crate::action::{Change, Put};
use crate::content::Content;
use crate::export::Export;
use crate::journal::make_private_folders;
use crate::plan::Plan;
use crate::record;
use crate::review::{Decision, Review, ReviewFile};
use crate::state::Project;
use crate::successor::Successor;
use crate::target::Target;
use crate::tree::{Disk, TreeMut};

pub(super) fn save(
    project: &Project,
    old: &Plan,
    old_review: &Review,
    new: &mut Refreshed,
    mut decisions: Vec<Decision>,
) -> Result<(), Error> {
    let old_path = new.path.clone();
    let taken_over = old.actions.iter().filter(|it| !it.is_undoable()).map(|it| it.id);
    let actions =
        BTreeSet::from_iter(taken_over.filter(|id| new.old_ids.binary_search(id).is_ok()));
    let is_another = old.sealed.is_some() || Export::find(&Disk, &old_path).is_some();
    let mut moves = Vec::new();
    if is_another {
        new.plan = new.plan.copy();
        new.path = project.plan_path(&new.plan.header.id);
        moves = take_over_content(project, &old.header.id, project, &mut new.plan);
        for decision in &mut decisions {
            decision.digest =
                new.plan.digests_through([decision.through]).last().unwrap_or(decision.digest);
        }
    } else if old.applied_as.is_empty() && new.has_dropped_work() {
        new.backup = Some(back_up(project, old, old_review)?);
    }

    let (id, is_empty) = (&new.plan.header.id, new.plan.actions.is_empty());
    let successor = Successor { plan: id.clone(), actions };
    for copy in &old.applied_as {
        successor.save(&project.plan_path(copy))?;
    }
    // Cut off in between, the review does not fit the plan, and apply refuses both.
    if !decisions.is_empty() {
        ReviewFile::beside(&new.path).replace(&decisions)?;
    }
    if !is_empty {
        record::replace(&new.path, &new.plan)?;
        project.originals(id).keep(&project.root, &new.plan.actions);
    } else if !is_another {
        record::remove(&new.path)?;
        project.originals(id).remove();
    }
    if decisions.is_empty() {
        ReviewFile::beside(&new.path).remove()?;
    }
    if is_another {
        project.news().share(&old.header.id, id);
    }
    if is_another && !is_empty {
        successor.save(&old_path)?;
        project.lead_on(&old.header.id, id)?;
        make_moves(&moves)?;
    }
    Ok(())
}

/// Gives `project` what is kept beside `copy`, which is the plan of the same id in the store of
/// `branch`. It can be cut off and done again.
pub fn take_over(project: &Project, branch: &Project, copy: &mut Plan) -> io::Result<()> {
    let id = copy.header.id.clone();
    project.originals(&id).take_from(&branch.originals(&id));
    let moves = take_over_content(branch, &id, project, copy);
    if moves.is_empty() {
        return Ok(());
    }
    make_moves(&moves)?;
    Disk.sync(&[project.stored_content(&id), project.view_folder(&id)])?;
    record::replace(&branch.plan_path(&id), copy)
}

fn make_moves(moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    for (from, to) in moves.iter().filter(|it| is_there(&it.0)) {
        make_private_folders(&Disk, to.parent().unwrap_or(to))?;
        fs::rename(from, to)?;
    }
    Ok(())
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

impl Refreshed {
    fn has_dropped_work(&self) -> bool {
        !self.summary.rejected.is_empty() || self.summary.conflicts.iter().any(|it| it.is_new)
    }
}

/// It is no automatic plan, so that nothing takes it for one that is to be applied.
fn back_up(project: &Project, plan: &Plan, review: &Review) -> Result<PathBuf, Error> {
    let copy = plan.copy();
    let path = project.earlier_plan(&copy.header.id);
    record::replace(&path, &copy)?;
    ReviewFile::beside(&path).replace(review.decisions())?;
    Ok(path)
}

/// Gives what `owner` keeps beside the plan `old` a place beside `plan`, and returns the moves that takes.
fn take_over_content(
    owner: &Project,
    old: &str,
    project: &Project,
    plan: &mut Plan,
) -> Vec<(PathBuf, PathBuf)> {
    let (Ok(from), Ok(store)) =
        (owner.stored_content(old).canonicalize(), project.store.canonicalize())
    else {
        return Vec::new();
    };
    let to = Project { store, ..project.clone() }.stored_content(&plan.header.id);
    let mut moves = Vec::new();
    for action in &mut plan.actions {
        let source = action.change.copied().map(|it| it.under(&project.root));
        if let Some(source) = source
            && let Ok(name) = source.strip_prefix(&from)
            && (is_there(&source) || is_there(&to.join(name)))
            && let Change::Put(Put { content, .. }) = &mut Arc::make_mut(action).change
        {
            *content = Some(Content::Copy(Target::new(&project.root, &to.join(name))));
            moves.push((source.clone(), to.join(name)));
        }
    }
    moves
}
