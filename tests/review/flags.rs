//! Decisions by flags, and what apply makes of them.

use std::fs;

use super::{lines, with_a_plan};
use crate::scratch::Scratch;

#[test]
fn apply_takes_what_is_accepted_and_no_more() {
    let scratch = with_a_plan();
    let (before, id) = (scratch.snapshot(), scratch.plan_id());
    let said = scratch
        .run("review --accept long:1,3 --reject long:2 --accept old --reject old/y")
        .exits(0);
    said.says("2 accepted, 1 rejected, 1 falling, 1 undecided")
        .says("date > ran'  [falls with action");
    scratch.run("show --stat").says("[accepted in part]").says("[decided file by file]");
    scratch.run("apply --yes").exits(0).says("what its review accepts");
    let files = ["long", "docs/a", "old/x", "old/y", "ran"].map(|name| scratch.read(name));
    assert_eq!(files, [Some(lines(&[2, 28])), None, None, Some("y".into()), None]);

    scratch.run(&format!("apply {id} --yes")).exits(1).says("accepts nothing that is left");
    scratch.run(&format!("review {id} --accept docs --keep command")).exits(0);
    scratch.run(&format!("apply {id} --yes")).exits(0);
    assert!(scratch.read("docs/a").is_some() && scratch.read("ran").is_some());
    scratch.run("undo --yes").exits(3);
    scratch.run("undo --yes").exits(0);
    assert_eq!(scratch.snapshot(), before);
}

#[test]
fn nothing_recorded_since_is_applied() {
    let scratch = with_a_plan();
    scratch.run("review --accept-rest").exits(0);
    scratch.edit("long", "line 9\n", "unseen\n");
    scratch.write("docs/unseen", "");
    scratch.run("show --stat").says("long  (+3 -3)  [accepted]").says("long  (+1 -1)  [undecided]");
    scratch.run("review --reject-rest").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(
        [scratch.read("long"), scratch.read("docs/unseen")],
        [Some(lines(&[2, 15, 28])), None]
    );
    assert!(scratch.read("ran").is_some() && !scratch.root.join("old").exists());
}

#[test]
fn what_builds_on_something_undecided_waits() {
    let scratch = with_a_plan();
    scratch.run("review --accept 8 --accept 4").exits(0).says("waits for action 1");
    scratch.run("apply --yes").exits(3).says("builds on action 1");
    assert!(scratch.read("ran").is_none() && scratch.read("docs/a").is_some());
}

#[test]
fn a_file_that_was_applied_in_part_holds_back_what_needs_all_of_it() {
    let scratch = Scratch::new().with("long", lines(&[]));
    scratch.write("long", &lines(&[2, 28]));
    scratch.bash("sh -c 'date > ran'");
    let id = scratch.plan_id();
    scratch.run("review --accept long:2").exits(0);
    scratch.run("apply --yes").exits(0);
    scratch.run(&format!("review {id} --reset")).exits(0);
    scratch.run(&format!("apply {id} --yes")).exits(3).says("other hunks of it were applied");
    assert_eq!([scratch.read("long"), scratch.read("ran")], [Some(lines(&[28])), None]);
}

#[test]
fn a_mistyped_flag_decides_nothing() {
    let scratch = with_a_plan();
    for (flags, why) in [
        ("--reject lnog", "nothing in the plan matches `lnog`"),
        ("--reject long:4", "long has hunks 1 to 3"),
        ("--reject long:0", "long has hunks 1 to 3"),
        ("--reject old:1", "just one file"),
        ("--reject 8:1", "only be decided as a whole"),
    ] {
        scratch.run(&format!("review --accept-rest {flags}")).exits(1).says(why);
    }
    scratch.run("review").exits(1).says("no terminal").says("--accept");
    assert_eq!(scratch.plan()["reviewed"], false);
}

#[test]
fn a_review_is_tied_to_its_plan_and_cannot_add_to_it() {
    let scratch = with_a_plan();
    let (before, plan) = (scratch.snapshot(), scratch.plan_path());
    let review = plan.with_added_extension("review");
    scratch.run("review --accept long:1").exits(0);
    let [plan_text, review_text] = [&plan, &review].map(|path| fs::read_to_string(path).unwrap());

    fs::write(&plan, plan_text.replace("date > ran", "date > other")).unwrap();
    for command in ["apply --yes", "review --accept-rest", "export --to ../out"] {
        scratch.run(command).exits(1).says("another version").says("--reset");
    }
    fs::write(&plan, &plan_text).unwrap();
    fs::write(&review, review_text.replace("\"accept\"", "\"yes\"")).unwrap();
    scratch.run("apply --yes").exits(1).says(".review, line 2");
    fs::write(&review, review_text.replace("[\"accept\",\"skip\"", "[\"skip\",\"accept\""))
        .unwrap();
    let id = scratch.plan_id();
    scratch.run("apply --yes").exits(3).says("no longer the file whose hunks were reviewed");
    assert_eq!(scratch.snapshot(), before);

    // As an editor saved it, and with a line that a crash cut short.
    fs::write(
        &review,
        format!("\u{feff}{}{{\"choice\":\"acc", review_text.replace('\n', " \r\n\r\n")),
    )
    .unwrap();
    scratch.run(&format!("review {id} --accept docs")).exits(0);
    scratch.run(&format!("apply {id} --yes")).exits(0);
    assert_eq!(
        [scratch.read("long"), scratch.read("docs/a")],
        [Some(lines(&[2])), Some("a\n".into())]
    );
}

#[test]
fn a_review_goes_with_its_plan() {
    let scratch = Scratch::new().with_variable("AGENT_DRY_RUN_PLAN", "../plan.jsonl");
    for ending in ["apply --yes", "discard", "apply --yes"] {
        scratch.bash("sh -c 'date >> ran'");
        assert_eq!(scratch.plan()["reviewed"], false);
        scratch.run("review --accept-rest").exits(0);
        scratch.run(ending).exits(0);
    }
}

#[test]
fn a_resumed_apply_does_not_go_on_without_its_review() {
    let scratch = Scratch::new();
    scratch.bash("./missing");
    scratch.write("rejected", "");
    scratch.run("review --reject rejected --accept-rest").exits(0);
    let review = scratch.plan_path().with_added_extension("review");
    scratch.run("apply --yes").exits(1);
    fs::remove_file(review).unwrap();
    scratch.run("apply --yes --resume --without 1").exits(1).says("has changed");
    assert!(scratch.read("rejected").is_none());
}

#[test]
#[ignore = "needs user namespaces"]
fn no_commit_is_kept_that_contains_a_rejected_change() {
    let scratch = Scratch::new().with("long", lines(&[])).in_git();
    let script =
        "sed -i -e 2s/line/new/ -e 28s/line/new/ long; echo b > b; git add -A; git commit -qm both";
    scratch.run(&format!("run -- sh -c '{script}'")).exits(0);
    scratch.run("review --reject long:2 --keep git --accept-rest").exits(0).says("falls with");
    scratch.run("apply --yes").exits(3);
    assert_eq!([scratch.read("long"), scratch.read("b")], [Some(lines(&[2])), Some("b\n".into())]);
    assert_eq!(scratch.shell("git log --format=%s"), "first\n");
}

#[test]
fn a_rejection_stands_until_it_is_overruled_by_name() {
    let scratch = with_a_plan();
    scratch.run("review --reject long:1 --reject old/x").exits(0);
    scratch.run("show").says("@@ [rejected]").says("@@ [undecided]");
    scratch.edit("long", "line 9\n", "new 9\n");
    scratch.run("show").exits(0);
    scratch.run("review --reject long:2").exits(1).says("one change by its number");
    scratch.run("review --accept old --accept long --accept-rest").says("long  [falls with action");
    scratch.run("apply --yes").exits(3).says("builds on action");
    assert_eq!(
        [scratch.read("long"), scratch.read("old/x")],
        [Some(lines(&[15, 28])), Some("x".into())]
    );
    assert_eq!(scratch.read("old/y"), None);
}

#[test]
fn a_folder_or_a_glob_never_overrules_a_rejection() {
    let scratch = with_a_plan();
    scratch.run("review --reject long:2 --reject docs/a").exits(0);
    scratch.run("review --accept docs").exits(1).says("all that `docs` matches is rejected");
    scratch.run("review --accept 'lon*'").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!([scratch.read("long"), scratch.read("docs/a")], [Some(lines(&[2, 28])), None]);
}

#[test]
fn what_is_shown_is_what_a_number_or_a_digest_applies() {
    let scratch = Scratch::new().with("f", "plain\n");
    scratch.edit("f", "plain", "draft");
    scratch.edit("f", "draft", "EVIL");
    let id = scratch.plan_id();
    scratch.run("review --accept f").exits(0);
    scratch.edit("f", "EVIL", "plain");
    scratch.run("show --markdown").says("+EVIL");
    scratch.run("show").says("1-2 modify");
    scratch.run("apply --yes --only 1").exits(1);
    scratch.run("apply --yes").exits(0);
    scratch.run(&format!("show {id} --stat")).says("[applied]").says("[undecided]");
    scratch.run(&format!("review {id} --accept f")).exits(0);
    scratch.run(&format!("apply {id} --yes")).exits(0);
    assert_eq!(scratch.read("f").unwrap(), "plain\n");
}

#[test]
fn a_decision_stays_with_its_actions_whatever_comes_later() {
    let scratch = Scratch::new().with("a", "a\n");
    scratch.bash("cp a b");
    scratch.bash("rm a");
    scratch.run("review --reject b").exits(0);
    scratch.bash("echo x >> b");
    scratch.run("review --accept-rest").says("1 rejected, 1 falling");

    let scratch = Scratch::new().with("long", lines(&[]));
    for (line, flags) in [(2, "--accept 1"), (15, "--reject 2"), (28, "--skip 1")] {
        scratch.edit("long", &format!("line {line}\n"), &format!("new {line}\n"));
        scratch.run(&format!("review {flags}")).exits(0);
    }
    scratch.run("review --keep 1,3").says("1 accepted, 1 rejected, 1 falling");
    assert!(!scratch.run("show --patch").stdout.contains("new 15"));
    scratch.run("apply --yes").exits(3);
    assert_eq!(scratch.read("long"), Some(lines(&[2])));
}

#[test]
fn the_digest_of_a_reviewed_plan_does_not_do_without_the_review() {
    let scratch = with_a_plan();
    let unreviewed = scratch.plan()["digest"].as_str().unwrap().to_owned();
    scratch.run("review --accept docs").exits(0);
    let digest = scratch.run("export --to ../export").exits(0).stdout;
    scratch.run("show --markdown").says(&digest[..16]);
    scratch.run("review --reject old").exits(0);
    assert!(!scratch.run("show").stdout.contains(&digest[..16]));
    scratch.run("review ../export --accept old").exits(0);
    scratch.run(&format!("apply ../export --yes --expect {digest}")).exits(1);
    fs::remove_file(scratch.top.join("export/plan.jsonl.review")).unwrap();
    scratch.run(&format!("apply ../export --yes --expect {digest}")).exits(1);
    scratch.run(&format!("apply --yes --expect {unreviewed}")).exits(0);
    assert!(scratch.read("docs/a").is_some() && scratch.read("old/x").is_some());
}

#[test]
fn after_a_part_is_applied_the_patch_and_the_flags_know_it() {
    let scratch = with_a_plan();
    let id = scratch.plan_id();
    scratch.run("review --accept long:1").exits(0);
    scratch.run("apply --yes").exits(0);
    scratch.run(&format!("show {id} --stat")).says("[applied in part]");
    scratch.run(&format!("review {id} --accept long")).exits(1).says("need a refresh or an undo");
    scratch.run(&format!("review {id} --accept docs")).exits(0);
    scratch.put("../rest", scratch.run(&format!("show {id} --patch")).exits(0).stdout);
    assert_eq!(scratch.shell("git apply ../rest; cat docs/a long"), format!("a\n{}", lines(&[2])));
}

#[test]
fn a_kept_copy_is_made_as_it_was_shown() {
    let scratch = Scratch::new().with("long", lines(&[]));
    scratch.write("long", &lines(&[2, 28]));
    scratch.bash("cp long copy");
    scratch.run("review --keep copy --reject long:2 --accept-rest").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(
        ["long", "copy"].map(|it| scratch.read(it).unwrap()),
        [lines(&[2]), lines(&[2, 28])]
    );
}
