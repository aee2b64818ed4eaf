//! `dryrun flow run` and `flow save` with a held agent, which need no namespaces.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::{APPLY, ASK, COMMIT, as_file, essence, facts};
use crate::scratch::Scratch;

fn project() -> Scratch {
    Scratch::new().with("a", "a\n").with("b", "b\n")
}

fn file_of(run: &Value) -> &str {
    run["path"].as_str().unwrap()
}

#[test]
fn all_turns_add_to_one_plan_and_the_input_stays_text() {
    let scratch = project().with_variable("AGENT_DRY_RUN", "off");
    scratch.flow(&[
        &scratch.held_agent("one", &["ls", "echo 1 >> a"]),
        &scratch.held_agent("two", &["mv a c"]),
    ]);
    let (before, input) = (scratch.snapshot(), "--help $(touch x) `touch y` \"; touch z");
    let run =
        scratch.run_flow(&format!("--json --input '{input}'")).exits(0).says("dryrun apply").json();

    assert_eq!(scratch.snapshot(), before);
    assert_eq!(scratch.read("../turns").unwrap(), format!("{input}[one]\n{input}[two]\n"));
    assert_eq!((&run["outcome"], &run["end"]["how"]), (&"finished".into(), &"done".into()));
    assert_eq!(fs::read_to_string(file_of(&run)).unwrap(), as_file(&run["journal"]));
    assert_eq!(fs::metadata(file_of(&run)).unwrap().permissions().mode() & 0o777, 0o600);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.read("c").unwrap(), "a\n1\n");
}

#[test]
fn without_a_terminal_it_waits_and_then_applies_just_what_was_accepted() {
    let scratch = project();
    scratch.flow(&[&scratch.held_agent("work", &["rm a b"]), ASK, APPLY]);
    let id = scratch.feed("flow run ../flow.toml --json --input-file -", "Go\n").exits(3).json()["journal"][0]["plan"].take();
    let resume = || scratch.run_flow(&format!("--from {}", id.as_str().unwrap()));
    scratch.run("review --reject a").exits(0);
    resume().exits(3).says("Waiting at `ask`: 1 change to decide");
    scratch.run("review --reject b").exits(0);
    resume().exits(1).says("Rejected at `ask`");
    scratch.run("review --accept b").exits(0);
    resume().exits(0);

    assert_eq!((scratch.read("a").is_some(), scratch.read("b")), (true, None));
    assert_eq!(scratch.read("../turns").unwrap(), "Go\n[work]\n");
    resume().exits(1).says("this run is done");
    assert!(scratch.save_and_replay().contains("reject = [\"./a\"]"));
    scratch.run("undo --yes").exits(0);
    assert_eq!(scratch.snapshot(), project().snapshot());
}

#[test]
fn on_a_terminal_it_asks_its_question_over_the_review() {
    let scratch = project();
    scratch.flow(&[&scratch.held_agent("work", &["rm a b"]), ASK, APPLY]);
    let mut terminal = scratch.on_terminal("flow run ../flow.toml");
    terminal.shows("Well?").shows("2 undecided");
    assert_eq!(terminal.press("q").shows("Waiting at `ask`").code(), 3);

    let mut terminal = scratch.on_terminal("flow run ../flow.toml --from last");
    terminal.shows("2 undecided").press("jr").shows("1 rejected").press("a").shows("1 accepted");
    assert_eq!(terminal.press("q").shows("Done").code(), 0);
    assert_eq!((scratch.read("a").is_some(), scratch.read("b")), (true, None));
}

#[test]
fn decisions_can_be_changed_or_reset_until_the_commit() {
    let scratch = project().with("c", "").with("dryrun.toml", "apply.max_actions = 1");
    scratch.flow(&[&scratch.held_agent("work", &["rm a b c"]), ASK, APPLY]);
    scratch.run_flow("").exits(3);
    scratch.run("review --reject a --accept-rest").exits(0);
    scratch.run_flow("--from last").exits(1).says("the limit is 1");
    scratch.put("dryrun.toml", "");
    scratch.run("review --skip b").exits(0);
    scratch.run_flow("--from last").exits(3).says("Waiting at `commit`");
    scratch.run("review --reset").exits(0).says("a flow waits for this");
    scratch.run_flow("--from last").exits(3).says("3 changes to decide");
    scratch.run("review --reject a --accept-rest").exits(0);
    scratch.run_flow("--from last").exits(0);
    assert_eq!(scratch.shell("ls"), "a\ndryrun.toml\n");
}

#[test]
fn ctrl_c_on_the_review_cancels_although_all_is_accepted() {
    let scratch = project();
    scratch.flow(&[&scratch.held_agent("work", &["rm a b"]), ASK, APPLY]);
    let mut terminal = scratch.on_terminal("flow run ../flow.toml");
    terminal.shows("2 undecided").press("Ay").shows("2 accepted");
    assert_eq!(terminal.press("\x03").shows("Cancelled").code(), 1);
    assert!(scratch.read("a").is_some());
}

#[test]
fn a_turn_that_is_taken_again_doubles_nothing() {
    let scratch = project().with("count.sh", "echo x >> ~/ran");
    let calls = ["echo 2 >> b", "sh count.sh", "!test -e ../again || exit 1"];
    scratch.flow(&[
        &scratch.held_agent("one", &["echo 1 > c"]),
        &scratch.held_agent("two", &calls),
        APPLY,
    ]);
    let b = scratch.read("b").unwrap();
    scratch.run_flow("").exits(1);
    scratch.put("../again", "");
    scratch.run_flow("--from last").exits(0).says("takes out the 2 actions");
    assert_eq!(scratch.shell("cat c b ~/ran"), format!("1\n{b}2\nx\n"));
    scratch.save_and_replay();
}

#[test]
fn json_has_an_outcome_also_for_what_cannot_be_read() {
    let scratch = project();
    scratch.flow(&[&scratch.held_agent("work", &[])]);
    for arguments in ["run none", "run ../flow.toml --from none", "test ../flow.toml none"] {
        let refused = scratch.run(&format!("flow {arguments} --json")).exits(1).says("none");
        assert_eq!(refused.json()["outcome"], "refused");
    }
}

#[test]
fn a_changed_flow_plan_input_or_project_is_refused() {
    type Meddle = fn(&Scratch);
    let meddlings: [(Meddle, &str, &str); 6] = [
        (
            |it| it.put("../flow.toml", it.read("../flow.toml").unwrap().replace("Well", "So")),
            "",
            "flow has changed",
        ),
        (
            |it| _ = it.shell(&format!("sed -i.old '$d' {}", it.plan_path().display())),
            "",
            "no longer as the run left it",
        ),
        (|it| _ = it.run("discard").exits(0), "", "no longer as the run left it"),
        (|it| _ = it.run("apply --yes").exits(0), "", "applied outside the flow"),
        (|_| {}, "--input other", "another input"),
        (|it| it.put("../home/flow.toml", ""), "-C ../home", "another project"),
    ];
    for (meddle, flags, why) in meddlings {
        let scratch = project();
        scratch.flow(&[&scratch.held_agent("work", &["rm a b"]), ASK, APPLY]);
        let run = scratch.run_flow("--json").exits(3).json();
        meddle(&scratch);
        let refused = scratch
            .run_flow(&format!("--json --from {} {flags}", file_of(&run)))
            .exits(1)
            .says(why);
        assert_eq!(refused.json()["outcome"], "refused");
        assert_eq!(fs::read_to_string(file_of(&run)).unwrap(), as_file(&run["journal"]));
    }
}

#[test]
fn from_every_prefix_of_the_commit_nothing_is_done_twice() {
    let scratch = project().with("count.sh", "echo x >> ~/ran").in_git();
    scratch.flow(&[&scratch.held_agent("work", &["echo 1 >> a", "sh count.sh"]), COMMIT]);
    let run = scratch.run_flow("--json").exits(0).json();
    let (lines, after) = (run["journal"].as_array().unwrap(), scratch.snapshot());
    let turn_is_over = lines.iter().position(|line| line.get("step").is_some()).unwrap() + 1;
    for length in 1..lines.len() {
        // Its last line is torn.
        scratch.put("../journal", as_file(&lines[..length].into()) + "{\"ste");
        let resumed = scratch.run_flow("--json --from ../journal");
        if length < turn_is_over {
            assert_eq!(resumed.exits(1).json()["outcome"], "refused");
        } else {
            assert_eq!(
                scratch.read("../journal").unwrap(),
                as_file(&resumed.exits(0).json()["journal"])
            );
        }
        assert_eq!(
            (scratch.snapshot(), scratch.read("../home/ran").unwrap()),
            (after.clone(), "x\n".into())
        );
    }
    assert_eq!(scratch.read("../turns").unwrap(), "[work]\n");
}

#[test]
fn a_failed_command_stops_the_commit_and_a_resume_takes_it_up() {
    let scratch = project().with("test.sh", "echo not yet; test -e ~/ready").in_git();
    scratch.flow(&[&scratch.held_agent("work", &["rm a", "sh test.sh", "rm b"]), COMMIT]);
    scratch.run_flow("").exits(3).says("│ not yet").says("action 2 failed");
    assert!(scratch.save_and_replay().contains("exit = 1"));
    assert_eq!(scratch.shell("git log --format=%s"), "first\n");
    scratch.put("../home/ready", "");
    scratch.run_flow("--from last").exits(0);
    assert_eq!(scratch.shell("git show --name-status --format=%s"), "Work\n\nD\ta\nD\tb\n");
}

#[test]
fn a_stale_target_is_kept_and_the_run_can_be_replayed() {
    let scratch = project().in_git();
    scratch.flow(&[&scratch.held_agent("work", &["rm a b", "!echo mine > a"]), COMMIT]);
    scratch.run_flow("").exits(1).says("stale: a has changed");
    assert_eq!(
        (scratch.read("a").unwrap(), scratch.shell("git log --format=%s")),
        ("mine\n".into(), "first\n".into())
    );
    assert!(scratch.save_and_replay().contains("meanwhile"));
}

#[test]
fn a_read_that_depends_on_files_does_not_spoil_the_replay() {
    let scratch = project().with("docs/a.md", "");
    scratch.flow(&[&scratch.held_agent("work", &["cd docs && sort *", "rm a"]), APPLY]);
    scratch.run_flow("").exits(0);
    assert!(!scratch.save_and_replay().contains("sort"));
}

#[test]
fn an_agent_that_fails_or_is_missing_stops_the_flow() {
    let scratch = project();
    scratch
        .flow(&[&scratch.held_agent("work", &["rm a", "!echo out of credit >&2; exit 7"]), APPLY]);
    scratch.run_flow("").exits(1).says("│ out of credit").says("exited with code 7");
    assert_eq!(
        (scratch.actions(), scratch.snapshot()),
        (vec!["delete a".into()], project().snapshot())
    );
    scratch.save_and_replay();
    fs::remove_file(scratch.top.join("client")).unwrap();
    scratch.run_flow("").exits(1).says("cannot run \"../client\"");
}

#[test]
fn what_could_not_work_is_found_before_the_first_turn() {
    let scratch = project();
    scratch.flow(&[&scratch.held_agent("work", &["rm a"]), COMMIT]);
    scratch.run_flow("").exits(1).says("not in a repository");
    scratch.put("dryrun.toml", "oops");
    scratch.run_flow("").exits(1).says("dryrun.toml, line 1");
    scratch.flow(&["id = 'a'", "check = 'b'"]);
    assert_eq!(scratch.run_flow("--json").exits(1).json()["faults"].as_array().unwrap().len(), 2);
    assert_eq!(scratch.read("../turns"), None);
}

#[test]
fn a_saved_run_gives_the_same_journal_and_shows_a_change_of_policy() {
    let scratch =
        project().with("bin/x", b"\xff\0").with("dryrun.toml", "commands.read = ['just lint']");
    scratch.shell("chmod 755 bin/x; mkdir empty; ln -s a link; printf 'x\\r\\n' > crlf");
    let calls = [
        "just lint",
        "mv bin/x empty/",
        "rm link; rmdir bin",
        "cat a b >> crlf",
        "mkdir -p d/e; chmod 600 b",
        "sed -i.old s/a/A/ a",
    ];
    scratch.flow(&[&scratch.held_agent("work", &calls), APPLY]);
    let real = scratch.run_flow("--json --input Go").exits(0).json();
    scratch.save_and_replay();
    scratch.run("flow save ../flow.toml ../answers.toml").exits(1).says("exists");

    let test = "flow test ../flow.toml ../answers.toml";
    let scripted = scratch.run(&format!("{test} --json --input Go")).exits(0).json();
    assert_eq!(essence(&scripted["journal"]), essence(&real["journal"]));
    assert_eq!(facts(&real, "call").len(), calls.len());
    scratch.put("dryrun.toml", "");
    scratch
        .run(&format!("{test} --policy dryrun.toml"))
        .exits(1)
        .says("expected read, found opaque");
}
