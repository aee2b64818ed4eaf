//! OpenCode, held and rehearsed.

use agent_dryrun::Client;
use dryrun_clients::host::HookForm;
use serde_json::{Value, json};

use super::model::{Model, Step};
use super::rehearsal_of_others::{TEST, check_and_apply, project_and_work};
use super::{BROKEN_HOOKS, assert_results, memory_server, play};
use crate::namespace::isolated;
use crate::scratch::Scratch;

pub const ARGUMENTS: [&str; 2] = ["run", "MAIN"];

/// Gives it `settings`, with `model` as its own. One whose name has `gpt-` gets `apply_patch`.
pub fn set_up(scratch: &Scratch, model: &Model, name: &str, mut settings: Value) {
    let options = json!({"baseURL": format!("{}/v1", model.url), "apiKey": "dummy"});
    settings["provider"] = json!({"anthropic": {"options": options, "models": {name: {}}}});
    (settings["model"], settings["autoupdate"]) =
        (format!("anthropic/{name}").into(), false.into());
    scratch.put("../home/.config/opencode/opencode.json", settings.to_string());
}

pub fn shell(id: &'static str, command: &str) -> Step {
    (id, "bash", json!({"command": command}))
}

pub fn write(id: &'static str, path: &str, text: &str) -> Step {
    (id, "write", json!({"filePath": path, "content": text}))
}

pub fn edit(id: &'static str, path: &str, old: &str, new: &str) -> Step {
    (id, "edit", json!({"filePath": path, "oldString": old, "newString": new}))
}

fn opencode(scratch: &Scratch, model: &Model, settings: Value, flags: &[&str]) {
    set_up(scratch, model, "scripted", settings);
    play(scratch, model, true, "opencode", &[&ARGUMENTS[..], flags].concat()).exits(0);
}

fn project() -> Scratch {
    Scratch::new().with("a.txt", "one\n").with("sub/keep", "").in_git()
}

/// What git shows of the project. OpenCode itself writes in `.git` and `.opencode`.
fn status(scratch: &Scratch) -> String {
    scratch.shell("git status --short --untracked-files -- . ':!.opencode'")
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn its_writes_and_its_subagents_are_held_once_in_one_plan() {
    isolated(|| {
        for installs in [&["opencode"][..], &["opencode --user"], &["opencode", "opencode --user"]]
        {
            let task =
                json!({"description": "Help", "prompt": "CHILD", "subagent_type": "general"});
            let main = vec![
                shell("read", "tr a-z A-Z < a.txt"),
                write("write", "docs/b.txt", "v1\n"),
                edit("edit", "docs/b.txt", "v1", "v2"),
                ("append", "bash", json!({"command": "echo more >> ../a.txt", "workdir": "sub"})),
                ("stale", "read", json!({"filePath": "a.txt"})),
                ("new", "read", json!({"filePath": "docs/b.txt"})),
                ("task", "task", task),
            ];
            let model = Model::start(vec![
                ("MAIN", main),
                ("CHILD", vec![edit("sub", "docs/b.txt", "v2", "v3")]),
            ]);
            let scratch = project();
            for install in installs {
                scratch.run(&format!("install {install}")).exits(0);
            }
            opencode(&scratch, &model, json!({}), &[]);
            assert_eq!(status(&scratch), "");
            assert_results(
                &model,
                &[("read", "ONE"), ("stale", "without the held changes"), ("new", "held changes")],
            );
            assert_results(
                &model,
                &["write", "edit", "append", "sub"].map(|id| (id, "Held and recorded")),
            );
            assert!(model.heard("This session is a dry run"));
            scratch.run("apply --yes").exits(0);
            assert_eq!(scratch.shell("cat a.txt docs/b.txt"), "one\nmore\nv3\n");
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn nothing_gets_through_a_missing_crashing_or_babbling_hook() {
    isolated(|| {
        for hook in BROKEN_HOOKS.into_iter().chain(["echo nonsense"]) {
            let HookForm::Module(plugin) = Client::OpenCode.host().hook_form(hook, false) else {
                panic!()
            };
            let scratch = project().with("../home/.config/opencode/plugins/dryrun.js", plugin);
            let model = Model::start(vec![(
                "MAIN",
                vec![write("write", "b", ""), shell("rm", "rm a.txt")],
            )]);
            opencode(&scratch, &model, json!({}), &[]);
            assert_eq!(status(&scratch), "", "{hook}");
            assert_results(&model, &["write", "rm"].map(|id| (id, "dryrun held this call")));
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn mcp_calls_are_sorted_and_applied_and_deny_rules_count() {
    isolated(|| {
        let scratch = project();
        let server = memory_server(&scratch);
        let server = json!({"type": "local", "command": ["node", server["args"][0]], "environment": server["env"]});
        let rules = json!({"bash": {"rm *": "deny", "rm *.tmp": "allow"}, "edit": {"sub/*": "deny"}, "external_directory": "deny"});
        scratch.run("install opencode").exits(0);
        let entity = json!({"entities": [{"name": "New", "entityType": "t", "observations": []}]});
        let model = Model::start(vec![(
            "MAIN",
            vec![
                ("open", "my_db_open_nodes", json!({"names": []})),
                ("save", "my_db_create_entities", entity),
                shell("rm", "cd . && rm a.txt"),
                write("locked", "sub/keep", "x"),
                shell("outside", "touch ../outside"),
                write("plan", ".opencode/plans/p.md", "PLAN"),
                write("tmp", "a.tmp", "x"),
                shell("allowed", "rm a.tmp"),
            ],
        )]);
        opencode(&scratch, &model, json!({"mcp": {"my_db": server}, "permission": rules}), &[]);
        assert_results(
            &model,
            &[("open", "relations"), ("rm", "denies"), ("locked", "denies"), ("outside", "denies")],
        );
        assert_eq!(scratch.read(".opencode/plans/p.md").unwrap(), "PLAN");
        assert_eq!(
            scratch.actions(),
            ["tool my_db_create_entities", "create a.tmp", "delete a.tmp"]
        );
        scratch.run("apply --yes").exits(0);
        assert!(scratch.read("memory.jsonl").unwrap().contains("New"));

        // Its plan agent may edit nothing.
        let model = Model::start(vec![("MAIN", vec![edit("edit", "a.txt", "one", "two")])]);
        opencode(&scratch, &model, json!({}), &["--agent", "plan"]);
        assert_results(&model, &[("edit", "denies")]);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn the_doctor_sees_it_call_the_hook_or_says_why_not() {
    isolated(|| {
        let model = Model::start(Vec::new());
        let doctor = |scratch: &Scratch| {
            scratch.run("install opencode").exits(0);
            play(scratch, &model, true, "dryrun", &["doctor", "opencode"])
        };
        doctor(&project())
            .exits(0)
            .says("held and recorded")
            .says("was started, and called the hook");
        doctor(&project().with_variable("OPENCODE_PURE", "1"))
            .exits(1)
            .says("switches plugins off");
        let scratch = project().with_variable("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
        doctor(&scratch).exits(1).says("did not call the hook");
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn it_really_works_in_a_rehearsal_whatever_shell_its_settings_name() {
    isolated(|| {
        let (scratch, mut steps) = project_and_work(shell);
        steps.insert(0, write("write", "test.sh", TEST));
        steps.push(shell("state", "touch ~/.local/share/opencode/mark"));
        scratch.run("install opencode --user").exits(0);
        let (model, before) = (Model::start(vec![("MAIN", steps)]), scratch.snapshot());
        set_up(
            &scratch,
            &model,
            "scripted",
            json!({"shell": "/bin/sh", "permission": {"external_directory": "allow"}}),
        );
        let run = |flags: &[&str]| {
            play(
                &scratch,
                &model,
                true,
                "dryrun",
                &[&["run", "--", "opencode"], &ARGUMENTS[..], flags].concat(),
            )
        };
        run(&["--pure"]).exits(1).says("was not started");
        run(&[]).exits(0);
        assert_eq!(scratch.snapshot(), before);
        assert_results(&model, &[("state", scratch.refusal())]);
        check_and_apply(&scratch, &model);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_custom_commands_inline_shell_is_judged() {
    isolated(|| {
        let template = "$ARGUMENTS !`tr a-z A-Z < a.txt` and !`rm $2`";
        let scratch = project().with(".opencode/commands/tidy.md", template);
        scratch.run("install opencode").exits(0);
        let model = Model::start(vec![("MAIN", Vec::new())]);
        opencode(&scratch, &model, json!({}), &["a.txt", "--command", "tidy"]);
        assert_eq!((status(&scratch), scratch.actions()), ("".into(), vec!["delete a.txt".into()]));
        assert!(model.heard("ONE") && model.heard("Held and recorded"));
    });
}
