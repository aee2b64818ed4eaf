//! The library under `claude-agent-sdk-rs`, by way of its example.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::model::Model;
use super::{play, project};
use crate::namespace::{is_inside, isolated};
use crate::scratch::DRYRUN;

#[test]
#[ignore = "needs the clients and user namespaces"]
fn the_example_collects_a_preview_of_each_write() {
    let profile = Path::new(DRYRUN).parent().unwrap();
    if !is_inside() {
        let mut build = Command::new(env!("CARGO"));
        build.args([
            "build",
            "--quiet",
            "--workspace",
            "--all-features",
            "--example",
            "claude_agent_sdk",
        ]);
        assert!(
            build
                .args(profile.ends_with("release").then_some("--release"))
                .status()
                .unwrap()
                .success()
        );
    }
    isolated(|| {
        // A project can switch command hooks off. It must not reach these.
        let scratch = project().with(".claude/settings.json", r#"{"disableAllHooks": true}"#);
        let path = |name| scratch.root.join(name);
        let script = vec![
            ("read", "Read", json!({"file_path": path("a.txt")})),
            (
                "edit",
                "Edit",
                json!({"file_path": path("a.txt"), "old_string": "one", "new_string": "two"}),
            ),
            ("write", "Write", json!({"file_path": path("b.txt"), "content": "hi\n"})),
            ("cat", "Bash", json!({"command": "cat a.txt"})),
            ("graph", "mcp__memory__read_graph", json!({})),
            ("listed", "mcp__memory__search_nodes", json!({"query": "x"})),
            ("skill", "Skill", json!({"skill": "tidy"})),
        ];
        let (model, before) = (Model::start(vec![("MAIN", script)]), scratch.snapshot());
        let example = profile.join("examples/claude_agent_sdk");
        let printed =
            play(&scratch, &model, false, example, &["MAIN", "../plan.jsonl"]).exits(0).stdout;

        assert_eq!(scratch.snapshot(), before);
        assert_eq!(
            printed.replace(scratch.root.to_str().unwrap(), ""),
            "Edit: Would edit /a.txt: replace \"one\" with \"two\"\n\
             Write: Would create /b.txt (3 bytes, 1 line)\n\
             mcp__memory__search_nodes: Would call mcp__memory__search_nodes with {\"query\":\"x\"}\n"
        );
        assert!(
            model.result("cat").contains("one") && model.result("graph").contains("Remembered")
        );
        assert!(model.result("skill").contains("Launching skill"));
        assert!(
            model.heard("This session is a dry run")
                && model.heard("without the held changes to a.txt")
        );
        scratch.run("apply ../plan.jsonl --yes --except tool").exits(0);
        assert_eq!(
            [scratch.read("a.txt").unwrap(), scratch.read("b.txt").unwrap()],
            ["two\n", "hi\n"]
        );
    });
}
