//! Line diffs. Only a line feed ends a line, as in git.

mod likeness;
mod notebook;
mod words;

use std::fmt;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

pub use likeness::{Originals, trimmed_lines};
pub(crate) use notebook::cell_hunks;
pub use notebook::notebook_sources;

const CONTEXT_LINES: usize = 3;

/// Changed lines with those around them. Displays as in a unified diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    /// The old lines that it covers, counted from 0.
    pub old: Range<usize>,
    /// The new lines that it covers.
    pub new: Range<usize>,
    /// What it is part of, such as a notebook's cell. Often empty.
    pub heading: String,
    /// Its lines, each with its line end.
    pub lines: Vec<(Sign, String)>,
}

/// The side of a diff that a line is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// Both.
    Same,
    /// The old.
    Removed,
    /// The new.
    Added,
}

/// The hunks that lead from `old` to `new`.
pub fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    let runs = changed_lines(&old, &new);
    let near_runs = runs.chunk_by(|(a, _), (b, _)| b.start - a.end <= 2 * CONTEXT_LINES);
    let hunks = near_runs.map(|runs| {
        let (first, last) = (&runs[0], &runs[runs.len() - 1]);
        let lead = first.0.start.min(CONTEXT_LINES);
        let trail = (old.len() - last.0.end).min(CONTEXT_LINES);
        let mut hunk = Hunk::over(
            first.0.start - lead..last.0.end + trail,
            first.1.start - lead..last.1.end + trail,
        );
        let mut shown = hunk.old.start;
        for (removed, added) in runs {
            hunk.push(Sign::Same, &old[shown..removed.start]);
            hunk.push(Sign::Removed, &old[removed.clone()]);
            hunk.push(Sign::Added, &new[added.clone()]);
            shown = removed.end;
        }
        hunk.push(Sign::Same, &old[shown..hunk.old.end]);
        hunk
    });
    hunks.collect()
}

/// A unified diff without its two header lines. Empty if nothing changed.
///
/// ```
/// assert_eq!(dryrun_plan::diff::unified("a\nb\n", "a\nc\n"), "@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
/// ```
pub fn unified(old: &str, new: &str) -> String {
    hunks(old, new).iter().map(Hunk::to_string).collect()
}

/// Each run of `old` lines that gives way to a run of `new` lines, in order.
pub fn changed_lines(old: &[&str], new: &[&str]) -> Vec<(Range<usize>, Range<usize>)> {
    let mut input = InternedInput::default();
    input.reserve(old.len() as u32, new.len() as u32);
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    // It has no deadline, so the hunks that were reviewed are found again on any machine.
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let wide = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| (wide(hunk.before), wide(hunk.after))).collect()
}

impl Hunk {
    /// A hunk that has nothing but a heading.
    pub fn remark(heading: String) -> Self {
        Self { heading, ..Self::over(0..0, 0..0) }
    }

    pub(crate) fn over(old: Range<usize>, new: Range<usize>) -> Self {
        Self { old, new, heading: String::new(), lines: Vec::new() }
    }

    pub(crate) fn push(&mut self, sign: Sign, lines: &[&str]) {
        self.lines.extend(lines.iter().map(|line| (sign, (*line).to_owned())));
    }

    /// The line that starts it: `@@ -1,2 +1,2 @@`, and its heading.
    pub fn title(&self) -> String {
        let position = |span: &Range<usize>| match span.len() {
            0 => format!("{},0", span.start),
            1 => format!("{}", span.start + 1),
            lines => format!("{},{lines}", span.start + 1),
        };
        let (old, new) = (position(&self.old), position(&self.new));
        format!("@@ -{old} +{new} @@ {}", self.heading).trim_end().to_owned()
    }

    /// Whether it has line ends, and each is CRLF.
    pub fn is_crlf(&self) -> bool {
        let mut ended = self.lines.iter().filter(|(_, text)| text.ends_with('\n')).peekable();
        ended.peek().is_some() && ended.all(|(_, text)| text.ends_with("\r\n"))
    }

    /// The text that it covers, less the lines with this sign.
    pub(crate) fn text_without(&self, other: Sign) -> String {
        self.lines.iter().filter(|(sign, _)| *sign != other).map(|(_, text)| &**text).collect()
    }

    /// For each line, the byte ranges of the words that set it apart from its counterpart.
    pub fn changed_words(&self) -> Vec<Vec<Range<usize>>> {
        words::in_lines(&self.lines)
    }
}

impl fmt::Display for Hunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title())?;
        self.lines.iter().try_for_each(|(sign, text)| {
            if text.ends_with('\n') {
                write!(f, "{}{text}", sign.symbol())
            } else {
                writeln!(f, "{}{text}\n\\ No newline at end of file", sign.symbol())
            }
        })
    }
}

impl Sign {
    /// What starts such a line in a unified diff.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Same => " ",
            Self::Removed => "-",
            Self::Added => "+",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_file_with_many_changes_has_just_those() {
        let text = |mark| {
            String::from_iter(
                (0..80_000).map(|n| format!("{n}{}\n", if n % 20 == 0 { mark } else { "" })),
            )
        };
        assert_eq!(hunks(&text("a"), &text("b")).len(), 4000);
    }

    #[test]
    fn hunks_are_numbered_as_diff_numbers_them() {
        assert_eq!(unified("", "a"), "@@ -0,0 +1 @@\n+a\n\\ No newline at end of file\n");
        assert_eq!(unified("a\n", "a\n"), "");
        assert_eq!(
            unified("a\n1\n2\n3\n4\n5\n6\n7\nb\n", "1\n2\n3\n4\n5\n6\n7\nc\n"),
            "@@ -1,4 +1,3 @@\n-a\n 1\n 2\n 3\n@@ -6,4 +5,4 @@\n 5\n 6\n 7\n-b\n+c\n"
        );
    }
}
