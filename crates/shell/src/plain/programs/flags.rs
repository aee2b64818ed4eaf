//! Parts a program's flags from its operands.

use super::{Call, in_order, not_followed};
use crate::plain::operand::Arg;
use crate::plain::outcome::Stream;
use crate::plain::{Doubt, GNU, Result};

/// The flags of one program that we follow.
pub(super) struct Syntax {
    /// The letters that every system has. A `:` follows one that takes a value.
    pub portable: &'static str,
    /// The letters that only GNU has.
    pub gnu: &'static str,
    /// GNU's long names, with their letters.
    pub long: &'static [(&'static str, u8)],
}

#[derive(Default)]
pub(super) struct Flags {
    given: Vec<(u8, Option<Arg>)>,
    pub operands: Vec<Arg>,
}

impl Flags {
    pub fn has(&self, letter: u8) -> bool {
        self.given.iter().any(|(given, _)| *given == letter)
    }

    pub fn value(&self, letter: u8) -> Option<&Arg> {
        self.given.iter().find(|(given, _)| *given == letter)?.1.as_ref()
    }

    pub fn at_least_one_operand(&self) -> Result<&[Arg]> {
        if self.operands.is_empty() {
            Err(Doubt::new("a program lacks its operand"))
        } else {
            Ok(&self.operands)
        }
    }

    fn add(&mut self, letter: u8, value: Option<Arg>) -> Result<()> {
        match (self.has(letter), value) {
            (false, value) => self.given.push((letter, value)),
            (true, None) => {}
            (true, Some(second)) => return Err(not_followed(second)),
        }
        Ok(())
    }
}

impl Syntax {
    pub fn parse(&self, call: &mut Call, args: &[Arg]) -> Result<Flags> {
        let mut flags = Flags::default();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let Some(letters) = arg.strip_prefix(b"-") else {
                flags.operands.push(arg.clone());
                continue;
            };
            // Only GNU looks for flags after an operand.
            if arg.shuffled || letters.is_empty() || !GNU && !flags.operands.is_empty() {
                return Err(Doubt::about(arg, "could be a flag or a name"));
            }
            if letters == b"-" {
                flags.operands.extend(args.by_ref().cloned());
                break;
            }
            let spelled_short = self.shortened(letters);
            let mut letters = spelled_short.as_deref().unwrap_or(letters);
            while let Some(&letter) = letters.split_off_first() {
                let value = match self.takes_value(letter).ok_or_else(|| not_followed(arg))? {
                    false => None,
                    true if letters.is_empty() => {
                        Some(args.next().ok_or_else(|| not_followed(arg))?.clone())
                    }
                    true => Some(Arg::new(std::mem::take(&mut letters))),
                };
                in_order(value.as_slice())?;
                flags.add(letter, value)?;
            }
        }
        // Every program has its own words for what it did.
        if flags.has(b'v') {
            call.output = Stream::Unknown;
        }
        Ok(flags)
    }

    /// `-name` as its letter, and `-name=value` as its letter and the value.
    fn shortened(&self, long: &[u8]) -> Option<Vec<u8>> {
        let long = long.strip_prefix(b"-").filter(|_| GNU)?;
        self.long.iter().find_map(|&(name, letter)| match long.strip_prefix(name.as_bytes())? {
            [] => Some(vec![letter]),
            [b'=', value @ ..] if !value.is_empty() && self.takes_value(letter)? => {
                Some([&[letter], value].concat())
            }
            _ => None,
        })
    }

    /// `None` for a letter that is not followed.
    fn takes_value(&self, letter: u8) -> Option<bool> {
        let known = [self.portable, if GNU { self.gnu } else { "" }];
        let (_, after) = known.iter().find_map(|letters| letters.split_once(char::from(letter)))?;
        (letter != b':').then(|| after.starts_with(':'))
    }
}
