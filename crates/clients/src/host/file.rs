//! Reading and replacing a file that belongs to the user.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use dryrun_plan::tree::write_atomically;

use super::SetupError;

/// As many links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// The file's bytes, or `None` if there is none.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, SetupError> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        _ => fs::read(path).map(Some),
    }
    .map_err(SetupError::cannot("read", path))
}

/// Gives the file this content in one step, and says whether that changed it. Its mode stays, and
/// so does a link to it.
pub fn write(path: &Path, content: &[u8]) -> Result<bool, SetupError> {
    if read(path)?.is_some_and(|old| old == content) {
        return Ok(false);
    }
    let real = behind_links(path);
    fs::create_dir_all(real.parent().unwrap_or(&real))
        .and_then(|()| write_atomically(&real, content, 0o666))
        .map_err(SetupError::cannot("write", path))?;
    Ok(true)
}

/// Removes the file, then each folder above it that this leaves empty, up to but not `top`.
pub fn remove(path: &Path, top: &Path) -> Result<bool, SetupError> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        removed => removed.map_err(SetupError::cannot("remove", path))?,
    }
    let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != top);
    let _ = folders.try_for_each(fs::remove_dir);
    Ok(true)
}

/// Where a write to `path` lands, though nothing need be there yet.
pub fn behind_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let last = std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS).last();
    let last = last.unwrap_or_default();
    let real = last
        .ancestors()
        .skip(1)
        .find_map(|above| Some(above.canonicalize().ok()?.join(last.strip_prefix(above).ok()?)));
    real.unwrap_or(last)
}
