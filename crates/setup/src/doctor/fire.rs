//! Running an installed command as its client would, with a write that must be held.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use agent_dryrun::Client;
use dryrun_plan::Plan;
use dryrun_plan::text::shorten;
use serde_json::{Value, json};

use super::{Finding, Level};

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
    shell.env("AGENT_DRY_RUN_PLAN", &plan).env("CLAUDE_PROJECT_DIR", root);
    shell.stdin(File::open(input)?).stdout(File::create(&output)?).stderr(File::create(&errors)?);
    let (mut child, start) = (shell.spawn()?, Instant::now());
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if start.elapsed() < PATIENCE => sleep(Duration::from_millis(2)),
            None => {
                child.kill()?;
                child.wait()?;
                return Err(io::Error::other("it gave no answer in time"));
            }
        }
    };

    let answer = serde_json::from_slice(&fs::read(output)?).unwrap_or_default();
    let errors = String::from_utf8_lossy(&fs::read(errors)?).into_owned();
    let complaint = errors.lines().next().unwrap_or_default();
    let is_recorded = Plan::load(&plan).is_ok_and(|plan| !plan.actions.is_empty());
    let unrecorded = |why| {
        let why = shorten(why, 300);
        Level::Broken.because(format!("a test write was stopped, but not recorded: {why}"))
    };
    Ok(match (status.code(), denial(client, &answer)) {
        (Some(0), Some(_)) if is_recorded => {
            Level::Good.because("a test write was held and recorded")
        }
        (Some(0), Some(why)) => unrecorded(why),
        (Some(2), _) if !complaint.is_empty() => unrecorded(complaint),
        _ => Level::Leak.because(format!("a test write was not held by `{command}` ({status})")),
    })
}

fn payload(root: &Path, client: Client) -> Value {
    let write = json!({ "file_path": root.join(TARGET).to_string_lossy(), "content": "test\n" });
    let patch = format!("*** Begin Patch\n*** Add File: {TARGET}\n+test\n*** End Patch\n");
    let (tool, input) = match client {
        Client::Claude => ("Write", write),
        Client::Codex => ("apply_patch", json!({ "command": patch })),
        Client::Gemini => ("write_file", write),
    };
    json!({
        "hook_event_name": client.events_before_a_call()[0],
        "session_id": "doctor",
        "cwd": root.to_string_lossy(),
        "tool_name": tool,
        "tool_input": input,
    })
}

/// The reason, if this is a denial in the form that the client obeys.
fn denial(client: Client, answer: &Value) -> Option<&str> {
    let specific = &answer["hookSpecificOutput"];
    let (decision, reason) = match client {
        Client::Gemini => (&answer["decision"], &answer["reason"]),
        _ => (&specific["permissionDecision"], &specific["permissionDecisionReason"]),
    };
    reason.as_str().filter(|_| decision == "deny")
}
