//! The cache beside a plan file that keeps an edit's cost flat as the edits of one file add up.
//!
//! It has a file for each target: a line on its base, and then its content. A reader checks both.

use std::fs;
use std::path::{Path, PathBuf};

use crate::fingerprint::{Hash, Mode};
use crate::history::Version;
use crate::target::Target;
use crate::tree::{Disk, Tree, TreeMut};

pub(super) struct Versions(PathBuf);

impl Versions {
    pub fn beside(plan: &Path) -> Self {
        Self(plan.with_added_extension("versions"))
    }

    pub fn get(&self, file: &Target) -> Option<Version> {
        let mut content = Disk.read(&self.path_of(file)).ok()?;
        let end = content.iter().position(|byte| *byte == b'\n')?;
        let base = serde_json::from_slice(content.drain(..=end).as_slice()).ok()?;
        Some(Version { content, base })
    }

    /// A failure only costs the next hook some time.
    pub fn put(&self, file: &Target, Version { content, base }: &Version) {
        let line = serde_json::to_vec(base).expect("a base always serializes");
        let _ = Disk.make_folder(&self.0, Mode(0o700));
        // To cut a file short makes ext4 write it out at once.
        let _ = fs::remove_file(self.path_of(file));
        let _ = Disk.write_new(&self.path_of(file), &[&line[..], b"\n", content].concat());
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }

    fn path_of(&self, file: &Target) -> PathBuf {
        self.0.join(Hash::of(file.escaped().as_bytes()).short(16))
    }
}
