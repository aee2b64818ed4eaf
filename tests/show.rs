//! `show`, `plans`, `discard` and `demo`.

use serde_json::json;

use crate::scratch::Scratch;

fn with_a_plan() -> Scratch {
    let notebook = r#"{"cells": [{"cell_type": "code", "id": "aa", "source": "x = 1"}]}"#;
    let scratch =
        Scratch::new().with("a.txt", "1\n2\n3\n").with("old/x", "x").with("n.ipynb", notebook);
    scratch.edit("a.txt", "2", "two");
    scratch.hold(
        "NotebookEdit",
        json!({"notebook_path": "n.ipynb", "cell_id": "aa", "new_source": "x = 2"}),
    );
    scratch.hold("Bash", json!({"command": "rm -r old; mv a.txt b.txt; chmod +x b.txt; ln -s b.txt l", "description": "Tidy"}));
    scratch.write("bin", "\0");
    scratch.bash("python3 - <<E\nprint(1)\nE");
    scratch.hold("mcp__db__drop", json!({"table": "t"}));
    scratch
}

#[test]
fn text_and_stat() {
    let scratch = with_a_plan();
    insta::assert_snapshot!(
        ["show", "show --stat", "plans"].map(|it| scratch.run(it).to_string()).concat()
    );
}

#[test]
fn json_has_the_promised_fields() {
    let plan = with_a_plan().plan();
    assert_eq!(plan["digest"].as_str().unwrap().len(), 64);
    let action = &plan["actions"][2];
    assert_eq!(
        json!([action["id"], action["kind"], action["target"], action["reason"]]),
        json!([3, "delete", "old/x", "Tidy"])
    );
    assert_eq!(plan["actions"][0]["diff"], "@@ -1,3 +1,3 @@\n 1\n-2\n+two\n 3\n");
    assert_eq!(plan["actions"][9]["input"], json!({"table": "t"}));
}

#[test]
fn the_agents_text_stays_text() {
    let (scratch, hostile) = (Scratch::new(), "\x1b]0;x\x07\r\u{202e}\u{9b}\n   9 create  fake");
    scratch.write(hostile, hostile);
    scratch.hold(
        "Bash",
        json!({"command": format!("false '{hostile}' > $X"), "description": hostile}),
    );
    scratch.hold(&format!("mcp__s__{hostile}"), json!({ hostile: hostile }));
    let file = std::fs::read_to_string(scratch.plan_path()).unwrap();
    let commands = [
        "show",
        "show --stat",
        "show --json",
        "plans",
        "apply --yes",
        "log",
        "log --json",
        "undo --yes",
    ];
    for output in commands.map(|it| scratch.run(it).to_string()).into_iter().chain([file]) {
        assert!(!output.contains(['\x1b', '\x07', '\r', '\u{202e}', '\u{9b}']), "{output:?}");
        assert!(!output.lines().any(|line| line.starts_with("   9 create")), "{output}");
    }
}

#[test]
fn a_plan_is_named_by_path_or_by_the_start_of_its_id() {
    let scratch = with_a_plan();
    let (id, path) = (scratch.plan_id(), scratch.plan_path());
    scratch.run(&format!("show {}", id[..4].to_uppercase())).exits(0).says(&id);
    scratch.run(&format!("show {}", path.display())).exits(0).says(&id);
    scratch.run("show nothing").exits(1).says("Hint: `dryrun plans`");
    scratch.run("discard a.txt").exits(1).says("line 1");
    assert!(scratch.read("a.txt").is_some());
    scratch.run(&format!("discard {id}")).exits(0);
    assert_eq!(scratch.run("plans").exits(0).stdout, "");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = Scratch::new();
    scratch.write("f", &"line\n".repeat(100_000));
    let mut show = scratch.start("show");
    drop(show.stdout.take());
    assert_eq!(scratch.finish(show, b"").exits(0).stderr, "");
}

#[test]
fn the_demo_ends_with_commands_that_work() {
    let scratch = Scratch::new().with_variable("AGENT_DRY_RUN", "off");
    let top = scratch.top.clone();
    let scratch = scratch.with_variable("TMPDIR", top);
    let demo = scratch.run("demo").exits(0).says("1 to modify, 2 to delete, 1 to move").stdout;
    let [apply, undo] =
        *demo.lines().rev().take(2).collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>()
    else {
        panic!()
    };
    assert!(scratch.shell(&format!("{apply} --yes")).contains("Applied 6 actions"));
    assert!(scratch.shell(&format!("{undo} --yes")).contains("Took back 6 actions"));
}
