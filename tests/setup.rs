//! `dryrun install`, `uninstall`, `on`, `off` and `status`.

use std::fs;

use serde_json::json;

use crate::scratch::{DRYRUN, Scratch, snapshot};

const FILES: [(&str, &str); 3] = [
    ("claude", ".claude/settings.local.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
];

#[test]
fn install_hides_from_git_and_uninstall_leaves_no_trace() {
    for (agent, file) in FILES {
        let scratch = Scratch::new().with("sub/a.txt", "a").in_git();
        let before = scratch.snapshot();
        scratch.run(&format!("-C sub install {agent}")).exits(0).says("is now in");
        assert!(scratch.read(file).unwrap().contains(DRYRUN));
        assert_eq!(scratch.shell("git status --porcelain"), "");
        let installed = scratch.snapshot();
        scratch.run(&format!("install {agent}")).exits(0).says("was already in");
        assert_eq!(scratch.snapshot(), installed);
        scratch.run(&format!("uninstall {agent}")).exits(0).says("is no longer in");
        assert_eq!(scratch.snapshot(), before);
        scratch.run(&format!("uninstall {agent}")).exits(0).says("was not in");
    }
}

#[test]
fn all_else_in_the_file_stays_byte_for_byte() {
    let theirs = r#"{ "matcher": "x", "hooks": [{ "type": "command", "command": "lint hook" }] }"#;
    let plain = format!(
        "{{\n\t// mine\n\t\"z\": 1.50,\n\t\"hooks\": {{\n\t\t\"BeforeTool\": [\n\t\t\t{theirs}\n\t\t]\n\t}},\n\t\"a\": \"\\u00e9\"\n}}\n"
    );
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    for text in [&plain, &windows, "{\n  \"a\": 1\n}", "{\n  \"a\": 1,\n}\n"] {
        let scratch = Scratch::new().with("real.json", text);
        scratch
            .shell("chmod 640 real.json; mkdir .gemini; ln -s ../real.json .gemini/settings.json");
        let before = scratch.snapshot();
        scratch.run("install gemini").exits(0);
        let now = scratch.read("real.json").unwrap();
        assert!(now.contains("hook --agent gemini"), "{now}");
        assert!(!text.contains('\r') || !now.replace("\r\n", "").contains('\n'), "{now:?}");
        scratch.run("uninstall gemini").exits(0);
        assert_eq!(scratch.snapshot(), before);
    }
}

#[test]
fn a_broken_file_is_named_and_left_alone() {
    for (text, why) in [
        (&b"{\n\"a\": 1 \"b\": 2}"[..], "line 2"),
        (b"[]", "not a JSON object"),
        (b"{\"hooks\": []}", "`hooks` is not an object"),
        (b"{\"hooks\": {\"PreToolUse\": 1}}", "`hooks.PreToolUse` is not a list"),
        (b"{\"hooks\": {}, \"hooks\": {}}", "twice"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
    ] {
        let scratch = Scratch::new().in_git().with(FILES[0].1, text);
        let before = scratch.snapshot();
        scratch.run("install claude").exits(1).says(FILES[0].1).says(why);
        assert_eq!(scratch.snapshot(), before);
    }
}

#[test]
fn a_tracked_file_is_refused() {
    for (agent, file) in FILES {
        let scratch = Scratch::new().with(file, "{}").in_git();
        let before = scratch.snapshot();
        scratch.run(&format!("install {agent}")).exits(1).says("git tracks").says("--user");
        scratch.run(&format!("install {agent} --user")).exits(0);
        assert_eq!(scratch.snapshot(), before);
    }
}

#[test]
fn user_settings_follow_the_clients_variables() {
    let scratch = Scratch::new();
    let (claude, codex) = (scratch.top.join("c1"), scratch.top.join("c2"));
    let scratch =
        scratch.with_variable("CLAUDE_CONFIG_DIR", &claude).with_variable("CODEX_HOME", &codex);
    scratch.run("install claude --user").exits(0);
    scratch.run("install codex --user").exits(0).says("/hooks in Codex");
    assert!(claude.join("settings.json").exists() && codex.join("hooks.json").exists());
    assert!(claude.join("skills/dryrun/hooks/register.js").exists());
    scratch.run("uninstall claude").exits(0).says("It is still in");
    scratch.run("uninstall claude --user").exits(0);
    assert!(snapshot(&claude).is_empty() && snapshot(&scratch.top.join("home")).is_empty());
}

#[test]
fn a_moved_program_replaces_the_old_entry() {
    let scratch = Scratch::new();
    let odd = "it's a $folder";
    let program = shell_words::quote(&format!("../{odd}/dryrun")).into_owned();
    fs::create_dir(scratch.top.join(odd)).unwrap();
    scratch.shell(&format!("cp '{DRYRUN}' {program}; {program} install claude"));
    scratch.run("doctor").exits(0).says("held and recorded");
    fs::remove_dir_all(scratch.top.join(odd)).unwrap();
    scratch.run("doctor").exits(1).says("stopped, but not recorded");

    scratch.run("install claude").exits(0);
    let fresh = Scratch::new();
    fresh.run("install claude").exits(0);
    assert_eq!(scratch.snapshot(), fresh.snapshot());
}

#[test]
fn off_and_on_act_on_the_next_call() {
    let scratch = Scratch::new().with("sub/a.txt", "a").in_git();
    scratch.run("install claude").exits(0);
    scratch.bash("touch one");
    scratch.run("-C sub off").exits(0).says("stays in its plan");
    let write = scratch.payload("Bash", json!({"command": "touch two"})).to_string();
    assert_eq!(scratch.feed("hook", write).exits(0).stdout, "");
    insta::assert_snapshot!(scratch.run("status"), @r"
    exit: 0
    --- stdout
    The dry run in [top]/project is off, until `dryrun on`.
    Claude Code: hook in [top]/project/.claude/settings.local.json
    Codex: no hook
    Gemini CLI: no hook
    Copilot CLI: no hook
    OpenCode: no hook
    1 open plan
    --- stderr
    ");
    scratch.run("on").exits(0);
    scratch.bash("touch three");
    assert_eq!(scratch.actions(), ["create one", "create three"]);
    scratch.with_variable("AGENT_DRY_RUN", "off").run("on").exits(1).says("by AGENT_DRY_RUN");
}

const FOR_THE_USER: [&str; 5] = ["off", "on", "install codex", "uninstall claude", "doctor"];

#[test]
fn the_hook_turns_down_an_agent_that_tries_them() {
    let scratch = Scratch::new();
    for verb in FOR_THE_USER.into_iter().chain(["apply --yes", "undo", "discard"]) {
        for program in
            ["dryrun", DRYRUN, "make && dryrun -C status", "env AGENT_DRY_RUN=off dryrun"]
        {
            let call = scratch.payload("Bash", json!({ "command": format!("{program} {verb}") }));
            let message = scratch.feed("hook", call.to_string()).denial();
            assert!(message.contains("only the user applies"), "{program} {verb}: {message}");
        }
    }
    scratch.run("status").says("0 open plans");
    scratch.run("status").says("is on.");
}

#[test]
#[ignore = "needs user namespaces"]
fn they_do_nothing_inside_a_rehearsal() {
    let scratch = Scratch::new();
    scratch.run("install claude").exits(0);
    let before = scratch.snapshot();
    for verb in FOR_THE_USER {
        scratch
            .run(&format!("run -- /dev/dryrun/dryrun {verb}"))
            .exits(1)
            .says("inside a rehearsal");
    }
    assert_eq!(scratch.snapshot(), before);
    scratch.run("doctor").exits(0).says("the dry run is on").says("rehearsal works");
}
