//! `compare`.

use std::fs;

use serde_json::json;

use super::{lines, with_a_plan};
use crate::scratch::Scratch;

fn checkout() -> Scratch {
    Scratch::new().with("long", lines(&[])).with("a", "a\n").with("b", "b\n")
}

/// Puts `from`'s plan where `to` finds it as `../old.jsonl`.
fn hand_over(from: &Scratch, to: &Scratch) {
    fs::copy(from.plan_path(), to.top.join("old.jsonl")).unwrap();
}

#[test]
fn the_route_does_not_count() {
    let (old, new) = (checkout(), checkout());
    old.write("long", &lines(&[2, 28]));
    old.bash("mkdir d; mv a d/a");
    old.bash(&format!("make -C {}", old.root.display()));
    old.hold("mcp__chat__post", json!({"to": "x", "text": "y"}));

    new.bash("cp a t; rm a; touch b");
    new.write("d/a", "a\n");
    new.edit("long", "line 28", "new 28");
    new.edit("long", "line 2\n", "new 2\n");
    new.bash("rm t");
    new.bash(&format!("make -C {}\n", new.root.display()));
    new.hold("mcp__chat__post", json!({"text": "y", "to": "x"}));
    hand_over(&old, &new);
    new.run("compare ../old.jsonl").exits(0).says("No difference");
}

#[test]
fn each_side_and_both() {
    let (old, new) = (checkout(), checkout());
    old.write("long", &lines(&[2, 28]));
    old.bash("rm a; echo 1 > b; echo A=hunter > .env");
    old.bash("make one");
    old.bash("make two");
    new.write("long", &lines(&[2, 15]));
    new.bash("echo 1 > b; chmod +x b; echo c > c; echo B=hunter > .env");
    new.bash("make two");
    new.bash("make one");
    hand_over(&old, &new);
    insta::assert_snapshot!(new.run(&format!("compare ../old.jsonl {}", new.plan_id())).exits(1));
}

#[test]
fn without_names_it_takes_the_last_two_plans() {
    let scratch = checkout();
    scratch.write("c", "1");
    scratch.run("compare").exits(2).says("no plan of this project is older");
    scratch.run("apply --yes").exits(0);
    scratch.run("undo --yes").exits(0);
    scratch.write("c", "1");
    scratch.run("compare").exits(0);
    scratch.write("d", "1");
    scratch.run("compare --stat").exits(1).says("+ create  d");
}

#[test]
fn a_plan_beside_its_journal() {
    let scratch = with_a_plan();
    let id = scratch.plan_id();
    scratch.run(&format!("compare --journal {id}")).exits(2).says("has not been applied");
    scratch.run("apply --yes --except docs").exits(3);
    scratch.run("compare --journal").exits(1).says("2 differences").says("- create  docs/a");
    scratch.run(&format!("apply {id} --yes")).exits(0);
    scratch.run("compare --journal").exits(0);
    let store = scratch
        .run("log 1")
        .stdout
        .split_whitespace()
        .find(|it| it.ends_with("/holding"))
        .unwrap()
        .to_owned();
    scratch.run(&format!("compare {id} {store}/../journal.jsonl")).exits(1).says("2 differences");
}

#[test]
fn what_a_command_gets_to_see_counts() {
    let pairs = [
        (["echo 1 > a", "./deploy.sh", "touch b"], ["touch b", "./deploy.sh", "echo 1 > a"]),
        (["echo 1 > t", "gh pr create -F t", "rm t"], ["echo 2 > t", "gh pr create -F t", "rm t"]),
    ];
    for (old_calls, new_calls) in pairs {
        let (old, new) = (checkout(), checkout());
        for call in old_calls {
            _ = old.bash(call)
        }
        for call in new_calls {
            _ = new.bash(call)
        }
        hand_over(&old, &new);
        new.run("compare ../old.jsonl").exits(1).says("on other versions of the files");
    }
}

#[test]
fn a_run_that_changes_nothing_differs_from_a_plan() {
    let (old, new) = (checkout(), checkout());
    old.write("c", "1");
    hand_over(&old, &old);
    hand_over(&old, &new);
    for scratch in [old, new] {
        scratch.run("compare ../old.jsonl").exits(1).says("left no plan").says("- create  c");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn commits_count_by_what_they_write_and_refs_by_where_they_go() {
    let plan = |script: &str| {
        let scratch = checkout().in_git();
        scratch.shell("for n in 1 2; do git commit -qm $n --allow-empty; done");
        scratch.run(&format!("run -- bash -c '{script}'")).exits(0);
        scratch
    };
    let aside =
        |text| format!("git checkout -qb x; echo {text} > a; git commit -qam x; git checkout -q -");
    for [one, other] in
        [[aside(1), aside(2)], [1, 2].map(|it| format!("git tag -am v v HEAD~{it}"))]
    {
        let old = plan(&one);
        for (script, code) in [(one, 0), (other, 1)] {
            let new = plan(&script);
            hand_over(&old, &new);
            new.run("compare ../old.jsonl").exits(code);
        }
    }
}
