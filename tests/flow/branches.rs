//! Branches that really run.

use rustix::process::{Pid, Signal, kill_process};

use super::stop::{HANG, wait_for_all_to_end, wait_until};
use super::view::{check, rehearsed};
use super::{APPLY, COMMIT, facts};
use crate::scratch::Scratch;

const LINES: &str = "1\n2\n3\n4\n5\n";

fn branches(keys: &str, each: &[String]) -> String {
    let each = Vec::from_iter(each.iter().map(|it| format!("{{ {it} }}"))).join(", ");
    format!("id = 'all', {keys}, branch = [{each}]")
}

/// Goes on once `../NAME` is there.
fn after(name: &str) -> String {
    format!("!timeout 60 sh -c 'until test -e ../{name}; do sleep 0.02; done' || exit 9")
}

/// The agents that have had a turn, sorted.
fn turns(scratch: &Scratch) -> String {
    scratch.shell(r"grep -o '^\[.*\]' ../turns | sort | tr -d '\n'")
}

#[test]
fn they_work_at_the_same_time_and_land_in_the_order_written() {
    let scratch = Scratch::new().with("f", LINES).in_git();
    let a = ["!touch ../a-began", &after("b-ended"), "echo 6 >> f", "cp f seen-by-a", "touch a"];
    let b =
        [&after("a-began"), "{ echo 0; cat f; } > t; cp t f; rm t", "touch b", "!touch ../b-ended"];
    let each = [scratch.held_agent("a", &a), scratch.held_agent("b", &b)];
    scratch.flow(&[&branches("copies = true", &each), COMMIT]);
    let run = scratch.run_flow("--json").exits(0).json();
    let landed = facts(&run, "landed");
    assert_eq!(Vec::from_iter(landed.iter().map(|it| &it["branch"])), ["a", "b"]);
    assert_eq!(landed[1]["merged"], serde_json::json!(["f"]));
    assert_eq!(
        scratch.shell("git show HEAD:f HEAD:seen-by-a; git status --short"),
        format!("0\n{LINES}6\n{LINES}6\n")
    );
    scratch.save_and_replay();
}

#[test]
fn no_more_than_the_limit_work_at_once() {
    let scratch = Scratch::new();
    let work = ["!echo 1 >> ../load; sleep 0.3; echo -1 >> ../load"];
    let each = ["a", "b", "c", "d", "e"].map(|id| scratch.held_agent(id, &work));
    scratch.flow(&[&branches("copies = true, limit = 2", &each)]);
    scratch.run_flow("").exits(0);
    let load = scratch.read("../load").unwrap();
    let sums = load.lines().scan(0, |sum, it| {
        *sum += it.parse::<i32>().unwrap();
        Some(*sum)
    });
    assert!(load.lines().count() == 10 && sums.max() <= Some(2), "{load}");
}

#[test]
fn a_failure_ends_the_others_and_a_resume_repeats_none_that_has_finished() {
    let scratch = Scratch::new();
    let each = [
        scratch.held_agent("a", &["echo a >> a"]),
        scratch.held_agent("b", &["echo b >> b", &format!("!{HANG}")]),
        scratch.held_agent("c", &["echo c >> c", &after("hangs"), "!test -e ../again || exit 1"]),
    ];
    scratch.flow(&[&branches("copies = true, limit = 2", &each), APPLY]);
    scratch.run_flow("").exits(1).says("in `c`, ").says("landed a");
    wait_for_all_to_end(&scratch);
    assert_eq!(scratch.actions(), ["create a"]);
    scratch.save_and_replay();
    scratch.run_flow("--from last").exits(0);
    assert_eq!(turns(&scratch) + &scratch.shell("cat a b c"), "[a][b][b][c][c]a\nb\nc\n");
    scratch.save_and_replay();
}

#[test]
fn a_signal_or_a_kill_ends_them_all_and_loses_no_finished_work() {
    for signal in [Signal::INT, Signal::KILL] {
        for keys in ["copies = true, limit = 1", "copies = false"] {
            let scratch = Scratch::new();
            let each = [
                scratch.held_agent("a", &["echo a >> a"]),
                scratch.held_agent("b", &["echo b >> b", &format!("!{HANG}")]),
            ];
            scratch.flow(&[&branches(keys, &each), APPLY]);
            let run = scratch.start("flow run ../flow.toml");
            wait_until(|| scratch.read("../hangs").is_some());
            kill_process(Pid::from_child(&run), signal).unwrap();
            scratch.finish(run, b"");
            wait_for_all_to_end(&scratch);
            scratch.run_flow("--from last").exits(0);
            assert_eq!(turns(&scratch) + &scratch.shell("cat a b"), "[a][b][b]a\nb\n", "{keys}");
        }
    }
}

#[test]
fn after_a_conflict_a_branch_can_work_again_on_what_has_landed() {
    let scratch = Scratch::new().with("f", LINES);
    let each = [("a", "echo a >> f"), ("b", "touch b; echo b >> f")];
    let each = each.map(|(id, command)| scratch.held_agent(id, &[command]));
    scratch.flow(&[&branches("copies = true", &each), APPLY]);
    scratch.run_flow("").exits(1).says("`b` conflicts with `a` in f");
    assert_eq!(scratch.actions(), ["modify f"]);
    scratch.save_and_replay();

    let again = scratch.run_flow("--from last").exits(1).says("conflicts").stderr;
    let copy = again.split("`dryrun show ").nth(1).unwrap().split('`').next().unwrap();
    scratch.run(&format!("show {copy}")).exits(0).says("+b");
    scratch
        .run_flow("--from last --again a")
        .exits(1)
        .says("`a` is no branch that has yet to land");
    scratch.run_flow("--from last --again b").exits(0);
    scratch.run("flow save ../flow.toml ../again.toml").exits(0).says("its replay ends otherwise");
    assert_eq!(turns(&scratch) + &scratch.shell("cat f b"), format!("[a][b][b]{LINES}a\nb\n"));
}

#[test]
#[ignore = "needs user namespaces"]
fn rehearsed_branches_have_their_own_views_checks_and_commits() {
    let scratch = Scratch::new().with("f", LINES).with(".gitignore", "out\n").in_git();
    let a = "test -e first; sed -i.x s/1/one/ f; rm f.x; truncate -s 65M out; git commit -qam A";
    let b = "grep -qx 1 f; test ! -e out; echo try >> tries; sed -i.x s/5/five/ f; rm f.x; git add -A; git commit -qm B";
    let each = [
        rehearsed("a", a),
        format!("{}, check = 'test $(wc -l < tries) = 2', retries = 1", rehearsed("b", b)),
    ];
    scratch.flow(&[
        &rehearsed("first", "touch first; git add first; git commit -qm First"),
        &branches("copies = true", &each),
        &check("both", "grep one f; grep five f; test -s out; test -z \"$(git status --short)\""),
        &rehearsed("last", "git log --format=%s > log"),
        COMMIT,
    ]);
    scratch.run_flow("").exits(0).says("landed b, merging f");
    assert_eq!(
        scratch.shell("git status --short; git fsck --strict; git show HEAD:f HEAD:log; wc -c < out | tr -d ' '"),
        "one\n2\n3\n4\nfive\nB\nB\nA\nFirst\nfirst\n68157440\n"
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn a_rehearsed_branch_that_fails_leaves_nothing_for_the_next() {
    for keys in ["keep_going = true", "keep_going = true, copies = true"] {
        let scratch = Scratch::new().with("f", LINES).in_git();
        let each = [
            rehearsed("a", "echo a > a; git add a; git commit -qm A"),
            rehearsed("b", "echo b >> b; git add b; git commit -qm B; test -z \"$FAIL\""),
            rehearsed("c", "test ! -e b; echo c > c; git add c; git commit -qm C"),
        ];
        scratch.flow(&[&branches(keys, &each), APPLY]);
        let scratch = scratch.with_variable("FAIL", "1");
        scratch.run_flow("").exits(1).says("in `b`, ");
        let scratch = scratch.with_variable("FAIL", "");
        scratch.run_flow("--from last").exits(0);
        assert_eq!(
            scratch.shell("git log --format=%s; git status --short; cat a b c"),
            "B\nC\nA\nfirst\na\nb\nc\n"
        );
    }
}
