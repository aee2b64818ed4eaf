//! Checks that the tree accounts for all of the text, so that no command hides between its words.

use super::{Span, SyntaxError};
use crate::word_list;

const KEYWORDS: &str = "if then elif else fi for while until in do done case esac function time \
    -p ! { }";

/// Fails unless everything in `whole` is either `covered`, once, or mere punctuation.
pub(super) fn check(source: &str, whole: Span, mut covered: Vec<Span>) -> Result<(), SyntaxError> {
    covered.sort_unstable();
    covered.push(Span::new(whole.end, whole.end));
    let mut at = whole.start;
    for (index, span) in covered.iter().enumerate() {
        // A comment needs its newline, unless it ends the whole command.
        let is_last = index + 1 == covered.len() && whole.end == source.len();
        let gap = source.get(at..span.start);
        if !gap.is_some_and(|gap| is_punctuation(gap, at == whole.start, is_last)) {
            let (start, end) = (at.min(span.start), at.max(span.start));
            return Err(SyntaxError::ambiguous(Span::new(start, end)));
        }
        at = span.end;
    }
    Ok(())
}

/// Fails if bash would take the text after `word` for more of the same word.
pub(super) fn check_word_ends(source: &str, word: Span) -> Result<(), SyntaxError> {
    let after = source[word.end..].trim_start_matches("\\\n");
    match after.as_bytes() {
        [b'<' | b'>', b'(', ..] | [b'(', ..] => Err(SyntaxError::ambiguous(word)),
        [] | [b'<' | b'>', ..] => Ok(()),
        [next, ..] if separates(char::from(*next)) => Ok(()),
        _ => Err(SyntaxError::ambiguous(word)),
    }
}

/// Whether `gap` holds only blanks, operators, keywords and comments.
fn is_punctuation(mut gap: &str, mut between_words: bool, is_last: bool) -> bool {
    while !gap.is_empty() {
        if let Some(rest) = gap.strip_prefix(separates) {
            (gap, between_words) = (rest, true);
        } else if let Some(rest) = gap.strip_prefix("\\\n") {
            gap = rest;
        } else if gap.starts_with('#') && between_words {
            let Some((_, rest)) = gap.split_once('\n') else {
                return is_last;
            };
            gap = rest;
        } else {
            let (word, rest) = gap.split_at(gap.find(separates).unwrap_or(gap.len()));
            if !word_list::has(KEYWORDS, word) {
                return false;
            }
            (gap, between_words) = (rest, false);
        }
    }
    true
}

fn separates(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')')
}
