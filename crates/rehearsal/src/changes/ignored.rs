//! What git ignores, by the rules as the view has them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use dryrun_plan::project;
use dryrun_plan::tree::Disk;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::ViewFiles;

#[derive(Default)]
pub(crate) struct Ignored {
    by_folder: HashMap<PathBuf, Rules>,
}

/// What one folder says.
struct Rules {
    own: Gitignore,
    /// The rules of its repository and the user's, if it is the top of a work tree.
    general: Option<[Gitignore; 2]>,
}

impl Ignored {
    /// Drops the rules that were read, after one of their files has changed.
    pub fn forget(&mut self) {
        self.by_folder.clear();
    }

    /// Whether a rule of its own repository matches `path` itself. Without one, none does.
    pub fn matches(&mut self, view: &dyn ViewFiles, path: &Path, is_folder: bool) -> bool {
        let mut verdict = None;
        for folder in path.ancestors().skip(1) {
            if !self.by_folder.contains_key(folder) {
                self.by_folder.insert(folder.to_owned(), Rules::of(view, folder));
            }
            let Rules { own, general } = &self.by_folder[folder];
            let mut verdicts = [own]
                .into_iter()
                .chain(general.iter().flatten())
                .map(|it| it.matched(path, is_folder));
            verdict =
                verdict.or_else(|| verdicts.find(|it| !it.is_none()).map(|it| it.is_ignore()));
            if general.is_some() {
                return verdict == Some(true);
            }
        }
        false
    }
}

impl Rules {
    fn of(view: &dyn ViewFiles, folder: &Path) -> Self {
        // A line that cannot be read ignores nothing.
        let read = |file: PathBuf| {
            let mut builder = GitignoreBuilder::new(folder);
            view.source_of(&file).filter(|file| file.is_file()).and_then(|file| builder.add(file));
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        };
        let general = view.source_of(&folder.join(".git")).map(|_| {
            let real = project::git_folder(&Disk, folder)
                .and_then(|it| project::common_folder(&Disk, &it));
            let exclude = real.unwrap_or_else(|| folder.join(".git")).join("info/exclude");
            [read(exclude), GitignoreBuilder::new(folder).build_global().0]
        });
        Self { own: read(folder.join(".gitignore")), general }
    }
}
