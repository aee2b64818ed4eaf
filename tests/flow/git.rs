//! A flow's git commit has what the flow applied, and none of a person's own work.

use super::{ASK, COMMIT};
use crate::scratch::{Outcome, Scratch};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n";

fn project() -> Scratch {
    let files = ["a", "b", "c", "d"].iter().fold(Scratch::new(), |it, name| it.with(name, LINES));
    files.with(".gitignore", "*.tmp\n").in_git()
}

fn commit(scratch: &Scratch, calls: &[&str]) -> Outcome {
    scratch.flow(&[&scratch.held_agent("work", calls), COMMIT]);
    scratch.run_flow("")
}

/// The paths in the last commit, and then what is left uncommitted.
fn state(scratch: &Scratch) -> String {
    scratch.shell("git show --name-status --format= -z | tr '\\0' ' '; echo; git status --short")
}

#[test]
fn other_staged_unstaged_and_untracked_work_stays_as_it_is() {
    let scratch = project();
    scratch.shell("echo staged >> c; git add c; echo more >> c; echo unstaged >> d; echo mine > new; echo mine > junk");
    scratch.shell(
        "printf '#!/bin/sh\\ngit add -A' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
    );
    let calls = [
        "echo 9 >> a; chmod +x a",
        "mkdir e; mv b 'e/-b *'",
        "ln -s a link; rm junk",
        "echo x > x.tmp; echo x >> new",
    ];
    commit(&scratch, &calls).exits(0).says("leaves out x.tmp, new,");
    assert_eq!(state(&scratch), "M a R100 b e/-b * A link \nMM c\n M d\n?? new\n");
    assert_eq!(
        scratch.shell("git ls-tree --format='%(objectmode)' HEAD a link"),
        "100755\n120000\n"
    );
    assert_eq!(scratch.shell("git show :c"), format!("{LINES}staged\n"));
    scratch.shell("git fsck --strict");
}

#[test]
fn a_persons_edits_in_the_same_file_stay_uncommitted() {
    let scratch = project();
    scratch.shell("sed -i.tmp s/1/staged/ a; git add a; sed -i.tmp s/4/unstaged/ a b");
    commit(&scratch, &["echo 9 >> a", "mv b moved"]).exits(0);
    assert_eq!(state(&scratch), "M a R100 b moved \nMM a\n M moved\n");
    let with_9 = format!("{LINES}9\n");
    assert_eq!(scratch.shell("git show HEAD:a"), with_9);
    assert_eq!(scratch.shell("git show :a"), with_9.replace('1', "staged"));
    assert_eq!(scratch.read("a").unwrap(), with_9.replace('1', "staged").replace('4', "unstaged"));
}

#[test]
fn a_change_that_needs_a_persons_edit_is_applied_and_not_committed() {
    let scratch = project();
    scratch.shell("echo mine >> a");
    commit(&scratch, &["echo 9 >> a", "rm b"]).exits(3).says("applied, but not committed");
    assert_eq!(scratch.shell("git log --format=%s; git status --short"), "first\n M a\n D b\n");
    scratch.shell("git commit -qm Mine a");
    scratch.run_flow("--from last").exits(0);
    assert_eq!(state(&scratch), "D b \n");
}

#[test]
fn a_rejected_hunk_is_in_neither_the_file_nor_the_commit() {
    let scratch = Scratch::new().with("a", LINES.repeat(2)).in_git();
    let work = scratch.held_agent("work", &["{ echo first; cat a; echo last; } > b; mv b a"]);
    scratch.flow(&[&work, ASK, COMMIT]);
    scratch.run_flow("").exits(3);
    scratch.run("review --reject a:1 --accept-rest").exits(0);
    scratch.run_flow("--from last").exits(0);
    assert_eq!(scratch.shell("git show HEAD:a; git status --short"), LINES.repeat(2) + "last\n");
    assert!(scratch.save_and_replay().contains("./a:1"));
}

#[test]
fn what_a_held_command_changes_in_the_files_it_names_is_committed() {
    let scratch = project();
    scratch.shell("echo mine >> d");
    commit(&scratch, &["perl -pi -e s/1/one/ a"]).exits(0);
    assert_eq!(state(&scratch), "M a \n M d\n");
}

#[test]
fn line_ends_a_subfolder_and_a_first_commit_are_as_git_has_them() {
    let scratch = Scratch::new().with("dryrun.toml", "").with("../.gitattributes", "* text=auto\n");
    scratch.shell("git init -q ..");
    commit(&scratch, &["printf 'x\\r\\n' > new"]).exits(0);
    assert_eq!(
        scratch.shell("git ls-tree -r --full-tree --name-only HEAD; git show HEAD:./new"),
        "project/new\nx\n"
    );
}

#[test]
fn nothing_is_applied_in_the_middle_of_a_merge() {
    let scratch = project();
    commit(&scratch, &["rm a", "!git rev-parse HEAD > .git/MERGE_HEAD"])
        .exits(1)
        .says("in progress");
    assert!(scratch.read("a").is_some());
}

#[test]
fn a_file_that_is_moved_and_edited_brings_none_of_a_persons_work() {
    let scratch = project().with("private", "p\nq\n");
    scratch.shell("echo mine >> a");
    let calls =
        ["{ echo 0; cat a; } > moved; rm a", "{ cat private; echo r; } > public; rm private"];
    commit(&scratch, &calls).exits(0).says("leaves out public");
    assert_eq!(
        scratch.shell("git show HEAD:moved; git status --short"),
        format!("0\n{LINES} M moved\n?? public\n")
    );

    let scratch = project();
    scratch.shell("echo mine >> a");
    commit(&scratch, &["git mv a moved"]).exits(0);
    assert_eq!(state(&scratch), "R100 a moved \n M moved\n");
}

#[test]
fn a_copy_of_a_persons_work_is_left_out_and_named() {
    let cases = [
        ("echo private draft >> a", "cp a copy", "?? copy\n"),
        ("echo private draft >> a; git add a", "cat b a c > copy", "?? copy\n"),
        ("echo private draft >> a", "printf '\\tprivate draft\\r\\n' > copy", "?? copy\n"),
        ("echo private draft > notes", "cp notes copy", "?? copy\n"),
        ("echo KEY=secret > env.tmp", "cp env.tmp copy", "?? copy\n"),
        ("printf 'image\\0' > notes", "cp notes copy", "?? copy\n"),
        ("echo local >> a; git update-index --skip-worktree a", "cp a copy", "?? copy\n"),
        ("echo private draft >> a", "cat a >> b", " M b\n"),
        ("echo private draft >> a", "cp a copy; seq 8 > a", "?? copy\n"),
        ("echo private draft >> a", "mv b copy; cat a >> copy", " D b\n?? copy\n"),
    ];
    for (person, agent, left) in cases {
        let scratch = project();
        scratch.shell(person);
        commit(&scratch, &[agent, "echo 9 >> d"]).exits(0).says("that you have not committed in");
        let state = "git show --name-status --format=; git status --short b copy";
        assert_eq!(scratch.shell(state), format!("M\td\n{left}"), "{person}; {agent}");
    }
}

#[test]
fn a_line_that_git_has_already_is_nobodys_secret() {
    let scratch = project().with("e", "import os\n");
    scratch.shell("git add e; git commit -qm e; git config grep.lineNumber true");
    scratch.shell("printf 'import os\\n}\\nmine\\n' | tee notes >> a");
    commit(&scratch, &["printf '1\\nimport os\\n}\\n' > new", "cp b copy"]).exits(0);
    assert_eq!(state(&scratch), "A copy A new \n M a\n?? notes\n");
}

#[test]
fn an_edit_by_way_of_a_temporary_file_is_an_edit() {
    let scratch = project();
    scratch.shell("echo mine | tee -a a >> b");
    let calls = ["{ echo 0; cat a; } > t; mv t a", "mv b t; { echo 0; cat t; } > b; rm t"];
    commit(&scratch, &calls).exits(0);
    assert_eq!(state(&scratch), "M a M b \n M a\n M b\n");
    assert_eq!(scratch.shell("git show HEAD:a; git show HEAD:b"), format!("0\n{LINES}").repeat(2));
}

#[test]
fn the_index_keeps_what_only_it_has() {
    let scratch = project();
    scratch.shell("echo staged | tee new >> b; git add new b; rm new; git show HEAD:b > b");
    scratch.shell("echo local >> c; git update-index --skip-worktree c");
    commit(&scratch, &["echo agent > new", "mv a b", "{ echo 0; cat c; } > t; mv t c"]).exits(0);
    assert_eq!(
        scratch.shell("git show :new; git show :b | tail -1; git ls-files -v c"),
        "staged\nstaged\nS c\n"
    );
    assert_eq!(scratch.shell("git show HEAD:new HEAD:c"), format!("agent\n0\n{LINES}"));
}

#[test]
fn an_unresolved_conflict_or_another_branch_stops_it_before_the_apply() {
    let conflict = "!echo 1 >> b; git stash -q; echo 2 >> b; git commit -qam b; git stash pop";
    for (meddling, why) in
        [(conflict, "not resolved"), ("!git checkout -qb other", "no longer checked out")]
    {
        let scratch = project();
        commit(&scratch, &["rm a", &format!("{meddling} >/dev/null; true")]).exits(1).says(why);
        assert!(scratch.read("a").is_some());
    }
}

#[test]
fn the_agents_own_commit_does_not_pass_for_a_persons_work() {
    let scratch = project();
    commit(&scratch, &["echo z >> a", "git commit -qam draft", "perl -pi -e s/z/y/ a"]).exits(0);
    assert_eq!(scratch.shell("git show HEAD:a; git status --short"), format!("{LINES}y\n"));
}

#[test]
fn a_run_goes_on_after_a_refresh() {
    let scratch = project();
    scratch.flow(&[&scratch.held_agent("work", &["echo 9 >> a", "rm b", "rm c"]), ASK, COMMIT]);
    scratch.run_flow("").exits(3);
    scratch.run("review --reject c --accept-rest").exits(0);
    scratch.run("refresh").exits(0);
    scratch.shell("sed -i.tmp s/1/mine/ a; git commit -qam Mine");
    scratch.run_flow("--from last").exits(1).says("nothing was applied").says("`dryrun refresh ");
    assert_eq!(scratch.shell("git status --short"), "");

    scratch.run("refresh").exits(0).says("Merged with your changes");
    scratch.run_flow("--from last").exits(3).says("Waiting");
    scratch.run("review --accept-rest").exits(0);
    scratch.run_flow("--from last").exits(0);
    assert_eq!(state(&scratch), "M a D b \n");
    assert_eq!(scratch.read("a").unwrap(), LINES.replace('1', "mine") + "9\n");
    scratch.run("flow save ../flow.toml ../answers.toml").exits(1).says("has been refreshed");
}

#[test]
fn a_resume_after_an_undo_applies_again() {
    let scratch = project();
    scratch
        .flow(&[&scratch.held_agent("work", &["echo 9 >> a", "!touch .git/index.lock"]), COMMIT]);
    scratch.run_flow("").exits(3).says("applied, but not committed");
    scratch.shell("rm .git/index.lock");
    scratch.run("undo --yes").exits(0);
    scratch.run_flow("--from last").exits(0);
    assert_eq!(state(&scratch), "M a \n");
}

/// Applied, and not committed, since `a` has a person's edit in the same place.
fn stopped_before_the_commit() -> Scratch {
    let scratch = project();
    scratch.shell("echo mine >> a");
    commit(&scratch, &["echo 9 | tee -a a >> c; rm b; echo x > e"]).exits(3);
    scratch
}

#[test]
fn a_resume_leaves_what_a_person_has_done_since() {
    let scratch = stopped_before_the_commit();
    scratch.shell("echo mine | tee b >> e; git add a b e; git commit -qm Mine");
    scratch.run_flow("--from last").exits(0).says("leaves out b, e,");
    assert_eq!(state(&scratch), "M c \n");

    let scratch = stopped_before_the_commit();
    scratch.shell("git commit -qm Mine a; git checkout -q b; rm e");
    scratch.shell("cp c ../c; sed -i.tmp s/1/staged/ c; git add c; cp ../c c");
    scratch.run_flow("--from last").exits(0);
    assert_eq!(state(&scratch), "M c \nMM c\n");
    assert!(scratch.shell("git show :c").starts_with("staged"));

    let scratch = stopped_before_the_commit();
    scratch.shell(
        "cp c ../c; sed -i.tmp s/1/mine/ c; git commit -qm Mine a c; cp ../c c; echo mine > b",
    );
    scratch.run_flow("--from last").exits(0).says("leaves out b");
    assert_eq!(state(&scratch), "A e \n M b\n M c\n");

    let scratch = stopped_before_the_commit();
    scratch.shell("git commit -qm Mine a; git checkout -qb other");
    for _ in 0..2 {
        scratch.run_flow("--from last").exits(3).says("no longer checked out");
    }
}

#[test]
fn moves_and_removals_by_git_keep_a_persons_work_apart() {
    let mine = "echo mine >> a";
    let cases = [
        (mine, "git mv -f a other", "D a M other \n M other\n"),
        ("echo 0 >> a; git add a; echo mine >> a", "mv a e", "R100 a e \nMM e\n"),
        (mine, "mv other e; git mv -f a e", "R100 a e D other \n M e\n"),
        ("true", "git rm -q --cached b", "D b \n?? b\n"),
        ("echo '#!/bin/sh' > try", "rm try; printf '#!/bin/sh\\nmake all docs\\n' > e", "A e \n"),
    ];
    for (person, agent, expected) in cases {
        let scratch = project().with("other", "x\n");
        scratch.shell(&format!("git add other; git commit -qm Other; {person}"));
        commit(&scratch, &[agent]).exits(0);
        assert_eq!(state(&scratch), expected, "{agent}");
    }
}

#[test]
fn a_replay_tells_equal_commands_apart_and_has_what_was_only_tested() {
    let scratch = project();
    let calls =
        ["[ -f d ] || echo new > d", "sh -c 'date >> log'", "touch e", "sh -c 'date >> log'"];
    scratch.flow(&[&scratch.held_agent("work", &calls), ASK, COMMIT]);
    scratch.run_flow("").exits(3);
    scratch.run("review --reject 3 --accept-rest").exits(0);
    scratch.run_flow("--from last").exits(0);
    assert!(scratch.save_and_replay().contains("reject = [\"3\"]"));
}
