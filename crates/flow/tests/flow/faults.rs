//! Mistakes in flows and answers are reported together, and an editor's habits are none.

use dryrun_flow::{CheckedFlow, Faults, Outcome};

use super::*;

#[track_caller]
fn check(faults: Faults, expected: &[&str]) {
    assert_eq!(Vec::from_iter(faults.0.iter().map(ToString::to_string)), expected);
}

#[track_caller]
fn check_flow(text: &str, expected: &[&str]) {
    check(text.parse::<CheckedFlow>().unwrap_err(), expected);
}

#[track_caller]
fn check_answers(flow: &CheckedFlow, lines: &[&str], expected: &[&str]) {
    let Outcome::Faults(faults) = run(flow, &lines.join("\n")) else { panic!("it has no fault") };
    check(faults, expected);
}

#[test]
fn every_fault_of_a_flow_comes_with_its_place() {
    let steps = [
        "id = 'first', check = 'make', retries = 1",
        "id = 'first', agent = 'claude -p \"Do it\"'",
        "id = 'a b', agent = ['./mine', '{input}'], mode = 'hold', network = true",
        "agent = [], mode = 'rehersal', client = 'cloud'",
        "id = 'both', check = 'make', ask = 'Well?'",
        "id = 'typo', chek = 'make'",
        "id = 'many', check = ' ', retries = -1, mode = 'hold'",
        "id = 'no', commit = false",
    ];
    check_flow(
        &flow_text(&steps),
        &[
            "2:33: there is no agent before this check to go back to",
            "3:3: an earlier step has the id `first` too",
            r#"3:17: `agent` takes a list of a program and its arguments, not a string; write ["claude", "-p", "Do it"]"#,
            "4:3: `a b` cannot be an id; use letters, digits, `-` and `_`",
            "4:34: `{input}` would not be filled in; the agent gets the input on its standard input",
            "4:46: `./mine` is no known client, so its writes could not be held; name the one that it starts with `client`, or rehearse it",
            "4:61: `network` is for a rehearsal, and this agent is held",
            "5:1: `id` is missing here",
            "5:3: `agent` names no program",
            "5:15: `mode` cannot be `rehersal`; did you mean `rehearse`?",
            "5:34: `client` cannot be `cloud`; did you mean `claude`?",
            "6:1: a step is just one of `check` or `ask`; give each its own `[[step]]`",
            "7:1: the step needs one of `agent`, `check`, `ask`, `commit` or `branch`",
            "7:16: `chek` has no meaning here; did you mean `check`?",
            "8:16: `check` is empty",
            "8:29: `retries` takes a whole number from 0 to 255, not -1",
            "8:43: `mode` has no meaning here; expected `id`, `agent`, `check`, `ask`, `commit`, `branch`, `retries` or `network`",
            "9:14: `commit` takes true, or a git commit's message, not false",
        ],
    );
}

#[test]
fn nothing_can_get_past_a_review() {
    let (more, retry) =
        ("id = 'more', agent = ['codex']", "id = 'test', check = 'make', retries = 1");
    for (steps, fault) in [
        (
            &[HELD, ASK, more, COMMIT][..],
            "4:1: this agent would add to the plan after its last review; put an `ask` between it and the commit",
        ),
        (
            &[HELD, ASK, retry],
            "4:32: a retry would change the plan after its review; move the check ahead of the `ask`",
        ),
        (
            &[HELD, COMMIT, more],
            "4:1: no step can follow the commit, which seals the flow's one plan",
        ),
        (
            &[HELD, ASK, "id = 'again', ask = 'Sure?'"],
            "4:1: the plan has not changed since the last `ask`",
        ),
        (&[COMMIT], "2:1: no agent comes before this `commit`, so there is no plan yet"),
    ] {
        check_flow(&flow_text(steps), &[fault]);
    }
}

#[test]
fn every_fault_of_a_branch_comes_with_its_place() {
    let steps = [
        "id = 'none', branch = []",
        "id = 'turns', limit = 2, branch = [{ id = 'a', agent = ['x'] }, { id = 'A', agent = ['x'] }]",
        "id = 'zero', copies = true, limit = 0, branch = [{ id = 'none', check = 'make' }]",
        "id = 'deep', branch = [{ id = 'b', agent = ['x'], retries = 1, branch = [] }]",
        "id = 'test', check = 'make', retries = 1, copies = true",
    ];
    check_flow(
        &flow_text(&steps),
        &[
            "2:16: the step has no branches",
            "3:17: without copies, the branches take turns; write `copies = true` to have them work at the same time",
            "3:69: an earlier step or branch has the id `A` too",
            "4:31: `limit` is how many branches work at once, so at least 1",
            "4:52: `agent` is missing here",
            "4:54: an earlier step or branch has the id `none` too",
            "5:53: `retries` counts the failures of a `check`, and this branch has none",
            "5:66: `branch` has no meaning here; expected `id`, `agent`, `client`, `mode`, `network`, `check` or `retries`",
            "6:32: a retry goes back to one agent, and branches come before this check; give them their own `check`, or put an agent in between",
            "6:45: `copies` has no meaning here; expected `id`, `agent`, `check`, `ask`, `commit`, `branch`, `retries` or `network`",
        ],
    );
}

#[test]
fn a_file_that_is_no_flow_says_so() {
    check_flow("", &["1:1: `step` is missing here"]);
    check_flow("step = []", &["1:1: the flow has no steps"]);
    check_flow("[[steps]]\nid = 'a'", &["1:3: `steps` has no meaning here; did you mean `step`?"]);
    check_flow("step = ['a']", &["1:9: `step` takes a table, not a string"]);
    let broken = "[[step]]\nid = tidy\n[[step]]\nid = 'é".parse::<CheckedFlow>().unwrap_err();
    assert_eq!(Vec::from_iter(broken.0.iter().map(|fault| fault.line)), [2, 4]);
    check_flow(
        "step = [{ id = \"\\u001b[2J\", check = 'x' }]",
        &[r"1:11: `\u{1b}[2J` cannot be an id; use letters, digits, `-` and `_`"],
    );
}

#[test]
fn every_fault_of_the_answers_comes_before_the_start() {
    check_answers(
        &TIDY.parse().unwrap(),
        &[
            "tree = { README.md = 'hi', '../up' = '', x = { base64 = '!' }, 'dryrun.toml' = 'oops' }",
            "step.tidi = {}",
            "step.tidy.calls = [{ tool = 'Bash', verdict = 'reed' }, { tool = 'Bash', input = 'ls' }]",
            "step.links = [{}, {}, { exit = 'one' }, {}]",
            "step.review = { accept = true, exit = 0 }",
            "step.commit.held = [{ exit = 1 }]",
            "expect = { end = 'fail', at = 'link' }",
        ],
        &[
            "1:10: `README` needs one of `text`, `base64`, `link` or `folder`; a path with a dot in it goes in quotes",
            r#"1:28: "../up" has a `..`; give a path outside the project from `/`"#,
            "1:48: this is not base64: Invalid symbol 33, offset 0.",
            "1:64: dryrun.toml, line 1: key with no value, expected `=`",
            "2:6: the flow has no step `tidi`; did you mean `tidy`?",
            "3:20: `input` is missing here",
            "3:37: `verdict` cannot be `reed`; did you mean `read`?",
            "3:74: `input` takes a table or the text of a JSON object, not a string",
            "4:25: `exit` takes a whole number from 0 to 255, not a string",
            "4:41: `links` has 4 answers, and gets at most 3 attempts",
            "5:17: `accept` takes paths, kinds, commands or ids; `rest = \"accept\"` accepts all that is not named",
            "5:32: `exit` has no meaning here; expected `accept`, `reject`, `keep`, `rest` or `fails`",
            "6:21: a result is that of either a `command` or a `tool`",
            "7:12: `end` cannot be `fail`; did you mean `failed`?",
            "7:26: the flow has no step `link`; did you mean `links`?",
        ],
    );
}

#[test]
fn a_step_gets_an_attempt_for_each_retry_that_passes_it() {
    let check = |id| format!("id = '{id}', check = 'make', retries = 1");
    let flow =
        flow(&[HELD, &check("a"), &check("b"), "id = 'more', agent = ['codex']", &check("c")]);
    let lines =
        ["work", "a", "b", "more", "c"].map(|id| format!("step.{id} = [{{}}, {{}}, {{}}, {{}}]"));
    let Outcome::Faults(faults) = run(&flow, &lines.join("\n")) else { panic!("it has no fault") };
    let limits = faults.0.iter().map(|fault| fault.why.split("at most ").nth(1).unwrap());
    assert!(limits.eq(["3", "3", "2", "2", "2"].map(|most| format!("{most} attempts"))));
}

#[test]
fn how_an_editor_saves_the_files_does_not_count() {
    let long = "[tree]\n'long.txt' = '''\none\ntwo\n'''";
    let answers = TIDY_ANSWERS.replace("[tree]", long) + "'long.txt' = \"one\\ntwo\\n\"\n";
    let plain: CheckedFlow = TIDY.parse().unwrap();
    let expected = passes(&plain, &answers);
    let habits: [fn(&str) -> String; 4] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| {
            format!("\n\n{}", text.replace("]\n", "] \t\n  ").replace(" = ", "\t=  ").trim_end())
        },
        |text| text.replace("\"links\"", "\" links \"").replace("\"write\"", "\"Write \""),
    ];
    for habit in habits {
        let flow: CheckedFlow = habit(TIDY).parse().unwrap();
        assert_eq!(flow.digest(), plain.digest());
        assert_eq!(passes(&flow, &habit(&answers)).plan.digest(), expected.plan.digest());
    }
}

#[test]
fn no_cut_or_slip_in_either_file_panics() {
    let flow: CheckedFlow = TIDY.parse().unwrap();
    let slips = |text: &'static str| {
        let cuts = (0..text.len()).step_by(3);
        cuts.flat_map(|at| [text[..at].to_owned(), format!("{}é{}", &text[..at], &text[at + 1..])])
    };
    assert!(slips(TIDY).filter(|text| text.parse::<CheckedFlow>().is_err()).count() > 100);
    assert!(slips(TIDY_ANSWERS).filter(|text| !run(&flow, text).is_as_expected()).count() > 300);
}
