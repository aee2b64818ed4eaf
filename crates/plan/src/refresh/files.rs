//! Putting a plan's file actions on top of the files as they are now.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::merge::{Merged, has_markers, merge};
use super::{CHANGED_MEANWHILE, CONFLICT, Conflict, Step, Summary, is_conflict, may_mend};
use crate::action::{Action, Change, Command, Move, Put};
use crate::cache::is_cache;
use crate::content::Content;
use crate::fingerprint::Fingerprint;
use crate::history::ActionMap;
use crate::net::Contents;
use crate::originals::Originals;
use crate::project::is_temporary;
use crate::staged::{StageError, Staged};
use crate::target::Target;
use crate::tree::{Disk, FileType};

const MARKED: &str = "both versions are in it, between markers";

/// Returns the steps that are left, and the paths that could not be merged.
pub(super) fn rebase(
    root: &Path,
    steps: Vec<Step>,
    contents: &Contents,
    originals: &Originals,
    summary: &mut Summary,
) -> Result<(Vec<Step>, BTreeSet<Target>), StageError> {
    let nothing = ActionMap::default();
    let mut rebase = Rebase::new(Staged::new(root, &Disk, &nothing), contents, Some(originals));
    let (mut kept, needless) = rebase.run(&steps, Rebase::take)?;
    rebase.mark_conflicts(&mut kept, summary)?;
    let left = HashSet::<_>::from_iter(kept.iter().flat_map(|it| it.action.change.touched()));
    summary.needless.extend(needless.iter().filter(|it| !left.contains(it)).map(Target::to_string));
    let merged =
        rebase.merged.iter().filter(|it| !rebase.conflicts.contains_key(it) && left.contains(it));
    summary.merged.extend(merged.map(Target::to_string));
    Ok((kept, rebase.conflicts.into_keys().collect()))
}

/// For each step that writes a file, the position of the next, if nothing else comes to it first.
fn later_puts(steps: &[Step]) -> Vec<Option<usize>> {
    let (mut next, mut later) = (HashMap::new(), vec![None; steps.len()]);
    for (at, Step { action, .. }) in steps.iter().enumerate().rev() {
        for effect in action.change.effects() {
            let is_write = matches!(action.change, Change::Put(_)) && effect.after.is_file();
            later[at] = next.insert(effect.target, is_write.then_some(at)).flatten();
        }
    }
    later
}

/// The steps that write a step's file next, each with its position.
pub(super) type Later<'s> = &'s mut dyn Iterator<Item = (usize, Arc<Action>)>;

pub(super) struct Rebase<'a> {
    /// The files as they are now, with the steps so far.
    pub staged: Staged<'a>,
    contents: &'a Contents<'a>,
    originals: Option<&'a Originals>,
    /// Each with why.
    pub conflicts: BTreeMap<Target, String>,
    pub merged: BTreeSet<Target>,
    /// The positions of the steps that an earlier one has taken over.
    absorbed: HashSet<usize>,
}

impl<'a> Rebase<'a> {
    pub fn new(
        staged: Staged<'a>,
        contents: &'a Contents<'a>,
        originals: Option<&'a Originals>,
    ) -> Self {
        let (conflicts, merged, absorbed) = Default::default();
        Self { staged, contents, originals, conflicts, merged, absorbed }
    }

    /// Returns the steps that `take` says still have anything to do, and the files of the others.
    pub fn run(
        &mut self,
        steps: &[Step],
        mut take: impl FnMut(&mut Self, &mut Step, Later) -> Result<bool, StageError>,
    ) -> Result<(Vec<Step>, BTreeSet<Target>), StageError> {
        let (mut kept, mut needless) = (Vec::new(), BTreeSet::new());
        let next = later_puts(steps);
        for (at, step) in steps.iter().enumerate() {
            let mut step = step.clone();
            if self.absorbed.contains(&at) {
                continue;
            }
            let later = std::iter::successors(next[at], |at| next[*at]);
            if take(self, &mut step, &mut later.map(|at| (at, steps[at].action.clone())))? {
                if step.action.change.is_file_action() {
                    self.staged.push(step.action.clone());
                }
                kept.push(step);
            } else {
                let effects = step.action.change.effects();
                let files = effects.filter(|it| it.before.files() + it.after.files() > 0);
                needless.extend(files.map(|it| it.target.clone()));
            }
        }
        Ok((kept, needless))
    }

    fn take(&mut self, step: &mut Step, later: Later) -> Result<bool, StageError> {
        let action = step.action.clone();
        let is_carried = action.change.effects().any(|it| is_temporary(it.target));
        if let Change::Command(command) = &action.change {
            step.change_to(Change::Command(self.command(command)));
        }
        if !action.change.is_file_action()
            || is_carried
            || !(may_mend(&action) || is_conflict(&action))
        {
            return Ok(true);
        }
        self.fit(step, later)
    }

    /// Makes the file action of `step` fit, and returns whether it still has anything to do.
    pub fn fit(&mut self, step: &mut Step, later: Later) -> Result<bool, StageError> {
        let has_work = match &step.action.clone().change {
            Change::Put(put) => self.put(step, put, later)?,
            Change::Delete { target, before } => self.delete(step, target, before)?,
            Change::Move(moved) => self.rename(step, moved)?,
            _ => true,
        };
        if has_work {
            self.find_parents(step)?;
        }
        Ok(has_work)
    }

    fn put(&mut self, step: &mut Step, put: &Put, later: Later) -> Result<bool, StageError> {
        let (now, is_contested) = (self.now(&put.target, &put.before)?, is_contested(step));
        if now == put.before && !is_contested {
            self.stand_alone(step, put)?;
            if step.action.stale.as_deref().is_some_and(|it| it.ends_with(MARKED)) {
                self.conflicts.entry(put.target.clone()).or_insert(MARKED.into());
            }
            return Ok(true);
        }
        if now == put.after || (now.is_folder() && put.after.is_folder() && !put.before.is_folder())
        {
            return Ok(false);
        }
        if now.is_folder() && put.before.is_folder() {
            step.change_to(Change::Put(Put { before: now, ..put.clone() }));
            return Ok(true);
        }
        let base = match &put.before {
            // Without what the view had seen, all of both versions differs.
            saved if is_contested => Some(self.base(&put.target, saved).unwrap_or_default().into()),
            before => self.contents.of(before),
        };
        let mut after = put.after.clone();
        let mut result = self.merge(put, base.as_deref(), &after, &now);
        if let Some(Merged::Marked(_)) = result {
            // Markers must not end up inside markers, and the last version may not need any.
            let (positions, actions): (Vec<_>, Vec<_>) = later.unzip();
            let last = actions.last().and_then(|it| it.change.effects().next()).map(|it| it.after);
            if let Some(last) = last
                && let Some(whole) = self.merge(put, base.as_deref(), last, &now)
            {
                self.absorbed.extend(positions);
                (after, result) = (last.clone(), Some(whole));
            }
        }
        let content = match result {
            Some(Merged::Clean(content) | Merged::Marked(content)) => content,
            None => {
                let why = match (&put.before, &now) {
                    (_, Fingerprint::Absent) => "it was deleted meanwhile",
                    (Fingerprint::Absent, _) => "another was put there meanwhile",
                    (before, _) if self.contents.of(before).is_none() => {
                        "it was changed meanwhile, and no copy of the version before is left"
                    }
                    _ => "it was changed meanwhile, and is not text",
                };
                return Ok(self.conflict(step, &put.target, why));
            }
        };
        if has_markers(&content) {
            self.conflicts.insert(put.target.clone(), MARKED.into());
        }
        self.merged.insert(put.target.clone());
        let mode = if after.mode() == put.before.mode() { now.mode() } else { after.mode() };
        let after = Fingerprint::of_content(
            &content,
            mode.ok_or(StageError::NotAFile(put.target.clone()))?,
        );
        let old = self.staged.read(&put.target.under(self.staged.root()))?;
        let content = (old != content).then(|| Content::between(&old, &content));
        let has_work = after != now;
        step.change_to(Change::Put(Put {
            before: now,
            after,
            content,
            mtime: None,
            ..put.clone()
        }));
        step.set_stale(None);
        Ok(has_work)
    }

    fn merge(
        &self,
        put: &Put,
        base: Option<&[u8]>,
        after: &Fingerprint,
        now: &Fingerprint,
    ) -> Option<Merged> {
        let is_from_file = put.before.is_file() || put.before == Fingerprint::Absent;
        if !is_from_file || !after.is_file() || !now.is_file() {
            return None;
        }
        let persons = self.staged.read(&put.target.under(self.staged.root())).ok()?;
        merge(base?, &self.contents.of(after)?, &persons)
    }

    fn delete(
        &mut self,
        step: &mut Step,
        target: &Target,
        before: &Fingerprint,
    ) -> Result<bool, StageError> {
        let (now, path) = (self.now(target, before)?, target.under(self.staged.root()));
        if now.is_folder() && before.is_folder() {
            step.change_to(Change::Delete { target: target.clone(), before: now });
            step.set_stale(None);
            let has = |path: &Path| self.staged.disk().file_type(path).is_ok_and(|it| it.is_some());
            let is_cache = |it: &Path| is_cache(it, |mark| has(&it.join(mark)));
            return Ok(self.staged.list(&path)?.iter().all(|name| is_cache(&path.join(name))));
        }
        let was_only_touched = || self.base(target, before).is_some_and(|it| before.is_of(&it));
        if now == *before && (!is_contested(step) || was_only_touched()) {
            step.set_stale(None);
            return Ok(true);
        }
        // As in a checkout that was made under another umask.
        if now.is_file() && now.same_content(before) && !is_contested(step) {
            step.change_to(Change::Delete { target: target.clone(), before: now });
            step.set_stale(None);
            return Ok(true);
        }
        Ok(now != Fingerprint::Absent
            && self.conflict(step, target, "it was changed meanwhile, and the plan deletes it"))
    }

    /// A file that was edited meanwhile moves with that edit.
    fn rename(&mut self, step: &mut Step, moved: &Move) -> Result<bool, StageError> {
        let (source, there) =
            (self.now(&moved.from, &moved.moved)?, self.now(&moved.to, &moved.replaces)?);
        if source == Fingerprint::Absent && there == moved.moved {
            return Ok(false);
        }
        if source.file_type() != moved.moved.file_type() {
            self.conflict(step, &moved.from, "it was deleted or replaced meanwhile");
        } else if there != moved.replaces {
            self.conflict(step, &moved.to, "another was put there meanwhile");
        } else if source != moved.moved || is_contested(step) {
            self.merged.insert(moved.to.clone());
            step.change_to(Change::Move(Move { moved: source, ..moved.clone() }));
            step.set_stale(None);
        }
        Ok(true)
    }

    /// It goes with a new version of what it only reads, and of what the plan has merged.
    fn command(&self, command: &Command) -> Command {
        let mut command = command.clone();
        for named in &mut command.names {
            let may_differ = !named.may_change || self.merged.contains(&named.target);
            if may_differ
                && named.before.as_ref().is_some_and(Fingerprint::is_file)
                && let Ok(now) = self.staged.fingerprint(&named.target.under(self.staged.root()))
                && now.is_file()
            {
                named.before = Some(now);
            }
        }
        command
    }

    /// A copy whose source is no longer what it was gets its content.
    fn stand_alone(&self, step: &mut Step, put: &Put) -> Result<(), StageError> {
        if let Some(Content::Copy(from)) = &put.content
            && !from.is_outside()
            && !self.now(from, &put.after)?.same_content(&put.after)
            && let Some(content) = self.contents.of(&put.after)
        {
            let put = Put { content: Some(Content::Whole(content)), ..put.clone() };
            Arc::make_mut(&mut step.action).change = Change::Put(put);
        }
        Ok(())
    }

    fn find_parents(&mut self, step: &mut Step) -> Result<(), StageError> {
        let Some(target) = step.action.change.effects().next().map(|it| it.target.clone()) else {
            return Ok(());
        };
        let mut parents = Vec::new();
        for folder in target.ancestors() {
            match self.staged.file_type(&folder.under(self.staged.root()))? {
                None => parents.insert(0, folder),
                Some(FileType::Folder) => break,
                Some(_) => {
                    _ = self.conflict(step, &target, &format!("{folder} is no longer a folder"))
                }
            }
        }
        if matches!(&step.action.change, Change::Put(put) if put.parents != parents)
            && let Change::Put(put) = &mut Arc::make_mut(&mut step.action).change
        {
            put.parents = parents;
        }
        Ok(())
    }

    /// Returns true, since the step stays.
    fn conflict(&mut self, step: &Step, path: &Target, why: &str) -> bool {
        // Its fingerprints have the person's version, so only its cause can tell the next refresh.
        let why = if is_contested(step) { CHANGED_MEANWHILE } else { why };
        self.conflicts.insert(path.clone(), why.into());
        true
    }

    /// Makes each action on a path with a conflict stale, unless later ones have resolved that.
    fn mark_conflicts(
        &mut self,
        steps: &mut Vec<Step>,
        summary: &mut Summary,
    ) -> Result<(), StageError> {
        let root = self.staged.root();
        let is_marked =
            |path: &Target| self.staged.read(&path.under(root)).is_ok_and(|it| has_markers(&it));
        self.conflicts.retain(|path, why| why != MARKED || is_marked(path));
        for path in Vec::from_iter(self.conflicts.keys().cloned()) {
            let is_on_it = |step: &Step| step.action.change.effects().any(|it| *it.target == path);
            let is_moved =
                steps.iter().any(|it| is_on_it(it) && matches!(it.action.change, Change::Move(_)));
            let place = path.under(root);
            if !is_moved && self.staged.fingerprint(&place)? == Fingerprint::take(&Disk, &place)? {
                steps.retain(|step| !is_on_it(step));
                self.conflicts.remove(&path);
                summary.needless.push(path.to_string());
            }
        }
        let old = steps
            .iter()
            .filter(|it| is_conflict(&it.action))
            .flat_map(|it| it.action.change.touched());
        let old = HashSet::<_>::from_iter(old.cloned());
        for step in steps.iter_mut().filter(|it| it.action.change.is_file_action()) {
            let why = step.action.change.effects().find_map(|it| self.conflicts.get(it.target));
            // Only the first action on a path is contested, or the next refresh would take each for it.
            let is_later = why.is_some_and(|it| it == CHANGED_MEANWHILE) && !is_contested(step);
            let why = why.map(|why| {
                format!("{CONFLICT}{}", if is_later { "see its first change" } else { why })
            });
            if why.is_some() || is_conflict(&step.action) {
                step.set_stale(why.as_deref());
            }
        }
        summary.conflicts.extend(self.conflicts.iter().map(|(path, why)| Conflict {
            subject: path.to_string(),
            why: why.clone(),
            is_marked: why == MARKED,
            is_new: !old.contains(path),
        }));
        Ok(())
    }

    fn base(&self, target: &Target, saved: &Fingerprint) -> Option<Vec<u8>> {
        self.originals?.base(target, saved)
    }

    pub fn now(&self, target: &Target, like: &Fingerprint) -> Result<Fingerprint, StageError> {
        let path = target.under(self.staged.root());
        match self.staged.planned(&path)? {
            Some(planned) => Ok(planned),
            None => Ok(Fingerprint::take_like(self.staged.disk(), &path, like)?),
        }
    }
}

/// Whether a person changed its file during the rehearsal. It then has that version as its own base.
fn is_contested(step: &Step) -> bool {
    step.action.stale.as_deref().is_some_and(|it| it.ends_with(CHANGED_MEANWHILE))
}
