//! What tools expect of the files in a clone.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use dryrun_plan::cache::is_cache;
use dryrun_plan::git::{RepositoryFolders, Stat, index_for_copy, stats_in_index};
use dryrun_view::{Advice, Kind, Stamp};

use crate::Options;
use crate::changes::Ignored;
use crate::layers::Layers;

/// The files in which installers put an absolute path, by the start and the end of their names.
const INSTALLED: [(&str, &str); 7] = [
    ("", ".pth"),
    ("", ".egg-link"),
    ("__editable__", ".py"),
    ("_editable_impl_", ".py"),
    ("direct_url", ".json"),
    (".modules", ".yaml"),
    (".pnpm-workspace-state", ".json"),
];

/// Those that tie a work tree to its repository, and the settings of that.
const OF_GIT: [&str; 5] = ["gitdir", "commondir", "alternates", "config", "config.worktree"];

pub(super) struct Tools {
    /// The top of the work tree, and its index.
    git: Option<(PathBuf, PathBuf)>,
    common: Option<PathBuf>,
    includes_caches: bool,
    /// The folders that have a tracked file.
    tracked: OnceLock<BTreeSet<PathBuf>>,
    ignored: Mutex<Ignored>,
    progress: Option<fn(u64, u64)>,
}

impl Tools {
    pub fn new(git: Option<&RepositoryFolders>, options: &Options) -> Self {
        Self {
            git: git.map(|it| (it.top.clone(), it.own.join("index"))),
            common: git.map(|it| it.common.clone()),
            includes_caches: options.include_ignored,
            tracked: OnceLock::new(),
            ignored: Mutex::default(),
            progress: options.on_progress,
        }
    }

    fn tracks_any_of(&self, folder: &Path) -> bool {
        let Some((top, index)) = &self.git else { return false };
        let tracked = self.tracked.get_or_init(|| {
            let stats = fs::read(index).ok().and_then(|it| stats_in_index(&it)).unwrap_or_default();
            let folders =
                HashSet::<_>::from_iter(stats.keys().filter_map(|it| it.as_path().parent()));
            folders.into_iter().map(|it| top.join(it)).collect()
        });
        tracked.range(folder.to_owned()..).next().is_some_and(|it| it.starts_with(folder))
    }
}

impl Advice for Tools {
    fn is_cache(&self, folder: &Path, has: &dyn Fn(&str) -> bool) -> bool {
        !self.includes_caches && is_cache(folder, has) && !self.tracks_any_of(folder)
    }

    fn is_source(&self, file: &Path) -> bool {
        let (mut ignored, real) = (
            self.ignored.lock().unwrap_or_else(PoisonError::into_inner),
            Layers::new(Kind::Clone, Vec::new()),
        );
        !file.iter().any(|it| it == ".git")
            && !file.ancestors().any(|it| ignored.matches(&real, it, it != file))
    }

    fn names_project(&self, file: &Path) -> bool {
        let (Some(name), Some(folder)) = (file.file_name().and_then(OsStr::to_str), file.parent())
        else {
            return false;
        };
        let is_installed = || {
            INSTALLED.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
                && folder.iter().any(|it| it == "site-packages" || it == "node_modules")
        };
        let is_script = || {
            folder.ends_with("node_modules/.bin")
                || (folder.ends_with("bin") && folder.with_file_name("pyvenv.cfg").exists())
        };
        let is_of_git = || {
            (OF_GIT.contains(&name) || folder.ends_with("hooks"))
                && (folder.iter().any(|it| it == ".git")
                    || self.common.as_ref().is_some_and(|it| folder.starts_with(it)))
        };
        [".git", "pyvenv.cfg"].contains(&name) || is_installed() || is_script() || is_of_git()
    }

    fn is_report(&self, file: &Path) -> bool {
        file.file_prefix().is_some_and(|it| it == ".coverage") && !self.is_source(file)
    }

    fn index(&self) -> Option<&Path> {
        self.git.as_ref().map(|it| &*it.1)
    }

    fn restamp(
        &self,
        content: &[u8],
        stamps_of: &dyn Fn(&Path) -> Option<[Stamp; 2]>,
    ) -> Option<Vec<u8>> {
        let (top, stat) =
            (&self.git.as_ref()?.0, |it: Stamp| Stat::new(it.ctime, it.mtime, it.size));
        let (user, group) =
            (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        index_for_copy(content, |name, staged| {
            let [real, own] = stamps_of(&top.join(OsStr::from_bytes(name)))?;
            (stat(real) == staged).then(|| (stat(own), [own.inode as u32, user, group]))
        })
    }

    fn progress(&self, copied: u64, all: u64) {
        self.progress.inspect(|tell| tell(copied, all));
    }
}
