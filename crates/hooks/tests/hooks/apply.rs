//! A program's own tools, from the decision to the undo.

use std::sync::{Arc, Barrier, Mutex};
use std::{fs, thread};

use agent_dryrun::plan::apply::Refusal;
use agent_dryrun::{Call, Decision, DryRunHooks, Environment, Error, Form, Kind, Plan, Tool};
use serde_json::{Value, json};

use crate::Project;

/// A project with a state folder of its own.
struct Service {
    project: Project,
    environment: Environment,
    _state: tempfile::TempDir,
}

impl Service {
    fn new() -> Self {
        let (state, mut environment) = (tempfile::tempdir().unwrap(), Environment::default());
        environment.state_folder = Some(state.path().into());
        Self { project: Project::new(), environment, _state: state }
    }

    fn hooks(&self, tools: &[(&str, &Tool)]) -> DryRunHooks {
        let builder = self.project.builder().environment(self.environment.clone());
        let builder =
            tools.iter().fold(builder, |it, (name, tool)| it.tool(*name, (*tool).clone()));
        builder.reads(["lookup"]).automatic_plans().build()
    }

    fn plan(&self, hooks: &DryRunHooks) -> Plan {
        Plan::load_with(&hooks.plan_path().unwrap(), None, self.environment.clone()).unwrap()
    }

    fn has(&self, name: &str) -> bool {
        self.project.root.join(name).exists()
    }
}

fn hold(hooks: &DryRunHooks, tool: &str, input: Value) -> Vec<u32> {
    hooks.decide(&Call::tool(tool, input)).preview().unwrap().ids().into()
}

fn write(hooks: &DryRunHooks, name: &str) -> Vec<u32> {
    hold(hooks, "Write", json!({"file_path": name, "content": "x\n"}))
}

/// A tool that keeps its inputs in a list, and takes them out again in an undo.
fn listing(list: &Arc<Mutex<Vec<Value>>>) -> Tool {
    let (added, removed) = (list.clone(), list.clone());
    let add = move |input: Value| {
        added.lock().unwrap().push(input.clone());
        Ok(json!({ "added": input }))
    };
    Tool::new(add).undo(move |_, result| {
        removed.lock().unwrap().retain(|it| *it != result["added"]);
        Ok(())
    })
}

#[test]
fn what_is_accepted_is_applied_once_and_can_be_undone() {
    let (service, sent) = (Service::new(), Arc::default());
    let send = listing(&sent).preview(|it| format!("Would mail {it}")).result(|_| "Queued".into());
    let hooks = service.hooks(&[("send", &send)]);
    assert!(hooks.is_dry_run() && hooks.decide(&Call::tool("lookup", json!({}))).runs());
    assert_eq!(hooks.decide(&Call::tool("send", json!("a"))).message(), Some("Queued"));
    let accepted = [write(&hooks, "note"), hold(&hooks, "send", json!("b"))].concat();

    let plan = service.plan(&hooks);
    let changes = plan.changes().unwrap();
    assert_eq!((&*changes[0].summary, changes[1].kind), (r#"Would mail "a""#, Some(Kind::Create)));
    assert!(plan.show(Form::Patch).unwrap().ends_with(b"+x\n"));
    assert!(matches!(plan.apply().run(), Err(Error::CannotCall { action: 1, .. })));
    let other = plan.apply().accept([2]).expect("0".repeat(64)).run();
    assert!(
        matches!(other, Err(Error::Refused(Refusal::Unexpected { .. }))) && !service.has("note")
    );

    let apply = || plan.apply().accept(accepted.clone()).tool("send", send.clone()).run().unwrap();
    let applied = apply();
    assert_eq!((&applied.done, &applied.results[&3]), (&accepted, &json!({"added": "b"})));
    assert_eq!((apply().run, service.has("note"), sent.lock().unwrap().len()), (None, true, 1));
    assert!(applied.undo().unwrap().complete);
    assert!(!service.has("note") && sent.lock().unwrap().is_empty());
}

#[test]
fn a_stale_file_and_a_failed_undo_of_a_call_do_not_hold_each_other_back() {
    let (service, sent) = (Service::new(), Arc::default());
    let hooks = service.hooks(&[]);
    let _ = (write(&hooks, "first"), hold(&hooks, "send", json!(1)), write(&hooks, "edited"));
    let plan = service.plan(&hooks);
    assert!(plan.apply().tool("send", listing(&sent)).run().unwrap().complete);
    fs::write(service.project.root.join("edited"), "mine").unwrap();

    let without_function = plan.undo().run().unwrap();
    assert_eq!(Vec::from_iter(without_function.skipped.iter().map(|it| it.id)), [3, 2]);
    assert!(!service.has("first") && service.has("edited"));
    let broken = Tool::default().undo(|_, _| Err("no line".into()));
    assert_eq!(plan.undo().tool("send", broken).run().unwrap().failure.unwrap().id, Some(2));
    // That undo may have taken effect.
    assert!(plan.undo().tool("send", listing(&sent)).run().unwrap().done.is_empty());
    assert_eq!(plan.undo().tool("send", listing(&sent)).rerun([2]).run().unwrap().done, [2]);
    assert!(sent.lock().unwrap().is_empty());
}

#[test]
fn two_users_are_in_their_tools_at_once() {
    let (service, both) = (Service::new(), Arc::new(Barrier::new(2)));
    let send = Tool::new(move |_| Ok(both.wait().is_leader().into()));
    let apply = |user: &str| {
        let hooks = service.hooks(&[]);
        let _ = (hold(&hooks, "send", json!(user)), write(&hooks, user));
        service.plan(&hooks).apply().tool("send", send.clone()).run().unwrap()
    };
    let first = thread::scope(|scope| {
        scope.spawn(|| assert!(apply("b").complete));
        apply("a")
    });
    assert_eq!(first.undo().unwrap().not_undone, [1]);
    assert!(!service.has("a") && service.has("b"));
}

#[tokio::test]
async fn an_async_tool_runs_on_its_callers_runtime_and_a_panic_is_in_doubt() {
    let service = Service::new();
    let hooks = service.hooks(&[]);
    let _ = (hold(&hooks, "spawn", json!({})), hold(&hooks, "panic", json!({})));
    let spawn = Tool::new_async(|_| async { Ok(tokio::spawn(async { json!(7) }).await?) });
    let apply =
        service.plan(&hooks).apply().tool("spawn", spawn).tool("panic", Tool::new(|_| panic!()));
    let applied = tokio::spawn(apply.run_async()).await.unwrap().unwrap();
    assert_eq!(applied.results[&1], 7);
    assert!(applied.failure.as_ref().unwrap().why.contains("may or may not"));
}

#[test]
fn a_tool_that_acts_as_a_read_is_shown_the_held_content() {
    let service = Service::new();
    let load = Tool::default().acts_as(|name| Call::tool("Read", json!({ "file_path": name })));
    let hooks = service.hooks(&[("load", &load)]);
    assert!(hooks.decide(&Call::tool("load", json!("a"))).runs());
    write(&hooks, "a");
    let decision = hooks.decide(&Call::tool("load", json!("a")));
    assert!(matches!(decision, Decision::Show { content } if content == "x\n"));
}

#[cfg(feature = "claude-agent-sdk")]
#[tokio::test]
async fn the_sdks_in_process_servers_get_their_calls() {
    use claude_agent_sdk_rs::{
        McpServerConfig, McpServers, McpToolResultContent, SdkMcpTool, ToolHandler, ToolResult,
        create_sdk_mcp_server,
    };
    use futures_lite::future::Boxed;

    struct Echo;
    impl ToolHandler for Echo {
        fn handle(&self, input: Value) -> Boxed<claude_agent_sdk_rs::Result<ToolResult>> {
            let content = vec![McpToolResultContent::Text { text: input.to_string() }];
            Box::pin(async { Ok(ToolResult { content, is_error: false }) })
        }
    }
    let (name, description, input_schema) = ("echo".into(), String::new(), json!({}));
    let echo = SdkMcpTool { name, description, input_schema, handler: Arc::new(Echo) };
    let server = McpServerConfig::Sdk(create_sdk_mcp_server("own", "1", vec![echo]));

    let service = Service::new();
    let hooks = service.hooks(&[]);
    assert!(!hooks.decide(&Call::new("mcp__own__echo", json!({"a": 1}))).runs());
    let servers = McpServers::Dict([("own".into(), server)].into());
    let applied = service.plan(&hooks).apply().mcp_servers(&servers).run_async().await.unwrap();
    assert_eq!(applied.results[&1], r#"{"a":1}"#);
}
