//! Keeps the parser's time in bounds.
//!
//! The parser may search the rest of the text for the partner of each bracket, and parse what is
//! nested once for each level around it. A megabyte of `;((` would take it hours, and so would a
//! few hundred bytes of `${a:-$(`. So it gets a budget, and brackets that are mere text, like those
//! of source code in a heredoc, are first hidden from it.
//!
//! Hiding the wrong bracket is safe. Offsets stay the same and every word is read from the real
//! source, so the scanner meets the bracket and refuses the command.

use std::borrow::Cow;
use std::{iter, mem};

use super::escapes;
use crate::stack;

/// The most [`effort`] that the parser is given: about a third of a second at worst.
const MAX_EFFORT: usize = 1 << 25;
/// Below this, hiding brackets would not pay.
const SMALL_EFFORT: usize = 1 << 16;
/// How deep expansions may seem to nest. The scanner, which knows better, allows less.
const MAX_EXPANSIONS: usize = 5;

/// The text to give to the parser in the place of `text`. `None` if that could take too long.
pub(super) fn for_parser(text: &str) -> Option<Cow<'_, str>> {
    // The parser rejects the `\{}` that is sometimes written for `find -exec`.
    if worst_steps(text) <= SMALL_EFFORT && stack::is_ordinary(text) && !text.contains("\\{}") {
        return Some(text.into());
    }
    let masked = Masker::mask(text, Vec::new(), 0)?;
    (worst_steps(&masked) <= MAX_EFFORT).then_some(masked.into())
}

/// A bound on the steps that parsing `text` takes, beyond a few for each byte.
pub(crate) fn effort(text: &str) -> usize {
    for_parser(text).map_or(0, |masked| worst_steps(&masked))
}

/// The length of `text` for each place from which the parser is known to search. Each pattern
/// group, as in `@(a|b)`, may double its work besides.
fn worst_steps(text: &str) -> usize {
    let (mut searches, mut groups) = (0, 0);
    for at in 0..text.len() {
        match text.as_bytes()[at..] {
            [b'@' | b'*' | b'+' | b'?' | b'!', b'(', ..] => groups += 1,
            [b'(' | b'{' | b'[' | b'`' | b'<' | b'#' | b'\\' | b'=', ..] => searches += 1,
            [b't', b'i', b'm', b'e', ..] | [b'c', b'a', b's', b'e', ..] => searches += 1,
            _ => {}
        }
    }
    let steps = text.len().saturating_mul(searches);
    steps.saturating_mul(2_usize.saturating_pow(groups))
}

struct Masker<'a> {
    rest: &'a str,
    masked: String,
    /// What encloses the rest, innermost last.
    open: Vec<Open>,
    /// How many expansions do.
    expansions: usize,
    /// The delimiters, as written, of the heredocs that start on the next line.
    heredocs: Vec<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    Quotes,
    Heredoc,
    Parentheses,
    /// An expansion, with the byte that closes it.
    Expansion(u8),
}

impl<'a> Masker<'a> {
    /// `None` if expansions nest too deeply.
    fn mask(text: &'a str, open: Vec<Open>, expansions: usize) -> Option<String> {
        let mut masker = Self {
            rest: text,
            masked: String::with_capacity(text.len()),
            open,
            expansions,
            heredocs: Vec::new(),
        };
        while !masker.rest.is_empty() {
            masker.step()?;
        }
        Some(masker.masked)
    }

    fn step(&mut self) -> Option<()> {
        let inside = self.open.last().copied();
        let is_text = matches!(inside, Some(Open::Quotes | Open::Heredoc));
        match (self.rest.as_bytes(), inside) {
            ([b'\\', b'\n', ..], _) => self.keep(2),
            ([b'\\', b'{', b'}', ..], _) if inside != Some(Open::Expansion(b'}')) => self.hide(3),
            ([b'\\', _, ..], _) => self.hide(self.rest.ceil_char_boundary(2)),
            ([b'"', ..], Some(Open::Quotes)) | ([b')', ..], Some(Open::Parentheses)) => {
                self.leave()
            }
            ([byte, ..], Some(Open::Expansion(closer))) if *byte == closer => {
                self.expansions -= 1;
                self.leave();
            }
            ([b'$', b'(', ..], _) => self.enter_expansion(b')', 2)?,
            ([b'$', b'{', ..], _) => self.enter_expansion(b'}', 2)?,
            ([b'`', ..], _) => self.enter_expansion(b'`', 1)?,
            _ if is_text => self.hide(self.rest.ceil_char_boundary(1)),
            ([b'<' | b'>', b'(', ..], _) => self.enter_expansion(b')', 2)?,
            ([b'\n', ..], _) => self.end_of_line()?,
            _ => self.step_in_code(),
        }
        Some(())
    }

    fn step_in_code(&mut self) {
        let starts_word = self.masked.is_empty() || self.masked.ends_with([' ', '\t', '\n']);
        let follows_name = self.masked.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        match self.rest.as_bytes() {
            [b'"', ..] => self.enter(Open::Quotes, 1),
            [b'(', ..] => self.enter(Open::Parentheses, 1),
            [b'\'', ..] => {
                self.keep(1);
                self.hide(self.length_before('\''));
                self.keep(self.rest.len().min(1));
            }
            [b'$', b'\'', ..] => {
                let length = escapes::ansi_c(&self.rest[2..]).map_or(0, |it| it.1);
                self.hide(2 + length);
            }
            [b'#', ..] if starts_word => {
                self.keep(1);
                self.hide(self.length_before('\n'));
            }
            // A subscript, which the parser is slow to read and has no need to.
            [b'[', ..] if follows_name && self.open.last() != Some(&Open::Expansion(b'}')) => {
                self.hide(1);
            }
            [b'<', b'<', b'<', ..] => self.keep(3),
            [b'<', b'<', ..] => {
                let word = self.rest[2..].trim_start_matches(['-', ' ']);
                let end = word.find(|c| " \t\n;&|()<>".contains(c));
                let (delimiter, after) = word.split_at(end.unwrap_or(word.len()));
                self.heredocs.push(delimiter);
                self.keep(self.rest.len() - after.len());
            }
            _ => self.keep(self.rest.ceil_char_boundary(1)),
        }
    }

    fn end_of_line(&mut self) -> Option<()> {
        self.keep(1);
        for delimiter in mem::take(&mut self.heredocs) {
            let closing = delimiter.replace(['\'', '"', '\\'], "");
            let lines = self.rest.split_inclusive('\n');
            let lines = lines.take_while(|line| line.trim_matches(['\t', '\n']) != closing);
            let (body, after) = self.rest.split_at(lines.map(str::len).sum());
            if closing == delimiter {
                self.masked += &Self::mask(body, vec![Open::Heredoc], self.expansions)?;
                self.rest = after;
            } else {
                self.hide(body.len());
            }
            self.keep(self.rest.len().min(self.length_before('\n') + 1));
        }
        Some(())
    }

    fn enter_expansion(&mut self, closer: u8, length: usize) -> Option<()> {
        self.expansions += 1;
        self.enter(Open::Expansion(closer), length);
        (self.expansions <= MAX_EXPANSIONS).then_some(())
    }

    fn enter(&mut self, open: Open, length: usize) {
        self.open.push(open);
        self.keep(length);
    }

    fn leave(&mut self) {
        self.open.pop();
        self.keep(1);
    }

    fn length_before(&self, end: char) -> usize {
        self.rest.find(end).unwrap_or(self.rest.len())
    }

    fn keep(&mut self, length: usize) {
        self.masked.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
    }

    /// Keeps only the length and the lines.
    fn hide(&mut self, length: usize) {
        for c in self.rest[..length].chars() {
            match c {
                '\n' => self.masked.push(c),
                _ => self.masked.extend(iter::repeat_n('_', c.len_utf8())),
            }
        }
        self.rest = &self.rest[length..];
    }
}
