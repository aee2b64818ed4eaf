//! The project as it is before a command, kept so that undo can take back all that the command
//! changes.
//!
//! One snapshot serves all the commands of an apply. A file is saved once, and not at all if git
//! has it. Nothing is hashed but what turns out to have changed.

mod changes;
mod from_git;
mod scope;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use from_git::Blob;
use scope::{Found, Scope, readable};

use super::Ports;
use super::files::{Unsynced, copy_faithfully};
use super::shell::uncommitted;
use crate::action::Command;
use crate::fingerprint::Fingerprint;
use crate::git::Repository;
use crate::journal::make_private_folders;
use crate::target::Target;
use crate::tree::{FileType, Metadata, remove_all};

/// The bounds on what one apply copies. A reflink takes no bytes.
const MAX_COPIES: usize = 50_000;
const MAX_COPIED_BYTES: u64 = 1 << 30;

/// How many files with several names get a hard link beside their copy, by which undo joins them again.
const MAX_TWINS: usize = 1000;

pub(super) struct Snapshot<'a> {
    ports: Ports<'a>,
    root: &'a Path,
    scope: Scope,
    entries: HashMap<PathBuf, Entry>,
    repository: Option<Repository>,
    room: Room,
    /// The device of the holding area, and whether it shares blocks with the project.
    device: u64,
    has_reflinks: bool,
    /// The folders that have the copies.
    folders: Vec<PathBuf>,
    /// Whether nothing has happened since the last look.
    pub is_fresh: bool,
}

struct Entry {
    found: Metadata,
    kept: Kept,
    /// A hard link to it, if it has other names.
    twin: Option<PathBuf>,
}

/// How a path could be brought back.
#[derive(Clone, Debug)]
enum Kept {
    /// A link or a folder, of which the fingerprint says all.
    Known(Fingerprint),
    InGit(Blob),
    /// A copy, which has its place once it is made.
    Copy(Option<PathBuf>),
    /// A hard link, likewise. It guards against all but a write into the file.
    Link(Option<PathBuf>),
    /// A command has made it so, and undo goes back to what was before that.
    Made(Fingerprint),
    Not,
}

struct Room {
    copies: usize,
    bytes: u64,
    twins: usize,
}

impl<'a> Snapshot<'a> {
    /// Looks at the project, and decides how each file is to be saved. Nothing is saved yet.
    pub fn new(
        commands: &[&Command],
        ports: Ports<'a>,
        root: &'a Path,
        store: &Path,
    ) -> io::Result<Self> {
        let tree = ports.tree;
        let mut scope = Scope::of(commands, ports, root, store);
        let found = scope.look(tree)?;
        let (probe, any) = (
            store.join("reflink"),
            found.iter().find(|it| it.1.file_type == FileType::File && it.1.size > 0),
        );
        tree.remove_if_there(&probe)?;
        let has_reflinks = any.is_some_and(|(path, _)| tree.reflink(path, &probe));
        tree.remove_if_there(&probe)?;

        // What deletes at will may delete the repository too.
        let may_go = |it: &Path| scope.is_named(&it.join(".git"));
        let work_trees =
            found.keys().filter(|it| it.ends_with(".git")).filter_map(|it| it.parent());
        let own = scope.repository.as_ref().map(|it| &*it.top);
        let (mut blobs, mut work) = (HashMap::new(), HashSet::new());
        for top in HashSet::<&Path>::from_iter(work_trees.chain(own)) {
            // If git cannot say, all is copied.
            let Ok(changed) = uncommitted(ports.shell, top) else { continue };
            work.extend(changed);
            if Some(top) == own || (top.join(".git").is_file() && !may_go(top)) {
                blobs.extend(from_git::blobs(ports.shell, top).unwrap_or_default());
            }
        }
        blobs.retain(|path, blob| {
            !work.contains(path) && found.get(path).is_some_and(|it| it.size == blob.size)
        });

        let bytes = MAX_COPIED_BYTES.min(tree.free_space(store) / 2);
        let mut snapshot = Self {
            ports,
            root,
            scope,
            entries: HashMap::new(),
            repository: None,
            room: Room { copies: MAX_COPIES, bytes, twins: MAX_TWINS },
            device: tree.metadata(store)?.map_or(0, |it| it.identity.0),
            has_reflinks,
            folders: Vec::new(),
            is_fresh: false,
        };
        snapshot.take_in(found, blobs, &work)?;
        Ok(snapshot)
    }

    /// What undo could not bring back, if a command were to write into it.
    pub fn unsaved(&self) -> Vec<Target> {
        let is_unsaved = |(path, entry): &(&PathBuf, &Entry)| match entry.kept {
            Kept::Link(_) => !is_object(path),
            _ => matches!(entry.kept, Kept::Not),
        };
        let paths =
            self.entries.iter().filter(is_unsaved).map(|it| it.0).chain(&self.scope.unwatched);
        let mut targets = Vec::from_iter(paths.map(|path| Target::new(self.root, path)));
        targets.sort_unstable();
        targets
    }

    /// Saves, durably and in `folder`, all that is not saved as it is now. Returns whether there was any.
    pub fn save(&mut self, folder: &Path) -> io::Result<bool> {
        let tree = self.ports.tree;
        if !self.is_fresh {
            let mut found = self.scope.look(tree)?;
            self.entries.retain(|path, entry| {
                found.get(path).is_some_and(|now| is_same(now, &entry.found))
            });
            found.retain(|path, _| !self.entries.contains_key(path));
            self.take_in(found, HashMap::new(), &HashSet::new())?;
            self.repository = self.read_repository();
        }
        let (mut unsynced, mut folders) = (Unsynced::default(), HashSet::new());
        // Folder by folder is quicker for the disk.
        let mut entries = Vec::from_iter(self.entries.iter_mut().filter(|(_, it)| {
            it.found.names > 1 || matches!(it.kept, Kept::Copy(None) | Kept::Link(None))
        }));
        entries.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        for (path, entry) in entries {
            let has_twin = entry.found.names > 1
                && entry.found.file_type == FileType::File
                && entry.twin.is_none();
            let wants_twin = has_twin
                && self.room.twins > 0
                && matches!(entry.kept, Kept::InGit(_) | Kept::Copy(_));
            if !wants_twin && !matches!(entry.kept, Kept::Copy(None) | Kept::Link(None)) {
                continue;
            }
            let mut place_in = |name: &str| {
                let place = match path.strip_prefix(self.root) {
                    Ok(inside) => folder.join(name).join(inside),
                    Err(_) => folder
                        .join(format!("{name}-outside"))
                        .join(path.strip_prefix("/").unwrap_or(path)),
                };
                let above = place.parent().unwrap_or(folder);
                if folders.insert(above.to_owned()) {
                    make_private_folders(tree, above)?;
                    above
                        .ancestors()
                        .take_while(|it| it.starts_with(folder))
                        .for_each(|it| unsynced.add(it));
                }
                unsynced.add(&place);
                io::Result::Ok(place)
            };
            let link = |place: PathBuf| {
                io::Result::Ok(
                    readable(tree.hard_link(path, &place))?.is_some_and(|it| it).then_some(place),
                )
            };
            if wants_twin {
                entry.twin = link(place_in("links")?)?;
                self.room.twins -= 1;
            }
            match &entry.kept {
                Kept::Copy(None) => {
                    let place = place_in("files")?;
                    let is_cloned = self.has_reflinks && tree.reflink(path, &place);
                    if is_cloned {
                        tree.inherit(path, &place);
                    }
                    let is_copied =
                        is_cloned || readable(copy_faithfully(tree, path, &place))?.is_some();
                    entry.kept = if is_copied { Kept::Copy(Some(place)) } else { Kept::Not };
                }
                Kept::Link(None) => {
                    entry.kept =
                        link(place_in("files")?)?.map_or(Kept::Not, |it| Kept::Link(Some(it)))
                }
                _ => {}
            }
        }
        unsynced.sync(tree)?;
        self.folders.extend((!folders.is_empty()).then(|| folder.to_owned()));
        Ok(!folders.is_empty())
    }

    /// Gives up the copies of what no command has changed.
    pub fn drop_copies(self) -> io::Result<()> {
        self.folders.iter().try_for_each(|folder| remove_all(self.ports.tree, folder))
    }

    /// Decides how each of `found` is to be saved. What is named comes first, then uncommitted
    /// `work`, and small files before large ones.
    fn take_in(
        &mut self,
        found: Found,
        mut blobs: HashMap<PathBuf, Blob>,
        work: &HashSet<PathBuf>,
    ) -> io::Result<()> {
        let mut found = Vec::from_iter(found);
        found.sort_by_cached_key(|(path, it)| {
            (!self.scope.named.contains(path), !work.contains(path), it.size)
        });
        for (path, found) in found {
            let can_link = found.identity.0 == self.device;
            let kept = match found.file_type {
                FileType::File if let Some(blob) = blobs.remove(&path) => Kept::InGit(blob),
                FileType::File if can_link && is_object(&path) => Kept::Link(None),
                FileType::File if self.has_room_for(&found) => Kept::Copy(None),
                FileType::File if can_link => Kept::Link(None),
                FileType::File => Kept::Not,
                _ => readable(Fingerprint::take(self.ports.tree, &path))?
                    .map_or(Kept::Not, Kept::Known),
            };
            self.entries.insert(path, Entry { found, kept, twin: None });
        }
        Ok(())
    }

    /// Takes room for a copy of `file`, if there is any.
    fn has_room_for(&mut self, file: &Metadata) -> bool {
        let Room { copies, bytes, .. } = &mut self.room;
        let size = if self.has_reflinks && file.identity.0 == self.device { 0 } else { file.size };
        let rest = copies.checked_sub(1).zip(bytes.checked_sub(size));
        rest.map(|rest| (*copies, *bytes) = rest).is_some()
    }

    fn read_repository(&self) -> Option<Repository> {
        let top = &self.scope.repository.as_ref()?.top;
        Repository::read(&|arguments, input| self.ports.shell.git(top, arguments, input)).ok()
    }
}

/// Whether nothing has written a path between two looks. A new name also changes the ctime.
fn is_same(now: &Metadata, then: &Metadata) -> bool {
    let shape = |it: &Metadata| (it.file_type, it.mode, it.identity);
    let content = |it: &Metadata| (it.size, it.mtime);
    let is_relinked = now.names != then.names;
    shape(now) == shape(then)
        && (now.file_type == FileType::Folder
            || (content(now) == content(then) && (now.ctime == then.ctime || is_relinked)))
}

/// Whether `path` is among a repository's objects, which nothing writes into.
fn is_object(path: &Path) -> bool {
    let mut inside = path.iter().skip_while(|name| *name != ".git");
    inside.any(|name| name == "objects") && inside.next().is_some_and(|name| name != "info")
}
