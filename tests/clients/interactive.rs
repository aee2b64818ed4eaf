//! The whole round on one terminal, with interactive Claude Code. `INSTA_UPDATE=always` records it.

use std::fs;

use serde_json::{Value, json};

use super::as_a_user;
use super::model::{Model, Step};
use super::rehearsal::bash;
use crate::namespace::isolated;
use crate::pty::Terminal;
use crate::scratch::Scratch;
use crate::svg::svg;

const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/round.svg");
const KEY: &str = "\x1c";
pub const END: Step = ("", "", Value::Null);
const GREET: &str = "def greet(name):\n    # Say it nicely.\n    return \"Helo, \" + name\n\n\ndef leave(name):\n    return \"Bye, \" + name\n";

pub fn project(scratch: Scratch) -> Scratch {
    let scratch = scratch.with("greet.py", GREET).with("NOTES.md", "Ship on Monday.\n").in_git();
    let settings = json!({
        "hasCompletedOnboarding": true,
        "theme": "dark-ansi",
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {scratch.root_in_view().to_str().unwrap(): {"hasTrustDialogAccepted": true}},
    });
    scratch.put("../home/.claude.json", settings.to_string());
    scratch.put(
        "../home/.claude/settings.json",
        r#"{"permissions": {"allow": ["Bash"], "defaultMode": "default"}}"#,
    );
    scratch.put("../bin/gh", "#!/bin/sh\necho https://example.com/greeter/issues/42");
    scratch.shell("chmod +x ../bin/gh");
    scratch.with_variable("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
}

pub fn start(scratch: &Scratch, model: &Model, program: &str, arguments: &[&str]) -> Terminal {
    Terminal::start(&as_a_user(scratch, model, true, program, arguments), 96, 28)
}

pub fn prompt<'t>(terminal: &'t mut Terminal, words: &str) -> &'t mut Terminal {
    terminal.press(words).shows(words).press("\r")
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn a_person_reviews_applies_and_keeps_talking() {
    isolated(|| {
        let scratch = project(Scratch::new());
        let steps = vec![
            bash("fix", "sed -i s/Helo/Hello/ greet.py && rm NOTES.md"),
            bash("issue", "gh issue create --title 'Translate the greeting'"),
            END,
            bash("look", "ls; cat greet.py"),
            bash("link", "echo 'Translate: #42' >> NOTES.md"),
            END,
        ];
        let model = Model::start(vec![("Tidy", steps)]);
        let mut terminal = start(&scratch, &model, "dryrun", &["run", "--", "claude"]);
        let mut screens = Vec::new();
        let mut record =
            |terminal: &mut Terminal| screens.push(terminal.settled().emulator.screen().clone());

        terminal.shows("This is a rehearsal");
        prompt(&mut terminal, "Tidy up, and file an issue for what is left");
        record(terminal.shows("1 to modify, 1 to delete, 1 command"));
        terminal.press(KEY).shows("q leave").press("/NOTES\rcKeep my notes").shows("Keep my notes");
        record(&mut terminal);
        terminal.press("\rr/greet.py\ra/gh issue\rK/greet.py\r").shows("2 accepted");
        record(&mut terminal);
        terminal.press("q").shows("Apply?").press("y\n").shows("Press Enter");
        record(&mut terminal);
        assert_eq!(scratch.shell("git status -s"), " M greet.py\n");
        terminal.press("\n").shows("1 to delete, 1 command. Ctrl");

        scratch.shell("sed -i s/Bye/Goodbye/ greet.py; git commit -qam Mine");
        prompt(&mut terminal, "Put its number in the notes");
        record(terminal.shows(": 1 to modify. "));
        for words in [
            "which are real now: modify greet.py",
            "issues/42",
            "on NOTES.md: Keep my notes",
            "rejected: NOTES.md",
        ] {
            assert!(model.heard(words), "{words}");
        }
        assert!(
            ["NOTES.md", "Hello", "Goodbye"].iter().all(|it| model.result("look").contains(it))
        );

        prompt(&mut terminal, "/exit").shows("+Translate: #42").shows("[r]eview it");
        assert_eq!(terminal.press("a\n").shows("Apply?").press("y\n").code(), 0);
        assert_eq!(scratch.read("NOTES.md").unwrap(), "Ship on Monday.\nTranslate: #42\n");
        if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
            // Each character has a place of its own, so a shorter path only leaves some unused.
            let recording = svg(&screens).replace(scratch.root.to_str().unwrap(), "~/greeter");
            fs::write(RECORDING, recording).unwrap();
        }
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn the_agent_can_be_suspended_and_cannot_press_the_key() {
    isolated(|| {
        let scratch = project(Scratch::new()).with_variable("PS1", "shell> ");
        let press = r#"touch f; python3 -c "import fcntl, termios; fcntl.ioctl(open('/dev/console'), termios.TIOCSTI, b'\x1c')"; printf '\034' > /dev/console"#;
        let model = Model::start(vec![("Try", vec![bash("press", press), END])]);
        let mut terminal = start(&scratch, &model, "bash", &["--norc"]);
        terminal
            .shows("shell> ")
            .press("dryrun run --leave -- claude\n")
            .shows("This is a rehearsal");
        prompt(&mut terminal, "Try it").shows("1 to create");
        assert!(!String::from_utf8_lossy(&terminal.output).contains("q leave"));

        terminal
            .press("\x1a")
            .shows("Stopped")
            .press("echo $((6 * 7))\n")
            .shows("42")
            .press("clear; fg\n");
        terminal.settled();
        prompt(&mut terminal, "/exit").shows("dryrun show");
        assert_eq!(terminal.press("exit\n").code(), 0);
    });
}
