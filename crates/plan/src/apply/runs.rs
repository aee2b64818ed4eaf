//! A project's runs so far.

use super::{Refusal, locks};
use crate::format::ReadError;
use crate::journal::{Ending, Journal, RunFolder};
use crate::state::Project;
use crate::tree::Tree;

/// The journals of `project`, newest first. Each is read when it is reached.
pub fn journals<'t>(
    tree: &'t dyn Tree,
    project: &Project,
) -> Result<impl Iterator<Item = Result<Journal, ReadError>> + use<'t>, ReadError> {
    let folders = RunFolder::all(tree, &project.store)?.into_iter().rev();
    Ok(folders.filter_map(|folder| Journal::read(tree, &folder).transpose()))
}

/// The project's runs that are at work or were cut off, and its last one if that stopped at a
/// failure. The newest is first.
pub fn unfinished(tree: &dyn Tree, project: &Project) -> Result<Vec<Journal>, ReadError> {
    let last = journals(tree, project)?.next().transpose()?;
    let mut earlier = locks::overlapping(tree, &project.store)?;
    earlier.retain(|id| last.as_ref().is_some_and(|last| last.header.run != *id));
    let mut runs = Vec::from_iter(last.filter(|it| it.standing().ending != Some(Ending::Finished)));
    for id in earlier {
        let journal = Journal::read(tree, &RunFolder::new(&project.store, id))?;
        runs.extend(journal.filter(|it| it.standing().ending.is_none()));
    }
    Ok(runs)
}

pub(super) fn next_folder(tree: &dyn Tree, project: &Project) -> Result<RunFolder, Refusal> {
    let last = RunFolder::all(tree, &project.store)?.pop();
    Ok(RunFolder::new(&project.store, last.map_or(0, |folder| folder.id) + 1))
}
