//! Showing an agent's text so that it can neither hide nor fake anything.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// Displays text with control, bidirectional and invisible characters spelled out.
///
/// ```
/// use dryrun_plan::text::Visible;
///
/// assert_eq!(Visible::line("ok\r\x1b[2Krm").to_string(), r"ok\r\u{1b}[2Krm");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Visible<'a> {
    text: &'a str,
    keep: &'static [char],
}

impl<'a> Visible<'a> {
    /// For text that must stay on one line.
    pub fn line(text: &'a str) -> Self {
        Self { text, keep: &[] }
    }

    /// For text whose line feeds and tabs are layout.
    pub fn block(text: &'a str) -> Self {
        Self { text, keep: &['\n', '\t'] }
    }
}

impl fmt::Display for Visible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.chars().try_for_each(|c| {
            if is_hidden(c) && !self.keep.contains(&c) {
                c.escape_default().fmt(f)
            } else {
                f.write_char(c)
            }
        })
    }
}

pub(crate) fn is_hidden(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'
            | '\u{200e}' | '\u{200f}' | '\u{3164}' | '\u{ffa0}' | '\u{fe00}'..='\u{fe0d}'
            | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
            | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e01ef}')
}

/// At most `limit` characters of `text`, the last being `…` if any were cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(start, _)| start).skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(cut), Some(_)) => format!("{}…", &text[..cut]).into(),
        _ => text.into(),
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `12 bytes`, `3.4 MiB`.
pub fn size(bytes: u64) -> String {
    match ["KiB", "MiB", "GiB", "TiB"].iter().zip(1..).filter(|(_, n)| bytes >> (10 * n) > 0).last()
    {
        Some((unit, n)) => format!("{:.1} {unit}", bytes as f64 / 1024f64.powi(n)),
        None => count(bytes as usize, "byte"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("ééé", 3), "ééé");
        assert_eq!(shorten("éééé", 3), "éé…");
    }

    #[test]
    fn sizes_take_the_largest_unit() {
        let sizes = [1, 1023, 1024, 5 << 29].map(size);
        assert_eq!(sizes, ["1 byte", "1023 bytes", "1.0 KiB", "2.5 GiB"]);
    }

    #[test]
    fn a_block_keeps_only_its_layout() {
        assert_eq!(Visible::block("a\tb\n\u{202e}\r").to_string(), "a\tb\n\\u{202e}\\r");
    }
}
