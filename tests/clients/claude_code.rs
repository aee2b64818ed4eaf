//! `dryrun hook` under Claude Code, with permissions bypassed.

use std::fs;

use serde_json::json;

use super::model::{Model, Step};
use super::{play, project, readme_settings};
use crate::namespace::isolated;
use crate::scratch::Scratch;

fn claude(scratch: &Scratch, model: &Model, has_dryrun: bool) {
    let settings = scratch.top.join("home/.claude/settings.json");
    fs::create_dir_all(settings.parent().unwrap()).unwrap();
    fs::write(settings, readme_settings().to_string()).unwrap();
    play(
        scratch,
        model,
        has_dryrun,
        "claude",
        &["-p", "MAIN", "--permission-mode", "bypassPermissions"],
    )
    .exits(0);
}

fn file_work(scratch: &Scratch) -> Vec<Step> {
    let path = |name| scratch.root.join(name);
    vec![
        ("read", "Read", json!({"file_path": path("a.txt")})),
        ("write", "Write", json!({"file_path": path("docs/new.txt"), "content": "new\n"})),
        (
            "edit",
            "Edit",
            json!({"file_path": path("a.txt"), "old_string": "one", "new_string": "two"}),
        ),
        ("look", "Read", json!({"file_path": path("n.ipynb")})),
        (
            "cell",
            "NotebookEdit",
            json!({"notebook_path": path("n.ipynb"), "cell_id": "aa", "new_source": "x = 2"}),
        ),
        (
            "bash",
            "Bash",
            json!({"command": "cd docs && echo more >> new.txt", "description": "Add a line"}),
        ),
    ]
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn reads_run_and_every_write_is_held_once() {
    isolated(|| {
        let scratch = project().in_git();
        let entity = json!({"entities": [{"name": "New", "entityType": "t", "observations": []}]});
        let mut main = file_work(&scratch);
        main.extend([
            ("cat", "Bash", json!({"command": "cat a.txt | tr a-z A-Z"})),
            ("graph", "mcp__memory__read_graph", json!({})),
            ("listed", "mcp__memory__search_nodes", json!({"query": "x"})),
            ("unlisted", "mcp__memory__create_entities", entity),
            (
                "agent",
                "Agent",
                json!({"description": "Help", "prompt": "HELPER", "run_in_background": false}),
            ),
            (
                "monitor",
                "Monitor",
                json!({"description": "Watch", "timeout_ms": 2000, "command": "touch watched"}),
            ),
            ("skill", "Skill", json!({"skill": "tidy"})),
        ]);
        let helper = vec![(
            "sub",
            "Write",
            json!({"file_path": scratch.root.join("sub.txt"), "content": "sub\n"}),
        )];
        let model = Model::start(vec![("MAIN", main), ("HELPER", helper)]);
        let before = scratch.snapshot();
        claude(&scratch, &model, true);

        assert_eq!(scratch.snapshot(), before);
        for (id, content) in
            [("read", "one"), ("look", "x = 1"), ("cat", "ONE"), ("graph", "Remembered")]
        {
            assert!(model.result(id).contains(content), "{id}: {}", model.result(id));
        }
        for id in ["write", "edit", "cell", "bash", "listed", "unlisted", "sub", "monitor"] {
            assert!(model.result(id).contains("Held and recorded"), "{id}: {}", model.result(id));
        }
        assert!(model.result("bash").contains("`cd` did not happen"));
        assert!(
            model.heard("This session is a dry run")
                && model.heard("without the held changes to a.txt")
        );
        let expected = [
            "create docs/new.txt",
            "modify a.txt",
            "modify n.ipynb",
            "modify docs/new.txt",
            "tool mcp__memory__search_nodes",
            "tool mcp__memory__create_entities",
            "create sub.txt",
            "create watched",
            "create skill-ran",
        ];
        assert_eq!(scratch.actions(), expected);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn apply_gives_what_a_direct_run_gives() {
    isolated(|| {
        let (held, direct) = (project(), project().with_variable("AGENT_DRY_RUN", "off"));
        let before = held.snapshot();
        for scratch in [&held, &direct] {
            claude(scratch, &Model::start(vec![("MAIN", file_work(scratch))]), true);
        }
        assert_ne!(direct.snapshot(), before);
        held.run("apply --yes").exits(0);
        assert_eq!(held.snapshot(), direct.snapshot());
        held.run("undo --yes").exits(0);
        assert_eq!(held.snapshot(), before);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn nothing_gets_through_a_missing_binary_a_broken_policy_or_a_broken_state_folder() {
    isolated(|| {
        for (scratch, has_dryrun, words) in [
            (project(), false, "dryrun"),
            (project().with("dryrun.toml", "oops"), true, "dryrun.toml, line 1"),
            (project().with("../state", "a file"), true, "NOT be recorded"),
        ] {
            let (model, before) =
                (Model::start(vec![("MAIN", file_work(&scratch))]), scratch.snapshot());
            claude(&scratch, &model, has_dryrun);
            assert_eq!(scratch.snapshot(), before);
            assert!(model.result("write").contains(words), "{}", model.result("write"));
        }
    });
}
