//! Which actions are stale before their turn has come.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::Path;

use super::check::{Checker, Readiness, Trees, difference, other_process};
use super::{Ports, edited_since};
use crate::action::{Action, ActionId, Change, Command, Effect};
use crate::fingerprint::Fingerprint;
use crate::git::{Git, Repository};
use crate::journal::Skip;
use crate::plan::Plan;
use crate::target::Target;
use crate::{project, spelling};

/// How many files of trees are hashed to show a plan. Apply checks all of them.
const SHOWN_TREE_FILES: u64 = 5000;

/// The actions, `done` aside, that the checkout at `root` does not fit, each with why. Only the
/// first action on a path can be checked, since it leads to the others.
pub fn stale_already(
    ports: Ports,
    root: &Path,
    plan: &Plan,
    done: &BTreeSet<ActionId>,
) -> BTreeMap<ActionId, String> {
    let checker = Checker::of_plan(ports.tree, root, plan);
    let mut forecast = Forecast::new(ports, &checker);
    let (mut stale, mut tree_files) = (BTreeMap::new(), 0);
    let mut follows_command = false;
    for action in plan.actions.iter().filter(|action| !done.contains(&action.id)) {
        tree_files += action
            .change
            .effects()
            .filter(|it| it.before.is_tree())
            .map(|it| it.before.files())
            .sum::<u64>();
        let trees = if tree_files <= SHOWN_TREE_FILES { Trees::ByHash } else { Trees::ByType };
        let why = match &action.change {
            _ if let Some(why) = &action.stale => Some(why.to_string()),
            Change::Command(command) => forecast.command(command, plan, done.is_empty()),
            // A command may do anything to the repository.
            Change::Git(_) if follows_command => None,
            _ => match forecast.check(action, trees) {
                Ok(Readiness::Skip(Skip::Stale(why))) => Some(why),
                Err(error) => Some(error.to_string()),
                Ok(_) => None,
            },
        };
        stale.extend(why.map(|why| (action.id, why)));
        follows_command |= action.change.is_command();
        forecast.pass(action);
    }
    stale
}

/// Goes through actions in their order, and checks each against the disk as it is now.
pub(super) struct Forecast<'a> {
    ports: Ports<'a>,
    checker: &'a Checker<'a>,
    /// The paths that earlier actions change.
    touched: HashSet<&'a Target>,
    /// Those of them at and below which the disk no longer says anything, in any spelling.
    replaced: HashSet<String>,
    /// The repository after the `git` actions so far, once there was one.
    repository: Option<Repository>,
}

impl<'a> Forecast<'a> {
    pub fn new(ports: Ports<'a>, checker: &'a Checker<'a>) -> Self {
        Self { ports, checker, touched: HashSet::new(), replaced: HashSet::new(), repository: None }
    }

    /// Checks a file action's targets, or a `git` action.
    pub fn check(&mut self, action: &Action, trees: Trees) -> io::Result<Readiness> {
        match &action.change {
            Change::Git(git) if git.other.is_none() => self.git(git),
            _ => self.checker.targets(action, trees, &|path| self.will_change(path)),
        }
    }

    /// Checks what a file action copies, unless an earlier one makes that.
    pub fn check_source(&self, action: &Action) -> io::Result<Readiness> {
        match action.change.copied() {
            Some(source) if !self.will_change(source) => {
                self.checker.source(&action.change, Trees::ByHash)
            }
            _ => Ok(Readiness::Ready),
        }
    }

    /// Goes on as if `action` had been carried out.
    pub fn pass(&mut self, action: &'a Action) {
        self.touched.extend(action.change.touched());
        let replaces = |it: &Effect| {
            it.after.is_tree()
                || (*it.before != Fingerprint::Absent && !it.before.same_content(it.after))
        };
        self.replaced.extend(
            action.change.effects().filter(replaces).map(|it| spelling::key(it.target.as_path())),
        );
    }

    fn will_change(&self, path: &Target) -> bool {
        let key = spelling::key(path.as_path());
        let mut above = key.match_indices('/').map(|(at, _)| &key[..at]).chain([&*key]);
        self.touched.contains(path) || above.any(|it| self.replaced.contains(it))
    }

    fn git(&mut self, git: &Git) -> io::Result<Readiness> {
        let (tree, root) = (self.ports.tree, self.checker.root);
        if project::work_tree(tree, root).is_none() {
            return Ok(Readiness::Skip(Skip::Stale(super::repository::NO_REPOSITORY.into())));
        }
        let mut repository = match self.repository.take() {
            Some(known) => known,
            None => Repository::read(&|words, input| self.ports.shell.git(root, words, input))?,
        };
        // One that was cut off is checked again, more strictly, in its turn.
        let moved = git.moved_in(&repository, true);
        repository.update(git);
        self.repository = Some(repository);
        Ok(moved.map_or(Readiness::Ready, |why| Readiness::Skip(Skip::Stale(why))))
    }

    /// An earlier apply of the plan may have switched the branch, unless this `is_first`.
    fn command(&self, command: &Command, plan: &Plan, is_first: bool) -> Option<String> {
        let (tree, root, made_in) = (self.ports.tree, self.checker.root, &plan.header.project);
        if command.names_checkout && made_in != root {
            return Some(format!("it names another checkout, {}", made_in.display()));
        }
        if is_first && project::branch(tree, root) != command.branch {
            let branch = command.branch.as_deref().unwrap_or("none");
            return Some(format!("the branch is no longer {branch}"));
        }
        let edited = || {
            edited_since::other_head(tree, root, command).or_else(|| {
                edited_since::obstacle(self.ports, self.checker, command, &plan.actions)
            })
        };
        if let Some(why) = other_process(command).or_else(|| is_first.then(edited).flatten()) {
            return Some(why);
        }
        let mut names = command.names.iter().filter(|it| it.may_change || !it.target.is_outside());
        names.find_map(|named| {
            let (target, expected) = (&named.target, named.before.as_ref()?);
            if self.will_change(target) || self.checker.carried.contains(target) {
                return None;
            }
            let what = match Fingerprint::take(tree, &target.under(root)) {
                Ok(now) if now == *expected => return None,
                Ok(now) => difference(expected, &now),
                Err(_) => "can no longer be read",
            };
            Some(format!("{} {what}", target.escaped()))
        })
    }
}
