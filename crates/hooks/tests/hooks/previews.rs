//! What previews say.

use agent_dryrun::{format_preview, is_write_tool};
use serde_json::{Value, json};

use crate::Project;

const NOTEBOOK: &str = r#"{"cells": [{"cell_type": "code", "id": "aa", "source": ["x = 1\n", "x"],
    "outputs": [{"text": "1"}]}], "nbformat": 4, "nbformat_minor": 5}"#;

#[track_caller]
fn check(tool: &str, input: Value, summary: &str, diff: Option<&str>) {
    let project = Project::new().with("a.txt", "one\n").with("n.ipynb", NOTEBOOK);
    std::os::unix::fs::symlink(".", project.root.join("here")).unwrap();
    let preview = project.builder().build().preview(&project.call(tool, input));
    assert_eq!(preview.to_string().replace(project.root.to_str().unwrap(), "/p"), summary);
    assert_eq!(preview.diff().as_deref(), diff);
}

#[test]
fn write() {
    check(
        "Write",
        json!({"file_path": "here/new/../b.txt", "content": "é\nb"}),
        "Would create /p/b.txt (4 bytes, 2 lines)",
        Some("--- /dev/null\n+++ b/b.txt\n@@ -0,0 +1,2 @@\n+é\n+b\n\\ No newline at end of file\n"),
    );
    check(
        "Write",
        json!({"file_path": "a.txt", "content": "\x1b[2J\n"}),
        "Would overwrite /p/a.txt (5 bytes, 1 line)",
        Some("--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+\\u{1b}[2J\n"),
    );
}

#[test]
fn edit() {
    let edit = |path| json!({"file_path": path, "old_string": "one\n", "new_string": "two\n"});
    let diff = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two\n";
    check(
        "Edit",
        edit("a.txt"),
        r#"Would edit /p/a.txt: replace "one\n" with "two\n""#,
        Some(diff),
    );
    check("Edit", edit("gone"), r#"Would edit /p/gone: replace "one\n" with "two\n""#, None);
}

#[test]
fn notebook_edit() {
    check(
        "NotebookEdit",
        json!({"notebook_path": "n.ipynb", "cell_id": "aa", "new_source": "x = 2\nx"}),
        "Would replace cell aa of /p/n.ipynb",
        Some(
            "--- a/n.ipynb\n+++ b/n.ipynb\n@@ -1,3 +1,3 @@\n # %% [code] aa\n-x = 1\n+x = 2\n x\n",
        ),
    );
}

#[test]
fn bash_and_others() {
    check(
        "Bash",
        json!({"command": "rm a.txt", "description": "Clean up"}),
        "Would run `rm a.txt` (Clean up): `rm` deletes files; 1 to delete",
        None,
    );
    check(
        "mcp__db__drop",
        json!({"table": "t"}),
        r#"Would call mcp__db__drop with table: "t""#,
        None,
    );
}

#[test]
fn a_summary_is_one_short_line_whatever_the_input() {
    for piece in ["é", "🦀", "\n", "\u{202e}"] {
        let long = piece.repeat(5000);
        for (tool, input) in [
            ("Bash", json!({"command": format!("rm {long}"), "description": long})),
            ("Edit", json!({"file_path": long, "old_string": long, "new_string": ""})),
            (&long, json!({"text": long})),
        ] {
            let summary = format_preview(tool, &input).to_string();
            assert!(summary.starts_with("Would ") && summary.chars().count() <= 600, "{summary}");
            assert!(!summary.contains(['\n', '\u{202e}']));
        }
    }
}

#[test]
fn which_tools_are_writes() {
    let held = "Write Edit MultiEdit NotebookEdit Bash Monitor PowerShell EnterWorktree Workflow Skill \
        SomethingNew read mcp__db__delete_record mcp__db__query";
    let run = "Read Glob Grep WebFetch WebSearch TodoWrite TaskCreate Agent CronCreate mcp__db__list_tables";
    held.split(' ').for_each(|tool| assert!(is_write_tool(tool, &json!({})), "{tool}"));
    run.split(' ').for_each(|tool| assert!(!is_write_tool(tool, &json!({})), "{tool}"));
    assert!(is_write_tool("Agent", &json!({"isolation": "worktree"})));
    assert!(is_write_tool("CronCreate", &json!({"durable": true})));
    assert!(is_write_tool("Monitor", &json!({"command": "touch f"})));
    assert!(!is_write_tool("Monitor", &json!({"command": "tail -f log"})));
    assert!(is_write_tool("Bash", &json!({"command": "./script.sh"})));
}
