//! Which of the files that a plan changes git could bring back as they are.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Ports;
use crate::action::{Action, Effect};
use crate::fingerprint::Fingerprint;
use crate::project;
use crate::target::Target;

/// Git sets each pathspec against every file that it tracks. Past this many, it is asked about all.
const MAX_PATHSPECS: usize = 100;

/// It asks each file's own repository, once, and only when it is itself asked.
pub struct InGit<'a> {
    ports: Ports<'a>,
    root: &'a Path,
    actions: &'a [Arc<Action>],
    /// The work tree of each folder that was asked about.
    work_trees: HashMap<PathBuf, Option<PathBuf>>,
    /// The committed files of each of those.
    committed: HashMap<PathBuf, HashSet<PathBuf>>,
}

impl<'a> InGit<'a> {
    /// For the files that `actions` change in the project at `root`.
    pub fn new(ports: Ports<'a>, root: &'a Path, actions: &'a [Arc<Action>]) -> Self {
        Self { ports, root, actions, work_trees: HashMap::new(), committed: HashMap::new() }
    }

    /// Whether `target` is committed as it is, in a repository that stays. If git cannot say, it is not.
    pub fn has(&mut self, target: &Target) -> bool {
        let (path, tree) = (target.under(self.root), self.ports.tree);
        let folder = self.work_trees.entry(path.parent().unwrap_or(&path).into());
        let Some(top) = folder.or_insert_with_key(|it| project::work_tree(tree, it)).clone() else {
            return false;
        };
        if !self.committed.contains_key(&top) {
            self.committed.insert(top.clone(), self.ask(&top).unwrap_or_default());
        }
        self.committed[&top].contains(&path)
    }

    fn ask(&self, top: &Path) -> io::Result<HashSet<PathBuf>> {
        let repository = project::git_folder(self.ports.tree, top);
        let repository = repository.map(|it| Target::new(self.root, &it));
        let is_its_end =
            |it: Effect| Some(it.target) == repository.as_ref() && *it.after == Fingerprint::Absent;
        if self.effects().any(is_its_end) {
            return Ok(HashSet::new());
        }
        let pathspecs = self.pathspecs(top).unwrap_or_default();
        let only = Vec::from_iter(pathspecs.iter().map(String::as_str));
        let git = |it: &[&str]| self.ports.shell.git(top, &[it, &["--"], &only].concat(), b"");
        let path = |name| top.join(OsStr::from_bytes(name));
        // Any other tag says that git was told not to look at it.
        let tracked = git(&["ls-files", "-z", "-v"])?;
        let tracked = tracked.split(|byte| *byte == 0).filter_map(|it| it.strip_prefix(b"H "));
        let mut files = HashSet::from_iter(tracked.map(path));
        // `ls-files --modified` would look at each file, whatever the pathspecs say.
        let changed =
            git(&["status", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules"])?;
        for name in changed.split(|byte| *byte == 0).filter_map(|it| it.get("XY ".len()..)) {
            files.remove(&path(name));
        }
        Ok(files)
    }

    /// What spares git a look at the rest of the work tree at `top`, if anything can.
    fn pathspecs(&self, top: &Path) -> Option<BTreeSet<String>> {
        let mut pathspecs = BTreeSet::new();
        for effect in self.effects().filter(|it| it.before.files() > 0) {
            if let Ok(inside) = effect.target.under(self.root).strip_prefix(top) {
                pathspecs.insert(format!(":(literal){}", inside.to_str()?));
            }
            if pathspecs.len() > MAX_PATHSPECS {
                return None;
            }
        }
        Some(pathspecs)
    }

    fn effects(&self) -> impl Iterator<Item = Effect<'a>> {
        self.actions.iter().flat_map(|it| it.change.effects())
    }
}
