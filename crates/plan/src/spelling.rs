//! Disks that take several spellings for one name: in another letter case, or another Unicode form.
//!
//! No table says which disks do. Asking for a name that is there, in another spelling, does.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use crate::tree::{FileType, Tree};

/// The same for all the spellings that some disk takes for one.
pub(crate) fn key(path: impl AsRef<OsStr>) -> String {
    let lower = path.as_ref().to_string_lossy().to_lowercase();
    if lower.is_ascii() { lower } else { lower.nfd().collect() }
}

/// What is known so far of the names on one disk.
#[derive(Clone, Default)]
pub(crate) struct Spellings(RefCell<HashMap<PathBuf, Rc<Names>>>);

/// The names in a folder, by their keys.
type Names = HashMap<String, Vec<OsString>>;

impl Spellings {
    /// The name that the folder has for what is at `path`, if that is spelled otherwise.
    pub fn on_disk(&self, disk: &dyn Tree, path: &Path) -> Option<OsString> {
        let (folder, name) = (path.parent()?, path.file_name()?.to_str()?);
        // Most disks are told by this alone, without a listing.
        let is_found_otherwise = || {
            let others = [other_case(name), other_form(name)];
            others.iter().flatten().any(|it| exists(disk, &folder.join(it)))
        };
        let is_listed = self.0.borrow().contains_key(folder);
        if !is_listed && !is_found_otherwise() {
            return None;
        }
        let names = self.names(disk, folder);
        let alike = names.get(&key(name)).filter(|alike| alike.iter().all(|it| it != name))?;
        alike.first().filter(|_| exists(disk, path)).cloned()
    }

    /// Takes note of all the `names` in `folder`, which spares asking the disk about each.
    pub fn note_listing(&self, folder: &Path, names: &[OsString]) {
        self.0.borrow_mut().insert(folder.to_owned(), by_key(names));
    }

    /// Whether the disk would take `a` and `b`, which have one key, for one path.
    pub fn are_one(&self, disk: &dyn Tree, a: &Path, b: &Path) -> bool {
        let shared: PathBuf = a.iter().zip(b).take_while(|(a, b)| a == b).map(|it| it.0).collect();
        let [a, b] = [a, b].map(|it| it.to_string_lossy());
        (a.nfd().eq(b.nfd()) || self.ignores(disk, &shared, other_case))
            && (a.to_lowercase() == b.to_lowercase() || self.ignores(disk, &shared, other_form))
    }

    /// Whether a name in `folder` is found by its `other` spelling too. If it has no such name, the
    /// folders above it on the same disk speak for it.
    fn ignores(&self, disk: &dyn Tree, folder: &Path, other: fn(&str) -> Option<String>) -> bool {
        let mut device = None;
        for folder in folder.ancestors() {
            let Ok(Some(found)) = disk.metadata(folder) else { continue };
            if found.file_type != FileType::Folder
                || *device.get_or_insert(found.identity.0) != found.identity.0
            {
                break;
            }
            if disk.is_casefolded(folder) {
                return true;
            }
            let names = self.names(disk, folder);
            let mut alone = names
                .values()
                .filter_map(|it| if let [only] = &it[..] { only.to_str() } else { None });
            if let Some(respelled) = alone.find_map(other) {
                return exists(disk, &folder.join(respelled));
            }
        }
        // Apple's disks ignore the form, whether or not they ignore the case.
        cfg!(target_os = "macos")
    }

    fn names(&self, disk: &dyn Tree, folder: &Path) -> Rc<Names> {
        let list = || by_key(&disk.list(folder).unwrap_or_default());
        self.0.borrow_mut().entry(folder.to_owned()).or_insert_with(list).clone()
    }
}

fn by_key(names: &[OsString]) -> Rc<Names> {
    Rc::new(names.iter().cloned().into_group_map_by(|it| key(it)))
}

fn exists(disk: &dyn Tree, path: &Path) -> bool {
    matches!(disk.metadata(path), Ok(Some(_)))
}

fn other_case(name: &str) -> Option<String> {
    let others = [name.to_ascii_uppercase(), name.to_lowercase(), name.to_uppercase()];
    others.into_iter().find(|it| it != name && key(it) == key(name))
}

fn other_form(name: &str) -> Option<String> {
    let forms = (!name.is_ascii()).then(|| [name.nfd().collect::<String>(), name.nfc().collect()]);
    forms?.into_iter().find(|it| it != name)
}
