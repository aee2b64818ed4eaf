//! The full-screen review.
//!
//! `state` is where the reviewer is, `keys` changes that, `decide` makes decisions, and `draw` shows
//! it all. `list` and `pane` are the two halves of the screen.

mod decide;
mod draw;
mod keys;
mod list;
mod pane;
mod state;

use std::io::{self, IsTerminal};
use std::time::Duration;

use dryrun_plan::news::Comment;
use dryrun_plan::review::{ReviewFile, Reviewer};
use dryrun_review::Sheet;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;

use crate::error::Result;
use state::State;
pub use state::WayOut;

/// Takes over the terminal until the reviewer leaves. Each decision is in `file` before it shows,
/// and each comment with `tell`.
pub fn review<'a>(
    sheet: &'a Sheet<'a>,
    reviewer: &mut Reviewer<'a>,
    file: &mut ReviewFile,
    tell: &dyn Fn(Comment) -> io::Result<()>,
) -> Result<()> {
    let mut state = State::new(sheet, reviewer);
    state.tell = Some(tell);
    show(&mut state, file).map(drop)
}

/// The same, with `question` ahead of the title. Leaving lets a flow go on.
pub fn ask<'a>(
    question: &str,
    sheet: &'a Sheet<'a>,
    reviewer: &mut Reviewer<'a>,
    file: &mut ReviewFile,
) -> Result<WayOut> {
    let mut state = State::new(sheet, reviewer);
    state.leaving_keys = "q go on  ^C cancel";
    state.title = format!("{question}  {}", state.title);
    show(&mut state, file)
}

/// Whether there is a terminal to review on.
pub fn is_available() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

fn show(state: &mut State, file: &mut ReviewFile) -> Result<WayOut> {
    let mut terminal = ratatui::try_init()?;
    // Pasted text must not pass for keys that accept.
    let outcome = execute!(io::stdout(), EnableBracketedPaste)
        .map_err(Into::into)
        .and_then(|()| converse(&mut terminal, state, file));
    let _ = execute!(io::stdout(), DisableBracketedPaste);
    ratatui::restore();
    outcome
}

fn converse(
    terminal: &mut DefaultTerminal,
    state: &mut State,
    file: &mut ReviewFile,
) -> Result<WayOut> {
    let mut saved = state.reviewer.review().decisions().len();
    loop {
        terminal.draw(|frame| draw::screen(frame, state))?;
        state.handle(event::read()?);
        // A key that is held down must not pile up frames.
        while state.way_out.is_none()
            && saved == state.reviewer.review().decisions().len()
            && event::poll(Duration::ZERO)?
        {
            state.handle(event::read()?);
        }
        let decisions = state.reviewer.review().decisions();
        file.append(&decisions[saved..])?;
        saved = decisions.len();
        if let Some(way_out) = state.way_out {
            return Ok(way_out);
        }
    }
}
