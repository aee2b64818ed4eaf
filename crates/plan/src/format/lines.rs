//! JSON Lines as editors and crashes leave them. Plans and journals are both read through this.

use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::tree::failed_to;

/// Room for the largest call and the worst case of escaping it.
const MAX_LINE_BYTES: u64 = 512 << 20;

/// A plan or a journal could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file could not be opened or read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file has no complete line.
    #[error("{} is empty", .0.display())]
    Empty(PathBuf),
    /// A line is not what the format allows.
    #[error("{}, line {line}: {why}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        why: String,
    },
    /// The file is in a format that this release does not know.
    #[error("{} has format version {version}, which this dryrun does not know", path.display())]
    UnknownVersion {
        /// The file.
        path: PathBuf,
        /// The version in its header.
        version: u64,
    },
}

/// Steps through the lines of a JSON Lines file that hold something.
pub struct Lines<R> {
    source: R,
    path: PathBuf,
    buffer: Vec<u8>,
    number: usize,
    /// Where the current line starts.
    pub start: u64,
    /// Where the last whole line ends. What lies beyond it is torn.
    pub end: u64,
    /// Whether that line is the last, and has no line feed.
    pub lacks_line_feed: bool,
    /// Whether a torn line follows it.
    pub was_torn: bool,
}

impl<R: BufRead> Lines<R> {
    /// Starts before the first line of `source`. Errors name `path`.
    pub fn new(source: R, path: &Path) -> Self {
        Self {
            source,
            path: path.to_owned(),
            buffer: Vec::new(),
            number: 0,
            start: 0,
            end: 0,
            lacks_line_feed: false,
            was_torn: false,
        }
    }

    /// Moves to the next line. Blank lines and a torn last line do not count.
    pub fn advance(&mut self) -> Result<bool, ReadError> {
        loop {
            self.buffer.clear();
            self.number += 1;
            let mut source = (&mut self.source).take(MAX_LINE_BYTES);
            let read = source.read_until(b'\n', &mut self.buffer);
            let length = read.map_err(failed_to("read", &self.path))? as u64;
            if length == MAX_LINE_BYTES {
                return Err(self.damaged("the line is longer than 512 MiB"));
            }
            if length == 0 || self.is_torn() {
                self.was_torn = !self.text().is_empty();
                return Ok(false);
            }
            self.start = self.end;
            self.end += length;
            self.lacks_line_feed = !self.buffer.ends_with(b"\n");
            if !self.text().is_empty() {
                return Ok(true);
            }
        }
    }

    /// A crash cuts a line short, and some file systems then fill the rest with zeros.
    fn is_torn(&self) -> bool {
        let written = self.text().split(|byte| *byte == 0).next().unwrap_or_default();
        !self.buffer.ends_with(b"\n")
            && serde_json::from_slice::<IgnoredAny>(written)
                .map_or_else(|error| error.is_eof(), |_| written.len() < self.text().len())
    }

    /// Reads the first line, which must give `version` or an earlier one under the key `format`.
    pub fn header<T: DeserializeOwned>(
        &mut self,
        format: &str,
        version: u64,
    ) -> Result<T, ReadError> {
        if !self.advance()? {
            return Err(ReadError::Empty(self.path.clone()));
        }
        match self.parse::<serde_json::Value>()?[format].as_u64() {
            Some(found) if (1..=version).contains(&found) => self.parse(),
            Some(version) => Err(ReadError::UnknownVersion { path: self.path.clone(), version }),
            None => Err(self.damaged(format!("expected a header that starts {{\"{format}\":"))),
        }
    }

    /// The current line, without a byte-order mark or the space around it.
    pub fn text(&self) -> &[u8] {
        self.buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.buffer).trim_ascii()
    }

    /// Reads the current line.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ReadError> {
        let text =
            str::from_utf8(self.text()).map_err(|_| self.damaged("the text is not UTF-8"))?;
        serde_json::from_str(text).map_err(|error| {
            // The parser saw one line only, so its own line number would mislead.
            self.damaged(error.to_string().replace(" at line 1 column ", " at column "))
        })
    }

    /// An error at the current line.
    pub fn damaged(&self, why: impl Into<String>) -> ReadError {
        ReadError::Damaged { path: self.path.clone(), line: self.number, why: why.into() }
    }
}

/// Writes `value` as one line, with what could act on a terminal escaped.
pub fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, Inert))?;
    out.write_all(b"\n")
}

/// JSON escapes the C0 controls only. People `cat` these files, so escape the rest too.
struct Inert;

impl serde_json::ser::Formatter for Inert {
    fn write_string_fragment<W>(&mut self, out: &mut W, mut text: &str) -> io::Result<()>
    where
        W: ?Sized + Write,
    {
        if text.is_ascii() && !text.contains('\x7f') {
            return out.write_all(text.as_bytes());
        }
        while let Some((at, c)) = text.char_indices().find(|(_, c)| crate::text::is_hidden(*c)) {
            out.write_all(&text.as_bytes()[..at])?;
            for unit in c.encode_utf16(&mut [0; 2]) {
                write!(out, "\\u{unit:04x}")?;
            }
            text = &text[at + c.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}
