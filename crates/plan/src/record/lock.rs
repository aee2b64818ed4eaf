//! Taking turns on a file.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::tree::failed_to;

/// Well short of the time after which a client kills a hook and lets the call run.
pub(crate) const TO_WRITE: Duration = Duration::from_secs(20);
/// A note on a read is not worth keeping the agent waiting for.
pub(super) const TO_LOOK: Duration = Duration::from_millis(250);

/// Opens and locks a private file, making it and its folders if they are missing.
pub(crate) fn create(path: &Path) -> io::Result<File> {
    let attempt = || lock(path, true, TO_WRITE);
    match (attempt(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            made.map_err(failed_to("make", folder)).and_then(|()| attempt())
        }
        (result, _) => result,
    }
}

/// Opens and locks a file, if it exists.
pub(crate) fn existing(path: &Path, patience: Duration) -> io::Result<Option<File>> {
    match lock(path, false, patience) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn lock(path: &Path, create: bool, patience: Duration) -> io::Result<File> {
    let deadline = Instant::now() + patience;
    let attempt = || loop {
        let file = File::options().read(true).write(true).create(create).mode(0o600).open(path)?;
        let opened = file.metadata()?;
        if !opened.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        match file.try_lock() {
            // Whoever had the lock before may have renamed or removed the file.
            Ok(()) if fs::metadata(path).is_ok_and(|now| now.ino() == opened.ino()) => {
                return Ok(file);
            }
            Err(TryLockError::Error(error)) => return Err(error),
            _ if Instant::now() > deadline => {
                return Err(io::Error::other("another process keeps it locked"));
            }
            _ => thread::sleep(Duration::from_micros(fastrand::u64(500..3000))),
        }
    };
    attempt().map_err(failed_to("open", path))
}
