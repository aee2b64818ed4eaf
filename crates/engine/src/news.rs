//! What the agent is told of a review, an apply, an undo or a refresh of its plan.

use std::sync::Arc;

use dryrun_plan::apply::Report;
use dryrun_plan::journal::Skip;
use dryrun_plan::net::{Entry, Net};
use dryrun_plan::news::{Comment, Item};
use dryrun_plan::refresh::Summary;
use dryrun_plan::text::shorten;
use dryrun_plan::{Action, ActionId, Kind, Project};

use crate::Call;

/// A client cuts a longer note short, or puts it in a file.
const NAMED: usize = 30;
const RESULT_CHARS: usize = 2000;

/// For a plan that is gone.
pub const DISCARDED: &str =
    "The user has discarded the plan. Nothing that was left in it will be done.";

/// Takes what the conversation of `call` has not been told. A subagent hears nothing.
pub fn take(project: &Project, call: &Call) -> Option<String> {
    if call.agent.as_ref().is_some_and(|agent| *agent != call.conversation) {
        return None;
    }
    let items = project.news().take(&call.conversation).ok()?;
    let lines = Vec::from_iter(items.iter().filter_map(describe));
    (!lines.is_empty()).then(|| format!("[DRY-RUN] News of your plan:\n{}", lines.join("\n")))
}

fn describe(item: &Item) -> Option<String> {
    match item {
        Item::Comment(Comment { subject, hunk: None, text }) => {
            Some(format!("The user comments on {subject}: {text}"))
        }
        Item::Comment(Comment { subject, hunk: Some(hunk), text }) => Some(format!(
            "The user comments on this part of {subject}: {text}\n{}",
            quoted(&shorten(hunk, RESULT_CHARS))
        )),
        Item::Rejected(subjects) => sentence("The user has rejected", subjects)
            .map(|it| it + " Do not make that again unless they ask."),
        Item::Report(text) => Some(text.clone()),
    }
}

/// How an apply went. `output_of` has what each command printed, and `undecided` what it left out.
pub fn applied(
    report: &Report,
    undecided: &[String],
    output_of: impl Fn(ActionId) -> Option<String>,
) -> Item {
    let mut lines = Vec::from_iter(sentence(
        "The user has applied these, which are real now",
        &changes(&report.done),
    ));
    let failed = report.failure.as_ref().and_then(|it| it.action.as_ref());
    for action in report.done.iter().chain(failed) {
        let answer = report.answers.iter().find(|it| it.0.id == action.id).map(|it| &it.1);
        let answer = answer.map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
        if let Some(result) =
            answer.or_else(|| output_of(action.id)).filter(|it| !it.trim().is_empty())
        {
            lines.push(format!(
                "The result of `{}`:\n{}",
                action.change.subject(),
                quoted(&end_of(&result))
            ));
        }
    }
    if let Some(failure) = &report.failure {
        let what = failed.map_or("The apply".into(), |it| format!("`{}`", it.change.subject()));
        lines.push(format!("{what} failed ({}), and nothing after it was done.", failure.why));
    }
    lines.extend(sentence("Skipped", &skips(report)));
    lines.extend(sentence("Not decided yet, and so not applied", undecided));
    Item::Report(lines.join("\n"))
}

/// How an undo went.
pub fn undone(report: &Report) -> Item {
    let paths = report.done.iter().map(|it| it.change.subject());
    let lines = [
        sentence(
            "The user has undone an apply, so these are as they were before it",
            &Vec::from_iter(paths),
        ),
        sentence("The undo has left alone", &skips(report)),
    ];
    Item::Report(Vec::from_iter(lines.into_iter().flatten()).join("\n"))
}

/// What a refresh has done, if the agent needs to know.
pub fn refreshed(summary: &Summary) -> Option<Item> {
    let conflicts = |is_marked| {
        let new = summary.conflicts.iter().filter(move |it| it.is_new && it.is_marked == is_marked);
        Vec::from_iter(new.map(|it| {
            if is_marked { it.subject.clone() } else { format!("{} ({})", it.subject, it.why) }
        }))
    };
    let lines = [
        sentence("Out of the plan, and back as they were, since they are rejected", &summary.rejected),
        sentence("Out of the plan too, since they build on what is rejected or has failed", &summary.fallen),
        sentence("Merged with the user's own changes; read them again before you edit", &summary.merged),
        sentence("These commits were made again, and have new ids", &summary.remade),
        sentence("Your change overlaps with the user's in", &conflicts(true)).map(|it| {
            it + " Each has conflict markers now: `plan` is your version and `project` the user's. Resolve \
                  them and keep what the user wants. Until then they cannot be applied. No commit has your \
                  change to them any more."
        }),
        sentence("These conflict with the user's changes, and cannot be applied", &conflicts(false)).map(|it| it + " Tell the user."),
    ];
    let lines = Vec::from_iter(lines.into_iter().flatten());
    (!lines.is_empty()).then(|| Item::Report(lines.join("\n")))
}

fn changes(actions: &[Arc<Action>]) -> Vec<String> {
    let named = |it: &Entry| match it.kind()? {
        Kind::Command | Kind::Tool => Some(format!("`{}`", it.subject())),
        kind => Some(format!("{kind} {}", it.subject())),
    };
    Net::of(actions).entries.iter().filter(|it| !it.is_implied()).filter_map(named).collect()
}

fn skips(report: &Report) -> Vec<String> {
    let named = |(action, why): &(Arc<Action>, Skip)| {
        let subject =
            action.folded_into().map_or_else(|| action.change.subject(), |it| it.subject());
        match why {
            // The agent knows no ids.
            Skip::BuildsOn(_) => format!("{subject} (it builds on something that was left out)"),
            // What a server says as it fails to start may be a secret.
            Skip::NotReplayable(_) => format!("{subject} (the call could not be made)"),
            _ => format!("{subject} ({why})"),
        }
    };
    let mut skips = Vec::from_iter(report.skipped.iter().map(named));
    skips.dedup();
    skips
}

fn sentence(start: &str, names: &[String]) -> Option<String> {
    let more = names.len().checked_sub(NAMED + 1).map(|it| format!("and {} more", it + 1));
    let named = Vec::from_iter(names.iter().take(NAMED).cloned().chain(more));
    (!named.is_empty()).then(|| format!("{start}: {}.", named.join("; ")))
}

/// A command says last how it went.
fn end_of(result: &str) -> String {
    let result = result.trim();
    match result.char_indices().nth_back(RESULT_CHARS) {
        Some((start, _)) => format!("…{}", &result[start..]),
        None => result.into(),
    }
}

/// Behind a margin, nothing in it can pass for the user's words.
fn quoted(text: &str) -> String {
    Vec::from_iter(text.lines().map(|line| format!("| {line}"))).join("\n")
}
