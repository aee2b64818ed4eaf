//! Questions about the commits of a repository.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dryrun_plan::Target;
use dryrun_plan::git::{Committed, Git, Repository, RunGit, Update};

const SHOWN_DIGITS: usize = 7;

/// A fetch can bring thousands of tags.
const MEASURED_REFS: usize = 20;

/// Input for `--stdin` that leaves out all that `known` has. The view may have pruned some of it.
pub(super) fn exclusions(known: &Repository, git: RunGit) -> io::Result<String> {
    let found = git(&["cat-file", "--batch-check=^%(objectname)"], lines(known).as_bytes())?;
    let found = String::from_utf8_lossy(&found);
    Ok(found.split_inclusive('\n').filter(|line| line.starts_with('^')).collect())
}

/// What the commits of `now` write, oldest first, but for those that `exclusions` lead to.
/// `options` are for `git rev-list`, and `unstaged` are the paths that differ from the index.
pub(super) fn written(
    now: &Repository,
    exclusions: &str,
    options: &[&str],
    unstaged: &BTreeSet<Target>,
    git: RunGit,
) -> io::Result<Vec<Committed>> {
    if now.tips().next().is_none() {
        return Ok(Vec::new());
    }
    let list = [&["rev-list", "--topo-order", "--reverse", "--stdin"], options].concat();
    let commits = git(&list, (lines(now) + exclusions).as_bytes())?;
    let diffs = git(&["diff-tree", "--stdin", "-r", "-m", "-z", "--root"], &commits)?;
    let (mut fields, mut commit, mut written) =
        (diffs.split(|it| *it == 0), String::new(), Vec::new());
    while let Some(entry) = fields.next().map(String::from_utf8_lossy) {
        let [_, _, before, after, _] = Vec::from_iter(entry.split(' '))[..] else {
            commit = entry.chars().take(SHOWN_DIGITS).collect();
            continue;
        };
        let path = target(fields.next().unwrap_or_default());
        let [before, after] =
            [before, after].map(|it| it.contains(|digit| digit != '0').then(|| it.to_owned()));
        let staged = now.index.get(&path).and_then(|it| it[0].split(' ').nth(1));
        let is_put_away = staged != after.as_deref() || unstaged.contains(&path);
        written.push(Committed { commit: Some(commit.clone()), path, before, after, is_put_away });
    }
    Ok(written)
}

/// What `change` stages that neither the work tree nor `HEAD` has.
pub(super) fn only_staged(
    change: &Git,
    unstaged: &BTreeSet<Target>,
    git: RunGit,
) -> io::Result<Vec<Committed>> {
    if change.index.is_empty() {
        return Ok(Vec::new());
    }
    let uncommitted = differing(&["--cached"], git)?;
    let object = |entries: &[String]| Some(entries.first()?.split(' ').nth(1)?.to_owned());
    let hidden = change
        .index
        .iter()
        .filter(|(path, _)| unstaged.contains(path) && uncommitted.contains(path));
    let versions = hidden.map(|(path, it)| Committed {
        commit: None,
        path: path.clone(),
        before: object(&it.before),
        after: object(&it.after),
        is_put_away: true,
    });
    Ok(versions.collect())
}

/// The paths that `git diff` lists with `options`.
pub(super) fn differing(options: &[&str], git: RunGit) -> io::Result<BTreeSet<Target>> {
    let diff =
        ["diff", "-z", "--name-only", "--no-relative", "--no-renames", "--ignore-submodules"];
    Ok(git(&[&diff, options].concat(), b"")?.split(|byte| *byte == 0).map(target).collect())
}

/// Each path that is written, and whether the work tree lacks one of those versions.
pub(super) fn paths_put_away(written: Vec<Committed>) -> BTreeMap<Target, bool> {
    let mut paths = BTreeMap::new();
    for it in written.into_iter().filter(|it| it.after.is_some()) {
        *paths.entry(it.path).or_default() |= it.is_put_away;
    }
    paths
}

/// How far each branch and tag that `change` moves is from where `HEAD` was.
pub(super) fn distances(
    change: &Git,
    so_far: &Repository,
    git: RunGit,
) -> BTreeMap<String, [u32; 2]> {
    let head = so_far.refs.get("HEAD");
    let head =
        head.and_then(|it| it.strip_prefix("ref: ").map_or(Some(it), |to| so_far.refs.get(to)));
    let moved = change.refs.iter().filter(|(name, it)| {
        it.before != it.after && it.after.is_some() && !name.starts_with("refs/remotes/")
    });
    let distance = |name: &String| {
        let range = format!("{}...{name}", head?);
        let counts = git(&["rev-list", "--left-right", "--count", &range, "--"], b"").ok()?;
        let (lacks, has) = str::from_utf8(&counts).ok()?.trim().split_once('\t')?;
        Some((name.clone(), [lacks.parse().ok()?, has.parse().ok()?]))
    };
    moved.take(MEASURED_REFS).filter_map(|(name, _)| distance(name)).collect()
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
