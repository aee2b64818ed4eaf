//! Steps with branches.

use dryrun_flow::Ending;
use dryrun_flow::journal::InBranch;

use super::resume::{prefix, resume};
use super::*;

const CHORES: &str = include_str!("../../../../fixtures/flows/chores.flow.toml");
const CHORES_ANSWERS: &str = include_str!("../../../../fixtures/flows/chores.answers.toml");

const PREPEND: &str = "echo 0 > t; cat f >> t; cat t > f; rm t";
const FAILED: &str = "expect = { end = 'failed', at = 'all' }";

/// The branches `a`, `b` and `c`, between an agent and the commit.
fn three(keys: &str, mode: &str) -> CheckedFlow {
    let branch = |id| format!("{{ id = '{id}', agent = ['claude'], mode = '{mode}' }}");
    let branches = ["a", "b", "c"].map(branch).join(", ");
    flow(&[HELD, &format!("id = 'all', {keys}, branch = [{branches}]"), COMMIT])
}

/// Answers in which `work` and the three branches each call one command.
fn answers(commands: [&str; 4], rest: &str) -> String {
    let steps = ["work", "a", "b", "c"].iter().zip(commands);
    let steps: String = steps.map(|(id, it)| format!("step.{id}.{}\n", calls(&[it]))).collect();
    format!("tree.f = \"1\\n2\\n3\\n4\\n5\\n\"\ntree.'d/x' = 'x'\n{steps}{rest}")
}

/// What has become of the branches, in the journal's order.
fn story(journal: &Journal) -> String {
    let word = |event: &Event| match event {
        Event::Copied(it) => Some(format!("+{}", it.branch)),
        Event::Landed(it) => Some(format!(">{}", it.branch)),
        Event::Conflict(it) => Some(format!("!{}", it.branch)),
        Event::Branch(InBranch { id, fact }) if let Event::End(end) = &**fact => {
            Some(format!("{id}:{}", end.how.name()))
        }
        _ => None,
    };
    Vec::from_iter(journal.events.iter().filter_map(word)).join(" ")
}

fn made(run: &ScriptedRun) -> String {
    let targets = run.plan.actions.iter().flat_map(|it| it.change.touched());
    Vec::from_iter(targets.map(ToString::to_string)).join(" ")
}

#[test]
fn copies_see_the_plan_so_far_and_nothing_of_each_other() {
    let commands = ["echo 6 >> f", "echo 7 >> f", "cp f seen", PREPEND];
    let expected =
        r#"expect.tree = { f = "0\n1\n2\n3\n4\n5\n6\n7\n", seen = "1\n2\n3\n4\n5\n6\n" }"#;
    let run = passes(&three("copies = true", "hold"), &answers(commands, expected));
    assert_eq!(story(&run.journal), "+a +b +c a:done b:done c:done >a >b >c");
}

#[test]
fn without_copies_each_sees_those_before_it() {
    let commands = ["echo 6 >> f", "echo 7 >> f", "cp f seen", "echo 8 >> f"];
    let expected = r#"expect.tree.seen = "1\n2\n3\n4\n5\n6\n7\n""#;
    let run = passes(&three("copies = false", "hold"), &answers(commands, expected));
    assert_eq!(story(&run.journal), "a:done b:done c:done");
}

#[test]
fn a_conflict_names_the_file_and_both_branches_and_lands_nothing_of_the_later_one() {
    let cases = [
        ("echo a >> f", "echo b >> f", "f"),
        ("echo a > new", "echo b > new", "new"),
        ("rm f", "echo b >> f", "f"),
        ("echo a >> f", "rm f", "f"),
        ("mv f g", "mv f h", "f"),
        ("echo a > g", "mv f g", "g"),
        ("touch d/y", "mv d e", "d"),
        ("mv d e", "touch d/y", "d"),
        ("rm -r d", "mv f d", "d"),
        ("echo a > new", "mkdir new; touch new/x", "new"),
    ];
    for (a, b, file) in cases {
        let answers = answers(["true", a, &format!("touch own; {b}"), "touch last"], FAILED);
        for (keep_going, landed) in [(false, ">a !b"), (true, ">a !b >c")] {
            let run = passes(
                &three(&format!("copies = true, keep_going = {keep_going}"), "hold"),
                &answers,
            );
            let why = run.end.why.clone().unwrap();
            assert!(why.starts_with(&format!("`b` conflicts with `a` in {file}")), "{b}: {why}");
            assert!(story(&run.journal).ends_with(landed) && !made(&run).contains("own"), "{b}");
        }
    }
}

#[test]
fn changes_that_go_together_are_no_conflict() {
    let cases = [
        ("echo 6 >> f", "echo 6 >> f", r#"f = "1\n2\n3\n4\n5\n6\n""#),
        ("rm -r d", "rm -r d", "d = false"),
        ("rm f", "rm f", "f = false"),
        ("mv f g", "mv f g", r#"f = false, g = "1\n2\n3\n4\n5\n""#),
        ("mkdir e; touch e/a", "mkdir e; touch e/b", "'e/a' = '', 'e/b' = ''"),
        ("echo 6 >> f", "mv f g", r#"f = false, g = "1\n2\n3\n4\n5\n6\n""#),
        ("echo 6 >> f", "chmod 755 f", r#"f = { text = "1\n2\n3\n4\n5\n6\n", mode = '755' }"#),
    ];
    for (a, b, tree) in cases {
        let answers = answers(["true", a, b, "true"], &format!("expect.tree = {{ {tree} }}"));
        passes(&three("copies = true", "hold"), &answers);
    }
}

#[test]
fn the_first_failure_cancels_the_others_unless_the_step_keeps_going() {
    let answers =
        answers(["true", "touch a", "touch b", "touch c"], &format!("step.b.exit = 2\n{FAILED}"));
    for (keys, expected, files) in [
        ("copies = true", "+a +b +c a:done b:failed c:cancelled >a", "a"),
        ("copies = true, keep_going = true", "+a +b +c a:done b:failed c:done >a >c", "a c"),
        ("copies = false", "a:done b:failed", "a b"),
        ("keep_going = true", "a:done b:failed c:done", "a c"),
    ] {
        let flow = three(keys, "hold");
        let run = passes(&flow, &answers);
        assert_eq!((&*story(&run.journal), &*made(&run)), (expected, files));
        assert!(run.end.why.unwrap().starts_with("in `b`, "));
    }
}

#[test]
fn held_commands_land_in_the_order_written() {
    let held = "step.commit.held = [{ command = 'make a' }, { command = 'make b' }, { command = 'make c' }]";
    let run = passes(
        &three("copies = true", "hold"),
        &answers(["true", "make a", "make b", "make c"], held),
    );
    let calls = run.plan.actions.iter().map(|it| (it.id, it.call));
    assert_eq!(Vec::from_iter(calls), [(1, 1), (2, 2), (3, 3)]);
}

#[test]
fn a_branch_with_no_answer_is_unscripted() {
    let outcome =
        run(&three("copies = true, keep_going = true", "hold"), "step = { work = {}, a = {} }");
    let Outcome::Unscripted(run) = outcome else { panic!("{outcome:#?}") };
    assert_eq!(story(&run.journal), "+a +b +c a:done b:unscripted c:cancelled >a");
}

#[test]
fn from_every_prefix_no_finished_branch_is_repeated() {
    let commands = ["echo 6 >> f", "echo 7 >> f", "echo b >> log", PREPEND];
    let appends =
        answers(commands, r#"expect.tree = { f = "0\n1\n2\n3\n4\n5\n6\n7\n", log = "b\n" }"#);
    for (flow, answers) in [
        (CHORES.parse().unwrap(), CHORES_ANSWERS),
        (
            CHORES.replace("copies = true", "").parse().unwrap(),
            &CHORES_ANSWERS
                .replace("(gide.md).\\n\\nIt needs pad 2", "(guide.md).\\n\\nIt needs pad 2"),
        ),
        (three("copies = true", "hold"), &appends),
        (three("copies = false", "hold"), &appends),
    ] {
        let whole = passes(&flow, answers);
        let deeds = |run: &ScriptedRun| story(&run.journal);
        for length in 0..whole.journal.events.len() {
            let once = finished(resume(&flow, answers, &prefix(&whole.journal, length)));
            let cut_again = prefix(&once.journal, (length + 3).min(once.journal.events.len() - 1));
            for run in [finished(resume(&flow, answers, &cut_again)), once] {
                assert_eq!((&*mismatches(&run), run.end.how), ("", Ending::Done), "after {length}");
                assert_eq!(deeds(&run), deeds(&whole), "after {length}");
                assert_eq!(run.plan.digest(), whole.plan.digest(), "after {length}");
            }
        }
    }
}
