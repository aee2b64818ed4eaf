//! The steps of the GitHub Action, with what a runner gives them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread;

use crate::scratch::{DRYRUN, Outcome, Scratch};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packages/action/run");

/// A job's machine, with a checkout of its own.
fn runner() -> Scratch {
    let scratch = Scratch::new().with("a", "old\n").in_git().with("../temp/.keep", "");
    let top = scratch.top.clone();
    let files = ["GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"];
    let scratch = files.iter().fold(scratch, |it, name| it.with_variable(name, top.join(name)));
    scratch.with_variable("RUNNER_TEMP", top.join("temp")).with_variable("DRYRUN_NAME", "night")
}

fn step(runner: &Scratch, name: &str, variables: &[(&str, &str)]) -> Outcome {
    let folder = Path::new(DRYRUN).parent().unwrap();
    let mut command = runner.command("bash");
    command.env("PATH", format!("{}:/usr/bin:/bin", folder.display()));
    command.args([SCRIPT, name]).envs(variables.iter().copied());
    runner.finish(command.spawn().unwrap(), b"")
}

/// An address, and the one request that comes to it.
fn api() -> (String, thread::JoinHandle<(String, serde_json::Value)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let serve = move || {
        let (mut stream, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).unwrap(), 0);
        }
        let length = head.lines().find_map(|it| it.strip_prefix("Content-Length: ")).unwrap();
        let body = serde_json::from_reader(stream.by_ref().take(length.parse().unwrap())).unwrap();
        stream.get_mut().write_all(b"HTTP/1.0 201 Created\r\n\r\n").unwrap();
        (head, body)
    };
    (address, thread::spawn(serve))
}

#[test]
#[ignore = "needs user namespaces, curl and jq"]
fn one_job_plans_and_comments_and_another_applies_just_that() {
    let planner = runner();
    let agent = r#"sh -c 'echo "$0" > a; echo ::error::Fake' "$(touch real)""#;
    let said = step(&planner, "plan", &[("DRYRUN_COMMAND", agent)]).exits(0).stdout;
    let word = said.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
    assert!(said.ends_with(&format!("::error::Fake\n\n::{word}::\n")), "{said}");
    assert_eq!(planner.shell("git status --short"), "");
    let output = planner.read("../GITHUB_OUTPUT").unwrap();
    let digest = output.trim().strip_prefix("digest=").unwrap();

    let (address, request) = api();
    let place = [("GITHUB_API_URL", &*address), ("GITHUB_REPOSITORY", "o/r"), ("NUMBER", "7")];
    step(&planner, "comment", &[&place[..], &[("TOKEN", "t0")]].concat()).exits(0);
    let (head, body) = request.join().unwrap();
    assert!(head.starts_with("POST /repos/o/r/issues/7/comments") && head.contains("Bearer t0"));
    let summary = planner.read("../GITHUB_STEP_SUMMARY").unwrap();
    assert!(body["body"] == summary && summary.contains("+$(touch real)"), "{summary}");

    // An artifact keeps no modes.
    let applier = runner();
    applier.shell(&format!(
        "cp -r {}/temp/night ../temp; chmod -R a+rX ../temp",
        planner.top.display()
    ));
    step(&applier, "apply", &[("DRYRUN_DIGEST", &"0".repeat(64))])
        .exits(1)
        .says("not the expected");
    step(&applier, "apply", &[("DRYRUN_DIGEST", digest)]).exits(0);
    assert_eq!(applier.read("a").unwrap(), "$(touch real)\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn an_agent_that_changes_nothing_or_fails_gives_no_digest() {
    for (command, code) in [("true", 0), ("sh -c 'rm a; exit 4'", 4), (" ", 1)] {
        let runner = runner();
        step(&runner, "plan", &[("DRYRUN_COMMAND", command)]).exits(code);
        assert_eq!((runner.read("../GITHUB_OUTPUT"), runner.read("a").is_some()), (None, true));
    }
}

#[test]
#[ignore = "needs curl"]
fn it_installs_the_release_for_the_runner() {
    let runner = runner().with("../release/dryrun", "binary");
    runner.shell("cd ../release; tar -czf dryrun-darwin-arm64.tar.gz dryrun");
    let release = format!("file://{}/release", runner.top.display());
    let install = |system| {
        let bare = [("PATH", "/usr/bin:/bin"), ("RELEASE", &release)];
        step(
            &runner,
            "install",
            &[bare, [("RUNNER_OS", system), ("RUNNER_ARCH", "ARM64")]].concat(),
        )
    };
    install("Windows").exits(1).says("no dryrun for windows-arm64");
    install("macOS").exits(0);
    assert_eq!(runner.shell("cat $(cat ../GITHUB_PATH)/dryrun"), "binary");
}
