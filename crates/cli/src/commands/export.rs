//! `dryrun export`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use dryrun_plan::apply::Refusal;
use dryrun_plan::text::count;
use dryrun_plan::{Change, Content, Export, Put};

use crate::context::{AmongSeveral, Context};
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
    let sheet = chosen.sheet(&context.policy(&chosen.project.root)?)?;
    if sheet.has_other_review() {
        return Err(super::apply::explain(Refusal::OtherReview, &chosen.name()));
    }
    let secrets = sheet.secrets_held();
    if !secrets.is_empty() && !arguments.include_secrets {
        warn(&format!(
            "Whoever gets the export can read what may be secrets: {}",
            secrets.join("; ")
        ));
        confirm("Export them?", "--include-secrets")?;
    }
    let folder = context.folder.join(&arguments.to);
    Export::create(&folder, &chosen.plan, sheet.review.as_ref(), &sheet.past.runs)?;

    let is_tied_here = |change: &Change| match change {
        Change::Put(Put { content: Some(Content::Copy(from)), .. }) => from.is_outside(),
        Change::Command(command) => command.names_checkout,
        _ => false,
    };
    let tied = Vec::from_iter(chosen.plan.actions.iter().filter(|it| is_tied_here(&it.change)));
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
    writeln!(io::stdout(), "{}", sheet.digest())?;
    Ok(ExitCode::SUCCESS)
}
