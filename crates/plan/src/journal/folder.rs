//! Where a run keeps its journal and its holding area.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::RunId;
use crate::action::ActionId;
use crate::fingerprint::{Fingerprint, Hash, Mode};
use crate::target::Target;
use crate::tree::{Listing, Tree, TreeMut};

/// Leaves room, within the 255 bytes of a name, for what goes in front.
const MAX_NAME_BYTES: usize = 200;

/// One run's folder in a project's store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFolder {
    /// The run's number.
    pub id: RunId,
    path: PathBuf,
}

impl RunFolder {
    /// The folder of run `id` in `store`.
    pub fn new(store: &Path, id: RunId) -> Self {
        Self { id, path: store.join("runs").join(id.to_string()) }
    }

    /// The folder of a journal that is in no store.
    pub(super) fn around(journal: &Path, id: RunId) -> Self {
        Self { id, path: journal.parent().unwrap_or(journal).to_owned() }
    }

    /// The runs in `store`, oldest first.
    pub fn all(tree: &dyn Tree, store: &Path) -> io::Result<Vec<Self>> {
        let folder = store.join("runs");
        let names =
            if tree.metadata(&folder)?.is_some() { tree.list(&folder)? } else { Vec::new() };
        let mut ids: Vec<RunId> =
            names.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
        ids.sort_unstable();
        Ok(ids.into_iter().map(|id| Self::new(store, id)).collect())
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The journal's file.
    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    /// The holding area.
    pub fn holding(&self) -> PathBuf {
        self.path.join("holding")
    }

    /// Where the file that `action` replaced or removed at `target` is held.
    pub fn held(&self, action: ActionId, target: &Target) -> PathBuf {
        self.in_holding(action.to_string(), target)
    }

    /// Where a save is held that landed at `target` during `action`, and that another overtook.
    pub fn overtaken(&self, action: ActionId, target: &Target) -> PathBuf {
        self.in_holding(format!("overtaken-{action}"), target)
    }

    /// Where the git objects are held to which `action` took the last ref away.
    pub fn held_objects(&self, action: ActionId) -> PathBuf {
        self.holding().join(format!("{action}-objects.pack"))
    }

    /// Where the input and the result of the tool call `action` are held, for its undo.
    pub fn held_call(&self, action: ActionId) -> PathBuf {
        self.holding().join(format!("call-{action}.json"))
    }

    /// Where a copy of `target`, as it was with this fingerprint, is held for the commands.
    pub fn saved(&self, target: &Target, state: &Fingerprint) -> PathBuf {
        let key = serde_json::to_vec(&(target, state)).expect("both always serialize");
        self.in_holding(format!("saved-{}", Hash::of(&key).short(16)), target)
    }

    /// The files and trees in the holding area, with their sizes.
    pub fn holdings(&self, tree: &dyn Tree) -> io::Result<Vec<(PathBuf, u64)>> {
        let holding = self.holding();
        let names =
            if tree.metadata(&holding)?.is_some() { tree.list(&holding)? } else { Vec::new() };
        let with_size = |name: OsString| {
            let path = holding.join(name);
            let size = Listing::of(tree, &path).map_or(0, |held| held.size());
            Ok((path, size))
        };
        names.into_iter().map(with_size).collect()
    }

    /// Makes the folders, and returns those to sync.
    pub(crate) fn make(&self, tree: &dyn TreeMut) -> io::Result<Vec<PathBuf>> {
        make_private_folders(tree, &self.holding())?;
        // Up to the state folder's parent: an earlier run may have died before it synced them.
        Ok(self.holding().ancestors().take(7).map(Path::to_owned).collect())
    }

    fn in_holding(&self, prefix: String, target: &Target) -> PathBuf {
        let name = target.as_path().file_name().unwrap_or_default().to_string_lossy();
        let end = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..];
        self.holding().join(format!("{prefix}-{end}"))
    }
}

pub(crate) fn make_private_folders(tree: &dyn TreeMut, folder: &Path) -> io::Result<()> {
    for missing in tree.missing_parents(&folder.join("_"))? {
        match tree.make_folder(&missing, Mode(0o700)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => made?,
        }
    }
    Ok(())
}
