//! What a plan's commits hold that none of its files shows.

use std::cell::OnceCell;
use std::path::Path;
use std::{fs, io};

use dryrun_plan::apply::Shell;
use dryrun_plan::diff::unified;
use dryrun_plan::git::{Committed, Git};
use dryrun_plan::text::count;
use dryrun_plan::{Change, Plan};
use tempfile::TempDir;

/// How many files of one action get a diff. The others are named.
const DIFFS: usize = 200;

/// Reads the objects of a plan, which no repository has before an apply.
pub(crate) struct Commits<'a> {
    plan: &'a Plan,
    root: &'a Path,
    shell: &'a dyn Shell,
    /// A scratch repository with the plan's packs, which borrows the project's objects.
    store: OnceCell<Option<TempDir>>,
}

impl<'a> Commits<'a> {
    pub fn new(plan: &'a Plan, root: &'a Path, shell: &'a dyn Shell) -> Self {
        Self { plan, root, shell, store: OnceCell::new() }
    }

    /// A diff for each version that is only in a commit of `git`, or in the index.
    pub fn put_away(&self, git: &Git) -> String {
        let versions = git.committed.iter().filter(|it| it.is_put_away).enumerate();
        let lines = versions.map(|(at, it @ Committed { commit, path, .. })| {
            let diff = (at < DIFFS).then(|| self.diff(it)).flatten().unwrap_or_default();
            let diff = String::from_iter(diff.lines().map(|line| format!("\n  {line}")));
            let place = commit.as_ref().map_or("the index".into(), |it| format!("commit {it}"));
            format!("\nonly in {place}: {path}{diff}")
        });
        lines.collect()
    }

    fn diff(&self, Committed { before, after, .. }: &Committed) -> Option<String> {
        let blob = |object: &Option<String>| match object {
            None => Some(Vec::new()),
            Some(object) => {
                let store = self.store.get_or_init(|| self.fill_store(object).ok()).as_ref()?;
                self.git_in(store.path(), &["cat-file", "blob", object], b"").ok()
            }
        };
        let (old, new) = (blob(before)?, blob(after)?);
        Some(match (str::from_utf8(&old), str::from_utf8(&new)) {
            (Ok(old), Ok(new)) => unified(old, new),
            _ => format!("binary, {}", count(new.len(), "byte")),
        })
    }

    /// `object` is any name of one, which tells the repository's hash.
    fn fill_store(&self, object: &str) -> io::Result<TempDir> {
        let store = tempfile::tempdir()?;
        let format =
            format!("--object-format={}", if object.len() > 40 { "sha256" } else { "sha1" });
        self.git_in(store.path(), &["init", "--bare", "--template=", &format], b"")?;
        let objects = ["rev-parse", "--path-format=absolute", "--git-path", "objects"];
        let objects = self.shell.git(self.root, &objects, b"")?;
        fs::write(store.path().join("objects/info/alternates"), objects)?;
        for action in &self.plan.actions {
            if let Change::Git(Git { pack: Some(pack), .. }) = &action.change {
                self.git_in(store.path(), &["index-pack", "--stdin"], pack)?;
            }
        }
        Ok(store)
    }

    /// Naming the repository outranks a `GIT_DIR` that would send this to a real one.
    fn git_in(&self, store: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        self.shell.git(store, &[&["--git-dir=."], arguments].concat(), input)
    }
}
