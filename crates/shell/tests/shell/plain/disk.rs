//! [`Files`] on a real disk, so that the kernel decides on permissions. It checks every promise that
//! the trait makes about its calls.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use dryrun_shell::plain::{Doubt, Entry, Files};

pub struct Disk {
    /// Nothing outside this folder may be changed.
    pub root: PathBuf,
    pub umask: u32,
}

impl Disk {
    /// What is at a path that is about to change.
    fn target(&mut self, path: &Path) -> Result<Option<Entry>, Doubt> {
        assert!(path.starts_with(&self.root), "{path:?} is outside the scratch folder");
        self.entry(path)
    }
}

impl Files for Disk {
    fn entry(&mut self, path: &Path) -> Result<Option<Entry>, Doubt> {
        if let (Some(parent), Some(name)) = (path.parent(), path.file_name()) {
            let resolved = parent.canonicalize().map_err(refusal)?.join(name);
            assert_eq!(resolved.as_os_str(), path.as_os_str(), "the path is not resolved");
        }
        let metadata = match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.map_err(refusal)?,
        };
        let mode = metadata.permissions().mode() & 0o7777;
        Ok(Some(match metadata.file_type() {
            kind if kind.is_file() => Entry::File { mode },
            kind if kind.is_dir() => Entry::Folder { mode },
            kind if kind.is_symlink() => Entry::Link { to: path.read_link().map_err(refusal)? },
            _ => Entry::Special,
        }))
    }

    fn list(&mut self, folder: &Path) -> Result<Vec<OsString>, Doubt> {
        assert!(matches!(self.entry(folder)?, Some(Entry::Folder { .. })));
        let entries = folder.read_dir().map_err(refusal)?;
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        Ok(names)
    }

    fn read(&mut self, file: &Path) -> Result<Vec<u8>, Doubt> {
        assert!(matches!(self.entry(file)?, Some(Entry::File { .. })));
        fs::read(file).map_err(refusal)
    }

    fn size(&mut self, file: &Path) -> Result<u64, Doubt> {
        assert!(matches!(self.entry(file)?, Some(Entry::File { .. })));
        Ok(file.metadata().map_err(refusal)?.len())
    }

    fn umask(&self) -> u32 {
        self.umask
    }

    fn write(&mut self, file: &Path, content: &[u8]) -> Result<(), Doubt> {
        let old = self.target(file)?;
        assert!(matches!(old, None | Some(Entry::File { .. })));
        fs::write(file, content).map_err(refusal)?;
        if old.is_none() { chmod(file, 0o666 & !self.umask) } else { Ok(()) }
    }

    fn copy(&mut self, from: &Path, to: &Path, mode: u32) -> Result<(), Doubt> {
        assert_ne!(from, to);
        let content = self.read(from)?;
        self.write(to, &content)?;
        chmod(to, mode)
    }

    fn make_folder(&mut self, path: &Path, mode: u32) -> Result<(), Doubt> {
        assert_eq!(self.target(path)?, None);
        fs::create_dir(path).map_err(refusal)?;
        chmod(path, mode)
    }

    fn make_link(&mut self, path: &Path, to: &Path) -> Result<(), Doubt> {
        if let Some(old) = self.target(path)? {
            assert!(matches!(old, Entry::File { .. } | Entry::Link { .. }));
            self.remove(path)?;
        }
        symlink(to, path).map_err(refusal)
    }

    fn set_mode(&mut self, path: &Path, new: u32) -> Result<(), Doubt> {
        let old = self.target(path)?;
        assert!(matches!(old, Some(Entry::File { mode } | Entry::Folder { mode }) if mode != new));
        chmod(path, new)
    }

    fn touch(&mut self, path: &Path) -> Result<(), Doubt> {
        assert!(matches!(self.target(path)?, Some(Entry::File { .. } | Entry::Folder { .. })));
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> Result<(), Doubt> {
        match self.target(path)? {
            Some(Entry::Folder { .. }) => fs::remove_dir(path).map_err(refusal),
            Some(Entry::File { .. } | Entry::Link { .. }) => fs::remove_file(path).map_err(refusal),
            other => panic!("{path:?} is {other:?}"),
        }
    }

    fn rename(&mut self, from: &Path, to: &Path) -> Result<(), Doubt> {
        assert_ne!(from, to);
        assert!(matches!(self.target(from)?, Some(Entry::File { .. } | Entry::Link { .. })));
        assert!(matches!(self.target(to)?, None | Some(Entry::File { .. } | Entry::Link { .. })));
        fs::rename(from, to).map_err(refusal)
    }
}

fn chmod(path: &Path, mode: u32) -> Result<(), Doubt> {
    fs::set_permissions(path, Permissions::from_mode(mode)).map_err(refusal)
}

/// Any error but this one means that a call was not valid.
fn refusal(error: io::Error) -> Doubt {
    assert_eq!(error.kind(), ErrorKind::PermissionDenied, "{error}");
    Doubt("a permission is missing".into())
}
