//! `dryrun run -- codex` and `dryrun run -- gemini`.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use agent_dryrun::Client;
use serde_json::json;

use super::model::{Model, Step};
use super::rehearsal::with_a_remote;
use super::{assert_results, codex, gemini, hooked, play};
use crate::namespace::isolated;
use crate::scratch::{Outcome, Scratch};

fn rehearse_codex(scratch: &Scratch, flags: &[&str], steps: Vec<Step>) -> (Model, Outcome) {
    let model = codex::model(scratch, steps);
    let arguments = [&["run", "--", "codex", "exec"], flags, &["MAIN"]].concat();
    let outcome = play(scratch, &model, true, "dryrun", &arguments);
    (model, outcome)
}

fn rehearse_gemini(scratch: &Scratch, steps: Vec<Step>) -> (Model, Outcome) {
    let model = Model::start(vec![("MAIN", steps)]);
    let arguments = [&["run", "--", "gemini"][..], &gemini::ARGUMENTS].concat();
    let outcome = play(scratch, &model, true, "dryrun", &arguments);
    (model, outcome)
}

/// A project whose `call.sh` calls a server of the test's, and work that follows writing `test.sh`.
pub fn project_and_work(shell: fn(&'static str, &str) -> Step) -> (Scratch, Vec<Step>) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let fetch = format!("curl -sS http://{}/", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut caller in server.incoming().flatten() {
            let _ = caller.read(&mut [0; 4096]);
            let _ = caller.write_all(b"HTTP/1.0 200 OK\r\n\r\nFROM OUTSIDE");
        }
    });
    let steps = vec![
        shell("sed", "sed -i s/41/42/ src/lib.sh"),
        shell("test", "bash test.sh"),
        shell("read", &fetch),
        shell("call", "sh ../home/call.sh"),
        shell("push", "git add -A && git commit -qm Answer && git push -q origin main"),
    ];
    (with_a_remote().with("../home/call.sh", fetch), steps)
}

pub const TEST: &str = "source src/lib.sh; echo ANSWER $answer";

pub fn check_and_apply(scratch: &Scratch, model: &Model) {
    assert_results(
        model,
        &[
            ("test", "ANSWER 42"),
            ("read", "FROM OUTSIDE"),
            ("call", "Failed to connect"),
            ("push", "Held and recorded"),
        ],
    );
    for words in ["This session is a rehearsal", "Now in the plan: modify src/lib.sh."] {
        assert!(model.heard(words), "{words}");
    }
    assert!(!model.heard("could NOT be recorded"));
    let actions = scratch.actions();
    assert_eq!(actions[..2], ["create test.sh", "modify src/lib.sh"]);
    assert_eq!(actions[3..], ["command git push -q origin main"]);
    assert_eq!(scratch.shell("git -C ../remote for-each-ref"), "");
    scratch.run("apply --yes").exits(0);
    assert_eq!(
        scratch.shell("git status -s; git -C ../remote show main:src/lib.sh"),
        "answer=42\n"
    );
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn codex_really_works_and_every_shell_is_confined() {
    isolated(|| {
        let (scratch, mut steps) = project_and_work(codex::shell);
        let scratch = scratch.on("overlay");
        steps.insert(0, codex::patch("write", &format!("*** Add File: test.sh\n+{TEST}")));
        let call = "sh ../home/call.sh";
        let others = [
            ("sh", json!({"cmd": call, "shell": "/bin/sh"})),
            ("unknown", json!({"cmd": call, "shell": "/usr/bin/perl"})),
            ("copy", json!({"cmd": call, "shell": scratch.top.join("home/bash")})),
            ("tty", json!({"cmd": call, "tty": true, "login": false})),
        ];
        fs::copy("/bin/bash", scratch.top.join("home/bash")).unwrap();
        steps.extend(others.iter().map(|(id, input)| (*id, "exec_command", input.clone())));
        steps.push(codex::shell("state", "touch ~/.codex/mark"));
        let before = scratch.snapshot();
        let (model, outcome) =
            rehearse_codex(&scratch, &["-c", "model_reasoning_effort=low"], steps);
        outcome.exits(0).says("reasoning effort: low");
        assert_eq!(scratch.snapshot(), before);
        assert_results(&model, &others.map(|(id, _)| (id, "Failed to connect")));
        assert_results(&model, &[("state", "Read-only")]);
        assert!(scratch.top.join("home/.codex/sessions").exists());
        assert!(!scratch.read("../home/.codex/config.toml").unwrap().contains("hooks"));
        check_and_apply(&scratch, &model);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn gemini_really_works_beside_an_installed_hook() {
    isolated(|| {
        let (scratch, mut steps) = project_and_work(gemini::shell);
        steps.insert(0, gemini::write("write", "test.sh", TEST));
        gemini::set_up(&scratch, hooked(Client::Gemini, "dryrun hook --agent gemini"));
        scratch.shell(&format!(
            r#"cd ~/.gemini; sed -i 's/"folderTrust":{{"enabled":false/"folderTrust":{{"enabled":true/' settings.json
            echo '{}' > trustedFolders.json"#,
            json!({scratch.root.to_str().unwrap(): "TRUST_FOLDER"})
        ));
        let (before, settings) =
            (scratch.snapshot(), scratch.read("../home/.gemini/settings.json"));
        let (model, outcome) = rehearse_gemini(&scratch, steps);
        outcome.exits(0);
        assert_eq!(
            (scratch.snapshot(), scratch.read("../home/.gemini/settings.json")),
            (before, settings)
        );
        assert!(!model.heard("This session is a dry run"));
        let kept = scratch.shell("cd ~/.gemini; ls . tmp/*/chats");
        assert!(
            kept.contains("session-") && kept.contains("projects.json") && !kept.contains("dryrun"),
            "{kept}"
        );
        check_and_apply(&scratch, &model);
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn no_command_runs_in_a_shell_that_would_not_confine_it() {
    isolated(|| {
        let launch = |scratch: &Scratch, model, agent, script: &str, arguments: &[&str]| {
            scratch.put("../launcher", format!("#!/bin/sh\n{script}"));
            scratch.shell("chmod +x ../launcher; mkdir -p ~/other; cp /bin/bash ~/other");
            let arguments = [&["run", "--agent", agent, "--", "../launcher"], arguments].concat();
            play(scratch, model, true, "dryrun", &arguments)
        };
        let [first, second] = [(); 2].map(|()| with_a_remote().on("overlay"));
        let third = with_a_remote();
        let step = || vec![codex::shell("echo", "echo RAN | tr A-Z a-z; touch f")];

        let model = codex::model(&first, step());
        launch(&first, &model, "codex", r#"PATH=~/other:$PATH exec codex "$@""#, &["exec", "MAIN"])
            .exits(0)
            .says("nothing to apply");
        assert_results(&model, &[("echo", "a shell that the rehearsal cannot confine")]);

        // A login shell of a kind that Codex does not know is no obstacle.
        let model = codex::model(&second, step());
        launch(&second, &model, "codex", r#"SHELL=/bin/false exec codex "$@""#, &["exec", "MAIN"])
            .exits(0);
        assert_eq!((second.actions(), second.read("f")), (vec!["create f".into()], None));

        let model = Model::start(vec![]);
        gemini::set_up(&third, json!({}));
        launch(
            &third,
            &model,
            "gemini",
            r#"PATH=~/other:$PATH exec gemini "$@""#,
            &gemini::ARGUMENTS,
        )
        .exits(1)
        .says("did not get as far as its hooks");
        assert!(!model.heard("MAIN"));
    });
}

fn refuses_to_start_without_hooks(scratch: Scratch) {
    let scratch = scratch.with(".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#);
    gemini::set_up(&scratch, json!({}));
    for ((model, outcome), words) in [
        (rehearse_codex(&scratch, &["--disable", "hooks"], vec![]), "does not call hooks"),
        (rehearse_codex(&scratch, &["--cloud"], vec![]), "out of dryrun's reach"),
        (rehearse_gemini(&scratch, vec![]), "hooksConfig"),
    ] {
        outcome.exits(1).says(words);
        assert!(!model.heard("MAIN"));
    }
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn neither_starts_if_its_hooks_are_off() {
    isolated(|| {
        refuses_to_start_without_hooks(with_a_remote());
        rehearse_codex(&with_a_remote().on("overlay"), &["-s", "read-only"], vec![])
            .1
            .exits(1)
            .says("own sandbox");
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn without_a_view_their_writes_are_held() {
    isolated(|| {
        // Codex's shells can only be confined by a mount.
        let (first, second) = (with_a_remote().on("clone"), with_a_remote().without_a_view());
        gemini::set_up(&second, json!({}));
        for (scratch, (model, outcome)) in [
            (
                &first,
                rehearse_codex(&first, &[], vec![codex::patch("write", "*** Add File: f\n+x")]),
            ),
            (&second, rehearse_gemini(&second, vec![gemini::write("write", "f", "x")])),
        ] {
            outcome.exits(0).says("will be held instead");
            assert_results(&model, &[("write", "[DRY-RUN]")]);
            assert_eq!((scratch.actions(), scratch.read("f")), (vec!["create f".into()], None));
        }
        let conversations = second.shell("cat ~/.gemini/tmp/*/chats/*");
        assert!(conversations.contains("Successfully") && !conversations.contains("Hello"));
        refuses_to_start_without_hooks(with_a_remote().without_a_view());
    });
}
