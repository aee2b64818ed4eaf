//! Nothing goes outside after a failure, wherever in a command that is.

use crate::scratch::Scratch;

fn project(shell: &str) -> Scratch {
    let scratch = Scratch::new().with("test.sh", "echo 40 failed; exit 7").with("lines", "a\nb\n");
    let scratch = scratch.with_variable("SHELL", format!("/bin/{shell}")).in_git();
    scratch.shell("git init -q --bare ../remote; git remote add origin ../remote");
    scratch
}

fn has_pushed(scratch: &Scratch) -> bool {
    !scratch.shell("git -C ../remote for-each-ref").is_empty()
}

const FAILURES: [&str; 19] = [
    "sh test.sh && echo PASS || echo FAIL",
    "bash -c \"cd $PWD && sh test.sh | tail -1\"",
    "bash <<END\nsh test.sh | tail -1\nEND",
    "eval 'sh test.sh | tail -1'",
    "command sh test.sh 2>/dev/null | tail -1",
    "sh test.sh | tail -1 && rm -r .git $NONE",
    "sh test.sh 2>&1 | tail -1",
    "sh test.sh | tail -1 && git push -q origin main",
    "sh test.sh; git push -q origin main",
    "sh test.sh; echo \"exit $?\"",
    "sh test.sh && echo passed; true",
    "(cd . && A=1 sh test.sh | cat) | cat",
    "sh test.sh <<END | tee log\ntext\nEND",
    "out=$(sh test.sh | tail -1); echo $out",
    "if sh test.sh | tail -1; then git push -q origin main; fi",
    "bash -c 'sh test.sh | tail -1'",
    "set -e; sh test.sh | cat",
    "check() { sh test.sh | cat; }; for it in 1; do check; done",
    "no-such-program | cat",
];

/// Each also prints `done`.
const SUCCESSES: [&str; 14] = [
    "sh test.sh | tail -1 || true; echo done",
    "rm none 2>/dev/null; git branch -D none 2>/dev/null; cat none 2>/dev/null | wc -l; echo done",
    "echo lines | xargs grep -l none | wc -l; command -v none; grep -q none lines || echo done",
    "sleep 5 & kill $!; wait $! 2>/dev/null; echo done",
    "yes | head -1 > one && echo done",
    "grep -c none lines | tee count; diff lines test.sh | tee -a count; echo done",
    "sh test.sh || touch fallback; echo done",
    "if sh test.sh; then exit 1; fi; ! sh test.sh; date > f; echo done",
    "sh -c 'exit 0' | cat; f() { local a=done; shift; echo $a; }; f 1",
    "sleep 5 & kill $!; echo done",
    "cd .git && A=done sh -c 'echo $A' && test ${PWD##*/} = .git",
    "set -- a done; export B=$2; sh -c 'echo \"$B\"'",
    "while read -r it; do date > $it; done < lines; echo done",
    "echo \"$(cat <<'END'\ndone\nEND\n)\" | tee \"`echo f`\"; date > g",
];

fn check(shell: &str) {
    for (command, passes) in
        FAILURES.map(|it| (it, false)).into_iter().chain(SUCCESSES.map(|it| (it, true)))
    {
        let scratch = project(shell);
        scratch.bash(&format!("date > ran; {command}"));
        scratch.bash("git push -q origin HEAD:refs/heads/other");
        let outcome = scratch.run("apply --yes --allow-uncounted-deletes");
        assert!(scratch.root.join(".git").exists(), "{command}");
        assert_eq!(
            (has_pushed(&scratch), outcome.code == Some(0)),
            (passes, passes),
            "{command}: {outcome}"
        );
        assert!(
            outcome.stdout.contains(if passes { "done\n" } else { "Failed: exit status: " }),
            "{command}: {outcome}"
        );
    }
}

#[test]
fn under_bash() {
    check("bash");
}

#[test]
#[ignore = "needs zsh"]
fn under_zsh() {
    check("zsh");
}

#[test]
#[ignore = "needs zsh"]
fn a_command_runs_in_the_shell_that_it_was_written_for() {
    let scratch = project("zsh").with("a/b/deep.txt", "");
    scratch.bash("date > f; print -l **/*.txt(.)");
    scratch.run("show").says("(in zsh)");
    scratch.with_variable("SHELL", "/bin/bash").run("apply --yes").exits(0).says("a/b/deep.txt\n");
}

#[test]
fn a_command_that_could_not_be_started_is_not_applied() {
    let scratch = project("zsh");
    scratch.bash("date > f");
    scratch.shell("mkdir ../bin; ln -s $(command -v git) ../bin");
    let bin = scratch.top.join("bin");
    let scratch = scratch.with_variable("PATH", bin.to_str().unwrap());
    scratch.run("apply --yes").exits(1).says("cannot start zsh").says("Applied 0 actions");
}

#[test]
fn a_failed_command_is_tried_again_once_its_file_is_mended() {
    let scratch = project("bash");
    scratch.bash("sh test.sh | tail -1 && git commit -qam Mended && git push -q origin main");
    scratch.run("apply --yes").exits(1).says("`sh` exited with 7");
    scratch.put("test.sh", "true");
    scratch.run("apply --yes --resume").exits(0);
    assert_eq!(scratch.shell("git -C ../remote log --format=%s main"), "Mended\nfirst\n");
}
