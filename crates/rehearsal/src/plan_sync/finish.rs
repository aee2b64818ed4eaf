//! Completing a plan when its run has ended.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::group::database_beside;
use dryrun_plan::net::Contents;
use dryrun_plan::text::count;
use dryrun_plan::tree::{Disk, Tree};
use dryrun_plan::{Action, Change, GroupKind, Kind, Plan, Put, Target, Timestamp, record};
use dryrun_view::{ProjectClone, View};

use super::{PlanSync, Stage, load};
use crate::Error;
use crate::changes::{self, Found, Leftovers, Wanted, list, losses, note};
use crate::session::KNOWN;

const HAD_NETWORK: &str =
    "The commands had the network, so they may have changed the outside for real.";

impl PlanSync<'_> {
    /// Completes the plan, and returns it with its notes. Without a view, the plan so far stands.
    pub fn finish(mut self, view: Option<&dyn View>) -> Result<(Option<Plan>, Vec<String>), Error> {
        let found = view.map(|view| self.look_at_all(view, Stage::End)).transpose()?;
        let plan = self.complete(view.zip(found), Stage::End)?;
        let notes = plan.notes.clone();
        self.layout.site.as_clone().map_or(Ok(()), ProjectClone::release)?;
        let path = self.session.record.plan.as_path();
        if plan.actions.is_empty() {
            if path.exists() {
                record::discard(path)?;
                self.session.project.originals(&self.session.id).remove();
            }
            self.session.abandon();
            return Ok((None, notes));
        }
        record::replace(path, &plan)?;
        self.known.save(&self.session.folder.join(KNOWN))?;
        self.session.finish(&plan, self.layout)?;
        if view.is_none() {
            self.session.give_up_view();
        }
        Ok((Some(plan), notes))
    }

    /// Records all that is new, folded folders too.
    pub(super) fn look_at_all(&mut self, view: &dyn View, stage: Stage) -> Result<Found, Error> {
        let (_, found) = self.look_after(view, &self.the_run(), stage)?;
        self.record_folded(view, &found.folded, stage)?;
        Ok(found)
    }

    /// The plan with its new actions pruned, marked and numbered, and with its notes.
    pub(super) fn complete(
        &mut self,
        seen: Option<(&dyn View, Found)>,
        stage: Stage,
    ) -> Result<Plan, Error> {
        let mut plan = load(self.session, self.layout)?;
        let own = plan.actions.partition_point(|it| it.id <= self.session.record.earlier_actions);
        let rehearsed = plan.actions.split_off(own);
        plan.actions.extend(changes::drop_round_trips(&rehearsed));
        self.mark_losses(&mut plan, own);
        plan.touched = self.touched(&plan.actions);
        let began = Timestamp::from_nanoseconds(self.session.record.first_started);
        plan.header.created = plan.header.created.min(began);

        let mut notes = Vec::new();
        if self.session.record.network || plan.notes.iter().any(|note| note == HAD_NETWORK) {
            notes.push(HAD_NETWORK.to_owned());
        }
        notes.extend(note("Refused in the rehearsal", self.session.record.refused.clone()));
        if let Some((view, found)) = seen {
            notes.extend(self.carry_for_losses(view, &mut plan, own, &found, stage)?);
            notes.extend(self.notes(&plan, &found));
        } else {
            notes
                .push("The machine went down during the rehearsal, so the plan ends early.".into());
        }
        plan.renumber(own);
        plan.notes = notes;
        Ok(plan)
    }

    /// Marks the losses among the plan's actions from `own` on.
    fn mark_losses(&self, plan: &mut Plan, own: usize) {
        let root = self.layout.root();
        let mut contents = Contents::new(&plan.actions, root, &Disk);
        for effect in plan.actions.iter().flat_map(|action| action.change.effects()) {
            contents
                .look_at(self.layout.files().place_of(&effect.target.under(root)), effect.after);
        }
        let losses = losses::find(&plan.actions, root, &contents);
        // A file that git ignored may have been added by force since.
        let top = self.layout.git.as_ref().map_or(root, |git| &git.top);
        let staged = plan
            .actions
            .iter()
            .filter_map(|it| if let Change::Git(git) = &it.change { Some(git) } else { None });
        let staged = HashSet::<Target>::from_iter(
            staged.flat_map(|git| git.index.keys()).map(|it| Target::new(root, &it.under(top))),
        );
        for (at, action) in plan.actions.iter_mut().enumerate().skip(own) {
            let is_ignored =
                action.is_ignored && !action.change.touched().any(|it| staged.contains(it));
            if losses.contains(&at) || is_ignored != action.is_ignored {
                let action = Arc::make_mut(action);
                (action.is_loss, action.is_ignored) = (losses.contains(&at), is_ignored);
            }
        }
    }

    /// Puts ahead of the first loss what would be thrown away, and may hold a copy of what is lost.
    /// Returns the note on that.
    fn carry_for_losses(
        &mut self,
        view: &dyn View,
        plan: &mut Plan,
        own: usize,
        found: &Found,
        stage: Stage,
    ) -> Result<Option<String>, Error> {
        let Some(first) =
            plan.actions.iter().skip(own).position(|it| it.is_loss).map(|at| own + at)
        else {
            return Ok(None);
        };
        let lost =
            plan.actions[first..].iter().filter(|it| it.is_loss).flat_map(|it| it.change.effects());
        self.layout
            .collect(&[], Some(&lost.map(|it| it.before.size()).filter(|it| *it > 0).collect()))?;
        let (temporary, named): (Vec<_>, Vec<_>) = self
            .possible_copies(&plan.actions[first..], found)
            .into_iter()
            .partition(|it| self.layout.is_temporary(it));
        self.temporary =
            Vec::from_iter(BTreeSet::from_iter(temporary.iter().map(|path| outermost_new(path))));
        if named.is_empty() && self.temporary.is_empty() {
            return Ok(None);
        }
        let mut carried =
            self.look(view, &self.the_run(), stage, &Wanted { by_hand: Vec::new(), named })?.0;
        carried.extend(self.record_folded(view, &self.temporary.clone(), stage)?);
        // The last look has put in those already that could not be recorded.
        carried.retain(|it| {
            it.change.is_file_action()
                && !plan.actions.iter().any(|old| old.stale.is_some() && old.change == it.change)
        });
        let call = plan.actions[first].call;
        for action in &mut carried {
            let action = Arc::make_mut(action);
            (action.call, action.by_command) = (call, Some(call));
            action.reason = "May hold what this plan deletes or overwrites".into();
        }
        let names = carried.iter().filter(|it| it.change.effects().any(|it| it.after.files() > 0));
        let names = names.map(|it| {
            it.group.as_ref().map_or_else(|| it.change.subject(), |it| it.target.to_string())
        });
        let note =
            note("In the plan because it may hold what the plan deletes or overwrites", names);
        plan.actions.splice(first..first, carried);
        Ok(note)
    }

    /// Exact copies of what `actions` lose, wherever they are. If a command loses something, also
    /// all else that was written until then and is no cache.
    fn possible_copies(&self, actions: &[Arc<Action>], found: &Found) -> BTreeSet<PathBuf> {
        let (classifier, staged) = (self.classifier(), self.staged());
        let leftovers = Leftovers::find(&classifier, &staged, &found.caches);
        let losses = actions.iter().filter(|action| action.is_loss);
        let lost = losses.clone().flat_map(|it| it.change.effects().take(1)).map(|it| it.before);
        // Tools rewrite their ignored logs and databases on every run.
        let is_routine = |it: &Action| {
            let is_log = it.change.touched().any(|path| database_beside(path.as_path()).is_some());
            is_log || (it.is_ignored && it.change.kind() != Kind::Delete)
        };
        let last = losses.rev().find(|it| it.by_command.is_some() && !is_routine(it));
        let written =
            last.into_iter().flat_map(|it| leftovers.written_until(self.timeline.end_of(it.call)));
        written.cloned().chain(leftovers.copies_of(lost)).collect()
    }

    /// The files that have a new time in the view and no action that gives it to them.
    fn touched(&self, actions: &[Arc<Action>]) -> BTreeMap<Target, i64> {
        let mut times = HashMap::new();
        for action in actions {
            if let Change::Put(Put { target, mtime: Some(mtime), .. }) = &action.change {
                times.insert(target, *mtime);
            }
        }
        let (root, classifier) = (self.layout.root(), self.classifier());
        let is_in_work_tree = |path| !classifier.of(path, false).is_in(GroupKind::Repository);
        let files = self.unchanged.iter().filter(|(path, mtime)| {
            !times.is_empty()
                && *mtime >= self.session.record.first_started
                && path.starts_with(root)
                && is_in_work_tree(path)
        });
        let files = files.map(|(path, mtime)| (Target::new(root, path), *mtime));
        let real_time = |target: &Target| Some(Disk.metadata(&target.under(root)).ok()??.mtime);
        files
            .filter(|(target, mtime)| {
                // Apply leaves the time of a file that is newer than the rehearsal.
                let real_time =
                    || real_time(target).filter(|it| *it < self.session.record.first_started);
                times.get(target).copied().or_else(real_time).is_some_and(|it| it != *mtime)
            })
            .collect()
    }

    fn notes(&self, plan: &Plan, found: &Found) -> Vec<String> {
        let mut stale = BTreeMap::<_, BTreeSet<_>>::new();
        for action in &plan.actions {
            let subject = || {
                action
                    .folded_into()
                    .map_or_else(|| action.change.subject(), |it| format!("{}/", it.target))
            };
            action.stale.iter().for_each(|why| _ = stale.entry(why).or_default().insert(subject()));
        }
        let stale = stale.into_iter().map(|(why, subjects)| {
            format!("{} {}: {why}.", Plan::NOTE_ON_STALE, list(&Vec::from_iter(subjects)))
        });
        let (classifier, staged) = (self.classifier(), self.staged());
        let name = |path: &PathBuf| staged.target(path).escaped().into_owned();
        let caches = found.caches.iter().filter(|it| !it.ends_with("__pycache__"));
        let written =
            HashSet::<&Target>::from_iter(plan.actions.iter().flat_map(|it| it.change.touched()));
        let touched = plan.touched.keys().filter(|it| !written.contains(it)).count();
        let made = self
            .layout
            .site
            .as_clone()
            .map(|it| it.made_outside(self.session.record.first_started));
        let made = made.unwrap_or_default();
        let notes = [
            note("Left out, as caches", caches.map(name)),
            note("Left out, as what is no file, link or folder", found.special.iter().map(name)),
            (touched > 0)
                .then(|| format!("New modification time only: {}.", count(touched, "more file"))),
            Leftovers::find(&classifier, &staged, &[]).note(),
            note("Really made, in a temporary folder of the machine", made.iter().map(name)),
        ];
        stale.chain(notes.into_iter().flatten()).collect()
    }
}

/// The outermost of `path` and the folders above it that does not really exist, or else `path`.
fn outermost_new(path: &Path) -> PathBuf {
    path.ancestors()
        .take_while(|it| it.symlink_metadata().is_err())
        .last()
        .unwrap_or(path)
        .to_owned()
}
