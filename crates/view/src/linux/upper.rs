//! The marks that overlayfs keeps in an upper layer.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::{fs, io};

use rustix::fs::{CWD, FileType, Mode, XattrFlags};

const ATTRIBUTES: &[u8] = b"user.overlay.";
const OPAQUE: &str = "user.overlay.opaque";

/// Whether this folder of an upper layer hides what the real one holds.
pub fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, OPAQUE, &mut value[..]).is_ok() && value == *b"y"
}

/// Makes it do so.
pub fn make_opaque(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::lsetxattr(folder, OPAQUE, b"y", XattrFlags::empty())?)
}

/// Marks this missing name of an upper layer as deleted.
pub fn hide(place: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, place, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// Takes all such marks off a file or a folder that has left an upper layer.
pub fn make_plain(top: &Path) -> io::Result<()> {
    let mut folders = Vec::new();
    match top.symlink_metadata()?.is_dir() {
        true => folders.push(top.to_owned()),
        false => _ = remove_attributes(top),
    }
    while let Some(folder) = folders.pop() {
        // A folder is marked as soon as a file in it is.
        let has_marked_files = remove_attributes(&folder);
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            match entry.file_type()? {
                kind if kind.is_dir() => folders.push(entry.path()),
                kind if kind.is_char_device() => fs::remove_file(entry.path())?,
                _ if has_marked_files => _ = remove_attributes(&entry.path()),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Returns whether there were any. One that stays, on a read-only file, does no harm.
fn remove_attributes(path: &Path) -> bool {
    let mut names = [0; 1024];
    let length = rustix::fs::llistxattr(path, &mut names[..]).unwrap_or(0);
    let own = names[..length].split(|byte| *byte == 0).filter(|name| name.starts_with(ATTRIBUTES));
    let mut had_any = false;
    for name in own {
        had_any = true;
        let _ = rustix::fs::lremovexattr(path, name);
    }
    had_any
}
