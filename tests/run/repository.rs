//! What is done to git in a rehearsal.

use crate::scratch::Scratch;

const REPORT: &str = "git status --porcelain=v2 --branch; git for-each-ref; git stash list; git log --format='%H %s'; git fsck --no-dangling";

/// Two of these have the same commits, and make the same ones.
fn repository() -> Scratch {
    let scratch =
        Scratch::new().with("a", "a\n").with("dir/b", "b\n").with(".gitignore", "*.log\n");
    let scratch = ["AUTHOR", "COMMITTER"].iter().fold(scratch, |it, role| {
        it.with_variable(&format!("GIT_{role}_DATE"), "2020-01-01T00:00Z")
    });
    let scratch = scratch.in_git();
    scratch.shell("git branch old; echo stashed >> a; git stash -q; echo dirty >> dir/b");
    scratch
}

fn state(scratch: &Scratch) -> (String, crate::scratch::Snapshot) {
    let mut files = scratch.snapshot();
    files.retain(|path, _| !path.starts_with(".git"));
    (scratch.shell(REPORT), files)
}

#[test]
#[ignore = "needs user namespaces"]
fn after_apply_git_reads_as_after_a_direct_run_and_undo_takes_it_back() {
    for script in [
        "git mv dir moved; git commit -qam Move; echo more >> a",
        "git switch -qc feature; touch new; git add new; git commit -qm New; git tag -am Release v1; git branch -D old",
        "echo staged > a; git add a; echo unstaged >> a; git rm -q --cached dir/b",
        "git stash -q; git stash drop -q 'stash@{1}'",
        "git stash pop -q",
        "git checkout -q --detach; git commit -qam Detached",
        "git commit -q --amend -am Amended; git gc -q",
        "touch forced.log; git add -f forced.log; git commit -qm Forced",
        "git branch -m old old/renamed",
        "git commit -q --amend -am Amended; git branch -qD old; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
        "touch new; git stash -qu",
        "echo ok > new; git add new; echo other > new",
        "touch empty; git add empty",
        "git commit -qam More; git checkout -q HEAD~",
        "git rm -q a; git commit -qm Gone; mkdir ../tmp; echo SQLite format 3 > ../tmp/test.db",
    ] {
        let (scratch, direct) = (repository(), repository());
        let original = state(&scratch);
        direct.shell(script);
        scratch.rehearse(script);
        assert!(scratch.actions().iter().all(|action| !action.contains(".git/")), "{script}");
        scratch.run("apply --yes").exits(0);
        assert_eq!(state(&scratch), state(&direct), "{script}");
        scratch.run("undo --yes").exits(0);
        assert_eq!(state(&scratch), original, "{script}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn looking_at_a_repository_changes_nothing() {
    repository()
        .rehearse("touch a; git status; git log; git diff; git gc -q")
        .says("nothing to apply");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_commit_is_shown_and_is_never_applied_over_a_persons_own() {
    for script in ["git commit -qam Theirs; PAUSE", "PAUSE; git commit -q --allow-empty -m Theirs"]
    {
        let scratch = repository();
        scratch
            .rehearse_around(script, || _ = scratch.shell("git commit -q --allow-empty -m Mine"))
            .exits(0);
        scratch.run("show").says(" Theirs");
        scratch.run("apply --yes").exits(3).says("refs/heads/main has moved");
        assert_eq!(scratch.shell("git log --format=%s"), "Mine\nfirst\n");
    }
    let scratch = repository();
    scratch
        .rehearse_around("touch new; PAUSE", || _ = scratch.shell("git commit -qam Mine"))
        .exits(0);
    assert_eq!(scratch.actions(), ["create new"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn no_commit_follows_a_change_that_was_left_out() {
    let scratch = repository();
    scratch.rehearse("echo secret > a; git commit -qam Both");
    scratch.run("apply --yes --without a").exits(3).says("builds on action 1");
}

#[test]
#[ignore = "needs user namespaces"]
fn hooks_and_config_are_flagged_and_not_applied() {
    let scratch = repository();
    scratch
        .rehearse("echo x > .git/hooks/pre-commit; git config a.b c; touch new")
        .says("Changed in .git, and not in the plan: config, hooks/pre-commit.");
    assert_eq!(scratch.actions(), ["create new"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_repository_made_in_the_view_travels_whole() {
    for (scratch, folder) in [(repository(), "made"), (Scratch::new(), ".")] {
        scratch.rehearse(&format!(
            "git init -q {folder}; cd {folder}; touch kept.log; git add .; git commit -qm Inner"
        ));
        scratch.run("apply --yes").exits(0);
        assert_eq!(
            scratch.shell(&format!("cd {folder}; git fsck; git status -s; git log --format=%s")),
            "Inner\n"
        );
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_linked_work_tree_and_part_of_a_repository_can_commit() {
    for (setup, folder) in
        [("git worktree add -q ../linked", "../linked"), ("touch dir/dryrun.toml", "dir")]
    {
        let scratch = repository();
        scratch.shell(setup);
        let before = scratch.snapshot();
        scratch
            .run(&format!(
                "-C {folder} run -- bash -ec 'touch new; git add new; git commit -qm New'"
            ))
            .exits(0);
        assert_eq!(scratch.snapshot(), before);
        scratch.run(&format!("-C {folder} apply --yes")).exits(0);
        assert_eq!(
            scratch.shell(&format!("cd {folder}; git log -1 --format=%s; git status -s new")),
            "New\n"
        );
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn work_is_never_taken_away_without_the_commit_that_saves_it() {
    for script in [
        "git stash -qu",
        "git switch -qc wip; git add -A; git commit -qm Wip; git switch -q main",
        "git add -A; git commit -qm Wip; rm only; : > dir/b",
    ] {
        let scratch = repository().with("only", "copy\n");
        scratch.rehearse(script);
        scratch.shell("git switch -qc elsewhere");
        scratch.run("apply --yes").exits(3).says("builds on");
        assert_eq!(scratch.shell("cat only dir/b"), "copy\nb\ndirty\n", "{script}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn head_does_not_leave_a_branch_that_has_moved() {
    let scratch = repository();
    scratch.rehearse("git switch -qc feature; git commit -qam Theirs");
    scratch.shell("touch p; git add p; git commit -qm Mine");
    scratch.run("apply --yes").exits(3).says("refs/heads/main has moved");
}

#[test]
#[ignore = "needs user namespaces"]
fn git_work_that_a_plan_cannot_hold_is_not_half_applied() {
    const LIBRARY: &str =
        "git init -q ../lib; echo 1 > ../lib/f; git -C ../lib add f; git -C ../lib commit -qm Lib";
    const ADD: &str =
        "git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Add";
    const DIVERGE: &str = "git commit -qam Clean; echo ours > a; git commit -qam Ours; git switch -q old; echo theirs > a; git commit -qam Theirs";
    for (setup, script) in [
        ("git clone -q ../lib v; echo work > v/w; echo 2 > v/f", "git -C v stash -qu"),
        ("true", ADD),
        (ADD, "git mv lib moved"),
        (ADD, "git -C lib commit -q --allow-empty -m More; git commit -qm Bump lib"),
        (&format!("{ADD}; echo 2 > lib/f"), "git -C lib stash -q"),
        (DIVERGE, "git rebase -q main || true"),
        (DIVERGE, "git merge -q main || true"),
    ] {
        let scratch = repository();
        scratch.shell(&format!("{LIBRARY}; {setup}"));
        let original = state(&scratch);
        scratch.rehearse(script).says("Apply will skip");
        scratch.run("apply --yes").exits(3);
        assert_eq!(state(&scratch), original, "{script}");
    }
}
