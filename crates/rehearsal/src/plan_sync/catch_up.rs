//! What a run does between its start and its end: completing the plan for a reviewer, and catching
//! up with that person's decisions and work.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use dryrun_engine::news;
use dryrun_plan::net::Contents;
use dryrun_plan::refresh::{self, Refreshed};
use dryrun_plan::review::{Choice, ReviewFile};
use dryrun_plan::tree::Disk;
use dryrun_plan::{ActionId, Key, Plan, StageError, Target, record};
use dryrun_view::View;

use super::{PlanSync, Stage, is_in_view, load};
use crate::changes::{ConcurrentEdits, Own, Wanted, Zone};
use crate::session::KNOWN;
use crate::update::{Trust, Update};
use crate::{Error, clone};

/// How often a look is tried at files that a process is changing.
const TRIES: usize = 3;

impl PlanSync<'_> {
    /// Completes the plan as the end of the run would, and returns its last action.
    pub fn checkpoint(&mut self, view: &dyn View) -> Result<ActionId, Error> {
        if self.session.record.is_behind {
            self.catch_up(view)?;
        }
        let mut tries = 0;
        let found = loop {
            tries += 1;
            match self.look_at_all(
                view,
                if tries < TRIES { Stage::BeforeHeld } else { Stage::BeforeReview },
            ) {
                Ok(found) if self.problems.is_empty() => break found,
                last if tries == TRIES => break last?,
                _ => {}
            }
        };
        let plan = self.complete(Some((view, found)), Stage::BeforeReview)?;
        self.temporary.clear();
        let path = self.session.record.plan.as_path();
        if !plan.actions.is_empty() {
            if load(self.session, self.layout)? != plan {
                record::replace(path, &plan)?;
            }
        } else if path.exists() {
            record::discard(path)?;
        }
        self.session.record.earlier_actions = plan.last_id();
        self.take_up(&plan);
        self.session.keep()?;
        Ok(plan.last_id())
    }

    /// Refreshes the plan, and makes the view show that on the project as it is now.
    pub fn catch_up(&mut self, view: &dyn View) -> Result<Refreshed, Error> {
        let was_behind = self.session.record.is_behind;
        if !was_behind {
            // What builds on a rejected change is only known of a complete plan.
            if self.has_decisions_to_follow()? {
                self.checkpoint(view)?;
                self.session.record.unrecorded.clear();
            } else {
                self.layout.collect(&[], None)?;
                let (_, found) =
                    self.look(view, &self.the_run(), Stage::BeforeHeld, &Wanted::default())?;
                self.session.record.unrecorded = self.with_unrecorded_changes(&found.folded);
            }
            if !self.repository.as_ref().is_none_or(|it| !it.is_intact() || it.is_at_rest()) {
                return Err(io::Error::other("git is at work in the view").into());
            }
        }
        let now = self.session.now()?;
        view.forget_real_names()?;
        self.known.save(&self.session.folder.join(KNOWN))?;
        self.session.record.is_behind = true;
        self.session.keep()?;
        let refreshed = match self.refresh() {
            Ok(refreshed) => refreshed,
            Err(error) => {
                self.session.record.is_behind = was_behind;
                return self.session.keep().map_err(Into::into).and(Err(error));
            }
        };
        let trust = match (was_behind, refreshed.is_changed) {
            (true, _) => Trust::None,
            (false, true) => Trust::OtherPlan,
            (false, false) => Trust::SamePlan,
        };
        self.session.record.earlier_actions =
            refreshed.last_up_to(self.session.record.earlier_actions);
        if let Some(item) = news::refreshed(&refreshed.summary) {
            self.session.project.news().post(&self.session.id, &item)?;
        }
        self.show(view, &refreshed.plan, trust, now)?;
        Ok(refreshed)
    }

    /// The plan so far.
    pub fn plan(&self) -> Result<Plan, Error> {
        Ok(load(self.session, self.layout)?)
    }

    /// Whether a refresh has left any.
    pub fn has_conflicts(&self) -> bool {
        let root = Target::new(self.layout.root(), self.layout.root());
        self.staged().find(Key::Below(&root)).flatten().any(|it| refresh::is_conflict(&it))
    }

    fn has_decisions_to_follow(&self) -> Result<bool, Error> {
        let review = ReviewFile::beside(self.plan_path()).load()?.unwrap_or_default();
        let rejects =
            review.decisions().iter().any(|it| it.choice == Choice::Reject || it.part.is_some());
        Ok(rejects || !self.plan()?.applied_as.is_empty())
    }

    /// Those of the folded folders `tops` that the plan lacks changes of, each with since when.
    fn with_unrecorded_changes(&self, tops: &[PathBuf]) -> BTreeMap<Target, i64> {
        let (root, classifier) = (self.layout.root(), self.classifier());
        let counts = |folder: &Path| classifier.of(folder, true).zone != Zone::Cache;
        let is_new = |(path, own): &(PathBuf, Own)| {
            !self.known.has(path, *own) && (!own.is_folder() || counts(path))
        };
        let has_changes = |top: &&PathBuf| {
            self.session.record.unrecorded.contains_key(&Target::new(root, top))
                || self.layout.files().walk(top, counts).iter().any(is_new)
        };
        tops.iter()
            .filter(has_changes)
            .map(|it| (Target::new(root, it), self.edits.since(it)))
            .collect()
    }

    fn refresh(&self) -> Result<Refreshed, Error> {
        let (plan, path) = (self.plan()?, self.plan_path());
        if plan.actions.is_empty() {
            return Ok(Refreshed::unchanged(plan, path));
        }
        Ok(refresh::refresh(&self.session.project, path)?)
    }

    /// Makes the view show `plan`. `now` is from before that was worked out.
    fn show(&mut self, view: &dyn View, plan: &Plan, trust: Trust, now: i64) -> Result<(), Error> {
        let root = self.layout.root();
        if trust != Trust::SamePlan {
            self.take_up(plan);
        }
        let left_alone =
            Vec::from_iter(self.session.record.unrecorded.keys().map(|it| it.under(root)));
        // A clone must have the real objects before git can move a ref to them.
        let update = |it| clone::update(it, plan, &self.staged(), &self.classifier(), &left_alone);
        let in_clone = self.layout.site.as_clone().map(update).transpose()?;
        if let Some(repository) = self.repository.as_mut().filter(|it| it.is_intact()) {
            let is_new_run = !self.session.record.inherited.is_empty();
            repository.catch_up(view, plan, trust, is_new_run, now)?;
        }
        let unrecorded = match in_clone {
            Some(unrecorded) => Ok(unrecorded),
            None => self.update_overlay(view, plan, trust, left_alone),
        };
        self.scanner.forget();

        let meanwhile =
            unrecorded?.into_iter().map(|it| (Target::new(root, &it), self.edits.since(&it)));
        let meanwhile = Vec::from_iter(meanwhile);
        let record = &mut self.session.record;
        (record.started, record.is_behind) = (now, false);
        record.unrecorded.extend(meanwhile);
        record.inherited.clear();
        self.edits = ConcurrentEdits::new(root, record);
        self.note_bases();
        self.known.save(&self.session.folder.join(KNOWN))?;
        Ok(self.session.keep()?)
    }

    /// Returns the paths that the view has changed meanwhile.
    fn update_overlay(
        &mut self,
        view: &dyn View,
        plan: &Plan,
        trust: Trust,
        left_alone: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>, StageError> {
        let mut known = std::mem::take(&mut self.known);
        let actions = Vec::from_iter(plan.actions.iter().filter(|it| is_in_view(it)).cloned());
        let mut contents = Contents::new(&actions, self.layout.root(), &Disk);
        self.session.project.originals(&self.session.id).lend(&actions, &mut contents);
        let unrecorded = Update {
            view,
            classifier: &self.classifier(),
            actions: &actions,
            staged: &self.staged(),
            contents: &contents,
            known: &mut known,
            since: self.session.record.started,
            left_alone,
            trust,
        }
        .run();
        self.known = known;
        unrecorded
    }

    /// Goes on from `plan`, which has taken the place of the one so far.
    fn take_up(&mut self, plan: &Plan) {
        self.files = plan.actions.iter().filter(|it| is_in_view(it)).cloned().collect();
        (self.others, self.installs) = super::recorded_in(plan);
        let next_call = plan.calls.last().map_or(0, |call| call.id) + 1;
        for call in self.first_written.values_mut() {
            *call = next_call.min(*call);
        }
        let unrecordable =
            plan.actions.iter().filter(|it| !is_in_view(it)).flat_map(|it| it.change.effects());
        let unrecordable =
            Vec::from_iter(unrecordable.map(|it| it.target.under(self.layout.root())));
        self.given_up.retain(|path| unrecordable.contains(path));
    }
}
