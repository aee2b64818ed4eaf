//! What a hook finds out about a server: its own hints, and which server it is.

use serde_json::json;

use super::{project, server};
use crate::scratch::Scratch;

fn runs(scratch: &Scratch, tool: &str) -> bool {
    let payload = scratch.payload(&format!("mcp__db__{tool}"), json!({}));
    scratch.feed("hook", payload.to_string()).exits(0).stdout.is_empty()
}

#[test]
fn a_hint_outranks_the_name_and_the_users_lists_outrank_both() {
    let scratch = project().with_servers(json!({"db": server("me")}));
    for (tool, is_read) in
        [("peek", true), ("get_lock", false), ("list_all", true), ("save", false)]
    {
        assert_eq!(runs(&scratch, tool), is_read, "{tool}");
    }
    assert_eq!(scratch.heard().matches("\"initialize\"").count(), 1);
    assert_eq!(scratch.called(), [""; 0]);

    let scratch = scratch.with("dryrun.toml", "[mcp]\nread = ['get_lock']\nwrite = ['peek']");
    assert!(runs(&scratch, "get_lock") && !runs(&scratch, "peek"));
}

#[test]
fn a_writer_is_held_even_if_the_list_cannot_be_kept() {
    let scratch = project().with_servers(json!({"db": server("me")})).with("../state", "a file");
    assert!(runs(&scratch, "peek") && !runs(&scratch, "get_lock"));
}

#[test]
fn a_call_is_never_made_on_another_server_of_its_name() {
    let setting = |token: &str| {
        let mut setting = server("${DATABASE}");
        setting["env"]["API_TOKEN"] = token.into();
        json!({ "db": setting })
    };
    let scratch = project().with_servers(setting("s3cret")).with_variable("DATABASE", "staging");
    scratch.hold("mcp__db__save", json!({}));
    assert!(!std::fs::read_to_string(scratch.plan_path()).unwrap().contains("s3cret"));
    assert!(!scratch.run("show").stdout.contains("cannot make"));

    let (plan, scratch) = (scratch.plan_id(), scratch.with_variable("DATABASE", "live"));
    scratch.run("show").says("Calls that apply cannot make").says("is not the one");
    scratch.run("apply --yes").exits(3).says("is not the one that it was held for");
    assert_eq!(scratch.called(), [""; 0]);

    let scratch = scratch.with_servers(setting("renewed")).with_variable("DATABASE", "staging");
    scratch.run(&format!("apply --yes {plan}")).exits(0).says("done by staging");
}

#[test]
fn a_programs_own_server_is_not_taken_for_one_in_the_settings() {
    let scratch = project().with_servers(json!({"db": server("me")}));
    let mut payload = scratch.payload("mcp__db__save", json!({}));
    payload["mcp_server"] = json!({"name": "db", "source": "sdk"});
    scratch.feed("hook", payload.to_string()).denial();
    scratch.run("apply --yes").exits(3).says("no settings that dryrun can read");
    assert_eq!(scratch.heard(), "");
}

#[test]
fn claude_code_has_servers_from_a_folder_above_and_variables_from_its_settings() {
    let scratch = project()
        .with("../.mcp.json", json!({"mcpServers": {"db": server("${NAME}")}}).to_string())
        .with(".claude/settings.json", r#"{"env": {"NAME": "settings"}}"#);
    scratch.hold("mcp__db__save", json!({}));
    scratch.run("apply --yes").exits(0).says("done by settings");
}
