//! Applying file actions: consent, limits, staleness, selection and the project's bounds.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::scratch::Scratch;

/// Edits `a`, `b` and `c`, and `a` once more.
fn three_files() -> Scratch {
    let scratch = Scratch::new().with("a", "1\n").with("b", "1\n").with("c", "1\n");
    for name in &["a", "b", "c"] {
        _ = scratch.edit(name, "1", "2")
    }
    scratch.edit("a", "2", "3");
    scratch
}

fn contents(scratch: &Scratch) -> String {
    ["a", "b", "c"].map(|name| scratch.read(name).unwrap_or("-".into())).concat().replace('\n', "")
}

#[test]
fn a_stale_target_and_what_builds_on_it_are_skipped() {
    let scratch = three_files();
    scratch.bash("git push");
    // The same size and the same mtime.
    scratch.shell("touch -r a ../time && echo 9 > a && touch -r ../time a && touch b");
    insta::assert_snapshot!(scratch.run("apply --yes").exits(3));
    assert_eq!(contents(&scratch), "922");
}

#[test]
fn what_an_agent_adds_after_show_is_not_applied_unseen() {
    let scratch = three_files();
    scratch.run("show").exits(0);
    scratch.bash("rm c");
    // A program's look is not the person's.
    scratch.run("show --json").exits(0);
    scratch.run("apply --yes").exits(1).says("grown by 1 action").says("dryrun show");
    assert_eq!(contents(&scratch), "111");
    scratch.run("show --stat").exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(contents(&scratch), "32-");
}

#[test]
fn accepting_the_rest_takes_only_what_was_shown() {
    let scratch = three_files();
    scratch.run("show").exits(0);
    scratch.write("d", "unseen");
    scratch.run("review --accept-rest").exits(0).says("grown by 1 action");
    scratch.run("apply --yes").exits(0);
    assert_eq!((&*contents(&scratch), scratch.read("d")), ("322", None));
}

#[test]
fn each_sort_of_change_since_makes_a_target_stale() {
    for (since, why) in [
        ("chmod +x b", "b has another mode"),
        ("rm b", "b is gone"),
        ("mv b b2; ln -s b2 b", "b has been replaced"),
        ("touch new", "new exists now"),
        ("touch dir/later", "dir is not empty"),
        ("mv dir dir2; ln -s dir2 dir", "dir has become a link"),
    ] {
        let scratch = three_files().with("dir/f", "");
        scratch.bash("rm -r dir; echo mine > new");
        scratch.shell(since);
        scratch.run("apply --yes").exits(3).says(why);
        assert_eq!(scratch.read("a").unwrap(), "3\n");
    }
}

#[test]
fn what_was_skipped_can_still_be_applied_but_nothing_twice() {
    let scratch = three_files();
    let id = scratch.plan_id();
    scratch.put("b", "mine\n");
    scratch.run("apply --yes").exits(3);
    scratch.put("b", "1\n");
    scratch.run("apply --yes").exits(1).says("no open plan").says(&id);
    scratch.run(&format!("apply {id} --yes")).exits(0).says("Applied 1 action");
    scratch.run(&format!("apply {id} --yes")).exits(1).says("nothing left to apply");
    assert_eq!(contents(&scratch), "322");
}

#[test]
fn without_a_terminal_it_needs_yes() {
    let scratch = three_files();
    scratch.feed("apply", "y\n").exits(1).says("pass --yes");
    assert_eq!((contents(&scratch), &scratch.plan()["open"]), ("111".into(), &json!(true)));
}

#[test]
fn expect_pins_the_digest() {
    let scratch = three_files();
    let digest = scratch.plan()["digest"].as_str().unwrap().to_owned();
    scratch.run(&format!("apply --yes --expect {}", &digest[..4])).exits(1);
    scratch.run("apply --yes --expect ''").exits(1);
    scratch.write("d", "");
    scratch.run(&format!("apply --yes --expect {digest}")).exits(1).says("not the expected");
    assert_eq!(contents(&scratch), "111");
    let digest = scratch.plan()["digest"].as_str().unwrap()[..16].to_uppercase();
    scratch.run(&format!("apply --yes --expect {digest}")).exits(0);
}

#[test]
fn a_pattern_catches_what_is_there_and_the_limit_counts_it() {
    let scratch = Scratch::new();
    (0..3000).for_each(|number| scratch.put(format!("build/{}/{number}.o", number % 7), ""));
    scratch.bash("rm -r build");
    let before = scratch.snapshot();
    scratch
        .run("apply --yes")
        .exits(1)
        .says("has 3000 targets, and the limit is 100")
        .says("--max-actions 3000");
    scratch.put("dryrun.toml", "apply.max_actions = 2999");
    scratch.run("apply --yes").exits(1).says("the limit is 2999");
    assert_eq!(scratch.snapshot().len(), before.len() + 1);
    scratch.run("apply --yes --max-actions 3000").exits(0);
    assert!(!scratch.root.join("build").exists());
}

#[test]
fn a_file_that_appears_later_is_not_touched() {
    let scratch = Scratch::new().with("a.log", "");
    scratch.write("b.log", "");
    scratch.bash("rm *.log");
    scratch.put("c.log", "");
    scratch.run("apply --yes").exits(0);
    assert_eq!(
        Vec::from_iter(scratch.snapshot().into_keys()),
        ["c.log"].map(std::path::PathBuf::from)
    );
}

#[test]
fn selection_goes_by_id_kind_and_glob() {
    for (flags, code, expected) in [
        ("--only 1,4", 0, "311"),
        ("--only 'a' --only '[c]'", 0, "312"),
        ("--except ./b", 0, "312"),
        ("--except 1", 3, "122"),
        ("--only MODIFY --except 4", 0, "222"),
        ("--except typo", 1, "111"),
        ("--except '*'", 1, "111"),
    ] {
        let scratch = three_files();
        scratch.run(&format!("apply --yes {flags}")).exits(code);
        assert_eq!(contents(&scratch), expected, "{flags}");
    }
}

#[test]
fn a_delete_waits_for_what_saved_its_content() {
    for backup in ["cp a saved", "cat a b > saved", "echo 1 > saved", "tar cf saved a"] {
        let scratch = Scratch::new().with("a", "1\n").with("b", "2\n");
        scratch.bash(backup);
        scratch.bash("rm a");
        scratch.put("saved", "in the way");
        scratch.run("apply --yes").exits(3).says("builds on action 1");
        assert!(scratch.read("a").is_some(), "{backup}");
    }
}

#[test]
fn targets_outside_need_the_flag_however_they_get_there() {
    let scratch = Scratch::new().with("sub/f", "old").with("../outside/f", "old");
    let outside = scratch.top.join("outside");
    symlink(&outside, scratch.root.join("link")).unwrap();
    scratch.write("../outside/dots", "");
    scratch.write(outside.join("absolute").to_str().unwrap(), "");
    scratch.bash("touch link/linked");
    scratch.write("sub/f", "new");
    scratch.write("inside", "");
    scratch.shell("rm -r sub && ln -s ../outside sub");
    let id = scratch.plan_id();
    scratch.run("apply --yes").exits(3).says("Skipped, 4 actions").says("--allow-outside");
    assert_eq!(
        (fs::read_dir(&outside).unwrap().count(), scratch.read("../outside/f").unwrap()),
        (1, "old".into())
    );
    scratch.run(&format!("apply {id} --yes --allow-outside")).exits(0);
    assert_eq!(
        (fs::read_dir(&outside).unwrap().count(), scratch.read("../outside/f").unwrap()),
        (4, "new".into())
    );
    scratch.run("undo --yes").exits(0);
    assert_eq!(
        (fs::read_dir(&outside).unwrap().count(), scratch.read("../outside/f").unwrap()),
        (1, "old".into())
    );
}

#[test]
fn a_plan_applies_in_another_checkout_but_not_in_another_project() {
    let made = three_files();
    made.bash("cp a d");
    made.bash(&format!("date > {}/stamp", made.root.display()));
    let elsewhere = |scratch: Scratch| {
        fs::copy(made.plan_path(), scratch.top.join("plan.jsonl")).unwrap();
        scratch
    };
    let other = elsewhere(Scratch::new().with("x", ""));
    other.run("apply ../plan.jsonl --yes").exits(1).says("wrong project");
    let checkout = elsewhere(Scratch::new().with("a", "1\n").with("b", "1\n").with("c", "1\n"));
    checkout.run("apply ../plan.jsonl --yes").exits(3).says("names another checkout");
    assert_eq!((contents(&checkout), checkout.read("d").unwrap()), ("322".into(), "3\n".into()));
    assert_eq!((contents(&made), made.read("stamp")), ("111".into(), None));
}

#[test]
fn the_log_has_the_plans_own_fields_in_its_order() {
    let scratch = three_files().with("dir/f", "");
    scratch.bash("mv dir other; rm b");
    let mut planned = scratch.plan()["actions"].as_array().unwrap().clone();
    for action in &mut planned {
        _ = action.as_object_mut().unwrap().remove("diff")
    }
    let stat = scratch.run("show --stat --steps").stdout;
    scratch.run("apply --yes").exits(0).says("in the holding area, for 30 days");

    let logged = scratch.run("log --json").exits(0).stdout;
    let without_run = |line| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        line.as_object_mut()
            .unwrap()
            .retain(|field, _| !["run", "plan", "status"].contains(&field.as_str()));
        line
    };
    assert_eq!(logged.lines().map(without_run).collect::<Vec<_>>(), planned);
    let log = scratch.run("log").exits(0).stdout;
    let shown: Vec<_> = stat.lines().filter(|line| line.starts_with("   ")).collect();
    assert_eq!(log.lines().count() - 2, shown.len());
    assert!(shown.iter().zip(log.lines().skip(2)).all(|(a, b)| a.starts_with(b)), "{stat}{log}");
}

#[test]
fn a_tool_call_is_reported_with_its_arguments_and_never_counted() {
    let scratch = Scratch::new();
    scratch.hold("mcp__db__drop", json!({"table": "users"}));
    scratch.write("f", "");
    scratch.run("apply --yes").exits(3).says("\"table\": \"users\"").says("Applied 1 action");
}
