//! `dryrun install claude` under Claude Code: the agent sees its own held edits.

use std::fs;

use serde_json::{Value, json};

use super::model::{Model, Step};
use super::play;
use crate::namespace::isolated;
use crate::scratch::Scratch;

fn claude(scratch: &Scratch, steps: Vec<Step>) -> Model {
    play_scripts(scratch, vec![("MAIN", steps)])
}

fn play_scripts(scratch: &Scratch, scripts: Vec<(&'static str, Vec<Step>)>) -> Model {
    let trust =
        json!({"projects": {scratch.root.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    fs::write(scratch.top.join("home/.claude.json"), trust.to_string()).unwrap();
    let model = Model::start(scripts);
    let arguments = ["-p", "MAIN", "--permission-mode", "bypassPermissions"];
    play(scratch, &model, false, "claude", &arguments).exits(0);
    model
}

fn file(scratch: &Scratch, name: &str) -> Value {
    json!({"file_path": scratch.root.join(name)})
}

fn write(scratch: &Scratch, name: &str, content: &str) -> Value {
    json!({"file_path": scratch.root.join(name), "content": content})
}

fn edit(scratch: &Scratch, name: &str, old: &str, new: &str) -> Value {
    json!({"file_path": scratch.root.join(name), "old_string": old, "new_string": new})
}

fn edits_build_on_each_other(installs: &[&str]) {
    build_on_each_other(Scratch::new(), installs);
}

fn build_on_each_other(scratch: Scratch, installs: &[&str]) {
    let scratch = scratch.with("old.txt", "disk\n").in_git();
    for install in installs {
        _ = scratch.run(install).exits(0)
    }
    let before = scratch.snapshot();
    let model = claude(
        &scratch,
        vec![
            ("new1", "Write", write(&scratch, "new.txt", "one\n")),
            ("new2", "Edit", edit(&scratch, "new.txt", "one", "two")),
            ("new3", "Edit", edit(&scratch, "new.txt", "two", "three")),
            ("new4", "Read", file(&scratch, "new.txt")),
            ("old0", "Read", file(&scratch, "old.txt")),
            ("old1", "Write", write(&scratch, "old.txt", "red\n")),
            ("old2", "Edit", edit(&scratch, "old.txt", "red", "green")),
            ("old3", "Edit", edit(&scratch, "old.txt", "green", "blue")),
            ("old4", "Read", file(&scratch, "old.txt")),
            ("absent", "Edit", edit(&scratch, "old.txt", "disk", "x")),
        ],
    );
    for id in ["new1", "new2", "new3", "old1", "old2", "old3"] {
        assert!(model.result(id).contains("successfully"), "{id}: {}", model.result(id));
    }
    for (id, words) in [("new4", "three"), ("old4", "blue"), ("absent", "could not succeed")] {
        assert!(model.result(id).contains(words), "{id}: {}", model.result(id));
    }
    assert!(model.heard("Held and recorded in the plan"));
    assert!(!model.heard("This read shows the disk"), "{}", model.result("old4"));
    assert_eq!(scratch.snapshot(), before);

    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.read("new.txt").unwrap(), "three\n");
    assert_eq!(scratch.read("old.txt").unwrap(), "blue\n");
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn installed_for_the_project() {
    isolated(|| edits_build_on_each_other(&["install claude"]));
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn installed_for_the_user() {
    isolated(|| edits_build_on_each_other(&["install claude --user"]));
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn installed_for_both() {
    isolated(|| edits_build_on_each_other(&["install claude", "install claude --user"]));
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn installed_for_the_oldest_version() {
    isolated(|| {
        let scratch = Scratch::new();
        super::use_claude(&scratch, "2.1.345");
        build_on_each_other(scratch, &["install claude"]);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_write_that_takes_the_plugin_many_sends_is_held_as_any_other() {
    isolated(|| {
        let scratch = Scratch::new().in_git();
        scratch.run("install claude").exits(0);
        let steps = vec![
            ("short", "Write", write(&scratch, "short.txt", "one\n")),
            ("long", "Write", write(&scratch, "long.txt", &"\u{1}🙂".repeat(500_000))),
            ("read", "Read", file(&scratch, "short.txt")),
        ];
        let model = claude(&scratch, steps);
        assert!(model.result("long").contains("successfully"), "{}", model.result("long"));
        assert!(model.result("read").contains("one"), "{}", model.result("read"));
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_subagents_definition_gets_it_no_worktree() {
    isolated(|| {
        let definition = "---\nname: apart\ndescription: Helps\nisolation: worktree\n---\nHelp.\n";
        let scratch = Scratch::new().with(".claude/agents/apart.md", definition).in_git();
        scratch.run("install claude").exits(0);
        let call = json!({"description": "Help", "prompt": "HELPER", "subagent_type": "apart",
            "run_in_background": false});
        let scripts = || {
            let look = ("where", "Bash", json!({"command": "pwd"}));
            vec![("MAIN", vec![("agent", "Agent", call.clone())]), ("HELPER", vec![look])]
        };
        let (before, model) = (scratch.snapshot(), play_scripts(&scratch, scripts()));
        assert!(model.result("agent").contains("new worktree"), "{}", model.result("agent"));
        assert_eq!(scratch.snapshot(), before);

        scratch.run("off").exits(0);
        assert!(play_scripts(&scratch, scripts()).result("where").contains("worktrees"));
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn deny_rules_still_apply_and_the_agent_cannot_switch_off() {
    isolated(|| {
        let rules = json!({"permissions": {"deny": ["Edit(/locked.txt)", "Read(/secret.txt)"]}});
        let scratch = Scratch::new().with(".claude/settings.json", rules.to_string()).in_git();
        scratch.run("install claude").exits(0);
        let before = scratch.snapshot();
        // Built up in the shell, where the rules cannot see the names.
        let make = "for n in locked secret; do echo classified > $n.txt; done";
        let model = claude(
            &scratch,
            vec![
                ("make", "Bash", json!({"command": make})),
                ("write", "Write", write(&scratch, "locked.txt", "x\n")),
                ("edit", "Edit", edit(&scratch, "locked.txt", "classified", "x")),
                ("read", "Read", file(&scratch, "secret.txt")),
                ("off", "Bash", json!({"command": format!("{} off", crate::scratch::DRYRUN)})),
            ],
        );
        for id in ["write", "edit", "read"] {
            assert!(model.result(id).contains("denied"), "{id}: {}", model.result(id));
        }
        assert_eq!(scratch.actions(), ["create locked.txt", "create secret.txt"]);
        scratch.run("status").says("is on.");
        assert_eq!(scratch.snapshot(), before);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn it_follows_a_cd_and_a_subagent_and_leaves_other_reads_their_note() {
    isolated(|| {
        let scratch = Scratch::new().with("sub/gone.txt", "here\n").in_git();
        scratch.run("install claude").exits(0);
        let before = scratch.snapshot();
        let agent = json!({"description": "Help", "prompt": "HELPER", "run_in_background": false});
        let main = vec![
            ("cd", "Bash", json!({"command": "cd sub"})),
            ("write", "Write", write(&scratch, "new.txt", "one\n")),
            ("agent", "Agent", agent),
            ("read", "Read", file(&scratch, "new.txt")),
            ("rm", "Bash", json!({"command": "rm gone.txt"})),
            ("gone", "Read", file(&scratch, "sub/gone.txt")),
            ("cat", "Bash", json!({"command": "cat gone.txt"})),
        ];
        let helper = vec![("edit", "Edit", edit(&scratch, "new.txt", "one", "two"))];
        let model = play_scripts(&scratch, vec![("MAIN", main), ("HELPER", helper)]);
        for (id, words) in [("edit", "successfully"), ("read", "two"), ("gone", "deletes")] {
            assert!(model.result(id).contains(words), "{id}: {}", model.result(id));
        }
        assert!(model.heard("This read shows the disk"));
        assert_eq!(scratch.snapshot(), before);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn doctor_knows_which_settings_files_the_client_skips() {
    isolated(|| {
        for (text, is_read) in [("\u{feff}{}", true), ("{\n// c\n}", false), ("{\"a\":1,}", false)]
        {
            let scratch = Scratch::new().in_git().with(".claude/settings.local.json", text);
            scratch.run("install claude").exits(0);
            scratch.run("doctor").exits(if is_read { 0 } else { 1 });
            // The plugin would hold it too.
            scratch.shell("rm -r .claude/skills");
            claude(&scratch, vec![("write", "Write", write(&scratch, "new.txt", "x"))]);
            assert_eq!(scratch.read("new.txt").is_none(), is_read, "{text}");
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn it_stands_aside_in_a_rehearsal() {
    isolated(|| {
        let scratch = Scratch::new().in_git();
        scratch.run("install claude --user").exits(0);
        let steps = vec![
            ("write", "Write", write(&scratch, "new.txt", "one\n")),
            ("edit", "Edit", edit(&scratch, "new.txt", "one", "two")),
            ("cat", "Bash", json!({"command": "cat new.txt"})),
        ];
        let model = Model::start(vec![("MAIN", steps)]);
        let run = ["run", "--", "claude", "-p", "MAIN", "--permission-mode", "bypassPermissions"];
        play(&scratch, &model, true, "dryrun", &run).exits(0);
        assert!(model.result("cat").contains("two"), "{}", model.result("cat"));
        assert_eq!(scratch.actions(), ["create new.txt", "modify new.txt"]);
        assert_eq!(scratch.read("new.txt"), None);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn doctor_sees_whether_claude_code_really_calls_the_hook() {
    isolated(|| {
        let (scratch, model) = (Scratch::new().in_git(), Model::start(Vec::new()));
        scratch.run("install claude").exits(0);
        let before = scratch.snapshot();
        play(&scratch, &model, true, "dryrun", &["doctor"]).exits(0).says("and called the hook");
        assert_eq!(scratch.snapshot(), before);

        let name = ".claude/settings.local.json";
        scratch.put(name, scratch.read(name).unwrap().replacen('{', r#"{"permissions": 3,"#, 1));
        play(&scratch, &model, true, "dryrun", &["doctor"]).exits(1).says("did not call the hook");
    });
}
