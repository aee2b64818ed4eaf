//! The list on the left: what deserves a look, edits that many files get, the other files in their
//! folders, and then the commands.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use dryrun_plan::Target;
use dryrun_plan::net::{Entry, PathChange};
use dryrun_plan::text::count;
use dryrun_review::{Alike, Sheet};

pub struct List {
    /// Each folder is followed by all that is inside it.
    pub nodes: Vec<Node>,
    /// The nodes that no closed folder hides.
    pub visible: Vec<usize>,
}

pub struct Node {
    /// Safe to print.
    pub label: String,
    pub depth: usize,
    /// What it stands for itself. A folder need not change, and the overview stands for nothing.
    pub entry: Option<usize>,
    pub parent: Option<usize>,
    /// The files inside it, if it stands for one edit that they all get.
    pub alike: Option<Alike>,
    /// The first node that is not inside it.
    end: usize,
    pub is_closed: bool,
    /// Whether something in it deserves a look.
    pub is_flagged: bool,
}

impl List {
    pub fn new(sheet: &Sheet) -> Self {
        let mut list = Self { nodes: Vec::new(), visible: Vec::new() };
        if !sheet.concerns().is_empty()
            || !sheet.plan.notes.is_empty()
            || sheet.net.entries.is_empty()
        {
            list.push("Look first".into(), None, None, true);
        }
        let mut listed = HashSet::new();
        for alike in sheet.alike() {
            let label = format!("the same edit in {}", count(alike.entries.len(), "file"));
            let node = list.push(label, None, None, false);
            for &at in &alike.entries {
                list.push(sheet.net.entries[at].subject(), Some(at), Some(node), false);
                listed.insert(at);
            }
            (list.nodes[node].is_closed, list.nodes[node].alike) = (true, Some(alike));
        }
        let entries = || sheet.net.entries.iter().enumerate().filter(|it| !listed.contains(&it.0));
        let mut paths: Vec<_> = entries().filter_map(|(at, it)| Some((at, it.path()?))).collect();
        paths.sort_by_key(|(_, change)| &change.to);
        let mut folders = HashMap::new();
        for (at, change) in paths {
            let parent = list.folder_of(&change.to, &mut folders);
            let node = list.push(label(change), Some(at), parent, sheet.is_flagged(at));
            if change.holds_changes {
                folders.insert(change.to.clone(), node);
                list.nodes[node].is_closed = change.is_folder_delete();
            }
        }
        for (at, entry) in entries().filter(|(_, it)| matches!(it, Entry::Action(_))) {
            list.push(entry.subject(), Some(at), None, sheet.is_flagged(at));
        }
        list.find_visible();
        list
    }

    /// `node` and what is inside it.
    pub fn subtree(&self, node: usize) -> Range<usize> {
        node..self.nodes[node].end
    }

    pub fn is_folder(&self, node: usize) -> bool {
        self.subtree(node).len() > 1
    }

    /// The entries that a choice on `node` is about.
    pub fn entries(&self, node: usize) -> impl Iterator<Item = usize> + Clone {
        self.nodes[self.subtree(node)].iter().filter_map(|node| node.entry)
    }

    /// Where `node`, or the closed folder that hides it, is among the visible nodes.
    pub fn row_of(&self, node: usize) -> usize {
        self.visible.partition_point(|visible| *visible <= node).saturating_sub(1)
    }

    pub fn set_closed(&mut self, node: usize, is_closed: bool) {
        self.nodes[node].is_closed = is_closed;
        self.find_visible();
    }

    /// Opens the folders around `node`.
    pub fn reveal(&mut self, mut node: usize) {
        while let Some(parent) = self.nodes[node].parent {
            (self.nodes[parent].is_closed, node) = (false, parent);
        }
        self.find_visible();
    }

    fn find_visible(&mut self) {
        let next = |at: &usize| {
            Some(if self.nodes.get(*at)?.is_closed { self.nodes[*at].end } else { at + 1 })
        };
        self.visible =
            std::iter::successors(Some(0), next).take_while(|at| *at < self.nodes.len()).collect();
    }

    /// The node of the folder that holds `path`, made if need be. What is outside the project
    /// stands alone under its whole path, so that no folder's choice covers it unnoticed.
    fn folder_of(&mut self, path: &Target, folders: &mut HashMap<Target, usize>) -> Option<usize> {
        let above =
            Vec::from_iter(path.ancestors().filter(|it| !it.is_root() && !path.is_outside()));
        above.into_iter().rev().fold(None, |parent, folder| {
            let label = format!("{}/", name(&folder));
            Some(*folders.entry(folder).or_insert_with(|| self.push(label, None, parent, false)))
        })
    }

    fn push(
        &mut self,
        label: String,
        entry: Option<usize>,
        parent: Option<usize>,
        is_flagged: bool,
    ) -> usize {
        let (at, depth) =
            (self.nodes.len(), parent.map_or(0, |parent| self.nodes[parent].depth + 1));
        self.nodes.push(Node {
            label,
            depth,
            entry,
            parent,
            alike: None,
            end: at + 1,
            is_closed: false,
            is_flagged,
        });
        let mut above = parent;
        while let Some(folder) = above.map(|folder| &mut self.nodes[folder]) {
            (folder.end, above) = (at + 1, folder.parent);
            folder.is_flagged |= is_flagged;
        }
        at
    }
}

fn label(change: &PathChange) -> String {
    match name(&change.to) {
        name if change.from != change.to => format!("{name} <- {}", change.from),
        name if change.is_loose() => format!("ignored files in {name}/"),
        name if change.is_folder() => format!("{name}/"),
        name => name,
    }
}

fn name(path: &Target) -> String {
    let whole = path.to_string();
    whole
        .rsplit_once('/')
        .filter(|_| !path.is_outside())
        .map_or(&*whole, |(_, name)| name)
        .to_owned()
}
