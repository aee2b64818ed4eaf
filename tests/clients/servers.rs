//! MCP servers that only Claude Code can reach: one behind OAuth, and one from a plugin.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::model::Model;
use super::rehearsal::rehearse;
use super::{assert_results, installed, memory_server, play};
use crate::namespace::isolated;
use crate::scratch::Scratch;

const CLAUDE: [&str; 4] = ["-p", "MAIN", "--permission-mode", "bypassPermissions"];

struct OAuthServer(Child);

impl OAuthServer {
    /// Also returns its URL. It notes its calls in `../calls`.
    fn start(scratch: &Scratch) -> (Self, String) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clients/oauth_server.mjs");
        let mut node = Command::new("node");
        node.arg(script).arg(installed(".")).arg(scratch.top.join("calls"));
        let mut child = node.stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        (Self(child), url)
    }
}

impl Drop for OAuthServer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_server_behind_oauth_is_sorted_by_its_hints_and_reached_with_the_clients_login() {
    isolated(|| {
        for is_held in [true, false] {
            let scratch = Scratch::new().in_git();
            let (_server, url) = OAuthServer::start(&scratch);
            let steps = ["peek", "get_ticket"]
                .map(|id| (id, &*format!("mcp__tickets__{id}").leak(), json!({})));
            let model = Model::start(vec![("MAIN", steps.into())]);
            let run =
                |program, arguments: &[&str]| play(&scratch, &model, true, program, arguments);
            run("claude", &["mcp", "add", "--transport", "http", "tickets", &url]).exits(0);
            // The person's browser follows the redirect back to the client.
            scratch.put("../home/browser", "#!/bin/sh\nexec curl -sSL \"$1\"\n");
            let login = "chmod +x ~/browser; BROWSER=~/browser script -qec 'claude mcp login tickets' /dev/null < <(sleep 3)";
            run("bash", &["-c", login]).exits(0);

            if is_held {
                scratch.run("install claude --user").exits(0);
                run("claude", &CLAUDE).exits(0);
            } else {
                rehearse(&scratch, &model, &[]).exits(0);
            }
            assert_results(
                &model,
                &[("peek", "peek was run"), ("get_ticket", "Held and recorded")],
            );
            assert_eq!(scratch.read("../calls").unwrap(), "peek\n");
            let no_model = Model::start(Vec::new());
            play(&scratch, &no_model, true, "dryrun", &["apply", "--yes"])
                .exits(0)
                .says("get_ticket was run");
            assert_eq!(scratch.read("../calls").unwrap(), "peek\nget_ticket\n");
            assert!(!no_model.heard(""));
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_plugins_server_is_reached_and_one_from_a_flag_is_taken_for_no_other() {
    isolated(|| {
        let scratch = Scratch::new().in_git();
        let (plugin, server) = ("../home/.claude/skills/notes", memory_server(&scratch));
        let set = |server: &serde_json::Value| {
            scratch.put(
                format!("{plugin}/.mcp.json"),
                json!({"mcpServers": {"db": server}}).to_string(),
            )
        };
        scratch.put(format!("{plugin}/.claude-plugin/plugin.json"), r#"{"name": "notes"}"#);
        set(&server);
        // The flag's server has the name of one in the settings.
        let with = |argument: &str| {
            let mut other = server.clone();
            other["args"].as_array_mut().unwrap().push(argument.into());
            other
        };
        let settings = json!({"mcpServers": {"db": with("--settings")}});
        scratch.put("../home/.claude.json", settings.to_string());
        let entity =
            |name| json!({"entities": [{"name": name, "entityType": "t", "observations": []}]});
        let model = Model::start(vec![(
            "MAIN",
            vec![
                ("open", "mcp__plugin_notes_db__open_nodes", json!({"names": []})),
                ("plugin", "mcp__plugin_notes_db__create_entities", entity("Plugin")),
                ("flag", "mcp__db__create_entities", entity("Flag")),
            ],
        )]);
        let run = |program, arguments: &[&str]| play(&scratch, &model, true, program, arguments);
        scratch.run("install claude --user").exits(0);
        let flag = json!({"mcpServers": {"db": with("--flag")}}).to_string();
        run("claude", &[&CLAUDE[..], &["--mcp-config", &flag]].concat()).exits(0);
        assert_results(&model, &[("open", "relations"), ("plugin", "Held"), ("flag", "Held")]);
        scratch.run("show --stat").says("Calls that apply cannot make: mcp__db__create_entities");

        set(&with("--moved"));
        let plan = scratch.plan_id();
        run("dryrun", &["apply", "--yes"]).exits(3).says("`plugin_notes_db` is not the one");
        set(&server);
        run("dryrun", &["apply", "--yes", &plan])
            .exits(3)
            .says("is not the one that it was held for");
        let saved = scratch.read("memory.jsonl").unwrap();
        assert!(saved.contains("Plugin") && !saved.contains("Flag"), "{saved}");
    });
}
