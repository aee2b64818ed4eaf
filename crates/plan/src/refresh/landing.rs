//! Putting the work in a copy of a plan on top of what that plan has gained since.
//!
//! Only what both have changed is merged. A person's own edits are left to apply, or to a refresh.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::commits::FileChanges;
use super::files::{Later, Rebase};
use super::repository::{self, own_git};
use super::{Step, Summary, moves_in};
use crate::action::{Action, ActionId, CallId, Change, Command, HeldCall, Put};
use crate::fingerprint::Fingerprint;
use crate::group::GroupKind;
use crate::history::{ActionMap, History, Key};
use crate::net::Contents;
use crate::originals::Originals;
use crate::plan::Plan;
use crate::project::is_temporary;
use crate::staged::{StageError, Staged};
use crate::target::Target;
use crate::time::Timestamp;
use crate::tree::{FileType, Tree};

/// A plan with the work of its copy.
#[derive(Debug)]
pub struct Landing {
    /// All of the plan's actions as they were, and then the copy's.
    pub plan: Plan,
    /// The files that now have both sides' changes.
    pub merged: Vec<String>,
}

/// Something that both sides have changed, and that cannot be merged.
#[derive(Debug)]
pub struct Clash {
    /// The file, or what a `git` action changes.
    pub subject: String,
    /// The plan's action that stands against the copy's.
    pub with: ActionId,
}

/// Adds to `plan` what `copy` has past the `shared` actions that both start with.
pub fn land(
    (root, tree): (&Path, &dyn Tree),
    plan: &Plan,
    copy: &Plan,
    shared: usize,
    originals: Option<&Originals>,
) -> Result<Result<Landing, Vec<Clash>>, StageError> {
    let (mut landed, own) = joined(plan, copy, shared);
    let gained = &plan.actions[shared..];
    let mut contents = Contents::new(&plan.actions, root, tree);
    contents.add(&own);
    originals.inspect(|it| it.lend(&own, &mut contents));

    let of_files = |actions: &[Arc<Action>]| {
        ActionMap::from_iter(actions.iter().filter(|it| it.change.is_file_action()).cloned())
    };
    let files = of_files(&plan.actions);
    let commands = gained.iter().filter(|it| it.change.is_command()).cloned().collect();
    let mut others = Others { files: of_files(gained), commands, met: HashMap::new() };
    let mut rebase = Rebase::new(Staged::new(root, tree, &files), &contents, None);
    let step = |it: &Arc<Action>| Step { action: it.clone(), choice: None, is_changed: false };
    let steps = Vec::from_iter(own.iter().map(step));
    let mut steps = rebase.run(&steps, |rebase, step, later| others.take(rebase, step, later))?.0;
    let clash = |path: &Target| Clash { subject: path.to_string(), with: others.met[path] };
    let mut clashes = Vec::from_iter(rebase.conflicts.keys().map(clash));

    if let Some(git) = gained.iter().rfind(|it| own_git(it).is_some() && clashes.is_empty()) {
        let (versions, conflicts, mut summary) = <(_, _, Summary)>::default();
        let changes = FileChanges { versions, conflicts, moves: moves_in(&own) };
        repository::remake(root, &plan.actions, &mut steps, &[], changes, &mut summary)?;
        let conflicts = summary.conflicts.into_iter().take(1);
        clashes.extend(
            conflicts.map(|it| Clash { subject: format!("git ({})", it.why), with: git.id }),
        );
    }
    if !clashes.is_empty() {
        return Ok(Err(clashes));
    }
    landed.touched.extend(unseen_sources(gained, &own));
    landed.touched.extend(unseen_sources(&own, gained));
    landed.actions.extend(steps.into_iter().map(|step| step.action));
    landed.renumber(plan.actions.len());
    Ok(Ok(Landing { plan: landed, merged: rebase.merged.iter().map(Target::to_string).collect() }))
}

/// `plan` with all of `copy` but its own actions, and those, numbered to follow the plan's.
fn joined(plan: &Plan, copy: &Plan, shared: usize) -> (Plan, Vec<Arc<Action>>) {
    let (start, own) = copy.actions.split_at(shared);
    let last_shared = start.last().map_or(0, |it| it.call);
    let offset = plan.calls.last().map_or(0, |it| it.id) - last_shared;
    let moved = |call: CallId| if call > last_shared { call + offset } else { call };

    let mut joined = plan.clone();
    let calls = copy.calls.iter().filter(|it| it.id > last_shared);
    joined.calls.extend(calls.map(|it| Arc::new(HeldCall { id: moved(it.id), ..(**it).clone() })));
    joined.notes.extend(copy.notes.iter().filter(|it| !plan.notes.contains(it)).cloned());
    joined.touched.extend(copy.touched.clone());
    let own = own.iter().zip(plan.last_id() + 1..).map(|(action, id)| {
        let (call, by_command) = (moved(action.call), action.by_command.map(moved));
        Arc::new(Action { id, call, by_command, ..(**action).clone() })
    });
    (joined, own.collect())
}

/// A new time for each source that `edits` change, if `builds` have made anything without them.
fn unseen_sources(edits: &[Arc<Action>], builds: &[Arc<Action>]) -> BTreeMap<Target, i64> {
    let has_products = builds.iter().any(|it| it.is_product());
    let sources = edits.iter().filter(|it| has_products && !it.is_ignored);
    let written = sources.flat_map(|it| it.change.effects()).filter(|it| it.after.is_file());
    written.map(|it| (it.target.clone(), Timestamp::now().nanoseconds())).collect()
}

/// The folder that `action` deletes and that has to stay, or that it needs and that has gone. Its other
/// files may have moved, and a new one would then be left behind.
fn contested_folder(
    change: &Change,
    has_work: bool,
    rebase: &Rebase,
) -> Result<Option<Target>, StageError> {
    let is_folder = |it: &Target| {
        let found = rebase.staged.file_type(&it.under(rebase.staged.root()))?;
        Ok::<_, StageError>(found == Some(FileType::Folder))
    };
    let needed = match change {
        Change::Delete { target, .. } if !has_work => {
            return Ok(is_folder(target)?.then(|| target.clone()));
        }
        Change::Put(put) if has_work => put.parents.first().unwrap_or(&put.target).parent(),
        Change::Move(moved) if has_work => moved.to.parent(),
        _ => None,
    };
    Ok(match needed {
        Some(folder) if !is_folder(&folder)? => Some(folder),
        _ => None,
    })
}

/// What the plan has gained since the copy was made.
struct Others {
    files: ActionMap,
    commands: ActionMap,
    /// The paths of the copy's actions that have met with one of those files, and with which.
    met: HashMap<Target, ActionId>,
}

impl Others {
    /// Makes `step` follow these, and returns whether it still has anything to do.
    fn take(
        &mut self,
        rebase: &mut Rebase,
        step: &mut Step,
        later: Later,
    ) -> Result<bool, StageError> {
        let action = step.action.clone();
        if let Change::Command(command) = &action.change {
            step.change_to(Change::Command(self.command(command, &rebase.staged)));
        }
        let targets = || action.change.effects().map(|it| it.target);
        let database = action.group.as_ref().filter(|it| it.kind == GroupKind::Database);
        let in_database = database.and_then(|group| {
            let folder = group.target.parent()?;
            let mut beside = self.files.find(Key::Below(&folder)).flatten();
            Some(beside.find(|it| it.group.as_ref() == Some(group))?.id)
        });
        let mut paths = targets().chain(action.change.sources());
        let other = in_database.or_else(|| paths.find_map(|it| self.meets(it)));
        let Some(other) = other.filter(|_| action.stale.is_none()) else { return Ok(true) };
        self.met.extend(targets().map(|it| (it.clone(), other)));

        if let Change::Put(put @ Put { before: Fingerprint::Absent, .. }) = &action.change
            && is_temporary(&put.target)
            && action.group.is_none()
        {
            // The other side's commands have had their use of a scratch file by then.
            let before = rebase.now(&put.target, &put.after)?;
            if before.is_file() {
                step.change_to(Change::Put(Put { before, ..put.clone() }));
            }
        }
        let has_work = rebase.fit(step, later)?;
        if let Some(folder) = contested_folder(&action.change, has_work, rebase)? {
            self.met.insert(folder.clone(), other);
            rebase
                .conflicts
                .insert(folder, "one side takes it away, and the other adds to it".into());
        }
        for effect in action.change.effects().filter(|_| has_work) {
            let is_whole = in_database.is_some()
                || (effect.before.is_tree() && self.last(Key::Below(effect.target)).is_some())
                || (action.is_in(GroupKind::Repository) && rebase.merged.contains(effect.target));
            if is_whole {
                rebase.conflicts.insert(effect.target.clone(), "it is not merged in parts".into());
            }
        }
        Ok(has_work)
    }

    /// The last action that changes `path`, something in it or a folder above it.
    fn meets(&self, path: &Target) -> Option<ActionId> {
        let at = self.met.get(path).copied().or_else(|| self.last(Key::At(path)));
        at.or_else(|| self.last(Key::Below(path)))
            .or_else(|| path.ancestors().find_map(|above| self.last(Key::At(&above))))
    }

    fn last(&self, key: Key) -> Option<ActionId> {
        self.files.find(key).flatten().next().map(|it| it.id)
    }

    /// It expects what it would have, had it been held after these.
    fn command(&self, command: &Command, staged: &Staged) -> Command {
        let mut command = command.clone();
        for named in command.names.iter_mut().filter(|it| it.before.is_some()) {
            if self.commands.find(Key::At(&named.target)).next().is_some() {
                named.before = None;
            } else if self.meets(&named.target).is_some()
                && let Ok(Some(planned)) = staged.planned(&named.target.under(staged.root()))
            {
                named.before = Some(planned);
            }
        }
        command
    }
}
