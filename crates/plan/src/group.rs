//! Actions that are one thing to a reader, and that stand and fall together.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::target::Target;

/// The endings of the files that SQLite keeps beside a database.
pub const DATABASE_SUFFIXES: [&str; 3] = ["-wal", "-shm", "-journal"];

/// The size of a SQLite database is a multiple of this.
pub const SMALLEST_PAGE: u64 = 512;

/// What some file actions are part of. Those of one call are carried out together or not at all,
/// and count once against the limit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    /// What sort of thing it is.
    pub kind: GroupKind,
    /// Its folder, or a database's main file.
    pub target: Target,
}

/// The sorts of [`Group`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupKind {
    /// A folder of build products or dependencies.
    Build,
    /// Any other folder that git ignores.
    IgnoredFolder,
    /// Many ignored files that lie among others.
    IgnoredFiles,
    /// Files of a git repository. They go with the `git` actions of their call.
    Repository,
    /// A SQLite database and the files beside it.
    Database,
    /// Something in a temporary folder that may hold what the plan deletes or overwrites.
    Temporary,
}

impl Group {
    /// Whether a change of `path` is shown as part of the group's row, and not in one of its own.
    pub fn folds(&self, path: &Target) -> bool {
        match self.kind {
            GroupKind::Build | GroupKind::IgnoredFolder | GroupKind::IgnoredFiles => true,
            // At the root it is the files of a checkout, in an undo.
            GroupKind::Repository => !self.target.is_root() && !self.has_setting_at(path),
            GroupKind::Database => false,
            GroupKind::Temporary => *path != self.target,
        }
    }

    /// What its row is called.
    pub fn subject(&self) -> String {
        match self.kind {
            GroupKind::IgnoredFiles => format!("ignored files in {}/", self.target),
            _ => format!("{}/", self.target),
        }
    }

    /// Whether `path` is a hook or a configuration file of this repository.
    pub fn has_setting_at(&self, path: &Target) -> bool {
        let Ok(inside) = path.as_path().strip_prefix(self.target.as_path()) else { return false };
        let is_hook = inside.parent().is_some_and(|it| it.starts_with("hooks"))
            && inside.extension().is_none_or(|it| it != "sample");
        let is_config =
            ["config", "config.worktree", "info/attributes"].iter().any(|it| inside == *it);
        self.kind == GroupKind::Repository && (is_hook || is_config)
    }

    /// Whether `path` is among this repository's objects, or those of Git LFS or git-annex. Such
    /// a file is named after its content. The folders on the way there count too.
    pub fn has_object_at(&self, path: &Target) -> bool {
        let Ok(inside) = path.as_path().strip_prefix(self.target.as_path()) else { return false };
        let stores = ["objects", "lfs/objects", "annex/objects"];
        let is_store =
            stores.iter().any(|it| inside.starts_with(it)) || inside == "lfs" || inside == "annex";
        self.kind == GroupKind::Repository && is_store && !inside.starts_with("objects/info")
    }
}

/// The database that `path` belongs to, if it is named like a file that SQLite keeps beside one.
pub fn database_beside(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    let main = DATABASE_SUFFIXES.iter().find_map(|it| bytes.strip_suffix(it.as_bytes()))?;
    (!main.is_empty() && !main.ends_with(b"/")).then(|| Path::new(OsStr::from_bytes(main)))
}

/// The file with this suffix beside `database`.
pub fn beside_database(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}
