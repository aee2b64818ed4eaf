//! Saying what was done in a submodule, another work tree or any other repository.
//!
//! Their changes are carried as files. A `git` action for each gives the reader its commits, and
//! ties those files to the rest of the call's git work.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use dryrun_plan::Target;
use dryrun_plan::git::objects::{exclusions, existing};
use dryrun_plan::git::{self, Git, OtherRepository, Repository, RunGit};
use dryrun_view::View;

use super::history::{NOT_FETCHED, differing, dropped, log, pack, written};
use super::{GitChange, is_checkout};
use crate::layout::Layout;

/// A repository that is copied or moved may have any number of commits.
const DESCRIBED_COMMITS: &str = "--max-count=100";

/// The other repositories as the plan has them so far, by the tops of their work trees.
#[derive(Default)]
pub(crate) struct OtherRepositories(HashMap<Target, Vec<Git>>);

impl OtherRepositories {
    /// Takes note that `change` is in the plan.
    pub fn note_recorded(&mut self, change: &Git) {
        if let Some(other) = &change.other {
            self.0.entry(other.top.clone()).or_default().push(Git { pack: None, ..change.clone() });
        }
    }

    /// What was done to the repository at `folder` since the last time.
    pub fn changes(
        &self,
        layout: &Layout,
        view: &dyn View,
        folder: &Path,
    ) -> io::Result<Option<GitChange>> {
        let (files, root) = (layout.files(), layout.root());
        let read =
            |name| files.source_of(&folder.join(name)).and_then(|it| fs::read_to_string(it).ok());
        let is_deleted = folder.ancestors().any(|it| files.source_of(it).is_none());
        if is_deleted || read("HEAD").is_none() {
            return Ok(None);
        }
        let top = work_tree_of(folder, read("gitdir"), read("config"));
        // A submodule need not be checked out.
        let work_tree = if files.source_of(&top).is_some() { &top } else { root };
        let in_view = |arguments: &[&str], input: &[u8]| {
            let mut command = view.command("git", work_tree, false)?;
            command.env("GIT_DIR", &*layout.site.path(folder));
            command.env("GIT_WORK_TREE", &*layout.site.path(work_tree));
            git::run(command, arguments, input)
                .map(|it| super::with_real_paths(layout, arguments, it))
        };
        let for_real = |arguments: &[&str], input: &[u8]| {
            let mut command = Command::new("git");
            command.current_dir(root).env("GIT_DIR", folder).env("GIT_WORK_TREE", root);
            git::run(command, arguments, input)
        };
        // What git does not take for a repository has no commits.
        if in_view(&["rev-parse", "--git-dir"], b"").is_err() {
            return Ok(None);
        }
        let is_linked = read("commondir").is_some();
        let shares_objects = is_linked
            && layout
                .git
                .as_ref()
                .is_some_and(|git| folder.starts_with(git.common.join("worktrees")));
        let other = OtherRepository { top: Target::new(root, &top), shares_objects };
        let now = Repository::read(&in_view)?;
        let mut so_far = Repository::read(&for_real).unwrap_or_default();
        for recorded in self.0.get(&other.top).into_iter().flatten() {
            so_far.update(recorded);
        }
        if is_linked {
            // Its branches are its main repository's, whose own action has their commits.
            so_far.refs.retain(|name, _| name == "HEAD");
            so_far.refs.extend(now.refs.clone().into_iter().filter(|(name, _)| name != "HEAD"));
            so_far.stash.clone_from(&now.stash);
        }
        let mut change = Git { other: Some(other), config: Vec::new(), ..so_far.changes_to(&now) };
        if change.subjects().is_empty() {
            return Ok(None);
        }
        describe(&mut change, &so_far, &now, &in_view)?;
        let checked_out = if so_far.head().is_some() && is_checkout(files, folder) {
            change.index.keys().map(|path| path.under(&top)).collect()
        } else {
            Default::default()
        };
        Ok(Some(GitChange { git: change, put_away: Default::default(), checked_out, stale: None }))
    }
}

fn describe(
    change: &mut Git,
    so_far: &Repository,
    now: &Repository,
    git: RunGit,
) -> io::Result<()> {
    let known = exclusions(so_far, git)?;
    let options = [&[DESCRIBED_COMMITS][..], &NOT_FETCHED].concat();
    change.log = log(change, now, &known, &[DESCRIBED_COMMITS], git)?;
    change.dropped = dropped(change, now, git)?;
    change.committed = written(now, &known, &options, &differing(&[], git)?, git)?;
    let versions = change.committed.iter().flat_map(|it| it.before.iter().chain(&it.after));
    change.pack = if change.other.as_ref().is_some_and(|it| it.shares_objects) {
        pack(change.objects().into_iter(), &known, git)?
    } else {
        // Too large a one only costs the diffs. A submodule's commit is no object of this one.
        let blobs = existing(versions.map(String::as_str), git)?;
        pack(blobs.iter().map(String::as_str), "", git).unwrap_or_default()
    };
    Ok(())
}

/// Where the files are of the repository at `folder`, given its files `gitdir` and `config`.
fn work_tree_of(folder: &Path, gitdir: Option<String>, config: Option<String>) -> PathBuf {
    let linked = gitdir.as_deref().and_then(|it| it.trim().strip_suffix("/.git"));
    let mut lines = config.iter().flat_map(|it| it.lines());
    let submodule = lines.find_map(|line| line.trim().strip_prefix("worktree = "));
    let mut top = PathBuf::new();
    for part in &folder.join(linked.or(submodule).unwrap_or("..")) {
        if part == ".." { _ = top.pop() } else { top.push(part) }
    }
    top
}
