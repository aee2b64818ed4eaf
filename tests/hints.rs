//! Every hint, followed as printed, is safe and gets further.

use crate::scratch::{Outcome, Scratch};

/// Each is the calls after an edit of `a`, what the person does then, and the flags of the apply.
const CASES: [(&[&str], &str, &str); 12] = [
    (&[COMMIT, PUSH], "echo mine > a", ""),
    (&[COMMIT, PUSH], "echo false > .git/hooks/pre-commit; chmod +x .git/hooks/*", ""),
    (&[COMMIT, PUSH], "git switch -qc other", ""),
    (&[COMMIT, PUSH], "true", "--only 3"),
    (&[COMMIT, PUSH], "dryrun review --reject a --accept-rest", ""),
    (&[COMMIT, PUSH], "dryrun apply --yes --except 3; dryrun undo --yes", ""),
    (&["sh test.sh | cat", COMMIT, PUSH], "true", ""),
    (&["sh test.sh", "rm b"], "true", ""),
    (&["echo 1 > ../home/outside", "touch unwanted", COMMIT, PUSH], "true", "--except unwanted"),
    (&["cp a copy", "rm b"], "echo mine > a", ""),
    (&["echo more >> a"], "echo mine > a", ""),
    (&["mkdir d", "touch d/f"], "touch d", ""),
];
const COMMIT: &str = "git commit -qam Edit";
const PUSH: &str = "git push -q origin HEAD:main";

fn project() -> Scratch {
    let scratch = Scratch::new()
        .with("a", "old\n")
        .with("b", "b\n")
        .with("test.sh", "test -e ../mended")
        .in_git();
    scratch.shell("git init -q --bare ../remote; git remote add origin ../remote");
    scratch
}

fn pushed(scratch: &Scratch) -> String {
    scratch.shell("git -C ../remote show main:a 2>/dev/null || true")
}

/// Follows the first hint of `outcome`, and of what that leads to. Returns how many there were.
fn follow(scratch: &Scratch, outcome: &Outcome, case: &str) -> usize {
    let hints = outcome.stderr.lines().filter_map(|line| line.strip_prefix("Hint: "));
    let Some(hint) = hints.rev().find(|it| it.contains("`dryrun apply")) else { return 0 };
    if hint.starts_with("once the cause is mended") {
        assert_eq!(pushed(scratch), "", "{case}");
        scratch.shell("touch ../mended; rm -f .git/hooks/pre-commit");
    }
    let command = hint.split('`').nth(1).unwrap().strip_prefix("dryrun ").unwrap();
    let next = scratch.run(&format!("{command} --yes"));
    assert!(
        next.stdout.contains("Applied") && !next.stdout.contains("Applied 0"),
        "{case}: {hint}\n{next}"
    );
    1 + follow(scratch, &next, case)
}

#[test]
fn after_held_calls() {
    let mut followed = 0;
    for (calls, meanwhile, flags) in CASES {
        let (scratch, case) = (project(), format!("{calls:?}, {meanwhile}, {flags}"));
        scratch.write("a", "new\n");
        for call in calls {
            scratch.bash(call);
        }
        let id = scratch.plan_id();
        scratch.shell(&format!(
            "dryrun() {{ {} \"$@\"; }}; {meanwhile} || true",
            crate::scratch::DRYRUN
        ));
        followed += follow(&scratch, &scratch.run(&format!("apply {id} --yes {flags}")), &case);
        assert!(
            ["", "new\n"].contains(&&*pushed(&scratch)) && scratch.read("unwanted").is_none(),
            "{case}"
        );
    }
    assert!(followed >= 5, "{followed}");
}

#[test]
#[ignore = "needs user namespaces"]
fn only_naming_the_commit_lets_a_push_go_without_it() {
    let scratch = project();
    scratch.run(&format!("run -- sh -c 'echo new > a; {COMMIT}'")).exits(0);
    let (id, plan) = (scratch.plan_id(), scratch.plan_path());
    let scratch = scratch.with_variable("AGENT_DRY_RUN_PLAN", plan.to_str().unwrap());
    scratch.bash(PUSH);
    scratch.put("a", "mine\n");
    for flags in
        ["", "--without 1", "--without modify", "--only command", "--except git --without a"]
    {
        let outcome = scratch.run(&format!("apply {id} --yes {flags}")).exits(3);
        assert_eq!((follow(&scratch, &outcome, flags), pushed(&scratch)), (0, String::new()));
    }
    scratch.run(&format!("apply {id} --yes --without 1,2")).exits(0);
    assert_eq!(pushed(&scratch), "old\n");
}
