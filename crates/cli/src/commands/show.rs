//! `dryrun show`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use dryrun_plan::text::shorten;
use dryrun_review::forms::text::{self, Detail};
use dryrun_review::{Secrets, Sheet, forms};

use crate::context::{AmongSeveral, Chosen, Context, rules};
use crate::error::{DONE_IN_PART, Result, note, warn};
use crate::render::pager::paged;

#[derive(clap::Args)]
pub struct Arguments {
    /// A plan's id, file or exported folder [default: the newest open plan]
    plan: Option<PathBuf>,

    /// One line for each change, without diffs
    #[arg(long, group = "form")]
    stat: bool,

    /// The plan as one JSON object
    #[arg(long, group = "form")]
    json: bool,

    /// The changes to files, for `git apply`
    #[arg(long, group = "form")]
    patch: bool,

    /// A comment for a pull request
    #[arg(long, group = "form")]
    markdown: bool,

    /// One page with side-by-side diffs
    #[arg(long, group = "form")]
    html: bool,

    /// Each action on its own, in the place of one net change for each file
    #[arg(long, conflicts_with_all = ["json", "patch"])]
    steps: bool,

    /// Put the contents of files like .env into the comment or the page
    #[arg(long)]
    include_secrets: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let chosen = context.load(arguments.plan.as_deref(), AmongSeveral::TakeNewest)?;
    // A program that only watches a plan must not speak for the person.
    if !arguments.json || chosen.live.is_some() {
        chosen.note_shown()?;
    }
    chosen.live.as_ref().inspect(|live| live.release());
    let policy = context.policy(&chosen.project.root)?;
    let mut sheet = chosen.sheet(&policy)?;
    if arguments.steps {
        sheet = sheet.step_by_step(&chosen.project, &rules(&policy));
    }
    let secrets = if arguments.include_secrets { Secrets::Shown } else { Secrets::LeftOut };
    // These forms are for files and programs, so no colour is added or taken away.
    let mut out = BufWriter::new(io::stdout());
    match arguments {
        Arguments { json: true, .. } => write_json(&mut out, &chosen, &sheet)?,
        Arguments { patch: true, .. } => return write_patch(&mut out, &sheet),
        Arguments { markdown: true, .. } => {
            out.write_all(forms::markdown(&sheet, secrets).as_bytes())?
        }
        Arguments { html: true, .. } => forms::html(&sheet, secrets, &mut out)?,
        Arguments { stat, .. } => {
            page(&sheet, if stat { Detail::Stat } else { Detail::Full })?;
            for comment in chosen.project.news().comments(&chosen.plan.header.id) {
                note(&format!("For the agent, on {}: {}", comment.subject, comment.text));
            }
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Prints the plan, through the pager if there is one.
pub fn page(sheet: &Sheet, detail: Detail) -> io::Result<()> {
    paged(|printer| text::plan(sheet, detail, &mut |it| printer.put(it)))
}

fn write_patch(out: &mut impl Write, sheet: &Sheet) -> Result<ExitCode> {
    let omissions = forms::patch(sheet, out)?;
    out.flush()?;
    if sheet.review.is_some() {
        note("The patch has only what the review accepts.");
    }
    omissions.lines().for_each(|line| warn(&line));
    Ok(if omissions.lacks_content() { DONE_IN_PART.into() } else { ExitCode::SUCCESS })
}

fn write_json(out: &mut impl Write, chosen: &Chosen, sheet: &Sheet) -> io::Result<()> {
    let secret = Vec::from_iter(forms::json(sheet, &chosen.path, out)?.iter().map(u32::to_string));
    if !secret.is_empty() {
        let ids = secret.join(", ");
        warn(&format!("The JSON holds what may be secrets, in action {}", shorten(&ids, 100)));
    }
    Ok(())
}
