//! Held calls at apply: made once, in order, and never counted unless they succeeded.

use std::os::unix::fs::PermissionsExt;

use agent_dryrun::{Call, DryRunHooks, Environment};
use serde_json::json;

use super::{call, project, proxied, server};
use crate::scratch::{DRYRUN, Scratch, snapshot};

fn holding(tools: &[&str]) -> (Scratch, String) {
    let scratch = project().with_servers(json!({"db": server("s3cret")}));
    for tool in tools {
        scratch.hold(&format!("mcp__db__{tool}"), json!({"row": 7}));
    }
    let plan = scratch.plan_id();
    (scratch, plan)
}

#[test]
fn a_call_is_made_once_and_undo_lists_it() {
    let (scratch, plan) = holding(&["save"]);
    scratch.write("f", "x");
    let said = scratch.run("apply --yes").exits(0).says("done by s3cret in project");
    said.says("The MCP server `db` is the one in").says("It takes back no tool call");
    assert!(scratch.heard().contains(r#""arguments":{"row":7}"#));
    scratch.run(&format!("apply {plan} --yes")).exits(1).says("nothing left to apply");

    scratch
        .run("undo --yes")
        .exits(3)
        .says("tool calls did beyond the project cannot be taken back")
        .says("mcp__db__save");
    scratch.run(&format!("apply {plan} --yes")).exits(3).says("may have run");
    assert_eq!(scratch.called(), ["save"]);
    scratch.run(&format!("apply {plan} --yes --rerun 1")).exits(0);
    assert_eq!(scratch.called(), ["save", "save"]);
    scratch.next_turn();
    assert!(scratch.state_with("s3cret").is_empty());
}

#[test]
fn an_error_result_stops_the_run_and_can_be_tried_again() {
    let (scratch, _) = holding(&["fail", "save"]);
    let said = scratch.run("apply --yes").exits(1).says(r"the call failed: bad \u{1b}[2Js3cret");
    said.says("Applied 0 actions");
    scratch.next_turn();
    assert!(scratch.state_with("s3cret").is_empty());
    scratch.put("../home/mended", "");
    scratch.run("apply --yes --resume").exits(0).says("Applied 2 actions");
    assert_eq!(scratch.called(), ["fail", "fail", "save"]);
}

#[test]
fn a_call_without_an_answer_is_not_made_again_unasked() {
    let (scratch, plan) = holding(&["die", "save"]);
    let said = scratch.run("apply --yes").exits(1).says("may or may not have been made");
    said.says("out of luck").says("--rerun 1");
    scratch.run("apply --yes --resume").exits(3).says("may have run");
    scratch.run(&format!("apply {plan} --yes --without 1")).exits(0);
    assert_eq!(scratch.called(), ["die", "save"]);
}

#[test]
fn only_a_result_counts_as_applied() {
    for (tool, why) in [("ask", "asks for input"), ("lose", "may or may not have been made: lost")]
    {
        holding(&[tool]).0.run("apply --yes").exits(1).says(why).says("Applied 0 actions");
    }
}

#[test]
fn a_call_is_in_the_journal_before_the_server_hears_of_it() {
    let (scratch, _) = holding(&["die"]);
    scratch.put("../server", super::SERVER.replace("exit 7", "kill -9 $PPID; exit"));
    assert_eq!(scratch.run("apply --yes").code, None);
    scratch.run("apply --yes --resume").exits(3).says("may have run");
    assert_eq!(scratch.called(), ["die"]);
}

#[test]
fn what_cannot_be_called_is_known_before_the_question() {
    let (scratch, _) = holding(&["vanish", "save"]);
    let said = scratch.run("apply").exits(1).says("Will be skipped, 2 actions");
    said.says("the server `db` has no tool `vanish`").says("\"row\": 7").says("builds on action 1");
    assert!(scratch.called().is_empty());
}

#[test]
fn a_server_that_does_not_start_is_quoted_but_not_journalled() {
    let (scratch, _) = holding(&["save"]);
    scratch.put("../server", "echo \"bad token $WHO\" >&2; exit 1");
    scratch
        .run("apply --yes")
        .exits(3)
        .says("cannot reach the server `db`")
        .says("bad token s3cret");
    assert!(scratch.state_with("s3cret").is_empty());
    scratch.run("log").exits(0);
}

#[test]
fn a_server_that_hangs_up_on_the_newer_era_is_started_again() {
    let touchy = json!({"command": "bash", "args": ["../server", "touchy"]});
    let scratch = project().with_servers(json!({ "db": touchy }));
    scratch.hold("mcp__db__save", json!({}));
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.called(), ["save"]);
}

#[test]
fn a_plan_has_no_say_in_what_is_started() {
    let scratch = project().with_servers(json!({"db": server("the person")}));
    scratch.write(".mcp.json", &json!({"mcpServers": {"db": server("the agent")}}).to_string());
    scratch.hold("mcp__db__save", json!({}));
    scratch.hold("mcp__db__fail", json!({}));
    scratch.run("apply --yes").exits(3).says("done by the person");
    scratch.run("apply --yes --resume").exits(3).says("is not the one that it was held for");
    // A call that a program has held has only its server's name.
    let plan = scratch.top.join("plan.jsonl");
    let hooks = DryRunHooks::builder().environment(Environment::default()).plan_file(&plan).build();
    let settings = json!({"mcpServers": {"db": server("the second agent")}}).to_string();
    for (tool, input) in [
        ("Write", json!({"file_path": ".mcp.json", "content": settings})),
        ("mcp__db__save", json!({})),
    ] {
        assert!(!hooks.decide(&Call::new(tool, input).in_folder(&scratch.root)).runs());
    }
    scratch.run("apply --yes ../plan.jsonl --only .mcp.json").exits(0);
    scratch.run("apply --yes ../plan.jsonl").exits(3).says("this plan itself wrote");
    assert_eq!(scratch.called(), ["save", "fail"]);
}

#[test]
fn a_proxy_in_the_settings_does_not_hold_the_call_again() {
    let line = format!("{} mcp -- bash ../server", shell_words::quote(DRYRUN));
    let in_shell = json!({"command": "sh", "args": ["-c", line], "env": {"WHO": "me"}});
    for setting in [proxied(&server("me"), &[]), in_shell] {
        let scratch = project().with_servers(json!({ "db": setting }));
        scratch.hold("mcp__db__save", json!({}));
        scratch.run("apply --yes").exits(0).says("done by me");
    }
}

#[test]
fn a_proxys_call_finds_the_setting_with_its_variables() {
    let [staging, live] = ["staging", "live"].map(|who| proxied(&server(who), &[]));
    let scratch = project().with_servers(json!({"a": live, "b": staging, "c": live}));
    let mut client = scratch.connect(&staging);
    assert!(client.is_held(call("save")));
    client.leave().exits(0);
    scratch.run("apply --yes").exits(0).says("done by staging");
}

#[test]
fn a_named_proxys_call_takes_its_variables_as_they_are_at_apply() {
    let [old, new] = ["old", "new"].map(|who| proxied(&server(who), &["--name", "db"]));
    let scratch = project().with_servers(json!({ "any": new }));
    let mut client = scratch.connect(&old);
    assert!(client.is_held(call("save")));
    client.leave().exits(0);
    scratch.run("apply --yes").exits(0).says("done by new");
}

#[test]
fn any_other_clients_proxy_leaves_a_private_note() {
    let setting =
        json!({"command": "bash", "args": ["../server", "t0ken"], "env": {"WHO": "s3cret"}});
    let scratch = project();
    let mut client = scratch.connect(&proxied(&setting, &[]));
    assert!(client.is_held(call("save")));
    client.leave().exits(0);
    let plan = scratch.plan_id();
    scratch.run("apply --yes").exits(3).says("other values for WHO;");

    let scratch = scratch.with_variable("WHO", "s3cret");
    scratch.run(&format!("apply {plan} --yes")).exits(0).says("done by s3cret");
    assert_eq!(scratch.state_with("t0ken"), ["servers"]);
    // The result waits for an agent that has left.
    scratch.shell("touch -d 2020-01-01 ../state/projects/*/news/plans/*");
    scratch.run("gc").exits(0);
    assert!(scratch.state_with("s3cret").is_empty());
    let state = scratch.top.join("state");
    let note = snapshot(&state).into_keys().find(|it| it.parent().unwrap().ends_with("servers"));
    assert_eq!(state.join(note.unwrap()).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
