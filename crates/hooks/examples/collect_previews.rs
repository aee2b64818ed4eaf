//! Collects previews into a list, for review once the agent is done.

use std::sync::{Arc, Mutex};

use agent_dryrun::{Call, create_dry_run_hooks};
use serde_json::json;

fn main() {
    let previews = Arc::new(Mutex::new(Vec::new()));
    let list = previews.clone();
    let hooks =
        create_dry_run_hooks(move |_, _, preview| list.lock().unwrap().push(preview.clone()));

    // An agent loop asks before each call, and runs the tool only if it may.
    for (tool, input) in [
        ("Bash", json!({"command": "git status"})),
        ("Write", json!({"file_path": "NOTES.md", "content": "# Notes\n"})),
        ("Edit", json!({"file_path": "NOTES.md", "old_string": "Notes", "new_string": "Plan"})),
        ("Bash", json!({"command": "git push", "description": "Publish the branch"})),
    ] {
        if hooks.decide(&Call::new(tool, input.clone())).runs() {
            println!("runs: {tool} {input}");
        }
    }

    for preview in previews.lock().unwrap().iter() {
        println!("{preview}");
        print!("{}", preview.diff().unwrap_or_default());
    }
}
