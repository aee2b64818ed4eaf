//! Fitting a patch's hunks into a file.

use std::borrow::Cow;

use dryrun_plan::text::shorten;

use super::parse::{Chunk, Line};

/// A line and its end, which is LF, CRLF, CR or nothing.
type FileLine<'a> = (&'a str, &'a str);

/// How like the file's lines those of a hunk must be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fitting {
    /// The same.
    Exact,
    /// Failing that, the same but for white space around them and for typographic marks.
    Loose,
}

/// `text` with the hunks in it. Kept lines stay exactly as they are, new ones end as the first line
/// does, and so does a last line that had no end.
pub(crate) fn fit(text: &str, chunks: &[Chunk], fitting: Fitting) -> Result<String, String> {
    let old = split(text);
    let usual_end = old.first().map(|line| line.1).filter(|end| !end.is_empty()).unwrap_or("\n");
    let (mut new, mut appended) = (Vec::<FileLine>::new(), Vec::new());
    let (mut copied, mut from) = (0, 0);
    for chunk in chunks {
        let missing =
            |line: &str| format!("the patch's line \"{}\" is not where it says", shorten(line, 80));
        if let Some(after) = chunk.after {
            let found = find(&old, &[after], from, false, fitting);
            from = found.ok_or_else(|| missing(after) + "; give all of a line after `@@`")? + 1;
        }
        let mut lines = &chunk.lines[..];
        if chunk.only_adds() {
            appended.extend(lines.iter().map(|line| (line.text(), usual_end)));
            continue;
        }
        let locate = |lines: &[Line]| {
            let wanted: Vec<_> = lines
                .iter()
                .filter(|line| !matches!(line, Line::Added(_)))
                .map(|line| line.text())
                .collect();
            find(&old, &wanted, from, chunk.is_at_end, fitting)
        };
        let mut found = locate(lines);
        // A blank last line may stand for the end of the file.
        if let (None, [rest @ .., Line::Kept("")]) = (found, lines) {
            (lines, found) = (rest, locate(rest));
        }
        let first = lines
            .iter()
            .find(|line| !matches!(line, Line::Added(_)))
            .map_or("", |line| line.text());
        from = found.ok_or_else(|| missing(first))?;
        new.extend(&old[copied..from]);
        for line in lines {
            match line {
                Line::Kept(_) => new.push(old[from]),
                Line::Added(text) => new.push((text, usual_end)),
                Line::Removed(_) => {}
            }
            from += usize::from(!matches!(line, Line::Added(_)));
        }
        copied = from;
    }
    let all = new.iter().chain(&old[copied..]).chain(&appended);
    Ok(all
        .flat_map(|(line, end)| [line, if end.is_empty() { &usual_end } else { end }])
        .copied()
        .collect())
}

impl Chunk<'_> {
    /// Whether it has no line of the file, and so goes at the end.
    pub fn only_adds(&self) -> bool {
        self.lines.iter().all(|line| matches!(line, Line::Added(_)))
    }
}

impl<'a> Line<'a> {
    fn text(self) -> &'a str {
        let (Self::Kept(text) | Self::Removed(text) | Self::Added(text)) = self;
        text
    }
}

fn split(mut text: &str) -> Vec<FileLine<'_>> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let (line, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
        let (end, rest) =
            rest.split_at(if rest.starts_with("\r\n") { 2 } else { rest.len().min(1) });
        lines.push((line, end));
        text = rest;
    }
    lines
}

/// The first place from `from` on where `wanted` stands, by ever looser likeness.
fn find(
    lines: &[FileLine],
    wanted: &[&str],
    from: usize,
    is_at_end: bool,
    fitting: Fitting,
) -> Option<usize> {
    let last = lines.len().checked_sub(wanted.len())?;
    let first = if is_at_end { last.max(from) } else { from };
    let forms: [fn(&str) -> Cow<str>; 4] =
        [|it| it.into(), |it| it.trim_end().into(), |it| it.trim().into(), plain];
    forms.into_iter().take(if fitting == Fitting::Exact { 1 } else { forms.len() }).find_map(
        |form| {
            (first..=last).find(|at| {
                wanted.iter().zip(&lines[*at..]).all(|(wanted, line)| form(wanted) == form(line.0))
            })
        },
    )
}

/// With typographic dashes, quotes and spaces as a keyboard has them.
fn plain(line: &str) -> Cow<'_, str> {
    let typed = |c| match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    };
    line.trim().chars().map(typed).collect()
}
