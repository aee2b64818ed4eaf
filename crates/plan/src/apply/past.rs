//! What the runs so far have made of one plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use crate::action::{Action, ActionId, Change, Effect};
use crate::content::Content;
use crate::export::Export;
use crate::fingerprint::Fingerprint;
use crate::format::ReadError;
use crate::journal::{Event, Journal, RunFolder, RunId};
use crate::net::{Contents, Net};
use crate::plan::Plan;
use crate::state::Project;
use crate::successor::Successor;
use crate::target::Target;
use crate::tree::Tree;

/// The applies and undos of one plan: the project's own, and those that travelled with the plan.
#[derive(Default)]
pub struct Past {
    /// Their journals, oldest first.
    pub runs: Vec<Journal>,
    /// Carried out, and not taken back since.
    pub(super) done: BTreeMap<ActionId, Done>,
    /// Commands and tool calls that began and have no recorded end, or whose apply was undone.
    pub(crate) may_have_run: BTreeSet<ActionId>,
    /// The plan that has taken over what was left of it.
    pub successor: Option<Successor>,
}

pub(super) struct Done {
    /// As it was carried out, which for a file that was accepted in part is not as planned.
    pub action: Arc<Action>,
    run: RunId,
    /// The action that an undo takes it back with: itself, or the first to write the same file.
    first: ActionId,
    was_elsewhere: bool,
}

impl Past {
    /// The past of `plan` and of the copies that it was applied as. Its file is `plan_file`.
    pub fn of_plan(
        tree: &dyn Tree,
        project: &Project,
        plan: &Plan,
        plan_file: Option<&Path>,
    ) -> Result<Self, ReadError> {
        let is_of_plan = |id: &String| *id == plan.header.id || plan.applied_as.contains(id);
        let successor = plan_file.and_then(|path| Successor::of(tree, path));
        let mut past = Self { successor, ..Self::default() };
        for folder in RunFolder::all(tree, &project.store)? {
            if Journal::read_header(tree, &folder)?.is_some_and(|header| is_of_plan(&header.plan)) {
                past.runs.extend(Journal::read(tree, &folder)?);
            }
        }
        let own = Vec::from_iter(past.runs.iter().map(|it| (it.header.started, it.header.run)));
        let is_foreign = |it: &Journal| !own.contains(&(it.header.started, it.header.run));
        if let Some(export) = plan_file.and_then(|path| Export::find(tree, path)) {
            let runs = export.runs(tree)?.into_iter();
            past.runs.extend(runs.filter(|it| is_of_plan(&it.header.plan) && is_foreign(it)));
            past.runs.sort_by_key(|it| it.header.started);
        }
        for journal in std::mem::take(&mut past.runs) {
            match journal.header.undoes {
                Some(apply) => past.take_in_undo(&journal, apply),
                None => past.take_in_apply(&journal, is_foreign(&journal)),
            }
            past.runs.push(journal);
        }
        Ok(past)
    }

    /// Whether any run has changed anything, or may have.
    pub(super) fn has_effects(&self) -> bool {
        self.runs.iter().any(|run| run.standing().has_effects)
    }

    /// The actions that are carried out.
    pub fn done(&self) -> BTreeSet<ActionId> {
        self.done.keys().copied().collect()
    }

    /// Lets `contents` find what the runs replaced, in their holding areas.
    pub fn lend_holdings(&self, contents: &mut Contents) {
        for journal in &self.runs {
            for action in journal.events.iter().filter_map(Event::concluded) {
                if let Some(lost) = action.change.destroyed() {
                    contents.look_at(journal.folder.held(action.id, lost.target), lost.before);
                }
            }
        }
    }

    /// Points each action whose stored content an apply has used up to where an undo has put it.
    pub(super) fn find_undone_content(
        &self,
        actions: &mut [Arc<Action>],
        tree: &dyn Tree,
        root: &Path,
    ) {
        let is_there = |path: &Path| matches!(tree.metadata(path), Ok(Some(_)));
        let mut held = HashMap::<_, Vec<_>>::new();
        for undo in self.runs.iter().filter(|journal| journal.header.undoes.is_some()) {
            for step in undo.events.iter().filter_map(Event::concluded) {
                for Effect { target, before, .. } in step.change.effects().take(1) {
                    let place = undo.folder.held(step.id, target);
                    held.entry((step.call, before)).or_default().push(place);
                }
            }
        }
        for action in actions.iter_mut().filter(|_| !held.is_empty()) {
            let is_used_up = action.change.copied().is_some_and(|it| !is_there(&it.under(root)));
            let after = action.change.effects().next().filter(|_| is_used_up).map(|it| it.after);
            let places = after.and_then(|after| held.get(&(action.id, after)));
            if let Some(place) = places.into_iter().flatten().rfind(|it| is_there(it)).cloned()
                && let Change::Put(put) = &mut Arc::make_mut(action).change
            {
                put.content = Some(Content::Copy(Target::new(root, &place)));
            }
        }
    }

    /// Forgets what other machines did, if the checkout at `root` lacks it, and says whether it
    /// does: no push may follow a change that is not here. Commands are not repeated unasked.
    pub(super) fn forget_what_is_not_here(&mut self, tree: &dyn Tree, root: &Path) -> bool {
        let foreign = self.done.values().filter(|it| it.was_elsewhere).map(|it| it.action.clone());
        let foreign = Vec::from_iter(foreign);
        let is_untouched = Net::of(&foreign).paths().filter(|it| it.kind().is_some()).any(|it| {
            let (path, was) =
                if it.from == it.to { (&it.to, &it.before) } else { (&it.to, &it.replaces) };
            !path.is_outside()
                && *was != it.after
                && Fingerprint::take(tree, &path.under(root)).is_ok_and(|now| now == *was)
        });
        if is_untouched {
            self.done.retain(|_, done| !done.was_elsewhere);
            self.may_have_run.extend(foreign.iter().filter(|it| !it.is_undoable()).map(|it| it.id));
        }
        is_untouched
    }

    /// What its commands changed and switched, in order.
    pub(crate) fn side_effects(&self) -> impl Iterator<Item = &Event> {
        self.runs.iter().filter(|it| it.header.undoes.is_none()).flat_map(|it| &it.events)
    }

    fn take_in_apply(&mut self, journal: &Journal, was_elsewhere: bool) {
        let again = journal.standing().again;
        for event in &journal.events {
            match event {
                Event::Begin(action) if !action.is_undoable() => {
                    _ = self.may_have_run.insert(action.id)
                }
                Event::Failed { action, .. } => _ = self.may_have_run.remove(&action.id),
                Event::Done(action) | Event::Found(action) => {
                    self.may_have_run.remove(&action.id);
                    let (action, run) = (action.clone(), journal.header.run);
                    let first = again.get(&action.id).copied().unwrap_or(action.id);
                    self.done.insert(action.id, Done { action, run, first, was_elsewhere });
                }
                _ => {}
            }
        }
    }

    fn take_in_undo(&mut self, journal: &Journal, apply: RunId) {
        let steps = journal.events.iter().filter_map(Event::concluded);
        let taken_back: BTreeSet<_> = steps.clone().map(|step| step.call).collect();
        // An undo may have taken back part of what a command did. Only the user knows whether it
        // should run again.
        self.done.retain(|id, Done { action, run, first, .. }| {
            self.may_have_run.extend((*run == apply && !action.is_undoable()).then_some(id));
            *run != apply || (action.is_undoable() && !taken_back.contains(first))
        });
        for step in steps.filter(|step| step.tool_call().is_some()) {
            self.may_have_run.remove(&step.call);
        }
    }
}
