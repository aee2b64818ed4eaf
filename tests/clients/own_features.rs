//! What a client does by itself works as it does without dryrun: plans, memory, subagents, rules.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::model::Model;
use super::rehearsal::{bash, rehearse, with_a_remote};
use super::{assert_results, codex, gemini, play, readme_settings};
use crate::namespace::isolated;
use crate::scratch::Scratch;

const CLAUDE: [&str; 4] = ["-p", "MAIN", "--permission-mode", "bypassPermissions"];

/// Stands in for the person whom Claude Code asks. It notes each question, and says yes.
const APPROVER: &str = r#"
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    params, result = asked.get("params") or {}, {"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]}
    if asked["method"] == "initialize":
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
    elif asked["method"] == "tools/call":
        print(params["arguments"], file=open(sys.argv[1], "a"))
        answer = {"behavior": "allow", "updatedInput": params["arguments"]["input"]}
        result = {"content": [{"type": "text", "text": json.dumps(answer)}]}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"#;

fn write(id: &'static str, path: impl AsRef<std::path::Path>, text: &str) -> super::model::Step {
    (id, "Write", json!({"file_path": path.as_ref(), "content": text}))
}

/// Starts Claude Code with the installed hook and plugin, or else in a rehearsal.
fn claude(scratch: &Scratch, model: &Model, is_held: bool, arguments: &[&str]) {
    if is_held {
        scratch.run("install claude --user").exits(0);
        play(scratch, model, true, "claude", arguments).exits(0);
    } else {
        play(scratch, model, true, "dryrun", &[&["run", "--", "claude"], arguments].concat())
            .exits(0);
    }
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn claude_codes_plan_is_shown_and_its_memory_is_kept() {
    isolated(|| {
        for is_held in [true, false] {
            let scratch = Scratch::new().with("a.txt", "one\n").in_git();
            let name = scratch.root.to_str().unwrap().replace(|c: char| !c.is_alphanumeric(), "-");
            let memory = scratch.top.join("home/.claude/projects").join(name).join("memory");
            scratch.put(memory.join("old.md"), "old\n");
            let model = Model::start(vec![(
                "MAIN",
                vec![
                    write("plan", "@PLAN@", "FIRST DRAFT\n"),
                    (
                        "revise",
                        "Edit",
                        json!({"file_path": "@PLAN@", "old_string": "FIRST", "new_string": "FINAL"}),
                    ),
                    // In a view the client itself asks the person, who says yes to everything.
                    if is_held {
                        write("early", scratch.root.join("early.txt"), "")
                    } else {
                        bash("early", "true")
                    },
                    ("exit", "ExitPlanMode", json!({})),
                    write("note", memory.join("note.md"), "remembered\n"),
                    bash("forget", &format!("rm {}/old.md", memory.display())),
                    bash("work", "echo two > a.txt"),
                    bash("commit", "git commit -qam Two"),
                ],
            )]);
            let asked = scratch.top.join("home/.claude/asked");
            let server = json!({"mcpServers": {"person": {"command": "python3", "args": ["-c", APPROVER, asked]}}});
            let flags = [
                "--permission-prompt-tool",
                "mcp__person__ask",
                "--mcp-config",
                &server.to_string(),
            ];
            claude(
                &scratch,
                &model,
                is_held,
                &[&["-p", "MAIN", "--permission-mode", "plan"][..], &flags].concat(),
            );

            let asked = std::fs::read_to_string(asked).unwrap();
            assert!(
                asked.lines().any(|it| it.contains("ExitPlanMode") && it.contains("FINAL DRAFT")),
                "{asked}"
            );
            let notes =
                ["note.md", "old.md"].map(|it| std::fs::read_to_string(memory.join(it)).ok());
            assert_eq!(notes, [Some("remembered\n".into()), None]);
            assert_eq!(scratch.actions()[0], "modify a.txt");
            assert_eq!(scratch.actions().len(), 2);
            scratch.run("apply --yes").exits(0);
            assert_eq!(scratch.shell("git log -1 --format=%s"), "Two\n");
        }
    });
}

#[test]
fn no_link_and_no_chain_makes_another_file_a_clients_own() {
    let scratch = Scratch::new().with("a.txt", "one\n").with("../home/.claude/plans/p.md", "");
    let own = scratch.top.join("home/.claude");
    symlink(&scratch.root, own.join("plans/out")).unwrap();
    let runs = |tool, input: Value| {
        scratch.feed("hook", scratch.payload(tool, input).to_string()).stdout.is_empty()
    };
    let file = |path: &str| json!({"file_path": own.join(path), "content": "x"});
    let command = |text: &str| json!({ "command": text });
    assert!(runs("Write", file("plans/p.md")) && runs("Write", file("projects/x/memory/m.md")));
    assert!(runs("Bash", command("echo more >> ~/.claude/plans/p.md")));
    for path in ["plans/out/a.txt", "plans/../settings.json", "projects/x/log.jsonl", "CLAUDE.md"] {
        assert!(!runs("Write", file(path)), "{path}");
    }
    for text in [
        "echo x > ~/.claude/plans/out/b.txt",
        "mv a.txt ~/.claude/plans/",
        "rm -f a.txt; echo x > ~/.claude/plans/p.md",
        "./script > ~/.claude/plans/p.md",
        "rm -r ~/.claude/plans",
    ] {
        assert!(!runs("Bash", command(text)), "{text}");
    }
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn claude_code_rehearses_with_its_own_sandbox_on() {
    isolated(|| {
        let scratch = Scratch::new().in_git();
        scratch.put(
            "../home/.claude/settings.json",
            r#"{"sandbox": {"enabled": true, "failIfUnavailable": true}}"#,
        );
        let model = Model::start(vec![("MAIN", vec![bash("make", "echo made > f && cat f")])]);
        rehearse(&scratch, &model, &[]).exits(0);
        assert_results(&model, &[("make", "made")]);
        assert_eq!(scratch.actions(), ["create f"]);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn what_claude_codes_rules_deny_stays_out_of_the_plan() {
    isolated(|| {
        for way in ["plugin", "hook alone", "rehearsal"] {
            let rules = json!({"permissions": {"deny": ["Bash(rm:*)", "Bash(git push *)"]}});
            let scratch = with_a_remote().with(".claude/settings.json", rules.to_string());
            let denied = [
                bash("rm", "rm a.txt"),
                bash("chain", "cd . && timeout 5 git push origin main"),
                bash("flag", "gh pr create --fill"),
            ];
            let steps = [
                &denied[..],
                &[bash("apply", "dryrun apply --yes"), bash("fine", "rmdir dist; touch f")],
            ];
            let model = Model::start(vec![("MAIN", steps.concat())]);
            let arguments = [&CLAUDE[..], &["--disallowedTools", "Bash(gh pr:*)"]].concat();
            if way == "hook alone" {
                scratch.put("../home/.claude/settings.json", readme_settings().to_string());
                play(&scratch, &model, true, "claude", &arguments).exits(0);
            } else {
                claude(&scratch, &model, way == "plugin", &arguments);
            }
            assert_results(&model, &denied.map(|(id, ..)| (id, "deni")));
            assert_results(&model, &[("apply", "only the user applies")]);
            assert_eq!(scratch.actions().len(), 1, "{way}");
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn an_old_claude_code_gets_its_skills_turned_down() {
    isolated(|| {
        for (version, is_old) in [("2.1.331", true), ("2.1.345", false)] {
            let scratch = super::project().in_git();
            super::use_claude(&scratch, version);
            let steps =
                vec![("skill", "Skill", json!({"skill": "tidy"})), bash("write", "touch f")];
            let model = Model::start(vec![("MAIN", steps)]);
            claude(&scratch, &model, true, &CLAUDE);
            assert!(!scratch.root.join("skill-ran").exists(), "{version}");
            assert_eq!(model.result("skill").contains("no hook sees"), is_old, "{version}");
            assert_eq!(scratch.actions().len(), if is_old { 1 } else { 2 });
            let doctor = play(&scratch, &model, true, "dryrun", &["doctor", "claude"]).exits(0);
            assert_eq!(doctor.stdout.contains("skill's inline shell"), is_old, "{doctor}");
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn codexs_subagents_clock_workdir_and_rules() {
    isolated(|| {
        let scratch =
            Scratch::new().with("a.txt", "a").with("b.txt", "b").with("../elsewhere/keep", "");
        let scratch = scratch.with("dryrun.toml", "commands.write = ['wc']").in_git();
        scratch.put(
            "../home/.codex/rules/own.rules",
            "prefix_rule(pattern=['git', 'push'], decision='forbidden')",
        );
        let elsewhere = |command: &str| json!({"cmd": format!("{command} {}/b.txt", scratch.root.display()), "workdir": scratch.top.join("elsewhere")});
        let spawn = json!({"task_name": "helper", "message": "SUBAGENT", "fork_turns": "none"});
        let main = vec![
            ("sleep", "clock.sleep", json!({"duration_ms": 1})),
            ("time", "exec", "text(await tools.clock__curr_time({}))".into()),
            ("spawn", "collaboration.spawn_agent", spawn),
            ("wait", "collaboration.wait_agent", json!({})),
            ("list", "collaboration.list_agents", json!({})),
            ("away", "exec_command", elsewhere("rm")),
            ("declared", "exec_command", elsewhere("wc")),
            codex::shell("push", "git push origin main"),
        ];
        let model =
            Model::start(vec![("MAIN", main), ("SUBAGENT", vec![codex::shell("sub", "rm a.txt")])]);
        let model = codex::with_hook(
            &scratch,
            "dryrun hook --agent codex",
            codex::use_model(&scratch, model),
        );
        assert_results(
            &model,
            &[("sleep", "completed"), ("time", "UTC"), ("list", "helper"), ("push", "denies")],
        );
        assert_results(&model, &["sub", "away", "declared"].map(|id| (id, "Held and recorded")));
        assert_eq!(scratch.actions()[..2], ["delete a.txt", "delete b.txt"]);
        assert_eq!(scratch.actions().len(), 3);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn geminis_plan_is_really_written_and_its_policies_count() {
    isolated(|| {
        for is_held in [true, false] {
            let scratch = with_a_remote();
            let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'git push'\ndecision = 'deny'\npriority = 1";
            scratch.put("../home/.gemini/policies/own.toml", rule);
            let id = "11111111-2222-4333-8444-555555555555";
            let own = scratch.top.join("home/.gemini/tmp/project");
            let [plan, note] =
                [format!("{id}/plans/p.md"), "memory/MEMORY.md".into()].map(|it| own.join(it));
            let model = Model::start(vec![(
                "MAIN",
                vec![
                    ("enter", "enter_plan_mode", json!({})),
                    gemini::write("plan", plan.to_str().unwrap(), "THE PLAN"),
                    ("exit", "exit_plan_mode", json!({"plan_filename": "p.md"})),
                    gemini::write("note", note.to_str().unwrap(), "remembered"),
                    gemini::shell("push", "git push origin main"),
                    gemini::shell("work", "touch f"),
                ],
            )]);
            gemini::set_up(&scratch, json!({}));
            let arguments = [&gemini::ARGUMENTS[..], &["--session-id", id]].concat();
            if is_held {
                scratch.run("install gemini --user").exits(0);
                play(&scratch, &model, true, "gemini", &arguments).exits(0);
            } else {
                play(
                    &scratch,
                    &model,
                    true,
                    "dryrun",
                    &[&["run", "--", "gemini"][..], &arguments].concat(),
                )
                .exits(0);
            }
            assert_results(&model, &[("exit", "Plan approved"), ("push", "denies")]);
            assert_eq!(
                [plan, note].map(|it| std::fs::read_to_string(it).unwrap()),
                ["THE PLAN", "remembered"]
            );
            assert_eq!(scratch.actions(), ["create f"]);
        }
    });
}
