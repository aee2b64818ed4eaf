//! Which actions are stale before an apply has begun.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use super::Ports;
use super::check::difference;
use crate::action::{Action, ActionId, Change};
use crate::fingerprint::Fingerprint;
use crate::git::Repository;
use crate::plan::Plan;
use crate::project;
use crate::target::Target;

/// The actions, `done` aside, that the checkout at `root` does not fit, each with why. Only the
/// first action on a path can be checked, since it leads to the others.
pub fn stale_already(
    ports: Ports,
    root: &Path,
    plan: &Plan,
    done: &BTreeSet<ActionId>,
) -> BTreeMap<ActionId, String> {
    let mut forecast = Forecast {
        ports,
        root,
        plan,
        carried: plan.carried(),
        touched: HashSet::new(),
        is_repository_settled: true,
        is_branch_settled: done.is_empty(),
    };
    let mut stale = BTreeMap::new();
    for action in plan.actions.iter().filter(|action| !done.contains(&action.id)) {
        let why = action.stale.as_deref().map(String::from).or_else(|| forecast.check(action));
        stale.extend(why.map(|why| (action.id, why)));
        forecast.touched.extend(action.change.touched());
        forecast.is_repository_settled &=
            !matches!(action.change, Change::Git(_) | Change::Command(_));
    }
    stale
}

struct Forecast<'a> {
    ports: Ports<'a>,
    root: &'a Path,
    plan: &'a Plan,
    carried: HashSet<&'a Target>,
    /// The paths that earlier actions change.
    touched: HashSet<&'a Target>,
    is_repository_settled: bool,
    /// An earlier apply of the plan may have switched it.
    is_branch_settled: bool,
}

impl Forecast<'_> {
    fn check(&self, action: &Action) -> Option<String> {
        let (tree, made_in) = (self.ports.tree, &self.plan.header.project);
        match &action.change {
            Change::Command(command) if command.names_checkout && made_in != self.root => {
                Some(format!("it names another checkout, {}", made_in.display()))
            }
            Change::Command(command)
                if self.is_branch_settled && project::branch(tree, self.root) != command.branch =>
            {
                Some(format!(
                    "the branch is no longer {}",
                    command.branch.as_deref().unwrap_or("none")
                ))
            }
            Change::Command(command) => {
                let mut names =
                    command.names.iter().filter(|it| it.may_change || !it.target.is_outside());
                names.find_map(|named| self.differs(&named.target, named.before.as_ref()?))
            }
            Change::Git(git) if self.is_repository_settled => {
                let now =
                    Repository::read(&|words, input| self.ports.shell.git(self.root, words, input));
                now.map_or_else(|error| Some(error.to_string()), |now| git.moved_in(&now, false))
            }
            Change::Delete { target, before }
                if before.is_folder() && !self.touched.contains(target) =>
            {
                let path = target.under(self.root);
                let stays =
                    |name| !self.touched.contains(&Target::new(self.root, &path.join(name)));
                let has_more = tree.list(&path).is_ok_and(|names| names.into_iter().any(stays));
                self.differs(target, before)
                    .or(has_more.then(|| format!("{} has new files", target.escaped())))
            }
            change => {
                let mut effects = change
                    .effects()
                    .filter(|it| !it.after.is_folder() || *it.before != Fingerprint::Absent);
                effects.find_map(|effect| self.differs(effect.target, effect.before))
            }
        }
    }

    fn differs(&self, target: &Target, expected: &Fingerprint) -> Option<String> {
        let is_replaced =
            |folder: Target| self.touched.contains(&folder) && *expected == Fingerprint::Absent;
        if self.touched.contains(target)
            || self.carried.contains(target)
            || target.ancestors().any(is_replaced)
        {
            return None;
        }
        let what = match Fingerprint::take(self.ports.tree, &target.under(self.root)) {
            Ok(now) if now == *expected => return None,
            Ok(now) => difference(expected, &now),
            Err(_) => "can no longer be read",
        };
        Some(format!("{} {what}", target.escaped()))
    }
}
