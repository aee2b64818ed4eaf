//! Questions about the commits of a repository.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dryrun_plan::Target;
use dryrun_plan::git::{Git, Repository, RunGit, Update};

/// Input for `--stdin` that leaves out all that `known` has. The view may have pruned some of it.
pub(super) fn exclusions(known: &Repository, git: RunGit) -> io::Result<String> {
    let found = git(&["cat-file", "--batch-check=^%(objectname)"], lines(known).as_bytes())?;
    let found = String::from_utf8_lossy(&found);
    Ok(found.split_inclusive('\n').filter(|line| line.starts_with('^')).collect())
}

/// Each path that commits beyond `exclusions` write, and whether one of them has other content
/// there than the work tree.
pub(super) fn put_away(
    now: &Repository,
    exclusions: &str,
    git: RunGit,
) -> io::Result<BTreeMap<Target, bool>> {
    if now.tips().next().is_none() {
        return Ok(BTreeMap::new());
    }
    let commits = git(&["rev-list", "--stdin"], (lines(now) + exclusions).as_bytes())?;
    let diffs =
        git(&["diff-tree", "--stdin", "-r", "-m", "-z", "--root", "--no-commit-id"], &commits)?;
    let unstaged = git(
        &["diff", "-z", "--name-only", "--no-relative", "--no-renames", "--ignore-submodules"],
        b"",
    )?;
    let unstaged: BTreeSet<_> = unstaged.split(|byte| *byte == 0).map(target).collect();
    let (mut fields, mut paths) = (diffs.split(|byte| *byte == 0), BTreeMap::new());
    while let Some((entry, path)) = fields.next().zip(fields.next().map(target)) {
        let entry = String::from_utf8_lossy(entry);
        let Some(object) = entry.split(' ').nth(3).filter(|_| !entry.ends_with('D')) else {
            continue;
        };
        let is_staged =
            now.index.get(&path).is_some_and(|it| it.iter().any(|it| it.contains(object)));
        let differs = !is_staged || unstaged.contains(&path);
        *paths.entry(path).or_default() |= differs;
    }
    Ok(paths)
}

/// Switching `HEAD` leaves the index right only while both branches stay where the view had them.
pub(super) fn pin_branches(change: &mut Git, so_far: &Repository, now: &Repository, git: RunGit) {
    let Some(head) = change.refs.get("HEAD").filter(|it| it.before != it.after).cloned() else {
        return;
    };
    for name in head.before.iter().chain(&head.after).filter_map(|it| it.strip_prefix("ref: ")) {
        // A person's commit counts only if the view went on from it.
        let is_built_on = git(&["merge-base", "--is-ancestor", name, "HEAD"], b"").is_ok();
        let tip = if is_built_on { now } else { so_far }.refs.get(name).cloned();
        change.refs.entry(name.into()).or_insert(Update { before: tip.clone(), after: tip });
    }
}

/// The files that are as `HEAD` has them.
pub(super) fn committed(git: RunGit) -> io::Result<BTreeSet<Target>> {
    let mut paths: BTreeSet<_> =
        git(&["ls-files", "-z"], b"")?.split(|byte| *byte == 0).map(target).collect();
    let changed = git(&["status", "--porcelain", "-z", "-uno", "--no-renames"], b"")?;
    for path in changed.split(|byte| *byte == 0).filter_map(|entry| entry.get(3..)) {
        paths.remove(&target(path));
    }
    Ok(paths)
}

fn target(path: &[u8]) -> Target {
    Target::new("".as_ref(), Path::new(OsStr::from_bytes(path)))
}

fn lines(repository: &Repository) -> String {
    repository.tips().map(|tip| format!("{tip}\n")).collect()
}
