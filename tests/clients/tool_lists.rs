//! Every tool that a real client offers its model is one that dryrun knows.

use agent_dryrun::Client;
use dryrun_engine::{Call, Intent};
use serde_json::json;

use super::model::Model;
use super::{codex, copilot, gemini, opencode, play};
use crate::namespace::isolated;
use crate::scratch::Scratch;

fn offered(client: Client, scratch: &Scratch, model: &Model) {
    let start =
        |arguments: &[&str]| _ = play(scratch, model, false, client.name(), arguments).exits(0);
    match client {
        Client::Claude => {
            start(&["-p", "MAIN", "--allowedTools", "Glob,Grep"]);
            start(&[
                "-p",
                "MAIN",
                "--permission-mode",
                "plan",
                "--permission-prompt-tool",
                "stdio",
            ]);
        }
        Client::Codex => {
            start(&["exec", "--skip-git-repo-check", "MAIN"]);
            start(&["exec", "--skip-git-repo-check", "-m", "another", "MAIN"]);
        }
        Client::Gemini => {
            gemini::set_up(scratch, json!({}));
            start(&gemini::ARGUMENTS);
            start(&["-p", "MAIN", "-m", "gemini-2.5-pro", "--approval-mode", "plan"]);
        }
        Client::Copilot => {
            start(&[&copilot::ARGUMENTS[..], &["--enable-memory", "--plan"]].concat());
            start(&[&copilot::ARGUMENTS[..], &["--model", "gpt-5.4"]].concat());
        }
        Client::OpenCode => {
            for name in ["scripted", "gpt-5"] {
                opencode::set_up(scratch, model, name, json!({}));
                start(&opencode::ARGUMENTS);
            }
        }
        _ => panic!("{client} has no test of its tools"),
    }
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn no_tool_is_unknown() {
    isolated(|| {
        let mut unknown = Vec::new();
        for client in Client::ALL {
            let scratch = Scratch::new().in_git();
            let model = codex::model(&scratch, Vec::new());
            offered(client, &scratch, &model);
            let mut tools = model.tools();
            assert!(tools.len() >= 10, "{client}: {tools:?}");
            // Codex's hook gets the first as `Bash`, and never gets the second.
            tools.retain(|it| {
                client != Client::Codex || !["exec_command", "write_stdin"].contains(&&**it)
            });
            let is_unknown = |tool: &String| {
                matches!(Call::new(client.protocol(), tool, json!({})).intent(), Intent::Unknown)
            };
            unknown.extend(
                tools.into_iter().filter(is_unknown).map(|tool| format!("{client}: {tool}")),
            );
        }
        assert_eq!(unknown, [""; 0]);
    });
}
