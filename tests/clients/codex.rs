//! `dryrun hook` under Codex, with its sandbox off.

use agent_dryrun::Client;
use serde_json::json;

use super::model::{Model, Step};
use super::{BROKEN_HOOKS, assert_results, hooked, play};
use crate::namespace::isolated;
use crate::scratch::Scratch;

/// Starts a scripted model, and makes it Codex's.
pub fn model(scratch: &Scratch, steps: Vec<Step>) -> Model {
    use_model(scratch, Model::start(vec![("MAIN", steps)]))
}

pub fn use_model(scratch: &Scratch, model: Model) -> Model {
    let provider =
        format!("name = 'scripted'\nbase_url = '{}/v1'\nwire_api = 'responses'", model.url);
    scratch.put(
        "../home/.codex/config.toml",
        format!("model_provider = 'scripted'\n[model_providers.scripted]\n{provider}\n"),
    );
    model
}

pub fn shell(id: &'static str, command: &str) -> Step {
    (id, "exec_command", json!({"cmd": command}))
}

pub fn patch(id: &'static str, body: &str) -> Step {
    (id, "apply_patch", format!("*** Begin Patch\n{body}\n*** End Patch\n").into())
}

fn codex(scratch: &Scratch, hook: &str, steps: Vec<Step>) -> Model {
    with_hook(scratch, hook, model(scratch, steps))
}

pub fn with_hook(scratch: &Scratch, hook: &str, model: Model) -> Model {
    scratch.put("../home/.codex/hooks.json", hooked(Client::Codex, hook).to_string());
    // The first flag stands in for the person who trusts the hook.
    let arguments = [
        "exec",
        "--dangerously-bypass-hook-trust",
        "--skip-git-repo-check",
        "-s",
        "danger-full-access",
        "MAIN",
    ];
    play(scratch, &model, true, "codex", &arguments).exits(0);
    model
}

fn project() -> Scratch {
    Scratch::new().with("a.txt", "one\r\ntwo\r\n").with("old.txt", "old\n")
}

fn work() -> Vec<Step> {
    vec![
        shell("read", "tr a-z A-Z < a.txt"),
        patch("add", "*** Add File: docs/new.txt\n+v1\n*** Update File: a.txt\n@@\n-one\n+1"),
        patch("update", "*** Update File: docs/new.txt\n@@\n-v1\n+v2\n*** Delete File: old.txt"),
        shell(
            "heredoc",
            "cd docs && apply_patch <<'E'\n*** Begin Patch\n*** Update File: new.txt\n*** Move to: moved.txt\n@@\n-v2\n+v3\n*** End Patch\nE",
        ),
        ("append", "exec_command", json!({"cmd": "echo more >> ../a.txt", "workdir": "sub"})),
        shell("stale", "cat a.txt"),
    ]
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn patches_build_on_each_other_and_apply_gives_what_a_direct_run_gives() {
    isolated(|| {
        let [held, direct] = [project(), project().with_variable("AGENT_DRY_RUN", "off")]
            .map(|it| it.with("sub/keep", "").in_git());
        let before = held.snapshot();
        let model = codex(&held, "dryrun hook --agent codex", work());
        assert_eq!(held.snapshot(), before);
        assert_results(&model, &[("read", "ONE"), ("stale", "one")]);
        assert_results(
            &model,
            &["add", "update", "heredoc", "append"].map(|id| (id, "Held and recorded")),
        );
        assert!(model.heard("This session is a dry run"));
        assert!(model.heard("without the held changes to a.txt"));

        codex(&direct, "dryrun hook --agent codex", work());
        held.run("apply --yes").exits(0);
        assert_eq!(held.read("docs/moved.txt").unwrap(), "v3\n");
        let files = |scratch: &Scratch| {
            scratch
                .snapshot()
                .into_iter()
                .filter(|it| !it.0.starts_with(".git"))
                .collect::<Vec<_>>()
        };
        assert_eq!(files(&held), files(&direct));
    });
}

#[test]
#[ignore = "needs the clients and user namespaces"]
fn nothing_gets_through_a_missing_or_crashing_hook() {
    isolated(|| {
        for hook in BROKEN_HOOKS {
            let scratch = project();
            let before = scratch.snapshot();
            let model = codex(
                &scratch,
                hook,
                vec![patch("add", "*** Add File: f\n+x"), shell("rm", "rm a.txt")],
            );
            assert_eq!(scratch.snapshot(), before, "{hook}");
            assert_results(&model, &["add", "rm"].map(|id| (id, "dryrun held this call")));
        }
    });
}
