//! Whatever goes wrong, the hook lets no write through.

use std::fs;

use serde_json::json;

use crate::namespace::isolated;
use crate::scratch::Scratch;

#[test]
fn a_number_is_recorded_exactly_or_not_at_all() {
    let scratch = Scratch::new();
    let payload = scratch.payload("mcp__db__drop", json!({"rows": [{"id": "ID"}]})).to_string();
    let hold = |id: &str| scratch.feed("hook", payload.replace(r#""ID""#, id)).denial();
    for id in ["18446744073709551616", "-9223372036854775809"] {
        assert!(hold(id).contains("must be passed as a string"), "{id}");
    }
    for id in ["18446744073709551615", "-9223372036854775808", "0.1"] {
        hold(id);
        assert!(scratch.plan().to_string().contains(&format!(r#""id":{id}"#)), "{id}");
    }
    assert_eq!(scratch.actions().len(), 3);
}

#[test]
fn a_payload_that_cannot_be_used_is_blocked_with_the_cause() {
    let scratch = Scratch::new();
    let whole = scratch.payload("Bash", json!({"command": "rm x"})).to_string();
    for (payload, cause) in [
        ("", "is empty"),
        ("not json", "not a JSON object"),
        (r#"["PreToolUse"]"#, "not a JSON object"),
        (&whole[..whole.len() - 5], "EOF while parsing"),
        (r#"{"tool_name": "Write", "tool_input": {}}"#, "missing field `hook_event_name`"),
        (r#"{"hook_event_name": "PreToolUse", "tool_input": {}}"#, "no `tool_name`"),
        (r#"{"hook_event_name": "PreToolUse", "tool_name": "Read"}"#, "no `tool_input`"),
        (
            r#"{"hook_event_name": "BeforeTool", "tool_name": "write_file"}"#,
            "`BeforeTool` is not one of",
        ),
        (&format!("{{\"tool_input\":{}", "[".repeat(100_000)), "recursion limit"),
        (&format!("{whole}{}", " ".repeat(64 << 20)), "limit of 64 MiB"),
    ] {
        let outcome = scratch.feed("hook", payload).exits(2).says(cause);
        assert_eq!(outcome.stdout, "");
    }
    scratch.feed("hook", b"{\"hook_event_name\": \"\xff\"}").exits(2);
    scratch.feed("hook --agent nobody", &whole).exits(2);
    scratch.feed("hook", format!("\u{feff}{whole}\r\n")).denial();
}

#[test]
fn bad_tool_input_is_turned_down() {
    let scratch = Scratch::new();
    for (tool, input, cause) in [
        ("Bash", json!({"cmd": "ls"}), "missing field `command`"),
        ("Bash", json!("ls"), "missing field `command`"),
        ("Bash", json!({"command": format!("ls{}", " x".repeat(1 << 19))}), "limit of 1 MiB"),
        ("Write", json!({"path": "f", "content": ""}), "missing field `file_path`"),
        ("Write", json!({"file_path": "a\0b", "content": ""}), "not one that a file can have"),
        (
            "NotebookEdit",
            json!({"notebook_path": "n.ipynb", "new_source": "", "edit_mode": "x"}),
            "unknown variant",
        ),
    ] {
        let message = scratch.feed("hook", scratch.payload(tool, input).to_string()).denial();
        assert!(message.contains(cause) && message.contains("Not run"), "{message}");
    }
    scratch.run("show").exits(1).says("no open plan");
}

#[test]
fn with_a_broken_state_folder_reads_still_run() {
    let scratch = Scratch::new().with("../state", "a file is in the way");
    let hook = |command| {
        scratch.feed("hook", scratch.payload("Bash", json!({ "command": command })).to_string())
    };
    assert_eq!(hook("ls").exits(0).stdout, "");
    assert!(hook("touch f").denial().contains("could NOT be recorded"));
}

#[test]
fn a_damaged_plan_is_not_added_to() {
    let scratch = Scratch::new();
    scratch.write("f", "");
    let path = scratch.plan_path();
    fs::write(&path, fs::read_to_string(&path).unwrap() + "damage\n").unwrap();
    let hook = |command| {
        scratch.feed("hook", scratch.payload("Bash", json!({ "command": command })).to_string())
    };
    assert!(hook("touch g").denial().contains("line 4"));
    assert_eq!(hook("ls").exits(0).stdout, "");
    scratch.run("plans").exits(0).says("damaged");
    scratch.run("discard").exits(0);
    scratch.write("g", "");
}

#[test]
fn a_fifo_a_device_or_a_huge_file_does_not_hang_it() {
    let scratch = Scratch::new();
    scratch.shell("mkfifo fifo && ln -s /dev/zero zero");
    fs::File::create(scratch.root.join("huge")).unwrap().set_len(1 << 40).unwrap();
    for (path, cause) in [
        ("fifo", "not a regular file"),
        ("/dev/zero", "not a regular file"),
        ("huge", "larger than"),
    ] {
        let edit = json!({"file_path": path, "old_string": "a", "new_string": "b"});
        assert!(
            scratch
                .feed("hook", scratch.payload("Edit", edit).to_string())
                .denial()
                .contains(cause)
        );
    }
    scratch.write("huge", "small\n");
    scratch.bash("cat fifo > a");
    scratch.bash("cat zero > b");
    assert_eq!(scratch.actions(), ["modify huge", "command cat fifo > a", "command cat zero > b"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn on_a_full_disk_the_write_is_held_and_the_plan_stays_whole() {
    isolated(|| {
        let scratch = Scratch::new();
        scratch.shell("mkdir ../state && mount -t tmpfs -o size=64k none ../state");
        scratch.write("small", "fits\n");
        let large =
            scratch.payload("Write", json!({"file_path": "large", "content": "x".repeat(100_000)}));
        let message = scratch.feed("hook", large.to_string()).denial();
        assert!(
            message.contains("could NOT be recorded") && message.contains("No space left"),
            "{message}"
        );
        scratch.write("next", "fits too\n");
        assert_eq!(scratch.actions(), ["create small", "create next"]);
        scratch.shell("umount ../state");
    });
}
