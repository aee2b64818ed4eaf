//! Mistakes in a flow or in its answers.

use std::fmt;

use dryrun_plan::text::{Visible, count};
use serde::Serialize;

/// Every mistake in one file, from the top.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{}:{}", count(self.0.len(), "fault"), self.0.iter().map(|it| format!("\n{it}")).collect::<String>())]
pub struct Faults(pub Vec<Fault>);

/// One mistake. It displays as `LINE:COLUMN: WHY; SUGGESTION`, and is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Fault {
    /// Its line, counted from 1.
    pub line: usize,
    /// Its column in characters, counted from 1.
    pub column: usize,
    /// What is wrong.
    pub why: String,
    /// What may have been meant, or how to mend it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, Visible::line(&self.why))?;
        self.suggestion.iter().try_for_each(|it| write!(f, "; {}", Visible::line(it)))
    }
}

/// Suggests the one of `choices` that `word` is a slip for, or else all of them.
pub(crate) fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices = Vec::from_iter(choices);
    let scores = choices.iter().map(|it| (strsim::jaro_winkler(&word.to_lowercase(), it), it));
    match scores.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, nearest)) => format!("did you mean `{nearest}`?"),
        None => format!("expected {}", one_of(&choices)),
    }
}

/// `` `a`, `b` or `c` ``.
pub(crate) fn one_of(words: &[&str]) -> String {
    match words {
        [] => "nothing".into(),
        [only] => format!("`{only}`"),
        [others @ .., last] => format!("`{}` or `{last}`", others.join("`, `")),
    }
}
