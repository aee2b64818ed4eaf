//! `dryrun doctor`.

use serde_json::{Value, json};

use crate::scratch::Scratch;

const CLAUDE: &str = ".claude/settings.local.json";
const GEMINI: &str = ".gemini/settings.json";

fn installed(agent: &str) -> Scratch {
    let scratch = Scratch::new().in_git();
    let trust = json!({ scratch.root.to_str().unwrap(): "TRUST_FOLDER" });
    scratch.put("../home/.gemini/trustedFolders.json", trust.to_string());
    scratch.run(&format!("install {agent}")).exits(0);
    scratch
}

fn change(scratch: &Scratch, file: &str, change: impl FnOnce(&mut Value)) {
    let mut settings = serde_json::from_str(&scratch.read(file).unwrap()).unwrap();
    change(&mut settings);
    scratch.put(file, settings.to_string());
}

#[track_caller]
fn leaks(scratch: &Scratch, why: &str) {
    scratch.run("doctor").exits(1).says("a write would get through").says(why);
}

#[test]
fn a_sound_hook_passes_and_leaves_no_plan() {
    for agent in ["claude", "gemini"] {
        let scratch = installed(agent).with("dryrun.toml", "[apply]\nmax_actions = 7");
        let before = scratch.snapshot();
        scratch.run("doctor").exits(0).says("held and recorded").says("dryrun.toml; at most 7");
        assert_eq!(scratch.snapshot(), before);
        scratch.run("status").says("0 open plans");
        scratch.run("doctor codex").exits(1).says("dryrun install codex");
    }
}

#[test]
fn the_switches_are_reported() {
    leaks(&Scratch::new(), "no hook is installed");
    leaks(&installed("claude").with_variable("AGENT_DRY_RUN", "0"), "off, by AGENT_DRY_RUN");
    leaks(&installed("claude").with_variable("CLAUDE_CODE_SIMPLE", "1"), "CLAUDE_CODE_SIMPLE");
    leaks(&installed("claude").with(CLAUDE, "{"), "not valid JSON");
    let scratch = installed("claude");
    scratch.run("off").exits(0);
    leaks(&scratch, "a test write was not held");
    installed("claude").with("dryrun.toml", "[oops").run("doctor").exits(1).says("line 1");
}

#[test]
fn settings_that_skip_the_hook_are_reported() {
    type Change = fn(&mut Value);
    let cases: [(_, Change, _); 8] = [
        (CLAUDE, |it| it["disableAllHooks"] = true.into(), "disableAllHooks"),
        (CLAUDE, |it| it["env"] = json!({"AGENT_DRY_RUN": "No"}), "AGENT_DRY_RUN is off"),
        (CLAUDE, |it| it["hooks"]["PreToolUse"][0]["matcher"] = "Bash".into(), "narrowed"),
        (CLAUDE, |it| it["hooks"]["PreToolUse"][0]["hooks"][0]["async"] = true.into(), "narrowed"),
        (CLAUDE, |it| it["hooks"]["PreSkillShellCommand"] = json!([]), "Command hook is missing"),
        (GEMINI, |it| it["hooksConfig"] = json!({"enabled": false}), "hooksConfig.enabled"),
        (
            GEMINI,
            |it| {
                let command = &it["hooks"]["BeforeTool"][0]["hooks"][0]["command"];
                it["hooksConfig"] = json!({"disabled": [command]});
            },
            "hooksConfig.disabled",
        ),
        (
            GEMINI,
            |it| it["hooks"]["BeforeTool"][0]["hooks"][0]["command"] = "/gone/dryrun hook".into(),
            "was not held",
        ),
    ];
    for (file, edit, why) in cases {
        let scratch = installed(if file == CLAUDE { "claude" } else { "gemini" });
        change(&scratch, file, edit);
        leaks(&scratch, why);
    }
}

#[test]
fn the_highest_settings_decide_and_install_mends_a_narrowed_hook() {
    let scratch = installed("claude").with(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    leaks(&scratch, "disableAllHooks");
    change(&scratch, CLAUDE, |it| {
        it["disableAllHooks"] = false.into();
        it["hooks"]["PreToolUse"][0]["matcher"] = "Bash".into();
    });
    scratch.run("install claude").exits(0);
    scratch.run("doctor").exits(0);
}

#[test]
fn a_file_that_its_client_cannot_read_is_reported() {
    for (agent, file, text, flaw) in [
        ("claude", CLAUDE, "{ /* mine */ }", "a comment"),
        ("codex", ".codex/hooks.json", "\u{feff}{}", "a byte-order mark"),
        ("gemini", GEMINI, "{ /* mine */ \"a\": 1, }", "a trailing comma"),
    ] {
        let scratch = Scratch::new().with(file, text);
        scratch.run(&format!("install {agent}")).exits(0).says(flaw).says("NOT held");
        leaks(&scratch, flaw);
    }
}

#[test]
fn codex_is_asked_about_trust() {
    let hook = |trust, enabled| {
        let command = "dryrun hook --agent codex";
        json!([{"eventName": "preToolUse", "command": command, "trustStatus": trust, "enabled": enabled}])
    };
    for (hooks, code, words) in [
        (hook("trusted", true), 0, "Codex trusts the hook"),
        (hook("trusted", false), 1, "disabled"),
        (hook("modified", true), 1, "trust it with /hooks"),
        (json!([]), 1, "does not load the hook"),
    ] {
        let list = json!({"id": 2, "result": {"data": [{"hooks": hooks}]}});
        let server = format!(
            "#!/bin/sh\nread _; echo '{{\"id\":1,\"result\":{{}}}}'; read _; read _; echo '{list}'\n"
        );
        let scratch = installed("codex");
        scratch.shell(&format!(
            "mkdir ../bin; cat > ../bin/codex <<'E'\n{server}E\nchmod +x ../bin/*"
        ));
        let path = format!("{}:/usr/bin:/bin", scratch.top.join("bin").display());
        let outcome = scratch.with_variable("PATH", path).run("doctor");
        outcome.exits(code).says("held and recorded").says(words);
    }
}

#[test]
fn where_and_how_the_client_starts_counts_too() {
    leaks(&installed("gemini").with("../home/.gemini/trustedFolders.json", "{}"), "--skip-trust");
    leaks(&installed("gemini").with(".env", "\u{feff}export AGENT_DRY_RUN='Off' # ci\r\n"), ".env");
    leaks(&installed("codex").with("../home/.codex/.env", "not a line\nAGENT_DRY_RUN=0"), ".env");

    let scratch = installed("gemini").with("sub/file", "");
    scratch.run("-C sub doctor").exits(1).says("install gemini --user");
    scratch.run("install gemini --user").exits(0);
    scratch.run("-C sub doctor").exits(0);
}
