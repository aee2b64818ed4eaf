//! Taking in those left-out paths that the plan cannot do without.

use std::collections::HashMap;
use std::path::PathBuf;

use dryrun_plan::tree::Disk;
use dryrun_plan::{Fingerprint, Key, Staged};

use super::scan::{Found, Reason, Scanner};

/// What a call needs in the plan that would otherwise be left out.
#[derive(Default)]
pub(crate) struct Wanted {
    pub paths: Vec<PathBuf>,
    /// Whether it may read any file, as `npm publish` does.
    pub all_ignored: bool,
}

impl Wanted {
    /// Adds these paths to `found`, and those that git has just begun to track.
    pub fn adopt(
        &self,
        scanner: &Scanner,
        staged: &Staged,
        tracked: &[PathBuf],
        found: &mut Found,
    ) {
        let is_left_out = |path: &&PathBuf| {
            path.ancestors()
                .any(|it| matches!(found.left_out.get(it), Some(Reason::Ignored | Reason::Built)))
        };
        let mut adopted: Vec<_> =
            self.paths.iter().chain(tracked).filter(is_left_out).cloned().collect();
        // An ignored folder whose old files change gets its new ones too, or it would be half done.
        let mut changes = HashMap::new();
        for (path, _) in found.left_out.iter().filter(|(_, reason)| **reason == Reason::Ignored) {
            let is_named = self.all_ignored
                || self
                    .paths
                    .iter()
                    .any(|named| path.starts_with(named) && *named != scanner.upper.root);
            let mut has_changes = |folder: &PathBuf| {
                *changes.entry(folder.clone()).or_insert_with(|| {
                    let mut below = found
                        .present
                        .range(folder.clone()..)
                        .take_while(|it| it.starts_with(folder));
                    let differs = |it: &PathBuf| {
                        Fingerprint::take(&Disk, &scanner.upper.place_of(it)).ok()
                            != staged.fingerprint(it).ok()
                    };
                    staged.find(Key::Below(&staged.target(folder))).next().is_some()
                        || found.gone.iter().any(|it| it.starts_with(folder))
                        || below.any(differs)
                })
            };
            if is_named
                || found
                    .ignored_folders
                    .iter()
                    .any(|folder| path.starts_with(folder) && has_changes(folder))
            {
                adopted.push(path.clone());
            }
        }
        for path in &adopted {
            scanner.adopt(path, found);
            found.left_out.remove(path);
        }
    }
}
