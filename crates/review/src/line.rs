//! Lines with tones, from which a terminal or a page takes its colours.

use std::collections::BTreeSet;
use std::fmt;

use dryrun_plan::Kind;
use dryrun_plan::diff::{Hunk, Sign};
use dryrun_plan::text::Visible;
use unicode_width::UnicodeWidthChar;

use crate::syntax::{Language, Token};

const TAB_STOP: usize = 4;
/// A longer line is not written by hand.
const MAX_COLOURED_BYTES: usize = 500;

type Look = (Tone, Option<Token>);

/// One line that is safe to print. Displays as plain text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line(pub Vec<Span>);

/// A piece of a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// How it looks.
    pub tone: Tone,
    /// What it is, if it is code.
    pub token: Option<Token>,
    /// Its text, with no control character but the tab.
    pub text: String,
}

/// What a piece of text is, for choosing its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// Ordinary text.
    Plain,
    /// A heading.
    Strong,
    /// A remark.
    Faint,
    /// What comes.
    Added,
    /// The words of that which differ.
    AddedWord,
    /// What goes.
    Removed,
    /// The words of that which differ.
    RemovedWord,
    /// What deserves a look.
    Warning,
    /// A position, or an action that is not about one file.
    Place,
}

/// Where a line may be cut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cuts {
    /// At the last column, as suits code.
    #[default]
    Anywhere,
    /// After a space, where one is near.
    BetweenWords,
}

impl Line {
    /// A line of one span.
    pub fn new(tone: Tone, text: &str) -> Self {
        Self::default().and(tone, text)
    }

    /// Adds any text. What could act on a terminal is spelled out.
    pub fn and(mut self, tone: Tone, text: &str) -> Self {
        if !text.is_empty() {
            let pieces = Vec::from_iter(text.split('\t').map(|it| Visible::line(it).to_string()));
            self.0.push(Span { tone, token: None, text: pieces.join("\t") });
        }
        self
    }

    /// Adds another line.
    pub fn then(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// The lines of a hunk without their signs, and with the words that changed marked.
    pub(crate) fn of_hunk(hunk: &Hunk, language: Option<&Language>) -> Vec<(Sign, Self)> {
        // Where every line ends in CRLF, showing that on each would bury the change. A remark says so.
        let line_end = if hunk.is_crlf() { "\r\n" } else { "\n" };
        let lines = hunk.lines.iter().zip(hunk.changed_words()).map(|((sign, whole), words)| {
            let text = whole.strip_suffix(line_end).unwrap_or(whole);
            let (tone, word_tone) = Tone::of_sign(*sign);
            let language = language.filter(|_| text.len() <= MAX_COLOURED_BYTES);
            let tokens = language.map(|it| it.tokens(text)).unwrap_or_default();
            let ranges = words.iter().chain(tokens.iter().map(|it| &it.0));
            let cuts = ranges.flat_map(|it| [it.start, it.end]).chain([0, text.len()]);
            let cuts = Vec::from_iter(BTreeSet::from_iter(cuts.map(|it| it.min(text.len()))));
            let mut line = Self::default();
            for &[start, end] in cuts.array_windows() {
                let word = words.get(words.partition_point(|it| it.end <= start));
                let tone =
                    if word.is_some_and(|it| it.contains(&start)) { word_tone } else { tone };
                line = line.and(tone, &text[start..end]);
                if let Some(span) = line.0.last_mut() {
                    span.token = tokens.iter().find(|it| it.0.contains(&start)).map(|it| it.1);
                }
            }
            let ending = if whole.ends_with('\n') { "" } else { " [no line end]" };
            (*sign, line.and(Tone::Faint, ending))
        });
        lines.collect()
    }

    /// Cuts it into lines of at most `width` columns, with spaces for tabs. Nothing is left out.
    pub fn wrap(&self, width: usize, cuts: Cuts) -> Vec<Self> {
        let (mut lines, mut line, mut column) = (Vec::new(), Vec::<(Look, char)>::new(), 0);
        for (look, c) in
            self.0.iter().flat_map(|span| span.text.chars().map(|c| ((span.tone, span.token), c)))
        {
            let (c, times) = if c == '\t' { (' ', TAB_STOP - column % TAB_STOP) } else { (c, 1) };
            for _ in 0..times {
                if column > 0 && column + c.width().unwrap_or(0) > width {
                    let space = line.iter().rposition(|(_, c)| *c == ' ');
                    let space =
                        space.filter(|at| cuts == Cuts::BetweenWords && 2 * at > line.len());
                    let end = space.map_or(line.len(), |at| at + 1);
                    lines.push(Self::of_chars(&line[..end]));
                    line.drain(..end);
                    column = line.iter().filter_map(|(_, c)| c.width()).sum();
                }
                column += c.width().unwrap_or(0);
                line.push((look, c));
            }
        }
        lines.push(Self::of_chars(&line));
        lines
    }

    fn of_chars(chars: &[(Look, char)]) -> Self {
        let runs = chars.chunk_by(|a, b| a.0 == b.0);
        Self(
            runs.map(|run| Span {
                tone: run[0].0.0,
                token: run[0].0.1,
                text: run.iter().map(|it| it.1).collect(),
            })
            .collect(),
        )
    }

    /// How many columns it takes, tabs aside.
    pub fn width(&self) -> usize {
        self.0.iter().flat_map(|span| span.text.chars()).filter_map(UnicodeWidthChar::width).sum()
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|span| f.write_str(&span.text))
    }
}

impl Tone {
    /// The tone of a kind of change, or of one that leaves everything as it was.
    pub fn of_kind(kind: Option<Kind>) -> Self {
        match kind {
            None => Self::Faint,
            Some(Kind::Create) => Self::Added,
            Some(Kind::Modify) => Self::Warning,
            Some(Kind::Delete) => Self::Removed,
            Some(_) => Self::Place,
        }
    }

    /// The tones of a line of a diff, and of its changed words.
    pub(crate) fn of_sign(sign: Sign) -> (Self, Self) {
        match sign {
            Sign::Same => (Self::Plain, Self::Plain),
            Sign::Removed => (Self::Removed, Self::RemovedWord),
            Sign::Added => (Self::Added, Self::AddedWord),
        }
    }
}
