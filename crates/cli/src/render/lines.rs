//! Lines with tones, on a terminal.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use dryrun_review::forms::text::Paragraph;
use dryrun_review::{Span, Token, Tone};

use super::{BAD, BOLD, DIM, GOOD, NOTE, PLACE};

/// Writes paragraphs. On a screen it wraps them itself, so that each piece keeps its margin.
pub struct Printer<W> {
    pub out: W,
    width: Option<usize>,
}

impl<W: Write> Printer<W> {
    /// `out` ends up on `stream`.
    pub fn new(out: W, stream: &impl IsTerminal) -> Self {
        let size = stream.is_terminal().then(ratatui::crossterm::terminal::window_size);
        let width = size.and_then(Result::ok).map(|size| size.columns.into()).filter(|it| *it > 0);
        Self { out, width }
    }

    pub fn put(&mut self, paragraph: Paragraph) -> io::Result<()> {
        for line in paragraph.lines(self.width) {
            for span in line.0 {
                let style = style_of(&span);
                write!(self.out, "{style}{}{style:#}", span.text)?;
            }
            writeln!(self.out)?;
        }
        Ok(())
    }
}

/// A changed line keeps the colour of its sign.
pub fn style_of(Span { tone, token, .. }: &Span) -> Style {
    match (tone, token) {
        (_, None) => style(*tone),
        (Tone::Plain, Some(Token::Keyword)) => AnsiColor::Magenta.on_default(),
        (Tone::Plain, Some(Token::Text)) => AnsiColor::Blue.on_default(),
        (Tone::Plain, Some(Token::Number)) => NOTE,
        (Tone::Plain, Some(Token::Comment)) => DIM,
        (_, Some(Token::Keyword)) => style(*tone).bold(),
        (_, Some(Token::Comment)) => style(*tone).italic(),
        (_, Some(Token::Text | Token::Number)) => style(*tone),
    }
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => BOLD,
        Tone::Faint => DIM,
        Tone::Added => GOOD,
        Tone::AddedWord => GOOD.invert(),
        Tone::Removed => BAD,
        Tone::RemovedWord => BAD.invert(),
        Tone::Warning => NOTE,
        Tone::Place => PLACE,
    }
}
