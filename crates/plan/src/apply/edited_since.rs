//! Whether a command would discard work that a person has done since it was held.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Ports;
use super::check::Checker;
use super::shell::{listed, uncommitted};
use crate::action::{Action, Command};
use crate::context::Rewrite;
use crate::fingerprint::Fingerprint;
use crate::project;
use crate::target::Target;
use crate::tree::{FileType, Listing, Tree};

/// Why `command` is stale, if it is. What the `earlier` actions of its plan wrote is nobody's work.
pub(super) fn obstacle(
    ports: Ports,
    checker: &Checker,
    command: &Command,
    earlier: &[Arc<Action>],
) -> Option<String> {
    let (tree, root, held_at) = (ports.tree, checker.root, command.context.held_at?);
    let is_edited = |target: &Target| {
        let found = tree.metadata(&target.under(root)).ok().flatten();
        // A hard link, such as a snapshot makes, changes the ctime too.
        found.is_some_and(|it| {
            it.file_type != FileType::Folder
                && (it.mtime > held_at || (it.names == 1 && it.ctime > held_at))
        })
    };
    let is_planned = |target: &Target| {
        let Ok(now) = Fingerprint::take(tree, &target.under(root)) else { return false };
        let mut effects = earlier.iter().flat_map(|action| action.change.effects());
        effects.any(|it| it.target == target && *it.after == now)
            || checker.was_made_by_a_command(target, &now)
    };
    for rewrite in command.context.rewrites.iter().filter(|it| it.discards()) {
        let mut files = Vec::from_iter(
            at_stake(ports, checker, rewrite).iter().map(|path| Target::new(root, path)),
        );
        files.sort_unstable();
        if let Some(file) =
            files.iter().find(|it| rewrite.covers(it) && is_edited(it) && !is_planned(it))
        {
            return Some(format!(
                "{} was edited after the command was held, and it may overwrite that",
                file.escaped()
            ));
        }
    }
    None
}

/// Why `command` is stale, if it would drop a commit that was made since. Only for a plan of which
/// nothing is carried out yet, since that may make its own.
pub(super) fn other_head(tree: &dyn Tree, root: &Path, command: &Command) -> Option<String> {
    let (then, now) = (command.context.head.as_ref()?, project::head(tree, root)?);
    (*then != now)
        .then(|| "HEAD has moved since the command was held, and it may drop that commit".into())
}

/// The files that have uncommitted work of the sort that `rewrite` discards, and perhaps others.
fn at_stake(
    Ports { tree, shell, .. }: Ports,
    checker: &Checker,
    rewrite: &Rewrite,
) -> Vec<PathBuf> {
    let path = rewrite.target.under(checker.root);
    if !matches!(tree.metadata(&path), Ok(Some(_))) {
        return Vec::new();
    }
    let by_git = project::work_tree(tree, &path).and_then(|top| {
        let untracked =
            listed(shell, &top, &["ls-files", "-z", "--others", "--exclude-standard"]).ok()?;
        let untracked = HashSet::<PathBuf>::from_iter(untracked);
        let mut paths = uncommitted(shell, &top).ok()?;
        paths.retain(|it| {
            if untracked.contains(it) {
                rewrite.discards_untracked
            } else {
                rewrite.discards_tracked
            }
        });
        // A submodule stands for the work in it.
        let inside = paths
            .iter()
            .filter(|it| it.join(".git").exists())
            .flat_map(|it| uncommitted(shell, it).unwrap_or_default());
        Some(Vec::from_iter(inside).into_iter().chain(paths).collect())
    });
    // Without git, all work is uncommitted.
    by_git.unwrap_or_else(|| {
        let listing = Listing::without_caches(tree, &path).map(|it| it.entries).unwrap_or_default();
        listing.into_iter().map(|(path, _)| path).collect()
    })
}
