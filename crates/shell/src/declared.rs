//! The commands that the user has declared to be reads or writes.

use std::borrow::Cow;

use crate::arg::{Arg, Spread, unknown};
use crate::judgement::{Effect, Finding, Shown};
use crate::{programs, wildcard};

/// The user's own read and write commands.
///
/// A pattern is the leading words of a command, quoted as in a shell, with `*` as a wildcard inside
/// a word. Writes outrank reads, and both outrank the built-in rules. A declared read speaks for
/// one program and its arguments: never for a redirect, a substitution or another command of the
/// list.
///
/// ```
/// use dryrun_shell::{Declared, Verdict, judge};
///
/// let mut declared = Declared::default();
/// declared.add_read("make check-*")?;
/// assert_eq!(judge("make check-docs -j2", &declared).verdict, Verdict::Read);
/// assert_eq!(judge("make check-docs > log", &declared).verdict, Verdict::Write);
/// # Ok::<(), dryrun_shell::BadPattern>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declared {
    reads: Vec<Pattern>,
    writes: Vec<Pattern>,
}

/// Why a pattern cannot be declared.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadPattern {
    /// It has no words.
    #[error("the pattern is empty")]
    Empty,
    /// It ends inside quotes.
    #[error("the pattern has a quote that is not closed")]
    UnclosedQuote,
    /// It holds the given shell operator, so no single command could match it.
    #[error("the pattern holds `{0}`, but it must be the start of one command")]
    Operator(String),
}

impl Declared {
    /// Lets the commands that start with `pattern` run.
    pub fn add_read(&mut self, pattern: &str) -> Result<(), BadPattern> {
        self.reads.push(Pattern::parse(pattern)?);
        Ok(())
    }

    /// Holds the commands that start with `pattern`, as writes that land
    /// [outside](crate::Landing::Outside).
    pub fn add_write(&mut self, pattern: &str) -> Result<(), BadPattern> {
        self.writes.push(Pattern::parse(pattern)?);
        Ok(())
    }

    /// What the user has said about the command made of `words`, if anything.
    pub(crate) fn finding(&self, words: &[Arg<'_>]) -> Option<Finding> {
        let first = |patterns: &'_ [Pattern], fits: fn(&Pattern, &[Arg<'_>]) -> bool| {
            let pattern = patterns.iter().find(|pattern| fits(pattern, words))?;
            Some(pattern.0.join(" "))
        };
        let (effect, pattern, is) = if let Some(it) = first(&self.writes, Pattern::must_fit) {
            (Effect::OUTSIDE, it, "is declared a write")
        } else if let Some(it) = first(&self.writes, Pattern::may_fit) {
            (Effect::Opaque, it, "is declared a write, and this may be it")
        } else {
            let pattern = first(&self.reads, Pattern::must_fit)?;
            (Effect::Read, pattern, "is declared a read")
        };
        let reason = format!("`{}` {is}", Shown(&pattern));
        Some(Finding::new(effect, words.first()?.span, reason))
    }
}

/// The pattern that declares exactly `words`, if they are known and fit on a short line.
pub(crate) fn pattern_for(words: &[Arg<'_>]) -> Option<String> {
    const MAX_BYTES: usize = 160;
    let mut quoted = Vec::new();
    for word in words {
        let text = spelling(word);
        if word.is_many() || unknown::find(&text).is_some() || text.contains(char::is_control) {
            return None;
        }
        quoted.push(shell_words::quote(&text).into_owned());
    }
    let pattern = quoted.join(" ");
    (pattern.len() <= MAX_BYTES && Pattern::parse(&pattern).is_ok()).then_some(pattern)
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern(Vec<String>);

impl Pattern {
    fn parse(text: &str) -> Result<Self, BadPattern> {
        let words = shell_words::split(text).map_err(|_| BadPattern::UnclosedQuote)?;
        let is_operator = |word: &&String| matches!(&***word, "|" | "||" | "&&" | ";" | ">" | ">>");
        match words.iter().find(is_operator) {
            Some(operator) => Err(BadPattern::Operator(operator.clone())),
            None if words.is_empty() => Err(BadPattern::Empty),
            None => Ok(Self(words)),
        }
    }

    fn must_fit(&self, words: &[Arg<'_>]) -> bool {
        let fits = |(index, (pattern, word)): (usize, (&String, &Arg<'_>))| {
            // Several words in the place of one would shift those after it.
            let stays_put = word.spread == Spread::One || index + 1 == self.0.len();
            stays_put && word.must_match(pattern)
                || !word.is_many() && wildcard::matches(pattern, &spelling(word))
                || index == 0 && programs::name_of(word) == Some(pattern)
        };
        words.len() >= self.0.len() && self.0.iter().zip(words).enumerate().all(fits)
    }

    fn may_fit(&self, words: &[Arg<'_>]) -> bool {
        for (index, (pattern, word)) in self.0.iter().zip(words).enumerate() {
            let is_program = index == 0 && file_name(&word.text) == file_name(pattern);
            if !is_program && !word.may_match(pattern) {
                return false;
            }
            if word.is_many() {
                return true;
            }
        }
        words.len() >= self.0.len()
    }
}

/// The word as a person would write it in a pattern.
pub(crate) fn spelling<'w>(word: &'w Arg<'_>) -> Cow<'w, str> {
    match word.text.strip_prefix(unknown::HOME) {
        Some(rest) => format!("~{rest}").into(),
        None => Cow::Borrowed(&word.text),
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
