//! Where a heredoc ends, by bash's own rule.

use super::{Part, Span, SyntaxError, Word};

pub(super) struct Layout {
    pub body: Span,
    /// Where the closing line ends.
    pub end: usize,
    /// No part of the delimiter is quoted, so `$` and backticks are live in the body.
    pub expands: bool,
}

impl Layout {
    /// Finds the end of the body that begins at `start`.
    pub fn find(
        source: &str,
        delimiter: &Word<'_>,
        start: usize,
        strips_tabs: bool,
    ) -> Result<Self, SyntaxError> {
        let ambiguous = SyntaxError::ambiguous(delimiter.span);
        let (mut closing, mut expands) = (String::new(), true);
        for part in &delimiter.parts {
            let Part::Text { text, quoted } = part else {
                return Err(ambiguous);
            };
            closing.push_str(text);
            expands &= !quoted;
        }
        if !source[..start].ends_with('\n') {
            return Err(ambiguous);
        }

        let (mut at, mut continued) = (start, false);
        for line in source[start..].split_inclusive('\n') {
            let text = line.strip_suffix('\n').unwrap_or(line);
            let text = if strips_tabs { text.trim_start_matches('\t') } else { text };
            if text == closing && !continued {
                let (body, end) = (Span::new(start, at), at + line.len());
                return Ok(Self { body, end, expands });
            }
            // Bash joins continued lines before it looks for the delimiter. Inside `$(…)` it
            // also ends the body at a line that starts with the delimiter and holds a `)`.
            let joined = text.strip_suffix('\\').filter(|_| expands);
            let closes_early = text.starts_with(&closing) && text.contains(')');
            if text == closing || closes_early || joined.is_some_and(|it| closing.starts_with(it)) {
                return Err(ambiguous);
            }
            continued = joined.is_some();
            at += line.len();
        }
        Err(SyntaxError::at(delimiter.span, "a heredoc is not closed"))
    }
}

/// Takes the leading tabs off each line, as `<<-` does.
pub(super) fn strip_tabs(body: &mut Word<'_>) {
    let mut at_line_start = true;
    for part in &mut body.parts {
        match part {
            Part::Text { text, .. } => text.to_mut().retain(|c| {
                let stripped = at_line_start && c == '\t';
                at_line_start = stripped || c == '\n';
                !stripped
            }),
            _ => at_line_start = false,
        }
    }
}
