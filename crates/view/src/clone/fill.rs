//! Making a clone show the real folders with their layers on top.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use rustix::fs::FileType;

use super::listing::{self, Entry, Walk, is_gone};
use super::manifest::{Manifest, Node};
use super::{CACHE_TAG, ProjectClone, Stamp, at, copy};
use crate::{Kind, Layer, lock};

/// One filling.
struct Fill<'a> {
    clone: &'a ProjectClone,
    /// Whether processes are at work in the clone.
    is_live: bool,
    /// Whether it has what a build has made, and would take for newer than any source.
    has_builds: bool,
    started: i64,
    all: u64,
    copied: AtomicU64,
    has_changed: AtomicBool,
    left_alone: Mutex<Vec<PathBuf>>,
    /// What has failed while it is live. The rest goes on, so that the manifest stays true.
    failure: Mutex<Option<io::Error>>,
}

impl ProjectClone {
    /// Returns what it has left alone, if it `is_live`.
    pub(super) fn fill(&self, is_live: bool) -> io::Result<Vec<PathBuf>> {
        let (mut guard, started) = (lock(&self.manifest), listing::now());
        let (manifest, layers) = (&*guard, Vec::from_iter(self.layers()));
        let list = |layer: &&Layer| {
            let (place, known) = (self.paths.of(&layer.path), manifest.of(&layer.path));
            let (wanted, found) = rayon::join(
                || self.wanted(layer),
                || Walk::new(self).list(&place, &layer.path, known),
            );
            io::Result::Ok((wanted?, found?))
        };
        let listings = layers.par_iter().map(list).collect::<io::Result<Vec<_>>>()?;
        let sizes = listings.iter().map(|it| it.0.size());
        let (files, bytes) = sizes.fold((0, 0), |all, it| (all.0 + it.0, all.1 + it.1));
        if bytes > Self::LIMITS.1 {
            let why = format!("it has more than {} GiB", Self::LIMITS.1 >> 30);
            return Err(io::Error::new(ErrorKind::FileTooLarge, why));
        }
        // Python's and the linters' caches go by more than which is newer.
        let is_build =
            |it: &Entry| it.is_cache && !matches!(it.name.as_encoded_bytes(), [b'.' | b'_', ..]);
        let has_builds = listings.iter().any(|it| it.1.any(&is_build))
            || (!manifest.0.is_empty() && self.shape.caches.iter().any(|it| it.holds_builds));
        let (copied, has_changed, left_alone, failure) = Default::default();
        let fill = Fill {
            clone: self,
            is_live,
            has_builds,
            started,
            all: files,
            copied,
            has_changed,
            left_alone,
            failure,
        };
        let mut new = Manifest::default();
        for (layer, (wanted, found)) in layers.iter().zip(&listings) {
            new.0.push(fill.folder(layer, &layer.path, wanted, found, manifest.of(&layer.path))?);
        }
        let old = std::mem::replace(&mut *guard, new);
        if fill.has_changed.load(Relaxed) || old.0.len() != guard.0.len() {
            self.restamp(&old, &mut guard)?;
            self.slot.save_manifest(&guard)?;
        }
        self.slot.note_use(&self.shape.root, files, bytes)?;
        // To free these takes a tenth of the time of listing them.
        rayon::spawn(move || drop((listings, old)));
        lock(&fill.failure).take().map_or(Ok(std::mem::take(&mut lock(&fill.left_alone))), Err)
    }

    /// The real entries of a layer's folder, with the layer's own over them.
    fn wanted(&self, layer: &Layer) -> io::Result<Entry> {
        let (walk, upper) = (Walk::new(self).with_limit(Self::LIMITS.0), layer.upper());
        let is_copied = *layer != self.shape.temporary;
        let real = is_copied.then(|| walk.list(&layer.path, &layer.path, None)).transpose()?;
        if !upper.exists() {
            fs::create_dir_all(&upper).map_err(at(&upper))?;
            copy::set_mode(&upper, real.as_ref().map_or(0o700, |it| it.stamp.mode))?;
        }
        let own = walk.list(&upper, &layer.path, None)?;
        Ok(cover(real.unwrap_or_default(), own, &upper))
    }

    /// Gives a new copy of the index the clone's own stamps.
    fn restamp(&self, old: &Manifest, new: &mut Manifest) -> io::Result<()> {
        let Some(index) = self.shape.advice.index() else { return Ok(()) };
        let is_new = |node: &&Node| old.find(index).is_none_or(|it| it.own != node.own);
        let Some(mtime) = new.find(index).filter(is_new).map(|it| it.own.mtime) else {
            return Ok(());
        };
        let stamps_of =
            |path: &Path| new.find(path).filter(|it| !it.is_adapted).map(|it| [it.source, it.own]);
        let place = self.paths.of(index);
        copy::rewrite(&place, |content| self.shape.advice.restamp(content, &stamps_of))?;
        copy::set_mtime(&place, mtime)?;
        if let Some(node) = new.find_mut(index) {
            node.own = Stamp::of(&place)?;
        }
        Ok(())
    }
}

/// What the folder `own` of a layer, which is at `place`, makes of the `real` one.
fn cover(real: Entry, own: Entry, place: &Path) -> Entry {
    let shows_real = real.stamp.is_folder() && !real.is_cache && !Kind::Clone.is_opaque(place);
    let mut folder = Entry {
        entries: if shows_real { real.entries } else { Vec::new() },
        name: own.name,
        ..own
    };
    let mut added = Vec::new();
    for entry in own.entries {
        let place = place.join(&entry.name);
        let real = folder.position(&entry.name).ok().map(|at| &mut folder.entries[at]);
        // Its name stays for now, so that the others can be found.
        let real = real.map(|it| {
            std::mem::replace(it, Entry { name: entry.name.clone(), ..Entry::default() })
        });
        let is_deleted = entry.stamp.file_type() == FileType::Symlink
            && place.symlink_metadata().is_ok_and(|it| Kind::Clone.is_deleted(&place, &it));
        if entry.stamp.is_folder() {
            added.push(cover(real.unwrap_or_default(), entry, &place));
        } else if !is_deleted {
            added.push(Entry { is_of_layer: true, ..entry });
        }
    }
    folder.entries.retain(|it| it.stamp != Stamp::default());
    folder.entries.extend(added);
    folder.entries.sort_by(|a, b| a.name.cmp(&b.name));
    folder
}

impl Fill<'_> {
    /// Makes the entries of the clone's folder for `path`, which are `found`, those that are `wanted`.
    fn folder(
        &self,
        layer: &Layer,
        path: &Path,
        wanted: &Entry,
        found: &Entry,
        known: Option<&Node>,
    ) -> io::Result<Node> {
        let place = self.clone.paths.of(path);
        let (mut own, known_of) =
            (found.stamp, |it: &Entry| known.and_then(|known| known.get(&it.name)));
        if own.mode & 0o700 != 0o700 {
            own.mode |= 0o700;
            copy::set_mode(&place, own.mode)?;
        }
        let is_wanted = |it: &&Entry| !it.is_cache && !it.stamp.is_special();
        let mut entries = Vec::new();
        for found in found
            .entries
            .iter()
            .filter(|it| !it.is_cache && wanted.get(&it.name).filter(is_wanted).is_none())
        {
            let (path, known) = (path.join(&found.name), known_of(found));
            if (self.is_live && found.stamp.is_special())
                || self.leaves_alone(&path, Some(found), known)
            {
                entries.extend(known.cloned());
            } else {
                self.has_changed.store(true, Relaxed);
                copy::remove(&self.clone.paths.of(&path))?;
            }
        }
        let fill = |it: &Entry| match self.entry(layer, path, it, found.get(&it.name), known_of(it))
        {
            Err(error) if self.is_live => {
                *lock(&self.failure) = Some(error);
                known_of(it).filter(|_| place.join(&it.name).exists()).cloned().map(Ok)
            }
            filled => filled.transpose(),
        };
        let filled = wanted.entries.par_iter().with_min_len(8).filter(is_wanted).filter_map(fill);
        entries.extend(filled.collect::<io::Result<Vec<_>>>()?);
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        for cache in wanted.entries.iter().filter(|it| it.is_cache && found.get(&it.name).is_none())
        {
            self.start_cache(&path.join(&cache.name))?;
        }
        if own.mode != wanted.stamp.mode {
            copy::set_mode(&place, wanted.stamp.mode)?;
            own = Stamp::of(&place)?;
        }
        if known.is_none_or(|it| it.own != own || it.entries.len() != entries.len()) {
            self.has_changed.store(true, Relaxed);
        }
        Ok(Node { name: wanted.name.clone(), own, entries, ..Node::default() })
    }

    fn entry(
        &self,
        layer: &Layer,
        folder: &Path,
        wanted: &Entry,
        found: Option<&Entry>,
        known: Option<&Node>,
    ) -> io::Result<Option<Node>> {
        let is_current = |it: &&Node| {
            it.source == wanted.stamp && found.is_some_and(|found| found.stamp == it.own)
        };
        if let Some(known) = known.filter(is_current).filter(|it| self.is_live || !it.is_unsure) {
            return Ok(Some(known.clone()));
        }
        let path = folder.join(&wanted.name);
        let is_same = |it: &&Entry| known.is_some_and(|known| known.own.is_same_folder(&it.stamp));
        let is_usable = |it: &&Entry| {
            it.stamp.is_folder() && !it.is_closed && !it.is_cache && (!self.is_live || is_same(it))
        };
        if let Some(found) = found.filter(is_usable).filter(|_| wanted.stamp.is_folder()) {
            return self.folder(layer, &path, wanted, found, known).map(Some);
        }
        if self.leaves_alone(&path, found, known) {
            return Ok(known.cloned());
        }
        self.has_changed.store(true, Relaxed);
        let place = self.clone.paths.of(&path);
        if self.is_live && !wanted.stamp.is_folder() && found.is_none_or(|it| !it.stamp.is_folder())
        {
            return self.replace(layer, &path, &place, wanted);
        }
        if found.is_some() {
            copy::remove(&place)?;
        }
        if !wanted.stamp.is_folder() {
            return self.file(layer, &path, &place, wanted);
        }
        fs::create_dir(&place).map_err(at(&place))?;
        let empty = Entry { stamp: Stamp::of(&place)?, ..Entry::default() };
        self.folder(layer, &path, wanted, &empty, None).map(Some)
    }

    /// Makes a tagged cache, empty but for what its tool writes only as it makes the folder.
    fn start_cache(&self, path: &Path) -> io::Result<()> {
        let place = self.clone.paths.of(path);
        if path.join(CACHE_TAG).exists() && fs::create_dir(&place).is_ok() {
            for name in [CACHE_TAG, ".gitignore"] {
                copy::file(&path.join(name), &place.join(name))?;
            }
        }
        Ok(())
    }

    /// The same as [`Self::file`], in one step, so that no process finds half of it.
    fn replace(
        &self,
        layer: &Layer,
        path: &Path,
        place: &Path,
        wanted: &Entry,
    ) -> io::Result<Option<Node>> {
        let aside = self
            .clone
            .notes()
            .join(format!("copy-{}", rayon::current_thread_index().map_or(0, |it| it + 1)));
        copy::remove(&aside)?;
        let Some(node) = self.file(layer, path, &aside, wanted)? else {
            return copy::remove(place).map(|()| None);
        };
        fs::rename(aside, place).map_err(at(place))?;
        Ok(Some(Node { own: Stamp::of(place)?, ..node }))
    }

    /// Copies a file or a link, unless it has just gone.
    fn file(
        &self,
        layer: &Layer,
        path: &Path,
        place: &Path,
        wanted: &Entry,
    ) -> io::Result<Option<Node>> {
        let (paths, advice) = (&self.clone.paths, &self.clone.shape.advice);
        let in_layer = path.strip_prefix(&layer.path).ok().filter(|_| wanted.is_of_layer);
        let from = in_layer.map_or(path.into(), |it| layer.upper().join(it));
        let mut is_adapted;
        if wanted.stamp.file_type() == FileType::Symlink {
            let to = match from.read_link() {
                Err(error) if is_gone(&error) => return Ok(None),
                to => to?.into_os_string(),
            };
            symlink(paths.in_word(&to), place).map_err(at(place))?;
            is_adapted = paths.in_word(&to) != to;
        } else if copy::file(&from, place)? {
            let moved =
                |content: &[u8]| copy::is_text(content).then(|| paths.to_clone(content).into());
            is_adapted = advice.names_project(path) && copy::rewrite(place, moved)?;
        } else {
            return Ok(None);
        }
        let is_renewed = self.has_builds && advice.is_source(path);
        // By the fine clock, so that no later write has this very time.
        copy::set_mtime(place, if is_renewed { self.started } else { wanted.stamp.mtime })?;
        is_adapted |= is_renewed;
        advice.progress(self.copied.fetch_add(1, Relaxed) + 1, self.all);
        let is_sure = wanted.is_of_layer || !wanted.stamp.is_too_fresh(self.started);
        let source = if is_sure { wanted.stamp } else { Stamp::default() };
        let (name, own) = (wanted.name.clone(), Stamp::of(place)?);
        Ok(Some(Node { name, own, source, is_adapted, is_unsure: false, entries: Vec::new() }))
    }

    /// Whether a process has changed `path` since it was collected.
    fn leaves_alone(&self, path: &Path, found: Option<&Entry>, known: Option<&Node>) -> bool {
        let is_as_known = || match (found, known) {
            (Some(found), Some(known)) => found.is_as(known),
            _ => found.is_none_or(|it| it.is_cache) && known.is_none(),
        };
        let is_changed = self.is_live && !is_as_known();
        if is_changed {
            lock(&self.left_alone).push(path.into());
        }
        is_changed
    }
}
