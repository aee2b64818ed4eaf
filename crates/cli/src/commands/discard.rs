//! `dryrun discard`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use dryrun_engine::news;
use dryrun_plan::apply::unfinished;
use dryrun_plan::news::Item;
use dryrun_plan::text::Visible;
use dryrun_plan::tree::Disk;
use dryrun_plan::{Plan, record};

use crate::context::{AmongSeveral, Context};
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Arguments {
    /// A plan's id or file [default: the newest open plan]
    pub plan: Option<PathBuf>,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let (path, project) = context.locate(arguments.plan.as_deref(), AmongSeveral::TakeNewest)?;
    let is_automatic = || project.store.canonicalize().is_ok_and(|store| path.starts_with(store));
    let dropped = match Plan::load(&path) {
        Ok(plan) => {
            let mut runs = unfinished(&Disk, &project)?.into_iter();
            if runs.any(|it| it.header.plan == plan.header.id && it.standing().ending.is_none()) {
                let error = Error::message("this plan's last run has not ended");
                return Err(error
                    .hint("`dryrun apply --resume` finishes it, and `dryrun undo` takes it back"));
            }
            dryrun_rehearsal::free_before_discard(&project, &plan.header.id, &path)
                .map_err(super::run::explain)?;
            // A branch's copy has the id of the plan itself.
            if project.plan_path(&plan.header.id).canonicalize().is_ok_and(|own| own == path) {
                project.originals(&plan.header.id).remove();
                if plan.sealed.is_none() && project.news().is_followed(&plan.header.id) {
                    project.news().post(&plan.header.id, &Item::Report(news::DISCARDED.into()))?;
                }
            }
            format!("{}: {}", plan.header.id, plan.counts())
        }
        Err(_) if is_automatic() => format!("{}, which was damaged", path.display()),
        // It may be no plan at all, but one of the person's own files.
        Err(error) => return Err(error.into()),
    };
    record::discard(&path)?;
    writeln!(io::stdout(), "Discarded plan {}.", Visible::line(&dropped))?;
    Ok(ExitCode::SUCCESS)
}
