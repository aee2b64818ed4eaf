//! Finding the paths at which the view may differ from the plan so far.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dryrun_plan::tree::{Disk, FileType, Listing, Metadata};
use dryrun_plan::{GroupKind, Key, StageError, Staged};

use super::classify::{Class, Classifier, Zone};
use super::concurrent_edits::ConcurrentEdits;
use super::git::RepositoryWatch;
use super::ignored::Ignored;
use super::known::KnownVersions;
use super::view_files::{Own, Stamp};
use crate::layout::Layout;

/// A new ignored folder with more files than this is one action, as a build folder always is.
const MAX_SINGLE_FILES: u64 = 1000;

/// How hard a scan looks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// After a call: only at what has a new stamp.
    Quick,
    /// After a commit, before a held call and at the end.
    Full,
}

/// What belongs in the plan now, wherever it is.
#[derive(Default)]
pub(crate) struct Wanted {
    /// What a file tool wrote. It is shown with its diff, also in a folded folder.
    pub by_hand: Vec<PathBuf>,
    /// What a command names, with all below it. That matters in caches and hidden folders.
    pub named: Vec<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Found {
    /// The view has its own version of these.
    pub present: BTreeMap<PathBuf, Metadata>,
    /// Those of them that are taken whole, each with what is at its place in the view.
    pub trees: HashMap<PathBuf, Listing>,
    /// These are not in the view, nor is anything below them. Some say since when.
    pub gone: BTreeMap<PathBuf, Option<i64>>,
    /// The files that are as they were known, and that the plan does not have, each with its mtime.
    pub known: Vec<(PathBuf, i64)>,
    /// Folded folders that the view has written in. They were not looked into.
    pub folded: Vec<PathBuf>,
    pub caches: Vec<PathBuf>,
    /// FIFOs and sockets.
    pub special: Vec<PathBuf>,
    /// Folders that could not be looked into, each with why.
    pub unreadable: Vec<(PathBuf, String)>,
}

/// What the scans so far have seen.
#[derive(Default)]
pub(crate) struct Scanner {
    ignored: RefCell<Ignored>,
    seen: RefCell<Seen>,
}

#[derive(Default)]
struct Seen {
    stamps: HashMap<PathBuf, Stamp>,
    names: HashMap<PathBuf, BTreeSet<OsString>>,
    /// How many entries each tree had, and when the last of them changed.
    trees: HashMap<PathBuf, (usize, i64)>,
}

/// One scan at work.
pub(crate) struct Scan<'a> {
    pub scanner: &'a Scanner,
    pub classifier: &'a Classifier<'a>,
    pub staged: &'a Staged<'a>,
    pub edits: &'a ConcurrentEdits,
    pub known: &'a KnownVersions,
    pub depth: Depth,
    pub wanted: &'a Wanted,
}

/// A folder that is still to be looked into.
struct Visit {
    folder: PathBuf,
    /// No real entry shows in it.
    hides_real: bool,
    /// It is only on the way to something wanted.
    is_on_the_way: bool,
}

impl Scanner {
    /// A classifier for one look at the view.
    pub fn classifier<'a>(
        &'a self,
        layout: &'a Layout,
        repository: Option<&'a RepositoryWatch<'a>>,
        includes_caches: bool,
    ) -> Classifier<'a> {
        Classifier {
            layout,
            repository,
            newly_tracked: None,
            includes_caches,
            temporary: &[],
            ignored: &self.ignored,
            folders: RefCell::default(),
        }
    }

    /// Makes the next scan look at everything again, after this one's findings were not recorded.
    pub fn forget(&self) {
        self.seen.take();
    }
}

impl Scan<'_> {
    /// Looks at all of the view, but not into folded folders.
    pub fn all(&self) -> Result<Found, StageError> {
        if self.depth == Depth::Full {
            self.scanner.ignored.borrow_mut().forget();
        }
        let (layout, mut found) = (self.classifier.layout, Found::default());
        let mut tops = BTreeSet::from_iter(layout.files().tops());
        let others = layout.home.iter().chain(layout.git.as_ref().map(|git| &git.top));
        tops.extend(others.filter(|it| !it.starts_with(layout.root())).cloned());
        let visit = |folder: &PathBuf| {
            let is_on_the_way = self.is_left_out(folder, &self.classifier.of(folder, true));
            let visit = Visit { folder: folder.clone(), hides_real: false, is_on_the_way };
            (!is_on_the_way || self.leads_to_more(folder)).then_some(visit)
        };
        let mut visits = Vec::from_iter(tops.iter().filter_map(visit));
        while let Some(visit) = visits.pop() {
            for (path, own) in self.entries(&visit, &mut found)? {
                if !tops.contains(&path) {
                    visits.extend(self.look_at(path, own, &visit, false, &mut found)?);
                }
            }
        }
        Ok(found)
    }

    /// Looks at the folded folder `top`.
    pub fn folded(&self, top: &Path) -> Result<Found, StageError> {
        let (view, mut found) = (self.classifier.layout.files(), Found::default());
        let hides_real = top.ancestors().skip(1).any(|it| view.hides_real(it));
        let above = Visit { folder: PathBuf::new(), hides_real, is_on_the_way: false };
        let Some(own) = view.own(top) else { return Ok(found) };
        let mut visits =
            Vec::from_iter(self.look_at(top.to_owned(), own, &above, true, &mut found)?);
        while let Some(visit) = visits.pop() {
            for (path, own) in self.entries(&visit, &mut found)? {
                visits.extend(self.look_at(path, own, &visit, true, &mut found)?);
            }
        }
        Ok(found)
    }

    /// The view's own entries of a folder. Those that have gone without a trace go to `found`.
    fn entries(&self, visit: &Visit, found: &mut Found) -> Result<Vec<(PathBuf, Own)>, StageError> {
        let folder = &visit.folder;
        let entries = match self.classifier.layout.files().own_entries(folder) {
            Ok(entries) => entries,
            Err(why) => {
                found.unreadable.push((folder.clone(), why.kind().to_string()));
                return Ok(Vec::new());
            }
        };
        let has_new_rules = entries.iter().any(|(name, own)| {
            let is_new =
                || self.scanner.seen.borrow().stamps.get(&folder.join(name)) != Some(&own.stamp());
            (name == ".gitignore" || name == ".git") && is_new()
        });
        if has_new_rules {
            self.scanner.ignored.borrow_mut().forget();
        }
        self.find_missing(visit, entries.iter().map(|(name, _)| name.clone()).collect(), found)?;
        Ok(entries.into_iter().map(|(name, own)| (folder.join(name), own)).collect())
    }

    /// Some deletions leave no mark: of what only the plan has, and of all that was in a folder
    /// which was then made anew.
    fn find_missing(
        &self,
        visit: &Visit,
        names: BTreeSet<OsString>,
        found: &mut Found,
    ) -> Result<(), StageError> {
        let Visit { folder, is_on_the_way, .. } = visit;
        let hides_real = visit.hides_real && !is_on_the_way;
        let mut seen = self.scanner.seen.borrow_mut();
        let last = seen.names.get(folder).filter(|_| self.depth == Depth::Quick);
        let candidates = match last {
            Some(last) if !hides_real || *last == names => last.iter().cloned().collect(),
            _ if self.staged.file_type(folder)? != Some(FileType::Folder) => Vec::new(),
            _ if hides_real => self.staged.list(folder)?,
            _ => self.staged.planned_names(folder)?.into_iter().collect(),
        };
        let missing = candidates.iter().filter(|name| !names.contains(*name));
        for path in missing
            .map(|name| folder.join(name))
            .filter(|it| !self.classifier.layout.is_temporary(it))
        {
            // What a person has put there since, the view has never seen.
            if self.is_written_by_plan(&path)? || (hides_real && !self.edits.covers(&path)) {
                found.gone.insert(path, None);
            }
        }
        // A folder that is in use does not learn that it has become real, and marks no deletion.
        for path in self.known.present_in(folder).filter(|_| self.depth == Depth::Full) {
            if path.file_name().is_some_and(|it| !names.contains(it)) && self.known.has_real(path) {
                found.gone.insert(path.clone(), None);
            }
        }
        seen.names.insert(folder.clone(), names);
        Ok(())
    }

    /// An action may only pin the state of a database's file, which the view then need not have.
    fn is_written_by_plan(&self, path: &Path) -> Result<bool, StageError> {
        let target = self.staged.target(path);
        let mut is_pinned = false;
        for action in self.staged.find(Key::At(&target)) {
            let action = action?;
            is_pinned = action.change.effects().all(|it| it.before == it.after);
            if !is_pinned {
                break;
            }
        }
        Ok(!is_pinned && self.staged.planned(path)?.is_some())
    }

    /// Notes what there is to note of one entry, and says whether to look into it.
    fn look_at(
        &self,
        path: PathBuf,
        own: Own,
        above: &Visit,
        is_unfolding: bool,
        found: &mut Found,
    ) -> Result<Option<Visit>, StageError> {
        let last = self.scanner.seen.borrow_mut().stamps.insert(path.clone(), own.stamp());
        let is_as_seen = self.depth == Depth::Quick && last == Some(own.stamp());
        let is_wanted = self
            .wanted
            .by_hand
            .iter()
            .chain(&self.wanted.named)
            .any(|it| it.starts_with(&path) || path.starts_with(it));
        if is_as_seen && !is_wanted && own.file_type().is_some_and(|it| it != FileType::Folder) {
            return Ok(None);
        }
        let is_known = self.known.has(&path, own) && self.staged.planned(&path)?.is_none();
        if is_known && !own.is_folder() {
            if let Own::Present(file) = own {
                found.known.push((path, file.mtime));
            }
            return Ok(None);
        }
        let was = self.staged.file_type(&path)?;
        let is_folder = own.file_type().or(was) == Some(FileType::Folder);
        let class = self.classifier.of(&path, is_folder);
        let is_planned_tree = self.staged.planned(&path)?.is_some_and(|it| it.is_tree());

        let mut is_on_the_way = self.is_left_out(&path, &class);
        // Each of the files of an ignored folder that is deleted counts, so the agent hears now.
        let can_wait =
            own.is_folder() || (is_folder && class.is_in(GroupKind::Build)) || above.is_on_the_way;
        if class.is_folded() && !is_unfolding && can_wait {
            found.folded.extend((!above.is_on_the_way).then(|| path.clone()));
            if is_planned_tree || !self.wanted.by_hand.iter().any(|it| it.starts_with(&path)) {
                return Ok(None);
            }
            is_on_the_way = true;
        } else if is_on_the_way {
            found
                .caches
                .extend((class.zone == Zone::Cache && !above.is_on_the_way).then(|| path.clone()));
            if class.zone == Zone::Git || !self.leads_to_more(&path) {
                return Ok(None);
            }
        }

        let metadata = match own {
            Own::Present(metadata) if metadata.file_type != FileType::Special => metadata,
            _ => {
                let was_special = was == Some(FileType::Special);
                found
                    .special
                    .extend((was_special || own.file_type().is_some()).then(|| path.clone()));
                if was.is_some() && !was_special {
                    found.gone.insert(path, Some(own.ctime()));
                }
                return Ok(None);
            }
        };
        let view = self.classifier.layout.files();
        let hides_real = own.is_folder()
            && (above.hides_real || was != Some(FileType::Folder) || view.hides_real(&path));
        let may_be_tree = own.is_folder()
            && (is_planned_tree || (is_unfolding && hides_real && class.is_folded()));
        if may_be_tree && self.take_as_tree(&path, &class, is_planned_tree, found)? {
            found.present.extend(found.trees.contains_key(&path).then_some((path, metadata)));
            return Ok(None);
        }
        if (!is_as_seen || is_wanted) && !is_known {
            found.present.insert(path.clone(), metadata);
        }
        Ok(own.is_folder().then_some(Visit { folder: path, hides_real, is_on_the_way }))
    }

    /// Whether the view's own `folder` is one action. If it may have changed, it goes to `found`.
    fn take_as_tree(
        &self,
        folder: &Path,
        class: &Class,
        is_planned: bool,
        found: &mut Found,
    ) -> Result<bool, StageError> {
        let is_built = class.is_in(GroupKind::Build);
        let is_new = self.staged.file_type(folder)? != Some(FileType::Folder);
        let is_untouched =
            self.staged.find(Key::Below(&self.staged.target(folder))).next().is_none()
                && (is_new || self.staged.planned(folder)?.is_none());
        if !(is_planned || (is_untouched && (is_built || is_new))) {
            return Ok(false);
        }
        let listing = match Listing::without_caches(
            &Disk,
            &self.classifier.layout.files().place_of(folder),
        ) {
            Ok(listing) => listing,
            Err(why) => {
                found.unreadable.push((folder.to_owned(), why.kind().to_string()));
                return Ok(true);
            }
        };
        if !is_planned && !is_built && listing.files() <= MAX_SINGLE_FILES {
            return Ok(false);
        }
        let newest = listing.entries.iter().map(|(_, it)| it.ctime).max().unwrap_or_default();
        let stamp = (listing.entries.len(), newest);
        if self.scanner.seen.borrow_mut().trees.insert(folder.to_owned(), stamp) != Some(stamp) {
            found.trees.insert(folder.to_owned(), listing);
        }
        Ok(true)
    }

    fn is_left_out(&self, path: &Path, class: &Class) -> bool {
        match class.zone {
            Zone::Plain | Zone::Group(_) => false,
            Zone::Git => true,
            Zone::Cache | Zone::Scratch => !self.wanted.named.iter().any(|it| path.starts_with(it)),
        }
    }

    /// Whether something at or below `path`, which is left out, is wanted or in the plan already.
    fn leads_to_more(&self, path: &Path) -> bool {
        let target = self.staged.target(path);
        let is_planned = || {
            [Key::At(&target), Key::Below(&target)]
                .iter()
                .any(|key| self.staged.find(*key).next().is_some())
        };
        let mut wanted = self.wanted.by_hand.iter().chain(&self.wanted.named);
        wanted.any(|it| it.starts_with(path))
            || (!self.classifier.layout.is_temporary(path) && is_planned())
    }
}
