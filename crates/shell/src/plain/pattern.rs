//! Patterns with `*`, `?` and `[…]`, in which a backslash makes the next byte literal.
//!
//! What `?` and `[a-z]` match depends on the locale. So text is matched twice, with the narrowest
//! and the widest reading, and only an answer that both give counts.

use std::ops::RangeInclusive;

use super::tree::Tree;
use super::{Doubt, Result};

const MAX_CHARACTER_BYTES: usize = 4;

pub(super) struct Pattern {
    source: Vec<u8>,
    tokens: Vec<Token>,
}

#[derive(PartialEq, Eq)]
enum Token {
    Byte(u8),
    Star,
    /// `?` is the negation of no members.
    Set {
        negated: bool,
        members: Vec<RangeInclusive<u8>>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Narrow,
    Wide,
}

impl Pattern {
    pub fn new(source: &[u8]) -> Result<Self> {
        let unclear = || Doubt::about(source, "is a pattern that is read in different ways");
        let (mut rest, mut tokens) = (source, Vec::new());
        while let [first, after @ ..] = rest {
            let token;
            (token, rest) = match (first, after) {
                (b'\\', [byte, after @ ..]) => (Token::Byte(*byte), after),
                (b'\\', []) => return Err(unclear()),
                (b'*', _) => (Token::Star, after),
                (b'?', _) => (Token::Set { negated: true, members: Vec::new() }, after),
                (b'[', _) => set(after).ok_or_else(unclear)?,
                _ => (Token::Byte(*first), after),
            };
            tokens.push(token);
        }
        Ok(Self { source: source.to_vec(), tokens })
    }

    /// The only text that it matches, if it has no wildcard.
    pub fn literal(&self) -> Option<Vec<u8>> {
        let as_byte = |token: &Token| match token {
            Token::Byte(byte) => Some(*byte),
            _ => None,
        };
        self.tokens.iter().map(as_byte).collect()
    }

    pub fn starts_with_dot(&self) -> bool {
        self.tokens.first() == Some(&Token::Byte(b'.'))
    }

    /// The pattern for text that is read from its end.
    pub fn reversed(mut self) -> Self {
        self.tokens.reverse();
        self
    }

    pub fn matches(&self, text: &[u8], tree: &mut Tree) -> Result<bool> {
        self.agreed(text, tree, |prefixes| prefixes[text.len()])
    }

    /// The length of the shortest or the longest start of `text` that matches.
    pub fn prefix(&self, text: &[u8], longest: bool, tree: &mut Tree) -> Result<Option<usize>> {
        self.agreed(text, tree, |prefixes| {
            if longest {
                prefixes.iter().rposition(|&matches| matches)
            } else {
                prefixes.iter().position(|&matches| matches)
            }
        })
    }

    fn agreed<T: Eq>(&self, text: &[u8], tree: &mut Tree, ask: impl Fn(&[bool]) -> T) -> Result<T> {
        tree.spend(self.source.len().saturating_mul(text.len() + 1) / 4)?;
        let answer = ask(&self.prefixes(text, Reading::Narrow));
        let has_set = self.tokens.iter().any(|token| matches!(token, Token::Set { .. }));
        if has_set && answer != ask(&self.prefixes(text, Reading::Wide)) {
            return Err(Doubt::about(&self.source, "matches other names in other locales"));
        }
        Ok(answer)
    }

    /// For each length up to that of `text`, whether so much of it matches.
    fn prefixes(&self, text: &[u8], reading: Reading) -> Vec<bool> {
        let mut reached = vec![false; text.len() + 1];
        reached[0] = true;
        for token in &self.tokens {
            let Some(first) = reached.iter().position(|&it| it) else {
                break;
            };
            if *token == Token::Star {
                reached[first..].fill(true);
                continue;
            }
            // From the end, so that no step builds on another one of the same token.
            reached[text.len()] = false;
            for at in (first..text.len()).rev() {
                if std::mem::take(&mut reached[at]) {
                    reached[at + 1..][..token.most_bytes(&text[at..], reading)].fill(true);
                }
            }
        }
        reached
    }
}

impl Token {
    /// How much of the start of `text` this may stand for, as one character.
    fn most_bytes(&self, text: &[u8], reading: Reading) -> usize {
        let (byte, wide) = (text[0], reading == Reading::Wide);
        let Self::Set { negated, members } = self else {
            return usize::from(*self == Self::Byte(byte));
        };
        let ranges = || members.iter().filter(|range| range.start() != range.end());
        if !byte.is_ascii() {
            let may_match = wide && (*negated || ranges().next().is_some());
            let character = text.iter().take(MAX_CHARACTER_BYTES).take_while(|it| !it.is_ascii());
            return if may_match { character.count() } else { 0 };
        }
        let is_member = members.iter().any(|range| range.contains(&byte));
        // Many locales sort `aAbB`, which puts letters of the other case inside a range.
        let is_disputed =
            byte.is_ascii_alphabetic() && ranges().any(|it| it.contains(&(byte ^ 32)));
        usize::from(if !is_member && is_disputed { wide } else { is_member != *negated })
    }
}

/// The set that `text` holds after a `[`, and what follows it. `None` for all but plain sets.
fn set(text: &[u8]) -> Option<(Token, &[u8])> {
    let negated = matches!(text.first(), Some(b'!' | b'^'));
    let text = &text[usize::from(negated)..];
    let end = text.iter().position(|&byte| byte == b']').filter(|&end| end > 0)?;
    let (mut inside, mut members) = (&text[..end], Vec::new());
    while !inside.is_empty() {
        let (low, high);
        (low, high, inside) = match *inside {
            [low, b'-', high, ref rest @ ..] => (low, high, rest),
            [only, ref rest @ ..] if only.is_ascii() && !b"\\[".contains(&only) => {
                members.push(only..=only);
                inside = rest;
                continue;
            }
            _ => return None,
        };
        let kinds = [b'0'..=b'9', b'a'..=b'z', b'A'..=b'Z'];
        kinds.iter().find(|kind| kind.contains(&low) && kind.contains(&high) && low <= high)?;
        members.push(low..=high);
    }
    Some((Token::Set { negated, members }, &text[end + 1..]))
}

/// Whether `byte` makes a word a pattern.
pub(super) fn is_wildcard(byte: &u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[')
}

/// Adds `text` to a pattern, to match only itself.
pub(super) fn push_literal(pattern: &mut Vec<u8>, text: &[u8]) {
    for &byte in text {
        if b"*?[]\\!^-".contains(&byte) {
            pattern.push(b'\\');
        }
        pattern.push(byte);
    }
}
