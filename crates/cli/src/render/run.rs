//! An apply or an undo: before, during and after.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use dryrun_plan::apply::{Progress, Report};
use dryrun_plan::journal::Skip;
use dryrun_plan::text::{Visible, count};
use dryrun_plan::{Action, Change};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;

use super::{BAD, BOLD, DIM, NOTE, action};
use crate::error::DONE_IN_PART;

/// How many file actions a list names. Commands are always named.
const LISTED_FILES: usize = 100;

/// How often long work says where it is, when there is no terminal for a bar.
const PLAIN_PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// Lists what is about to be done.
pub fn actions<'a>(
    out: &mut impl Write,
    actions: impl Iterator<Item = &'a Arc<Action>>,
) -> io::Result<()> {
    let mut files = 0;
    for action in actions {
        files += usize::from(action.change.is_file_action());
        match &action.change {
            Change::Command(_) | Change::Git(_) | Change::Tool { .. } => {
                action::write(out, action, &action::remarks(&action.change))?
            }
            _ if files <= LISTED_FILES => action::write(out, action, &[])?,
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
    skipped.into_iter().try_for_each(|(action, why)| action::write(out, action, &[why.to_string()]))
}

/// Says how a run went.
pub fn report(out: &mut impl Write, did: &str, left: &str, report: &Report) -> io::Result<()> {
    skips(out, left, report.skipped.iter().map(|(action, why)| (action, why)))?;
    for path in &report.unsaved {
        writeln!(
            out,
            "{NOTE}Not saved whole before its command, being too large or unreadable:{NOTE:#} {path}"
        )?;
    }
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

/// Shows progress on stderr: a bar on a terminal, and elsewhere a line now and then.
pub struct Meter {
    bar: Option<ProgressBar>,
    last_line: Instant,
    /// While a command runs, Ctrl-C ends only that, so that the run can record what it changed.
    obeys_ctrl_c: Arc<AtomicBool>,
}

impl Meter {
    pub fn new() -> Self {
        let obeys_ctrl_c = Arc::new(AtomicBool::new(true));
        let _ = signal_hook::flag::register_conditional_default(SIGINT, obeys_ctrl_c.clone());
        Self { bar: None, last_line: Instant::now(), obeys_ctrl_c }
    }

    pub fn show(&mut self, progress: Progress) {
        self.obeys_ctrl_c.store(!matches!(progress, Progress::Running(_)), Ordering::SeqCst);
        match progress {
            Progress::Running(action) => {
                self.clear();
                let _ = writeln!(anstream::stderr(), "{BOLD}${BOLD:#} {}", action.change.subject());
            }
            Progress::Advanced { done, total } => {
                let bar = self.bar.get_or_insert_with(|| {
                    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}");
                    ProgressBar::new(total as u64).with_style(style.expect("the template is valid"))
                });
                bar.set_position(done as u64);
                if bar.is_hidden() && self.last_line.elapsed() > PLAIN_PROGRESS_EVERY {
                    self.last_line = Instant::now();
                    let _ = writeln!(io::stderr(), "{done} of {total} actions");
                }
            }
        }
    }

    fn clear(&mut self) {
        self.bar.take().inspect(ProgressBar::finish_and_clear);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.clear();
    }
}
