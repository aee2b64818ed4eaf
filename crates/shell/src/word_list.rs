//! Lists of words that are written as one string, with blanks between them.
//!
//! A slice of strings would cost a relocation for each word, at every start of the process.

use crate::wildcard;

pub(crate) fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|it| it == word)
}

pub(crate) fn has_in_any_case(list: &str, word: &str) -> bool {
    let mut words = list.split_ascii_whitespace();
    words.any(|it| it.eq_ignore_ascii_case(word))
}

/// For a list of [`wildcard`] patterns.
pub(crate) fn matches(list: &str, word: &str) -> bool {
    let mut patterns = list.split_ascii_whitespace();
    patterns.any(|pattern| wildcard::matches(pattern, word))
}
