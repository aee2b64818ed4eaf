//! A project's runs so far.

use std::any::Any;
use std::path::Path;

use super::Refusal;
use crate::format::ReadError;
use crate::journal::{Ending, Journal, RunFolder, make_private_folders};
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
