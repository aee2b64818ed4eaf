//! What `dryrun flow` prints: a run's events on stderr as they come, and its outcome on stdout.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use dryrun_flow::journal::{Called, End, InBranch, Landed, Ran, StepEnd, Visited};
use dryrun_flow::{
    CheckedFlow, Ending, Event, Faults, Journal, Mismatch, Run, ScriptedRun, StepKind,
};
use dryrun_plan::compare::Effects;
use dryrun_plan::net::Net;
use dryrun_plan::text::{Visible, count, shorten};
use dryrun_plan::{Plan, write_line};
use dryrun_review::Rules;
use dryrun_review::forms::{self, text::Detail};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::render::lines::Printer;
use crate::render::{self, BAD, BOLD, DIM, GOOD, NOTE};

/// How many lines of an output's end are shown. The journal has more.
const SHOWN_LINES: usize = 20;

/// Tells a run's events as they come.
pub struct Narrator<'a> {
    flow: &'a CheckedFlow,
    /// The branches whose agents are at work. The run's own is named by nothing.
    in_a_turn: HashSet<String>,
}

impl<'a> Narrator<'a> {
    pub fn new(flow: &'a CheckedFlow) -> Self {
        Self { flow, in_a_turn: HashSet::new() }
    }

    /// An unattended job goes on though nobody listens.
    pub fn tell(&mut self, event: &Event) {
        let mut out = render::stderr();
        let _ = self.write(&mut out, "", event).and_then(|()| out.flush());
    }

    /// Branches speak at the same time, so each line starts with whose it is.
    fn write_in_branch(&mut self, out: &mut dyn Write, id: &str, fact: &Event) -> io::Result<()> {
        let mut text = Vec::new();
        self.write(&mut text, id, fact)?;
        let text = String::from_utf8_lossy(&text);
        text.lines().try_for_each(|line| writeln!(out, "  {DIM}[{id}]{DIM:#} {line}"))
    }

    fn write(&mut self, out: &mut dyn Write, branch: &str, event: &Event) -> io::Result<()> {
        match event {
            Event::Begin(visit) => {
                let kind = self.flow.step(&visit.step).map(|it| &it.kind);
                if matches!(kind, Some(StepKind::Agent(_))) {
                    self.in_a_turn.insert(branch.into());
                }
                let name = match kind {
                    _ if branch.is_empty() => &visit.step,
                    Some(StepKind::Agent(_)) => "agent",
                    _ => "check",
                };
                let attempt = (visit.attempt > 1).then(|| format!(", attempt {}", visit.attempt));
                let what = one_line(&kind.map(describe).unwrap_or_default());
                writeln!(out, "{BOLD}{name}{BOLD:#}{}: {what}", attempt.unwrap_or_default())
            }
            Event::Branch(InBranch { id, fact }) => self.write_in_branch(out, id, fact),
            Event::Landed(Landed { branch, merged, .. }) => {
                let merged =
                    (!merged.is_empty()).then(|| format!(", merging {}", merged.join(", ")));
                writeln!(out, "  landed {branch}{}", one_line(&merged.unwrap_or_default()))
            }
            Event::Conflict(it) => {
                writeln!(out, "  {BAD}{}{BAD:#}", Visible::line(&it.to_string()))
            }
            Event::Call(Called { tool, input, verdict, .. }) => {
                let subject = ["command", "file_path", "notebook_path", "pattern"]
                    .map(|key| input[key].as_str());
                let subject = subject.into_iter().flatten().next().unwrap_or_default();
                writeln!(
                    out,
                    "  {DIM}{verdict:6}{DIM:#} {}",
                    one_line(&format!("{tool} {subject}"))
                )
            }
            Event::Ran(ran @ Ran::Command { command, output, .. }) => {
                writeln!(out, "  $ {}", one_line(command))?;
                write_output(out, if ran.is_ok() { "" } else { output })
            }
            Event::Ran(Ran::Tool { tool, .. }) => writeln!(out, "  called {}", one_line(tool)),
            Event::Applied(applied) => {
                for skipped in &applied.skipped {
                    writeln!(
                        out,
                        "  {NOTE}skipped{NOTE:#} action {}: {}",
                        skipped.action, skipped.why
                    )?;
                }
                writeln!(out, "  applied {}", count(applied.done.len(), "action"))
            }
            Event::Committed(message) => writeln!(out, "  committed to git: {}", one_line(message)),
            Event::Dropped(actions) => {
                writeln!(
                    out,
                    "  {NOTE}takes out the {} of unfinished work{NOTE:#}",
                    count(*actions, "action")
                )
            }
            Event::Note(note) => writeln!(out, "  {NOTE}{}{NOTE:#}", Visible::line(note)),
            Event::Step(Visited { how, exit, output, usage, .. }) => {
                let is_of_interest = self.in_a_turn.remove(branch) || *how != StepEnd::Passed;
                write_output(out, if is_of_interest { output } else { "" })?;
                let (style, word) = match how {
                    StepEnd::Passed => (GOOD, "passed".into()),
                    StepEnd::Retried => {
                        (NOTE, format!("exit code {}, so back to the agent", exit.unwrap_or(1)))
                    }
                    StepEnd::Stopped(Ending::Waiting) => (NOTE, "waiting".into()),
                    StepEnd::Stopped(how) => (BAD, how.name().replace('_', " ")),
                };
                writeln!(out, "  {style}{word}{style:#} {DIM}({usage}){DIM:#}")
            }
            Event::Told(_)
            | Event::Copied(_)
            | Event::Refreshed(_)
            | Event::End(_)
            | Event::Resumed(_) => Ok(()),
        }
    }
}

fn describe(kind: &StepKind) -> String {
    match kind {
        StepKind::Agent(agent) => {
            format!("{}, {}", agent.command[0], if agent.is_held { "held" } else { "rehearsed" })
        }
        StepKind::Check(check) => check.command.clone(),
        StepKind::Ask(question) => question.clone(),
        StepKind::Branches(it) => {
            let ids = Vec::from_iter(it.each.iter().map(|branch| &*branch.id)).join(", ");
            format!("{ids}, {}", if it.copies { "each on a copy" } else { "in turn" })
        }
        StepKind::Commit(None) => "apply".into(),
        StepKind::Commit(Some(_)) => "apply, and commit to git".into(),
    }
}

fn one_line(text: &str) -> String {
    Visible::line(&shorten(text.trim(), 160)).to_string()
}

/// Behind a bar, so that no line of it can pass for one of ours.
fn write_output(out: &mut dyn Write, output: &str) -> io::Result<()> {
    let lines = Vec::from_iter(output.trim_end().lines());
    let (earlier, shown) = lines.split_at(lines.len().saturating_sub(SHOWN_LINES));
    if !earlier.is_empty() {
        writeln!(out, "  {DIM}the journal has {}{DIM:#}", count(earlier.len(), "earlier line"))?;
    }
    shown.iter().try_for_each(|line| {
        writeln!(out, "  {DIM}│{DIM:#} {}", Visible::block(&shorten(line, 500)))
    })
}

/// How an outcome is printed.
#[derive(Clone, Copy)]
pub enum Form {
    Text,
    Json,
}

impl Form {
    pub fn new(is_json: bool) -> Self {
        if is_json { Self::Json } else { Self::Text }
    }

    pub fn faults(self, path: &Path, faults: &Faults) -> Result<ExitCode> {
        let file = path.to_string_lossy();
        match self {
            Self::Json => _ = print_json("faults", None, json!({ "file": file, "faults": faults })),
            Self::Text => {
                let (mut out, file) = (render::stderr(), Visible::line(&file));
                let number = count(faults.0.len(), "fault");
                let _ = writeln!(out, "{BAD}Error:{BAD:#} {file} has {number}, so nothing was run");
                faults.0.iter().for_each(|fault| _ = writeln!(out, "{file}:{fault}"));
                let _ = out.flush();
            }
        }
        Ok(ExitCode::FAILURE)
    }

    pub fn refused(self, why: Error) -> Result<ExitCode> {
        let Self::Json = self else { return Err(why) };
        let _ = print_json("refused", None, json!({ "why": why.to_string() }));
        Ok(ExitCode::FAILURE)
    }

    pub fn real_run(self, Run { end, journal, path }: &Run, plan: Option<&Plan>) -> io::Result<()> {
        let path = path.to_string_lossy();
        if let Self::Json = self {
            let rest = json!({ "end": end, "plan": changes(plan), "path": path });
            return print_json("finished", Some(journal), rest);
        }
        let mut out = render::stdout();
        write_end(&mut out, end, plan)?;
        render::notes(&mut out, plan.map_or(&[], |plan| &plan.notes))?;
        let notes = journal
            .events
            .iter()
            .filter_map(|it| if let Event::Note(it) = it { Some(it.clone()) } else { None });
        render::notes(&mut out, &Vec::from_iter(notes))?;
        writeln!(out, "Journal: {}", Visible::line(&path))?;
        out.flush()
    }

    pub fn scripted_run(self, outcome: &str, run: &ScriptedRun) -> io::Result<()> {
        let ScriptedRun { end, journal, plan, mismatches, unused, .. } = run;
        if let Self::Json = self {
            let mismatches = Vec::from_iter(mismatches.iter().map(ToString::to_string));
            let rest = json!({ "end": end, "plan": changes(Some(plan)), "mismatches": mismatches, "unused": unused });
            return print_json(outcome, Some(journal), rest);
        }
        let mut out = render::stdout();
        write_end(&mut out, end, Some(plan))?;
        for mismatch in mismatches {
            write_mismatch(&mut out, mismatch, run)?;
        }
        for answer in unused.iter().filter(|_| end.how != Ending::Unscripted) {
            writeln!(out, "{NOTE}Not used:{NOTE:#} {answer}")?;
        }
        if mismatches.is_empty() && end.how != Ending::Unscripted {
            writeln!(out, "{GOOD}That is what the answers expect.{GOOD:#}")?;
        }
        out.flush()
    }
}

fn write_end(
    out: &mut impl Write,
    End { how, at, why, usage }: &End,
    plan: Option<&Plan>,
) -> io::Result<()> {
    let how = how.name().replace('_', " ");
    write!(out, "{BOLD}{}{}{BOLD:#}", how[..1].to_uppercase(), &how[1..])?;
    at.iter().try_for_each(|visit| write!(out, " at {visit}"))?;
    why.iter().try_for_each(|why| write!(out, ": {}", Visible::line(why)))?;
    writeln!(out, " ({usage})")?;
    match plan {
        Some(plan) => writeln!(out, "Plan {}: {}", Visible::line(&plan.header.id), plan.counts()),
        None => writeln!(out, "The plan is empty."),
    }
}

/// A plan's comes with its diffs, as `compare` has them.
fn write_mismatch(out: &mut impl Write, mismatch: &Mismatch, run: &ScriptedRun) -> io::Result<()> {
    let text = mismatch.to_string();
    writeln!(out, "{BAD}Mismatch{BAD:#} in {}", text.lines().next().unwrap_or_default())?;
    let Mismatch::Plan { expected, .. } = mismatch else { return Ok(()) };
    let (sides, root) = ([&**expected, &run.plan].map(Effects::of_list), &run.plan.header.project);
    let paragraphs =
        forms::comparison(sides.each_ref(), root, &run.before, &Rules::default(), Detail::Full);
    let mut printer = Printer::new(out, &io::stdout());
    paragraphs.into_iter().try_for_each(|paragraph| printer.put(paragraph))
}

/// A plan's net changes, each with its kind and its target.
fn changes(plan: Option<&Plan>) -> Value {
    let net = Net::of(plan.map_or(&[], |plan| &plan.actions));
    let entries = net.entries.iter().filter_map(|entry| Some((entry.kind()?, entry.subject())));
    entries.map(|(kind, target)| json!({ "kind": kind, "target": target })).collect()
}

/// The journal of a run that did not start has no lines.
fn print_json(outcome: &str, journal: Option<&Journal>, rest: Value) -> io::Result<()> {
    let mut all =
        json!({ "outcome": outcome, "journal": journal.map_or(json!([]), |it| json!(it)) });
    if let (Value::Object(all), Value::Object(rest)) = (&mut all, rest) {
        all.extend(rest);
    }
    let mut out = render::stdout();
    write_line(&mut out, &all).and_then(|()| out.flush())
}
