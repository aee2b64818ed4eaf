//! Whether an action may be carried out, as things stand at this moment.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::database;
use crate::action::{Action, Change, Command, Effect};
use crate::cache::{holds_dependencies, is_cache, is_in_tool_cache};
use crate::context::process_start;
use crate::fingerprint::Fingerprint;
use crate::group::{GroupKind, database_beside};
use crate::history::ActionMap;
use crate::journal::{Changed, Event, Skip};
use crate::plan::Plan;
use crate::project;
use crate::staged::Staged;
use crate::target::Target;
use crate::tree::{FileType, Tree};

/// What looking at the tree says about an action.
pub(super) enum Readiness {
    Ready,
    /// Its work is done already, and that is no cause for alarm.
    AlreadySo,
    Skip(Skip),
}

/// How a tree is checked. To hash one takes as long as to copy it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trees {
    ByType,
    ByHash,
}

pub(super) struct Checker<'a> {
    pub tree: &'a dyn Tree,
    pub root: &'a Path,
    pub allow_outside: bool,
    /// Paths that count as inside.
    pub carried: HashSet<Target>,
    /// The files beside databases that the run's actions have fingerprints for.
    database_files: HashSet<Target>,
    /// An undo is content with any target that is back as it was.
    pub is_undo: bool,
    /// What the plan's own commands have done, which makes no later command stale.
    changes: HashMap<Target, Vec<Changed>>,
    switches: Vec<(Option<String>, Option<String>)>,
    has_run_a_command: bool,
}

impl<'a> Checker<'a> {
    /// A checker for these `actions`, which allows nothing outside the project.
    pub fn new(tree: &'a dyn Tree, root: &'a Path, actions: &[Arc<Action>]) -> Self {
        let (carried, changes, switches) = Default::default();
        let targets = actions.iter().flat_map(|it| it.change.effects()).map(|it| it.target);
        let database_files =
            targets.filter(|it| database_beside(it.as_path()).is_some()).cloned().collect();
        Self {
            tree,
            root,
            allow_outside: false,
            carried,
            database_files,
            is_undo: false,
            changes,
            switches,
            has_run_a_command: false,
        }
    }

    /// A checker for the actions of `plan`.
    pub fn of_plan(tree: &'a dyn Tree, root: &'a Path, plan: &Plan) -> Self {
        let carried = plan.counted_as_inside(tree, root).into_iter().cloned().collect();
        Self { carried, ..Self::new(tree, root, &plan.actions) }
    }

    /// Takes note of a command's side effect.
    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::Changed(changed) => {
                self.changes.entry(changed.target.clone()).or_default().push(changed.clone());
            }
            Event::Switched { from, to } => self.switches.push((from.clone(), to.clone())),
            Event::Compared(_) => self.has_run_a_command = true,
            _ => {}
        }
    }

    /// Whether one of the plan's own commands has left `target` with this fingerprint.
    pub fn was_made_by_a_command(&self, target: &Target, state: &Fingerprint) -> bool {
        self.changes.get(target).is_some_and(|all| all.iter().any(|it| it.after == *state))
    }

    /// A path of `change` that is written as outside the project, and may not be.
    pub fn forbidden<'c>(&self, change: &'c Change) -> Option<&'c Target> {
        let named =
            change.named().iter().filter(|named| named.may_change).map(|named| &named.target);
        let mut paths =
            change.effects().map(|effect| effect.target).chain(named).chain(change.folders());
        paths.find(|path| path.is_outside() && !self.allow_outside && !self.carried.contains(path))
    }

    /// Looks at the targets of a file action, but for those that earlier actions `will_change`.
    pub fn targets(
        &self,
        action: &Action,
        trees: Trees,
        will_change: &dyn Fn(&Target) -> bool,
    ) -> io::Result<Readiness> {
        let mut found = Vec::new();
        for effect in action.change.effects().filter(|it| !will_change(it.target)) {
            if let Some(why) = self.detour(effect.target)? {
                return Ok(Readiness::Skip(why));
            }
            match self.now(effect, trees) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return Ok(stale(effect.target, "can no longer be read"));
                }
                now => found.push((effect, now?)),
            }
        }
        let is_unchanged = |(effect, now): &&(Effect, Fingerprint)| {
            let takes_back_a_folder =
                self.is_undo && now.is_folder() && *effect.after == Fingerprint::Absent;
            now == effect.before || (takes_back_a_folder && effect.before.is_folder())
        };
        if let Some((effect, now)) = found.iter().find(|it| !is_unchanged(it)) {
            let is_harmless = |(effect, now): &(Effect, Fingerprint)| match effect.before {
                _ if action.is_in(GroupKind::Build)
                    && is_in_tool_cache(effect.target.as_path()) =>
                {
                    true
                }
                Fingerprint::Absent if effect.after.is_folder() => now.is_folder(),
                _ => {
                    let may_be_so = self.is_undo
                        || action.group.is_some()
                        || self.carried.contains(effect.target);
                    may_be_so && now == effect.after
                }
            };
            return Ok(if found.iter().all(is_harmless) {
                Readiness::AlreadySo
            } else {
                stale(effect.target, difference(effect.before, now))
            });
        }
        for (effect, _) in found {
            if let Some(why) = self.obstacle(action, effect, will_change)? {
                return Ok(Readiness::Skip(Skip::Stale(why)));
            }
        }
        Ok(Readiness::Ready)
    }

    fn now(&self, effect: Effect, trees: Trees) -> io::Result<Fingerprint> {
        let is_folder = || self.tree.file_type(&effect.target.under(self.root));
        if trees == Trees::ByType
            && effect.before.is_tree()
            && is_folder()? == Some(FileType::Folder)
        {
            return Ok(effect.before.clone());
        }
        effect.now(self.tree, self.root)
    }

    /// Why a target that has its fingerprint cannot be changed all the same.
    fn obstacle(
        &self,
        action: &Action,
        Effect { target, before, after }: Effect,
        will_change: &dyn Fn(&Target) -> bool,
    ) -> io::Result<Option<String>> {
        let path = target.under(self.root);
        if before.is_folder() && *after == Fingerprint::Absent {
            let stays = |name| {
                let entry = path.join(name);
                let has = |mark: &str| matches!(self.tree.metadata(&entry.join(mark)), Ok(Some(_)));
                let goes_along =
                    is_cache(&entry, has) || (self.is_undo && holds_dependencies(&entry, has));
                !will_change(&Target::new(self.root, &entry)) && !goes_along
            };
            let has_more = self.tree.list(&path)?.into_iter().any(stays);
            Ok(has_more.then(|| format!("{} is not empty", target.escaped())))
        } else if before.is_tree() {
            // It may hold a database.
            let is_in_use = !action.is_in(GroupKind::Build) && self.tree.is_in_use(&path);
            Ok(is_in_use.then(|| format!("a file in {} is in use", target.escaped())))
        } else if before.is_file() || after.is_file() {
            database::obstacle(self.tree, self.root, target, &self.database_files)
        } else {
            Ok(None)
        }
    }

    /// Looks at what a file action copies, if it copies.
    pub fn source(&self, change: &Change, trees: Trees) -> io::Result<Readiness> {
        let (Some(source), Some(Effect { after, .. })) = (change.copied(), change.effects().next())
        else {
            return Ok(Readiness::Ready);
        };
        let path = source.under(self.root);
        let has_it = if after.is_tree() && trees == Trees::ByType {
            self.tree.file_type(&path)? == Some(FileType::Folder)
        } else {
            let found = Fingerprint::take_like(self.tree, &path, after)?;
            // The holding area's file system may keep coarser times.
            let is_held_large = self.is_undo && matches!(found, Fingerprint::LargeFile { .. });
            found.same_content(after) || (is_held_large && found.size() == after.size())
        };
        Ok(if has_it {
            Readiness::Ready
        } else {
            stale(source, "no longer has the content to copy")
        })
    }

    /// Looks at what `command` depends on. If it `has_failed` before, its files may have been mended.
    pub fn command(&self, command: &Command, has_failed: bool) -> io::Result<Readiness> {
        let mut branch = &command.branch;
        for (from, to) in &self.switches {
            branch = if from == branch { to } else { branch };
        }
        let branch_now = project::branch(self.tree, self.root);
        if branch_now != *branch && branch_now != command.branch {
            let [then, now] = [branch, &branch_now].map(|name| name.as_deref().unwrap_or("none"));
            return Ok(Readiness::Skip(Skip::Stale(format!(
                "the branch is {now}, and was {then}"
            ))));
        }
        if let Some(why) = other_process(command) {
            return Ok(Readiness::Skip(Skip::Stale(why)));
        }
        if let Some(why) =
            self.detour(&Target::new(self.root, &command.folder.under(self.root).join("_")))?
        {
            return Ok(Readiness::Skip(why));
        }
        if self.tree.file_type(&command.folder.under(self.root))?.is_none() {
            return Ok(stale(&command.folder, "is gone"));
        }
        for named in &command.names {
            if let Some(why) = self.detour(&named.target)?.filter(|_| named.may_change) {
                return Ok(Readiness::Skip(why));
            }
            // What is outside and only read, such as a program, differs from machine to machine.
            let Some(before) =
                named.before.as_ref().filter(|_| named.may_change || !named.target.is_outside())
            else {
                continue;
            };
            // Nothing says what the plan's own commands have done among the packages.
            let is_unwatched =
                || self.has_run_a_command && is_in_packages(self.tree, self.root, &named.target);
            if has_failed || is_unwatched() {
                continue;
            }
            let mut expected = before;
            for changed in self.changes.get(&named.target).into_iter().flatten() {
                expected = if changed.before == *expected { &changed.after } else { expected };
            }
            let now = Fingerprint::take(self.tree, &named.target.under(self.root))?;
            if now != *expected && now != *before {
                return Ok(stale(&named.target, difference(expected, &now)));
            }
        }
        Ok(Readiness::Ready)
    }

    /// Whether the way to `target` is no longer plain folders, as it was when it was recorded.
    pub fn detour(&self, target: &Target) -> io::Result<Option<Skip>> {
        for folder in target.ancestors().filter(|folder| !folder.is_root()) {
            match self.tree.file_type(&folder.under(self.root))? {
                None | Some(FileType::Folder) => {}
                Some(FileType::Link) => return self.through_link(target, &folder),
                Some(_) => return Ok(Some(Skip::Stale(format!("{folder} is no longer a folder")))),
            }
        }
        Ok(None)
    }

    fn through_link(&self, target: &Target, link: &Target) -> io::Result<Option<Skip>> {
        let nothing = ActionMap::default();
        let on_disk = Staged::new(self.root, self.tree, &nothing);
        let lands =
            on_disk.resolve(&target.under(self.root)).ok().map(|path| on_disk.target(&path));
        Ok(match lands.filter(Target::is_outside) {
            Some(_) if self.allow_outside => None,
            Some(outside) => Some(Skip::Outside(outside)),
            None => Some(Skip::Stale(format!("{link} has become a link"))),
        })
    }
}

/// Whether `target` is a cache or a dependency folder, or is in one.
fn is_in_packages(tree: &dyn Tree, root: &Path, target: &Target) -> bool {
    let path = target.under(root);
    path.ancestors().take_while(|it| *it != root).any(|folder| {
        let has = |name: &str| matches!(tree.metadata(&folder.join(name)), Ok(Some(_)));
        is_cache(folder, has) || holds_dependencies(folder, has)
    })
}

/// Why `command` is stale, if a number in it no longer names the process that it did.
pub(super) fn other_process(command: &Command) -> Option<String> {
    let mut processes = command.context.processes.iter();
    let (number, _) = processes.find(|(number, start)| process_start(number) != **start)?;
    Some(format!("process {number} is no longer the one that it was"))
}

fn stale(target: &Target, what: &str) -> Readiness {
    Readiness::Skip(Skip::Stale(format!("{} {what}", target.escaped())))
}

pub(super) fn difference(expected: &Fingerprint, now: &Fingerprint) -> &'static str {
    match (expected, now) {
        (Fingerprint::Absent, _) => "exists now",
        (_, Fingerprint::Absent) => "is gone",
        _ if expected.file_type() != now.file_type() => "has been replaced",
        _ if expected.same_content(now) => "has another mode",
        _ => "has changed",
    }
}
