//! Folding a folder that is deleted or moved whole into one row.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use dryrun_plan::net::{Net, PathChange};
use dryrun_plan::{Fingerprint, Kind, Target};

use crate::alike::Alike;

/// One line of a plan's changes, and the entries of its [`Net`] that it stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The entry that it is about.
    pub entry: usize,
    /// What goes or moves with it, if it is a folder, or the other files with its edit.
    pub inside: Vec<usize>,
    /// Where the folder moves to, if it does.
    pub moved_to: Option<Target>,
    /// The files that it stands for, if they get the same edit.
    pub alike: Option<Alike>,
}

impl Row {
    /// The row of just one entry.
    pub fn of(entry: usize) -> Self {
        Self { entry, inside: Vec::new(), moved_to: None, alike: None }
    }

    /// The row of files that get the same edit.
    pub fn of_alike(alike: Alike) -> Self {
        let (entry, inside) = (alike.entries[0], alike.entries[1..].into());
        Self { inside, alike: Some(alike), ..Self::of(entry) }
    }

    /// All of its entries.
    pub fn entries(&self) -> impl Iterator<Item = usize> + Clone {
        [self.entry].into_iter().chain(self.inside.iter().copied())
    }
}

pub(crate) fn fold(net: &Net) -> Vec<Row> {
    let changes = || net.entries.iter().enumerate().filter_map(|(at, it)| Some((at, it.path()?)));
    let deleted: HashMap<_, _> = changes()
        .filter(|(_, it)| it.is_folder_delete() && it.folded.is_none())
        .map(|(at, it)| (&it.to, at))
        .collect();
    let outermost =
        |path: &Target| path.ancestors().filter_map(|it| deleted.get(&it).copied()).last();

    let mut contents = BTreeMap::<usize, Vec<(usize, &PathChange)>>::new();
    for (at, change) in changes().filter(|(_, it)| it.before != Fingerprint::Absent) {
        outermost(&change.from)
            .inspect(|folder| contents.entry(*folder).or_default().push((at, change)));
    }
    let mut rows: BTreeMap<_, _> = (0..net.entries.len()).map(|at| (at, Row::of(at))).collect();
    let mut scaffolds: HashMap<_, _> =
        changes().filter(|(_, it)| it.is_scaffold()).map(|(at, it)| (&it.to, at)).collect();
    for at in scaffolds.values() {
        _ = rows.remove(at)
    }
    for (folder, contents) in contents {
        let from = net.entries[folder].path().map_or(Path::new(""), |it| it.from.as_path());
        let moved_to = destination(from, contents.iter().map(|(_, change)| *change));
        // A file that changes on its way has a diff to show.
        let is_covered = |change: &PathChange| match change.kind() {
            Some(Kind::Move) => {
                moved_to.is_some()
                    && change.before == change.after
                    && change.replaces == Fingerprint::Absent
            }
            // The row of a move must not hide a file that is deleted.
            kind => kind == Some(Kind::Delete) && (moved_to.is_none() || change.is_folder_delete()),
        };
        let covered = contents.iter().filter(|it| is_covered(it.1));
        let made = covered.clone().flat_map(|(_, change)| change.to.ancestors());
        let made =
            made.filter(|_| moved_to.is_some()).filter_map(|folder| scaffolds.remove(&folder));
        let inside = Vec::from_iter(covered.map(|it| it.0).chain(made));
        for at in &inside {
            _ = rows.remove(at)
        }
        rows.insert(folder, Row { entry: folder, inside, moved_to, alike: None });
    }
    rows.into_values().collect()
}

/// The folder that most files of `from` move to, each keeping its place inside, if the rest go.
fn destination<'a>(from: &Path, contents: impl Iterator<Item = &'a PathChange>) -> Option<Target> {
    let files = contents.filter(|change| !change.is_folder_delete());
    let (deleted, others): (Vec<_>, Vec<_>) = files.partition(|it| it.kind() == Some(Kind::Delete));
    if deleted.len() >= others.len() {
        return None;
    }
    let mut folders = others.into_iter().map(|change| {
        let place = change.from.as_path().strip_prefix(from).ok()?;
        let folder = change.to.ancestors().nth(place.iter().count() - 1)?;
        (change.from != change.to && change.to.as_path().ends_with(place) && !folder.is_root())
            .then_some(folder)
    });
    let first = folders.next()??;
    folders.all(|folder| folder.as_ref() == Some(&first)).then_some(first)
}
