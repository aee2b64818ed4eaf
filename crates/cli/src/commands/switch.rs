//! `dryrun on`, `dryrun off` and `dryrun status`.

use std::process::ExitCode;

use dryrun_clients::Client;
use dryrun_plan::text::{count, size};
use dryrun_setup::{Switch, installed_in};
use serde_json::{Map, json};

use super::install::{places, say};
use crate::context::Context;
use crate::error::{Error, Result, hint};

pub fn set(context: &Context, is_on: bool) -> Result<ExitCode> {
    let (project, places) = places(context)?;
    project.set_switched_off(!is_on)?;
    let switch = Switch::of(&context.environment, &project);
    if switch.is_on() != is_on {
        let error = Error::message(format!("the switch is set, but the dry run stays {switch}"));
        return Err(error.hint("unset AGENT_DRY_RUN where you start the agent"));
    }
    say(&format!("The dry run in {} is {switch}.", project.root.display()))?;
    if is_on && Client::ALL.iter().all(|client| installed_in(&places, *client).is_empty()) {
        hint("no client's settings have the hook here; `dryrun install AGENT` adds it");
    }
    if !is_on && project.plans()?.iter().any(|plan| plan.is_open) {
        hint("what was held stays in its plan; `dryrun apply` carries it out");
    }
    Ok(ExitCode::SUCCESS)
}

pub fn status(context: &Context, as_json: bool) -> Result<ExitCode> {
    let (project, places) = places(context)?;
    let switch = Switch::of(&context.environment, &project);
    let open = project.plans()?.iter().filter(|plan| plan.is_open).count();
    let mut clones = context.clones()?.list();
    clones.retain(|it| it.root == project.root);
    if as_json {
        let clones = clones.iter().map(
            |it| json!({"path": it.path().to_string_lossy(), "files": it.files, "bytes": it.bytes}),
        );
        let hooks = Client::ALL.map(|client| {
            let paths = installed_in(&places, client).into_iter();
            (client.name().into(), paths.map(|it| it.to_string_lossy().into_owned()).collect())
        });
        crate::render::json(&json!({
            "project": project.root.to_string_lossy(),
            "dry_run": switch.is_on(),
            "hooks": Map::from_iter(hooks),
            "open_plans": open,
            "clones": Vec::from_iter(clones),
        }))?;
        return Ok(ExitCode::SUCCESS);
    }
    say(&format!("The dry run in {} is {switch}.", project.root.display()))?;
    for client in Client::ALL {
        let paths = installed_in(&places, client);
        let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        if paths.is_empty() {
            say(&format!("{client}: no hook"))?
        } else {
            say(&format!("{client}: hook in {}", paths.join(" and ")))?
        }
    }
    say(&count(open, "open plan"))?;
    for clone in &clones {
        let (files, bytes) = (count(clone.files as usize, "file"), size(clone.bytes));
        say(&format!(
            "A clone is kept at {}: {files}, {bytes}, and its caches",
            clone.path().display()
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
