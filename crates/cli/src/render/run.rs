//! An apply or an undo: before, during and after.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use dryrun_plan::apply::{Progress, Report};
use dryrun_plan::journal::Skip;
use dryrun_plan::text::{Visible, count};
use dryrun_plan::{Action, Change};
use signal_hook::consts::SIGINT;

use super::{BAD, BOLD, DIM, NOTE, action};
use crate::error::DONE_IN_PART;

/// How many file actions a list names. Commands are always named.
const LISTED_FILES: usize = 100;

/// How often long work says where it is, when there is no terminal.
const PLAIN_PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// Lists what is about to be done.
pub fn actions<'a>(
    out: &mut impl Write,
    actions: impl Iterator<Item = &'a Arc<Action>>,
) -> io::Result<()> {
    let mut files = 0;
    for (line, ()) in folded(actions.map(|action| (action, ()))) {
        let action = line[0];
        files += usize::from(action.change.is_file_action());
        match &action.change {
            Change::Command(_) | Change::Git(_) | Change::Tool { .. } => {
                action::write(out, action, &action::remarks(&action.change))?
            }
            _ if files <= LISTED_FILES => action::write_folded(out, &line, &[])?,
            _ => {}
        }
    }
    match files.saturating_sub(LISTED_FILES) {
        0 => Ok(()),
        more => writeln!(out, "     {DIM}and {}{DIM:#}", count(more, "more file action")),
    }
}

/// Lists what is not done though it was asked for, each with why.
pub fn skips<'a>(
    out: &mut impl Write,
    heading: &str,
    skipped: impl Iterator<Item = (&'a Arc<Action>, &'a Skip)>,
) -> io::Result<()> {
    let skipped: Vec<_> = skipped.filter(|(_, why)| **why != Skip::NotSelected).collect();
    if !skipped.is_empty() {
        writeln!(out, "{NOTE}{heading}, {}:{NOTE:#}", count(skipped.len(), "action"))?;
    }
    let mut lines = folded(skipped.into_iter()).into_iter();
    lines.try_for_each(|(line, why)| action::write_folded(out, &line, &[why.to_string()]))
}

/// A line for each action, and one for all those of a folded group that have the same `T`.
fn folded<'a, T: PartialEq>(
    actions: impl Iterator<Item = (&'a Arc<Action>, T)>,
) -> Vec<(Vec<&'a Action>, T)> {
    let (mut lines, mut places) = (Vec::<(Vec<&Action>, T)>::new(), HashMap::<_, usize>::new());
    for (action, key) in actions {
        match action.folded_into().and_then(|group| places.get(group)).map(|at| &mut lines[*at]) {
            Some((line, line_key)) if *line_key == key => line.push(action),
            _ => {
                places.extend(action.folded_into().map(|group| (group, lines.len())));
                lines.push((vec![action], key));
            }
        }
    }
    lines
}

/// Names the first few of `paths`, if there are any.
pub fn paths(out: &mut impl Write, heading: &str, paths: &[impl ToString]) -> io::Result<()> {
    const NAMED: usize = 10;
    let mut names = Vec::from_iter(paths.iter().take(NAMED).map(ToString::to_string));
    names.extend((paths.len() > NAMED).then(|| format!("and {} more", paths.len() - NAMED)));
    if paths.is_empty() {
        Ok(())
    } else {
        writeln!(out, "{NOTE}{heading}:{NOTE:#} {}", names.join(", "))
    }
}

/// Says how a run went.
pub fn report(out: &mut impl Write, did: &str, left: &str, report: &Report) -> io::Result<()> {
    skips(out, left, report.skipped.iter().map(|(action, why)| (action, why)))?;
    if let Some(failure) = &report.failure {
        writeln!(out, "{BAD}Failed:{BAD:#} {}", Visible::line(&failure.why))?;
        failure.action.iter().try_for_each(|action| writeln!(out, "{}", action::line(action)))?;
    }
    write!(
        out,
        "{BOLD}{did} {}{BOLD:#} in run {}",
        count(report.done.len(), "action"),
        report.run.id
    )?;
    match report.unreached {
        0 => writeln!(out, "."),
        more => writeln!(out, ", and stopped before {more} more."),
    }
}

pub fn exit_code(report: &Report) -> ExitCode {
    match report {
        _ if report.is_complete() => ExitCode::SUCCESS,
        Report { failure: Some(_), done, .. } if done.is_empty() => ExitCode::FAILURE,
        _ => ExitCode::from(DONE_IN_PART),
    }
}

/// Shows progress on stderr: on a terminal in one line, and elsewhere in a line now and then.
///
/// A bar that estimates the time left needs the maths library, which every hook would then load.
pub struct Meter {
    has_open_line: bool,
    last_line: Instant,
    /// While a command runs, Ctrl-C ends only that, so that the run can record what it changed.
    obeys_ctrl_c: Arc<AtomicBool>,
}

impl Meter {
    pub fn new() -> Self {
        let obeys_ctrl_c = Arc::new(AtomicBool::new(true));
        let _ = signal_hook::flag::register_conditional_default(SIGINT, obeys_ctrl_c.clone());
        Self { has_open_line: false, last_line: Instant::now(), obeys_ctrl_c }
    }

    pub fn show(&mut self, progress: Progress) {
        self.obeys_ctrl_c.store(!matches!(progress, Progress::Running(_)), Ordering::SeqCst);
        self.clear();
        let _ = match progress {
            Progress::Running(action) => {
                writeln!(super::stderr(), "{BOLD}${BOLD:#} {}", action.change.subject())
            }
            Progress::Advanced { done, total } if io::stderr().is_terminal() => {
                self.has_open_line = true;
                write!(io::stderr(), "{done} of {total} actions")
            }
            Progress::Advanced { done, total }
                if self.last_line.elapsed() > PLAIN_PROGRESS_EVERY =>
            {
                self.last_line = Instant::now();
                writeln!(io::stderr(), "{done} of {total} actions")
            }
            Progress::Advanced { .. } => Ok(()),
        };
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.has_open_line) {
            let _ = write!(io::stderr(), "\r{:40}\r", "");
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.clear();
    }
}
