//! Where a repository keeps its files, and which of those a `git` action stands for.

use std::path::{Path, PathBuf};

use crate::history::ActionMap;
use crate::project;
use crate::staged::Staged;
use crate::tree::Tree;

/// What a `git` action stands for, and the scratch of git and its tools: among the files that all
/// work trees share, and among those of one.
const SHARED: &str = "refs packed-refs reftable config logs gc.pid gc.log info/refs lfs/tmp lfs/logs \
    annex/tmp annex/othertmp annex/keysdb annex/keysdb.cache opencode";
const OWN: &str = "HEAD index refs reftable logs ORIG_HEAD FETCH_HEAD COMMIT_EDITMSG AUTO_MERGE";

/// The folders of one work tree and its repository.
#[derive(Clone, Debug)]
pub struct RepositoryFolders {
    /// The top of the work tree.
    pub top: PathBuf,
    /// What has its `HEAD` and its index.
    pub own: PathBuf,
    /// What has the objects and the refs, which is the same but for a linked work tree.
    pub common: PathBuf,
}

impl RepositoryFolders {
    /// Those of the work tree that `folder` is in.
    pub fn of(tree: &dyn Tree, folder: &Path) -> Option<Self> {
        let top = project::work_tree(tree, folder)?;
        let nothing = ActionMap::default();
        let own = Staged::new("/".as_ref(), tree, &nothing)
            .resolve_fully(&project::git_folder(tree, &top)?)
            .ok()?;
        Some(Self { common: project::common_folder(tree, &own)?, own, top })
    }

    /// Whether `path` is left to `git` actions, or is git's scratch.
    pub fn is_left_to_actions(&self, path: &Path) -> bool {
        let is_among = |names: &str, inside: &Path| names.split(' ').any(|name| inside == name);
        let is_own = path.strip_prefix(&self.own).is_ok_and(|inside| {
            is_among(OWN, inside)
                || inside.as_os_str().as_encoded_bytes().starts_with(b"sharedindex.")
        });
        is_own
            || path.strip_prefix(&self.common).is_ok_and(|inside| {
                let is_object = inside.starts_with("objects")
                    && !Path::new("objects/info/alternates").starts_with(inside);
                is_object
                    || is_among(SHARED, inside)
                    || inside.extension().is_some_and(|it| it == "lock")
            })
    }
}
