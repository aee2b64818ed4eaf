//! What a clone held when it was last filled or collected.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Stamp;

/// A node for each layer's folder, named by its real path.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest(pub Vec<Node>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Node {
    pub name: OsString,
    /// In the clone.
    pub own: Stamp,
    /// That of the real file, or the layer's, which it is a copy of.
    pub source: Stamp,
    /// Whether it has another content or another time than that.
    pub is_adapted: bool,
    /// Whether it may have changed since, and still have its stamp.
    pub is_unsure: bool,
    /// Sorted by name.
    pub entries: Vec<Node>,
}

impl Manifest {
    pub fn of(&self, top: &Path) -> Option<&Node> {
        self.0.iter().find(|it| it.name == top)
    }

    pub fn find(&self, path: &Path) -> Option<&Node> {
        self.0
            .iter()
            .find_map(|top| path.strip_prefix(&top.name).ok()?.iter().try_fold(top, Node::get))
    }

    pub fn find_mut(&mut self, path: &Path) -> Option<&mut Node> {
        self.0.iter_mut().find_map(|top| {
            path.strip_prefix(&top.name).ok()?.iter().try_fold(top, |node, name| {
                let at = node.position(name)?;
                node.entries.get_mut(at)
            })
        })
    }
}

impl Node {
    pub fn get(&self, name: &OsStr) -> Option<&Self> {
        self.position(name).map(|at| &self.entries[at])
    }

    /// Has each file copied again that was written after `time`.
    pub fn distrust(&mut self, time: i64) {
        if self.own.ctime > time {
            self.source = Stamp::default();
        }
        for entry in &mut self.entries {
            entry.distrust(time);
        }
    }

    pub fn has_unsure(&self) -> bool {
        self.is_unsure || self.entries.iter().any(Self::has_unsure)
    }

    fn position(&self, name: &OsStr) -> Option<usize> {
        self.entries.binary_search_by(|it| it.name.as_os_str().cmp(name)).ok()
    }
}
