//! Codex and Gemini CLI, against what the real clients sent and wrote.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use agent_dryrun::plan::tree::Disk;
use agent_dryrun::plan::{ActionMap, Fingerprint, Staged};
use agent_dryrun::wire::Answer;
use agent_dryrun::{Client, Decision, DryRunHooks};
use serde_json::{Value, json};

use crate::Project;
use crate::file_tools::bytes;

const CODEX_PAYLOADS: &str = include_str!("../../../../fixtures/codex/payloads.jsonl");
const GEMINI_PAYLOADS: &str = include_str!("../../../../fixtures/gemini/payloads.jsonl");

#[test]
fn every_captured_patch_gives_codexs_bytes_and_modes() {
    check(Client::Codex, include_str!("../../../../fixtures/codex/patches.jsonl"));
}

#[test]
fn every_captured_edit_gives_geminis_bytes_and_modes() {
    check(Client::Gemini, include_str!("../../../../fixtures/gemini/file-tools.jsonl"));
}

#[test]
fn what_would_lose_a_file_or_needs_a_guess_is_turned_down() {
    let project = Project::new().with("F", "  a\n  b\n");
    let hooks = project.builder().build();
    let onto_itself =
        "*** Begin Patch\n*** Update File: F\n*** Move to: ./F\n@@\n-  a\n+x\n*** End Patch";
    for (client, tool, input, why) in [
        (Client::Codex, "apply_patch", json!({"command": onto_itself}), "twice"),
        (Client::Codex, "Bash", json!({"command": "git log | env less"}), "pager"),
        (Client::Codex, "Bash", json!({"command": "man ls"}), "pager"),
        (
            Client::Gemini,
            "write_file",
            json!({"file_path": "%2e%2e/F", "content": ""}),
            "for another",
        ),
        (Client::Gemini, "write_file", json!({"file_path": "@F", "content": ""}), "for another"),
        (
            Client::Gemini,
            "replace",
            json!({"file_path": "F", "old_string": "a\nb", "new_string": "x"}),
            "give it exactly",
        ),
    ] {
        let mut call = project.call(tool, input);
        call.client = client;
        let decision = hooks.decide(&call);
        assert!(
            matches!(&decision, Decision::TurnDown { message } if message.contains(why)),
            "{decision:?}"
        );
    }
    assert!(hooks.plan().is_none_or(|plan| plan.actions.is_empty()));
    let mut search = project.call("Bash", json!({"command": "grep less F"}));
    search.client = Client::Codex;
    assert!(matches!(hooks.decide(&search), Decision::Run { .. }));
}

fn check(client: Client, cases: &str) {
    let mut wrong = Vec::new();
    for line in cases.lines() {
        let (project, case) = (Project::new(), serde_json::from_str::<Value>(line).unwrap());
        let (name, file) = (case["case"].as_str().unwrap(), project.root.join("F"));
        if let Some(before) = bytes(&case["before"]) {
            fs::write(&file, before).unwrap();
            fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let hooks = project.builder().build();
        let mut call = project.call(case["tool"].as_str().unwrap(), case["input"].clone());
        call.client = client;
        let decision = hooks.decide(&call);
        let expected = &case["after"];
        let names = expected.as_object().into_iter().flat_map(|it| it.keys().map(|it| &**it));
        let found = match decision {
            Decision::Hold { .. } => staged(&project, &hooks, names.chain(["F"])),
            _ => Value::Null,
        };
        if found != *expected || decision.runs() {
            wrong.push(format!("{name}: {found} for {expected}: {decision:?}"));
        }
        assert_eq!(fs::read(&file).ok(), bytes(&case["before"]), "{name}");
    }
    assert!(wrong.is_empty() && cases.lines().count() > 25, "{}", wrong.join("\n"));
}

/// Those of the files that the plan leaves in place, each with its mode and text.
fn staged<'a>(
    project: &Project,
    hooks: &DryRunHooks,
    names: impl Iterator<Item = &'a str>,
) -> Value {
    let history: ActionMap = hooks.plan().into_iter().flat_map(|it| it.actions).collect();
    let staged = Staged::new(&project.root, &Disk, &history);
    let file = |name| {
        let path = project.root.join(name);
        let Fingerprint::File { mode, .. } = staged.fingerprint(&path).unwrap() else {
            return None;
        };
        Some((name, json!([mode, String::from_utf8(staged.read(&path).unwrap()).unwrap()])))
    };
    names.filter_map(file).collect()
}

/// What `receiver`'s hook does with each captured call, which is named by its tool and command.
fn answers(payloads: &str, receiver: Client) -> Vec<(String, &'static str)> {
    let project = Project::new().with("a.txt", "old\n");
    let hooks = project.builder().build();
    let mut payloads: Vec<Value> = payloads
        .replace("/project", project.root.to_str().unwrap())
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    payloads.retain(|it| {
        it["hook_event_name"] == "PreToolUse" || it["hook_event_name"] == "BeforeTool"
    });
    let answer = |payload: &Value| {
        let command = payload["tool_input"]["command"].as_str().unwrap_or_default();
        let command = command.lines().find(|it| *it != "*** Begin Patch").unwrap_or_default();
        let outcome = match hooks.answer(receiver, payload.to_string().as_bytes()) {
            Answer::Block(_) => "blocked",
            Answer::Json(it) if receiver == Client::Gemini && it["decision"] == "deny" => "denied",
            Answer::Json(it)
                if receiver != Client::Gemini
                    && it["hookSpecificOutput"]["permissionDecision"] == "deny" =>
            {
                "denied"
            }
            _ => "runs",
        };
        (format!("{} {command}", payload["tool_name"].as_str().unwrap()).trim().to_owned(), outcome)
    };
    payloads.iter().map(answer).collect()
}

fn those_that_run(answers: &[(String, &str)]) -> Vec<String> {
    answers.iter().filter(|it| it.1 == "runs").map(|it| it.0.clone()).collect()
}

#[test]
fn of_the_captured_calls_only_reads_run() {
    let (codex, gemini) =
        (answers(CODEX_PAYLOADS, Client::Codex), answers(GEMINI_PAYLOADS, Client::Gemini));
    assert_eq!(
        those_that_run(&codex),
        ["Bash pwd", "Bash echo code", "Bash echo hi", "mcp__demo__lookup"]
    );
    assert_eq!(
        those_that_run(&gemini),
        ["glob", "grep_search", "read_file", "run_shell_command pwd"]
    );
    assert!(codex.iter().chain(&gemini).all(|it| it.1 != "blocked"));
}

#[test]
fn a_write_sent_to_another_clients_hook_is_held() {
    for (payloads, receiver) in [
        (GEMINI_PAYLOADS, Client::Claude),
        (GEMINI_PAYLOADS, Client::Codex),
        (CODEX_PAYLOADS, Client::Gemini),
    ] {
        let answers = answers(payloads, receiver);
        assert!(answers.len() > 5 && answers.iter().all(|it| it.1 == "blocked"), "{answers:?}");
    }
    // These two share their event, their answers and `Bash`.
    assert_eq!(
        those_that_run(&answers(CODEX_PAYLOADS, Client::Claude)),
        those_that_run(&answers(CODEX_PAYLOADS, Client::Codex))
    );
    let write = json!({"hook_event_name": "PreToolUse", "cwd": "/project", "tool_name": "Write", "tool_input": {"file_path": "f", "content": ""}});
    assert_eq!(answers(&write.to_string(), Client::Codex), [("Write".into(), "denied")]);
    assert_eq!(answers(&write.to_string(), Client::Gemini), [("Write".into(), "blocked")]);
}
