//! `${name%suffix}`, `${name/old/new}` and their kin.

use super::Shell;
use crate::plain::Result;
use crate::plain::pattern::{Pattern, is_wildcard};
use crate::syntax::{Operation, Parameter, Part, Word};

impl<'s> Shell<'s, '_> {
    /// The value of a `parameter` that stands in `word`.
    pub(super) fn parameter(&mut self, parameter: &Parameter<'s>, word: &Word) -> Result<Vec<u8>> {
        let Parameter { name, subscript: None, operation: Operation::Operator(operator, operand) } =
            parameter
        else {
            return Err(self.unknown_word(word));
        };
        let mut value = self.scope.get(name.text)?.to_vec();
        self.tree.spend(value.len())?;
        let longest = operator.len() == 2;
        match *operator {
            ":-" | ":?" if !value.is_empty() => {}
            "#" | "##" => {
                let pattern = Pattern::new(&self.operand(operand)?)?;
                value.drain(..pattern.prefix(&value, longest, &mut self.tree)?.unwrap_or(0));
            }
            "%" | "%%" => {
                let pattern = Pattern::new(&self.operand(operand)?)?.reversed();
                let backwards: Vec<u8> = value.iter().rev().copied().collect();
                let length = pattern.prefix(&backwards, longest, &mut self.tree)?;
                value.truncate(value.len() - length.unwrap_or(0));
            }
            "/" | "//" => {
                let operand = self.operand(operand)?;
                self.tree.spend(value.len().saturating_mul(operand.len()))?;
                let count = if longest { usize::MAX } else { 1 };
                value = replace(&value, &operand, count).ok_or_else(|| self.unknown_word(word))?;
            }
            _ => return Err(self.unknown_word(word)),
        }
        Ok(value)
    }

    /// The text after an operator, with its wildcards live.
    ///
    /// Inside double quotes the tree does not tell `*` from `\*`, so nothing may be escaped there.
    fn operand(&mut self, operand: &Word<'s>) -> Result<Vec<u8>> {
        if self.spelling(operand).contains(['\\', '\'', '"', '~', '(', '|', '<', '{']) {
            return Err(self.unknown_word(operand));
        }
        let mut text = Vec::new();
        for part in &operand.parts {
            let value = self.value(part, operand)?;
            let is_special = |byte: &u8| is_wildcard(byte) || b"\\/(".contains(byte);
            if !matches!(part, Part::Text { .. }) && value.iter().any(is_special) {
                return Err(self.unknown_word(operand));
            }
            text.extend(value);
        }
        Ok(text)
    }
}

/// Whether it only takes fixed text off an end of the value, which cannot fail.
pub(super) fn only_trims(parameter: &Parameter) -> bool {
    let is_text = |part: &Part| matches!(part, Part::Text { .. });
    parameter.subscript.is_none()
        && matches!(&parameter.operation,
            Operation::Operator("#" | "##" | "%" | "%%", operand) if operand.parts.iter().all(is_text))
}

/// Applies `old/new` up to `count` times. `None` unless both are plain text.
fn replace(value: &[u8], operand: &[u8], count: usize) -> Option<Vec<u8>> {
    let (value, operand) = (str::from_utf8(value).ok()?, str::from_utf8(operand).ok()?);
    let (old, new) = operand.split_once('/').unwrap_or((operand, ""));
    let is_plain = !old.is_empty()
        && !old.starts_with(['#', '%'])
        && !old.as_bytes().iter().any(is_wildcard)
        && !new.contains(['&', '*', '?', '[']);
    is_plain.then(|| value.replacen(old, new, count).into_bytes())
}
