//! The MCP lists and `dryrun.toml`.

use agent_dryrun::{Decision, Environment, Policy};
use serde_json::{Value, json};

use crate::Project;

fn runs(variables: &[(&str, &str)], toml: &str, tool: &str, input: Value) -> bool {
    let project = Project::new().with("dryrun.toml", toml);
    let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
    let hooks = project.builder().environment(Environment::from_variables(variable)).build();
    project.decide(&hooks, tool, input).runs()
}

#[test]
fn the_write_list_comes_first() {
    let read_all = ("AGENT_MCP_READ_TOOLS", "*");
    assert!(runs(&[read_all], "", "mcp__db__drop", json!({})));
    for listed in
        ["mcp__db__get_row", " x, MCP__DB__GET_* ,", "get_row", "db__get_row", "mcp__db", "*"]
    {
        for name in ["AGENT_MCP_WRITE_TOOLS", "CLAUDE_AGENT_MCP_WRITE_TOOLS"] {
            assert!(
                !runs(&[read_all, (name, listed)], "", "mcp__db__get_row", json!({})),
                "{listed}"
            );
        }
    }
    assert!(runs(
        &[("AGENT_MCP_WRITE_TOOLS", "mcp__db__get,.*")],
        "",
        "mcp__db__get_row",
        json!({})
    ));
    assert!(!runs(&[read_all], "mcp.write = ['drop']", "mcp__db__drop", json!({})));
    assert!(!runs(&[read_all], "", "Unknown", json!({})));
}

#[test]
fn an_unlisted_tool_is_held_with_both_names() {
    let project = Project::new();
    let decision = project.decide(&project.builder().build(), "mcp__db__frob", json!({}));
    let message = decision.message().unwrap();
    assert!(message.contains("AGENT_MCP_READ_TOOLS") && message.contains("AGENT_MCP_WRITE_TOOLS"));
}

#[test]
fn declared_sql_is_parsed() {
    let toml = "[mcp]\nread = ['*']\nsql = { mcp__db__query = 'sql' }";
    assert!(runs(&[], toml, "mcp__db__query", json!({"sql": "SELECT * FROM t"})));
    assert!(!runs(&[], toml, "mcp__db__query", json!({"sql": "SELECT 1; DELETE FROM t"})));
    assert!(!runs(&[], toml, "mcp__db__query", json!({"query": "SELECT 1"})));
}

#[test]
fn commands_and_tools_can_be_declared() {
    let toml = "\u{feff}[commands]\r\nread = [' just  lint ']\r\nwrite = ['cat']\r\n\r\n[tools]\r\nread = ['ourtool']\r\nwrite = ['WebFetch']";
    assert!(runs(&[], toml, "Bash", json!({"command": "just lint --all"})));
    assert!(!runs(&[], toml, "Bash", json!({"command": "just lint > out"})));
    assert!(!runs(&[], toml, "Bash", json!({"command": "cat f"})));
    assert!(runs(&[], toml, "OurTool", json!({})));
    assert!(!runs(&[], toml, "WebFetch", json!({})));
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (toml, line, words) in [
        ("[mcp]\n\nwrites = []", 3, "unknown field `writes`"),
        ("[Commands]", 1, "expected one of `commands`"),
        ("[apply]\nmax_actions = '5'", 2, "invalid type"),
        ("[apply]\nholding_days = -1", 2, "invalid value"),
        ("\n[commands]\nread = ['a',\n \"it's\"]", 4, "quote"),
        ("[tools]\nread = ['*']", 2, "Write cannot be declared a read"),
        ("a = \n", 1, "quoted"),
    ] {
        let error = Policy::parse(toml).unwrap_err();
        assert!(error.line == Some(line) && error.why.contains(words), "{toml}: {error}");
    }
}

#[test]
fn a_broken_policy_holds_everything() {
    let project = Project::new().with("dryrun.toml", "[mcp]\nwrite = 3");
    let Decision::TurnDown { message } =
        project.decide(&project.builder().build(), "Read", json!({}))
    else {
        panic!("it ran")
    };
    assert!(message.contains("dryrun.toml, line 2"), "{message}");
}

#[test]
fn the_projects_policy_adds_to_the_users() {
    let home = Project::new();
    std::fs::create_dir(home.root.join("dryrun")).unwrap();
    let home = home.with("dryrun/dryrun.toml", "apply = { max_actions = 1, holding_days = 2 }");
    let project = Project::new().with("dryrun.toml", "apply.max_actions = 7");
    let environment = Environment::from_variables(|name| {
        (name == "XDG_CONFIG_HOME").then(|| home.root.clone().into())
    });
    let policy = Policy::load(&project.root, &environment).unwrap();
    assert_eq!((policy.max_actions(), policy.holding_days()), (7, Some(2)));
}
