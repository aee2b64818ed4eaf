//! Text for people. Whatever came from an agent goes through `Visible` on its way out.

pub mod action;
pub mod lines;
pub mod pager;
pub mod run;

use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use dryrun_plan::Timestamp;
use dryrun_plan::text::{Visible, count};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTE: Style = AnsiColor::Yellow.on_default();
pub const PLACE: Style = AnsiColor::Cyan.on_default();

/// Buffered, and without colour in a pipe or under `NO_COLOR`.
pub fn stdout() -> impl Write {
    buffered(io::stdout())
}

/// Buffered, so that a line stays whole beside what other processes write.
pub fn stderr() -> impl Write {
    buffered(io::stderr())
}

fn buffered(stream: impl anstream::stream::RawStream + 'static) -> impl Write {
    let choice = AutoStream::choice(&stream);
    AutoStream::new(Box::new(BufWriter::new(stream)) as Box<dyn Write>, choice)
}

/// Prints a command's result for a program.
pub fn json(result: &impl serde::Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout());
    dryrun_plan::write_line(&mut out, result)?;
    out.flush()
}

pub fn notes(out: &mut impl Write, notes: &[String]) -> io::Result<()> {
    notes.iter().try_for_each(|note| writeln!(out, "{NOTE}Note:{NOTE:#} {}", Visible::line(note)))
}

/// `just now`, `5 minutes ago`.
pub fn ago(time: Timestamp) -> String {
    let seconds = Timestamp::now().since(time).as_secs() as usize;
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    match units.into_iter().find(|(length, _)| seconds >= *length) {
        Some((length, unit)) => format!("{} ago", count(seconds / length, unit)),
        None => "just now".into(),
    }
}
