//! What is around a clone's folders: a link to each real entry, so that `../sibling` and a search
//! of the folders above find what they would.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use super::{Cache, Paths, Sharing, at, copy};

/// A folder with more entries is no project's neighbourhood.
const MAX_LINKS: usize = 2000;

/// Makes the clone's `own` folders, with those above them.
pub(super) fn build(paths: &Paths, own: &[&Path], caches: &[Cache]) -> io::Result<()> {
    let is_in_own = |path: &Path| own.iter().any(|it| path.starts_with(it));
    let folders = BTreeSet::from_iter(own.iter().flat_map(|it| it.ancestors()));
    for folder in &folders {
        make_folder(&paths.of(folder))?;
    }
    for folder in folders.iter().filter(|it| !is_in_own(it)) {
        let (place, mut real) = (paths.of(folder), names(folder));
        if real.len() > MAX_LINKS {
            real.clear();
        }
        for name in names(&place)
            .iter()
            .filter(|name| !real.remove(*name) || !place.join(name).is_symlink())
        {
            if !folders.contains(&*folder.join(name)) {
                copy::remove(&place.join(name))?;
            }
        }
        for name in real {
            symlink(folder.join(&name), place.join(&name)).map_err(at(&place))?;
        }
    }
    caches.iter().try_for_each(|cache| share(cache, &paths.of(&cache.path), "".as_ref()))
}

/// Adds to the clone's cache at `top` what it lacks of the real one's `folder`.
fn share(cache: &Cache, top: &Path, folder: &Path) -> io::Result<()> {
    let (place, real) = (top.join(folder), cache.path.join(folder));
    let mut own = names(&place);
    for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
        let (name, is_there) = (folder.join(entry.file_name()), own.remove(&entry.file_name()));
        match (cache.sharing)(&name, entry.file_type()?.is_dir()) {
            Sharing::Link if !is_there => {
                symlink(entry.path(), top.join(name)).map_err(at(&place))?
            }
            Sharing::Enter => {
                make_folder(&top.join(&name)).and_then(|()| share(cache, top, &name))?
            }
            Sharing::Link | Sharing::Skip => {}
        }
    }
    let is_dead =
        |name: &&OsString| place.join(name).read_link().is_ok_and(|it| it == real.join(name));
    own.iter().filter(is_dead).try_for_each(|name| fs::remove_file(place.join(name)))
}

/// A link in its place would lead all that is written to the real one.
fn make_folder(place: &Path) -> io::Result<()> {
    if place.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return Ok(());
    }
    copy::remove(place).and_then(|()| fs::create_dir(place).map_err(at(place)))
}

fn names(folder: &Path) -> BTreeSet<OsString> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.file_name()).collect()
}
