//! The only way to the [`Files`]. It bounds the work, notices what depends on an unknown order, and
//! refuses changes while it is frozen.

mod resolve;
mod turns;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(super) use resolve::{Place, check_spelling};

use super::operand::as_bytes;
use super::{Doubt, Entry, Files, Result};
use turns::{Access, Turns};

/// The work that one command may take, in bytes handled or their like.
const BUDGET: usize = 1 << 28;
const COST_OF_ACCESS: usize = 32;
/// Within the limit of every system.
const MAX_PATH_BYTES: usize = 1023;
const MAX_NAME_BYTES: usize = 255;
const SETUID_OR_SETGID: u32 = 0o6000;

pub(super) struct Tree<'f> {
    files: &'f mut dyn Files,
    /// The working folder, resolved.
    pub folder: PathBuf,
    /// The working folders of the shells that wait for a subshell.
    pub waiting: Vec<PathBuf>,
    /// Why no change would be certain now.
    pub frozen: Option<&'static str>,
    pub turns: Turns,
    budget: usize,
}

impl<'f> Tree<'f> {
    pub fn new(files: &'f mut dyn Files, folder: &Path) -> Self {
        Self {
            files,
            folder: folder.to_owned(),
            waiting: Vec::new(),
            frozen: None,
            turns: Turns::default(),
            budget: BUDGET,
        }
    }

    pub fn spend(&mut self, cost: usize) -> Result<()> {
        let left = self.budget.checked_sub(cost);
        self.budget = left.ok_or_else(|| Doubt::new("it takes too much work to follow"))?;
        Ok(())
    }

    pub fn umask(&self) -> u32 {
        self.files.umask()
    }

    pub fn entry(&mut self, path: &Path) -> Result<Option<Entry>> {
        self.note(path, Access::Read)?;
        self.files.entry(path)
    }

    pub fn list(&mut self, folder: &Path) -> Result<Vec<OsString>> {
        self.note(folder, Access::List)?;
        let names = self.files.list(folder)?;
        self.spend(names.len() * COST_OF_ACCESS)?;
        Ok(names)
    }

    /// What is in a folder, by name.
    pub fn children(&mut self, folder: &Path) -> Result<Vec<(PathBuf, Entry)>> {
        let mut children = Vec::new();
        for name in self.list(folder)? {
            let path = folder.join(name);
            let entry = self.entry(&path)?.ok_or_else(|| doubt(&path, "comes and goes"))?;
            children.push((path, entry));
        }
        Ok(children)
    }

    /// `root` and all that is under it, each folder before its content. No link is followed.
    pub fn walk(&mut self, root: PathBuf, entry: Entry) -> Result<Vec<(PathBuf, Entry)>> {
        let (mut pending, mut all) = (vec![(root, entry)], Vec::new());
        while let Some((path, entry)) = pending.pop() {
            match entry {
                Entry::Folder { .. } => pending.extend(self.children(&path)?.into_iter().rev()),
                Entry::Special => return Err(doubt(&path, "is a device, a pipe or a socket")),
                Entry::File { .. } | Entry::Link { .. } => {}
            }
            all.push((path, entry));
        }
        Ok(all)
    }

    pub fn size(&mut self, file: &Path) -> Result<u64> {
        self.note(file, Access::Read)?;
        self.files.size(file)
    }

    pub fn read(&mut self, file: &Path) -> Result<Vec<u8>> {
        let size = self.size(file)?;
        self.spend(usize::try_from(size).unwrap_or(usize::MAX))?;
        self.files.read(file)
    }

    /// Opens a file for writing, as `>` does, or `>>` if `append`.
    pub fn open(&mut self, operand: &[u8], append: bool) -> Result<OpenFile> {
        let (path, exists) = match self.follow(operand)? {
            Place::Taken(path, Entry::File { mode }) if mode & SETUID_OR_SETGID == 0 => {
                (path, true)
            }
            Place::Vacant(path) if !operand.ends_with(b"/") => (path, false),
            Place::Taken(..) => return Err(Doubt::about(operand, "is not an ordinary file")),
            _ => return Err(Doubt::about(operand, "is in a folder that does not exist")),
        };
        self.note(&path, if exists { Access::Change } else { Access::AddOrRemove })?;
        Ok(OpenFile { path, keeps_content: append && exists })
    }

    /// Writes all that an open file has received.
    pub fn close(&mut self, file: &OpenFile, received: &[u8]) -> Result<()> {
        self.spend(received.len())?;
        if !file.keeps_content {
            return self.files.write(&file.path, received);
        }
        // Even with nothing to add, since opening needs the permission to write.
        let mut content = self.read(&file.path)?;
        content.extend(received);
        self.files.write(&file.path, &content)
    }

    pub fn copy(&mut self, from: &Path, to: &Path, mode: u32) -> Result<()> {
        self.note(to, Access::AddOrRemove)?;
        self.files.copy(from, to, mode)
    }

    pub fn make_folder(&mut self, path: &Path, mode: u32) -> Result<()> {
        if let Some(parent) = path.parent()
            && let Some(Entry::Folder { mode }) = self.entry(parent)?
            && mode & SETUID_OR_SETGID != 0
        {
            return Err(doubt(parent, "hands its group down to new folders"));
        }
        self.note(path, Access::AddOrRemove)?;
        self.files.make_folder(path, mode)
    }

    pub fn make_link(&mut self, path: &Path, to: &Path) -> Result<()> {
        self.note(path, Access::AddOrRemove)?;
        self.files.make_link(path, to)
    }

    pub fn set_mode(&mut self, path: &Path, mode: u32) -> Result<()> {
        self.note(path, Access::Change)?;
        self.files.set_mode(path, mode)
    }

    pub fn touch(&mut self, path: &Path) -> Result<()> {
        self.note(path, Access::Change)?;
        self.files.touch(path)
    }

    pub fn remove(&mut self, path: &Path) -> Result<()> {
        if self.folder == path || self.waiting.iter().any(|folder| folder == path) {
            return Err(doubt(path, "is the folder that the shell is in"));
        }
        self.note(path, Access::AddOrRemove)?;
        self.files.remove(path)
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.note(from, Access::AddOrRemove)?;
        self.note(to, Access::AddOrRemove)?;
        self.files.rename(from, to)
    }

    fn note(&mut self, path: &Path, access: Access) -> Result<()> {
        self.spend(COST_OF_ACCESS + as_bytes(path).len() * self.turns.rounds() / 4)?;
        let name = path.file_name().unwrap_or_default();
        if as_bytes(path).len() > MAX_PATH_BYTES || name.len() > MAX_NAME_BYTES {
            return Err(doubt(path, "is too long a path"));
        }
        if let (Some(reason), Access::Change | Access::AddOrRemove) = (self.frozen, access) {
            return Err(Doubt::new(reason));
        }
        self.turns.note(path, access)
    }
}

/// A file that is written once, when all of its content is known.
pub(super) struct OpenFile {
    path: PathBuf,
    keeps_content: bool,
}

/// A doubt about a resolved path, which people know by its last name.
pub(super) fn doubt(path: &Path, predicate: &str) -> Doubt {
    Doubt::about(path.file_name().map_or(&b"/"[..], |name| name.as_encoded_bytes()), predicate)
}
