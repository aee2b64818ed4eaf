//! Whether another program has a file open.

use std::fs;
use std::path::Path;

use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::disk::open_regular;

/// A lock shows on any system, and for any user's program. An open file without one shows only
/// where there is a `/proc`.
pub(super) fn is_in_use(path: &Path) -> bool {
    is_open(path) || is_locked(path)
}

fn is_open(path: &Path) -> bool {
    let listed = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let descriptors =
        listed("/proc".as_ref()).flat_map(|process| listed(&process.path().join("fd")));
    descriptors.filter_map(|it| it.path().read_link().ok()).any(|file| file.starts_with(path))
}

fn is_locked(path: &Path) -> bool {
    let whole = Flock::from(FlockType::WriteLock);
    open_regular(path).is_ok_and(|file| matches!(fcntl_getlk(file, &whole), Ok(Some(_))))
}
