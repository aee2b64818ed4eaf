//! Applying `command` actions.

use std::fs;

use serde_json::json;

use crate::scratch::Scratch;

#[test]
fn commands_run_in_order_in_their_folder_and_show_their_output() {
    let scratch = Scratch::new().with("sub/keep", "");
    scratch.write("sub/run.sh", "echo \"$1 in ${PWD##*/}\"; cat");
    for word in ["first", "second"] {
        let mut payload =
            scratch.payload("Bash", json!({"command": format!("bash run.sh {word}")}));
        payload["cwd"] = json!(scratch.root.join("sub"));
        scratch.feed("hook", payload.to_string()).denial();
    }
    scratch.bash(&format!("./sub/keep 2>/dev/null || echo long # {}", "x".repeat(200_000)));
    scratch.run("show").says("cannot be undone");
    scratch
        .feed("apply --yes", "not for the command")
        .exits(0)
        .says("first in sub\nsecond in sub\nlong\n");
}

#[test]
fn a_failure_stops_the_run_and_says_how_to_go_on() {
    let scratch = Scratch::new().with("data", "precious");
    scratch.write("before", "");
    scratch.bash("./backup.sh");
    scratch.bash("rm data; touch after");
    let id = scratch.plan_id();
    scratch.run("apply --yes").exits(3).says("exit status: 127").says("--without 2");
    assert_eq!(
        ["before", "data", "after"].map(|it| scratch.read(it).is_some()),
        [true, true, false]
    );
    scratch.run(&format!("apply {id} --yes --except command")).exits(3).says("builds on action 2");
    assert_eq!(["data", "after"].map(|it| scratch.read(it).is_some()), [true, true]);
    scratch.run(&format!("apply {id} --yes --resume --without 2")).exits(0);
    assert_eq!(scratch.read("data"), None);
}

#[test]
fn nothing_is_worked_out_from_a_file_that_a_command_names() {
    let scratch = Scratch::new().with("f", "a\n").with("other", "");
    for command in ["sed -i s/a/b/ f", "cp f g", "cp other h"] {
        scratch.bash(command);
    }
    assert_eq!(scratch.actions(), ["command sed -i s/a/b/ f", "command cp f g", "create h"]);
    let before = scratch.snapshot();
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.read("g").unwrap(), "b\n");
    scratch.run("undo --yes").exits(3).says("cannot be taken back").says("sed -i");
    assert_eq!(scratch.snapshot(), before);
}

#[test]
fn a_saved_copy_survives_a_write_in_place() {
    let scratch = Scratch::new().with("f", "precious\n");
    scratch.bash("date >> f");
    let id = scratch.plan_id();
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.holdings(), ["precious\n"]);
    scratch.run("undo --yes").exits(3);
    assert_eq!(scratch.read("f").unwrap(), "precious\n");
    scratch.run(&format!("apply {id} --yes")).exits(3).says("--rerun 1");
}

#[test]
fn a_command_is_stale_if_its_target_or_the_branch_has_changed() {
    for (since, why) in [
        ("echo mine > f", "f has changed"),
        ("git switch -qc other", "the branch is other, and was main"),
    ] {
        let scratch = Scratch::new().with("f", "a\n").in_git();
        scratch.bash("sed -i 's/.*/b/' f");
        scratch.shell(since);
        scratch.run("apply --yes").exits(3).says(why);
        assert_ne!(scratch.read("f").unwrap(), "b\n");
    }
}

#[test]
fn the_plans_own_commands_make_nothing_stale() {
    let scratch = Scratch::new().with("f", "a\n").with("format.sh", "echo formatted >> f").in_git();
    for command in ["git switch -c feature", "bash format.sh", "git add f", "git commit -m Format"]
    {
        scratch.bash(command);
    }
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("git show feature:f"), "a\nformatted\n");
}

#[test]
fn uncommitted_work_is_saved_before_a_command() {
    let scratch = Scratch::new()
        .with("tracked", "old")
        .with("clean", "clean")
        .with(".gitignore", ".env")
        .in_git();
    let scratch = scratch
        .with("tracked", "edited")
        .with("new/untracked", "untracked")
        .with(".env", "ignored");
    scratch.bash("git reset --hard && git clean -fdx");
    scratch.run("apply --yes").exits(1).says("--allow-uncounted-deletes");
    assert_eq!(scratch.read("tracked").unwrap(), "edited");
    scratch.run("apply --yes --allow-uncounted-deletes").exits(0);
    assert_eq!(scratch.read(".env"), None);
    let mut held = scratch.holdings();
    held.sort();
    assert_eq!(held, ["edited", "ignored", "untracked"]);
    scratch.run("undo --yes").exits(3);
    assert_eq!(
        [".env", "tracked", "new/untracked"].map(|it| scratch.read(it).unwrap()),
        ["ignored", "edited", "untracked"]
    );
}

#[test]
fn a_command_that_changes_a_file_outside_needs_the_flag() {
    let scratch = Scratch::new().with("../outside", "a\n");
    for command in
        ["sed -i s/a/b/ ../outside", "cd .. && git reset --hard", "git -C .. reset --hard"]
    {
        scratch.bash(command);
        scratch.run("apply --yes").exits(3).says("is outside the project");
    }
    assert_eq!(scratch.read("../outside").unwrap(), "a\n");
}

#[test]
fn a_temporary_file_that_a_command_names_travels_with_it() {
    let scratch = Scratch::new().with("../existing.md", "from before\n").with("send.sh", "cat");
    scratch.write("../body.md", "from the agent\n");
    scratch.bash("bash send.sh < ../body.md; bash send.sh < ../existing.md");
    scratch.run("show").says("body.md from this plan").says("+from before");
    fs::remove_file(scratch.top.join("existing.md")).unwrap();
    scratch.run("apply --yes").exits(0).says("from the agent\nfrom before\n");
}

#[test]
fn uncommitted_work_in_a_submodule_is_saved_too() {
    let (library, scratch) = (Scratch::new().with("f", "old").in_git(), Scratch::new().in_git());
    scratch.shell(&format!(
        "git -c protocol.file.allow=always submodule -q add {} sub; git commit -qm sub",
        library.root.display()
    ));
    scratch.put("sub/f", "mine");
    scratch.bash("git reset --hard --recurse-submodules");
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.read("sub/f").unwrap(), "old");
    scratch.run("undo --yes").exits(3);
    assert_eq!(scratch.read("sub/f").unwrap(), "mine");
}

#[test]
fn in_a_home_folder_undo_leaves_alone_what_other_programs_may_have_written() {
    let scratch = Scratch::new().with("notes", "old\n").with("slow.sh", "echo mine >> notes");
    let state = scratch.root.join(".state");
    let scratch = scratch.with_variable("AGENT_DRY_RUN_HOME", state.to_str().unwrap());
    scratch.bash("bash slow.sh");
    scratch.run("apply --yes").exits(0);
    scratch.run("undo --yes").exits(3).says("perhaps by your own hand");
    assert_eq!(
        scratch.shell("cat notes .state/projects/*/runs/1/holding/*notes"),
        "old\nmine\nold\n"
    );
}

#[test]
fn a_folder_that_a_command_deletes_comes_back_whole() {
    let scratch = Scratch::new().with("data/.git/HEAD", "history");
    fs::File::create(scratch.root.join("data/huge")).unwrap().set_len(1 << 34).unwrap();
    scratch.bash("rm -rf data $UNKNOWN");
    scratch.run("apply --yes --allow-uncounted-deletes").exits(0).says("16.0 GiB");
    scratch.run("undo --yes").exits(3);
    assert_eq!(scratch.read("data/.git/HEAD").unwrap(), "history");
    assert_eq!(scratch.root.join("data/huge").metadata().unwrap().len(), 1 << 34);
    scratch.bash("touch -t 200101010000 data");
    scratch.run("apply --yes").exits(0).says("a command's writes to: data/huge");
}

#[test]
fn ctrl_c_ends_the_command_and_undo_restores_what_it_had_changed() {
    let scratch = Scratch::new().with("f", "old\n");
    scratch.bash("date > f; kill -INT $PPID $$");
    scratch.run("apply --yes").exits(1).says("SIGINT");
    scratch.run("undo --yes").exits(3);
    assert_eq!(scratch.read("f").unwrap(), "old\n");
}

#[test]
fn a_command_does_not_run_in_a_project_that_only_looks_alike() {
    let project = |name| {
        Scratch::new().with("README.md", name).with("src/main.rs", "").with("LICENSE", "MIT")
    };
    let (made, other) =
        (project("one").with("Cargo.toml", "one"), project("two").with("Cargo.toml", "two"));
    made.bash("git reset --hard");
    other
        .run(&format!("apply --yes {}", made.plan_path().display()))
        .exits(1)
        .says("wrong project");
}
