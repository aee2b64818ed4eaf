//! The marks that an index entry can have, which `git update-index` drops when it replaces one.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use super::{RunGit, blob_name, path_in};
use crate::target::Target;

/// What git is told about a path in the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// It is outside a sparse checkout, or its local changes are hidden.
    SkipWorktree,
    /// Git does not look at its file.
    AssumeUnchanged,
    /// `git add -N` has announced it.
    IntentToAdd,
}

/// The marks of one path.
pub type Marks = BTreeSet<Mark>;

impl Mark {
    /// The marks that a letter of `git ls-files -v` stands for.
    pub(super) fn of_tag(tag: u8) -> impl Iterator<Item = Self> {
        let skips = tag.eq_ignore_ascii_case(&b'S').then_some(Self::SkipWorktree);
        skips.into_iter().chain(tag.is_ascii_lowercase().then_some(Self::AssumeUnchanged))
    }
}

/// The paths that `git add -N` has announced.
pub(super) fn intended(
    index: &BTreeMap<Target, Vec<String>>,
    git: RunGit,
) -> io::Result<Vec<Target>> {
    // Such a file is staged as empty.
    let empty = [false, true].map(|uses_sha256| blob_name(b"", uses_sha256));
    if !index.values().flatten().any(|it| empty.iter().any(|name| it.contains(name))) {
        return Ok(Vec::new());
    }
    // So are many others, and to ask the work tree takes a look at each of its files.
    let nothing = git(&["hash-object", "-t", "tree", "--stdin"], b"")?;
    let nothing = String::from_utf8_lossy(nothing.trim_ascii());
    let others =
        ["diff-index", "-z", "--name-only", "--cached", "--ita-invisible-in-index", &nothing];
    if git(&others, b"")?.iter().filter(|byte| **byte == 0).count() == index.len() {
        return Ok(Vec::new());
    }
    let added = git(&["diff-files", "-z", "--name-only", "--no-relative", "--diff-filter=A"], b"")?;
    Ok(added.split(|byte| *byte == 0).filter(|it| !it.is_empty()).map(path_in).collect())
}

/// Gives their marks to entries that have just been made.
pub(super) fn set(marks: &BTreeMap<&Target, &Marks>, git: RunGit) -> io::Result<()> {
    let with = |mark| -> Vec<u8> {
        let paths = marks.iter().filter(|(_, marks)| marks.contains(&mark));
        paths
            .flat_map(|(path, _)| path.as_path().as_os_str().as_bytes().iter().chain(b"\0"))
            .copied()
            .collect()
    };
    let intended = with(Mark::IntentToAdd);
    if !intended.is_empty() {
        git(&["update-index", "-z", "--force-remove", "--stdin"], &intended)?;
        // Only a file that is there can be announced, and one that is not needs no entry.
        for path in intended.split_inclusive(|byte| *byte == 0) {
            let add = [
                "--literal-pathspecs",
                "add",
                "-Nf",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ];
            let _ = git(&add, path);
        }
    }
    for (mark, flag) in
        [(Mark::SkipWorktree, "--skip-worktree"), (Mark::AssumeUnchanged, "--assume-unchanged")]
    {
        let paths = with(mark);
        if !paths.is_empty() {
            git(&["update-index", "-z", flag, "--stdin"], &paths)?;
        }
    }
    Ok(())
}
