//! Questions about the commits of a repository.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use dryrun_plan::Target;
use dryrun_plan::git::objects::{self, exclusions, existing, lines};
use dryrun_plan::git::{Committed, Git, Repository, RunGit, SHOWN_DIGITS, Update, path_in};

/// A fetch can bring thousands of tags, and of commits.
const MEASURED_REFS: usize = 20;
const LOGGED_OLD_COMMITS: &str = "--max-count=100";

/// Leaves out the commits that a remote has.
pub(super) const NOT_FETCHED: [&str; 2] = ["--not", "--remotes"];

/// The new commits that `change` leads to, newest first, as [`Git::log`] has them. One that was
/// fetched has only its subject. `options` are for `git log`.
pub(super) fn log(
    change: &Git,
    now: &Repository,
    exclusions: &str,
    options: &[&str],
    git: RunGit,
) -> io::Result<Vec<String>> {
    let all = BTreeSet::from_iter(now.tips());
    let tips = lines(change.objects().into_iter().filter(|it| all.contains(it)));
    if tips.is_empty() {
        return Ok(Vec::new());
    }
    let list =
        |options: &[&str]| {
            let log = [&["log", "-z", "--no-show-signature", "--topo-order", "--stdin"], options]
                .concat();
            let entries = git(&log, (tips.clone() + exclusions).as_bytes())?;
            let entries = String::from_utf8_lossy(&entries);
            let entries = entries.split_terminator('\0').filter_map(|entry| entry.split_once(' '));
            io::Result::Ok(Vec::from_iter(entries.map(|(id, message)| {
                (id[..SHOWN_DIGITS].to_owned(), message.trim_end().to_owned())
            })))
        };
    let mut commits = list(&[&["--format=%H %B"], options, &NOT_FETCHED].concat())?;
    let own = BTreeSet::from_iter(commits.iter().map(|(id, _)| id.clone()));
    commits.extend(
        list(&["--format=%H %s", LOGGED_OLD_COMMITS])?
            .into_iter()
            .filter(|(id, _)| !own.contains(id)),
    );
    Ok(commits.into_iter().map(|(id, message)| format!("{id} {message}")).collect())
}

/// The commits and stashes that `change` takes the last ref from, as [`Git::dropped`] has them.
pub(super) fn dropped(change: &Git, now: &Repository, git: RunGit) -> io::Result<Vec<String>> {
    let own = change.refs.iter().filter(|(name, _)| !name.starts_with("refs/remotes/"));
    let refs = own.filter(|(_, it)| it.before != it.after).flat_map(|(_, it)| &it.before);
    let tips = refs.chain(change.stash.iter().flat_map(|it| &it.before));
    let tips = existing(tips.filter_map(|it| it.split(' ').next()), git)?;
    if tips.is_empty() {
        return Ok(Vec::new());
    }
    let log = [
        "log",
        "--no-show-signature",
        "--first-parent",
        "--format=%H %s",
        LOGGED_OLD_COMMITS,
        "--stdin",
    ];
    let log =
        git(&log, (lines(tips.iter().map(String::as_str)) + &exclusions(now, git)?).as_bytes())?;
    let log = String::from_utf8_lossy(&log);
    let entries = log.lines().filter_map(|entry| entry.split_once(' '));
    Ok(entries.map(|(id, subject)| format!("{} {subject}", &id[..SHOWN_DIGITS])).collect())
}

/// What the commits of `now` write, oldest first, but for those that `exclusions` lead to. A merge
/// is set beside its first parent.
///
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
    let list =
        [&["rev-list", "--topo-order", "--reverse", "--parents", "--stdin"], options].concat();
    let commits = git(&list, (lines(now.tips()) + exclusions).as_bytes())?;
    let with_first_parent = |line: &str| Vec::from_iter(line.split(' ').take(2)).join(" ") + "\n";
    let commits =
        String::from_iter(String::from_utf8_lossy(&commits).lines().map(with_first_parent));
    let diffs = git(&["diff-tree", "--stdin", "-r", "-z", "--root"], commits.as_bytes())?;
    let (mut fields, mut commit, mut written) =
        (diffs.split(|it| *it == 0), String::new(), Vec::new());
    while let Some(entry) = fields.next().map(String::from_utf8_lossy) {
        let [_, _, before, after, _] = Vec::from_iter(entry.split(' '))[..] else {
            commit = entry.chars().take(SHOWN_DIGITS).collect();
            continue;
        };
        let path = path_in(fields.next().unwrap_or_default());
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
    Ok(git(&[&diff, options].concat(), b"")?.split(|byte| *byte == 0).map(path_in).collect())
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
    let head = so_far.head();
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
pub(super) fn pin_branches(change: &mut Git, so_far: &Repository) {
    let Some(head) = change.refs.get("HEAD").filter(|it| it.before != it.after).cloned() else {
        return;
    };
    for name in head.before.iter().chain(&head.after).filter_map(|it| it.strip_prefix("ref: ")) {
        let tip = so_far.refs.get(name).cloned();
        change.refs.entry(name.into()).or_insert(Update { before: tip.clone(), after: tip });
    }
}

/// The same as [`objects::pack`], if it is not too large for a plan.
pub(super) fn pack<'a>(
    objects: impl Iterator<Item = &'a str>,
    exclusions: &str,
    git: RunGit,
) -> io::Result<Option<Arc<[u8]>>> {
    const MAX_BYTES: usize = 256 << 20;
    match objects::pack(objects, exclusions, git)? {
        Some(pack) if pack.len() > MAX_BYTES => {
            Err(io::Error::other("its new objects take more than 256 MiB"))
        }
        pack => Ok(pack.map(Into::into)),
    }
}
