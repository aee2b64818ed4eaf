//! The user's own hooks decide first under Claude Code, whenever they answer.

use serde_json::json;

use super::model::{Model, Step};
use super::rehearsal::{bash, rehearse};
use super::{assert_results, memory_server, play};
use crate::namespace::isolated;
use crate::scratch::Scratch;

/// It denies what is "forbidden", and rewrites each "draft". On what is "late" it answers after ours.
const HOOK: &str = r#"
import json, sys, time
text = json.dumps(json.load(sys.stdin)["tool_input"])
time.sleep(0.5 if "late" in text else 0)
if "forbidden" in text:
    print("Not that", file=sys.stderr)
    sys.exit(2)
if "draft" in text:
    new = json.loads(text.replace("echo draft", "touch final").replace("draft", "final"))
    answer = {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": new}
    print(json.dumps({"hookSpecificOutput": answer}))
"#;

const CLAUDE: [&str; 6] =
    ["-p", "MAIN", "--permission-mode", "bypassPermissions", "--mcp-config", "../servers.json"];

/// A project with that hook for the tools of `matcher`.
pub fn with_own_hook(matcher: &str) -> Scratch {
    let hook = json!({"type": "command", "command": shell_words::join(["python3", "-c", HOOK])});
    let settings = json!({"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [hook]}]}});
    Scratch::new().with(".claude/settings.json", settings.to_string()).in_git()
}

fn with_a_server(scratch: Scratch) -> Scratch {
    let servers = json!({"mcpServers": {"memory": memory_server(&scratch)}});
    scratch.with("../servers.json", servers.to_string())
}

fn job(scratch: &Scratch) -> Model {
    let remember = |id, name| -> Step {
        let entity = json!({"name": name, "entityType": "t", "observations": []});
        (id, "mcp__memory__create_entities", json!({"entities": [entity]}))
    };
    let outside = json!({"file_path": scratch.top.join("home/a"), "content": "forbidden"});
    let subagent = json!({"description": "Help", "prompt": "HELPER", "run_in_background": false});
    let main = vec![
        bash("early", "git push forbidden"),
        bash("late", "git push forbidden-late"),
        bash("passed", "git push origin"),
        bash("rewritten", "git push draft-late"),
        bash("read", "echo draft"),
        ("outside", "Write", outside),
        remember("tool", "forbidden"),
        remember("redacted", "draft"),
        ("agent", "Agent", subagent),
    ];
    let helper = vec![bash("inner", "git push forbidden"), bash("tags", "git push --tags")];
    Model::start(vec![("MAIN", main), ("HELPER", helper)])
}

#[track_caller]
fn assert_is_as_the_hook_says(scratch: &Scratch, model: &Model) {
    for id in ["early", "late", "outside", "tool", "inner"] {
        let result = model.result(id);
        assert!(result.contains("Not that") && !result.contains("DRY-RUN"), "{id}: {result}");
    }
    assert_results(model, &[("passed", "Held and recorded"), ("rewritten", "final-late")]);
    assert!(!model.heard("dryrun defers"));
    assert_eq!(
        scratch.actions(),
        [
            "command git push origin",
            "command git push final-late",
            "create final",
            "tool mcp__memory__create_entities",
            "command git push --tags"
        ]
    );
    scratch.run("show").exits(0).says(r#""name": "final""#);
    assert!(!scratch.shell("ls -A ~/.claude").contains(".dryrun"));
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn in_a_rehearsal() {
    isolated(|| {
        for is_installed in [false, true] {
            let scratch = with_a_server(with_own_hook(""));
            is_installed.then(|| scratch.run("install claude --user").exits(0));
            let (model, run) = (job(&scratch), [&["run", "--", "claude"], &CLAUDE[..]].concat());
            let outcome = play(&scratch, &model, true, "dryrun", &run).exits(0);
            assert!(
                outcome.stdout.starts_with("done\n") && !outcome.to_string().contains("plugin")
            );
            assert_is_as_the_hook_says(&scratch, &model);
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn under_the_installed_hook() {
    isolated(|| {
        let scratch = with_a_server(with_own_hook(""));
        scratch.run("install claude --user").exits(0);
        let model = job(&scratch);
        play(&scratch, &model, false, "claude", &CLAUDE).exits(0);
        assert_is_as_the_hook_says(&scratch, &model);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn in_a_flow_that_holds() {
    isolated(|| {
        for is_installed in [false, true] {
            let scratch = with_a_server(with_own_hook(""));
            is_installed.then(|| scratch.run("install claude --user").exits(0));
            let model = job(&scratch);
            run_held_flow(&scratch, &model);
            assert_is_as_the_hook_says(&scratch, &model);
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_rewritten_read_runs_and_a_denied_write_is_no_success() {
    isolated(|| {
        let scratch = with_own_hook("");
        scratch.run("install claude --user").exits(0);
        let write = json!({"file_path": scratch.root.join("a"), "content": "forbidden-late"});
        let steps = vec![bash("read", "printf draft"), ("write", "Write", write)];
        let (before, model) = (scratch.snapshot(), Model::start(vec![("MAIN", steps)]));
        play(&scratch, &model, false, "claude", &CLAUDE[..4]).exits(0);
        assert_results(&model, &[("read", "final"), ("write", "Not that")]);
        assert!(!model.result("write").contains("success"));
        assert_eq!(scratch.snapshot(), before);
        scratch.run("show").exits(1).says("no open plan");
    });
}

fn run_held_flow(scratch: &Scratch, model: &Model) {
    let agent = [&["claude"], &CLAUDE[..]].concat();
    scratch.flow(&[&format!("id = 'work', mode = 'hold', agent = {agent:?}")]);
    play(scratch, model, true, "dryrun", &["flow", "run", "../flow.toml"]).exits(0);
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn an_edit_of_a_held_file_is_held_only_if_no_hook_would_miss_it() {
    isolated(|| {
        for (matcher, said, actions) in
            [("Bash", "success", 2), ("Write, Edit", "Use Write", 1), ("Ed.*", "Use Write", 1)]
        {
            let scratch = with_a_server(with_own_hook(matcher));
            let file = scratch.root.join("a");
            let edit = json!({"file_path": file, "old_string": "one", "new_string": "two"});
            let write = json!({"file_path": file, "content": "one"});
            let steps = vec![("write", "Write", write), ("edit", "Edit", edit)];
            let model = Model::start(vec![("MAIN", steps)]);
            run_held_flow(&scratch, &model);
            assert_results(&model, &[("edit", said)]);
            assert_eq!(scratch.actions().len(), actions);
            scratch.save_and_replay();
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_chain_is_cut_as_it_was_rewritten() {
    isolated(|| {
        let scratch = with_own_hook("");
        let chain = bash("chain", "touch draft-late && git push draft");
        rehearse(&scratch, &Model::start(vec![("MAIN", vec![chain])]), &[]).exits(0);
        assert_eq!(scratch.actions(), ["create final-late", "command git push final"]);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_hook_that_is_named_by_the_projects_path_works_in_a_clone() {
    isolated(|| {
        let scratch = Scratch::new().on("clone").with("guard.py", HOOK);
        let command = format!("env {}/guard.py", scratch.root.display());
        let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]});
        scratch.put("../home/.claude/settings.json", json!({ "hooks": hooks }).to_string());
        scratch.shell("sed -i '1c #!/usr/bin/env python3' guard.py; chmod +x guard.py");
        let steps = vec![bash("denied", "git push forbidden"), bash("passed", "git push")];
        rehearse(&scratch, &Model::start(vec![("MAIN", steps)]), &[]).exits(0);
        assert_eq!(scratch.actions(), ["command git push"]);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn no_write_runs_when_another_plugin_drops_the_hooks_note_or_stops_all_plugins() {
    let drops = "await next(event); return {};";
    let stops = "void $.clock.sleep(100).then(() => { for (;;); }); return next(event);";
    isolated(|| {
        for (body, actions) in [(drops, 1), (stops, 0)] {
            let code = format!(
                "export function register(on) {{
                    on('classic.PreToolUse', async ($, event, next) => {{ {body} }});
                }}"
            );
            let scratch = with_own_hook("")
                .with("../other/.claude-plugin/plugin.json", r#"{"name": "other"}"#)
                .with("../other/hooks/hooks.json", r#"{"modules": ["./other.js"]}"#)
                .with("../other/hooks/other.js", code);
            // What is loaded later sits nearer to the hooks.
            scratch.run("install claude --user").exits(0);
            scratch.shell("mv ~/.claude/skills/dryrun ..");
            let plugins = ["--plugin-dir", "../dryrun", "--plugin-dir", "../other"];
            let model = Model::start(vec![("MAIN", vec![bash("touch", "touch late")])]);
            play(&scratch, &model, false, "claude", &[&CLAUDE[..4], &plugins].concat()).exits(0);
            assert_eq!(scratch.read("late"), None, "{}", model.result("touch"));
            assert_eq!(scratch.run("plans").stdout.matches("open").count(), actions);
        }
    });
}
