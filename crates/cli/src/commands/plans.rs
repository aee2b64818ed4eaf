//! `dryrun plans`.

use std::io::Write;
use std::process::ExitCode;

use dryrun_plan::text::Visible;
use dryrun_plan::{Plan, Timestamp};
use serde_json::json;

use crate::context::Context;
use crate::error::{Result, note};
use crate::render::{self, BOLD, ago};

pub fn run(context: &Context, as_json: bool) -> Result<ExitCode> {
    let project = context.project_of_plans()?;
    let mut files: Vec<_> =
        project.plans()?.into_iter().map(|it| (it.id, it.path, it.updated)).collect();
    if let Some(path) = context.environment.plan_file.as_ref().map(|path| project.root.join(path))
        && let Ok(updated) = path.metadata().and_then(|file| file.modified())
    {
        files.insert(0, (path.to_string_lossy().into(), path, Timestamp(updated)));
    }
    if files.is_empty() {
        note(&format!("There are no plans in {}.", project.root.display()));
    }
    let (mut out, mut listed) = (render::stdout(), Vec::new());
    for (name, path, updated) in files {
        let (state, about) = match Plan::load(&path) {
            Ok(plan) => {
                (if plan.sealed.is_some() { "sealed" } else { "open" }, plan.counts().to_string())
            }
            Err(error) => ("damaged", error.to_string()),
        };
        if as_json {
            let path = path.to_string_lossy();
            listed.push(json!({ "id": name, "path": path, "state": state, "updated": updated, "summary": about }));
            continue;
        }
        let (name, about) = (Visible::line(&name), Visible::line(&about));
        writeln!(out, "{BOLD}{name}{BOLD:#}  {state:7}  {:14}  {about}", ago(updated))?;
    }
    out.flush()?;
    if as_json {
        render::json(&listed)?;
    }
    Ok(ExitCode::SUCCESS)
}
