//! `dryrun compare`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use dryrun_plan::apply::Past;
use dryrun_plan::compare::Effects;
use dryrun_plan::journal::Journal;
use dryrun_plan::text::count;
use dryrun_plan::tree::Disk;
use dryrun_plan::{GroupKind, Plan, Project, unpack};
use dryrun_review::forms::{self, text::Detail};
use dryrun_review::{Line, Tone};

use crate::context::{AmongSeveral, Chosen, Context, rules};
use crate::error::{Error, Result};
use crate::render::pager::paged;

#[derive(clap::Args)]
#[command(after_help = "Exits 0 if the two do the same, 1 if they do not, and 2 for an error.")]
pub struct Arguments {
    /// A plan's id, file or exported folder, or a journal's file [default: the plan before NEW]
    old: Option<PathBuf>,

    /// The same for the other side [default: the newest plan]
    new: Option<PathBuf>,

    /// Set a plan beside what its applies did
    #[arg(long, conflicts_with = "new")]
    journal: bool,

    /// One line for each difference, without diffs
    #[arg(long)]
    stat: bool,
}

enum Side {
    Plan(Plan),
    Journals(Vec<Journal>),
    Nothing,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let (mut old, mut new, project) = sides(context, &arguments)?;
    if let (Side::Plan(old), Side::Plan(new)) = (&mut old, &mut new) {
        unpack_unmatched(old, new, &project.root);
        unpack_unmatched(new, old, &project.root);
    }
    let policy = context.policy(&project.root)?;
    let detail = if arguments.stat { Detail::Stat } else { Detail::Full };
    let effects = [old.effects(), new.effects()];
    let differences = effects[0].compare(&effects[1]).differences.len();
    let [old, new] = [&old, &new].map(Side::name);
    // The exit code is the result, also for a reader that has seen enough.
    let _ = paged(|printer| {
        if differences == 0 {
            return printer.put(
                Line::new(Tone::Strong, &format!("No difference between {old} and {new}.")).into(),
            );
        }
        let title = format!(
            "{}: - only in {old}, + only in {new}, ~ in both, differently",
            count(differences, "difference")
        );
        printer.put(Line::new(Tone::Strong, &title).into())?;
        let paragraphs =
            forms::comparison(effects.each_ref(), &project.root, &Disk, &rules(&policy), detail);
        paragraphs.into_iter().try_for_each(|paragraph| printer.put(paragraph))
    });
    Ok(if differences == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn sides(context: &Context, arguments: &Arguments) -> Result<(Side, Side, Project)> {
    match (&arguments.old, &arguments.new) {
        (plan, _) if arguments.journal => {
            let Chosen { plan, path, project, .. } = match plan {
                Some(name) => context.load(Some(name), AmongSeveral::TakeNewest)?,
                None => last_applied(context)?,
            };
            let runs = Past::of_plan(&Disk, &project, &plan, Some(&path))?.runs;
            if runs.is_empty() {
                return Err(Error::message(format!(
                    "plan {} has not been applied here",
                    plan.header.id
                )));
            }
            Ok((Side::Plan(plan), Side::Journals(runs), project))
        }
        (Some(old), Some(new)) => Ok((
            Side::named(context, old)?,
            Side::named(context, new)?,
            context.project_of_plans()?,
        )),
        (Some(old), None) => {
            // An agent that changes nothing leaves no plan.
            let (old, project) = (Side::named(context, old)?, context.project_of_plans()?);
            if project.plans()?.is_empty() && context.environment.plan_file.is_none() {
                return Ok((old, Side::Nothing, project));
            }
            let Chosen { plan, project, .. } = newest(context)?;
            let is_itself = matches!(&old, Side::Plan(old) if old.header.id == plan.header.id);
            Ok((old, if is_itself { Side::Nothing } else { Side::Plan(plan) }, project))
        }
        (None, _) => {
            let Chosen { plan, project, .. } = newest(context)?;
            let old = project.plan_before(&plan.header).ok_or_else(|| {
                Error::message(format!("no plan of this project is older than {}", plan.header.id))
                    .hint("name one: `dryrun compare OLD NEW`")
            })?;
            Ok((Side::Plan(old), Side::Plan(plan), project))
        }
    }
}

/// Lists the files of each ignored folder that is one action in `plan` and not in `other`, as when
/// that is its export. One whose content is gone stays one action.
fn unpack_unmatched(plan: &mut Plan, other: &Plan, root: &Path) {
    let trees = other.actions.iter().flat_map(|it| it.change.effects());
    let trees = HashSet::<_>::from_iter(trees.filter(|it| it.after.is_tree()).map(|it| it.target));
    let parts = plan.actions.iter().flat_map(|action| {
        let is_unmatched = !action.is_in(GroupKind::Build)
            && !action.change.touched().any(|it| trees.contains(it));
        let parts = is_unmatched.then(|| unpack(action, &Disk, root).ok()).flatten();
        parts.unwrap_or_else(|| vec![action.clone()])
    });
    plan.actions = parts.collect();
}

/// The newest plan, also if it is sealed.
fn newest(context: &Context) -> Result<Chosen> {
    let project = context.project_of_plans()?;
    match project.plans()?.into_iter().next().filter(|_| context.environment.plan_file.is_none()) {
        Some(listed) => context.load_from(listed.path, project),
        None => context.load(None, AmongSeveral::TakeNewest),
    }
}

fn last_applied(context: &Context) -> Result<Chosen> {
    let project = context.project()?;
    let last = dryrun_plan::apply::journals(&Disk, &project)?.next().transpose()?;
    match last.and_then(|run| run.header.plan_path(&project.root)) {
        Some(path) => context.load_from(path, project),
        None => Err(Error::message(format!(
            "no plan file has been applied in {}",
            project.root.display()
        ))),
    }
}

impl Side {
    fn named(context: &Context, name: &Path) -> Result<Self> {
        let path = context.folder.join(name);
        if Journal::is_at(&Disk, &path) {
            Ok(Self::Journals(Vec::from_iter(Journal::read_file(&Disk, &path)?)))
        } else {
            Ok(Self::Plan(context.load(Some(name), AmongSeveral::TakeNewest)?.plan))
        }
    }

    fn effects(&self) -> Effects<'_> {
        match self {
            Self::Plan(plan) => Effects::of_plan(plan),
            Self::Journals(journals) => Effects::of_journals(journals),
            Self::Nothing => Effects::of_journals(&[]),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Plan(plan) => format!("plan {}", plan.header.id),
            Self::Journals(_) => "the journal".into(),
            Self::Nothing => "a later run, which left no plan".into(),
        }
    }
}
