//! The repository as it was before a flow touched it. A plan's own `git` actions and commands move
//! `HEAD` and the index, and after them a person's work could no longer be told from the agent's.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use dryrun_plan::tree::{Disk, write_atomically};
use dryrun_plan::{Project, Target, project};
use serde::{Deserialize, Serialize};

use super::Repository;
use crate::real::file;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::real) struct GitBaseline {
    /// What `HEAD` named when the run began, or when it left off after an apply.
    pub branch: Option<String>,
    /// Its commit before the first apply.
    pub(super) head: Option<String>,
    /// The paths that a person had staged by then or before a resume, from the work tree's top.
    pub(super) staged: BTreeSet<Target>,
    /// The paths that had a person's uncommitted work before the first apply.
    #[serde(default)]
    pub(super) uncommitted: BTreeSet<Target>,
    /// Its commit when the run last left off.
    left_at: Option<String>,
    /// The paths that a person has committed between then and a resume.
    committed_since: BTreeSet<Target>,
}

impl GitBaseline {
    pub fn take(repository: &Repository) -> io::Result<Self> {
        let head = repository.head();
        let staged = repository.differing(["diff-index", "--cached"], &[head.as_deref()])?;
        Ok(Self {
            branch: project::branch(&Disk, repository.root),
            head,
            uncommitted: staged.iter().cloned().chain(repository.unstaged()?).collect(),
            staged,
            ..Self::default()
        })
    }

    /// Takes whatever is staged `now`, or was committed since the run left off, for a person's too.
    pub fn resumed(mut self, now: Self, repository: &Repository) -> io::Result<Self> {
        if self.left_at.is_some() && self.left_at != now.head {
            let commits = [self.left_at.as_deref(), now.head.as_deref()];
            self.committed_since.extend(repository.differing(["diff-tree", "-r"], &commits)?);
        }
        self.staged.extend(now.staged);
        Ok(Self { left_at: None, ..self })
    }

    /// Notes where a run leaves off. The plan itself may have committed, or switched branches.
    pub fn left_off(self, repository: &Repository) -> Self {
        Self { branch: project::branch(&Disk, repository.root), left_at: repository.head(), ..self }
    }

    /// The one that was saved for the run of `plan`.
    pub fn load(project: &Project, plan: &str) -> io::Result<Option<Self>> {
        match std::fs::read(Self::path(project, plan)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => Ok(Some(serde_json::from_slice(&text?)?)),
        }
    }

    pub fn save(&self, project: &Project, plan: &str) -> io::Result<()> {
        file::make_folder(project)?;
        write_atomically(&Self::path(project, plan), &serde_json::to_vec(self)?, 0o600)
    }

    pub(super) fn was_staged(&self, top: &Path, path: &Path) -> bool {
        self.staged.contains(&Target::new(top, path))
    }

    pub(super) fn was_committed_since(&self, top: &Path, path: &Path) -> bool {
        self.committed_since.contains(&Target::new(top, path))
    }

    fn path(project: &Project, plan: &str) -> PathBuf {
        file::folder(project).join(format!("{plan}.outset"))
    }
}
