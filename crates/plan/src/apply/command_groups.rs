//! Which of the paths that commands changed go back only together.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::action::{Action, ActionId};
use crate::group::{Group, GroupKind, database_beside};
use crate::journal::{Changed, Event, Journal};
use crate::target::Target;

pub(super) struct CommandGroups<'a> {
    changes: HashMap<(ActionId, &'a Target), &'a Changed>,
    /// The work trees whose repository each command changed.
    work_trees: HashSet<(ActionId, Target)>,
    databases: HashSet<&'a Path>,
}

impl<'a> CommandGroups<'a> {
    pub fn of(apply: &'a Journal, root: &Path) -> Self {
        let changes = || apply.events.iter().filter_map(Event::changed);
        let own = apply.events.iter().filter_map(|event| match event {
            Event::Repository { by, .. } => Some((*by, Target::new(root, root))),
            _ => None,
        });
        let others = changes().filter_map(|it| Some((it.by, repository_of(&it.target)?.parent()?)));
        Self {
            changes: changes().map(|it| ((it.by, &it.target), it)).collect(),
            work_trees: own.chain(others).collect(),
            databases: changes().filter_map(|it| database_beside(it.target.as_path())).collect(),
        }
    }

    /// Says of `step` what it is part of, if it takes back a command's change.
    pub fn describe(&self, step: &mut Action) {
        let target = step.change.effects().next().map(|it| it.target.clone());
        let Some(Changed { by, target, is_ignored, .. }) =
            target.as_ref().and_then(|it| self.changes.get(&(step.call, it)))
        else {
            return;
        };
        let path = target.as_path();
        let main = database_beside(path).or(self.databases.contains(path).then_some(path));
        let database = main
            .map(|it| Group { kind: GroupKind::Database, target: Target::new("".as_ref(), it) });
        // What the project ignores is no part of its repository, but may be all of another.
        let is_work_tree = |top: &Target| {
            self.work_trees.contains(&(*by, top.clone())) && !(top.is_root() && *is_ignored)
        };
        let work_tree = [target.clone()].into_iter().chain(target.ancestors()).find(is_work_tree);
        let repository =
            work_tree.map(|top| repository_of(target).filter(|_| top.is_root()).unwrap_or(top));
        step.group =
            repository.map(|target| Group { kind: GroupKind::Repository, target }).or(database);
        (step.is_ignored, step.by_command) = (*is_ignored, Some(*by));
    }
}

/// The `.git` that `path` is, or is in.
fn repository_of(path: &Target) -> Option<Target> {
    [path.clone()].into_iter().chain(path.ancestors()).find(|it| it.as_path().ends_with(".git"))
}
