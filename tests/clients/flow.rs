//! Flows under the real clients, and the same flows against answers.

use std::fs;

use serde_json::{Value, json};

use super::model::{Model, Step};
use super::{codex, gemini, play, readme_settings};
use crate::flow::{FIXTURES, as_file, essence, facts};
use crate::namespace::isolated;
use crate::scratch::{Outcome, Scratch};

const CHECK: &str = r#"for link in $(sed 's/.*(\(.*\)).*/\1/' README.md); do
    test -e $link || { echo "README.md: $link is missing"; exit 1; }
done"#;

fn run(scratch: &Scratch, model: &Model, flags: &[&str]) -> Outcome {
    play(
        scratch,
        model,
        true,
        "dryrun",
        &[&["flow", "run", "../flow.toml", "--json"], flags].concat(),
    )
}

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap()
}

fn bash(id: &'static str, command: &str) -> Step {
    (id, "Bash", json!({ "command": command }))
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn the_example_gives_the_same_journal_for_real_and_against_answers() {
    isolated(|| {
        for mode in ["rehearse", "hold"] {
            let scratch = Scratch::new()
                .with("README.md", "Read the [guide](guide.md).\n")
                .with("guide.md", "# Guide\n")
                .with("docs/faq.md", "# Questions\n")
                .with("notes.txt", "Ideas for later\n")
                .with("old.log", "started\n")
                .with("check-links.sh", CHECK)
                .in_git();
            // A hook that the user has installed must not get in the way.
            scratch.put("../home/.claude/settings.json", readme_settings().to_string());
            scratch.put(
                "../flow.toml",
                fixture("tidy.flow.toml").replace("agent =", &format!("mode = '{mode}'\nagent =")),
            );
            let root = if mode == "hold" { scratch.root.clone() } else { scratch.root_in_view() };
            let readme = root.join("README.md");
            let edit = json!({"file_path": readme, "old_string": "(guide.md)", "new_string": "(docs/guide.md)"});
            let model = Model::start(vec![
                (
                    "FIRST",
                    vec![
                        bash("ls", "ls"),
                        bash("mv", "mv guide.md docs/"),
                        bash("rm", "rm notes.txt *.log"),
                    ],
                ),
                (
                    "guide.md is missing",
                    vec![("read", "Read", json!({"file_path": readme})), ("edit", "Edit", edit)],
                ),
            ]);
            let before = scratch.snapshot();
            run(&scratch, &model, &["--input", "FIRST"]).exits(3);
            assert_eq!(scratch.snapshot(), before);
            scratch.run("review --reject notes.txt --accept-rest").exits(0);
            let real = run(&scratch, &model, &["--from", "last"]).exits(0).json();
            assert_eq!(
                scratch.shell("git show --name-status --format=%s; git status --short"),
                "Tidy up\n\nM\tREADME.md\nR100\tguide.md\tdocs/guide.md\nD\told.log\n"
            );
            let usage = &real["end"]["usage"];
            assert_eq!((&usage["input_tokens"], &usage["output_tokens"]), (&7.into(), &7.into()));
            assert!(
                usage["cost_usd"].as_f64().unwrap() > 0.0 && usage["model"].is_string(),
                "{usage}"
            );

            assert_eq!(essence(&scripted(&scratch)), essence(&real["journal"]), "{mode}");
            scratch.save_and_replay();
        }
    });
}

/// The example's answers in the words of Claude Code and its model, with the same wait for a review.
fn scripted(scratch: &Scratch) -> Value {
    let readme = format!("file_path = {:?}", scratch.root.join("README.md"));
    let read = format!("[[step.tidy.calls]]\ntool = 'Read'\ninput.{readme}\n[[step.tidy.calls]]");
    let answers = format!("project = {:?}\n{}", scratch.root, fixture("tidy.answers.toml"))
        .replace("I moved the guide to docs, and removed the clutter.", "done")
        .replace("I mended the link.", "done")
        .replace("[[step.tidy.calls]]", &read)
        .replace("file_path = \"README.md\"", &format!("{readme}, replace_all = false"));
    scratch.put("../decided.toml", &answers);
    scratch
        .put("../nobody.toml", answers.replace("reject = [\"notes.txt\"]\nrest = \"accept\"", ""));
    let waiting = scratch.run("flow test ../flow.toml ../nobody.toml --json --input FIRST").json();
    scratch.put("../journal", as_file(&waiting["journal"]));
    scratch.run("flow test ../flow.toml ../decided.toml --json --from ../journal").exits(0).json()["journal"].take()
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_rehearsal_with_commands_a_commit_and_a_push_is_saved_with_what_they_changed() {
    isolated(|| {
        let scratch = super::rehearsal::with_a_remote();
        let agent = "['claude', '-p', 'MAIN', '--permission-mode', 'bypassPermissions', '--output-format', 'stream-json', '--verbose']";
        scratch.flow(&[
            &format!("id = 'work', agent = {agent}"),
            "id = 'commit', commit = 'Nothing is left'",
        ]);
        let calls = vec![
            bash("sed", "sed -i s/41/42/ src/lib.sh && touch scratch"),
            bash("test", "bash src/lib.sh; rm scratch"),
            bash("mv", "git mv src lib"),
            bash("commit", "git commit -qam Answer"),
            bash("push", "git push -q origin main"),
        ];
        let run = run(&scratch, &Model::start(vec![("MAIN", calls)]), &[]).exits(0).json();
        assert_eq!(
            scratch.shell("git log --format=%s; git -C ../remote show main:lib/lib.sh"),
            "Answer\nfirst\nanswer=42\n"
        );
        assert_eq!(
            (&run["end"]["usage"]["output_tokens"], facts(&run, "committed").len()),
            (&6.into(), 0)
        );
        assert!(scratch.save_and_replay().contains("answer=42"));
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn two_claude_codes_do_their_chores_side_by_side() {
    isolated(|| {
        let test = r#"{"scripts": {"test": "grep -q 'pad 2' README.md || { echo README.md names another version; exit 1; }"}}"#;
        let scratch = Scratch::new()
            .with("README.md", "See [the guide](gide.md).\n\nIt needs pad 1.\n")
            .with("package.json", test)
            .in_git();
        let flow = fixture("chores.flow.toml")
            .replace("\"-p\",", "\"--output-format\", \"json\", \"-p\",");
        scratch.put("../flow.toml", flow + "[[step]]\nid = 'commit'\ncommit = 'Chores'");
        let model = Model::start(vec![
            (
                "README.md names another version",
                vec![bash("mend", "sed -i 's/pad 1/pad 2/' README.md")],
            ),
            ("Mend the links", vec![bash("link", "sed -i s/gide/guide/ README.md")]),
            ("Update the dependencies", vec![bash("lock", "echo 2 > pad.lock")]),
        ]);
        let run = run(&scratch, &model, &[]).exits(0).json();
        assert_eq!(
            scratch.shell("git show HEAD:README.md HEAD:pad.lock; git status --short"),
            "See [the guide](guide.md).\n\nIt needs pad 2.\n2\n"
        );
        // Three turns, each with a call and an answer.
        assert_eq!(run["end"]["usage"]["output_tokens"], 6);
        scratch.save_and_replay();
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_held_claude_code_whose_hooks_are_off_gets_no_turn() {
    isolated(|| {
        let scratch = Scratch::new().with_variable("CLAUDE_CODE_SIMPLE", "1");
        let agent = ["claude", "-p", "MAIN", "--permission-mode", "bypassPermissions"];
        scratch.flow(&[&format!("id = 'work', agent = {agent:?}, mode = 'hold'")]);
        let model = Model::start(vec![("MAIN", vec![bash("touch", "touch real")])]);
        run(&scratch, &model, &[]).exits(1).says("does not call hooks here");
        assert!(!model.heard("MAIN") && scratch.snapshot().is_empty());
    });
}

/// Runs one turn that writes a file, and returns how it went.
#[track_caller]
fn one_turn(scratch: &Scratch, model: &Model, mode: &str, agent: &[&str]) -> Value {
    scratch.flow(&[
        &format!("id = 'work', agent = {agent:?}, mode = '{mode}'"),
        "id = 'test', check = 'grep new b'",
    ]);
    let run = run(scratch, model, &["--input", "From stdin"]).exits(0).json();
    assert!(model.heard("From stdin") && scratch.read("b").is_none());
    assert_eq!(scratch.actions(), ["create b"]);
    scratch.save_and_replay();
    facts(&run, "step")[0].clone()
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn codex_takes_a_turn_and_reports_its_tokens() {
    isolated(|| {
        for mode in ["rehearse", "hold"] {
            let scratch = Scratch::new().on("overlay").with("a", "").in_git();
            let model = codex::model(&scratch, vec![codex::patch("add", "*** Add File: b\n+new")]);
            let turn = one_turn(&scratch, &model, mode, &["codex", "exec", "--json", "MAIN"]);
            let usage = &turn["usage"];
            assert_eq!(
                json!([turn["output"], usage["input_tokens"], usage["output_tokens"]]),
                json!(["done", 2, 2])
            );
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn gemini_takes_a_turn_and_reports_its_tokens() {
    isolated(|| {
        for (mode, format) in [("rehearse", "json"), ("hold", "stream-json")] {
            let scratch = Scratch::new().with("a", "").in_git();
            gemini::set_up(&scratch, json!({}));
            let model = Model::start(vec![("MAIN", vec![gemini::write("add", "b", "new\n")])]);
            let agent = [&["gemini", "--output-format", format], &gemini::ARGUMENTS[..]].concat();
            let turn = one_turn(&scratch, &model, mode, &agent);
            let usage = &turn["usage"];
            assert_eq!(
                json!([
                    turn["output"],
                    usage["input_tokens"],
                    usage["output_tokens"],
                    usage["model"]
                ]),
                json!(["done", 2, 2, "gemini-2.5-pro"])
            );
        }
    });
}
