//! A hand-written agent loop as a dry run. Its model is scripted, so it needs no key.
//!
//! ```sh
//! cargo run --example agent_loop
//! ```

use std::process::Command;
use std::time::SystemTime;
use std::{fs, io};

use agent_dryrun::{Call, DryRunHooks};
use serde_json::{Value, json};

fn main() -> io::Result<()> {
    let hooks = DryRunHooks::builder()
        .automatic_plans()
        .on_dry_run(|tool_name, _tool_input, preview| {
            print!("{tool_name}: {preview}\n{}", preview.diff().unwrap_or_default());
        })
        .build();

    let (started, mut results) = (SystemTime::now(), Vec::new());
    while let Some((tool, input)) = ask_model(&results) {
        let mut call = as_call(tool, &input);
        // Each conversation has a plan of its own.
        call.conversation = format!("{started:?}");
        let decision = hooks.decide(&call);
        let mut result = if decision.runs() { run_tool(tool, &input)? } else { String::new() };
        // Why the call is held, or what a read does not show.
        result.extend(decision.message());
        results.push(result);
    }

    if let Some(plan) = hooks.plan_path() {
        println!("Next: dryrun apply {}", plan.display());
    }
    Ok(())
}

/// A tool that is said to be one of Claude Code's gets its verdicts, diffs and actions.
fn as_call(tool: &str, input: &Value) -> Call {
    match tool {
        "shell" => Call::new("Bash", json!({"command": input["script"]})),
        "save" => Call::new("Write", json!({"file_path": input["path"], "content": input["text"]})),
        _ => Call::to_own_tool(tool, input.clone(), tool == "process_id"),
    }
}

fn run_tool(tool: &str, input: &Value) -> io::Result<String> {
    let text = |field| input[field].as_str().unwrap_or_default();
    Ok(match tool {
        "shell" => {
            let output = Command::new("bash").args(["-c", text("script")]).output()?;
            String::from_utf8_lossy(&output.stdout).into()
        }
        "save" => fs::write(text("path"), text("text")).map(|()| "saved".into())?,
        "process_id" => std::process::id().to_string(),
        _ => format!("there is no tool `{tool}`"),
    })
}

/// The model's next call, given the results so far.
fn ask_model(results: &[String]) -> Option<(&'static str, Value)> {
    Some(match results {
        [] => ("shell", json!({"script": "ls"})),
        [listing] => ("save", json!({"path": "INDEX.txt", "text": listing})),
        [_, _] => ("shell", json!({"script": "mkdir -p docs && mv INDEX.txt docs/"})),
        _ => return None,
    })
}
