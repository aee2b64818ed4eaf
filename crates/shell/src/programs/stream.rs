//! Text on its way between commands.

use crate::arg::unknown::{self, ANY};

/// What a command reads or prints. It may hold [`unknown`] marks.
#[derive(Clone, Debug, Default)]
pub(crate) enum Stream {
    /// Nothing feeds it: it is whatever the shell was started with.
    #[default]
    Unfed,
    Unknown,
    /// Exactly this.
    Text(String),
    /// Any number of lines, each like this.
    Lines(String),
}

impl Stream {
    pub fn line(text: &str) -> Self {
        Self::Text(format!("{text}\n"))
    }

    pub(super) fn of_kind(kind: char) -> Self {
        match kind {
            ANY => Self::Unknown,
            _ => Self::Lines(kind.into()),
        }
    }

    /// Lines that start with a word of this kind, and go on with anything after `separator`.
    pub(super) fn led_by(kind: char, separator: char) -> Self {
        Self::Lines(String::from_iter([kind, separator, ANY]))
    }

    /// What two commands print, of which either may not run.
    pub fn or(self, other: Self) -> Self {
        Self::of_kind(unknown::wider(self.kind(), other.kind()))
    }

    /// The stream for a reader that gets some of its lines.
    pub fn in_lines(&self) -> Self {
        match self {
            Self::Lines(_) => self.clone(),
            _ => Self::of_kind(self.kind()),
        }
    }

    /// The value of a substitution that prints this.
    pub fn into_value(self) -> String {
        match self {
            Self::Text(text) => text.trim_end_matches('\n').to_owned(),
            _ => self.kind().to_string(),
        }
    }

    /// The kind of every word in it.
    pub fn kind(&self) -> char {
        match self {
            Self::Text(text) | Self::Lines(text) => unknown::kind_of(text),
            Self::Unfed | Self::Unknown => ANY,
        }
    }

    /// The stream as `read` sees it when `IFS` is `separators`.
    pub fn split_at(&self, separators: &str) -> Self {
        match separators {
            ":" => Self::led_by(self.first_field(':'), ' '),
            _ => Self::Unknown,
        }
    }

    /// The kind of what stands before the first `separator` of each line.
    pub fn first_field(&self, separator: char) -> char {
        match self {
            Self::Lines(line) => line.split(separator).next().map_or(ANY, unknown::kind_of),
            _ => ANY,
        }
    }
}
