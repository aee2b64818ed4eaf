//! Which run may change a project's files.
//!
//! One run has the project's lock at a time. A tool call touches no file and may be slow, so a run
//! gives that lock up for it. From then on a lock of its own shows that it was not cut off.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use super::Refusal;
use crate::journal::{RunId, make_private_folders};
use crate::tree::{Tree, TreeMut};

const RETRY_EVERY: Duration = Duration::from_millis(2);

/// What one run has locked.
pub(super) struct Locks<'a> {
    tree: &'a dyn TreeMut,
    store: &'a Path,
    project: Option<Box<dyn Any>>,
    own: Option<Box<dyn Any>>,
}

impl<'a> Locks<'a> {
    /// Keeps any other run out of the project whose store this is.
    pub fn take(tree: &'a dyn TreeMut, store: &'a Path) -> Result<Self, Refusal> {
        make_private_folders(tree, store)?;
        let project = tree.try_lock(&store.join("lock"))?.ok_or(Refusal::Busy)?;
        Ok(Self { tree, store, project: Some(project), own: None })
    }

    /// Lets other runs work while this one, numbered `run`, calls a tool.
    pub fn let_others_in(&mut self, run: RunId) -> io::Result<()> {
        if self.own.is_none() {
            make_private_folders(self.tree, &folder(self.store))?;
            self.own = Some(self.wait_for(&self.path_of(run))?);
            // After a power cut, only this file leads to a run that is not the last.
            self.tree.sync(&[folder(self.store), self.store.into()])?;
        }
        self.project = None;
        Ok(())
    }

    /// Waits until this run has the project to itself again.
    pub fn keep_others_out(&mut self) -> io::Result<()> {
        if self.project.is_none() {
            self.project = Some(self.wait_for(&self.store.join("lock"))?);
        }
        Ok(())
    }

    /// Whether `run` has let others in, and has not ended.
    pub fn overlaps(&self, run: RunId) -> io::Result<bool> {
        Ok(self.tree.metadata(&self.path_of(run))?.is_some())
    }

    /// Whether another process or thread is carrying `run` out.
    pub fn is_at_work(&self, run: RunId) -> io::Result<bool> {
        Ok(self.overlaps(run)? && self.tree.try_lock(&self.path_of(run))?.is_none())
    }

    /// Removes the lock of `run`, whose end is in its journal. One that stays does no harm.
    pub fn forget(&self, run: RunId) {
        if let Ok(true) = self.overlaps(run) {
            let _ = self.tree.remove_file(&self.path_of(run));
        }
    }

    fn path_of(&self, run: RunId) -> PathBuf {
        folder(self.store).join(run.to_string())
    }

    fn wait_for(&self, path: &Path) -> io::Result<Box<dyn Any>> {
        loop {
            match self.tree.try_lock(path)? {
                Some(lock) => return Ok(lock),
                None => thread::sleep(RETRY_EVERY),
            }
        }
    }
}

/// The runs in `store` that have let others in and may not have ended, newest first.
pub(super) fn overlapping(tree: &dyn Tree, store: &Path) -> io::Result<Vec<RunId>> {
    let folder = folder(store);
    let names = if tree.metadata(&folder)?.is_some() { tree.list(&folder)? } else { Vec::new() };
    let mut runs: Vec<RunId> = names.iter().filter_map(|it| it.to_str()?.parse().ok()).collect();
    runs.sort_unstable_by(|a, b| b.cmp(a));
    Ok(runs)
}

fn folder(store: &Path) -> PathBuf {
    store.join("calling")
}
