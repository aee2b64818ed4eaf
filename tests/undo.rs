//! `undo`, the holding area and `gc`.

use crate::namespace::isolated;
use crate::scratch::Scratch;

#[test]
fn each_undo_goes_one_apply_further_back() {
    let scratch = Scratch::new().with("f", "0");
    for content in ["1", "2"] {
        scratch.write("f", content);
        scratch.run("apply --yes").exits(0);
    }
    scratch.run("undo").exits(1).says("pass --yes");
    for content in ["1", "0"] {
        scratch.run("undo --yes").exits(0);
        assert_eq!(scratch.read("f").unwrap(), content);
    }
    scratch.run("undo --yes").exits(1).says("no apply to undo");
    scratch.run("log").exits(0).says("Run 4: undo of run 1");
    assert_eq!(scratch.holdings(), ["2", "1"]);
}

#[test]
fn a_file_edited_since_is_left_alone_and_can_be_tried_again() {
    let scratch = Scratch::new().with("a", "old a").with("b", "old b").with("c", "old c");
    scratch.bash("printf new > a; printf new > b; rm c");
    scratch.write("made/on/the/way", "");
    scratch.run("apply --yes").exits(0);
    scratch.shell("printf mine > a; printf mine > c; touch made/mine");
    scratch
        .run("undo --yes")
        .exits(3)
        .says("a has changed")
        .says("c exists now")
        .says("made is not empty");
    assert_eq!(["a", "b", "c"].map(|it| scratch.read(it).unwrap()), ["mine", "old b", "mine"]);
    assert!(scratch.holdings().contains(&"old a".into()));
    scratch.shell("printf new > a; rm c made/mine");
    scratch.run("undo 1 --yes").exits(0);
    assert_eq!(["a", "b", "c"].map(|it| scratch.read(it).unwrap()), ["old a", "old b", "old c"]);
    assert_eq!(scratch.snapshot().len(), 3);
}

#[test]
fn an_undone_plan_can_be_applied_again() {
    let scratch = Scratch::new().with("a", "a").with("b", "b");
    scratch.bash("mv a b; mkdir d; echo x > d/f");
    let again = format!("apply {} --yes", scratch.plan_id());
    scratch.run(&again).exits(0);
    let applied = scratch.snapshot();
    scratch.run("undo --yes").exits(0);
    scratch.run(&again).exits(0);
    assert_eq!(scratch.snapshot(), applied);
}

#[test]
fn a_held_file_does_not_change_with_another_name_of_it() {
    let scratch = Scratch::new().with("f", "precious");
    scratch.shell("ln f twin");
    scratch.bash("rm f");
    scratch.run("apply --yes").exits(0);
    scratch.shell("echo overwritten > twin");
    scratch.run("undo --yes").exits(0);
    assert_eq!(scratch.read("f").unwrap(), "precious");
}

#[test]
fn gc_clears_what_has_expired_and_nothing_else() {
    let scratch = Scratch::new().with("old", "old").with("new", "new");
    for name in ["old", "new"] {
        scratch.bash(&format!("rm {name}"));
        scratch.run("apply --yes").exits(0);
    }
    backdate_first_run(&scratch);
    scratch.put("dryrun.toml", "broken");
    scratch.run("gc").exits(3).says("dryrun.toml, line 1");
    scratch.put("dryrun.toml", "apply.holding_days = 100000");
    scratch.run("gc").exits(0).says("Nothing to clear");
    scratch.put("dryrun.toml", "");
    scratch.run("-C ../home gc").exits(0).says("1 run: 3 bytes");
    assert_eq!(scratch.holdings(), ["new"]);
    scratch.run("undo 1 --yes").exits(1).says("holding area was cleared");
    scratch.run("gc --all").exits(0);
    assert!(scratch.holdings().is_empty());
    scratch.run("log").exits(0).says("delete  old");
}

#[test]
#[ignore = "needs user namespaces"]
fn holding_and_moving_work_across_file_systems() {
    isolated(|| {
        let scratch = Scratch::new().with("a", "a").with("b", "b").with("c", "c");
        scratch.shell("mkdir ../state mounted; mount -t tmpfs none ../state; mount -t tmpfs none mounted; chmod 750 a c");
        let before = scratch.snapshot();
        scratch.bash("rm a; echo new > b; mv c mounted/");
        scratch.run("apply --yes").exits(0);
        assert_eq!(
            (scratch.holdings(), scratch.read("mounted/c").unwrap()),
            (vec!["a".into(), "b".into()], "c".into())
        );
        scratch.run("undo --yes").exits(0);
        assert_eq!(scratch.snapshot(), before);
        scratch.shell("umount ../state mounted");
    });
}

#[test]
fn a_log_that_was_still_being_written_comes_back() {
    let scratch = Scratch::new().with("log", "first\n");
    let mut logger = std::fs::File::options().append(true).open(scratch.root.join("log")).unwrap();
    scratch.bash("rm log");
    scratch.run("apply --yes").exits(0);
    std::io::Write::write_all(&mut logger, b"more\n").unwrap();
    scratch.run("undo --yes").exits(0);
    assert_eq!(scratch.read("log").unwrap(), "first\nmore\n");
}

#[test]
fn gc_keeps_the_promise_when_the_policy_is_gone() {
    let scratch = Scratch::new().with("dryrun.toml", "apply.holding_days = 100000");
    scratch.bash("rm dryrun.toml");
    scratch.run("apply --yes").exits(0).says("100000 days");
    backdate_first_run(&scratch);
    scratch.run("gc").exits(0).says("Nothing to clear");
}

fn backdate_first_run(scratch: &Scratch) {
    scratch.shell(
        r#"journal=$(echo ../state/projects/*/runs/1/journal.jsonl)
        text=$(sed -E 's/"time":"[0-9]{4}/"time":"2001/' "$journal"); echo "$text" > "$journal""#,
    );
}
