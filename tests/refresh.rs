//! `dryrun refresh` on held plans, and what a held agent hears at its next turn.

use serde_json::Value;

use crate::scratch::Scratch;

fn numbers() -> String {
    (1..=30).map(|it| format!("{it}.\n")).collect()
}

fn standings(scratch: &Scratch) -> Vec<String> {
    let review: Value = serde_json::from_str(&scratch.run("review --json").stdout).unwrap();
    let line = |it: &Value| format!("{} {}", it["subject"], it["standing"]).replace('"', "");
    review["changes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_stale_file_is_merged_and_decisions_on_the_others_stand() {
    let scratch =
        ["a", "b", "c", "d", "e"].iter().fold(Scratch::new(), |it, name| it.with(name, numbers()));
    for name in ["a", "b", "c", "d", "e"] {
        scratch.edit(name, "\n2.", "\ntwo.");
    }
    scratch.run("review --accept a --accept b --reject c").exits(0);
    scratch.shell("sed -i s/30/thirty/ a; sed -i 2s/2/two/ e");
    let before = scratch.snapshot();
    scratch
        .run("refresh")
        .exits(0)
        .says("Merged with your changes: a")
        .says("would change nothing: e");
    assert_eq!(scratch.snapshot(), before);
    assert_eq!(standings(&scratch), ["a undecided", "b accepted", "d undecided"]);
    scratch.run("refresh").exits(0).says("needs no change");

    scratch.run("review --accept a").exits(0);
    scratch.run("apply --yes").exits(0).says("a new plan of what is undecided");
    assert_eq!(scratch.shell("grep -h t a b c d"), "two.\nthirty.\ntwo.\n");
}

#[test]
fn a_review_that_only_rejects_still_keeps_apply_from_taking_the_rest() {
    let scratch = Scratch::new();
    scratch.write("a", "");
    scratch.write("b", "rejected");
    scratch.run("review --reject b").exits(0);
    let said = scratch.run("refresh").exits(0).stdout;
    scratch.run("apply --yes").exits(1).says("accepts nothing");
    let backup = said.lines().find_map(|it| it.strip_prefix("The plan as it was is in ")).unwrap();
    let show = format!("show {}", backup.trim_end_matches('.'));
    scratch.run("gc").exits(0);
    scratch.run(&show).exits(0).says("+rejected");

    scratch.put("old", numbers());
    scratch.edit("old", "\n2.", "\ntwo.");
    scratch
        .shell("touch -d 2020-01-01 ../state/projects/*/earlier/* ../state/projects/*/originals/*");
    scratch.run("gc").exits(0);
    scratch.run(&show).exits(1);
    scratch.shell("sed -i s/30/thirty/ old");
    scratch.run("refresh").exits(0).says("Merged with your changes: old");
}

#[test]
fn hunks_are_kept_dropped_or_left_as_they_were_decided() {
    let scratch = Scratch::new().with("a", numbers());
    for (old, new) in [("\n2.", "\ntwo."), ("15", "fifteen"), ("29", "late")] {
        scratch.edit("a", old, new);
    }
    scratch.run("review --accept a:1 --reject a:2").exits(0);
    scratch.run("refresh").exits(0).says("part of a");
    assert_eq!(standings(&scratch), ["a accepted", "a undecided"]);
    let id = scratch.plan_id();
    scratch.run("apply --yes").exits(0);
    scratch.run(&format!("refresh {id}")).exits(0);
    scratch.run("review --accept-rest").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("grep t a"), "two.\nlate.\n");
}

#[test]
fn hunks_can_be_decided_before_or_after_a_persons_edit() {
    for is_edited_first in [false, true] {
        let scratch = Scratch::new().with("a", numbers());
        scratch.edit("a", "\n2.", "\ntwo.");
        scratch.edit("a", "29", "late");
        let edit = || scratch.shell("sed -i s/15/fifteen/ a");
        is_edited_first.then(edit);
        scratch.run("review --reject a:2 --accept-rest").exits(0);
        edit();
        scratch.run("refresh").exits(0).says("Merged with your changes: a");
        scratch.run("review --accept-rest").exits(0);
        scratch.run("apply --yes").exits(0);
        assert_eq!(scratch.shell("grep t a"), "two.\nfifteen.\n");
    }
}

#[test]
fn what_an_apply_has_skipped_becomes_a_new_plan_and_no_command_runs_twice() {
    let scratch = Scratch::new().with("a", numbers());
    scratch.write("done", "");
    scratch.edit("a", "\n2.", "\ntwo.");
    scratch.bash("date >> ../ran");
    scratch.shell("sed -i s/30/thirty/ a");
    let id = scratch.plan_id();
    scratch.run("apply --yes --allow-outside").exits(3).says(&format!("`dryrun refresh {id}`"));
    scratch.run(&format!("refresh {id}")).exits(0);
    assert_eq!(scratch.actions(), ["modify a", "command date >> ../ran"]);
    scratch.run("apply --yes --allow-outside").exits(0);
    scratch.run(&format!("apply {id} --yes --allow-outside --without 2")).says("has moved on");
    scratch.run(&format!("refresh {id}")).exits(1).says("has moved on");
    assert_eq!(scratch.shell("grep t a; wc -l < ../ran"), "two.\nthirty.\n1\n");
}

#[test]
fn a_conflict_stays_stale_and_loses_neither_side() {
    let scratch = ["text", "gone", "doomed", "moved"]
        .iter()
        .fold(Scratch::new(), |it, name| it.with(name, numbers()));
    scratch.edit("text", "\n2.", "\nagent.");
    scratch.edit("text", "agent", "agent's");
    scratch.edit("gone", "\n2.", "\ntwo.");
    scratch.write("both", "agent\n");
    scratch.bash("mv moved there; rm doomed");
    scratch.shell("sed -i 2s/2/mine/ text doomed moved; rm gone; echo mine > both");
    let outcome = scratch.run("refresh").exits(3);
    assert_eq!(outcome.stdout.matches("Conflict: ").count(), 4, "{outcome}");
    scratch.run("refresh").exits(3).says("needs no change");
    scratch.run("show").says("+agent's.").says("it was deleted meanwhile");
    assert!(scratch.next_turn().contains("overlaps with the user's in: both; text."));

    scratch.write("text", "resolved\n");
    scratch.run("refresh").exits(3);
    scratch.run("apply --yes").exits(1).says("changed since it was shown");
    scratch.run("show").exits(0);
    scratch.run("apply --yes").exits(3);
    assert_eq!(
        scratch.shell("ls; cat text both; grep -c mine doomed there"),
        "both\ndoomed\ntext\nthere\nresolved\nmine\ndoomed:1\nthere:1\n"
    );
}

#[test]
fn apply_names_refresh_for_a_conflict_that_a_held_agent_has_resolved() {
    let scratch = Scratch::new().with("text", "old\n");
    scratch.edit("text", "old", "agent");
    scratch.put("text", "mine\n");
    scratch.run("refresh").exits(3);
    scratch.write("text", "both\n");
    let id = scratch.plan_id();
    scratch.run("apply --yes").exits(3).says(&format!("dryrun refresh {id}"));
    scratch.run(&format!("refresh {id}")).exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.read("text").unwrap(), "both\n");
}

#[test]
fn a_plan_from_elsewhere_is_merged_by_the_history_in_git() {
    let scratch = Scratch::new().with("a", numbers()).in_git();
    scratch.edit("a", "\n2.", "\ntwo.");
    scratch.run(&format!("export {} --to ../export", scratch.plan_id())).exits(0);
    scratch.run("discard").exits(0);
    scratch.shell("sed -i s/30/thirty/ a; git commit -qam Mine");
    scratch.run("refresh ../export").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("grep t a"), "two.\nthirty.\n");
}

#[test]
fn a_held_agent_hears_once_of_comments_rejections_and_results() {
    let scratch = Scratch::new()
        .with("a", numbers())
        .with("open.sh", "echo pull request 42; echo careful >&2");
    scratch.edit("a", "\n2.", "\ntwo.");
    scratch.edit("a", "29", "late");
    scratch.bash("bash ./open.sh");
    scratch.write("b", "");
    scratch.write("c", "");
    assert_eq!(scratch.next_turn(), "");
    scratch
        .run("review --reject b --comment nothing x")
        .exits(1)
        .says("nothing in the plan matches");
    scratch.run("review --accept a --accept command --reject b --comment a:2 '- Why late?' --comment command Fine").exits(0).says("2 comments");
    scratch.run("show").says("For the agent, on a: - Why late?");
    let outcome = scratch.run("apply --yes").exits(0);
    assert!(outcome.stdout.contains("pull request 42") && outcome.stderr.contains("careful\n"));
    insta::assert_snapshot!(scratch.next_turn());
    assert_eq!(scratch.next_turn(), "");

    // A hook from before the event of a turn was asked for.
    scratch.run("undo --yes");
    assert!(scratch.write("d", "").contains("has undone an apply"));
    scratch.run("discard").exits(0);
    assert!(scratch.next_turn().contains("discarded"));
}

#[test]
fn a_comment_on_the_screen_is_on_the_file_or_the_hunk() {
    let scratch = Scratch::new().with("a", numbers());
    scratch.edit("a", "\n2.", "\ntwo.");
    scratch.edit("a", "29", "late");
    let mut terminal = scratch.on_terminal("review");
    terminal.shows("c comment").press("cA rare word").shows("Comment: A rare word").press("\r");
    terminal.shows("next turn").press("\t]").shows("hunk 2 of 2").press("cthis\rq");
    assert_eq!(terminal.shows("2 comments").code(), 0);
    let told = scratch.next_turn();
    assert!(
        told.contains("on a: A rare word\n") && told.contains("part of a: this\n| @@ -26"),
        "{told}"
    );
    assert_eq!(standings(&scratch), ["a undecided"]);
}
