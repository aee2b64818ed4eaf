//! Changing the real file system.

use std::any::Any;
use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, RenameFlags, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use super::disk::open_regular;
use super::{Disk, FileType, Tree, TreeMut, failed_to};
use crate::fingerprint::Mode;

/// Closing would not be enough while another thread's child process still has the descriptor.
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Gives the file at `path` this content in one step, durably. It keeps its mode. A new one gets
/// `new_mode`, less the umask.
pub fn write_atomically(path: &Path, content: &[u8], new_mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let old = fs::metadata(path).ok().map(|found| found.permissions());
    let mode = old.clone().unwrap_or(Permissions::from_mode(new_mode));
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    file.write_all(content)?;
    if let Some(mode) = old {
        file.as_file().set_permissions(mode)?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

impl TreeMut for Disk {
    fn write_new(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let file = private().create_new(true).open(path);
        file.and_then(|mut file| file.write_all(content)).map_err(failed_to("write", path))
    }

    fn copy_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut source = open_regular(from).map_err(failed_to("read", from))?;
        let copy = private().create_new(true).open(to);
        copy.and_then(|mut copy| io::copy(&mut source, &mut copy))
            .map_err(failed_to("write", to))?;
        Ok(())
    }

    fn write_tail(&self, path: &Path, offset: u64, content: &[u8]) -> io::Result<()> {
        let write =
            |file: File| file.set_len(offset).and_then(|()| file.write_all_at(content, offset));
        private().create(true).open(path).and_then(write).map_err(failed_to("write", path))
    }

    fn make_folder(&self, path: &Path, mode: Mode) -> io::Result<()> {
        DirBuilder::new().mode(mode.0).create(path).map_err(failed_to("make", path))
    }

    fn make_link(&self, path: &Path, to: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(to, path).map_err(failed_to("make", path))
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<bool> {
        match rustix::fs::linkat(CWD, from, CWD, to, AtFlags::empty()) {
            Ok(()) => Ok(true),
            Err(Errno::XDEV | Errno::PERM | Errno::MLINK | Errno::NOTSUP | Errno::NOSYS) => {
                Ok(false)
            }
            Err(errno) => Err(failed_to("make", to)(errno.into())),
        }
    }

    fn rename_over(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to).map_err(failed_to("replace", to))
    }

    fn exchange(&self, a: &Path, b: &Path) -> io::Result<bool> {
        match rustix::fs::renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE) {
            Ok(()) => Ok(true),
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
            Err(errno) => Err(failed_to("replace", b)(errno.into())),
        }
    }

    fn reflink(&self, from: &Path, to: &Path) -> bool {
        let Ok(source) = open_regular(from) else { return false };
        #[cfg(target_os = "macos")]
        return rustix::fs::fclonefileat(source, CWD, to, rustix::fs::CloneFlags::empty()).is_ok();
        #[cfg(target_os = "linux")]
        private().create_new(true).open(to).is_ok_and(|copy| {
            rustix::fs::ioctl_ficlone(copy, source)
                .inspect_err(|_| drop(fs::remove_file(to)))
                .is_ok()
        })
    }

    fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        let renamed = match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            // Some file systems do not know the flag.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if self.metadata(to)?.is_none() => {
                fs::rename(from, to)
            }
            renamed => renamed.map_err(Into::into),
        };
        renamed.map_err(failed_to("create", to))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path).map_err(failed_to("remove", path))
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path).map_err(failed_to("remove", path))
    }

    fn set_mode(&self, path: &Path, mode: Mode) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(mode.0))
            .map_err(failed_to("set the mode of", path))
    }

    fn set_mtime(&self, path: &Path, mtime: Option<i64>) -> io::Result<()> {
        const BILLION: i64 = 1_000_000_000;
        let time = mtime.map_or(Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW }, |nanos| {
            Timespec { tv_sec: nanos.div_euclid(BILLION), tv_nsec: nanos.rem_euclid(BILLION) as _ }
        });
        let times = Timestamps { last_access: time, last_modification: time };
        rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)
            .map_err(|errno| failed_to("set the time of", path)(errno.into()))
    }

    fn inherit(&self, from: &Path, heir: &Path) {
        if let Ok(Some(old)) = self.metadata(from) {
            let (user, group) = old.owner;
            let chown = |user| std::os::unix::fs::lchown(heir, user, Some(group));
            let _ = chown(Some(user)).or_else(|_| chown(None));
        }
        // It has its folder's default ACL, which may let in more people than the old file did.
        let _ = rustix::fs::lremovexattr(heir, "system.posix_acl_access");
        let mut names = [0; 4096];
        let length = rustix::fs::llistxattr(from, &mut names[..]).unwrap_or(0);
        // Any write takes a program's capabilities away, so new content must not get them.
        let is_kept = |name: &&[u8]| !name.is_empty() && *name != b"security.capability";
        for name in names[..length].split(|byte| *byte == 0).filter(is_kept) {
            let mut value = vec![0; 1 << 16];
            let _ = rustix::fs::lgetxattr(from, name, &mut value[..]).and_then(|length| {
                rustix::fs::lsetxattr(heir, name, &value[..length], XattrFlags::empty())
            });
        }
    }

    fn sync(&self, paths: &[PathBuf]) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if paths.len() > SYNCED_ONE_BY_ONE {
            return sync_file_systems(paths);
        }
        // On macOS `fsync` leaves the data in the drive's cache, and to empty that takes long.
        let mut to_flush = HashMap::new();
        for path in paths {
            let Some(found) = self.metadata(path)? else { continue };
            if !matches!(found.file_type, FileType::File | FileType::Folder) {
                continue;
            }
            match File::open(path).and_then(|file| Ok(rustix::fs::fsync(&file).map(|()| file)?)) {
                Ok(file) if cfg!(target_os = "macos") => {
                    to_flush.insert(found.identity.0, (path, file));
                }
                Err(error) if error.kind() == ErrorKind::PermissionDenied => rustix::fs::sync(),
                synced => if_it_can_sync(synced.map(drop)).map_err(failed_to("sync", path))?,
            }
        }
        to_flush.into_values().try_for_each(|(path, file)| {
            if_it_can_sync(file.sync_all()).map_err(failed_to("sync", path))
        })
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<Box<dyn Any>>> {
        let file = private().create(true).open(path).map_err(failed_to("open", path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(Lock(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed_to("lock", path)(error)),
        }
    }
}

impl Disk {
    /// Makes durable all that is in `folder`.
    pub fn sync_all_in(&self, folder: &Path) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        return sync_file_systems(&[folder.to_owned()]);
        #[cfg(not(target_os = "linux"))]
        self.sync(&Vec::from_iter(
            super::Listing::of(self, folder)?.entries.into_iter().map(|it| it.0),
        ))
    }
}

/// Some file systems have nothing to sync, or no way to.
fn if_it_can_sync(synced: io::Result<()>) -> io::Result<()> {
    synced.or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::INVAL | Errno::NOTSUP) => Ok(()),
        _ => Err(error),
    })
}

fn private() -> OpenOptions {
    let mut options = File::options();
    options.write(true).mode(0o600);
    options
}

/// Syncing a whole file system also waits for other programs' writes, so a few paths go singly.
#[cfg(target_os = "linux")]
const SYNCED_ONE_BY_ONE: usize = 32;

#[cfg(target_os = "linux")]
fn sync_file_systems(paths: &[PathBuf]) -> io::Result<()> {
    let mut devices = std::collections::HashSet::new();
    for path in paths {
        let Some(found) = Disk.metadata(path)? else { continue };
        if found.file_type == FileType::Folder && devices.insert(found.identity.0) {
            match File::open(path) {
                Ok(folder) => {
                    rustix::fs::syncfs(folder).map_err(|e| failed_to("sync", path)(e.into()))?
                }
                Err(_) => rustix::fs::sync(),
            }
        }
    }
    Ok(())
}
