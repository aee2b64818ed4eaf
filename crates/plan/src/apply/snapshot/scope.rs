//! The paths that are watched around an apply's commands.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::action::Command;
use crate::apply::Ports;
use crate::apply::shell::listed;
use crate::cache::{holds_dependencies, is_cache};
use crate::git::RepositoryFolders;
use crate::project;
use crate::tree::{FileType, Metadata, Tree};

/// The project is looked into breadth first, up to this many entries.
const MAX_ENTRIES: usize = 250_000;

/// What is at each path.
pub(super) type Found = HashMap<PathBuf, Metadata>;

pub(super) struct Scope {
    /// What commands name as something that they may change.
    pub named: HashSet<PathBuf>,
    /// The project's repository, unless a command may do away with it. It is then watched as files.
    pub repository: Option<RepositoryFolders>,
    /// Folders that cannot be read, or that lie past the bound.
    pub unwatched: HashSet<PathBuf>,
    /// What a command may delete whole, which no bound applies to.
    doomed: Vec<PathBuf>,
    tops: Vec<PathBuf>,
    state_folder: PathBuf,
    /// How many more entries the first look may take in.
    room: Option<usize>,
}

impl Scope {
    pub fn of(commands: &[&Command], ports: Ports, root: &Path, store: &Path) -> Self {
        let tree = ports.tree;
        let named_by = |command: &&Command| {
            let paths =
                command.names.iter().filter(|it| it.may_change).map(|it| it.target.under(root));
            Vec::from_iter(paths.filter(|path| !root.starts_with(path)))
        };
        let named = HashSet::from_iter(commands.iter().flat_map(named_by));
        // The project's own walk finds what appears in it, unless that is among new packages.
        let is_own_top =
            |path: &PathBuf| !path.starts_with(root) || matches!(tree.metadata(path), Ok(Some(_)));
        let doomed = commands
            .iter()
            .filter(|it| it.deletes_uncounted)
            .flat_map(named_by)
            .filter(is_own_top)
            .collect();
        let repository = RepositoryFolders::of(tree, root).filter(|it| !named.contains(&it.common));

        let mut tops = vec![root.to_owned()];
        tops.extend(
            named
                .iter()
                .filter(|it| is_own_top(it))
                .cloned()
                .chain(repository.as_ref().map(|it| it.own.clone())),
        );
        // `git reset --hard` reaches all of a work tree, wherever in it that runs.
        let folders = commands.iter().flat_map(|it| it.works_in.iter().chain([&it.folder]));
        let work_trees = folders.filter_map(|it| project::work_tree(tree, &it.under(root)));
        for top in HashSet::<PathBuf>::from_iter(work_trees.filter(|it| !it.starts_with(root))) {
            // The one above the project may be all of HOME.
            let others =
                if root.starts_with(&top) { &[][..] } else { &["--others", "--exclude-standard"] };
            let list = [&["ls-files", "-z", "--cached"], others].concat();
            let files = listed(ports.shell, &top, &list).unwrap_or_default();
            tops.extend(files.into_iter().filter(|it| !it.starts_with(root)));
        }
        let state_folder = store.ancestors().nth(2).unwrap_or(store).to_owned();
        let (unwatched, room) = (HashSet::new(), Some(MAX_ENTRIES));
        Self { named, repository, unwatched, doomed, tops, state_folder, room }
    }

    /// Whether other programs are sure to write in the project all the time, as in a home folder.
    pub fn is_busy(&self) -> bool {
        self.state_folder.starts_with(&self.tops[0])
    }

    /// Whether a command names `path`, or a folder above it.
    pub fn is_named(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.named.contains(it))
    }

    /// All that is watched, as it is now.
    pub fn look(&mut self, tree: &dyn Tree) -> io::Result<Found> {
        let (mut found, mut room) = (Found::new(), self.room.take());
        for top in self.doomed.clone() {
            self.look_below(top, tree, &mut found, &mut None)?;
        }
        for top in self.tops.clone() {
            self.look_below(top, tree, &mut found, &mut room)?;
        }
        Ok(found)
    }

    fn look_below(
        &mut self,
        top: PathBuf,
        tree: &dyn Tree,
        found: &mut Found,
        room: &mut Option<usize>,
    ) -> io::Result<()> {
        let first = readable(tree.metadata(&top))?.flatten().filter(|_| !found.contains_key(&top));
        let mut queue = VecDeque::from_iter(first.map(|it| (top, it)));
        while let Some((path, metadata)) = queue.pop_front() {
            if metadata.file_type == FileType::Special
                || found.contains_key(&path)
                || self.passes_over(&path)
            {
                continue;
            }
            if metadata.file_type == FileType::Folder && !self.unwatched.contains(&path) {
                let has = |name: &str| matches!(tree.metadata(&path.join(name)), Ok(Some(_)));
                if path != self.tops[0] && (is_cache(&path, has) || holds_dependencies(&path, has))
                {
                    continue;
                }
                match readable(tree.entries(&path))?
                    .filter(|it| room.is_none_or(|room| it.len() <= room))
                {
                    Some(entries) => {
                        *room = room.map(|room| room - entries.len());
                        queue.extend(entries.into_iter().map(|(name, it)| (path.join(name), it)));
                    }
                    None => _ = self.unwatched.insert(path.clone()),
                }
            }
            found.insert(path, metadata);
        }
        Ok(())
    }

    fn passes_over(&self, path: &Path) -> bool {
        let is_gits = |it: &RepositoryFolders| {
            path.starts_with(&it.common)
                && (it.is_left_to_actions(path)
                    || ["lfs", "annex"].iter().any(|name| path == it.common.join(name)))
        };
        path == self.state_folder || self.repository.as_ref().is_some_and(is_gits)
    }
}

/// Takes what is gone, or may not be read, for nothing.
pub(super) fn readable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}
