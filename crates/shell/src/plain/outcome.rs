//! What a command leaves besides changes, as far as it is known: a status and its output.

use std::{mem, ops};

use super::operand::Arg;
use super::{Doubt, Result};

/// An exit status. In this order, `min` is "and" and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Failure,
    Unknown,
    Success,
}

impl Status {
    /// The status when it is one of the two.
    pub fn either(self, other: Self) -> Self {
        if self == other { self } else { Self::Unknown }
    }
}

impl From<bool> for Status {
    fn from(success: bool) -> Self {
        if success { Self::Success } else { Self::Failure }
    }
}

impl ops::Not for Status {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Failure => Self::Success,
            Self::Unknown => Self::Unknown,
            Self::Success => Self::Failure,
        }
    }
}

/// What goes into a file, a pipe or a substitution.
#[derive(Clone, Debug)]
pub(super) enum Stream {
    Bytes(Vec<u8>),
    /// What `find` prints: paths in no known order, each followed by `end`.
    Paths {
        paths: Vec<Vec<u8>>,
        end: u8,
    },
    Unknown,
}

impl Default for Stream {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

impl Stream {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Bytes(bytes) if bytes.is_empty())
    }

    pub fn append(&mut self, more: Self) {
        match (&mut *self, more) {
            (_, more) if more.is_empty() => {}
            (so_far, more) if so_far.is_empty() => *self = more,
            (Self::Bytes(bytes), Self::Bytes(more)) => bytes.extend(more),
            (Self::Paths { paths, end }, Self::Paths { paths: more, end: other })
                if *end == other =>
            {
                paths.extend(more);
            }
            _ => *self = Self::Unknown,
        }
    }

    /// Reads to the end.
    pub fn drain(&mut self) -> Self {
        mem::take(self)
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Paths { paths, end } if paths.len() == 1 => Ok([&paths[0][..], &[end]].concat()),
            Self::Paths { .. } => Err(Doubt::new("it depends on the order in which `find` works")),
            Self::Unknown => Err(Doubt::new("it uses output that is not known in advance")),
        }
    }

    /// Splits at each of the `separators`, and drops what is empty.
    pub fn into_words(self, separators: &[u8]) -> Result<Vec<Arg>> {
        let separates = |byte: &u8| separators.contains(byte);
        match self {
            Self::Paths { paths, end } if separates(&end) => {
                match paths.iter().find(|path| path.iter().any(separates)) {
                    Some(path) => Err(Doubt::about(path, "would be split into several words")),
                    None => Ok(Arg::in_any_order(paths).collect()),
                }
            }
            other => {
                let bytes = other.into_bytes()?;
                Ok(bytes.split(separates).filter(|word| !word.is_empty()).map(Arg::new).collect())
            }
        }
    }
}
