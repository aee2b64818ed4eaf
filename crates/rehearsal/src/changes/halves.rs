//! Git work of which a plan could hold only one half, and what is done so that no half goes alone.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use dryrun_plan::{Action, Change, Target, builds_on};

use super::leftovers::{Leftover, Leftovers};
use super::scan::Reason;

/// Moves the actions that take away what a `git` action saves, and all that builds on them, to
/// after it. They then build on it: no file is reverted for a stash that was never made.
///
/// `actions` are one call's, and end with that `git` action.
pub(crate) fn put_after_git(actions: &mut [Arc<Action>], is_saved: impl Fn(&Target) -> bool) {
    let Some(first) = actions.first().map(|action| action.id) else { return };
    let mut waits = Vec::new();
    for (action, bases) in actions.iter().zip(builds_on(actions)) {
        let takes_away = action.change.destroyed().is_some_and(|it| is_saved(it.target));
        waits.push(
            action.change.is_file_action() && (takes_away || bases.iter().any(|base| waits[*base])),
        );
    }
    actions.sort_by_key(|action| waits[(action.id - first) as usize]);
    for (action, id) in actions.iter_mut().zip(first..) {
        Arc::make_mut(action).id = id;
    }
}

/// Makes those `actions` stale for good that `is_affected`.
pub(crate) fn hold_back(
    actions: &mut [Arc<Action>],
    why: &str,
    is_affected: impl Fn(&Change) -> bool,
) {
    for action in actions.iter_mut().filter(|action| is_affected(&action.change)) {
        Arc::make_mut(action).stale.get_or_insert_with(|| why.into());
    }
}

/// A stash or a checkout in a repository inside the project shows in the plan only as lost work.
pub(crate) fn hold_back_in_other_repositories(
    root: &Path,
    actions: &mut [Arc<Action>],
    leftovers: &Leftovers,
) {
    for file in leftovers.0.iter().filter(|file| did_more_than_commit(file)) {
        if let Some((repository, Reason::Repository)) = &file.under {
            let work_tree = repository.parent().unwrap_or(repository);
            hold_back_in(root, actions, work_tree);
        }
    }
}

/// The same for submodules and linked work trees, whose repositories are in the project's own.
/// `changed` are the files that the view has changed there.
pub(crate) fn hold_back_in_submodules(
    root: &Path,
    actions: &mut [Arc<Action>],
    changed: &[Leftover],
) {
    for folder in changed
        .iter()
        .filter(|it| did_more_than_commit(it))
        .filter_map(|it| it.path.ancestors().nth(2))
    {
        if let Some(work_tree) = work_tree_of(folder) {
            hold_back_in(root, actions, &work_tree);
        }
    }
    let in_modules = |name: &str| {
        changed
            .iter()
            .any(|it| it.path.ends_with(name) && it.path.iter().any(|part| part == "modules"))
    };
    if in_modules("config") {
        let paths = actions.iter().flat_map(|it| it.change.effects()).map(|it| it.target.as_path());
        let links = paths.filter(|path| path.ends_with(".git"));
        let folders: BTreeSet<_> = links.filter_map(Path::parent).map(Path::to_owned).collect();
        hold_back(actions, "a plan cannot add, move or remove a submodule", |change| {
            change.effects().map(|it| it.target.as_path()).any(|path| {
                path.ends_with(".gitmodules") || path.ancestors().any(|it| folders.contains(it))
            })
        });
    }
    if in_modules("logs/HEAD") {
        hold_back(
            actions,
            "it names a submodule's commit, which the plan does not hold",
            |change| matches!(change, Change::Git(git) if git.index.values().flat_map(|it| &it.after).any(|it| it.starts_with("160000"))),
        );
    }
}

/// A merge or a rebase that the view ends in the middle of could be neither finished nor aborted.
pub(crate) fn hold_back_unfinished(actions: &mut [Arc<Action>]) {
    let is_symbolic =
        |head: &Option<String>| head.as_ref().is_some_and(|it| it.starts_with("ref:"));
    let begins = |action: &Arc<Action>| {
        let Change::Git(git) = &action.change else { return false };
        let is_merged = |entries: &[String]| entries.iter().all(|entry| entry.ends_with(" 0"));
        git.refs.get("HEAD").is_some_and(|it| is_symbolic(&it.before) && !is_symbolic(&it.after))
            || git.index.values().any(|it| is_merged(&it.before) && !is_merged(&it.after))
    };
    let call = actions.iter().rfind(|it| begins(it)).map(|action| action.call);
    if let Some(first) = actions.iter().position(|action| Some(action.call) == call) {
        let why = "the rehearsal ended in the middle of a merge or a rebase";
        hold_back(&mut actions[first..], why, |_| true);
    }
}

fn hold_back_in(root: &Path, actions: &mut [Arc<Action>], work_tree: &Path) {
    hold_back(
        actions,
        "it goes with a change to another repository, which the plan does not hold",
        |change| change.effects().any(|it| it.target.under(root).starts_with(work_tree)),
    );
}

/// Whether `file` is the log of a `HEAD` that was there before, with news of a reset, a checkout
/// or the like. A stash resets.
fn did_more_than_commit(file: &Leftover) -> bool {
    let logs = || Some((fs::read(&file.path).ok()?, fs::read(&file.place).ok()?));
    file.path.ends_with("logs/HEAD")
        && logs().is_some_and(|(before, now)| {
            let news = String::from_utf8_lossy(now.strip_prefix(&before[..]).unwrap_or(&now));
            news.lines().any(|entry| !entry.contains("\tcommit"))
        })
}

/// Where the files are of the submodule or the linked work tree that `git_folder` belongs to.
fn work_tree_of(git_folder: &Path) -> Option<std::path::PathBuf> {
    let read = |name| fs::read_to_string(git_folder.join(name)).unwrap_or_default();
    let (link, config) = (read("gitdir"), read("config"));
    let submodule = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "));
    git_folder.join(submodule.or(link.trim().strip_suffix("/.git"))?).canonicalize().ok()
}
