//! A file system in memory.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{FileType, Metadata, Tree, TreeMut, failed_to, rebase};
use crate::fingerprint::Mode;

/// A file system in memory, with one user, no times and no hard links. It starts as an empty `/`.
///
/// ```
/// use dryrun_plan::Mode;
/// use dryrun_plan::tree::{Memory, Node, Tree};
///
/// let tree = Memory::default();
/// tree.set("/project/a.txt".as_ref(), Some(Node::File(Mode(0o644), b"hi\n"[..].into())));
/// assert_eq!(tree.list("/project".as_ref())?, ["a.txt"]);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Memory {
    nodes: Mutex<BTreeMap<PathBuf, Node>>,
    umask: u32,
}

/// What is at a path, with all of its content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// A regular file.
    File(Mode, Arc<[u8]>),
    /// A folder.
    Folder(Mode),
    /// A symbolic link.
    Link(PathBuf),
}

impl Memory {
    /// An empty tree in which new files go without these permission bits.
    pub fn with_umask(umask: u32) -> Self {
        let top = ("/".into(), Node::Folder(Mode(0o755)));
        Self { nodes: Mutex::new([top].into()), umask }
    }

    /// What is at `path`.
    pub fn get(&self, path: &Path) -> Option<Node> {
        self.nodes().get(path).cloned()
    }

    /// Makes `path` this, or nothing, whatever is in the way. Missing folders are made.
    pub fn set(&self, path: &Path, node: Option<Node>) {
        let mut nodes = self.nodes();
        if !matches!(node, Some(Node::Folder(_))) {
            for gone in Vec::from_iter(at_and_below(&nodes, path).cloned()) {
                nodes.remove(&gone);
            }
        }
        let Some(node) = node else { return };
        for above in path.ancestors().skip(1) {
            if !matches!(nodes.get(above), Some(Node::Folder(_))) {
                nodes.insert(above.into(), Node::Folder(Mode(0o777 & !self.umask)));
            }
        }
        nodes.insert(path.into(), node);
    }

    fn nodes(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Node>> {
        self.nodes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn existing(&self, verb: &'static str, path: &Path) -> io::Result<Node> {
        self.get(path).ok_or_else(|| failed(verb, path, ErrorKind::NotFound))
    }

    fn create(&self, path: &Path, node: Node) -> io::Result<()> {
        match (self.get(path), path.parent().and_then(|folder| self.get(folder))) {
            (Some(_), _) => Err(ErrorKind::AlreadyExists),
            (_, Some(Node::Folder(_))) => Ok(_ = self.nodes().insert(path.into(), node)),
            (_, Some(_)) => Err(ErrorKind::NotADirectory),
            (_, None) => Err(ErrorKind::NotFound),
        }
        .map_err(|kind| failed("make", path, kind))
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self::with_umask(0o022)
    }
}

impl Clone for Memory {
    fn clone(&self) -> Self {
        Self { nodes: Mutex::new(self.nodes().clone()), umask: self.umask }
    }
}

impl Tree for Memory {
    fn metadata(&self, path: &Path) -> io::Result<Option<Metadata>> {
        let (file_type, mode, size) = match self.get(path) {
            None => return Ok(None),
            Some(Node::File(mode, content)) => (FileType::File, mode, content.len() as u64),
            Some(Node::Folder(mode)) => (FileType::Folder, mode, 0),
            Some(Node::Link(_)) => (FileType::Link, Mode(0o777), 0),
        };
        // Without hard links, a path is as good as an inode.
        let identity = (0, crate::history::hash_of(path));
        let owner = (self.user(), self.user());
        Ok(Some(Metadata { file_type, mode, size, mtime: 0, ctime: 0, names: 1, owner, identity }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        match self.existing("read", path)? {
            Node::File(_, content) => Ok(Box::new(Cursor::new(content))),
            _ => Err(failed("read", path, ErrorKind::InvalidInput)),
        }
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        match self.existing("read the link", path)? {
            Node::Link(to) => Ok(to),
            _ => Err(failed("read the link", path, ErrorKind::InvalidInput)),
        }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        let Node::Folder(_) = self.existing("list", path)? else {
            return Err(failed("list", path, ErrorKind::NotADirectory));
        };
        let nodes = self.nodes();
        let entries = at_and_below(&nodes, path).filter(|entry| entry.parent() == Some(path));
        Ok(entries.filter_map(|entry| entry.file_name()).map(Into::into).collect())
    }

    fn umask(&self) -> u32 {
        self.umask
    }

    fn user(&self) -> u32 {
        1000
    }
}

impl TreeMut for Memory {
    fn write_new(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.create(path, Node::File(Mode(0o600), content.into()))
    }

    fn copy_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.write_new(to, &self.read(from)?)
    }

    fn write_tail(&self, path: &Path, offset: u64, content: &[u8]) -> io::Result<()> {
        if self.get(path).is_none() {
            self.write_new(path, b"")?;
        }
        let Node::File(mode, old) = self.existing("write", path)? else {
            return Err(failed("write", path, ErrorKind::InvalidInput));
        };
        let mut new = old.to_vec();
        new.resize(offset as usize, 0);
        new.extend(content);
        self.set(path, Some(Node::File(mode, new.into())));
        Ok(())
    }

    fn make_folder(&self, path: &Path, mode: Mode) -> io::Result<()> {
        self.create(path, Node::Folder(Mode(mode.0 & !self.umask)))
    }

    fn make_link(&self, path: &Path, to: &Path) -> io::Result<()> {
        self.create(path, Node::Link(to.into()))
    }

    fn hard_link(&self, _: &Path, _: &Path) -> io::Result<bool> {
        Ok(false)
    }

    fn rename_over(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.existing("move", from)?;
        self.remove_if_there(to)?;
        self.rename_new(from, to)
    }

    fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.existing("move", from)?;
        let paths = Vec::from_iter(at_and_below(&self.nodes(), from).cloned());
        for path in paths {
            self.create(&rebase(&path, from, to), self.existing("move", &path)?)?;
        }
        self.set(from, None);
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        match self.existing("remove", path)? {
            Node::Folder(_) => Err(failed("remove", path, ErrorKind::IsADirectory)),
            _ => Ok(_ = self.nodes().remove(path)),
        }
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        if self.list(path)?.is_empty() {
            Ok(_ = self.nodes().remove(path))
        } else {
            Err(failed("remove", path, ErrorKind::DirectoryNotEmpty))
        }
    }

    fn set_mode(&self, path: &Path, new: Mode) -> io::Result<()> {
        let mut node = self.existing("set the mode of", path)?;
        if let Node::File(mode, _) | Node::Folder(mode) = &mut node {
            *mode = new;
        }
        self.set(path, Some(node));
        Ok(())
    }

    fn set_mtime(&self, path: &Path, _: Option<i64>) -> io::Result<()> {
        self.existing("set the time of", path).map(drop)
    }

    fn inherit(&self, _: &Path, _: &Path) {}

    fn sync(&self, _: &[PathBuf]) -> io::Result<()> {
        Ok(())
    }

    fn try_lock(&self, _: &Path) -> io::Result<Option<Box<dyn Any>>> {
        Ok(Some(Box::new(())))
    }
}

fn at_and_below<'a>(
    nodes: &'a BTreeMap<PathBuf, Node>,
    path: &'a Path,
) -> impl Iterator<Item = &'a PathBuf> {
    nodes.range(path.to_owned()..).map(|(path, _)| path).take_while(move |it| it.starts_with(path))
}

fn failed(verb: &'static str, path: &Path, kind: ErrorKind) -> io::Error {
    failed_to(verb, path)(kind.into())
}
