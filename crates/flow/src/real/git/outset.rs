//! The repository as it was before a flow touched it. A plan's own `git` actions and commands move
//! `HEAD` and the index, and after them a person's work could no longer be told from the agent's.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use dryrun_plan::tree::{Disk, TreeMut};
use dryrun_plan::{Project, Target, project};
use serde::{Deserialize, Serialize};

use super::Repository;
use crate::real::file;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::real) struct Outset {
    /// What `HEAD` named when the run began, or when it left off after an apply.
    pub branch: Option<String>,
    /// Its commit before the first apply.
    pub(super) head: Option<String>,
    /// The paths that a person had staged by then or before a resume, from the work tree's top.
    pub(super) staged: BTreeSet<Target>,
}

impl Outset {
    pub fn take(repository: &Repository) -> io::Result<Self> {
        let (head, staged) = (repository.head(), repository.staged()?);
        let committed = repository.entries_of(head.as_deref())?;
        let paths = staged.keys().chain(committed.keys());
        let differing = paths.filter(|path| staged.get(*path) != committed.get(*path));
        let staged = differing.map(|path| Target::new(&repository.top, path)).collect();
        Ok(Self { branch: project::branch(&Disk, repository.root), head, staged })
    }

    /// Takes whatever is staged `now` for a person's too.
    pub fn with_staged(mut self, now: Self) -> Self {
        self.staged.extend(now.staged);
        self
    }

    /// The one that was saved for the run of `plan`.
    pub fn load(project: &Project, plan: &str) -> io::Result<Option<Self>> {
        match std::fs::read(Self::path(project, plan)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => Ok(Some(serde_json::from_slice(&text?)?)),
        }
    }

    pub fn save(&self, project: &Project, plan: &str) -> io::Result<()> {
        let (folder, path) = (file::make_folder(project)?, Self::path(project, plan));
        let new = path.with_added_extension("new");
        Disk.remove_if_there(&new)?;
        Disk.write_new(&new, &serde_json::to_vec(self)?)?;
        Disk.sync(std::slice::from_ref(&new))?;
        Disk.rename_over(&new, &path)?;
        Disk.sync(&[folder])
    }

    pub(super) fn was_staged(&self, top: &Path, path: &Path) -> bool {
        self.staged.contains(&Target::new(top, path))
    }

    fn path(project: &Project, plan: &str) -> PathBuf {
        file::folder(project).join(format!("{plan}.outset"))
    }
}
