//! What a path of the view is to the plan.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use dryrun_plan::cache::is_cache;
use dryrun_plan::git::Git;
use dryrun_plan::project::temporary_folders;
use dryrun_plan::{Group, GroupKind, Target};

use super::git::RepositoryWatch;
use super::ignored::Ignored;
use super::{Own, names};
use crate::layout::Layout;

/// How a change of some path is treated.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Zone {
    /// It is an action of its own.
    Plain,
    /// It is part of a group.
    Group(Group),
    /// It is left out, unless something needs it.
    Cache,
    /// The same in a temporary folder, or a hidden one in HOME.
    Scratch,
    /// A `git` action stands for it, or it is git's own scratch.
    Git,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Class {
    pub zone: Zone,
    pub is_ignored: bool,
}

impl Class {
    const fn of(zone: Zone) -> Self {
        Self { zone, is_ignored: false }
    }

    pub fn group(&self) -> Option<&Group> {
        if let Zone::Group(group) = &self.zone { Some(group) } else { None }
    }

    pub fn is_in(&self, kind: GroupKind) -> bool {
        self.group().is_some_and(|group| group.kind == kind)
    }

    /// Whether it is in a folder that is one row, and whose content is stored beside the plan.
    pub fn is_folded(&self) -> bool {
        self.group().is_some_and(|group| group.kind != GroupKind::Repository)
    }
}

/// Answers for one look at the view, during which the view is taken to stand still.
pub(crate) struct Classifier<'a> {
    pub layout: &'a Layout,
    /// The project's repository, unless the view has deleted that.
    pub repository: Option<&'a RepositoryWatch<'a>>,
    /// What git has just done, which is not in the plan yet.
    pub newly_tracked: Option<&'a Git>,
    pub includes_caches: bool,
    /// The paths in temporary folders that are carried, each as a group.
    pub temporary: &'a [PathBuf],
    pub(super) ignored: &'a RefCell<Ignored>,
    pub(super) folders: RefCell<HashMap<PathBuf, Class>>,
}

impl Classifier<'_> {
    pub fn of(&self, path: &Path, is_folder: bool) -> Class {
        if !is_folder {
            return self.work_out(path, false);
        }
        if let Some(known) = self.folders.borrow().get(path) {
            return known.clone();
        }
        let class = self.work_out(path, true);
        self.folders.borrow_mut().insert(path.to_owned(), class.clone());
        class
    }

    fn work_out(&self, path: &Path, is_folder: bool) -> Class {
        if let Some(zone) = self.of_top(path) {
            return Class::of(zone);
        }
        let Some(above) = path.parent().map(|it| self.of(it, true)) else {
            return Class::of(Zone::Scratch);
        };
        let zone = match &above.zone {
            Zone::Plain => return self.in_work_tree(path, is_folder, above.is_ignored),
            Zone::Group(group) if group.kind == GroupKind::Repository => {
                self.in_repository(path, is_folder, group)
            }
            Zone::Group(_) if is_folder && self.is_cache(path) && !self.includes_caches => {
                Zone::Cache
            }
            Zone::Group(group)
                if group.kind == GroupKind::IgnoredFolder
                    && is_folder
                    && path.ends_with(".git") =>
            {
                self.group(GroupKind::Repository, path)
            }
            zone => zone.clone(),
        };
        Class { zone, ..above }
    }

    /// The zone of a path that does not depend on the folders above it.
    fn of_top(&self, path: &Path) -> Option<Zone> {
        let (layout, git) = (self.layout, self.layout.git.as_ref());
        if path == layout.root() || git.is_some_and(|git| path == git.top) {
            Some(Zone::Plain)
        } else if git.is_some_and(|git| path == git.common || path == git.own) {
            Some(self.group(GroupKind::Repository, path))
        } else if path.starts_with(layout.root()) {
            None
        } else if self.temporary.iter().any(|it| it == path) {
            Some(self.group(GroupKind::Temporary, path))
        } else if temporary_folders().iter().any(|it| it == path) {
            Some(Zone::Scratch)
        } else {
            (layout.home.as_deref() == Some(path)).then_some(Zone::Plain)
        }
    }

    fn in_work_tree(&self, path: &Path, is_folder: bool, is_in_ignored: bool) -> Class {
        let outside = self.layout.home.as_ref().filter(|_| !path.starts_with(self.layout.root()));
        if let Some(in_home) = outside.and_then(|home| path.strip_prefix(home).ok()) {
            let is_hidden = in_home.as_os_str().as_encoded_bytes().starts_with(b".");
            if (is_hidden && is_folder) || names::is_tool_state(in_home) {
                return Class::of(Zone::Scratch);
            }
        }
        // As a file it ties a submodule or a linked work tree to its repository.
        if path.ends_with(".git") {
            return Class::of(self.group(GroupKind::Repository, path));
        }
        let matches = is_in_ignored
            || self.ignored.borrow_mut().matches(self.layout.files(), path, is_folder);
        let zone = match is_folder {
            false => Zone::Plain,
            true if self.is_cache(path) && !self.includes_caches => Zone::Cache,
            true if self.is_cache(path) || self.is_built(path, matches) => {
                self.group(GroupKind::Build, path)
            }
            true if matches => self.group(GroupKind::IgnoredFolder, path),
            true => Zone::Plain,
        };
        // What git tracks is neither ignored nor folded. A folder's other entries may still be.
        let is_tracked = || self.repository.is_some_and(|it| it.tracks(path, self.newly_tracked));
        if (matches || zone != Zone::Plain) && is_tracked() {
            return Class { zone: Zone::Plain, is_ignored: matches && is_folder };
        }
        Class { zone, is_ignored: matches }
    }

    fn in_repository(&self, path: &Path, is_folder: bool, repository: &Group) -> Zone {
        let inside = path.strip_prefix(repository.target.under(self.layout.root())).unwrap_or(path);
        let is_nested =
            inside.starts_with("modules") || inside.parent() == Some("worktrees".as_ref());
        if self.repository.is_some_and(|it| it.stands_for(path)) {
            Zone::Git
        } else if is_folder && is_nested && self.has(path, "HEAD") {
            self.group(GroupKind::Repository, path)
        } else {
            Zone::Group(repository.clone())
        }
    }

    /// A tag that the view has put into a real folder does not make that a cache.
    pub fn is_cache(&self, folder: &Path) -> bool {
        is_cache(folder, |mark| match mark {
            "CACHEDIR.TAG" if folder.is_dir() => folder.join(mark).exists(),
            _ => self.has(folder, mark),
        })
    }

    fn is_built(&self, folder: &Path, is_ignored: bool) -> bool {
        names::is_build_folder(folder, is_ignored) || self.holds_dependencies(folder, is_ignored)
    }

    /// Whether a package manager fills `folder`.
    pub fn holds_dependencies(&self, folder: &Path, is_ignored: bool) -> bool {
        names::is_dependency_folder(folder, is_ignored) || self.has(folder, "pyvenv.cfg")
    }

    /// Whether `folder` has this entry, really or in the view.
    fn has(&self, folder: &Path, name: &str) -> bool {
        let path = folder.join(name);
        matches!(self.layout.files().own(&path), Some(Own::Present(_))) || path.exists()
    }

    fn group(&self, kind: GroupKind, path: &Path) -> Zone {
        Zone::Group(Group { kind, target: Target::new(self.layout.root(), path) })
    }
}
