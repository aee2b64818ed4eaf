//! Checks and rehearsed turns. Every test here needs user namespaces.

use rustix::process::{Pid, Signal, kill_process};

use super::stop::wait_until;
use super::{APPLY, COMMIT, facts};
use crate::scratch::{DRYRUN, Outcome, Scratch, snapshot};

/// A step that rehearses `script` as a plain command.
pub fn rehearsed(id: &str, script: &str) -> String {
    format!("id = '{id}', agent = ['bash', '-ec', {script:?}]")
}

pub fn check(id: &str, script: &str) -> String {
    format!("id = '{id}', check = {:?}", format!("set -ex; {script}"))
}

/// As a user who is surely not root, and with the state folder in its usual place.
fn run(scratch: &Scratch) -> Outcome {
    let mut command = scratch.command("unshare");
    command.args([
        "--map-user=1000",
        "--map-group=1000",
        DRYRUN,
        "flow",
        "run",
        "../flow.toml",
        "--json",
    ]);
    scratch.finish(command.spawn().unwrap(), b"")
}

fn project() -> Scratch {
    let scratch = Scratch::new()
        .with("a", "a\n")
        .with("old/deep/b", "b\n")
        .with(".gitignore", "node_modules\n");
    let state = scratch.top.join("home/.local/state/dryrun");
    scratch.with_variable("AGENT_DRY_RUN_HOME", state).in_git()
}

#[test]
#[ignore = "needs user namespaces"]
fn held_and_rehearsed_turns_and_checks_all_see_the_one_plan() {
    let scratch = project();
    scratch.flow(&[
        &scratch.held_agent("one", &["echo 1 >> a", "mv old/deep/b b; rm -r old", "mkdir -p d/e; ln -s ../a d/link; chmod 555 d"]),
        &check("first", "test $(tail -1 d/link) = 1; test ! -e old; test -f b; test ! -w d; rm a; touch stray"),
        &rehearsed("two", "test ! -e stray; echo 2 >> a; rm b; mkdir node_modules; touch node_modules/x"),
        &scratch.held_agent("three", &["echo 3 >> a", "mkdir old b; touch old/new"]),
        &check("second", "test -e node_modules/x; test -d b; test $(ls old) = new; test $(wc -l < a) = 4; git commit -qam no"),
        &rehearsed("four", "test $(git rev-list --count HEAD) = 1; echo 4 >> a"),
        COMMIT,
    ]);
    run(&scratch).exits(0);
    assert_eq!(
        scratch.shell("cat a; git show --name-status --format=; git status --short; ls"),
        "a\n1\n2\n3\n4\nM\ta\nA\td/link\nD\told/deep/b\nA\told/new\na\nb\nd\nnode_modules\nold\n"
    );
    assert!(!snapshot(&scratch.top.join("home")).keys().any(|path| path.ends_with("upper")));
    scratch.save_and_replay();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_retry_gives_the_agent_what_the_check_printed() {
    let scratch = project();
    let before = scratch.snapshot();
    let test = "id = 'test', check = 'grep -q magic a || { echo say; echo magic >&2; exit 4; }', retries = 1";
    scratch.flow(&[&rehearsed("work", "cat >> a"), test]);
    let passed = run(&scratch).exits(0).json();
    assert!(
        facts(&passed, "told")[1]
            .as_str()
            .unwrap()
            .ends_with("code 4. Go on from them, and mend the cause. It printed:\n\nsay\nmagic\n")
    );

    scratch.flow(&[&rehearsed("work", "echo deaf >> a"), test, APPLY]);
    let failed = run(&scratch).exits(1).json();
    assert_eq!(failed["end"]["at"], serde_json::json!({"step": "test", "attempt": 2}));
    assert_eq!(scratch.snapshot(), before);
    scratch.save_and_replay();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_rehearsal_that_is_ended_or_killed_does_its_work_once() {
    for signal in [Signal::INT, Signal::KILL] {
        let scratch = project();
        let script = "echo once >> begun; sleep ${PAUSE:-600}; touch ended";
        scratch.flow(&[&rehearsed("work", script), &check("test", "test -e begun"), APPLY]);
        let running = scratch.start("flow run ../flow.toml");
        wait_until(|| {
            snapshot(&scratch.top.join("home")).keys().any(|path| path.ends_with("begun"))
        });
        kill_process(Pid::from_child(&running), signal).unwrap();
        scratch.finish(running, b"");
        let scratch = scratch.with_variable("PAUSE", "0");
        scratch.run_flow("--from last").exits(0);
        assert_eq!(scratch.shell("git status --short; cat begun"), "?? begun\n?? ended\nonce\n");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn without_a_view_a_flow_with_a_check_does_not_start() {
    crate::namespace::isolated(|| {
        let scratch = project().on("overlay");
        scratch.shell("mount -t tmpfs none old");
        scratch.flow(&[&scratch.held_agent("work", &["rm a"]), &check("test", "true")]);
        scratch.run_flow("").exits(1).says("is a mount inside the project; unmount it");
        assert_eq!(scratch.read("../turns"), None);
        scratch.shell("umount old");
    });
}

#[test]
#[ignore = "needs user namespaces"]
fn the_git_commit_follows_what_the_agent_has_staged_and_committed() {
    let cases = [
        (
            "echo draft | tee n >> a; git add -A; git commit -qm 1; rm n; echo a > a",
            "a\n",
            "old/deep/b",
        ),
        ("echo draft > a; git commit -qam 1; echo final > a", "final\n", "old/deep/b"),
        ("echo draft > a; git add a; echo final > a", "final\n", "old/deep/b"),
        ("git rm -qr --cached old; echo old >> .gitignore", "a\n", ""),
    ];
    for (script, a, others) in cases {
        let scratch = project();
        scratch.flow(&[&rehearsed("work", script), COMMIT]);
        run(&scratch).exits(0);
        let state = scratch.shell("git status --short; git show HEAD:a; git ls-files n old");
        assert_eq!(state.trim(), format!("{a}{others}").trim(), "{script}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_rehearsed_turn_starts_again_from_the_turns_before_it() {
    let scratch = project();
    let second = rehearsed("two", "echo 2 >> a; test -z \"$FAIL\"");
    scratch.flow(&[&rehearsed("one", "echo 1 >> a; rm -r old"), &second, APPLY]);
    let scratch = scratch.with_variable("FAIL", "1");
    scratch.run_flow("").exits(1);
    let scratch = scratch.with_variable("FAIL", "");
    scratch.run_flow("--from last").exits(0);
    assert_eq!(scratch.shell("cat a; ls"), "a\n1\n2\na\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_retry_is_told_what_is_held_and_how_a_long_output_began() {
    let scratch = project();
    let test = "id = 'test', check = 'echo FIRST; yes | head -c 9000000; false', retries = 1";
    scratch.flow(&[&scratch.held_agent("work", &["git push"]), test]);
    let run = run(&scratch).exits(1).json();
    let told = facts(&run, "told")[1].as_str().unwrap();
    assert!(told.contains("Do not repeat them:\n- git push") && told.contains("printed:\n\nFIRST"));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_view_that_is_made_again_keeps_the_plans_large_content() {
    let scratch = Scratch::new();
    let is_ready = check("ready", "test -e ~/ready");
    scratch.flow(&[&rehearsed("work", "truncate -s 65M large"), &is_ready, APPLY]);
    scratch.run_flow("").exits(1);
    // As a power cut may leave it.
    scratch.shell("touch ~/ready; truncate -s 0 ../state/projects/*/views/*/session.json");
    scratch.run_flow("--from last");
    assert_eq!(
        scratch.shell("cat large ../state/projects/*/views/*/blobs/* | wc -c"),
        "68157440\n"
    );
}
