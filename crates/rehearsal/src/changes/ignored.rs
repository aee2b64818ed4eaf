//! What git ignores, by the rules as the view has them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::upper::Upper;
use crate::layout::GitFolders;

pub(crate) struct Ignored {
    /// Without git, nothing is ignored.
    git: Option<GitFolders>,
    by_folder: HashMap<PathBuf, Gitignore>,
    general: Option<[Gitignore; 2]>,
}

impl Ignored {
    pub fn new(git: Option<GitFolders>) -> Self {
        Self { git, by_folder: HashMap::new(), general: None }
    }

    /// Drops the rules that were read, after a `.gitignore` has changed.
    pub fn forget(&mut self) {
        self.by_folder.clear();
    }

    /// Whether a rule matches `path` itself. What is in an ignored folder is ignored anyway.
    pub fn matches(&mut self, upper: &Upper, path: &Path, is_folder: bool) -> bool {
        let Some(git) = &self.git else { return false };
        for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(&git.top)) {
            let read = || {
                let file = folder.join(".gitignore");
                rules(
                    folder,
                    if file.starts_with(&upper.root) { upper.source_of(&file) } else { Some(file) },
                )
            };
            let verdict = self
                .by_folder
                .entry(folder.to_owned())
                .or_insert_with(read)
                .matched(path, is_folder);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
        }
        let general = self.general.get_or_insert_with(|| {
            [
                rules(&git.top, Some(git.common.join("info/exclude"))),
                GitignoreBuilder::new(&git.top).build_global().0,
            ]
        });
        general
            .iter()
            .map(|rules| rules.matched(path, is_folder))
            .find(|it| !it.is_none())
            .is_some_and(|it| it.is_ignore())
    }
}

/// A line that cannot be read ignores nothing, which errs on the side of the plan.
fn rules(folder: &Path, file: Option<PathBuf>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    file.filter(|file| file.is_file()).and_then(|file| builder.add(file));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
