//! Which words of a changed line have changed.

use std::ops::Range;

use super::{Sign, changed_lines};

/// Nobody looks for one word in a longer line.
const MAX_LINE_BYTES: usize = 1000;

/// Sets each removed line beside the added line at the same place in its run.
pub(super) fn in_lines(lines: &[(Sign, String)]) -> Vec<Vec<Range<usize>>> {
    let mut marks = vec![Vec::new(); lines.len()];
    let mut start = 0;
    for run in lines.chunk_by(|a, b| a.0 != Sign::Same && b.0 != Sign::Same) {
        let removed = run.iter().take_while(|(sign, _)| *sign == Sign::Removed).count();
        for old in (start..).take(removed.min(run.len() - removed)) {
            let new = old + removed;
            [marks[old], marks[new]] = in_pair(&lines[old].1, &lines[new].1).unwrap_or_default();
        }
        start += run.len();
    }
    marks
}

/// `None` if the lines have so little in common that marks would only clutter them.
fn in_pair(old: &str, new: &str) -> Option<[Vec<Range<usize>>; 2]> {
    if old.len().max(new.len()) > MAX_LINE_BYTES {
        return None;
    }
    let (old_words, new_words) = (words(old), words(new));
    let bytes = |words: &[&str], run: Range<usize>| {
        let offset = |end| words[..end].iter().map(|word| word.len()).sum();
        Some(offset(run.start)..offset(run.end)).filter(|range| !range.is_empty())
    };
    let mut marks = [Vec::new(), Vec::new()];
    for (removed, added) in changed_lines(&old_words, &new_words) {
        marks[0].extend(bytes(&old_words, removed));
        marks[1].extend(bytes(&new_words, added));
    }
    let kept = old.len() - marks[0].iter().map(Range::len).sum::<usize>();
    (3 * kept > old.len().min(new.len())).then_some(marks)
}

/// Runs of letters and digits, and each other character alone.
fn words(mut line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = line.chars().next() {
        let word = line.find(|c: char| !c.is_alphanumeric()).unwrap_or(line.len());
        let (word, rest) = line.split_at(word.max(first.len_utf8()));
        words.push(word);
        line = rest;
    }
    words
}

#[cfg(test)]
mod tests {
    use crate::diff::hunks;

    fn marked(old: &str, new: &str) -> Vec<String> {
        let hunk = &hunks(old, new)[0];
        let lines = hunk.lines.iter().zip(hunk.changed_words());
        lines.flat_map(|((_, text), marks)| marks.into_iter().map(|it| text[it].into())).collect()
    }

    #[test]
    fn only_the_words_that_differ_are_marked() {
        assert_eq!(marked("say(\"Hélo\", x)\n", "say(\"Héllo\", x);\n"), ["Hélo", "Héllo", ";"]);
        assert!(marked("nothing alike\n", "wholly different\n").is_empty());
    }
}
