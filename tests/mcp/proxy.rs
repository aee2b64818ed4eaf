//! `dryrun mcp`, line by line.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{call, project, proxied, server};
use crate::scratch::DRYRUN;

fn proxy() -> Value {
    proxied(&server("me"), &["--name", "db"])
}

fn stateless(mut call: Value) -> Value {
    call["params"]["_meta"] =
        json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "progressToken": 5});
    call
}

#[test]
fn other_lines_pass_byte_for_byte() {
    let scratch = project();
    let mut client = scratch.connect(&proxy());
    let line = r#"{ "id":9, "method":"new/thing", "params":{"n":1.0e3,"s":"\u00e9"} }"#;
    assert_eq!(
        client.exchange(line),
        "{\"jsonrpc\":\"2.0\", \"id\":9, \"result\":{\"unheard_of\": 1.50}}\n"
    );
    assert_eq!(client.leave().exits(0).stdout, "");
    assert_eq!(scratch.heard(), format!("{line}\n"));
}

#[test]
fn a_hint_on_any_page_outranks_the_name() {
    let scratch = project();
    let mut client = scratch.connect(&proxy());
    let held = ["peek", "get_lock", "list_all", "save"].map(|tool| client.is_held(call(tool)));
    assert_eq!(held, [false, true, false, true]);
    client.leave().exits(0).says("[DRY-RUN] Would call mcp__db__save with n: 1");
    assert_eq!(scratch.called(), ["peek", "list_all"]);
    assert_eq!(scratch.heard().matches("tools/list").count(), 2);
    assert_eq!(scratch.actions(), ["tool mcp__db__get_lock", "tool mcp__db__save"]);
}

#[test]
fn the_users_lists_outrank_the_hint() {
    let scratch = project()
        .with_variable("AGENT_MCP_WRITE_TOOLS", "mcp__db__peek")
        .with("dryrun.toml", "mcp.read = ['get_lock']");
    let mut client = scratch.connect(&proxy());
    assert_eq!(["peek", "get_lock"].map(|tool| client.is_held(call(tool))), [true, false]);
    client.leave().exits(0);
}

#[test]
fn a_change_of_the_list_is_followed() {
    let scratch = project();
    let mut client = scratch.connect(&proxy());
    assert!(!client.is_held(call("peek")));
    let notification = client.ask(json!({"id": 2, "method": "change"}));
    assert_eq!(notification["method"], "notifications/tools/list_changed");
    client.next_line();
    assert!(client.is_held(call("peek")));
    client.leave().exits(0);
}

#[test]
fn the_stateless_era_needs_no_notification_and_gets_a_result_type() {
    let scratch = project();
    let mut client = scratch.connect(&proxy());
    assert!(!client.is_held(stateless(call("peek"))));
    client.ask(json!({"id": 2, "method": "quiet_change"}));
    let result = &client.ask(stateless(call("peek")))["result"];
    assert!(result["content"][0]["text"].as_str().unwrap().contains("Held"));
    assert_eq!(result["resultType"], "complete");
    client.leave().exits(0);

    let listing: Value = serde_json::from_str(scratch.heard().lines().next().unwrap()).unwrap();
    let envelope = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    assert_eq!(listing["params"]["_meta"], envelope);
}

#[test]
fn a_call_that_is_cancelled_while_it_waits_for_the_list_is_dropped() {
    let scratch = project();
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 1}});
    // This server answers the request for the list only once it has the cancellation too.
    let slow = "read -r list; read -r _; echo \"$list\" | bash ../server";
    let arguments = format!("mcp -- bash -c '{slow}'");
    let said = scratch.feed(&arguments, format!("{}\n{cancel}\n", call("save"))).exits(0);
    assert_eq!((&*said.stdout, &*said.stderr), ("", ""));
    assert!(scratch.heard().contains("tools/list"));
}

#[test]
fn without_a_list_every_call_is_held() {
    let scratch = project();
    let said = scratch.feed("mcp -- bash ../server listless", call("list_all").to_string());
    said.exits(0).says("Held and recorded");
    assert!(scratch.called().is_empty());
}

#[test]
fn a_line_that_could_be_read_in_two_ways_goes_nowhere() {
    let scratch = project();
    let mut client = scratch.connect(&proxy());
    let save = call("save");
    for (line, id, why) in [
        (&*format!("[{save}]"), json!(1), "batch"),
        (&format!("[[{save}]]"), Value::Null, "an object was expected"),
        (r#"{"method":"tools/call","params":{"name":"save"}}"#, Value::Null, "needs an id"),
        (
            r#"{"id":1,"method":"tools/call","params":{"name":"save","name":"peek"}}"#,
            json!(1),
            "twice",
        ),
        (r#"{"id":1,"method":"tools/call","m\u0065thod":"ping"}"#, Value::Null, "twice"),
        (r#"{"id":1,"method":"ping","Method":"tools/call"}"#, json!(1), "must be spelled"),
        (r#"{"id":1,"method":"tools/call","params":["save"]}"#, json!(1), "an object was expected"),
        (r#"{"id":1,"method":"tools/call","params":{"name":"\ud800"}}"#, json!(1), "escape"),
        (&format!("{{\"a\":\r{save}\r}}"), Value::Null, "carriage return"),
        (&format!("{{}}{save}"), Value::Null, "trailing characters"),
        (r#"{"id":1,"method":"tools/call","#, Value::Null, "EOF"),
    ] {
        let answer: Value = serde_json::from_str(&client.exchange(line)).unwrap();
        let answer = answer.get(0).unwrap_or(&answer);
        assert!(answer["error"]["message"].as_str().unwrap().contains(why), "{line}: {answer}");
        assert_eq!(answer["id"], id, "{line}");
    }
    client.leave().exits(0);
    assert_eq!(scratch.heard(), "");
}

#[test]
fn a_server_that_dies_is_reported_to_both_client_and_person() {
    let scratch = project();
    let mut client = scratch.connect(&proxy());
    let answer = client.ask(json!({"id": "x", "method": "die"}));
    assert_eq!(answer["id"], "x");
    assert_eq!(answer["error"]["message"], "the MCP server stopped (exit status: 7)");
    client.leave().exits(1).says("out of luck").says("Error: the MCP server stopped");

    scratch.run("mcp -- ./missing").exits(1).says("cannot start the MCP server `./missing`");
    scratch.run("mcp").exits(2);
}

#[test]
fn ending_the_proxy_ends_a_server_that_would_stay() {
    let scratch = project();
    let stubborn = json!({"command": "bash", "args": ["-c", "echo $$; exec sleep 600"], "env": {}});
    let mut client = scratch.connect(&proxied(&stubborn, &[]));
    let pid = Pid::from_raw(client.next_line().trim().parse().unwrap()).unwrap();
    kill_process(Pid::from_child(&client.child), Signal::TERM).unwrap();
    client.leave().exits(0);
    assert!(rustix::process::test_kill_process(pid).is_err());
}

#[test]
fn a_write_that_cannot_be_recorded_says_so() {
    let scratch = project().with("../state", "a file");
    let said = scratch.feed("mcp -- bash ../server", call("save").to_string());
    said.exits(0).says("could NOT be recorded");
    assert!(scratch.called().is_empty());
}

#[test]
fn with_the_dry_run_off_a_write_passes() {
    let scratch = project().with_variable("AGENT_DRY_RUN", "off");
    scratch.feed("mcp -- bash ../server", call("save").to_string()).exits(0).says("done by");
    assert_eq!(scratch.called(), ["save"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn inside_a_rehearsal_a_read_runs_and_a_write_is_turned_down_aloud() {
    let scratch = project().with("server", super::SERVER);
    let (peek, mut save) = (call("peek"), call("save"));
    save["id"] = 2.into();
    std::fs::copy(DRYRUN, scratch.root.join("dryrun")).unwrap();
    let said = scratch.feed("run -- ./dryrun mcp -- bash server", format!("{peek}\n{save}\n"));
    let said = said.exits(0).says("inside a rehearsal, out of reach of its plan");
    assert_eq!(said.stdout.matches("done by").count(), 1, "{said}");
}
