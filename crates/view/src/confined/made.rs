//! The entries that a clone's processes have made in the machine's temporary folders.
//!
//! They can change those, also in a later view, and no others.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// An entry that is younger than its note by more than this is somebody else's.
const DELAY: Duration = Duration::from_secs(2);

/// A folder with an empty file for each, at its whole path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Made(#[serde(with = "crate::spec::raw")] PathBuf);

impl Made {
    pub fn in_notes(notes: &Path) -> Self {
        Self(notes.join("made"))
    }

    /// Notes that `entry` is about to be made.
    #[cfg(target_os = "linux")]
    pub fn add(&self, entry: &Path) {
        let note = self.note(entry);
        let _ =
            fs::create_dir_all(note.parent().unwrap_or(&note)).and_then(|()| fs::write(&note, "."));
    }

    pub fn has(&self, entry: &Path) -> bool {
        let Ok(noted) = self.note(entry).metadata().and_then(|it| it.modified()) else {
            return false;
        };
        entry.symlink_metadata().is_ok_and(|it| !it.created().is_ok_and(|it| it > noted + DELAY))
    }

    /// Those that are still there, and were made from the time `since` on.
    pub fn list(&self, since: i64) -> Vec<PathBuf> {
        let since = UNIX_EPOCH + Duration::from_nanos(since.unsigned_abs());
        let is_new = |it: &Path| {
            self.note(it).metadata().and_then(|it| it.modified()).is_ok_and(|it| it >= since)
        };
        self.noted().into_iter().filter(|it| self.has(it) && is_new(it)).collect()
    }

    pub fn forget_what_is_gone(&self) {
        for entry in self.noted().iter().filter(|it| !self.has(it)) {
            let _ = fs::remove_file(self.note(entry));
        }
    }

    fn noted(&self) -> Vec<PathBuf> {
        let (mut noted, mut folders) = (Vec::new(), vec![PathBuf::from("/")]);
        while let Some(folder) = folders.pop() {
            for note in fs::read_dir(self.note(&folder)).into_iter().flatten().flatten() {
                let list = if note.path().is_dir() { &mut folders } else { &mut noted };
                list.push(folder.join(note.file_name()));
            }
        }
        noted
    }

    fn note(&self, entry: &Path) -> PathBuf {
        self.0.join(entry.strip_prefix("/").unwrap_or(entry))
    }
}
