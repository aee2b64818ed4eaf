//! Each real path of a flow, taken under answers.

use std::time::Duration;

use dryrun_engine::Policy;
use dryrun_flow::{Cancel, Ending};

use super::*;

fn told(run: &ScriptedRun) -> Vec<&str> {
    let events = run.journal.events.iter();
    events.filter_map(|it| if let Event::Told(text) = it { Some(&**text) } else { None }).collect()
}

fn why(run: &ScriptedRun) -> &str {
    run.end.why.as_deref().unwrap_or_default()
}

fn is_committed(run: &ScriptedRun) -> bool {
    run.journal.events.iter().any(|it| matches!(it, Event::Committed(_)))
}

#[test]
fn the_example_retries_with_the_output_and_emits_what_it_journals() {
    let mut events = Vec::new();
    let on_event = &mut |event: &Event| events.push(event.clone());
    let options =
        Options { on_event: Some(on_event), model: Some("mine".into()), ..Options::default() };
    let run =
        finished(dry_run_flow(&TIDY.parse().unwrap(), "Mind the docs", TIDY_ANSWERS, options));

    assert_eq!(mismatches(&run), "");
    assert_eq!(path(&run.journal), "tidy links! tidy links review commit");
    assert_eq!((&events, run.journal.end()), (&run.journal.events, Some(&run.end)));
    let [first, second] = told(&run)[..] else { panic!("two turns") };
    assert_eq!(first, "Mind the docs");
    assert!(second.starts_with("Mind the docs\n\n") && second.ends_with("guide.md is missing\n"));
    let usage = &run.end.usage;
    assert_eq!(
        (usage.input_tokens, usage.output_tokens, usage.cost_usd),
        (Some(0), Some(0), Some(0.0))
    );
    assert_eq!(usage.model.as_deref(), Some("mine"));
}

#[test]
fn a_failure_without_retries_left_stops_at_once() {
    let flow =
        flow(&[HELD, "id = 'lint', check = 'a'", "id = 'test', check = 'b', retries = 1", COMMIT]);
    for (answers, expected) in [
        ("work = {}, lint.exit = 2", "work lint:failed"),
        (
            "work = [{}, {}], lint = [{}, {}], test = [{ exit = 1 }, { exit = 1 }]",
            "work lint test! work lint test:failed",
        ),
        ("work.exit = 1", "work:failed"),
        ("work.fails = 'no such program'", "work:failed"),
        ("work = {}, lint = {}, test.fails = 'no view'", "work lint test:failed"),
    ] {
        let run = passes(&flow, &format!("step = {{ {answers} }}\nexpect.end = 'failed'"));
        assert_eq!(path(&run.journal), expected);
    }
}

#[test]
fn a_long_output_keeps_its_start_and_its_end() {
    let flow = flow(&[HELD, "id = 'test', check = 'b', retries = 1"]);
    let output = format!("first{}last", "é".repeat(100_000));
    let run = passes(
        &flow,
        &format!(
            "step.work = [{{}}, {{}}]\nstep.test = [{{ exit = 1, output = '{output}' }}, {{}}]"
        ),
    );
    let told = told(&run)[1];
    assert!(told.len() < 40_000 && told.contains("\n\nfirsté") && told.ends_with("élast"));
}

#[test]
fn without_calls_the_plan_is_empty_and_nobody_is_asked() {
    let run = passes(&flow(&[HELD, ASK, COMMIT]), "tree.a = ''\nstep.work = {}\nexpect.plan = {}");
    assert_eq!(path(&run.journal), "work ask commit");
    assert!(run.plan.actions.is_empty() && !is_committed(&run));

    let there_and_back = format!("step.work.{}", calls(&["touch a", "rm a"]));
    assert!(!is_committed(&passes(&flow(&[HELD, ASK, COMMIT]), &there_and_back)));
}

#[test]
fn a_visit_with_no_answer_is_named_and_is_no_result() {
    let flow = flow(&[HELD, "id = 'test', check = 'b', retries = 2", ASK, COMMIT]);
    let push = format!("work = {{ {} }}, test = {{}}", calls(&["git push"]));
    for (answers, visit, cause, before) in [
        ("work = {}".into(), "`test`", "no answer", "work"),
        ("work = {}, test.exit = 1".into(), "`work`, attempt 2", "no answer", "work test!"),
        (push.clone(), "`ask`", "no answer", "work test"),
        (format!("{push}, ask.accept = 'nothing'"), "`ask`", "matches `nothing`", "work test"),
        (format!("{push}, ask.rest = 'accept'"), "`commit`", "`git push`", "work test ask"),
    ] {
        let outcome = run(&flow, &format!("step = {{ {answers} }}\nexpect.end = 'failed'"));
        assert!(!outcome.is_as_expected());
        let Outcome::Unscripted(run) = outcome else { panic!("{outcome:?}") };
        assert_eq!(
            (&*run.end.at.as_ref().unwrap().to_string(), &*path(&run.journal)),
            (visit, before)
        );
        assert!(why(&run).contains(cause) && run.journal.end().is_some(), "{}", why(&run));
    }
}

#[test]
fn a_commit_applies_exactly_what_the_review_accepted() {
    let lines = |first, last| format!(r"{first}\n{}{last}\n", r"same\n".repeat(10));
    let answers = format!(
        r#"tree = {{ a = "{}", b = "b", c = "c" }}
        [step.work]
        calls = [
            {{ tool = "Write", input = {{ file_path = "a", content = "{}" }} }},
            {{ tool = "Bash", input.command = "rm b c" }},
            {{ tool = "Bash", input.command = "git push" }},
        ]
        [step.ask]
        reject = ["a:2", "b"]
        rest = "accept"
        [expect]
        tree = {{ a = "{}", b = "b", c = false }}"#,
        lines("one", "two"),
        lines("ONE", "TWO"),
        lines("ONE", "two"),
    );
    // The push falls with what was rejected, so it needs no result.
    assert!(is_committed(&passes(&flow(&[HELD, ASK, COMMIT]), &answers)));
}

#[test]
fn a_review_must_be_complete_and_accept_something() {
    for (decisions, end) in
        [("", "waiting"), ("accept = 'a'", "waiting"), ("rest = 'reject'", "rejected")]
    {
        let answers = format!(
            "tree = {{ a = '', b = '' }}\nstep.work.{}\nstep.ask = {{ {decisions} }}
            expect = {{ end = '{end}', at = 'ask', tree = {{ a = '', b = '' }} }}",
            calls(&["rm a b"])
        );
        assert!(!is_committed(&passes(&flow(&[HELD, ASK, COMMIT]), &answers)));
    }
}

#[test]
fn a_file_that_changes_before_the_commit_is_stale_and_is_kept() {
    let answers = format!(
        "tree = {{ a = 'a', b = 'b' }}\nstep.work.{}\nstep.commit.meanwhile.a = 'mine'
        expect = {{ end = 'failed', tree = {{ a = 'mine', b = 'b' }} }}",
        calls(&["rm a b", "git push"])
    );
    let run = passes(&flow(&[HELD, COMMIT]), &answers);
    assert_eq!(
        (why(&run), is_committed(&run)),
        ("nothing was applied: stale: a has changed", false)
    );
}

#[test]
fn the_limit_is_the_policys() {
    let answers = format!(
        "tree = {{ a = '', b = '', 'dryrun.toml' = 'apply.max_actions = 1' }}\nstep.work.{}
        expect = {{ end = 'failed', tree.a = '' }}",
        calls(&["rm a b"])
    );
    let flow = flow(&[HELD, COMMIT]);
    assert_eq!(
        why(&passes(&flow, &answers)),
        "the plan has 2 targets, and the limit is 1; `apply.max_actions` in dryrun.toml sets it"
    );
    let options = Options { policy: Some(Policy::default()), ..Options::default() };
    assert_eq!(
        mismatches(&finished(dry_run_flow(&flow, "", &answers, options))),
        "the end: expected failed, found done\nthe tree: a is not as expected at the end"
    );
}

#[test]
fn held_commands_and_tool_calls_get_their_results_in_order() {
    let answers = |exit| {
        format!(
            "step.work.calls = [
                {{ tool = 'Bash', input.command = 'make docs' }},
                {{ tool = 'mcp__chat__post', input = '{{\"to\": null}}' }},
            ]
            step.commit.held = [
                {{ command = 'make docs', writes.made = 'yes' }},
                {{ tool = 'chat/post', exit = {exit}, output = 'token SECRET' }},
            ]
            expect.tree.made = 'yes'
            expect.plan.held = [{{ command = 'make docs' }}, {{ tool = 'mcp__chat__post', input = '{{\"to\": null}}' }}]"
        )
    };
    let flow = flow(&[HELD, COMMIT]);
    passes(&flow, &answers(0));
    let failed = passes(&flow, &(answers(1) + "\nexpect.end = 'failed'"));
    assert_eq!(why(&failed), "action 2 failed: the call failed: `chat` says so");
    assert!(!serde_json::to_string(&failed.journal).unwrap().contains("SECRET"));
}

#[test]
fn in_a_rehearsal_only_changes_to_the_outside_are_held() {
    let answers = "
        tree = { a = 'a', b = 'b', 'd/e/f' = '' }
        step.work.writes.late = { text = 'x', mode = '755' }
        step.work.calls = [
            { tool = 'Bash', input.command = 'pytest', verdict = 'opaque' },
            { tool = 'Bash', input.command = 'cargo fmt', writes = { a = 'A', b = false, c = 'b', d = false } },
            { tool = 'Bash', input.command = 'echo x >> a' },
            { tool = 'Bash', input.command = 'echo x >> a' },
            { tool = 'Bash', input.command = 'git commit -m x && git push' },
            { tool = 'Bash', input.command = 'touch a2 && gh pr create' },
        ]
        expect.plan.held = [{ command = 'git push' }, { command = 'gh pr create' }]
        expect.plan.files = { a = \"Ax\\nx\\n\", a2 = '', b = false, c = 'b', d = false, late = { text = 'x', mode = '755' } }";
    let run = passes(&flow(&[REHEARSED]), answers);
    assert_eq!(
        run.plan.counts().to_string(),
        "2 to create, 1 to modify, 1 to delete, 1 to move, 2 commands"
    );
}

#[test]
fn a_changed_policy_shows_in_the_verdict_and_in_the_plan() {
    let answers = "
        tree.a = 'a'
        step.work.calls = [
            { tool = 'Bash', input.command = 'just lint', verdict = 'opaque' },
            { tool = 'Bash', input.command = 'echo b > a' },
        ]
        expect.plan = { held = [{ command = 'just lint' }], files = { a = 'c', new = '' } }";
    let options = Options {
        policy: Policy::parse("commands.read = ['just lint']").ok(),
        ..Options::default()
    };
    let outcome = dry_run_flow(&flow(&[HELD]), "", answers, options);
    assert!(!outcome.is_as_expected());
    let text = mismatches(&finished(outcome));
    let (verdict, plan) = text.split_once('\n').unwrap();
    assert!(verdict.starts_with("call 1 of `work`: expected opaque, found read: "), "{verdict}");
    assert!(plan.ends_with("\n~ modify  a\n- create  new\n- command just lint"), "{plan}");
}

#[test]
fn each_clients_own_tools_are_understood() {
    let flow =
        flow(&["id = 'one', agent = ['codex']", "id = 'two', agent = ['./go'], client = 'gemini'"]);
    let answers = r#"
        step.one.calls = { tool = "apply_patch", input.command = "*** Begin Patch\n*** Add File: a\n+one\n*** End Patch" }
        step.two.calls = { tool = "replace", input = { file_path = "a", old_string = "one", new_string = "two" } }
        expect.plan.files.a = "two\n""#;
    assert_eq!(passes(&flow, answers).plan.actions.len(), 2);
}

#[test]
fn cancellation_and_the_timeout_end_the_run_before_its_next_step() {
    let (flow, cancel) = (TIDY.parse().unwrap(), Cancel::default());
    let on_event = &mut |event: &Event| {
        if matches!(event, Event::Begin(visit) if visit.step == "review") {
            cancel.cancel();
        }
    };
    let options =
        Options { cancel: cancel.clone(), on_event: Some(on_event), ..Options::default() };
    let run = finished(dry_run_flow(&flow, "", TIDY_ANSWERS, options));
    assert_eq!(
        (run.end.how, &*path(&run.journal)),
        (Ending::Cancelled, "tidy links! tidy links review")
    );
    assert!(run.after.get("/project/old.log".as_ref()).is_some());

    let options = Options { timeout: Some(Duration::ZERO), ..Options::default() };
    let run = finished(dry_run_flow(&flow, "", TIDY_ANSWERS, options));
    assert_eq!((run.end.how, run.journal.events.len()), (Ending::TimedOut, 1));
}

#[test]
fn the_time_is_measured() {
    let on_event = &mut |event: &Event| {
        if let Event::Told(_) = event {
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    let options = Options { on_event: Some(on_event), ..Options::default() };
    assert!(
        finished(dry_run_flow(&flow(&[HELD]), "", "step.work = {}", options)).end.usage.seconds
            >= 0.02
    );
}
