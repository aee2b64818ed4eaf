//! Going on from a journal.

use dryrun_flow::journal::Ran;
use dryrun_flow::{Ending, Refusal};

use super::*;

pub fn resume(flow: &CheckedFlow, answers: &str, journal: &Journal) -> Outcome {
    dry_run_flow(flow, "", answers, Options { from: Some(journal.clone()), ..Options::default() })
}

pub fn prefix(journal: &Journal, events: usize) -> Journal {
    Journal { header: journal.header.clone(), events: journal.events[..events].into() }
}

/// What must happen once: held commands, the apply and the git commit.
fn deeds(journal: &Journal) -> Vec<&Event> {
    let is_deed =
        |it: &&Event| matches!(it, Event::Ran(_) | Event::Applied(_) | Event::Committed(_));
    journal.events.iter().filter(is_deed).collect()
}

#[test]
fn from_every_prefix_a_run_ends_the_same_and_repeats_nothing() {
    // Were any of these done twice, the plan or the tree would show it.
    let commands = format!(
        "tree.log = ''\nstep.work = [{{ {} }}, {{ {} }}]\nstep.test = [{{ exit = 1 }}, {{}}]
        step.ask = {{ reject = 'make last', rest = 'accept' }}
        step.commit.held = [{{ command = 'make one' }}, {{ command = 'make two' }}]
        expect.tree.log = \"1\\n2\\n3\\n\"",
        calls(&["echo 1 >> log", "echo 2 >> log"]),
        calls(&["echo 3 >> log", "make one", "make two", "make last"]),
    );
    let with_commands = flow(&[HELD, "id = 'test', check = 'make', retries = 1", ASK, COMMIT]);
    for (flow, answers) in [(TIDY.parse().unwrap(), TIDY_ANSWERS), (with_commands, &commands)] {
        let whole = passes(&flow, answers);
        for length in 0..whole.journal.events.len() {
            let cut = prefix(&whole.journal, length);
            let once = finished(resume(&flow, answers, &cut));
            // A resume can be cut off in its turn.
            let cut_again = prefix(&once.journal, (length + 3).min(once.journal.events.len() - 1));
            for run in [finished(resume(&flow, answers, &cut_again)), once] {
                assert_eq!((&*mismatches(&run), run.end.how), ("", Ending::Done), "after {length}");
                assert!(run.journal.events.starts_with(&cut.events));
                assert_eq!(path(&run.journal), path(&whole.journal), "after {length}");
                assert_eq!(deeds(&run.journal), deeds(&whole.journal), "after {length}");
                assert_eq!(run.plan.digest(), whole.plan.digest());
            }
        }
    }
}

#[test]
fn the_step_that_stopped_a_run_is_taken_again() {
    let flow = flow(&[HELD, ASK, COMMIT]);
    let answers =
        |rest: &str| format!("step.work.{}\n{rest}", calls(&["touch a", "make one", "make two"]));
    let waiting = finished(run(&flow, &answers("step.ask.accept = 'a'")));
    let results = answers(
        "step.ask.accept = 'command'
        step.commit.held = [{ command = 'make one' }, { command = 'make two', exit = 2 }, { command = 'make two' }]",
    );
    let failed = finished(resume(&flow, &results, &waiting.journal));
    let done = finished(resume(&flow, &results, &failed.journal));

    assert_eq!(path(&done.journal), "work ask:waiting ask commit:failed commit");
    let ran = done.journal.events.iter().filter_map(|event| match event {
        Event::Ran(Ran::Command { command, exit, .. }) => Some((&**command, *exit)),
        _ => None,
    });
    assert_eq!(Vec::from_iter(ran), [("make one", 0), ("make two", 2), ("make two", 0)]);
}

#[test]
fn what_does_not_fit_is_refused_before_the_start() {
    let flow: CheckedFlow = TIDY.parse().unwrap();
    let whole = passes(&flow, TIDY_ANSWERS).journal;
    let cut = prefix(&whole, 8);
    let mut shuffled = cut.clone();
    shuffled.events.swap(0, 1);
    let other_flow: CheckedFlow = TIDY.replace("retries = 2", "retries = 3").parse().unwrap();
    let other_calls = TIDY_ANSWERS.replace("rm notes.txt", "rm");
    let elsewhere = format!("project = '/elsewhere'\n{TIDY_ANSWERS}");

    for (flow, input, answers, journal, expected) in [
        (&flow, "", TIDY_ANSWERS, &whole, Refusal::Done),
        (&other_flow, "", TIDY_ANSWERS, &cut, Refusal::FlowChanged),
        (&flow, "more", TIDY_ANSWERS, &cut, Refusal::InputChanged),
        (&flow, "", &other_calls, &cut, Refusal::PlanChanged),
        (&flow, "", &elsewhere, &cut, Refusal::WrongProject(cut.header.project.clone())),
        (&flow, "", TIDY_ANSWERS, &shuffled, Refusal::OutOfOrder(1)),
    ] {
        let on_event = &mut |event: &Event| panic!("{event:?}");
        let options =
            Options { from: Some(journal.clone()), on_event: Some(on_event), ..Options::default() };
        let Outcome::Refused(refusal) = dry_run_flow(flow, input, answers, options) else {
            panic!("not refused: {expected}")
        };
        assert_eq!(refusal.to_string(), expected.to_string());
    }
}
