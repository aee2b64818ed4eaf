//! `hooks.query` and `hooks.client`: the program's rules count, and it applies the plan itself.

use serde_json::json;

use super::{Language, bash, in_each};
use crate::clients::model::{Model, Step};
use crate::clients::{assert_results, memory_server};
use crate::scratch::Scratch;

in_each!([python = Python, node = Node]:
    a_held_program_asks_first_and_applies,
    a_rehearsing_program_asks_first_and_applies,
    a_write_that_looks_like_a_read_is_asked_about,
    a_denial_that_interrupts_ends_the_batch,
    a_read_that_the_callback_permits_runs_in_a_rehearsal,
    what_nobody_permits_is_not_recorded);

fn play(language: Language, scratch: &Scratch, setup: &str, steps: Vec<Step>) -> (Model, String) {
    let script =
        if language == Language::Python { "tests/whole_job.py" } else { "test/whole-job.js" };
    let (model, server) = (Model::start(vec![("MAIN", steps)]), memory_server(scratch).to_string());
    let printed = language.run(scratch, &model, script, &[setup, &server]).exits(0).stdout;
    (model, printed)
}

fn send(id: &'static str, to: &str) -> Step {
    (id, "mcp__own__send_mail", json!({ "to": to }))
}

fn calls_to_servers() -> Vec<Step> {
    let entities = json!([{"name": "Noted", "entityType": "t", "observations": []}]);
    vec![
        ("peek", "mcp__own__peek", json!({})),
        send("denied", "forbidden"),
        send("send", "a"),
        send("again", "a"),
        ("note", "mcp__db__create_entities", json!({ "entities": entities })),
        bash("push", "git push"),
    ]
}

fn a_held_program_asks_first_and_applies(language: Language) {
    let scratch = Scratch::new();
    let file = scratch.root.join("new.txt");
    let edit = |to| json!({"file_path": file, "old_string": "one", "new_string": to});
    let mut steps = vec![
        ("write", "Write", json!({"file_path": file, "content": "one\n"})),
        ("bad_edit", "Edit", edit("forbidden")),
        ("edit", "Edit", edit("two")),
        bash("config", "git config a.b c"),
    ];
    steps.extend(calls_to_servers());
    let (model, printed) = play(language, &scratch, "held", steps);
    let expected = "asked Write\nheard Write 1\nasked Edit\nasked Edit\nheard Edit 2\nheard Bash 3\n\
        asked MAIL\nasked MAIL\nheard MAIL 4\nasked MAIL\nheard MAIL 5\n\
        heard mcp__db__create_entities 6\n\
        refused: variables\nrefused: cannot_call\nsent to a\nsent to a\ncomplete\n";
    assert_eq!(printed.replace("mcp__own__send_mail", "MAIL"), expected);
    assert_results(&model, &[("peek", "peeked"), ("denied", "our own rule"), ("push", "denied")]);
    assert_eq!(scratch.read("new.txt").unwrap(), "two\n");
    assert!(scratch.read("stage.ini").unwrap().contains("b = c"));
    assert!(scratch.read("memory.jsonl").unwrap().contains("Noted"));
}

fn a_rehearsing_program_asks_first_and_applies(language: Language) {
    let scratch = Scratch::new();
    let (model, printed) = play(language, &scratch, "rehearsed", calls_to_servers());
    let expected = "asked MAIL\nasked MAIL\nheard MAIL\nasked MAIL\nheard MAIL\n\
        heard mcp__db__create_entities\n\
        refused: cannot_call\nrefused: cannot_call\nsent to a\nsent to a\ncomplete\n";
    assert_eq!(printed.replace("mcp__own__send_mail", "MAIL"), expected);
    assert_results(&model, &[("peek", "peeked"), ("denied", "our own rule"), ("push", "denies")]);
    assert!(scratch.read("memory.jsonl").unwrap().contains("Noted"));
}

fn a_write_that_looks_like_a_read_is_asked_about(language: Language) {
    let steps = vec![("next", "mcp__own__get_next", json!({}))];
    let (model, _) = play(language, &Scratch::new(), "held", steps);
    assert_results(&model, &[("next", "Held")]);
    let (_, printed) = play(language, &Scratch::new(), "rewriting", vec![bash("read", "ls")]);
    assert_eq!(printed, "asked Bash\nheard Bash 1\ncomplete\n");
}

fn a_denial_that_interrupts_ends_the_batch(language: Language) {
    let steps = vec![bash("stop", "make forbidden"), send("and_send", "a"), send("later", "b")];
    assert_eq!(play(language, &Scratch::new(), "held", steps).1, "asked Bash\n");
}

fn a_read_that_the_callback_permits_runs_in_a_rehearsal(language: Language) {
    let steps = vec![("peek", "mcp__own__peek", json!({}))];
    assert_results(&play(language, &Scratch::new(), "asking", steps).0, &[("peek", "peeked")]);
}

fn what_nobody_permits_is_not_recorded(language: Language) {
    for setup in ["no-callback", "dontAsk", "plan"] {
        let scratch = Scratch::new();
        let write = ("write", "Write", json!({"file_path": scratch.root.join("a"), "content": ""}));
        let (model, printed) =
            play(language, &scratch, setup, vec![write, send("send", "a"), bash("make", "make")]);
        assert_eq!((&*printed, scratch.read("a")), ("", None), "{setup}");
        assert!(!model.result("make").contains("Held"));
    }
}
