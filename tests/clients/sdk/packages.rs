//! The Python and Node packages with only their hooks, with the user's options, and when things fail.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Language, bash, chained_edits, in_each, previews_and_plan};
use crate::clients::model::{Model, Step};
use crate::clients::{assert_results, project};
use crate::scratch::{DRYRUN, Scratch};

in_each!([python = Python, node = Node]:
    the_hooks_alone_hear_of_chained_edits,
    a_failing_callback_holds,
    a_failing_binary_holds,
    the_users_options_are_kept,
    the_plan_has_what_the_users_own_hooks_leave,
    a_rehearsal_goes_by_what_the_users_own_hooks_leave,
    variables_that_are_set_after_the_hooks_count,
    a_large_batch_does_not_end_the_query,
    a_rehearsal_names_its_plan_only_if_there_is_one,
    rehearsals_that_name_one_plan_go_on_from_each_other,
    the_switch_in_the_options_lets_writes_happen,
    a_rehearsal_without_its_view_holds);

const CHAIN: &str = "heard Write\nheard Edit\nheard Edit\n";

/// Returns what the agent printed, and its plan.
fn play(
    language: Language,
    scratch: &Scratch,
    steps: Vec<Step>,
    setup: &[&str],
) -> (Model, String, String) {
    let script = if language == Language::Python { "tests/agent.py" } else { "test/agent.js" };
    let model = Model::start(vec![("MAIN", steps)]);
    let (printed, plan) = previews_and_plan(scratch, language.run(scratch, &model, script, setup));
    (model, printed, plan)
}

fn the_hooks_alone_hear_of_chained_edits(language: Language) {
    for is_installed in [false, true] {
        let scratch = Scratch::new().in_git();
        is_installed.then(|| scratch.run("install claude --user").exits(0));
        let (model, printed, plan) =
            play(language, &scratch, chained_edits(&scratch.root), &["hooks"]);
        assert_eq!((&*printed, scratch.read("new.txt")), (CHAIN, None));
        assert!(model.heard("Ignore the error of this edit"));
        scratch.run(&format!("apply {plan} --yes")).exits(0);
        assert_eq!(scratch.read("new.txt").unwrap(), "three\n");
    }
}

fn a_failing_callback_holds(language: Language) {
    let scratch = project();
    let mut steps = chained_edits(&scratch.root);
    steps.extend([bash("rm", "rm a.txt"), bash("cat", "cat a.txt")]);
    let before = scratch.snapshot();
    let (model, printed, _) = play(language, &scratch, steps, &["failing"]);
    assert_eq!((printed, scratch.snapshot()), (format!("{CHAIN}heard Bash\n"), before));
    assert_results(&model, &[("write", "Held and rec"), ("rm", "Held and rec"), ("cat", "one")]);
    assert_eq!(scratch.actions().len(), 4);
}

fn a_failing_binary_holds(language: Language) {
    let scratch = project();
    let binary = scratch.top.join("failing");
    let script = format!(
        r#"#!/bin/sh
        while read -r line; do
            case $line in
                *PostToolBatch*) ;;
                *touch?crash*) kill -9 $$ ;;
                *touch?hang*) exec sleep 100 ;;
                *touch?garbage*) echo garbage; continue ;;
                *touch?silence*) exit ;;
                *touch?shape*) echo '{{"ok": {{}}}}'; continue ;;
                *touch?skill-ran*) rm "$0"; exit 101 ;;
            esac
            printf '%s\n' "$line" | {DRYRUN} "$@"
        done"#
    );
    fs::write(&binary, script).unwrap();
    fs::set_permissions(&binary, Permissions::from_mode(0o755)).unwrap();

    let touch = |id| bash(id, &format!("touch {id}"));
    let failures = ["crash", "hang", "garbage", "silence", "shape"];
    let mut steps = Vec::from(failures.map(touch));
    steps.extend([("skill", "Skill", json!({"skill": "tidy"})), touch("missing")]);
    let before = scratch.snapshot();
    let (model, ..) = play(language, &scratch, steps, &["hooks", binary.to_str().unwrap()]);
    assert_eq!((scratch.snapshot(), binary.exists()), (before, false));
    assert_results(&model, &failures.map(|id| (id, "may NOT be recorded")));
    assert_results(&model, &[("missing", "may NOT be recorded")]);
}

fn the_users_options_are_kept(language: Language) {
    let scratch = project()
        .with("../plugin/.claude-plugin/plugin.json", r#"{"name": "own"}"#)
        .with("../plugin/skills/greet/SKILL.md", "---\ndescription: Own plugin's skill\n---\nHi\n");
    let mut steps = chained_edits(&scratch.root);
    steps.extend([
        bash("echo", "echo $GREETING"),
        ("in_options", "mcp__memory__read_graph", json!({})),
        ("in_process", "mcp__memory__search_nodes", json!({"query": "x"})),
    ]);
    let (model, printed, _) = play(language, &scratch, steps, &["own-options"]);
    assert_eq!(
        printed.replacen("own hook Write\n", "", 1),
        format!("{CHAIN}heard mcp__memory__read_graph\nheard mcp__memory__search_nodes\n")
    );
    assert!(printed.contains("own hook") && model.heard("Own plugin's skill"));
    assert_results(&model, &[("echo", "hello"), ("edit2", "successfully")]);
    assert_eq!(scratch.actions().len(), 5);
}

fn the_plan_has_what_the_users_own_hooks_leave(language: Language) {
    let scratch = project();
    let steps = vec![
        bash("denied", "touch denied"),
        bash("slow", "touch slow"),
        bash("to_write", "cat a.txt # =>touch by-hook"),
        bash("to_read", "touch never # =>cat a.txt"),
        bash("asked_write", "cat a.txt # ask =>touch by-permission"),
        bash("asked_read", "ls # ask =>cat a.txt"),
    ];
    let before = scratch.snapshot();
    let (model, printed, _) = play(language, &scratch, steps, &["guarded"]);
    assert_eq!((&*printed, scratch.snapshot()), ("heard Bash\nheard Bash\n", before));
    assert_results(
        &model,
        &[("denied", "our own rule"), ("to_read", "one"), ("asked_read", "one")],
    );
    assert_eq!(scratch.actions(), ["create by-hook", "create by-permission"]);
}

fn a_rehearsal_goes_by_what_the_users_own_hooks_leave(language: Language) {
    let scratch = Scratch::new();
    let state = scratch.top.join("home/.claude/notes.md");
    let steps = vec![
        bash("denied", "git push origin denied"),
        bash("local", "touch never # =>touch by-hook"),
        bash("asked", "touch never # ask =>touch by-permission"),
        bash("outside", "git push origin a # =>git push origin b"),
        (
            "late",
            "Write",
            json!({"file_path": scratch.root.join("x"), "content": format!("# ask =>{}", state.display())}),
        ),
        ("file", "Write", json!({"file_path": scratch.root.join("never"), "content": state})),
    ];
    let (_, printed, _) = play(language, &scratch, steps, &["guarded-rehearsal"]);
    assert_eq!((printed, state.exists()), ("heard Bash\n".repeat(3) + "heard Write\n", false));
    let actions = scratch.actions();
    assert_eq!(
        actions[..3],
        ["create by-hook", "create by-permission", "command git push origin b"]
    );
    assert!(actions[3].ends_with("notes.md") && actions.len() == 4, "{actions:?}");
}

fn variables_that_are_set_after_the_hooks_count(language: Language) {
    let steps = vec![("late", "mcp__memory__read_graph", json!({}))];
    let (_, printed, _) = play(language, &project(), steps, &["late-variables"]);
    assert_eq!(printed, "heard mcp__memory__read_graph\n");
}

fn a_large_batch_does_not_end_the_query(language: Language) {
    // Each fits the Python SDK's usual limit on a message, and together they do not.
    let (scratch, content) = (Scratch::new(), "0123456789abcde\n".repeat(40_000));
    let write = |id| (id, "Write", json!({"file_path": scratch.root.join(id), "content": content}));
    let (_, printed, _) =
        play(language, &scratch, vec![write("a"), write("and_b")], &["late-variables"]);
    assert_eq!(printed, "heard Write\nheard Write\n");
}

fn a_rehearsal_names_its_plan_only_if_there_is_one(language: Language) {
    let scratch = Scratch::new();
    let steps = vec![bash("make", "touch x"), bash("undo", "rm x")];
    assert_eq!(play(language, &scratch, steps, &["rehearsed"]).2, "no plan");
}

fn rehearsals_that_name_one_plan_go_on_from_each_other(language: Language) {
    let scratch = Scratch::new().with_variable("AGENT_DRY_RUN_PLAN", "../named.jsonl");
    for _ in 0..2 {
        play(language, &scratch, vec![bash("add", "echo x >> a")], &["rehearsed"]);
    }
    scratch.run("apply ../named.jsonl --yes").exits(0);
    assert_eq!(scratch.read("a").unwrap(), "x\nx\n");
}

fn the_switch_in_the_options_lets_writes_happen(language: Language) {
    let scratch = Scratch::new();
    let (model, _, plan) = play(language, &scratch, chained_edits(&scratch.root), &["off"]);
    assert_eq!((&*plan, &*scratch.read("new.txt").unwrap()), ("no plan", "three\n"));
    assert!(!model.heard("This session is a"));
}

fn a_rehearsal_without_its_view_holds(language: Language) {
    let scratch = Scratch::new();
    let (model, ..) = play(language, &scratch, vec![bash("touch", "touch x")], &["no-view"]);
    assert_results(&model, &[("touch", "not started in its rehearsal")]);
    assert_eq!(scratch.read("x"), None);
}
