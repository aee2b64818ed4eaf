//! What the Python and Node packages are told, for batches that a scripted model cannot send.

use dryrun_clients::claude::sdk::{Reply, Request, Session, Start};
use serde_json::{Value, json};

const NOT_ON_DISK: &str = "<tool_use_error>File does not exist.</tool_use_error>";

/// Plays one batch. A call with an error is turned down by the client, before any hook.
/// Returns the summaries that the callback gets, and the note after the batch.
fn play(batch: &[(&str, Value, &str)]) -> (Vec<String>, String) {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [project, private] = folders.each_ref().map(|it| it.path().canonicalize().unwrap());
    let variables = [
        ("AGENT_DRY_RUN".into(), "on".into()),
        ("AGENT_DRY_RUN_PLAN".into(), private.join("plan").to_str().unwrap().into()),
    ];
    let start = Some(Start { variables: variables.into(), ..Start::default() });
    let request = Request {
        conversation: "c".into(),
        plan_link: private.join("link"),
        reads: Vec::new(),
        start,
    };
    Session::open(&private, "dryrun".as_ref(), request).unwrap();
    let send = |event, mut payload: Value| {
        (payload["hook_event_name"], payload["cwd"]) = (json!(event), json!(project));
        let event = serde_json::from_value(json!({ "payload": payload })).unwrap();
        Session::at(&private).unwrap().answer(event, None).unwrap()
    };

    let mut calls = Vec::new();
    for (id, (tool, input, error)) in batch.iter().enumerate() {
        let mut call =
            json!({"tool_name": tool, "tool_input": input, "tool_use_id": id.to_string()});
        call["tool_response"] = match *error {
            "" => send("PreToolUse", call.clone()).deny.into(),
            error => error.into(),
        };
        calls.push(call);
    }
    let Reply { reports, note, .. } = send("PostToolBatch", json!({ "tool_calls": calls }));
    let root = format!("{}/", project.display());
    let summaries = reports.iter().map(|report| report.preview.summary().replace(&root, ""));
    (summaries.collect(), note.unwrap_or_default())
}

fn write(name: &str) -> (&'static str, Value, &'static str) {
    ("Write", json!({"file_path": name, "content": "one"}), "")
}

fn edit(name: &str, old: &str, error: &'static str) -> (&'static str, Value, &'static str) {
    ("Edit", json!({"file_path": name, "old_string": old, "new_string": "two"}), error)
}

#[test]
fn a_missed_edit_is_recorded_after_changes_to_other_files() {
    let (summaries, note) = play(&[write("a"), edit("a", "one", NOT_ON_DISK), write("b")]);
    assert_eq!(summaries[2..], [r#"Would edit a: replace "one" with "two""#]);
    assert!(note.contains("Ignore the error"), "{note}");
}

#[test]
fn a_missed_edit_is_never_recorded_behind_what_may_build_on_it() {
    for later in [("Bash", json!({"command": "git commit -am a"}), ""), write("./a")] {
        let (summaries, note) = play(&[write("a"), edit("a", "one", NOT_ON_DISK), later]);
        assert!(summaries.last().unwrap().ends_with("(not recorded)"), "{summaries:?}");
        assert!(note.contains("NOT in the plan"), "{note}");
    }
}

#[test]
fn an_edit_that_is_denied_or_wrong_is_not_recorded() {
    let denied = "<tool_use_error>File is in a directory that is denied</tool_use_error>";
    let wrong =
        [edit("a", "one", denied), edit("b", "one", NOT_ON_DISK), edit("a", "x", NOT_ON_DISK)];
    for call in wrong {
        let (summaries, note) = play(&[write("a"), call]);
        assert!(summaries.len() == 1 && !note.contains("Ignore"), "{summaries:?} {note}");
    }
}
