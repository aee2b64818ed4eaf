//! Undo takes back all that a held command changed in the project.

use crate::namespace::isolated;
use crate::scratch::{Scratch, Snapshot};

const SETUP: &str = r"
printf '.env\n/out\nnode_modules\n*.db*\n' > .gitignore; echo '*.bat text eol=crlf' > .gitattributes
mkdir src out; for n in $(seq 700); do echo old > src/$n; done; printf 'a\r\nb\n' > mixed.bat; seq 9 > run.sh; chmod +x run.sh
ln -s src link; git init -qb main; git add . 2>/dev/null; git commit -qm First; git branch old
echo stashed > src/2; git stash -q; echo KEY=real > .env; echo built > out/a; echo wip >> src/1; echo new > new
git init -qb main ../lib; (cd ../lib; touch f; git add f; git commit -qm Lib)";

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.shell(SETUP);
    scratch
}

fn state(scratch: &Scratch) -> (Snapshot, String) {
    let mut files = scratch.snapshot();
    files.retain(|path, _| !path.starts_with(".git") || path.starts_with(".git/hooks"));
    (
        files,
        scratch.shell("git status -sb; git for-each-ref; git stash list; git config --local -l"),
    )
}

/// Holds each of `scripts` as a command that gives nothing away.
fn hold(scratch: &Scratch, scripts: &[&str]) {
    for (number, script) in scripts.iter().enumerate() {
        scratch.put(format!("../{number}.sh"), script);
        scratch.bash(&format!("bash -e $HOME/../${{NONE}}{number}.sh"));
    }
}

#[test]
fn whatever_commands_change_comes_back() {
    for scripts in [
        &["grep -rl old src | xargs sed -i s/old/new/"][..],
        &["echo KEY= > .env; echo x >> out/a; echo x > mixed.bat; echo x >> new"],
        &[
            "mkdir -p a/b/node_modules/x a/__pycache__; touch a/b/{c,node_modules/x/i} a/__pycache__/p; ln -s b a/l",
        ],
        &["rm -r src out link; mkdir run.sh2; chmod 600 run.sh; touch src"],
        &["mv src moved; chmod 500 moved"],
        &[
            "git add -A; git commit -qm All",
            "git switch -q old; git branch -qD main; git stash clear",
        ],
        &["git reset -q --hard; git clean -qfdx; git config a.b c; touch .git/hooks/pre-push"],
        &["git clone -q ../lib v", "cd v; touch g; git add g; git commit -qm More"],
        &[
            "echo 1 > made; echo 1 >> src/3",
            "echo 2 > made; echo 2 >> src/3",
            "rm made; mkdir made; touch made/f",
        ],
        &["head -c 2000000 /dev/zero > new", "echo 2 >> new", "rm new"],
    ] {
        let scratch = project();
        let before = state(&scratch);
        hold(&scratch, scripts);
        let applied =
            scratch.run("apply --yes").exits(0).says("`dryrun undo` restores the project");
        assert!(!applied.stdout.contains("takes it back") && state(&scratch) != before);
        let undone = scratch.run("undo --yes").exits(3);
        assert!(!undone.stdout.contains("Left alone"), "{scripts:?}: {undone}");
        assert_eq!(state(&scratch), before, "{scripts:?}");
    }
}

#[test]
fn commands_and_file_actions_on_one_file_are_taken_back_in_turn() {
    let scratch = project();
    let before = state(&scratch);
    scratch.write("src/5", "first\n");
    scratch.write("src/5", "second\n");
    hold(&scratch, &["echo third >> src/5; echo x >> src/6"]);
    scratch.write("src/7", "late\n");
    scratch.bash("sh -c 'date | tee -a src/[567]'");
    scratch.run("apply --yes").exits(0);
    scratch.run("undo --yes").exits(3);
    assert_eq!(state(&scratch), before);
}

#[test]
fn a_later_edit_stays_and_no_half_of_a_repository_or_a_database_goes() {
    for (script, later, report) in [
        ("sed -i s/old/new/ src/[34]", "echo mine > src/3; echo old > src/4", "cat src/[34]"),
        ("git clone -q ../lib v", "echo mine > v/f", "cd v; git status -s; git log --format=%s"),
        (
            "git clone -q ../lib v",
            "git -C v commit -q --allow-empty -m Mine",
            "git -C v status -s; ls v",
        ),
        ("git stash -qu", "echo mine > new", "git stash list; git status -s"),
        (
            "echo x > src/9; git commit -qam Nine",
            "git commit -q --allow-empty -m Mine",
            "git status -s",
        ),
        ("echo 1 | tee app.db > app.db-wal", "echo 2 > app.db-wal", "cat app.db*"),
    ] {
        let scratch = project();
        hold(&scratch, &[script]);
        scratch.run("apply --yes").exits(0);
        scratch.shell(later);
        let expected = scratch.shell(report);
        scratch.run("undo --yes").exits(3).says("Left alone");
        assert_eq!(scratch.shell(report), expected, "{script}");
    }
}

#[test]
fn a_file_is_saved_once_and_not_at_all_if_git_has_it() {
    let scratch = project();
    let count = "find $AGENT_DRY_RUN_HOME -path '*/holding/*' -type f ! -path '*/.git/*' -printf '%f\\n' | sort | xargs";
    hold(&scratch, &[count, count, count]);
    let applied = scratch.run("apply --yes").exits(0);
    assert!(applied.stdout.starts_with(&".env 1 a mixed.bat new\n".repeat(3)), "{applied}");
    assert!(!applied.stdout.contains("undo") && scratch.holdings().is_empty());
}

#[test]
#[ignore = "needs user namespaces"]
fn what_cannot_be_saved_is_named_before_the_question() {
    isolated(|| {
        let scratch = project();
        scratch.shell("mkdir ../state; mount -t tmpfs -o size=8m none ../state; truncate -s 6M big.db; touch big.db-wal");
        hold(&scratch, &["echo x | tee -a big.db big.db-wal .env"]);
        scratch
            .run("apply")
            .exits(1)
            .says("could not take back a command's writes to: big.db\n")
            .says("--yes");
        scratch
            .run("apply --yes")
            .exits(0)
            .says("undo cannot restore: big.db\n")
            .says("restores the rest");
        scratch.run("undo --yes").exits(3).says("could not be saved before action 1");
        assert_eq!(scratch.shell("cat .env big.db-wal; umount ../state"), "KEY=real\nx\n");
    });
}
