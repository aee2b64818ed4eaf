//! Real Rig agents with a scripted model.

use std::sync::{Arc, Mutex};

use agent_dryrun::{Call, Environment, Mode, RigHook};
use rig_agent::AgentBuilder;
use rig_agent::core::message::ToolName;
use rig_agent::test_utils::{MockCompletionModel, MockTurn};
use rig_agent::tool::{DynamicTool, ToolOutput};
use serde_json::json;

use crate::Project;

/// Calls each tool once. Returns those that really ran, and all that the model was sent.
async fn play(hook: RigHook, tools: &[&'static str]) -> (Vec<&'static str>, String) {
    let ran = Arc::new(Mutex::new(Vec::new()));
    let tool = |name: &&'static str| {
        let (name, ran) = (*name, ran.clone());
        DynamicTool::new(ToolName::new(name).unwrap(), "", json!({"type": "object"}), move |_| {
            ran.lock().unwrap().push(name);
            Box::pin(async { Ok(ToolOutput::text("done")) })
        })
    };
    // Some providers give every call the same id.
    let calls = tools.iter().map(|name| MockTurn::tool_call("0", *name, json!({"text": name})));
    let model = MockCompletionModel::from_turns(calls.chain([MockTurn::text("finished")]));
    let agent = AgentBuilder::new(model.clone()).dynamic_tools(tools.iter().map(tool).collect());
    agent.add_hook(hook).build().prompt("go").max_turns(20).await.unwrap();
    (ran.lock().unwrap().clone(), format!("{:?}", model.requests().last()))
}

#[tokio::test]
async fn only_the_tools_that_are_named_run_whatever_the_others_are_called() {
    let lists = Environment::from_variables(|name| match name {
        "AGENT_MCP_WRITE_TOOLS" => Some("take_*".into()),
        "AGENT_MCP_READ_TOOLS" => Some("*".into()),
        _ => None,
    });
    let hooks = Project::new().builder().environment(lists).build();
    let tools = ["search", "send", "Read", "Task", "mcp__db__get_row", "take_lock"];
    let (ran, sent) = play(hooks.for_rig(["search", "take_lock"]), &tools).await;
    assert_eq!(ran, ["search"]);
    assert!(sent.contains("[DRY-RUN] Held and recorded in the plan, not run. Would call send"));
    assert_eq!(hooks.plan().unwrap().actions.len(), 5);
}

#[tokio::test]
async fn a_translated_tool_is_judged_as_what_it_stands_for() {
    let project = Project::new();
    let hooks = project.builder().build();
    let shell = |command| {
        let call = project.call("Bash", json!({ "command": command }));
        move |_: &_| call.clone()
    };
    let hook = (hooks.for_rig(["remove"]))
        .treat_as("list", shell("ls"))
        .treat_as("remove", shell("touch a"))
        .treat_as("broken", |_| -> Call { panic!() });
    let (ran, sent) = play(hook, &["list", "remove", "broken"]).await;
    assert_eq!(ran, ["list"]);
    assert!(sent.contains("describes this tool panicked"));
    assert_eq!(hooks.plan().unwrap().counts().to_string(), "1 to create");
}

#[tokio::test]
async fn a_panicking_callback_holds_and_the_switch_does_not() {
    for (mode, runs) in [(Mode::DryRun, 0), (Mode::Execute, 1)] {
        let hooks = Project::new().builder().mode(mode).on_dry_run(|_, _, _| panic!()).build();
        assert_eq!(play(hooks.for_rig(["search"]), &["send"]).await.0.len(), runs);
    }
}
