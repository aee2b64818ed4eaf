//! Flows against answers. Real runs need the binary, and are among the end-to-end tests.

mod branches;
mod faults;
mod resume;
mod scripted;

use dryrun_flow::journal::StepEnd;
use dryrun_flow::{CheckedFlow, Event, Journal, Options, Outcome, ScriptedRun, dry_run_flow};

const TIDY: &str = include_str!("../../../../fixtures/flows/tidy.flow.toml");
const TIDY_ANSWERS: &str = include_str!("../../../../fixtures/flows/tidy.answers.toml");

/// A flow of these steps, each given as the inside of an inline table.
fn flow_text(steps: &[&str]) -> String {
    format!(
        "step = [\n{}]",
        steps.iter().map(|step| format!("{{ {step} }},\n")).collect::<String>()
    )
}

const HELD: &str = "id = 'work', agent = ['claude'], mode = 'hold'";
const REHEARSED: &str = "id = 'work', agent = ['claude'], mode = 'rehearse'";
const ASK: &str = "id = 'ask', ask = 'Well?'";
const COMMIT: &str = "id = 'commit', commit = 'Work'";

fn flow(steps: &[&str]) -> CheckedFlow {
    flow_text(steps).parse().unwrap()
}

/// An answer's `calls`, of these shell commands.
fn calls(commands: &[&str]) -> String {
    let call = |command| format!("{{ tool = 'Bash', input.command = {command:?} }}");
    format!("calls = [{}]", Vec::from_iter(commands.iter().map(call)).join(", "))
}

fn run(flow: &CheckedFlow, answers: &str) -> Outcome {
    dry_run_flow(flow, "", answers, Options::default())
}

#[track_caller]
fn finished(outcome: Outcome) -> ScriptedRun {
    match outcome {
        Outcome::Finished(run) => *run,
        other => panic!("{other:#?}"),
    }
}

/// A run that is as its answers expect.
#[track_caller]
fn passes(flow: &CheckedFlow, answers: &str) -> ScriptedRun {
    let run = finished(run(flow, answers));
    assert_eq!(mismatches(&run), "", "{:?}", run.end);
    run
}

fn mismatches(run: &ScriptedRun) -> String {
    Vec::from_iter(run.mismatches.iter().map(ToString::to_string)).join("\n")
}

/// The visits that ended, as `id`, `id!` for a retry, or `id:ending`.
fn path(journal: &Journal) -> String {
    let (mut visits, mut id) = (Vec::new(), "");
    for event in &journal.events {
        match event {
            Event::Begin(visit) => id = &visit.step,
            Event::Step(visited) => visits.push(match visited.how {
                StepEnd::Passed => id.into(),
                StepEnd::Retried => format!("{id}!"),
                StepEnd::Stopped(how) => format!("{id}:{}", how.name()),
            }),
            _ => {}
        }
    }
    visits.join(" ")
}
