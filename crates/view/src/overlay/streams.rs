//! Standard streams that were opened for reading, on real files.
//!
//! `/dev/stdin` opens such a file anew on its real mount, for writing too if that is asked.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use rustix::fs::OFlags;

use super::mounts;

/// Opens each of them again on a read-only mount, at the same position.
pub(super) fn seal() -> io::Result<()> {
    [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()]
        .into_iter()
        .try_for_each(seal_one)
}

fn seal_one(stream: BorrowedFd) -> io::Result<()> {
    let mut real = File::from(stream.try_clone_to_owned()?);
    let (found, access) = (real.metadata()?, rustix::fs::fcntl_getfl(&real)? & OFlags::RWMODE);
    let is_stored = found.is_file() || found.is_dir() || found.file_type().is_block_device();
    // A here-document has no name, and so is nobody's file.
    if !is_stored || found.nlink() == 0 || access != OFlags::RDONLY {
        return Ok(());
    }
    let mount = mounts::clone_read_only(&fs::read_link(link_to(&real))?)?;
    let mut sealed = File::open(link_to(&mount))?;
    if found.is_file() {
        sealed.seek(io::SeekFrom::Start(real.stream_position()?))?;
    }
    // SAFETY: both descriptors are open, and the stream's stays open.
    match unsafe { libc::dup2(sealed.as_raw_fd(), stream.as_raw_fd()) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn link_to(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
