//! Making one call's actions out of what a look has found, and adding them to the plan.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use dryrun_engine::{Preview, Report};
use dryrun_plan::record::Recorder;
use dryrun_plan::text::shorten;
use dryrun_plan::tree::rebase;
use dryrun_plan::{
    Action, ActionId, CallId, Change, Counts, Draft, Effect, Fingerprint, HeldCall, Put, Target,
};

use super::{Cause, PlanSync, Stage, is_in_view};
use crate::Error;
use crate::changes::{
    Annotation, Classifier, Found, NAMES_THE_CLONE, Own, Recorded, Recording, Store, Transfer,
    hold_back,
};
use crate::session::BLOBS;

/// The actions of one call, on their way into the plan.
pub(super) struct Batch {
    /// The ids of the plan's last call and its last action.
    pub after: (CallId, ActionId),
    pub actions: Vec<Arc<Action>>,
    pub recorded: Recorded,
    /// The view's versions that the plan accounts for once it has these actions.
    pub known: Vec<(PathBuf, Own)>,
    pub transfers: Vec<Transfer>,
    pub install: Option<String>,
}

impl Batch {
    pub fn push(&mut self, change: Change) -> &mut Action {
        let id = self.after.1 + 1 + self.actions.len() as ActionId;
        Arc::make_mut(self.actions.push_mut(Arc::new(Action::new(
            id,
            self.after.0 + 1,
            "".into(),
            change,
        ))))
    }
}

impl PlanSync<'_> {
    /// The file actions that `found` comes to. Commands wrote them from `first_call` on.
    pub(super) fn draft_files(
        &self,
        classifier: &Classifier,
        found: &Found,
        by_hand: &[PathBuf],
        first_call: CallId,
        stage: Stage,
    ) -> Result<Batch, Error> {
        let (after, staged) = (self.last_ids()?, self.staged());
        let mut draft = Draft::new(self.staged(), after.0 + 1, after.1 + 1).unbounded();
        let mut store = Store::new(self.session.folder.join(BLOBS), stage == Stage::End);
        let (edits, outcome) = (&self.edits, Recorded::default());
        let recorded = Recording {
            draft: &mut draft,
            found,
            classifier,
            edits,
            known: &self.known,
            base_of: &|path| self.bases_of(path).pop(),
            store: &mut store,
            by_hand,
            outcome,
        }
        .record();
        let mut actions = draft.finish("");
        Annotation { classifier, recorded: &recorded, staged: &staged, by_hand, first_call }
            .add_to(&mut actions);
        self.hold_back_what_names_the_clone(&mut actions);
        let known = self.accounted_for(found, &recorded, &actions, stage);
        let mut batch =
            Batch { after, actions, recorded, known, transfers: store.close()?, install: None };
        // Nothing else would keep what builds on it from going ahead, or give the exit code.
        let gives_up = matches!(stage, Stage::BeforeReview | Stage::End);
        let problems = batch.recorded.problems.clone().into_iter();
        for (path, why) in problems.filter(|it| gives_up && !self.given_up.contains(&it.0)) {
            let class = classifier.of(&path, true);
            let put =
                Put::new(staged.target(&path), Fingerprint::Absent, Fingerprint::Special, None);
            let action = batch.push(Change::Put(put));
            action.stale = Some(format!("it could not be recorded ({why})").into());
            (action.group, action.is_ignored, action.by_command) =
                (class.group().cloned(), class.is_ignored, Some(0));
        }
        Ok(batch)
    }

    fn hold_back_what_names_the_clone(&self, actions: &mut [Arc<Action>]) {
        let (files, root) = (self.layout.naming_the_clone(), self.layout.root());
        let brings = |it: Effect, file: &PathBuf| {
            let path = it.target.under(root);
            *it.after != Fingerprint::Absent
                && (*file == path || (it.after.is_tree() && file.starts_with(path)))
        };
        hold_back(actions, NAMES_THE_CLONE, |change| {
            files.iter().any(|file| change.effects().any(|it| brings(it, file)))
        });
    }

    /// The versions among `found` that are as the plan has them, or as `actions` leave them.
    fn accounted_for(
        &self,
        found: &Found,
        recorded: &Recorded,
        actions: &[Arc<Action>],
        stage: Stage,
    ) -> Vec<(PathBuf, Own)> {
        let (root, view) = (self.layout.root(), self.layout.files());
        let written = actions.iter().flat_map(|it| it.change.touched()).map(|it| it.under(root));
        let mut known = Vec::new();
        for path in written.chain(recorded.same.iter().cloned()) {
            // At the end a tree is moved out of the view.
            if let Some(tree) = found.trees.get(&path).filter(|_| stage != Stage::End) {
                let entry = |(place, it): &(PathBuf, _)| {
                    (rebase(place, tree.top(), &path), Own::Present(*it))
                };
                known.extend(tree.entries.iter().map(entry));
            }
            let deleted = || view.own(&path).filter(|it| it.file_type().is_none());
            let own = found.present.get(&path).map(|it| Own::Present(*it)).or_else(deleted);
            known.extend(own.map(|own| (path, own)));
        }
        known
    }

    /// Adds `batch` to the plan as one call of `cause`.
    pub(super) fn append(
        &mut self,
        cause: &Cause,
        batch: Batch,
    ) -> Result<Vec<Arc<Action>>, Error> {
        let Batch { after, mut actions, recorded, known, transfers, install } = batch;
        let root = self.layout.root();
        if !recorded.problems.is_empty() {
            self.scanner.forget();
        }
        self.problems.extend(
            recorded
                .problems
                .iter()
                .map(|(path, why)| format!("{} ({why})", Target::new(root, path).escaped())),
        );
        self.unchanged.extend(recorded.unchanged);
        if actions.is_empty() {
            self.known.extend(known);
            return Ok(actions);
        }
        if !transfers.is_empty() {
            // The plan must never expect content that nobody knows to move.
            self.session.record.transfers.extend(transfers);
            self.session.keep()?;
        }
        let reason = Arc::<str>::from(shorten(cause.why.as_deref().unwrap_or(&cause.what), 600));
        for action in &mut actions {
            Arc::make_mut(action).reason = reason.clone();
        }
        let summary = format!("Would do what `{}` did", shorten(&cause.what, 200));
        let call = HeldCall {
            id: after.0 + 1,
            tool: cause.tool.clone(),
            client_id: cause.client_id.clone(),
            agent: None,
            actions: actions.len(),
            retry_of: None,
            summary: summary.clone(),
            folder: Target::new(root, &cause.folder),
            input: cause.input.clone(),
            install,
            is_reversible: false,
        };
        self.keep_originals(&actions);
        let plan = self.recorder.open(root, "")?;
        if plan.last_ids() != after {
            return Err(io::Error::other("something else is adding to the plan").into());
        }
        plan.append(call, actions.clone())?;
        self.known.extend(known);
        self.report(cause, &summary, &actions);
        self.files.extend(actions.iter().filter(|it| is_in_view(it)).cloned());
        for action in &actions {
            match &action.change {
                Change::Git(git) => {
                    self.others.note_recorded(git);
                    self.repository.iter_mut().for_each(|it| it.note_recorded(git));
                }
                Change::Command(command) => _ = self.installs.insert(command.text.clone()),
                Change::Put(Put { target, after: Fingerprint::Special, .. }) => {
                    self.given_up.insert(target.under(root));
                }
                _ => {}
            }
        }
        Ok(actions)
    }

    /// Call this before the staged tree has `actions`.
    fn report(&self, cause: &Cause, summary: &str, actions: &[Arc<Action>]) {
        let Some(listener) = &self.listener else { return };
        let counts: Counts = actions.iter().map(|action| action.change.kind()).collect();
        let summary = cause.preview.clone().unwrap_or_else(|| format!("{summary}; {counts}"));
        let preview = Preview::of_actions(&summary, self.staged(), actions);
        listener.report(Report::new(&cause.tool, &cause.input, &preview), self.plan_path());
    }
}
