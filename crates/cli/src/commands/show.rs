//! `dryrun show`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use dryrun_plan::Action;
use dryrun_plan::diff::Hunk;
use dryrun_plan::text::shorten;
use dryrun_plan::{ActionLine, Change, write_line};
use dryrun_review::forms::text::{self, Detail};
use dryrun_review::{Secrets, Sheet, forms};
use serde::Serialize;
use serde_json::{Value, json};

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
            let detail = if stat { Detail::Stat } else { Detail::Full };
            paged(|printer| text::plan(&sheet, detail, &mut |it| printer.put(it)))?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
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

fn write_json(
    out: &mut impl Write,
    Chosen { plan, path, .. }: &Chosen,
    sheet: &Sheet,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Shown<'a> {
        #[serde(flatten)]
        fields: ActionLine,
        #[serde(skip_serializing_if = "String::is_empty")]
        diff: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        input: Option<&'a Value>,
    }

    let actions = plan.actions.iter().map(|action| Shown {
        fields: ActionLine::new(action),
        diff: sheet
            .contents
            .of_action(action)
            .iter()
            .flat_map(|it| &it.hunks)
            .chain(&sheet.commit_diffs(action))
            .map(Hunk::to_string)
            .collect(),
        input: if let Change::Tool { input, .. } = &action.change { Some(input) } else { None },
    });
    let actions = Vec::from_iter(actions);
    let is_secret = |(action, shown): &(&Arc<Action>, &Shown)| {
        let has_content = !shown.diff.is_empty() || !action.change.is_file_action();
        (has_content && sheet.may_be_secret(action))
            || sheet.has_secret(&shown.diff)
            || sheet.has_secret(&json!(shown.fields).to_string())
    };
    let secret = plan.actions.iter().zip(&actions).filter(is_secret);
    let secret = Vec::from_iter(secret.map(|(action, _)| action.id.to_string()));
    if !secret.is_empty() {
        warn(&format!(
            "The JSON holds what may be secrets, in action {}",
            shorten(&secret.join(", "), 100)
        ));
    }
    let concerns = sheet.concerns().iter().map(|concern| {
        json!({ "topic": concern.topic, "instances": sheet.instances(concern, Secrets::Shown) })
    });
    let shown = json!({
        "path": path.to_string_lossy(),
        "digest": plan.digest(),
        "id": plan.header.id,
        "project": plan.header.project.to_string_lossy(),
        "open": plan.sealed.is_none(),
        "reviewed": sheet.review.is_some(),
        "digest_with_review": sheet.digest(),
        "notes": plan.notes,
        "concerns": Vec::from_iter(concerns),
        "actions": actions,
    });
    write_line(out, &shown)
}
