//! `dryrun export`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use dryrun_plan::apply::{Ports, Refusal};
use dryrun_plan::text::count;
use dryrun_plan::tree::Disk;
use dryrun_plan::{Change, Export, Portable, Target};
use dryrun_review::Sheet;

use crate::context::{AmongSeveral, Context, rules};
use crate::error::{Result, note, warn};
use crate::prompt::confirm;

#[derive(clap::Args)]
pub struct Arguments {
    /// A plan's id or file [default: the only open plan]
    plan: Option<PathBuf>,

    /// The folder to make, which `show`, `review` and `apply` then take as a plan
    #[arg(long, value_name = "FOLDER")]
    to: PathBuf,

    /// Do not ask before exporting the contents of files like .env
    #[arg(long)]
    include_secrets: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let chosen = context.load(arguments.plan.as_deref(), AmongSeveral::Refuse)?;
    chosen.ensure_finished()?;
    let (policy, project) = (context.policy(&chosen.project.root)?, &chosen.project);
    let original = chosen.sheet(&policy)?;
    if original.has_other_review() {
        return Err(super::apply::explain(Refusal::OtherReview, &chosen.name()));
    }
    let Portable { plan, review, notes } =
        Portable::of(&chosen.plan, original.review.as_ref(), &original.past, &Disk, &project.root)?;
    let runs = if plan.header.id == chosen.plan.header.id { &original.past.runs[..] } else { &[] };
    let secrets =
        Sheet::new(Ports::default(), project, &plan, None, &rules(&policy))?.secrets_held();
    if !secrets.is_empty() && !arguments.include_secrets {
        warn(&format!(
            "Whoever gets the export can read what may be secrets: {}",
            secrets.join("; ")
        ));
        confirm("Export them?", "--include-secrets")?;
    }
    let folder = context.folder.join(&arguments.to);
    Export::create(&folder, &plan, review.as_ref(), runs)?;
    for it in &notes {
        note(it);
    }

    let is_tied_here = |change: &Change| match change {
        Change::Command(command) => command.names_checkout,
        _ => change.copied().is_some_and(Target::is_outside),
    };
    let tied = Vec::from_iter(
        plan.actions.iter().filter(|it| it.stale.is_none() && is_tied_here(&it.change)),
    );
    if let Some(first) = tied.first() {
        let (number, subject) = (count(tied.len(), "action"), first.change.subject());
        warn(&format!(
            "Elsewhere, apply will skip {number} with a path of this machine, such as: {subject}"
        ));
    }
    note(&format!(
        "Exported plan {} to {}. Its digest:",
        chosen.plan.header.id,
        arguments.to.display()
    ));
    writeln!(io::stdout(), "{}", review.map_or_else(|| plan.digest(), |it| it.digest(&plan)))?;
    Ok(ExitCode::SUCCESS)
}
