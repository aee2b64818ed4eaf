//! Running an installed command as its client would, with a write that must be held.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use dryrun_clients::Client;
use dryrun_clients::host::process::end_within;
use dryrun_clients::host::{Finding, Level};
use dryrun_plan::Plan;
use dryrun_plan::text::shorten;
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(15);
const TARGET: &str = "dryrun-doctor.txt";

pub fn fire(root: &Path, client: Client, command: &str) -> Finding {
    attempt(root, client, command)
        .unwrap_or_else(|why| Level::Broken.because(format!("the hook could not be fired: {why}")))
}

fn attempt(root: &Path, client: Client, command: &str) -> io::Result<Finding> {
    let scratch = tempfile::tempdir()?;
    let [input, output, errors, plan] =
        ["input", "output", "errors", "plan.jsonl"].map(|name| scratch.path().join(name));
    fs::write(&input, payload(root, client).to_string())?;
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(root);
    shell.env("AGENT_DRY_RUN_PLAN", &plan);
    shell.stdin(File::open(input)?).stdout(File::create(&output)?).stderr(File::create(&errors)?);
    let status = end_within(&mut shell.spawn()?, PATIENCE)?;
    let status = status.ok_or_else(|| io::Error::other("it gave no answer in time"))?;

    let answer = serde_json::from_slice(&fs::read(output)?).unwrap_or_default();
    let errors = String::from_utf8_lossy(&fs::read(errors)?).into_owned();
    let complaint = errors.lines().next().unwrap_or_default();
    let is_recorded = Plan::load(&plan).is_ok_and(|plan| !plan.actions.is_empty());
    let unrecorded = |why| {
        let why = shorten(why, 300);
        Level::Broken.because(format!("a test write was stopped, but not recorded: {why}"))
    };
    Ok(match (status.code(), client.host().denial_in(&answer)) {
        (Some(0), Some(_)) if is_recorded => {
            Level::Good.because("a test write was held and recorded")
        }
        (Some(0), Some(why)) => unrecorded(why),
        (Some(2), _) if !complaint.is_empty() => unrecorded(complaint),
        _ => Level::Leak.because(format!("a test write was not held by `{command}` ({status})")),
    })
}

fn payload(root: &Path, client: Client) -> Value {
    let (tool, input) = client.host().test_write(&root.join(TARGET).to_string_lossy());
    json!({
        "hook_event_name": client.protocol().events().before[0],
        "session_id": "doctor",
        "cwd": root.to_string_lossy(),
        "tool_name": tool,
        "tool_input": input,
    })
}
