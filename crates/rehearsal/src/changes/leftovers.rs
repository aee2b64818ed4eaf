//! What the view holds at the end that is not in the plan.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use dryrun_plan::cache::is_cache;
use dryrun_plan::project::temporary_folders;
use dryrun_plan::tree::{Disk, FileType};
use dryrun_plan::{Fingerprint, Mode, Staged};

use super::classify::{Classifier, Zone};
use super::names::is_tool_state;
use super::view_files::Own;

/// How many paths a note names.
const NAMED: usize = 8;

/// What was written in hidden and temporary folders, and is thrown away.
pub(crate) struct Leftovers<'a> {
    classifier: &'a Classifier<'a>,
    /// Files, links and deletions.
    files: Vec<(PathBuf, Own)>,
    /// Caches, which were not looked into.
    caches: Vec<PathBuf>,
}

impl<'a> Leftovers<'a> {
    /// `caches` are those that a scan has come across.
    pub fn find(classifier: &'a Classifier<'a>, staged: &Staged, caches: &[PathBuf]) -> Self {
        let (layout, view) = (classifier.layout, classifier.layout.files());
        let is_noise = |path: &Path| {
            let places = layout.home.iter().chain(temporary_folders());
            let is_tagged = || is_cache(path, |mark| view.own(&path.join(mark)).is_some());
            places.filter_map(|place| path.strip_prefix(place).ok()).any(is_tool_state)
                || is_tagged()
        };
        let is_planned =
            |path: &Path| staged.planned(path).is_ok_and(|it| it.is_some_and(|it| !it.is_folder()));
        let mut leftovers = Self { classifier, files: Vec::new(), caches: caches.to_vec() };
        let is_repository = |top: &Path| layout.git.as_ref().is_some_and(|git| git.common == top);
        for top in view.tops().iter().filter(|it| *it != layout.root() && !is_repository(it)) {
            if layout.caches.iter().any(|it| top.starts_with(it)) {
                leftovers.caches.push(top.clone());
                continue;
            }
            for (path, own) in view.walk(top, |it| !is_noise(it) && !is_planned(it)) {
                let is_left = || {
                    !is_planned(&path)
                        && classifier.of(&path, own.is_folder()).zone == Zone::Scratch
                };
                match own.file_type() {
                    Some(FileType::Special) => {}
                    Some(FileType::Folder) => {
                        leftovers.caches.extend(is_noise(&path).then_some(path))
                    }
                    _ if is_left() && !is_noise(&path) => leftovers.files.push((path, own)),
                    _ => {}
                }
            }
        }
        leftovers
    }

    /// The files that were written until `time`.
    pub fn written_until(&self, time: i64) -> impl Iterator<Item = &PathBuf> {
        let files = self
            .files
            .iter()
            .filter(move |(_, own)| own.file_type().is_some() && own.ctime() <= time);
        files.map(|(path, _)| path)
    }

    /// The files, in caches too, that have the very content of one of the `lost`.
    pub fn copies_of<'f>(&self, lost: impl Iterator<Item = &'f Fingerprint>) -> Vec<PathBuf> {
        let lost = HashSet::<Fingerprint>::from_iter(
            lost.filter(|it| it.size() > 0).map(|it| it.clone().with_mode(Mode(0))),
        );
        let (view, sizes) = (
            self.classifier.layout.files(),
            BTreeSet::from_iter(lost.iter().map(Fingerprint::size)),
        );
        let cached = self
            .caches
            .iter()
            .filter(|_| !lost.is_empty())
            .flat_map(|top| view.walk(top, |_| true));
        let is_copy = |(path, own): &(PathBuf, Own)| {
            matches!(own, Own::Present(it) if it.file_type == FileType::File && sizes.contains(&it.size))
                && Fingerprint::take(&Disk, &view.place_of(path))
                    .is_ok_and(|it| lost.contains(&it.with_mode(Mode(0))))
        };
        self.files.iter().cloned().chain(cached).filter(is_copy).map(|(path, _)| path).collect()
    }

    /// The note on them, if there are any.
    pub fn note(&self) -> Option<String> {
        let home = self.classifier.layout.home.as_ref();
        let names = self.files.iter().map(|(path, own)| {
            let name = match home.and_then(|home| path.strip_prefix(home).ok()) {
                Some(rest) => format!("~/{}", rest.display()),
                None => path.display().to_string(),
            };
            name + if own.file_type().is_none() { " (deleted)" } else { "" }
        });
        let (layout, view) = (self.classifier.layout, self.classifier.layout.files());
        let built =
            layout.linked.iter().filter(|it| view.own_entries(it).is_ok_and(|it| !it.is_empty()));
        note(
            "Thrown away, outside the project",
            names.chain(built.map(|it| format!("{}/", it.display()))),
        )
    }
}

/// `What: a, b and 3 more.`, unless there are no items.
pub(crate) fn note(what: &str, items: impl IntoIterator<Item = String>) -> Option<String> {
    let items = Vec::from_iter(BTreeSet::from_iter(items));
    (!items.is_empty()).then(|| format!("{what}: {}.", list(&items)))
}

/// `a, b and 3 more`.
pub(crate) fn list(items: &[String]) -> String {
    match items.split_at_checked(NAMED) {
        Some((named, rest)) if !rest.is_empty() => {
            format!("{} and {} more", named.join(", "), rest.len())
        }
        _ => items.join(", "),
    }
}
