//! GitHub Copilot CLI, held and rehearsed, with every call approved.

use agent_dryrun::Client;
use serde_json::json;

use super::model::{Model, Step};
use super::rehearsal_of_others::{TEST, check_and_apply, project_and_work};
use super::{BROKEN_HOOKS, assert_results, hooked, memory_server, play};
use crate::namespace::isolated;
use crate::scratch::Scratch;

pub const ARGUMENTS: [&str; 3] = ["-p", "MAIN", "--allow-all"];

pub fn shell(id: &'static str, command: &str) -> Step {
    (id, "bash", json!({"command": command, "description": "Step"}))
}

pub fn create(id: &'static str, path: &str, text: &str) -> Step {
    (id, "create", json!({"path": path, "file_text": text}))
}

pub fn edit(id: &'static str, path: &str, old: &str, new: &str) -> Step {
    (id, "edit", json!({"path": path, "old_str": old, "new_str": new}))
}

fn task(id: &'static str, prompt: &str) -> Step {
    (
        id,
        "task",
        json!({"description": "Help", "prompt": prompt, "agent_type": "general-purpose", "name": id}),
    )
}

fn trusted() -> Scratch {
    let scratch = Scratch::new().with("a.txt", "one\n").in_git();
    scratch
        .put("../home/.copilot/config.json", json!({"trustedFolders": [scratch.root]}).to_string());
    scratch
}

fn work() -> Model {
    Model::start(vec![
        (
            "MAIN",
            vec![
                shell("read", "tr a-z A-Z < a.txt"),
                create("create", "b.txt", "v1\n"),
                edit("edit", "b.txt", "v1", "v2"),
                shell("append", "echo more >> a.txt"),
                ("stale", "view", json!({"path": "a.txt"})),
                task("child", "CHILD"),
            ],
        ),
        ("CHILD", vec![edit("sub", "b.txt", "v2", "v3"), task("grandchild", "DEEPER")]),
        ("DEEPER", vec![edit("deep", "b.txt", "v3", "v4")]),
    ])
}

/// It also runs a project's hook for Claude Code, so each call comes to one hook or to two.
#[test]
#[ignore = "needs the clients and user namespaces"]
fn its_writes_and_its_subagents_are_held_once_in_one_plan() {
    isolated(|| {
        for installs in [&["copilot"][..], &["copilot --user"], &["claude"], &["claude", "copilot"]]
        {
            let (scratch, model) = (trusted(), work());
            for install in installs {
                scratch.run(&format!("install {install}")).exits(0);
            }
            let before = scratch.snapshot();
            play(&scratch, &model, true, "copilot", &ARGUMENTS).exits(0);
            assert_eq!(scratch.snapshot(), before, "{installs:?}");
            assert_results(&model, &[("read", "ONE"), ("stale", "one")]);
            let writes = ["create", "edit", "append", "sub", "deep"];
            assert_results(&model, &writes.map(|id| (id, "Held and recorded")));
            assert!(
                model.heard("This session is a dry run") && model.heard("without the held changes")
            );
            assert_eq!(scratch.actions().len(), writes.len(), "{installs:?}");
            scratch.run("apply --yes").exits(0);
            assert_eq!(scratch.shell("cat a.txt b.txt"), "one\nmore\nv4\n");
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn nothing_gets_through_a_missing_or_crashing_hook() {
    isolated(|| {
        for hook in BROKEN_HOOKS {
            let scratch = trusted();
            scratch.put("../home/.copilot/hooks/a.json", hooked(Client::Copilot, hook).to_string());
            let model = Model::start(vec![(
                "MAIN",
                vec![create("create", "b", ""), shell("rm", "rm a.txt")],
            )]);
            let before = scratch.snapshot();
            play(&scratch, &model, true, "copilot", &ARGUMENTS).exits(0);
            assert_eq!(scratch.snapshot(), before, "{hook}");
            assert_results(&model, &[("create", "hook"), ("rm", "hook")]);
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn mcp_calls_are_sorted_and_applied_and_deny_rules_count() {
    isolated(|| {
        let scratch = trusted();
        let mut server = memory_server(&scratch);
        server["tools"] = json!(["*"]);
        scratch.put(
            "../home/.copilot/mcp-config.json",
            json!({"mcpServers": {"my-db": server}}).to_string(),
        );
        scratch.run("install copilot").exits(0);
        let entity = json!({"entities": [{"name": "New", "entityType": "t", "observations": []}]});
        let model = Model::start(vec![(
            "MAIN",
            vec![
                ("open", "my-db-open_nodes", json!({"names": []})),
                ("save", "my-db-create_entities", entity),
                ("drop", "my-db-delete_entities", json!({"entityNames": ["New"]})),
                shell("rm", "cd . && rm a.txt"),
                create("env", ".env", "A=1\n"),
            ],
        )]);
        let rules = [
            "--deny-tool",
            "shell(rm:*)",
            "--deny-tool=write(.env)",
            "--deny-tool",
            "my-db(delete_entities)",
        ];
        play(&scratch, &model, true, "copilot", &[&ARGUMENTS[..], &rules].concat()).exits(0);
        assert_results(
            &model,
            &[("open", "relations"), ("rm", "deni"), ("env", "deni"), ("drop", "deni")],
        );
        assert_eq!(scratch.actions(), ["tool my-db-create_entities"]);
        scratch.run("apply --yes").exits(0);
        assert!(scratch.read("memory.jsonl").unwrap().contains("New"));
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn the_doctor_sees_it_call_the_hook_or_says_why_not() {
    isolated(|| {
        let (scratch, model) = (trusted(), work());
        let doctor = || play(&scratch, &model, true, "dryrun", &["doctor", "copilot"]);
        scratch.run("install copilot").exits(0);
        doctor().exits(0).says("held and recorded").says("was started, and called the hook");
        scratch.put("../home/.copilot/settings.json", r#"{"disableAllHooks": true}"#);
        doctor().exits(1).says("disableAllHooks");
        scratch.put("../home/.copilot/settings.json", "{}");
        scratch.put("../home/.copilot/config.json", "{}");
        doctor().exits(1).says("until you trust this folder");
        assert!(!model.heard("Hello"));
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn it_really_works_in_a_rehearsal() {
    isolated(|| {
        let (scratch, mut steps) = project_and_work(shell);
        let scratch = scratch.on("overlay");
        steps.insert(0, create("write", "test.sh", TEST));
        steps.push(shell("state", "touch ~/.copilot/mark"));
        scratch.run("install copilot --user").exits(0);
        let (model, before) = (Model::start(vec![("MAIN", steps)]), scratch.snapshot());
        play(
            &scratch,
            &model,
            true,
            "dryrun",
            &[&["run", "--", "copilot"][..], &ARGUMENTS].concat(),
        )
        .exits(0);
        assert_eq!(scratch.snapshot(), before);
        assert_results(&model, &[("state", "Read-only")]);
        check_and_apply(&scratch, &model);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn plan_mode_and_denied_urls_keep_calls_out_of_the_plan() {
    isolated(|| {
        let scratch = trusted();
        scratch.run("install copilot").exits(0);
        let settings = "// Mine\r\n{\"deniedUrls\": [\"http://localhost:91\"]}";
        scratch.put("../home/.copilot/settings.json", settings);
        let run = |flags: &[&str], steps| {
            let model = Model::start(vec![("MAIN", steps)]);
            play(&scratch, &model, true, "copilot", &[&ARGUMENTS[..], flags].concat()).exits(0);
            model
        };
        let model = run(
            &["--plan"],
            vec![shell("think", "sleep 2"), create("early", "b", ""), shell("touch", "touch c")],
        );
        assert_results(&model, &[("early", "plan mode"), ("touch", "plan mode")]);
        let post = |id, port| shell(id, &format!("curl -X POST http://localhost:{port}/x"));
        let model = run(
            &["--deny-url", "http://localhost:9"],
            vec![post("no", 9), post("yes", 90), post("set", 91)],
        );
        assert_results(
            &model,
            &[("no", "denies"), ("yes", "Held and recorded"), ("set", "denies")],
        );
        assert_eq!(scratch.actions().len(), 1);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_server_starts_again_in_the_folder_that_the_client_was_started_in() {
    isolated(|| {
        for launcher in ["copilot", "dryrun run -- copilot"] {
            let scratch = trusted().with("sub/keep", "");
            let server = memory_server(&scratch)["args"][0]
                .as_str()
                .unwrap()
                .replace("memory", "filesystem");
            let servers = json!({"mcpServers": {"fs": {"command": "node", "args": [server, "."]}}});
            scratch.put("../home/.copilot/mcp-config.json", servers.to_string());
            scratch.run("install copilot").exits(0);
            let save = ("save", "fs-write_file", json!({"path": "f", "content": "x"}));
            let (model, script) =
                (Model::start(vec![("MAIN", vec![save])]), format!("cd sub && {launcher} \"$@\""));
            play(&scratch, &model, true, "bash", &[&["-c", &script, "-"][..], &ARGUMENTS].concat())
                .exits(0);
            scratch.run("apply --yes").exits(0);
            assert_eq!((scratch.read("sub/f"), scratch.read("f")), (Some("x".into()), None));
        }
    });
}
