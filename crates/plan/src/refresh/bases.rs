//! Finding in git's history the version that a change was made from, where no copy of it was kept.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::action::{ActionId, Change, Effect};
use crate::apply::{Bash, Shell};
use crate::fingerprint::Fingerprint;
use crate::originals::Originals;
use crate::plan::Plan;
use crate::tree::Disk;

/// How many of a file's commits are looked at.
const COMMITS: &str = "--max-count=20";

/// Adds to `originals` what it lacks of the files that have changed since `plan` first saw them.
pub(super) fn fetch_from_git(
    root: &Path,
    plan: &Plan,
    done: &BTreeSet<ActionId>,
    originals: &Originals,
) {
    let mut seen = HashSet::new();
    for action in plan.actions.iter().filter(|it| it.group.is_none()) {
        for Effect { target, before, .. } in action.change.effects() {
            let is_wanted = seen.insert(target)
                && !done.contains(&action.id)
                && !matches!(action.change, Change::Delete { .. })
                && before.hash().is_some_and(|it| !originals.path_of(it).exists())
                && Fingerprint::take(&Disk, &target.under(root))
                    .is_ok_and(|it| !it.same_content(before));
            if is_wanted
                && let Some(content) =
                    target.as_path().to_str().and_then(|it| find(root, it, before))
            {
                originals.add(&content);
            }
        }
    }
}

fn find(root: &Path, path: &str, wanted: &Fingerprint) -> Option<Vec<u8>> {
    let literal = format!(":(literal){path}");
    let commits = Bash.git(root, &["rev-list", "--all", COMMITS, "--", &literal], b"").ok()?;
    let commits = String::from_utf8(commits).ok()?;
    // With no commit before it, the name is that of the staged version.
    let names = [""].into_iter().chain(commits.lines()).map(|commit| format!("{commit}:./{path}"));
    let mut versions = names.flat_map(|name| Bash.git(root, &["cat-file", "blob", &name], b""));
    versions.find_map(|content| {
        // As `core.autocrlf` checks it out.
        let with_crlf = String::from_utf8_lossy(&content).replace('\n', "\r\n").into_bytes();
        [content, with_crlf].into_iter().find(|it| wanted.is_of(it))
    })
}
