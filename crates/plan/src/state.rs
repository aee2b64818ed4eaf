//! The state folder: each project's plans, journals and holdings.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::fingerprint::Hash;
use crate::format::ReadError;
use crate::project;
use crate::record::{self, Overview};
use crate::tree::{Disk, failed_to};

/// The folder, outside any project, where dryrun keeps everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State(PathBuf);

/// A checkout and its part of the state folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// The checkout, with no link in its path.
    pub root: PathBuf,
    /// Where its plans and journals are.
    pub store: PathBuf,
}

impl State {
    /// The state folder at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The project whose root is `root`.
    pub fn project(&self, root: &Path) -> Project {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
        let hash = Hash::of(root.as_os_str().as_encoded_bytes()).short(16);
        Project { root: root.to_owned(), store: self.projects().join(format!("{name}-{hash}")) }
    }

    /// The project that holds `folder`: the nearest root above it, or the nearest folder that an
    /// agent has worked in. Failing both, `folder` itself.
    pub fn project_at(&self, folder: &Path) -> Project {
        let mut above = folder.ancestors().map(|root| self.project(root));
        let found = above.find(|p| project::is_root(&Disk, &p.root) || p.is_known());
        found.unwrap_or_else(|| self.project(folder))
    }

    /// The folder that holds every project's store.
    pub fn projects(&self) -> PathBuf {
        self.0.join("projects")
    }
}

impl Project {
    /// Whether anything was ever held or applied here.
    pub fn is_known(&self) -> bool {
        self.store.is_dir()
    }

    /// Where the automatic plan with this id is.
    pub fn plan_path(&self, id: &str) -> PathBuf {
        self.plans_folder().join(format!("{id}.jsonl"))
    }

    /// The automatic plans, those written to most recently first, and the errors of any that
    /// cannot be read.
    pub fn plans(&self) -> io::Result<(Vec<Overview>, Vec<ReadError>)> {
        let folder = self.plans_folder();
        let (mut plans, mut damaged) = (Vec::new(), Vec::new());
        if !folder.is_dir() {
            return Ok((plans, damaged));
        }
        for entry in fs::read_dir(&folder).map_err(failed_to("list", &folder))? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "jsonl") {
                match record::overview(&path) {
                    Ok(plan) => plans.push(plan),
                    Err(ReadError::Empty(_)) => {}
                    Err(error) => damaged.push(error),
                }
            }
        }
        plans.sort_by_key(|plan| std::cmp::Reverse((plan.updated, plan.header.created)));
        Ok((plans, damaged))
    }

    pub(crate) fn plans_folder(&self) -> PathBuf {
        self.store.join("plans")
    }

    /// The file that names a conversation's open plan.
    pub(crate) fn pointer(&self, conversation: &str) -> PathBuf {
        self.store.join("conversations").join(Hash::of(conversation.as_bytes()).short(32))
    }
}
