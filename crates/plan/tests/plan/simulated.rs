//! A file system in memory that can fail at any operation and forget what was not synced.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};

use dryrun_plan::Mode;
use dryrun_plan::tree::{FileType, Metadata, Tree, TreeMut, rebase};

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    File(u32, Vec<u8>),
    Folder(u32),
    Link(PathBuf),
}

#[derive(Clone, Default)]
struct Image {
    names: BTreeMap<PathBuf, usize>,
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// That operation and all later ones fail, as if the process had died.
    Death,
    /// That operation fails and the next ones work.
    Hiccup,
    /// From then on, whatever needs space fails.
    FullDisk,
    /// Just before that operation, an editor saves [`SAVED`] under this name. The process dies so
    /// many operations later.
    Save(&'static str, usize),
}

pub const SAVED: &[u8] = b"the person's own";

#[derive(Clone, Default)]
pub struct Simulated {
    live: RefCell<Image>,
    durable: RefCell<Image>,
    /// Whether hard links and renames work between `/p` and the rest, as within one file system.
    pub has_hard_links: bool,
    fault: Cell<Option<(usize, Fault)>>,
    operations: Cell<usize>,
}

impl Simulated {
    pub fn new(entries: impl IntoIterator<Item = (PathBuf, Node)>, has_hard_links: bool) -> Self {
        let mut image = Image::default();
        for (path, node) in entries {
            image.names.insert(path, image.nodes.len());
            image.nodes.push(node);
        }
        Self {
            live: image.clone().into(),
            durable: image.into(),
            has_hard_links,
            ..Self::default()
        }
    }

    /// Arms `fault` for the `nth` changing operation from now.
    pub fn fail_at(&self, nth: usize, fault: Fault) {
        self.operations.set(0);
        self.fault.set(Some((nth, fault)));
    }

    /// Mends the disk, and returns whether the fault was reached.
    pub fn mend(&self) -> bool {
        self.fault.take().is_some_and(|(nth, _)| self.operations.get() > nth)
    }

    /// Cuts the power. Each name and each file that is not synced survives if `survives` says so,
    /// whatever becomes of the others, and a file may be cut short.
    pub fn cut_power(
        &self,
        rng: &mut fastrand::Rng,
        mut survives: impl FnMut(&mut fastrand::Rng) -> bool,
    ) {
        let (live, mut image) = (self.live.take(), self.durable.take());
        for (durable, live) in image.nodes.iter_mut().zip(live.nodes) {
            match (survives(rng), &mut *durable, live) {
                (true, _, live) => *durable = live,
                (false, Node::File(_, old), Node::File(_, new)) if new.starts_with(old) => {
                    *old = new[..rng.usize(old.len()..=new.len())].into();
                }
                _ => {}
            }
        }
        for path in BTreeSet::from_iter(image.names.keys().chain(live.names.keys()).cloned()) {
            let node =
                if survives(rng) { live.names.get(&path) } else { image.names.get(&path) }.copied();
            let is_folder = |folder| {
                image
                    .names
                    .get(folder)
                    .is_some_and(|at| matches!(image.nodes[*at], Node::Folder(_)))
            };
            match node.filter(|_| path.parent().is_none_or(is_folder)) {
                Some(node) => image.names.insert(path, node),
                None => image.names.remove(&path),
            };
        }
        self.live.replace(image.clone());
        self.durable.replace(image);
    }

    /// All that is under `folder`.
    pub fn snapshot(&self, folder: &str) -> BTreeMap<PathBuf, Node> {
        let live = self.live.borrow();
        let inside = live.names.iter().filter(|(path, _)| path.starts_with(folder));
        inside.map(|(path, at)| (path.clone(), live.nodes[*at].clone())).collect()
    }

    fn operate(&self, needs_space: bool) -> io::Result<()> {
        let number = self.operations.replace(self.operations.get() + 1);
        match self.fault.get() {
            Some((nth, Fault::Save(_, life)))
                if number >= nth.saturating_add(life) && number > nth =>
            {
                Err(io::Error::other("dead"))
            }
            Some((nth, Fault::Save(name, _))) if number == nth => {
                for image in [&self.live, &self.durable] {
                    let Image { names, nodes } = &mut *image.borrow_mut();
                    names.insert(name.into(), nodes.len());
                    nodes.push(Node::File(0o644, SAVED.into()));
                }
                Ok(())
            }
            Some((nth, Fault::Death)) if number >= nth => Err(io::Error::other("dead")),
            Some((nth, Fault::Hiccup)) if number == nth => Err(io::Error::other("hiccup")),
            Some((nth, Fault::FullDisk)) if number >= nth && needs_space => {
                Err(ErrorKind::StorageFull.into())
            }
            _ => Ok(()),
        }
    }

    fn find(&self, path: &Path) -> io::Result<usize> {
        self.live.borrow().names.get(path).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn node(&self, path: &Path) -> io::Result<Node> {
        Ok(self.live.borrow().nodes[self.find(path)?].clone())
    }

    fn name(&self, path: &Path, node: usize) -> io::Result<()> {
        match (self.find(path), self.node(path.parent().unwrap())?) {
            (Ok(_), _) => Err(ErrorKind::AlreadyExists.into()),
            (_, Node::Folder(_)) => Ok(_ = self.live.borrow_mut().names.insert(path.into(), node)),
            _ => Err(ErrorKind::NotADirectory.into()),
        }
    }

    fn create(&self, path: &Path, node: Node) -> io::Result<()> {
        self.operate(true)?;
        let at = self.live.borrow().nodes.len();
        for image in &[&self.live, &self.durable] {
            image.borrow_mut().nodes.push(node.clone());
        }
        self.name(path, at)
    }

    fn unname(&self, path: &Path) -> io::Result<()> {
        self.find(path)?;
        if self.list(path)?.is_empty() {
            Ok(_ = self.live.borrow_mut().names.remove(path))
        } else {
            Err(ErrorKind::DirectoryNotEmpty.into())
        }
    }
}

impl Tree for Simulated {
    fn metadata(&self, path: &Path) -> io::Result<Option<Metadata>> {
        let (Ok(at), live) = (self.find(path), self.live.borrow()) else { return Ok(None) };
        let (file_type, mode, size) = match &live.nodes[at] {
            Node::File(mode, content) => (FileType::File, *mode, content.len() as u64),
            Node::Folder(mode) => (FileType::Folder, *mode, 0),
            Node::Link(_) => (FileType::Link, 0o777, 0),
        };
        let names = live.names.values().filter(|other| **other == at).count() as u64;
        Ok(Some(Metadata {
            file_type,
            mode: Mode(mode),
            size,
            mtime: 0,
            ctime: 0,
            names,
            owner: (0, 0),
            identity: (0, at as u64),
        }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        let Node::File(_, content) = self.node(path)? else {
            return Err(ErrorKind::InvalidInput.into());
        };
        Ok(Box::new(Cursor::new(content)))
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        if let Node::Link(to) = self.node(path)? {
            Ok(to)
        } else {
            Err(ErrorKind::InvalidInput.into())
        }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        let live = self.live.borrow();
        let inside = live
            .names
            .range(path.to_owned()..)
            .map(|it| it.0)
            .take_while(|it| it.starts_with(path));
        Ok(inside
            .filter(|it| it.parent() == Some(path))
            .map(|it| it.file_name().unwrap().into())
            .collect())
    }

    fn umask(&self) -> u32 {
        0o022
    }

    fn user(&self) -> u32 {
        0
    }
}

impl TreeMut for Simulated {
    fn write_new(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.create(path, Node::File(0o600, Vec::new()))?;
        self.write_tail(path, 0, content)
    }

    fn copy_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.write_new(to, &self.read(from)?)
    }

    fn write_tail(&self, path: &Path, offset: u64, content: &[u8]) -> io::Result<()> {
        if self.find(path).is_err() {
            self.create(path, Node::File(0o600, Vec::new()))?;
        }
        // A write that fails gets halfway, unless the process is dead already.
        let was_alive = self
            .fault
            .get()
            .is_none_or(|(nth, fault)| fault != Fault::Death || self.operations.get() <= nth);
        let (result, at) = (self.operate(true), self.find(path)?);
        if let (true, Node::File(_, old)) = (was_alive, &mut self.live.borrow_mut().nodes[at]) {
            old.truncate(offset as usize);
            old.extend(if result.is_ok() { content } else { &content[..content.len() / 2] });
        }
        result
    }

    fn make_folder(&self, path: &Path, mode: Mode) -> io::Result<()> {
        self.create(path, Node::Folder(mode.0 & !self.umask()))
    }

    fn make_link(&self, path: &Path, to: &Path) -> io::Result<()> {
        self.create(path, Node::Link(to.into()))
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<bool> {
        if self.has_hard_links {
            self.operate(true)?;
            self.name(to, self.find(from)?)?;
        }
        Ok(self.has_hard_links)
    }

    fn rename_over(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.operate(false)?;
        let at = self.find(from)?;
        self.unname(from)?;
        Ok(_ = self.live.borrow_mut().names.insert(to.into(), at))
    }

    fn exchange(&self, a: &Path, b: &Path) -> io::Result<bool> {
        // The other kind of disk stands for one that lacks this too.
        if self.has_hard_links {
            self.operate(false)?;
            let nodes = [(a.into(), self.find(b)?), (b.into(), self.find(a)?)];
            self.live.borrow_mut().names.extend(nodes);
        }
        Ok(self.has_hard_links)
    }

    fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.operate(true)?;
        if !self.has_hard_links && from.starts_with("/p") != to.starts_with("/p") {
            return Err(ErrorKind::CrossesDevices.into());
        }
        self.name(to, self.find(from)?)?;
        if self.list(from)?.is_empty() {
            return self.unname(from);
        }
        // A full folder moves in one step, and at once. What was not synced in it still is not.
        for image in [&self.live, &self.durable] {
            let names = &mut image.borrow_mut().names;
            let moved = Vec::from_iter(names.extract_if(.., |path, _| path.starts_with(from)));
            names.extend(moved.into_iter().map(|(path, at)| (rebase(&path, from, to), at)));
        }
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.operate(false).and_then(|()| self.unname(path))
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.remove_file(path)
    }

    fn set_mode(&self, path: &Path, new: Mode) -> io::Result<()> {
        let at = self.operate(false).and_then(|()| self.find(path))?;
        if let Node::File(mode, _) | Node::Folder(mode) = &mut self.live.borrow_mut().nodes[at] {
            *mode = new.0;
        }
        Ok(())
    }

    fn set_mtime(&self, _: &Path, _: Option<i64>) -> io::Result<()> {
        self.operate(false)
    }

    fn inherit(&self, _: &Path, _: &Path) {}

    fn sync(&self, paths: &[PathBuf]) -> io::Result<()> {
        self.operate(false)?;
        let (live, mut durable) = (self.live.borrow(), self.durable.borrow_mut());
        for (path, at) in paths.iter().filter_map(|path| Some((path, *live.names.get(path)?))) {
            durable.nodes[at] = live.nodes[at].clone();
            let is_inside = |name: &PathBuf| name.parent() == Some(path);
            durable.names.retain(|name, _| !is_inside(name));
            durable.names.extend(
                live.names
                    .iter()
                    .filter(|it| is_inside(it.0))
                    .map(|(name, at)| (name.clone(), *at)),
            );
        }
        Ok(())
    }

    fn try_lock(&self, _: &Path) -> io::Result<Option<Box<dyn Any>>> {
        Ok(Some(Box::new(())))
    }
}
