//! Planning in CI and applying after approval, as the guide has it.

use std::path::Path;

use super::lines;
use crate::scratch::{DRYRUN, Outcome, Scratch};

/// A job's machine: a checkout of its own, and an empty state folder.
fn runner(store: &Scratch) -> Scratch {
    let scratch = Scratch::new().with("long", lines(&[])).in_git();
    let folder = Path::new(DRYRUN).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    scratch
        .with_variable("PATH", path)
        .with_variable("STORE", &store.top)
        .with_variable("PLAN", store.top.join("plan"))
}

/// Runs the guide's block of shell that starts with `title`.
fn follow_the_guide(scratch: &Scratch, title: &str) -> Outcome {
    let block = include_str!("../../docs/guide.md")
        .split("```sh\n")
        .find(|it| it.starts_with(title))
        .unwrap();
    let script = block.split("```").next().unwrap();
    scratch.finish(scratch.command("bash").args(["-ec", script]).spawn().unwrap(), b"")
}

#[test]
fn a_refresh_fits_an_export_to_a_checkout_under_another_umask() {
    let (store, files) = (Scratch::new(), "umask $0; rm long; echo a > a; echo b > b");
    let [planner, applier] = ["002", "022"].map(|mask| {
        let scratch = runner(&store);
        scratch.shell(&files.replace("$0", mask));
        scratch
    });
    planner.bash("echo more >> a; rm b");
    planner.shell("dryrun export --to $PLAN");
    applier.shell("dryrun refresh $PLAN && dryrun apply --yes");
    assert_eq!(applier.shell("stat -c '%n %a' *; cat a"), "a 644\na\nmore\n");
}

/// Plans an edit, an announcement, and a push that fails until `remote` exists.
fn planned() -> (Scratch, String) {
    let store = Scratch::new();
    let planner = runner(&store);
    planner.write("long", &lines(&[2, 28]));
    planner.bash("sh -c 'echo announced >> \"$STORE/outside\"'");
    planner.bash("sh -c 'cat long > \"$STORE/remote/long\"'");
    follow_the_guide(&planner, "# The planning job").exits(0);
    assert!(planner.read("../project/plan.md").is_some_and(|it| it.contains("+new 28")));
    (store, planner.read("digest").unwrap().trim().into())
}

fn apply_on_a_new_runner(store: &Scratch, digest: &str) -> (Scratch, Outcome) {
    let runner = runner(store).with_variable("DIGEST", digest);
    let outcome = follow_the_guide(&runner, "# The applying job");
    (runner, outcome)
}

#[test]
fn a_rerun_repeats_nothing() {
    let (store, digest) = planned();
    store.put("../remote/long", "");
    apply_on_a_new_runner(&store, &"0".repeat(64)).1.exits(1).says("not the expected");
    let (first, outcome) = apply_on_a_new_runner(&store, &digest);
    outcome.exits(0);
    assert_eq!(
        [first.read("long"), store.read("../remote/long")],
        [Some(lines(&[2, 28])), Some(lines(&[2, 28]))]
    );

    let (second, outcome) = apply_on_a_new_runner(&store, &digest);
    outcome.exits(0).says("Nothing is left to apply");
    assert_eq!(
        [second.read("long"), store.read("../outside")],
        [Some(lines(&[])), Some("announced\n".into())]
    );
    second.run(&format!("compare --journal {}/plan", store.top.display())).exits(0);
}

#[test]
fn after_a_failure_a_new_checkout_gets_the_files_again_and_no_command_twice() {
    let (store, digest) = planned();
    apply_on_a_new_runner(&store, &digest).1.exits(3).says("Failed");
    store.put("../remote/long", "");
    let (second, outcome) = apply_on_a_new_runner(&store, &digest);
    outcome.exits(3).says("--rerun 2");
    assert_eq!(
        [second.read("long"), store.read("../remote/long")],
        [Some(lines(&[2, 28])), Some("".into())]
    );

    second.run(&format!("apply {}/plan --yes --without 2", store.top.display())).exits(0);
    assert_eq!(
        [store.read("../remote/long"), store.read("../outside")],
        [Some(lines(&[2, 28])), Some("announced\n".into())]
    );
    apply_on_a_new_runner(&store, &digest).1.exits(0).says("Nothing is left to apply");
}

#[test]
fn a_runner_that_is_killed_in_a_command_leaves_that_in_the_export() {
    let store = Scratch::new();
    let planner = runner(&store);
    planner.bash("echo once >> \"$STORE/outside\"; kill -9 $PPID");
    let digest = planner.run(&format!("export --to {}/plan", store.top.display())).exits(0).stdout;
    assert_ne!(apply_on_a_new_runner(&store, digest.trim()).1.code, Some(0));
    apply_on_a_new_runner(&store, digest.trim()).1.exits(3).says("may have run");
    assert_eq!(store.read("../outside").unwrap(), "once\n");
}

#[test]
fn the_review_travels_too() {
    let store = Scratch::new();
    let planner = runner(&store);
    planner.write("long", &lines(&[2, 28]));
    planner.run("review --accept long:2").exits(0);
    let export = format!("export --to {}/plan", store.top.display());
    let digest = planner.run(&export).exits(0).stdout;
    planner.run(&export).exits(1).says("is not empty");
    let (runner, outcome) = apply_on_a_new_runner(&store, digest.trim());
    outcome.exits(0);
    assert_eq!(runner.read("long"), Some(lines(&[28])));
}

#[test]
fn secrets_need_consent() {
    let scratch = Scratch::new().with("old.pem", "key");
    scratch.bash("rm old.pem");
    scratch.run("export --to ../harmless").exits(0);
    scratch.write(".env", "KEY=1");
    scratch.run("export --to ../out").exits(1).says(".env").says("--include-secrets");
    assert_eq!(scratch.on_terminal("export --to ../out").shows("[y/N]").press("\n").code(), 1);
    assert!(!scratch.top.join("out").exists());
    scratch.run("export --to ../out --include-secrets").exits(0);
    scratch.run("show ../out").says("+KEY=1");
}
