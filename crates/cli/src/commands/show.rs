//! `dryrun show`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use dryrun_plan::replay::{Difference, replay};
use dryrun_plan::tree::Disk;
use dryrun_plan::{ActionLine, Change, write_line};
use serde::Serialize;
use serde_json::{Value, json};

use crate::context::{AmongSeveral, Chosen, Context};
use crate::error::Result;
use crate::render;

#[derive(clap::Args)]
pub struct Arguments {
    /// A plan's id or file [default: the newest open plan]
    plan: Option<PathBuf>,

    /// One line for each action, without diffs
    #[arg(long)]
    stat: bool,

    /// The plan as one JSON object
    #[arg(long, conflicts_with = "stat")]
    json: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<ExitCode> {
    let chosen = context.load(arguments.plan.as_deref(), AmongSeveral::TakeNewest)?;
    let mut out = render::stdout();
    match arguments {
        Arguments { json: true, .. } => write_json(&mut out, &chosen)?,
        Arguments { stat: true, .. } => render::plan::stat(&mut out, &chosen)?,
        Arguments { .. } => render::plan::full(&mut out, &chosen)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn write_json(out: &mut impl Write, Chosen { plan, path, project }: &Chosen) -> io::Result<()> {
    #[derive(Serialize)]
    struct Shown {
        #[serde(flatten)]
        fields: ActionLine,
        #[serde(skip_serializing_if = "Option::is_none")]
        diff: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        input: Option<Value>,
    }

    let mut actions = Vec::new();
    replay(plan, &project.root, &Disk, |action, difference| {
        let diff = match difference {
            Some(Difference::Hunks(hunks) | Difference::WithoutBase(hunks)) => Some(hunks),
            Some(Difference::Binary) | None => None,
        };
        let input = if let Change::Tool { input, .. } = &action.change {
            Some((**input).clone())
        } else {
            None
        };
        actions.push(Shown { fields: ActionLine::new(action), diff, input });
        io::Result::Ok(())
    })?;
    let shown = json!({
        "path": path.to_string_lossy(),
        "digest": plan.digest(),
        "id": plan.header.id,
        "project": plan.header.project.to_string_lossy(),
        "open": plan.sealed.is_none(),
        "notes": plan.notes,
        "actions": actions,
    });
    write_line(out, &shown)
}
