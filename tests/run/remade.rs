//! `dryrun refresh` on a rehearsal's commits.

use super::User;
use crate::scratch::Scratch;

const REPORT: &str = "git fsck --no-dangling; git log --format='%s' --name-only; git status -s";

fn project() -> Scratch {
    let lines = String::from_iter((1..=30).map(|it| format!("{it}\n")));
    Scratch::new().with("a", &lines).with("b", &lines).with("c", &lines).in_git()
}

#[track_caller]
fn refresh_and_apply(scratch: &Scratch) -> String {
    let before = scratch.snapshot();
    scratch.run("refresh").exits(0);
    assert_eq!(scratch.snapshot(), before);
    scratch.run("review --accept-rest").exits(0);
    scratch.run("apply --yes").exits(0);
    scratch.shell(REPORT).replace("\n\n", ": ").replace("first: a\nb\nc\n", "")
}

#[test]
#[ignore = "needs user namespaces"]
fn rejecting_a_file_or_a_hunk_does_not_cost_the_commit() {
    let scratch = project();
    scratch.rehearse("sed -i '1s/1/one/;30s/30/end/' a b; touch new; git add .; git commit -qm Work -m 'The body' --author 'Other <other@example.com>'
        echo x >> c; git commit -qam Alone");
    scratch
        .run("review --reject new --reject a:2 --reject c --accept-rest")
        .exits(0)
        .says("makes the commits again");
    assert_eq!(refresh_and_apply(&scratch), "Work: a\nb\n");
    assert_eq!(
        scratch.shell("git log -1 --format='%an %b'; git grep -c end"),
        "Other The body\n\nb:1\n"
    );
    scratch.run("undo --yes").exits(0);
    assert_eq!(scratch.shell("git status -s; git log --format=%s"), "first\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn commits_a_new_branch_and_a_tag_go_on_top_of_the_persons_commit() {
    let scratch = project();
    scratch.rehearse("git switch -qc feature; sed -i 1s/1/one/ a; git commit -qam One");
    scratch
        .rehearse_as(
            User::Own,
            "--continue",
            "git mv b moved; git commit -qm Two; git tag -am Tag v1; echo x >> c; git add c",
        )
        .exits(0);
    scratch.shell("sed -i s/30/end/ a; git commit -qam Mine");
    assert_eq!(refresh_and_apply(&scratch), "Two: moved\nOne: a\nMine: a\nM  c\n");
    assert_eq!(
        scratch.shell("git describe; git branch --show-current; git log -1 --format=%s main"),
        "v1\nfeature\nMine\n"
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn what_would_leave_a_persons_commit_behind_stays_stale() {
    for (work, persons) in [
        ("git commit -q --amend -m Amended", "git commit -q --allow-empty -m Mine"),
        (
            "git commit -q --allow-empty -m Work",
            "git switch -qc other; git commit -q --allow-empty -m Mine",
        ),
        (
            "echo x > a; git commit -qam Work; git checkout -q HEAD~ -- a",
            "echo y > a; git commit -qam Mine",
        ),
    ] {
        let scratch = project();
        scratch.rehearse(work);
        scratch.shell(persons);
        scratch.run("refresh").exits(3).says("Conflict: ");
        scratch.run("refresh").exits(3).says("needs no change");
        scratch.run("apply --yes");
        assert_eq!(
            scratch.shell("git log --all --format=%s | sort; git status -s"),
            "Mine\nfirst\n",
            "{work}"
        );
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_loss_goes_out_with_its_rejected_copy() {
    let scratch = project().with("only", "the only copy");
    scratch.rehearse("gzip only; echo x >> a");
    scratch.run("review --reject only.gz").exits(0);
    scratch.run("refresh").exits(0).says("with what they build on: only");
    assert_eq!(scratch.actions(), ["modify a"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn what_is_left_of_a_sealed_plan_keeps_its_folded_folders_and_can_be_continued() {
    let scratch = project().with(".gitignore", "node_modules");
    scratch.rehearse("sed -i 1s/1/one/ a b; mkdir node_modules; touch node_modules/x");
    let id = scratch.plan_id();
    scratch.shell("sed -i 1s/1/mine/ a");
    scratch.run("apply --yes --only b").exits(0);
    scratch.run(&format!("refresh {id}")).exits(3).says("run --continue=");
    scratch.run(&format!("discard {id}")).exits(0);
    scratch
        .rehearse_as(
            User::Ordinary,
            "--continue",
            "ls node_modules/x && grep -q '<<<' a && echo both > a",
        )
        .exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("cat a; ls node_modules"), "both\nx\n");
}
