//! Applying a plan.

use std::any::Any;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::check::Checker;
use super::executor::{Executor, Schedule, Status};
use super::runs::{self, Past};
use super::settle::settle;
use super::{Ports, Progress, Refusal, Report};
use crate::action::{Action, ActionId, Change};
use crate::fingerprint::{Fingerprint, Hash};
use crate::journal::{Event, Header, Journal, Skip};
use crate::plan::Plan;
use crate::record;
use crate::selection::{Selection, Selector};
use crate::state::Project;
use crate::target::Target;
use crate::tree::Tree;

/// The shortest start of a digest that counts as naming it.
const MIN_DIGEST_DIGITS: usize = 12;

/// How to apply a plan. The default is all of it, inside the project, up to 100 targets.
#[derive(Clone, Debug)]
pub struct Options {
    /// The plan's file, which is checked once more and sealed when the run starts.
    pub plan_file: Option<PathBuf>,
    /// The digest that the plan must have, or at least its first 12 digits.
    pub expect: Option<String>,
    /// The part of the plan to carry out.
    pub selection: Selection,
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
            max_targets: Self::DEFAULT_MAX_TARGETS,
            allow_outside: false,
            resume: false,
            holding_days: Self::DEFAULT_HOLDING_DAYS,
            rerun: Vec::new(),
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
    resumed: Option<Journal>,
    has_consent_to_deletes: bool,
    _lock: Box<dyn Any>,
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
        if let Some(expected) = options.expect.take().map(|text| text.trim().to_lowercase())
            && (expected.len() < MIN_DIGEST_DIGITS || !digest.to_string().starts_with(&expected))
        {
            return Err(Refusal::Unexpected { expected, found: digest });
        }
        let is_typo = |selector: &&Selector| !plan.actions.iter().any(|it| selector.matches(it));
        if let Some(selector) = options.selection.selectors().find(is_typo) {
            return Err(Refusal::NoMatch(Box::new(selector.clone())));
        }
        // Taking the lock makes a store, which would turn a wrong folder into a project.
        if tree.metadata(&project.store)?.is_none() {
            ensure_same_tree(tree, plan, &project.root)?;
        }

        let lock = runs::lock(tree, &project.store)?;
        let resumed = take_up(ports, project, plan, digest, &mut options)?;
        let past = Past::of_plan(tree, project, &plan.header.id)?;
        if past.done.is_empty() && resumed.is_none() {
            ensure_same_tree(tree, plan, &project.root)?;
        }
        let mut checker = Checker::new(tree, &project.root, options.allow_outside);
        checker.carried = plan.carried().into_iter().cloned().collect();
        past.side_effects.iter().for_each(|event| checker.observe(event));

        let is_elsewhere = plan.header.project != project.root;
        // A gap in the ids is a line that somebody deleted.
        let waived = plan.actions.iter().zip(1..).find_map(|(action, expected)| {
            let is_waived = action.change.is_file_action() && options.selection.waives(action);
            (action.id != expected || (is_waived && !past.done.contains(&action.id)))
                .then_some(expected)
        });
        let left_out_after = |git: &Action| {
            let later = plan.actions.iter().skip_while(|it| it.id <= git.id);
            let mut own = later.take_while(|it| it.call == git.call);
            let is_left_out =
                |it: &Action| !options.selection.includes(it) && !past.done.contains(&it.id);
            own.find(|it| is_left_out(it)).map(|it| it.id)
        };
        let schedule = Schedule::new(plan.actions.clone(), |action| {
            let why = match (&action.change, checker.forbidden(&action.change)) {
                _ if past.done.contains(&action.id) || options.selection.waives(action) => {
                    return Status::Settled;
                }
                _ if !options.selection.includes(action) => Skip::NotSelected,
                _ if past.may_have_run.contains(&action.id)
                    && !options.rerun.contains(&action.id) =>
                {
                    Skip::MayHaveRun
                }
                _ if let Some(why) = &action.stale => Skip::Stale(why.to_string()),
                // Its commits may well contain the change that is left out.
                (Change::Git(_), _)
                    if let Some(id) =
                        waived.filter(|id| *id < action.id).or_else(|| left_out_after(action)) =>
                {
                    Skip::BuildsOn(id)
                }
                (Change::Tool { mcp: None, .. }, _) => {
                    Skip::NotReplayable("it is not an MCP tool".into())
                }
                (Change::Tool { mcp: Some(tool), input, .. }, _)
                    if let Err(why) = ports.tools.prepare(tool, input) =>
                {
                    Skip::NotReplayable(why)
                }
                (Change::Command(command), _) if command.names_checkout && is_elsewhere => {
                    Skip::Stale(format!(
                        "it names another checkout, {}",
                        plan.header.project.display()
                    ))
                }
                (_, Some(outside)) => Skip::Outside(outside.clone()),
                _ => return Status::Pending,
            };
            Status::Skipped(why)
        });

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
            resumed,
            has_consent_to_deletes,
            _lock: lock,
        };
        let (count, limit) = (apply.targets(), apply.options.max_targets);
        if apply.resumed.is_some() {
            Ok(apply)
        } else if count > limit {
            Err(Refusal::TooManyTargets { count, limit })
        } else if count == 0 && apply.skipped().all(|(_, why)| *why == Skip::NotSelected) {
            Err(Refusal::NothingToApply)
        } else {
            Ok(apply)
        }
    }

    /// The plan's digest.
    pub fn digest(&self) -> Hash {
        self.digest
    }

    /// The actions that will be carried out, unless they turn out stale.
    pub fn pending(&self) -> impl Iterator<Item = &Arc<Action>> {
        self.schedule.pending()
    }

    /// The actions that will not, with why.
    pub fn skipped(&self) -> impl Iterator<Item = (&Arc<Action>, &Skip)> {
        self.schedule.skipped()
    }

    /// What the limit counts: each path once, a move or a command as one, and a folder only if
    /// nothing inside it is counted.
    pub fn targets(&self) -> usize {
        let (mut paths, mut folders, mut others) = (HashSet::new(), HashSet::<Target>::new(), 0);
        for change in self.pending().map(|action| &action.change) {
            others += usize::from(!change.is_file_action());
            paths.extend(change.effects().last().map(|effect| effect.target));
            for effect in change.effects() {
                effect
                    .target
                    .ancestors()
                    .take_while(|folder| folders.insert(folder.clone()))
                    .count();
            }
        }
        others + paths.iter().filter(|path| !folders.contains(path)).count()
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
        let journal = match self.resumed {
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
                    allow_outside: self.options.allow_outside,
                    allow_uncounted_deletes: self.has_consent_to_deletes,
                };
                Journal::create(ports.tree, folder, header)?
            }
        };
        let (checker, schedule, single_use) = (self.checker, self.schedule, HashSet::new());
        let answers = Vec::new();
        Ok(Executor { ports, root, journal, checker, schedule, single_use, answers, progress }
            .run())
    }
}

/// The run to resume, settled, with its choices added to `options`.
fn take_up(
    ports: Ports,
    project: &Project,
    plan: &Plan,
    digest: Hash,
    options: &mut Options,
) -> Result<Option<Journal>, Refusal> {
    let Some(mut last) = runs::unfinished(ports.tree, project)? else { return Ok(None) };
    let (header, standing) = (&last.header, last.standing());
    let is_undo = header.undoes.is_some();
    if !options.resume || is_undo || header.plan != plan.header.id || standing.is_cleared {
        return match standing.ending {
            None => Err(Refusal::Interrupted { run: header.run, is_undo }),
            Some(_) => Ok(None),
        };
    }
    if header.digest != digest {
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

/// A plan from another path needs some sign that this is a checkout of the same tree. Without
/// that check, its new files would land in whatever folder the user happens to be in.
fn ensure_same_tree(tree: &dyn Tree, plan: &Plan, root: &Path) -> Result<(), Refusal> {
    let landmarks = &plan.header.landmarks;
    let is_here =
        |name: &Target| tree.metadata(&name.under(root)).is_ok_and(|found| found.is_some());
    let is_alike = |(name, mark): &(&Target, &Option<String>)| {
        is_here(name) && crate::Header::mark(tree, &name.under(root)) == **mark
    };
    // A file action has its fingerprint to guard it. A command would run anywhere.
    let has_only_files = plan.actions.iter().all(|action| action.change.is_file_action());
    let expected = plan.actions.iter().flat_map(|action| action.change.effects());
    let mut files =
        expected.filter(|effect| effect.before.size() > 0 && !effect.target.is_outside());
    let is_same = plan.header.project == root
        || (landmarks.keys().all(is_here) && (has_only_files || landmarks.is_empty()))
        || 2 * landmarks.iter().filter(is_alike).count() > landmarks.len()
        || files.any(|it| {
            Fingerprint::take(tree, &it.target.under(root)).is_ok_and(|now| now == *it.before)
        });
    match is_same {
        true => Ok(()),
        false => Err(Refusal::WrongProject {
            made_in: plan.header.project.clone(),
            here: root.to_owned(),
        }),
    }
}
