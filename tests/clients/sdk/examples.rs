//! Each SDK's example: the previews arrive, the files do not change, and the plan applies.

use serde_json::json;

use super::{Language, bash, build_examples, chained_edits, example, in_each, previews_and_plan};
use crate::clients::model::{Model, Step};
use crate::clients::own_hooks::with_own_hook;
use crate::clients::{assert_results, project};
use crate::scratch::Scratch;

in_each!([python = Python, node = Node, rust = Rust]:
    holds_writes, rehearses, works_beside_the_installed_hook,
    what_a_hook_in_the_settings_denies_is_not_rehearsed,
    a_read_that_a_hook_in_the_settings_makes_a_write_does_not_run);
in_each!([python = Python, node = Node]: what_a_hook_in_the_settings_denies_is_not_applied);
in_each!([rust = Rust]: the_plan_has_what_the_programs_own_hook_leaves);

const CHAIN: &str = r#"Write: Would create /new.txt (4 bytes, 1 line)
--- /dev/null
+++ b/new.txt
@@ -0,0 +1 @@
+one
Edit: Would edit /new.txt: replace "one" with "two"
--- a/new.txt
+++ b/new.txt
@@ -1 +1 @@
-one
+two
Edit: Would edit /new.txt: replace "two" with "three"
--- a/new.txt
+++ b/new.txt
@@ -1 +1 @@
-two
+three
"#;
const LISTED: &str =
    "mcp__memory__search_nodes: Would call mcp__memory__search_nodes with query: \"x\"\n";

/// Plays the chained edits and then `more`, and applies the plan. Returns the later previews.
fn play(language: Language, scratch: &Scratch, more: Vec<Step>, flags: &[&str]) -> (Model, String) {
    let script = match language {
        Language::Python => "examples/collect_previews.py",
        Language::Node => "examples/collect-previews.js",
        Language::Rust => "claude_agent_sdk",
    };
    let root =
        if flags.contains(&"--rehearse") { scratch.root_in_view() } else { scratch.root.clone() };
    let model = Model::start(vec![("MAIN", [chained_edits(&root), more].concat())]);
    let before = scratch.snapshot();
    let outcome = language.run(scratch, &model, script, &[&["MAIN"], flags].concat());
    let (previews, plan) = previews_and_plan(scratch, outcome);
    assert_eq!(scratch.snapshot(), before);
    assert_results(&model, &[("write", "success"), ("edit1", "success"), ("edit2", "success")]);
    let later = previews.strip_prefix(CHAIN).unwrap_or_else(|| panic!("{previews}")).into();

    let except = if previews.contains("mcp__") { "--except tool" } else { "" };
    scratch.run(&format!("apply {plan} --yes {except}")).exits(0);
    assert_eq!(scratch.read("new.txt").unwrap(), "three\n");
    (model, later)
}

fn holds_writes(language: Language) {
    let scratch = project();
    let steps = vec![
        ("read", "Read", json!({"file_path": scratch.root.join("new.txt")})),
        bash("rm", "rm a.txt"),
        bash("cat", "cat a.txt"),
        ("skill", "Skill", json!({"skill": "tidy"})),
        ("graph", "mcp__memory__read_graph", json!({})),
        ("listed", "mcp__memory__search_nodes", json!({"query": "x"})),
    ];
    let (model, previews) = play(language, &scratch, steps, &[]);

    let skill = match language {
        // Its SDK has no hook for the inline shell, which is switched off.
        Language::Rust => "",
        _ => "Bash: Would run `touch skill-ran`: `touch` creates or dates a file; 1 to create\n",
    };
    let removal = "Bash: Would run `rm a.txt`: `rm` deletes files; 1 to delete\n";
    assert_eq!(previews, [removal, skill, LISTED].concat());
    assert_results(&model, &[("read", "three"), ("cat", "one"), ("graph", "Remembered")]);
    assert!(model.heard("This session is a dry run") && model.heard("held changes to a.txt"));
    assert_eq!(scratch.read("a.txt"), None);
    let left =
        std::fs::read_dir(scratch.top.join("tmp")).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(left.filter(|name| name.to_string_lossy().starts_with("dryrun-")).count(), 0);
}

fn rehearses(language: Language) {
    let scratch = project().with(".gitignore", "/data\n").with("data/old", "x").in_git();
    let steps = vec![
        bash("sed", "sed -i s/one/1/ a.txt"),
        bash("cat", "cat new.txt"),
        bash("rm", "rm data/old"),
        ("listed", "mcp__memory__search_nodes", json!({"query": "x"})),
    ];
    let (model, previews) = play(language, &scratch, steps, &["--rehearse"]);

    let commands = "Bash: Would do what `sed -i s/one/1/ a.txt` did; 1 to modify\n\
        --- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+1\n\
        Bash: Would do what `rm data/old` did; 1 to delete\n";
    assert_eq!(previews, [commands, LISTED].concat());
    assert!(model.heard("This session is a rehearsal") && !model.heard("session is a dry run"));
    assert_results(&model, &[("cat", "three")]);
    assert_eq!((scratch.read("a.txt").unwrap(), scratch.read("data/old")), ("1\n".into(), None));
}

fn works_beside_the_installed_hook(language: Language) {
    let scratch = Scratch::new().in_git();
    scratch.run("install claude --user").exits(0);
    assert_eq!(play(language, &scratch, Vec::new(), &[]).1, "");
}

fn what_a_hook_in_the_settings_denies_is_not_applied(language: Language) {
    let scratch = with_own_hook("Bash");
    let steps = vec![bash("early", "touch forbidden"), bash("late", "touch forbidden-late")];
    let (model, _) = play(language, &scratch, steps, &[]);
    assert_results(&model, &[("early", "Not that"), ("late", "Not that")]);
    assert_eq!(scratch.shell("ls"), "new.txt\n");
}

fn a_read_that_a_hook_in_the_settings_makes_a_write_does_not_run(language: Language) {
    let scratch = with_own_hook("Bash");
    let (model, _) = play(language, &scratch, vec![bash("read", "echo draft")], &[]);
    assert_results(&model, &[("read", "rewritten")]);
}

fn what_a_hook_in_the_settings_denies_is_not_rehearsed(language: Language) {
    let scratch = with_own_hook("Bash");
    let steps = vec![bash("early", "git push forbidden"), bash("late", "git push forbidden-late")];
    let (model, previews) = play(language, &scratch, steps, &["--rehearse"]);
    assert_results(&model, &[("early", "Not that"), ("late", "Not that")]);
    assert_eq!(previews, "");
}

fn the_plan_has_what_the_programs_own_hook_leaves(language: Language) {
    for flags in [&["MAIN"][..], &["MAIN", "--rehearse"]] {
        let scratch = project();
        let steps =
            vec![bash("chmod", "chmod +x a.txt"), bash("rm", "rm a.txt"), bash("cat", "cat a.txt")];
        let (before, model) = (scratch.snapshot(), Model::start(vec![("MAIN", steps)]));
        let outcome = language.run(&scratch, &model, "own_hooks", flags);
        assert_eq!(previews_and_plan(&scratch, outcome).0, "Planned: \"cat a.txt >> seen\"\n");
        assert_results(&model, &[("chmod", "Modes stay"), ("rm", "a.txt")]);
        if !flags.contains(&"--rehearse") {
            assert_results(&model, &[("cat", "Held")]);
        }
        assert_eq!((scratch.snapshot(), scratch.actions()), (before, vec!["create seen".into()]));
    }
}

/// Runs an example whose model is in it, and applies the plan. Returns the previews.
fn play_alone(name: &str, scratch: &Scratch) -> String {
    build_examples();
    let (before, child) = (scratch.snapshot(), scratch.command(example(name)).spawn().unwrap());
    let (previews, plan) = previews_and_plan(scratch, scratch.finish(child, b""));
    assert_eq!(scratch.snapshot(), before);
    scratch.run(&format!("apply {plan} --yes")).exits(0);
    previews
}

#[test]
#[ignore = "builds Rig"]
fn a_rig_agent() {
    let scratch = Scratch::new().with("todo.txt", "milk\n");
    let previews = play_alone("rig_agent", &scratch);
    assert!(previews.starts_with("Write: Would overwrite /todo.txt"), "{previews}");
    assert!(previews.ends_with("-milk\n+nothing\n"), "{previews}");
    assert_eq!(scratch.read("todo.txt").unwrap(), "nothing\n");
}

#[test]
#[ignore = "builds the examples"]
fn a_hand_written_loop() {
    let scratch = Scratch::new().with("a.txt", "");
    let previews = play_alone("agent_loop", &scratch);
    assert_eq!(previews.matches(": Would ").count(), 2, "{previews}");
    assert_eq!(scratch.read("docs/INDEX.txt").unwrap(), "a.txt\n");
}
