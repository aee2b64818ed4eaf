//! Finding a held call's server in each client's settings.

use agent_dryrun::{Call, DryRunHooks, Environment};
use dryrun_plan::McpTool;
use serde_json::json;

use super::{project, server};
use crate::scratch::{Outcome, Scratch};

impl Scratch {
    /// Holds a call as the hook of the client `via` would, and applies it.
    pub(super) fn replay(&self, via: &str, server: &str, tool: &str) -> Outcome {
        let folder = tempfile::tempdir().unwrap();
        let plan = folder.path().join("plan.jsonl");
        let hooks = DryRunHooks::builder().environment(Environment::default()).project(&self.root);
        let mut call = Call::new(format!("mcp__{server}__{tool}"), json!({}));
        call.mcp = Some(McpTool::new(via, server, tool));
        assert!(!hooks.plan_file(&plan).on_dry_run(|_, _, _| {}).build().decide(&call).runs());
        self.run(&format!("apply --yes '{}'", plan.display()))
    }
}

#[test]
fn claude_codes_nearest_scope_wins() {
    let scratch = project()
        .with_servers(json!({"a": server("shared"), "b": server("shared"), "d": server("shared")}));
    let local = json!({"mcpServers": {"a": server("local")}, "disabledMcpjsonServers": ["d"]});
    let user = json!({
        "mcpServers": {"a": server("user"), "b": server("user"), "d": server("user")},
        "projects": {scratch.root.to_str().unwrap(): local},
    });
    scratch.put("../home/.claude.json", user.to_string());
    for (name, who) in [("a", "local"), ("b", "shared"), ("d", "user")] {
        scratch.replay("claude", name, "save").exits(0).says(&format!("done by {who}"));
    }

    scratch.put("../other/.claude.json", json!({"mcpServers": {"e": server("other")}}).to_string());
    let other = scratch.top.join("other");
    let scratch = scratch.with_variable("CLAUDE_CONFIG_DIR", other);
    scratch.replay("claude", "e", "save").exits(0).says("done by other");
}

#[test]
fn variables_are_read_at_apply() {
    let scratch = project().with_servers(json!({"db": server("${A}-${B:-b}")}));
    scratch.replay("claude", "db", "save").exits(3).says("needs the variable A, which is not set");
    scratch.with_variable("A", "a").replay("claude", "db", "save").exits(0).says("done by a-b");
}

#[test]
fn codex_lays_a_trusted_project_over_the_user_and_passes_on_few_variables() {
    let user =
        "\u{feff}# Mine\r\n[mcp_servers.my-db]\r\ncommand = 'bash'\r\nargs = ['../server']\r\n";
    let scratch = project()
        .with_variable("WHO", "me")
        .with("../home/.codex/config.toml", user)
        .with(".codex/config.toml", "[mcp_servers.my-db]\nenv_vars = ['WHO']\ncwd = '../home'");
    scratch.replay("codex", "my_db", "x_y_z").exits(0).says("done by nobody in project");

    let trust = format!("[projects.'{}']\ntrust_level = 'trusted'", scratch.root.display());
    scratch.put("../codex/config.toml", user.to_owned() + &trust);
    let home = scratch.top.join("codex");
    let scratch = scratch.with_variable("CODEX_HOME", home);
    scratch.replay("codex", "my_db", "x_y_z").exits(0).says("done by me in home");
    assert_eq!(scratch.called(), ["x-y.z", "x-y.z"]);
}

#[test]
fn gemini_has_comments_and_bare_variables() {
    let user = json!({"mcpServers": {"a": server("user"), "b": server("user")}});
    let own = format!(
        "\u{feff}// Ours\r\n{{\"mcpServers\": /* all */ {{\"a\": {}}}}}\r\n",
        server("$A//")
    );
    let scratch = project()
        .with_variable("A", "own")
        .with("../home/.gemini/settings.json", user.to_string())
        .with(".gemini/settings.json", own);
    scratch.replay("gemini", "a", "save").exits(0).says("done by own//");
    scratch.replay("gemini", "b", "save").exits(0).says("done by user");
}

#[test]
fn a_name_is_matched_as_the_client_spells_it_unless_that_is_ambiguous() {
    let scratch = project().with_servers(
        json!({"my db": server("x"), "two__parts": server("x"), "p.q": server("x"), "p q": server("y")}),
    );
    scratch.replay("claude", "my_db", "x-y_z").exits(0);
    scratch.replay("claude", "two", "parts__save").exits(0);
    scratch.replay("claude", "my_db", "x_y_z").exits(3).says("has no tool `x_y_z`");
    scratch.replay("claude", "my_db", "a_b").exits(3).says("could mean any of `a.b`, `a_b`");
    scratch.replay("claude", "p_q", "save").exits(3).says("could mean any of `p q` in");
    assert_eq!(scratch.called(), ["x-y.z", "save"]);
}

#[test]
fn a_bad_setting_is_named_and_not_quoted() {
    let codex = "../home/.codex/config.toml";
    for (via, file, text, why) in [
        ("claude", ".mcp.json", "{\n\"s3cret\" \"x\"", "line 2"),
        ("claude", ".mcp.json", "[]", "have no server `db`"),
        ("claude", ".mcp.json", r#"{"mcpServers": {"db": 1}}"#, "neither a command nor a URL"),
        ("claude", ".mcp.json", r#"{"mcpServers": {"db": {"type": "sse"}}}"#, "transport is `sse`"),
        (
            "claude",
            ".mcp.json",
            r#"{"mcpServers": {"db": {"command": "./no"}}}"#,
            "cannot start `./no`",
        ),
        ("codex", codex, "\nkey = s3cret", "on line 2"),
        (
            "codex",
            codex,
            "mcp_servers.db = {command = 'x', args = 's3cret'}",
            "`args` has the wrong type",
        ),
        ("codex", codex, "mcp_servers.db = {command = 'x', enabled = false}", "switched off"),
        ("codex", codex, "mcp_servers.db.url = 's3cret'", "bad URL"),
        ("other", "f", "", "held by `other`"),
    ] {
        let said = project().with(file, text).replay(via, "db", "save").exits(3).says(why);
        assert!(!said.to_string().contains("s3cret"), "{said}");
    }
}
