//! A Rig agent as a dry run. Its model is scripted, so it needs no key; any other fits in its place.
//!
//! ```sh
//! cargo run --features rig-scripted --example rig_agent
//! ```

use std::error::Error;
use std::{fs, io};

use agent_dryrun::{Call, DryRunHooks};
use rig_agent::AgentBuilder;
use rig_agent::test_utils::{MockCompletionModel, MockTurn};
use rig_agent::tool::{Tool, ToolContext};
use serde::Deserialize;
use serde_json::{Value, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let hooks = DryRunHooks::builder()
        .automatic_plans()
        .on_dry_run(|tool_name, _tool_input, preview| {
            print!("{tool_name}: {preview}\n{}", preview.diff().unwrap_or_default());
        })
        .build();
    let hook = hooks.for_rig([ReadNote::NAME]).treat_as(SaveNote::NAME, |input| {
        Call::new("Write", json!({"file_path": input["name"], "content": input["text"]}))
    });

    let model = MockCompletionModel::from_turns([
        MockTurn::tool_call("1", "read_note", json!({"name": "todo.txt"})),
        MockTurn::tool_call("2", "save_note", json!({"name": "todo.txt", "text": "nothing\n"})),
        MockTurn::text("The list is clear."),
    ]);
    let agent = AgentBuilder::new(model).tool(ReadNote).tool(SaveNote).add_hook(hook).build();
    agent.prompt("Clear my list").max_turns(5).await?;

    if let Some(plan) = hooks.plan_path() {
        println!("Next: dryrun apply {}", plan.display());
    }
    Ok(())
}

#[derive(Deserialize)]
struct Note {
    name: String,
    #[serde(default)]
    text: String,
}

fn note_schema() -> Value {
    let text = json!({"type": "string"});
    json!({"type": "object", "properties": {"name": text, "text": text}, "required": ["name"]})
}

struct ReadNote;

impl Tool for ReadNote {
    const NAME: &str = "read_note";
    type Args = Note;
    type Output = String;
    type Error = io::Error;

    fn description(&self) -> String {
        "Reads a note".into()
    }

    fn parameters(&self) -> Value {
        note_schema()
    }

    async fn call(&self, _: &mut ToolContext, note: Note) -> io::Result<String> {
        fs::read_to_string(note.name)
    }
}

struct SaveNote;

impl Tool for SaveNote {
    const NAME: &str = "save_note";
    type Args = Note;
    type Output = ();
    type Error = io::Error;

    fn description(&self) -> String {
        "Saves a note".into()
    }

    fn parameters(&self) -> Value {
        note_schema()
    }

    async fn call(&self, _: &mut ToolContext, note: Note) -> io::Result<()> {
        fs::write(note.name, note.text)
    }
}
