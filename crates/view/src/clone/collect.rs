//! Putting what has changed in a clone into its layers, with the real paths in it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::FileType;

use super::listing::{self, Entry, Walk, is_gone};
use super::manifest::Node;
use super::{CACHE_TAG, ProjectClone, Stamp, at, copy};
use crate::{Kind, Layer};

/// In a layer's store: a line for each file that has the clone's name, with its stamp in the layer.
const NAMING: &str = "naming-the-clone";
const CHUNK: u64 = 1 << 20;

/// One layer's collecting.
struct Collect<'a> {
    clone: &'a ProjectClone,
    layer: &'a Layer,
    upper: PathBuf,
    started: i64,
    /// What counts in a cache: what is newer than this, and is wanted or has one of the sizes.
    since: i64,
    wanted: &'a [PathBuf],
    sizes: Option<&'a BTreeSet<u64>>,
}

/// The real paths of those files in `layer` that have its clone's name in a way that cannot be mended.
pub fn naming_the_clone(layer: &Layer) -> Vec<PathBuf> {
    let lines = fs::read_to_string(layer.store.join(NAMING)).unwrap_or_default();
    let files = lines.lines().flat_map(serde_json::from_str::<(OsString, Stamp)>);
    let is_there =
        |(name, stamp): &(_, _)| Stamp::of(&layer.upper().join(name)).is_ok_and(|it| it == *stamp);
    files.filter(is_there).map(|it| layer.path.join(it.0)).collect()
}

impl ProjectClone {
    pub(super) fn collect_into(
        &self,
        layers: &[Layer],
        since: i64,
        wanted: &[PathBuf],
        sizes: Option<&BTreeSet<u64>>,
    ) -> io::Result<()> {
        let (mut manifest, mut has_changed) = (crate::lock(&self.manifest), false);
        for known in &mut manifest.0 {
            let Some(layer) = layers.iter().find(|it| it.path == known.name) else { continue };
            let (upper, started) = (layer.upper(), listing::now());
            let collect = Collect { clone: self, layer, upper, started, since, wanted, sizes };
            let found =
                Walk::new(self).list(&self.paths.of(&layer.path), &layer.path, Some(known))?;
            if !found.is_as(known) || known.has_unsure() {
                (*known, has_changed) = (collect.folder(&layer.path, &found, known)?, true);
            }
            if sizes.is_some() || !wanted.is_empty() {
                collect.caches(&layer.path, &found)?;
            }
        }
        if has_changed { self.slot.save_manifest(&manifest) } else { Ok(()) }
    }
}

impl Collect<'_> {
    /// The layer has a folder at `path`.
    fn folder(&self, path: &Path, found: &Entry, known: &Node) -> io::Result<Node> {
        let place = self.place_of(path);
        let mut node = Node { name: found.name.clone(), own: found.stamp, ..Node::default() };
        copy::set_mode(&place, found.stamp.mode | 0o700)?;
        if found.is_closed {
            node.entries.clone_from(&known.entries);
        } else {
            for gone in
                known.entries.iter().filter(|it| found.get(&it.name).is_none_or(|it| it.is_cache))
            {
                let (path, place) = (path.join(&gone.name), place.join(&gone.name));
                copy::remove(&place)?;
                if self.shows_through(&path) {
                    Kind::Clone.hide(&place).map_err(at(&place))?;
                }
            }
            let collect =
                |it: &Entry| self.entry(&path.join(&it.name), it, known.get(&it.name)).transpose();
            let entries = found.entries.par_iter().with_min_len(8).filter(|it| !it.is_cache);
            node.entries = entries.filter_map(collect).collect::<io::Result<_>>()?;
        }
        copy::set_mode(&place, found.stamp.mode).map(|()| node)
    }

    fn entry(&self, path: &Path, found: &Entry, known: Option<&Node>) -> io::Result<Option<Node>> {
        if let Some(known) = known.filter(|it| found.is_as(it) && !it.has_unsure()) {
            return Ok(Some(known.clone()));
        }
        let place = self.place_of(path);
        if !found.stamp.is_folder() {
            return Ok(self
                .file(path, found)?
                .or(known.map(|it| Node { is_unsure: true, ..it.clone() })));
        }
        if let Some(known) = known.filter(|it| it.own.is_same_folder(&found.stamp)) {
            fs::create_dir_all(&place).map_err(at(&place))?;
            return self.folder(path, found, known).map(Some);
        }
        // Else the real one is a cache, or one that a person has made since.
        let replaces = known.is_some() || place.is_symlink() || Kind::Clone.is_opaque(&place);
        copy::remove(&place)?;
        fs::create_dir(&place).map_err(at(&place))?;
        if replaces && self.shows_through(path) {
            Kind::Clone.set_opaque(&place, true).map_err(at(&place))?;
        }
        self.folder(path, found, &Node::default()).map(Some)
    }

    /// Copies what is no folder, unless it has just gone.
    fn file(&self, path: &Path, found: &Entry) -> io::Result<Option<Node>> {
        let (paths, place) = (&self.clone.paths, self.place_of(path));
        let (from, mut is_named) = (paths.of(path), false);
        copy::remove(&place)?;
        match found.stamp.file_type() {
            FileType::Symlink => match from.read_link() {
                Err(error) if is_gone(&error) => return Ok(None),
                to => symlink(paths.real_link(&from, &to?), &place).map_err(at(&place))?,
            },
            FileType::RegularFile if !copy::file(&from, &place)? => return Ok(None),
            FileType::RegularFile => is_named = self.has_name(&place)?,
            _ => make_special(&place),
        }
        if is_named {
            copy::rewrite(&place, |it| copy::is_text(it).then(|| paths.to_real(it).into()))?;
            is_named = self.has_name(&place)?;
        }
        let mut node = Node { name: found.name.clone(), own: found.stamp, ..Node::default() };
        if is_named && self.clone.shape.advice.is_report(path) {
            return copy::remove(&place).map(|()| Some(node));
        }
        if !found.stamp.is_special() {
            copy::set_mtime(&place, found.stamp.mtime)?;
            (node.source, node.is_unsure) =
                (Stamp::of(&place)?, found.stamp.is_too_fresh(self.started));
        }
        if is_named {
            let name = path.strip_prefix(&self.layer.path).unwrap_or(path).as_os_str();
            let line = serde_json::to_string(&(name, node.source))? + "\n";
            let file =
                File::options().append(true).create(true).open(self.layer.store.join(NAMING));
            file?.write_all(line.as_bytes())?;
        }
        Ok(Some(node))
    }

    fn has_name(&self, file: &Path) -> io::Result<bool> {
        let (Ok(file), mut bytes) = (File::open(file), Vec::new()) else { return Ok(false) };
        loop {
            let length = (&file).take(CHUNK).read_to_end(&mut bytes)? as u64;
            if self.clone.paths.is_named_in(&bytes) || length < CHUNK {
                return Ok(self.clone.paths.is_named_in(&bytes));
            }
            bytes.drain(..bytes.len() - self.clone.paths.name().len());
        }
    }

    /// Copies what counts of the caches in the folder `found`. A tag shows that one was written to.
    fn caches(&self, path: &Path, found: &Entry) -> io::Result<()> {
        if !found.is_cache {
            let mut folders = found.entries.iter().filter(|it| it.stamp.is_folder());
            return folders.try_for_each(|it| self.caches(&path.join(&it.name), it));
        }
        if self.sizes.is_none()
            && !self.wanted.iter().any(|it| it.starts_with(path) || path.starts_with(it))
        {
            return Ok(());
        }
        let cache =
            Walk::new(self.clone).with_caches().list(&self.clone.paths.of(path), path, None)?;
        let is_new = |it: &Entry| {
            let is_mark = it.name == CACHE_TAG || it.name == ".gitignore";
            !it.stamp.is_folder() && !is_mark && it.stamp.is_too_fresh(self.since)
        };
        if let Some(tag) = cache.get(CACHE_TAG.as_ref()).filter(|_| cache.any(&is_new)) {
            self.cached(&path.join(CACHE_TAG), tag)?;
        }
        let mut pending = vec![(path.to_owned(), &cache)];
        while let Some((path, entry)) = pending.pop() {
            pending.extend(entry.entries.iter().map(|it| (path.join(&it.name), it)));
            let has_size = self.sizes.is_some_and(|it| it.contains(&entry.stamp.size));
            if is_new(entry) && (has_size || self.wanted.iter().any(|it| path.starts_with(it))) {
                self.cached(&path, entry)?;
            }
        }
        Ok(())
    }

    fn cached(&self, path: &Path, found: &Entry) -> io::Result<()> {
        let place = self.place_of(path);
        if Stamp::of(&place).is_ok_and(|it| it.mtime == found.stamp.mtime) {
            return Ok(());
        }
        let missing = path.ancestors().skip(1).take_while(|it| !self.place_of(it).is_dir());
        for folder in Vec::from_iter(missing).into_iter().rev() {
            let place = self.place_of(folder);
            copy::remove(&place).and_then(|()| fs::create_dir(&place))?;
            copy::set_mode(&place, Stamp::of(&self.clone.paths.of(folder))?.mode)?;
        }
        self.file(path, found).map(drop)
    }

    /// Whether the real `path` would be seen through the layer, were it not hidden.
    fn shows_through(&self, path: &Path) -> bool {
        let mut above = path.ancestors().skip(1).take_while(|it| it.starts_with(&self.layer.path));
        self.layer.path != self.clone.shape.temporary.path
            && path.symlink_metadata().is_ok()
            && !above.any(|it| Kind::Clone.is_opaque(&self.place_of(it)))
    }

    fn place_of(&self, path: &Path) -> PathBuf {
        self.upper.join(path.strip_prefix(&self.layer.path).unwrap_or(path))
    }
}

/// Any such entry stands for any other, since no plan has one.
fn make_special(place: &Path) {
    if let Ok(name) = std::ffi::CString::new(place.as_os_str().as_encoded_bytes()) {
        // SAFETY: the name outlives the call.
        unsafe { libc::mkfifo(name.as_ptr(), 0o600) };
    }
}
