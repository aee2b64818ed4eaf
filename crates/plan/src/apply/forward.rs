//! Applying a plan.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::admission::{Admission, ensure_same_tree};
use super::check::Checker;
use super::executor::Executor;
use super::locks::Locks;
use super::schedule::Schedule;
use super::settle::settle;
use super::snapshot::Snapshot;
use super::times::Times;
use super::{Past, Ports, Progress, Refusal, Report, runs};
use crate::action::{Action, ActionId, Change, Kind};
use crate::export::Export;
use crate::fingerprint::Hash;
use crate::journal::{Event, Header, Journal, Skip};
use crate::plan::Plan;
use crate::record;
use crate::review::{Review, ReviewFile};
use crate::selection::{Selection, Selector};
use crate::state::Project;
use crate::target::Target;
use crate::variables::Values;

/// The shortest start of a digest that counts as naming it.
const MIN_DIGEST_DIGITS: usize = 12;

/// How to apply a plan. The default is all of it, inside the project, up to 100 targets.
#[derive(Clone)]
pub struct Options {
    /// The plan's file, which is checked once more and sealed when the run starts.
    pub plan_file: Option<PathBuf>,
    /// The digest that the plan must have, or at least its first 12 digits.
    pub expect: Option<String>,
    /// The part of the plan to carry out.
    pub selection: Selection,
    /// A reviewer's decisions, of which just what is accepted is carried out. Without any, those
    /// beside `plan_file` count, if it has some.
    pub review: Option<Review>,
    /// The most targets to take on.
    pub max_targets: usize,
    /// Whether targets outside the project are changed too.
    pub allow_outside: bool,
    /// Whether to take up the last run of this plan where it stopped, with its selection.
    pub resume: bool,
    /// How long the holding area is promised to keep things.
    pub holding_days: u32,
    /// Commands and tool calls to run although they were started before and may have run.
    pub rerun: Vec<ActionId>,
    /// The variables that commands get, as far as the agent had them. By default, this process's.
    pub variables: Values,
}

impl Options {
    /// The limit where the user has set none.
    pub const DEFAULT_MAX_TARGETS: usize = 100;
    /// The holding time where the user has set none.
    pub const DEFAULT_HOLDING_DAYS: u32 = 30;
}

impl Default for Options {
    fn default() -> Self {
        Self {
            plan_file: None,
            expect: None,
            selection: Selection::default(),
            review: None,
            max_targets: Self::DEFAULT_MAX_TARGETS,
            allow_outside: false,
            resume: false,
            holding_days: Self::DEFAULT_HOLDING_DAYS,
            rerun: Vec::new(),
            variables: std::env::vars_os().collect(),
        }
    }
}

/// An apply that has passed its checks and holds the project's lock.
pub struct Apply<'a> {
    ports: Ports<'a>,
    project: &'a Project,
    plan: &'a Plan,
    digest: Hash,
    options: Options,
    checker: Checker<'a>,
    schedule: Schedule,
    snapshot: Option<Snapshot<'a>>,
    left_out: usize,
    resumed: Option<Journal>,
    has_consent_to_deletes: bool,
    locks: Locks<'a>,
}

impl<'a> Apply<'a> {
    /// Checks everything that can refuse the plan, and works out what would be carried out.
    ///
    /// The project is not touched, but for tidying up after a run that is being resumed.
    pub fn prepare(
        ports: Ports<'a>,
        project: &'a Project,
        plan: &'a Plan,
        mut options: Options,
    ) -> Result<Self, Refusal> {
        let (tree, digest) = (ports.tree, plan.digest());
        let is_typo = |selector: &&Selector| !plan.actions.iter().any(|it| selector.matches(it));
        if let Some(selector) = options.selection.selectors().find(is_typo) {
            return Err(Refusal::NoMatch(Box::new(selector.clone())));
        }
        if let (None, Some(path)) = (&options.review, &options.plan_file) {
            options.review = ReviewFile::beside(path).load()?;
        }
        if options.review.as_ref().is_some_and(|review| !review.fits(plan)) {
            return Err(Refusal::OtherReview);
        }
        // A review can only take away from the plan, so the plan's own digest does for it too.
        let found = options.review.as_ref().map_or(digest, |review| review.digest(plan));
        if let Some(expected) = options.expect.take().map(|text| text.trim().to_lowercase())
            && (expected.len() < MIN_DIGEST_DIGITS
                || ![digest, found].iter().any(|it| it.to_string().starts_with(&expected)))
        {
            return Err(Refusal::Unexpected { expected, found });
        }
        // Taking the lock makes a store, which would turn a wrong folder into a project.
        if tree.metadata(&project.store)?.is_none() {
            ensure_same_tree(tree, plan, &project.root)?;
        }

        let locks = Locks::take(tree, &project.store)?;
        let resumed = take_up(ports, (project, &locks), plan, digest, &mut options)?;
        let plan_file = options.plan_file.as_deref();
        let mut past = Past::of_plan(tree, project, plan, plan_file)?;
        if past.done.is_empty() && resumed.is_none() {
            ensure_same_tree(tree, plan, &project.root)?;
        }
        let mut checker = Checker::of_plan(tree, &project.root, plan);
        checker.allow_outside = options.allow_outside;
        past.side_effects().for_each(|event| checker.observe(event));
        let admission =
            Admission { ports, root: &project.root, plan, options: &options, checker: &checker };
        let (schedule, left_out) = admission.schedule(&mut past);
        for action in schedule.pending() {
            let needed = action.change.command().map(|it| &it.context.variables);
            let names = needed.map(|it| it.unmet_by(&options.variables)).unwrap_or_default();
            if !names.is_empty() {
                return Err(Refusal::OtherVariables { action: action.id, names });
            }
        }
        let commands = schedule.pending().filter_map(|action| action.change.command());
        let commands = Vec::from_iter(commands);
        let snapshot = || Snapshot::new(&commands, ports, &project.root, &project.store);
        let snapshot = (!commands.is_empty()).then(snapshot).transpose()?;

        let has_consent_to_deletes =
            resumed.as_ref().is_some_and(|it| it.header.allow_uncounted_deletes);
        let apply = Self {
            ports,
            project,
            plan,
            digest,
            options,
            checker,
            schedule,
            snapshot,
            left_out,
            resumed,
            has_consent_to_deletes,
            locks,
        };
        let (count, limit) = (apply.targets(), apply.options.max_targets);
        if apply.resumed.is_some() {
            Ok(apply)
        } else if count > limit {
            Err(Refusal::TooManyTargets { count, limit })
        } else if count == 0 && apply.skipped().all(|(_, why)| *why == Skip::NotSelected) {
            Err(if left_out > 0 { Refusal::NothingAccepted } else { Refusal::NothingToApply })
        } else {
            Ok(apply)
        }
    }

    /// The digest of the plan, together with its review if it has one.
    pub fn digest(&self) -> Hash {
        self.options.review.as_ref().map_or(self.digest, |review| review.digest(self.plan))
    }

    /// The actions that will be carried out, unless they turn out stale.
    pub fn pending(&self) -> impl Iterator<Item = &Arc<Action>> {
        self.schedule.pending()
    }

    /// The actions that will not, with why.
    pub fn skipped(&self) -> impl Iterator<Item = (&Arc<Action>, &Skip)> {
        self.schedule.skipped()
    }

    /// What cannot be saved ahead of its commands, so that no undo would bring it back.
    pub fn unsaved(&self) -> Vec<Target> {
        self.snapshot.as_ref().map(Snapshot::unsaved).unwrap_or_default()
    }

    /// How many actions a review has rejected or not decided, if there is a review.
    pub fn left_out(&self) -> Option<usize> {
        self.options.review.as_ref().map(|_| self.left_out)
    }

    /// What the limit counts: each path once, a move, a command or a group as one, and a folder
    /// only if nothing inside it is counted.
    pub fn targets(&self) -> usize {
        let (mut paths, mut folders, mut others) = (HashSet::new(), HashSet::<Target>::new(), 0);
        let mut groups = HashSet::new();
        for Action { change, group, .. } in self.pending().map(Arc::as_ref) {
            match (group, change.effects().last()) {
                (_, None) => others += 1,
                (Some(group), _) => _ = groups.insert(group),
                (None, Some(effect)) => _ = paths.insert(effect.target),
            }
            for effect in change.effects() {
                effect
                    .target
                    .ancestors()
                    .take_while(|folder| folders.insert(folder.clone()))
                    .count();
            }
        }
        others + groups.len() + paths.iter().filter(|path| !folders.contains(path)).count()
    }

    /// The pending commands that may delete any number of files, while that is not agreed to.
    pub fn uncounted_deletes(&self) -> impl Iterator<Item = &Arc<Action>> {
        self.pending().filter(|action| {
            !self.has_consent_to_deletes
                && matches!(&action.change, Change::Command(it) if it.deletes_uncounted)
        })
    }

    /// Agrees to [`Self::uncounted_deletes`]. Without this, a plan that has any is refused.
    pub fn allow_uncounted_deletes(&mut self) {
        self.has_consent_to_deletes = true;
    }

    /// Carries the actions out.
    pub fn run(self, progress: &mut dyn FnMut(Progress)) -> Result<Report, Refusal> {
        let (ports, root) = (self.ports, &*self.project.root);
        if let Some(action) = self.uncounted_deletes().next() {
            return Err(Refusal::UncountedDeletes(action.id));
        }
        if let Some(path) = &self.options.plan_file
            && !record::seal(path, self.digest, (ports.now)())?
        {
            return Err(Refusal::Changed);
        }
        let mut journal = match self.resumed {
            Some(mut journal) => {
                journal.events.push(Event::Resumed((ports.now)()));
                journal
            }
            None => {
                let folder = runs::next_folder(ports.tree, self.project)?;
                let header = Header {
                    run: folder.id,
                    undoes: None,
                    started: (ports.now)(),
                    project: root.to_owned(),
                    plan: self.plan.header.id.clone(),
                    plan_file: self
                        .options
                        .plan_file
                        .as_deref()
                        .map(|path| Target::new(root, path)),
                    digest: self.digest,
                    holding_days: self.options.holding_days,
                    selection: self.options.selection,
                    is_reviewed: self.options.review.is_some(),
                    allow_outside: self.options.allow_outside,
                    allow_uncounted_deletes: self.has_consent_to_deletes,
                };
                Journal::create(ports.tree, folder, header)?
            }
        };
        if let Some(export) = self.options.plan_file.and_then(|it| Export::find(ports.tree, &it)) {
            journal.copy_to(ports.tree, export.journal_of(&journal.header))?;
        }
        let mut executor = Executor::new(
            ports,
            self.project,
            (journal, self.locks),
            self.checker,
            self.schedule,
            progress,
        );
        executor.snapshot = self.snapshot;
        executor.variables = self.options.variables;
        executor.times =
            Times::new(self.plan.header.created.nanoseconds(), self.plan.touched.clone());
        let mut pairs = executor.schedule.actions.iter().zip(&self.plan.actions);
        executor.times.has_partial_source =
            pairs.any(|(a, b)| !a.change.effects().eq(b.change.effects()));
        let report = executor.run();
        if report.failure.is_none() && report.skipped.is_empty() && self.left_out == 0 {
            self.project.originals(&self.plan.header.id).remove();
        }
        Ok(report)
    }
}

/// The run to resume, settled, with its choices added to `options`.
fn take_up(
    ports: Ports,
    (project, locks): (&Project, &Locks),
    plan: &Plan,
    digest: Hash,
    options: &mut Options,
) -> Result<Option<Journal>, Refusal> {
    let mut resumable = None;
    for run in runs::unfinished(ports.tree, project)? {
        let (header, standing) = (&run.header, run.standing());
        let (is_ours, is_undo) = (header.plan == plan.header.id, header.undoes.is_some());
        let has_files_in_doubt =
            standing.in_doubt.values().any(|it| it.change.kind() != Kind::Tool);
        if !is_ours && !has_files_in_doubt && locks.overlaps(header.run)? {
            continue;
        } else if locks.is_at_work(header.run)? {
            return Err(Refusal::Busy);
        } else if options.resume && is_ours && !is_undo && !standing.is_cleared {
            resumable.get_or_insert(run);
        } else if standing.ending.is_none() {
            return Err(Refusal::Interrupted { run: header.run, is_undo });
        }
    }
    let Some(mut last) = resumable else { return Ok(None) };
    let header = &last.header;
    if header.digest != digest || (header.is_reviewed && options.review.is_none()) {
        return Err(Refusal::Changed);
    }
    let Selection { only, except, without } = header.selection.clone();
    if !only.is_empty() {
        options.selection.only = only;
    }
    options.selection.except.extend(except);
    options.selection.without.extend(without);
    options.allow_outside |= header.allow_outside;
    settle(ports.tree, &project.root, &mut last)?;
    last.commit(ports.tree)?;
    Ok(Some(last))
}
