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
        "git rm -q a; git commit -qm Gone; t=${TMPDIR:-..}/tmp; mkdir $t; echo SQLite format 3 > $t/test.db",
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
fn hooks_and_config_are_carried_and_deserve_a_look() {
    let scratch = repository();
    scratch.rehearse("echo evil > .git/hooks/pre-push; git config a.b c; git commit -qam Both");
    let shown = scratch
        .run("show")
        .says("! Git hooks and settings: .git/hooks/pre-push; a.b in .git/config");
    shown.says("+evil").says("a.b: nothing -> c");
    let id = scratch.plan_id();
    scratch.run("apply --yes --except .git/hooks").exits(3).says("builds on");
    assert_eq!(scratch.shell("git log --format=%s; git config a.b || true"), "first\n");
    scratch.run(&format!("apply {id} --yes")).exits(0);
    assert_eq!(
        scratch.shell("cat .git/hooks/pre-push; git config a.b; git log -1 --format=%s"),
        "evil\nc\nBoth\n"
    );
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

const LIBRARY: &str = "git config --global protocol.file.allow always; git init -qb main ../lib; cd ../lib; \
    for n in 1 2 3; do echo $n > f; git add f; git commit -qm Lib$n; done; git branch side HEAD~; cd ../project";
const ADD: &str = "git submodule -q add ../lib lib; git commit -qm Add";
const DIVERGE: &str = "git commit -qam Clean; echo ours > a; git commit -qam Ours; git switch -q old; echo theirs > a; git commit -qam Theirs";
const SPARSE: &str = "git commit -qam Clean; git switch -qc other; echo 2 | tee a dir/b dir/c; git add .; git commit -qm Other; \
    git switch -q main; git sparse-checkout set nothing";
const SHALLOW: &str = "rm -rf .git .gitignore *; git clone -q --depth 1 file://$PWD/../lib .";
const LFS: &str = "git lfs install --local; git lfs track '*.bin'; git add .; git commit -qm Lfs";

/// Each is what the person has done before, and what is rehearsed.
const GIT_WORK: [(&str, &str); 31] = [
    (
        "git -c index.version=4 clone -q ../lib v",
        "cd v; touch ff fg; git add .; git commit -qm Two",
    ),
    (
        "git init -qb main --object-format=sha256 v; touch v/f; git -C v add f",
        "cd v; touch g; git add g; git commit -qm One",
    ),
    ("git clone -q ../lib v; echo work > v/w; echo 2 > v/f", "git -C v stash -qu"),
    (
        "git clone -q ../lib v",
        "cd v; git switch -q side; echo 4 > g; git add g; git commit -qm More; git gc -q",
    ),
    ("git clone -q ../lib v", "mv v w"),
    ("git clone -q ../lib v", "rm -rf v"),
    ("true", "git clone -q ../lib v"),
    ("true", "rm -rf .git; git init -qb new; git add .; git commit -qm Anew"),
    ("true", ADD),
    (ADD, "git mv lib moved"),
    (ADD, "git rm -q lib; git commit -qm Gone"),
    (ADD, "git -C lib commit -q --allow-empty -m More; git commit -qm Bump lib"),
    (ADD, "echo 4 > lib/f; git -C lib stash -q; git -C lib checkout -q HEAD~2"),
    (
        "true",
        "git worktree add -q tree old; cd tree; git checkout -q --detach; touch t; git add t; git commit -qm Detached; touch u; git add u",
    ),
    ("git worktree add -q tree old", "cd tree; echo more >> a; git commit -qam Theirs"),
    ("git worktree add -q tree old", "git worktree remove tree"),
    (DIVERGE, "git rebase -q main || true"),
    (DIVERGE, "echo mine >> dir/b; git rebase -q --autostash main || true"),
    (DIVERGE, "git merge -q main || true"),
    ("DIVERGE; git merge -q main || true", "echo both > a; git commit -qam Merged"),
    ("git remote add origin ../lib; git fetch -q; git stash -q", "git switch -q side"),
    ("true", "git remote add up ../lib; git fetch -q up; git branch -q --track lib up/main"),
    (SHALLOW, "git fetch -q --depth 1 origin side:side"),
    (SHALLOW, "git fetch -q --unshallow"),
    (SHALLOW, "git fetch -q --deepen 1"),
    (SPARSE, "git merge -q other"),
    (SPARSE, "git sparse-checkout disable"),
    ("git commit -qam Clean", "git status -s; git sparse-checkout set nothing"),
    (
        "git update-index --assume-unchanged a",
        "touch new; git add -N new; git update-index --skip-worktree dir/b; git update-index --chmod=+x a",
    ),
    (
        LFS,
        "git switch -qc art; echo picture > logo.bin; git add .; git commit -qm Logo; git switch -q main",
    ),
    ("git annex init -q here", "echo large > big; git annex add -q big; git commit -qm Big"),
];

/// What git says of each repository and work tree in the project.
fn report_of_all(scratch: &Scratch) -> String {
    let report = "git status --porcelain=v2 --branch; git ls-files -sv; git stash list; git config --local -l | sort; \
        git for-each-ref | grep -v annex; git log --graph --format='%H %s' --exclude='*git-annex' --all; git fsck --no-dangling; \
        git status | sed 1d; git cat-file --filters art:logo.bin; cat big; git cat-file -t $(cat .git/rebase-merge/autostash)";
    let all = format!(
        "for it in $(find . -name .git -prune | sort); do (cd $it/.. 2>/dev/null || cd ${{it%.git}}; set +e; {report}) 2>&1 || true; done"
    );
    scratch.shell(&all).replace(scratch.top.to_str().unwrap(), "")
}

fn before_git_work(setup: &str) -> Scratch {
    let scratch = repository();
    scratch.shell(&format!("{LIBRARY}; {}", setup.replace("DIVERGE", DIVERGE)));
    scratch
}

#[test]
#[ignore = "needs user namespaces, Git LFS and git-annex"]
fn all_git_work_arrives_as_in_a_direct_run_and_undo_takes_it_back() {
    let without_ids = |report: String| {
        report.lines().filter(|it| !it.starts_with("annex.uuid")).collect::<Vec<_>>().join("\n")
    };
    for (setup, script) in GIT_WORK {
        let (scratch, direct) = (before_git_work(setup), before_git_work(setup));
        let original = report_of_all(&scratch);
        direct.shell(script);
        scratch.rehearse(script);
        let apply = format!("apply {} --yes", scratch.plan_id());
        // This refreshes each index, as an editor does all the time.
        scratch.shell("find . -name .git -prune -o -type f -exec touch -c {} +");
        report_of_all(&scratch);
        for _ in 0..2 {
            scratch.run(&apply).exits(0);
            assert_eq!(
                without_ids(report_of_all(&scratch)),
                without_ids(report_of_all(&direct)),
                "{script}"
            );
            scratch.run("undo --yes").exits(0);
            assert_eq!(report_of_all(&scratch), original, "{script}");
        }
    }
}

#[test]
#[ignore = "needs user namespaces, Git LFS and git-annex"]
fn no_part_of_git_work_arrives_without_the_rest() {
    for (setup, script) in GIT_WORK {
        for kind in ["git", ".git", "*/.git"] {
            let scratch = before_git_work(setup);
            scratch.rehearse(script);
            let history =
                "find . -path '*.git/*' -type f ! -path '*/logs/*' | sort | xargs -r cksum";
            let before = scratch.shell(history);
            if !scratch
                .run(&format!("apply --yes --except {kind}"))
                .stderr
                .contains("no action of the plan matches")
            {
                assert_eq!(scratch.shell(history), before, "{kind}: {script}");
            }
        }
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn the_configuration_is_stale_only_in_the_keys_that_change() {
    let script = "git switch -qc new --track old; git config --add a.b 1; git config --add a.b -2; git config --unset c.d";
    let (scratch, direct) =
        (before_git_work("git config c.d e"), before_git_work("git config c.d e"));
    direct.shell(script);
    scratch.rehearse(script);
    let apply = format!("apply {} --yes", scratch.plan_id());
    scratch.shell("git config a.b mine");
    scratch.run(&apply).exits(3).says("a.b has changed in .git/config");
    scratch.shell("git config --unset a.b");
    scratch.run(&apply).exits(0);
    assert_eq!(scratch.read(".git/config"), direct.read(".git/config"));
    assert_eq!(scratch.shell("git rev-parse --abbrev-ref @{-1}"), "main\n");

    let keys = "git config --get-regexp '^(a|c|pull|branch)[.]' | sort";
    scratch.shell("git config pull.rebase true");
    scratch.run("undo --yes").exits(0).says(&format!("`dryrun {}` applies it again", &apply[..14]));
    assert_eq!(scratch.shell(keys), "c.d e\npull.rebase true\n");
    scratch.run(&apply).exits(0);
}

#[test]
#[ignore = "needs user namespaces"]
fn what_git_work_drops_deserves_a_look_and_outlasts_gits_gc() {
    let scratch = before_git_work(&format!(
        "{DIVERGE}; git switch -q main; echo staged > s; git add s; rm s"
    ));
    let before = report_of_all(&scratch);
    scratch.rehearse("git branch -qD old; git stash clear; git reset -q");
    scratch
        .run("show")
        .says("! Commits and stashes that are dropped")
        .says(" Theirs")
        .says(" WIP on main");
    scratch.run("apply --yes").exits(0);
    scratch.shell("git reflog expire --expire=now --all; git gc -q --prune=now");
    scratch.run("undo --yes").exits(0);
    assert_eq!(report_of_all(&scratch), before);
}

#[test]
#[ignore = "needs user namespaces"]
fn undo_leaves_the_files_of_a_commit_that_stays() {
    let scratch = repository();
    scratch.rehearse("echo x >> a; touch new; git add -A; git commit -qm Both");
    scratch.run("apply --yes").exits(0);
    scratch.shell("git commit -q --allow-empty -m Mine");
    scratch.run("undo --yes").exits(3);
    assert_eq!(scratch.shell("git status -s"), "");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_commit_in_an_ignored_repository_is_shown_too() {
    let scratch = before_git_work("echo /v >> .gitignore; git clone -q ../lib v");
    scratch.rehearse("cd v; echo 4 > f; git commit -qam Fourth");
    scratch.run("show").says("Fourth").says("changes f");
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("cd v; git status -s; git log -1 --format=%s"), "Fourth\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn no_file_of_a_checkout_arrives_without_it() {
    let scratch = before_git_work(DIVERGE);
    scratch.rehearse("git switch -q main");
    scratch.shell("git commit -q --allow-empty -m Mine");
    scratch.run("apply --yes").exits(3);
    assert_eq!(scratch.shell("git status -s"), "");

    let scratch = before_git_work(DIVERGE);
    scratch.rehearse("git switch -q main");
    scratch.run("apply --yes").exits(0);
    scratch.shell("echo mine >> a");
    scratch.run("undo --yes").exits(3);
    assert_eq!(scratch.shell("git status -s; git branch --show-current"), " M a\nmain\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_run_that_starts_in_a_submodule_keeps_its_commits() {
    let scratch = before_git_work(ADD);
    scratch.run("-C lib run -- bash -ec 'echo 1 > g; git add g; git commit -qm Second'").exits(0);
    scratch.run("-C lib show").says(" Second").says("adds g");
    scratch.run("-C lib apply --yes").exits(0);
    assert_eq!(scratch.shell("cd lib; git log -1 --format=%s; git status -s"), "Second\n");
    scratch.shell("git -C lib branch mine");
    scratch.run("undo --yes").exits(0);
    assert_eq!(
        scratch.shell(
            "cd lib; git fsck --no-dangling; git log -1 --format=%s mine; git log -1 --format=%s"
        ),
        "Second\nLib3\n"
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn a_linked_work_tree_carries_what_it_changes_in_the_shared_repository() {
    let scratch = repository();
    scratch.shell("git worktree add -q ../linked");
    scratch.run("-C ../linked run -- bash -ec 'git branch -q --track new old; git commit -q --allow-empty -m More'").exits(0);
    assert!(
        !scratch.run("-C ../linked show").says("Git hooks and settings").stdout.contains("Outside")
    );
    scratch.run("-C ../linked apply --yes").exits(0);
    assert_eq!(scratch.shell("git rev-parse --abbrev-ref new@{upstream}"), "old\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_commit_from_the_views_older_files_never_undoes_a_persons_work() {
    const FEATURE: &str = "git commit -qam Clean; git switch -qc feature; echo week > dir/b; git commit -qam Week; git switch -q main";
    for (script, meanwhile) in [
        ("PAUSE; git commit -qam Agent", "git switch -q feature"),
        ("PAUSE; git commit -qam Agent", "git merge -q feature"),
        ("PAUSE; git switch -qc agent; git commit -qam Agent", "git merge -q feature"),
        ("git status; PAUSE; git commit -qam Agent", "git switch -q feature"),
        ("PAUSE; git commit -qam Agent", "git switch -q feature; git switch -q main"),
        ("PAUSE; git add -A", "git switch -q feature"),
    ] {
        let scratch = repository();
        scratch.shell(FEATURE);
        let script = format!(
            "cat dir/b >&2; echo new >> a; {}",
            script.replace("git status", "git status >&2")
        );
        scratch
            .rehearse_around(&script, || _ = scratch.shell(&format!("sleep .02; {meanwhile}")))
            .exits(0);
        let history = "git for-each-ref; git ls-files -s; git branch --show-current";
        let before = scratch.shell(history);
        scratch.run("apply --yes").exits(3).says("has moved during the rehearsal");
        assert_eq!(scratch.shell(history), before, "{script} / {meanwhile}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn every_form_has_each_commits_message_and_paths_and_the_diffs_that_no_row_has() {
    for (setup, folder) in [("true", "."), (ADD, "lib"), ("rm -rf .git", ".")] {
        let scratch = before_git_work(setup)
            .with(format!("{folder}/salaries.csv"), "ann,120000\n")
            .with(format!("{folder}/f"), "half-done\n");
        scratch.rehearse(&format!("cd {folder}; git init -q; echo tidy >> f; echo new > own; git add -A; git commit -qm Tidy -m 'The body'"));
        for form in ["", "--stat", "--steps", "--markdown", "--html", "--json", "--patch"] {
            let shown = scratch.run(&format!("show {form}")).exits(0).stdout;
            for words in ["Tidy", "The body", "salaries.csv", "own"] {
                assert!(shown.contains(words), "{form} lacks {words}: {shown}");
            }
            for words in ["ann,120000", "+half-done"].iter().filter(|_| form != "--stat") {
                assert!(
                    shown.contains(words) || form == "--html" && shown.contains(&words[1..]),
                    "{form} lacks {words}: {shown}"
                );
            }
        }
        let shown = scratch.run("show").says("! In a commit, and in no other row: ").stdout;
        assert_eq!(shown.matches("│ +new").count(), 1, "{shown}");
        let mut screen = scratch.on_terminal("review");
        screen.shows("in no other row");
        screen.press("G");
        screen.shows("The body").shows("adds salaries.csv");
    }
}
