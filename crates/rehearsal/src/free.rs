//! Removing a view. Its folder also has the only copy of the content that is kept beside its plan.

use std::io;
use std::path::{Path, PathBuf};

use dryrun_plan::apply::Past;
use dryrun_plan::tree::{Disk, FileType, Tree, TreeMut};
use dryrun_plan::{Plan, Project};

use crate::Error;
use crate::session::{BLOBS, RECORD, Record, lock};

/// Frees the view of `applied`. Stored content stays while an action that needs it is left to do.
pub fn free_after_apply(project: &Project, applied: &Plan) -> Result<(), Error> {
    let id = &applied.header.id;
    if !project.view_folder(id).is_dir() {
        return Ok(());
    }
    let own = own_plan(project, id).map(|(_, plan)| plan);
    // What was applied is a copy, and the plan itself goes on.
    if own.as_ref().is_some_and(|plan| plan.sealed.is_none()) {
        return Ok(());
    }
    let needs_content = || {
        let plan = own.as_ref().unwrap_or(applied);
        let done =
            Past::of_plan(&Disk, project, plan, None).map(|past| past.done()).unwrap_or_default();
        let left = plan.actions.iter().filter(|action| !done.contains(&action.id));
        left.filter_map(|action| action.change.copied())
            .any(|it| it.as_path().parent().is_some_and(|it| it.ends_with(BLOBS)))
    };
    if project.view_folder(id).join(BLOBS).exists() && needs_content() {
        while_locked(project, id, |folder| remove_all_but(folder, &[BLOBS, RECORD]))
    } else {
        while_locked(project, id, dryrun_view::remove_store)
    }
}

/// Frees the view of the plan `id`, whose file at `path` is about to go, unless that is a copy.
pub fn free_before_discard(project: &Project, id: &str, path: &Path) -> Result<(), Error> {
    match own_plan(project, id) {
        Some((own, _)) if own.canonicalize()? != path.canonicalize()? => Ok(()),
        _ => while_locked(project, id, dryrun_view::remove_store),
    }
}

/// Removes the view of the plan `id` but not its stored content, so that it can be made again.
pub fn reset(project: &Project, id: &str) -> Result<(), Error> {
    while_locked(project, id, |folder| {
        // Without its record, what is left is not taken for a view.
        Disk.remove_if_there(&folder.join(RECORD))?;
        remove_all_but(folder, &[BLOBS])
    })
}

pub(crate) fn remove_all_but(folder: &Path, kept: &[&str]) -> io::Result<()> {
    for name in Disk.list(folder)?.iter().filter(|name| kept.iter().all(|it| name != it)) {
        match folder.join(name) {
            path if Disk.file_type(&path)? == Some(FileType::Folder) => {
                dryrun_view::remove_store(&path)?;
            }
            path => Disk.remove_file(&path)?,
        }
    }
    Ok(())
}

/// The plan file that the rehearsal wrote, if it is still where it was.
fn own_plan(project: &Project, id: &str) -> Option<(PathBuf, Plan)> {
    let record = Disk.read(&project.view_folder(id).join(RECORD)).ok();
    let record = record.and_then(|text| serde_json::from_slice::<Record>(&text).ok());
    let path = record.map_or_else(|| project.plan_path(id), |it| it.plan.as_path().into());
    let plan = Plan::load(&path).ok().filter(|plan| plan.header.id == id)?;
    Some((path, plan))
}

fn while_locked(
    project: &Project,
    id: &str,
    remove: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<(), Error> {
    let folder = project.view_folder(id);
    if folder.is_dir() {
        let _lock = lock(&folder)?.ok_or_else(|| Error::Running(id.into()))?;
        remove(&folder)?;
    }
    Ok(())
}
