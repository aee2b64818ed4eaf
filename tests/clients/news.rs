//! Each client goes on in its plan when it resumes, and hears what a reviewer has made of that.

use serde_json::json;

use super::model::{Model, Step};
use super::{codex, copilot, gemini, opencode, play, rehearsal};
use crate::namespace::isolated;
use crate::scratch::Scratch;

/// `set_up` points the client at a model.
fn resumes_and_hears(
    commands: [&str; 2],
    shell: fn(&'static str, &str) -> Step,
    set_up: fn(&Scratch, Model) -> Model,
) {
    isolated(|| {
        let needs_mounts = ["codex", "copilot"].iter().any(|it| commands[0].starts_with(it));
        let scratch = Scratch::new().in_git();
        let scratch = if needs_mounts { scratch.on("overlay") } else { scratch };
        let turn = |command: &str, step| {
            let model = set_up(&scratch, Model::start(vec![("MAIN", vec![step])]));
            let words = Vec::from_iter(["run", "--"].into_iter().chain(command.split(' ')));
            (play(&scratch, &model, true, "dryrun", &words).exits(0), model)
        };
        turn(commands[0], shell("make", "touch kept unwanted"));
        scratch.run("review --reject unwanted --comment kept 'Well done'").exits(0);
        let (outcome, model) = turn(commands[1], shell("look", "echo FILES $(ls)."));
        outcome.says("Going on in plan");
        assert!(model.result("look").contains("FILES kept."), "{}", model.result("look"));
        assert!(model.heard("comments on kept: Well done") && model.heard("rejected: unwanted"));
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn claude_code() {
    let flags = "-p MAIN --permission-mode bypassPermissions";
    resumes_and_hears(
        [&format!("claude {flags}"), &format!("claude -c {flags}")],
        rehearsal::bash,
        |_, it| it,
    );
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn codex() {
    resumes_and_hears(
        ["codex exec MAIN", "codex exec resume --last MAIN"],
        codex::shell,
        codex::use_model,
    );
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn gemini() {
    let flags = gemini::ARGUMENTS.join(" ");
    let commands = [&*format!("gemini {flags}"), &format!("gemini --resume latest {flags}")];
    resumes_and_hears(commands, gemini::shell, |scratch, model| {
        gemini::set_up(scratch, json!({}));
        model
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn copilot() {
    let flags = copilot::ARGUMENTS.join(" ");
    resumes_and_hears(
        [&format!("copilot {flags}"), &format!("copilot --continue {flags}")],
        copilot::shell,
        |_, it| it,
    );
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn opencode() {
    resumes_and_hears(
        ["opencode run MAIN", "opencode run -c MAIN"],
        opencode::shell,
        |scratch, model| {
            opencode::set_up(scratch, &model, "scripted", json!({}));
            model
        },
    );
}
