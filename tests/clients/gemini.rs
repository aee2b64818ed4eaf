//! `dryrun hook` under Gemini CLI, with every call approved.

use agent_dryrun::Client;
use serde_json::{Value, json};

use super::model::{Model, Step};
use super::{BROKEN_HOOKS, assert_results, hooked, play};
use crate::namespace::isolated;
use crate::scratch::Scratch;

pub const ARGUMENTS: [&str; 5] = ["-p", "MAIN", "-m", "gemini-2.5-pro", "--yolo"];

/// `settings`, with what lets Gemini start without a question.
pub fn set_up(scratch: &Scratch, mut settings: Value) {
    settings["security"] =
        json!({"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}});
    settings["privacy"] = json!({"usageStatisticsEnabled": false});
    scratch.put("../home/.gemini/settings.json", settings.to_string());
}

pub fn shell(id: &'static str, command: &str) -> Step {
    (id, "run_shell_command", json!({"command": command}))
}

pub fn write(id: &'static str, path: &str, content: &str) -> Step {
    (id, "write_file", json!({"file_path": path, "content": content}))
}

fn replace(id: &'static str, path: &str, old: &str, new: &str) -> Step {
    (
        id,
        "replace",
        json!({"file_path": path, "instruction": "Edit", "old_string": old, "new_string": new}),
    )
}

fn read(id: &'static str, path: &str) -> Step {
    (id, "read_file", json!({"file_path": path}))
}

fn gemini(scratch: &Scratch, hook: &str, steps: Vec<Step>) -> Model {
    let model = Model::start(vec![("MAIN", steps)]);
    set_up(scratch, hooked(Client::Gemini, hook));
    play(scratch, &model, true, "gemini", &ARGUMENTS).exits(0);
    model
}

fn project() -> Scratch {
    Scratch::new().with("a.txt", "one\r\ntwo\r\n").with("sub/old.txt", "old\n")
}

fn work() -> Vec<Step> {
    vec![
        read("read", "a.txt"),
        write("write", "docs/new.txt", "first v1\n"),
        replace("new1", "docs/new.txt", "v1", "v2"),
        replace("new2", "docs/new.txt", "v2", "v3"),
        read("new", "docs/new.txt"),
        replace("old1", "a.txt", "one", "uno"),
        replace("old2", "a.txt", "uno", "eins"),
        read("old", "a.txt"),
        write("over", "a.txt", "eins\nzwei\n"),
        ("rm", "run_shell_command", json!({"command": "rm old.txt", "dir_path": "sub"})),
        shell("stale", "cat a.txt"),
    ]
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn it_sees_its_own_edits_and_apply_gives_what_a_direct_run_gives() {
    isolated(|| {
        let (held, direct) = (project(), project().with_variable("AGENT_DRY_RUN", "off"));
        let before = held.snapshot();
        let model = gemini(&held, "dryrun hook --agent gemini", work());
        assert_eq!(held.snapshot(), before);
        assert_results(
            &model,
            &["write", "new1", "new2", "old1", "old2", "over"].map(|id| (id, "Successfully")),
        );
        assert_results(
            &model,
            &[
                ("read", "one"),
                ("write", "[DRY-RUN]"),
                ("new", "first v3"),
                ("old", "eins"),
                ("rm", "Held and recorded"),
                ("stale", "without the held changes to a.txt"),
            ],
        );
        assert!(model.heard("This session is a dry run"));

        gemini(&direct, "dryrun hook --agent gemini", work());
        held.run("apply --yes").exits(0);
        assert_eq!(held.read("a.txt").unwrap(), "eins\r\nzwei\r\n");
        assert_eq!(held.snapshot(), direct.snapshot());
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn nothing_gets_through_a_missing_or_crashing_hook() {
    isolated(|| {
        for hook in BROKEN_HOOKS {
            let scratch = project();
            let before = scratch.snapshot();
            let model =
                gemini(&scratch, hook, vec![write("write", "f", "x"), shell("rm", "rm a.txt")]);
            assert_eq!(scratch.snapshot(), before, "{hook}");
            assert_results(&model, &["write", "rm"].map(|id| (id, "dryrun held this call")));
        }
    });
}
