//! The values of `$name` and `${…}`.

use super::Walker;
use super::expand::{Handling, Piece};
use super::variables::is_location;
use crate::arg::unknown::{self, ANY, HERE, HOME, NAMES, NUMBERS, PATH};
use crate::syntax::{Operation, Parameter, Part, Subscript, Word};

impl Walker<'_> {
    pub(super) fn variable(&mut self, name: &str, quoted: bool) -> Piece<'static> {
        self.surveyor.iter_mut().for_each(|surveyor| surveyor.use_variable(name));
        let mut piece = Piece::value(self.value_of(name), quoted);
        if name == "@" && quoted {
            piece.handling = Handling::Elements;
        }
        piece
    }

    pub(super) fn value_of(&self, name: &str) -> String {
        let is_argument = name == "*" || name.starts_with(|c: char| c.is_ascii_digit());
        if let Some(value) = self.scope.get(if is_argument { "@" } else { name }) {
            return value.to_string();
        }
        if let ("PWD", Some(surveyor)) = (name, &self.surveyor) {
            return surveyor.absolute_folder();
        }
        // An assignment that could make one of these another kind of value is held.
        String::from(match name {
            "HOME" => HOME,
            "PATH" => unknown::SEARCH_PATH,
            "PWD" if self.trail.len() == 0 => HERE,
            "PWD" | "SHELL" => PATH,
            "TMPDIR" => NAMES,
            _ if self.trusts_locations && is_location(name) => NAMES,
            "?" | "#" | "$" | "!" | "RANDOM" | "SECONDS" | "LINENO" | "UID" | "EUID" | "PPID"
            | "BASHPID" | "EPOCHSECONDS" | "PIPESTATUS" => NUMBERS,
            _ => ANY,
        })
    }

    pub(super) fn parameter(&mut self, parameter: &Parameter<'_>, quoted: bool) -> Piece<'static> {
        let name = parameter.name.text;
        self.surveyor.iter_mut().for_each(|surveyor| surveyor.use_variable(name));
        if let Some(Subscript::Index(index)) = &parameter.subscript {
            self.arithmetic(index);
        }
        let value = match parameter.subscript {
            Some(_) => self.kind_of_elements(name).to_string(),
            None => self.value_of(name),
        };
        let text = match &parameter.operation {
            Operation::Value => value,
            Operation::Length => return Piece::value(NUMBERS.to_string(), true),
            Operation::Slice(bounds) => {
                self.arithmetic(bounds);
                // The start of a name is a name.
                if is_from_start(bounds) {
                    unknown::kind_of(&value).to_string()
                } else {
                    ANY.to_string()
                }
            }
            Operation::Operator(operator, operand) => {
                self.operate(parameter, value, operator, operand)
            }
        };
        let mut piece = Piece::value(text, quoted);
        if quoted && (name == "@" || matches!(parameter.subscript, Some(Subscript::All))) {
            piece.handling = Handling::Elements;
        }
        piece
    }

    fn operate(&mut self, it: &Parameter, value: String, operator: &str, word: &Word) -> String {
        let operand = self.maybe(|walker| walker.expand_text(word).text);
        if let Some(trimmed) = self.trimmed(&value, operator, word) {
            return trimmed;
        }
        let is_set = value.contains(|c| !unknown::OPEN.contains(&c));
        let either = || unknown::kind_of_all([&*value, &*operand]).to_string();
        match operator {
            ":-" | "-" | ":=" | "=" if is_set => value,
            ":-" | "-" => either(),
            ":=" | "=" => {
                let value = either();
                self.maybe(|walker| walker.assign(it.name, &value));
                value
            }
            ":?" | "?" => value,
            ":+" | "+" => unknown::kind_of(&operand).to_string(),
            // These keep how each word starts.
            "%" | "%%" | "^" | "^^" | "," | ",," => unknown::kind_of(&value).to_string(),
            _ => ANY.to_string(),
        }
    }

    /// `${pair%%:*}` and its kin, for a known value and a pattern with a `*` only at its far end.
    fn trimmed(&self, value: &str, operator: &str, pattern: &Word) -> Option<String> {
        // The tree does not tell `*` from `\*` here, so look at how the pattern is written.
        let is_at_hand = self.script_word.is_none() && unknown::find(value).is_none();
        let pattern = self.source.get(pattern.span.range()).filter(|_| is_at_hand)?;
        let (fixed, is_open) = match operator {
            "#" | "##" => pattern.strip_prefix('*'),
            "%" | "%%" => pattern.strip_suffix('*'),
            _ => return None,
        }
        .map_or((pattern, false), |fixed| (fixed, true));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ":,./_-=|@ ".contains(c);
        if fixed.is_empty() || !fixed.chars().all(is_plain) {
            return None;
        }
        let rest = match (operator, is_open) {
            ("#" | "##", false) => value.strip_prefix(fixed),
            (_, false) => value.strip_suffix(fixed),
            ("#", _) => value.split_once(fixed).map(|it| it.1),
            ("##", _) => value.rsplit_once(fixed).map(|it| it.1),
            ("%", _) => value.rsplit_once(fixed).map(|it| it.0),
            _ => value.split_once(fixed).map(|it| it.0),
        };
        Some(rest.unwrap_or(value).to_owned())
    }
}

/// Whether the bounds of a slice begin with `0:`.
fn is_from_start(bounds: &Word<'_>) -> bool {
    matches!(bounds.parts.first(), Some(Part::Text { text, .. }) if text.starts_with("0:"))
}
