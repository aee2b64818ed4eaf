//! What is recorded for a file tool is what Claude Code would have written.

use std::fs;

use agent_dryrun::plan::tree::Disk;
use agent_dryrun::plan::{ActionMap, Staged};
use agent_dryrun::{Decision, DryRunHooks};
use serde_json::{Value, json};

use crate::Project;

fn staged(project: &Project, hooks: &DryRunHooks, name: &str) -> Vec<u8> {
    let history: ActionMap = hooks.plan().unwrap().actions.into_iter().collect();
    Staged::new(&project.root, &Disk, &history).read(&project.root.join(name)).unwrap()
}

pub fn bytes(content: &Value) -> Option<Vec<u8>> {
    match content {
        Value::String(text) => Some(text.clone().into()),
        other => serde_json::from_value(other.clone()).unwrap(),
    }
}

/// A new cell's id is random.
fn without_new_ids(content: &[u8]) -> String {
    let is_new_id = |line: &str| line.trim().starts_with("\"id\": \"") && line.trim().len() == 17;
    let text = content.escape_ascii().to_string().replace("\\\"", "\"");
    text.split("\\n")
        .map(|line| if is_new_id(line) { "ID" } else { line })
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn every_captured_case_gives_the_clients_bytes() {
    let cases = include_str!("../../../../fixtures/claude-code/file-tools.jsonl");
    for line in cases.lines() {
        let project = Project::new();
        let case: Value = serde_json::from_str(&line.replace("/project/", "")).unwrap();
        let input = &case["input"];
        let name = input["file_path"].as_str().or(input["notebook_path"].as_str()).unwrap();
        bytes(&case["before"])
            .inspect(|before| fs::write(project.root.join(name), before).unwrap());

        let hooks = project.builder().build();
        let decision = project.decide(&hooks, case["tool"].as_str().unwrap(), input.clone());
        let written =
            matches!(decision, Decision::Hold { .. }).then(|| staged(&project, &hooks, name));
        let expected = bytes(&case["after"]);
        assert_eq!(
            written.as_deref().map(without_new_ids),
            expected.as_deref().map(without_new_ids),
            "{}: {decision:?}",
            case["case"]
        );
        assert!(!decision.runs());
        assert_eq!(fs::read(project.root.join(name)).ok(), bytes(&case["before"]));
    }
    assert!(cases.lines().count() > 100);
}

#[test]
fn edits_build_on_the_plan_so_far() {
    let project = Project::new();
    let hooks = project.builder().build();
    let edit = |old, new| json!({"file_path": "b/f", "old_string": old, "new_string": new});
    for (tool, input) in [
        (
            "Write",
            json!({"file_path": "a/f", "content": "one\n".to_owned() + &"filler\n".repeat(20)}),
        ),
        ("Bash", json!({"command": "mv a b"})),
        ("Edit", edit("one", "two")),
        (
            "MultiEdit",
            json!({"file_path": "b/f", "edits": [edit("two", "three"), edit("three", "four")]}),
        ),
        ("Bash", json!({"command": "cp b/f g && echo end >> g"})),
    ] {
        assert!(matches!(project.decide(&hooks, tool, input), Decision::Hold { .. }));
    }
    assert_eq!(
        staged(&project, &hooks, "g"),
        format!("four\n{}end\n", "filler\n".repeat(20)).as_bytes()
    );
}

#[test]
fn an_edit_that_could_not_succeed_is_not_recorded() {
    let project =
        Project::new().with("f", "a\n".to_owned() + &"filler\n".repeat(20)).with("named", "a\n");
    std::os::unix::fs::symlink("f", project.root.join("link")).unwrap();
    let hooks = project.builder().build();
    let edit = |path, old| json!({"file_path": path, "old_string": old, "new_string": "z"});
    let why = |tool, input| match project.decide(&hooks, tool, input) {
        Decision::TurnDown { message } => message,
        other => panic!("{other:?}"),
    };
    let _ = project.decide(&hooks, "Bash", json!({"command": "sed -i s/a/b/ named"}));
    let _ = project.decide(&hooks, "Edit", edit("f", "a"));

    assert!(why("Edit", edit("f", "a\n")).contains("old_string is not in the file"));
    assert!(why("Edit", edit("missing", "a")).contains("does not exist"));
    assert!(why("Edit", edit("link", "a")).contains("symbolic link"));
    assert!(why("Edit", edit("named", "a")).contains("named by a held command (action 1)"));
    assert!(
        why("Write", json!({"file_path": "f/inside", "content": ""})).contains("f is not a folder")
    );
    assert!(why("Write", json!({"file_path": ".", "content": ""})).contains("not a regular file"));
    assert!(why("Write", json!({"file_path": "f"})).contains("missing field `content`"));
    assert!(
        why("MultiEdit", json!({"file_path": "f", "edits": [edit("f", "z\n"), edit("f", "q")]}))
            .contains("not in the file")
    );
    fs::write(project.root.join("f"), "edited by a person\n").unwrap();
    assert!(why("Edit", edit("f", "filler")).contains("f has changed on disk"));
    assert_eq!(hooks.plan().unwrap().actions.len(), 2);
}
