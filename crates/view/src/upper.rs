//! The marks in an upper layer. An overlay's are those of overlayfs, which a clone's could not be on
//! macOS or in a container.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::Path;

use rustix::fs::XattrFlags;

use crate::Kind;

/// Where the link leads that stands for a deleted name in a clone's layer.
const DELETED: &str = "/dev/null/deleted-in-the-view";

impl Kind {
    /// Whether what was `found` at this place of an upper layer stands for a deleted name.
    pub fn is_deleted(self, place: &Path, found: &Metadata) -> bool {
        match self {
            Self::Overlay => found.file_type().is_char_device() && found.rdev() == 0,
            Self::Clone => {
                found.is_symlink()
                    && found.len() == DELETED.len() as u64
                    && place.read_link().is_ok_and(|it| it == Path::new(DELETED))
            }
        }
    }

    /// Marks this missing name of an upper layer as deleted.
    pub fn hide(self, place: &Path) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if self == Self::Overlay {
            use rustix::fs::{CWD, FileType, Mode, mknodat};
            return Ok(mknodat(CWD, place, FileType::CharacterDevice, Mode::empty(), 0)?);
        }
        symlink(DELETED, place)
    }

    /// Whether this folder of an upper layer hides what the real one holds.
    pub fn is_opaque(self, folder: &Path) -> bool {
        let mut value = [0];
        rustix::fs::lgetxattr(folder, self.opaque(), &mut value[..]).is_ok() && value == *b"y"
    }

    /// Makes it do so, or no longer.
    pub fn set_opaque(self, folder: &Path, is_opaque: bool) -> io::Result<()> {
        if is_opaque {
            return Ok(rustix::fs::lsetxattr(folder, self.opaque(), b"y", XattrFlags::empty())?);
        }
        Ok(rustix::fs::lremovexattr(folder, self.opaque())?)
    }

    /// Takes all such marks off a file or a folder that has left an upper layer.
    pub fn make_plain(self, top: &Path) -> io::Result<()> {
        let mut folders = Vec::new();
        match top.symlink_metadata()?.is_dir() {
            true => folders.push(top.to_owned()),
            false => _ = self.remove_attributes(top),
        }
        while let Some(folder) = folders.pop() {
            // A folder is marked as soon as a file in it is.
            let has_marked_files = self.remove_attributes(&folder);
            for entry in fs::read_dir(&folder)? {
                let entry = entry?;
                match (entry.file_type()?, entry.path()) {
                    (kind, path) if kind.is_dir() => folders.push(path),
                    (kind, path)
                        if !kind.is_file() && self.is_deleted(&path, &entry.metadata()?) =>
                    {
                        fs::remove_file(path)?
                    }
                    (_, path) if has_marked_files => _ = self.remove_attributes(&path),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn opaque(self) -> &'static str {
        if self == Self::Overlay { "user.overlay.opaque" } else { "user.dryrun.opaque" }
    }

    /// Returns whether there were any. One that stays, on a read-only file, does no harm.
    fn remove_attributes(self, path: &Path) -> bool {
        let (mut names, start) = ([0; 1024], self.opaque().trim_end_matches("opaque").as_bytes());
        let length = rustix::fs::llistxattr(path, &mut names[..]).unwrap_or(0);
        let mut had_any = false;
        for name in names[..length].split(|byte| *byte == 0).filter(|it| it.starts_with(start)) {
            had_any = true;
            let _ = rustix::fs::lremovexattr(path, name);
        }
        had_any
    }
}
