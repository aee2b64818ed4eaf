//! The plan that a refresh has made of what was left of a sealed one.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::action::ActionId;
use crate::tree::{Disk, Tree, TreeMut};

/// Kept beside the sealed plan, so that no command runs once from each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Successor {
    /// Its id.
    pub plan: String,
    /// The sealed plan's commands and tool calls that it has taken over.
    pub actions: BTreeSet<ActionId>,
}

impl Successor {
    /// That of the plan file at `plan`, if it has one.
    pub fn of(tree: &dyn Tree, plan: &Path) -> Option<Self> {
        serde_json::from_slice(&tree.read(&path_beside(plan)).ok()?).ok()
    }

    pub(crate) fn save(&self, plan: &Path) -> io::Result<()> {
        let path = path_beside(plan);
        Disk.write_tail(&path, 0, &serde_json::to_vec(self)?)?;
        Disk.sync(&Vec::from_iter(path.ancestors().take(2).map(Path::to_owned)))
    }
}

fn path_beside(plan: &Path) -> PathBuf {
    plan.with_added_extension("successor")
}
