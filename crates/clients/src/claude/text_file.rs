//! How Claude Code reads a file into text and writes it back.

use super::line_match::changed_runs;

const BOM: char = '\u{feff}';
/// How far the client looks to decide whether a file is binary.
const BINARY_SNIFF_BYTES: usize = 8192;
/// How far it looks to decide whether a file has CRLF line ends.
const LINE_END_SNIFF_CHARS: usize = 4096;

/// A file that the client's tools can write.
#[derive(Default)]
pub(super) struct TextFile {
    /// The content without its byte-order mark.
    pub text: String,
    encoding: Encoding,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Encoding {
    #[default]
    Utf8,
    Utf8WithBom,
    Utf16Le,
}

impl TextFile {
    /// Fails with what to say of a file that the client refuses.
    pub fn decode(bytes: Vec<u8>) -> Result<Self, &'static str> {
        let unsupported = "is neither UTF-8 nor UTF-16LE with a byte-order mark";
        if let Some(units) = bytes.strip_prefix(b"\xff\xfe") {
            let (units, []) = units.as_chunks() else { return Err(unsupported) };
            let units: Vec<_> = units.iter().copied().map(u16::from_le_bytes).collect();
            let text = String::from_utf16(&units).map_err(|_| unsupported)?;
            return Ok(Self { text, encoding: Encoding::Utf16Le });
        }
        let text = String::from_utf8(bytes).map_err(|_| unsupported)?;
        if text.bytes().take(BINARY_SNIFF_BYTES).any(|byte| byte == 0) {
            return Err("is binary");
        }
        Ok(match text.strip_prefix(BOM) {
            Some(text) => Self { text: text.into(), encoding: Encoding::Utf8WithBom },
            None => Self { text, encoding: Encoding::Utf8 },
        })
    }

    /// The bytes of this file with `text` in it. One byte-order mark stays, unless it is emptied.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let marked = || format!("{BOM}{}", text.strip_prefix(BOM).unwrap_or(text));
        match self.encoding {
            _ if text.is_empty() => Vec::new(),
            Encoding::Utf8 => text.into(),
            Encoding::Utf8WithBom => marked().into(),
            Encoding::Utf16Le => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
        }
    }

    /// The text as edits see it.
    pub fn with_line_feeds(&self) -> String {
        self.text.replace("\r\n", "\n")
    }

    /// Gives `edited`, which came from [`Self::with_line_feeds`], this file's line ends.
    ///
    /// Untouched lines keep their own. A new line gets CRLF in a file that mostly has it, unless
    /// it replaces, or is inserted after, a line that had none.
    pub fn restore_line_ends(&self, edited: &str) -> String {
        let to_crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
        let old: Vec<_> = self.text.split_inclusive('\n').collect();
        let ends_bare = |line: &&str| line.ends_with('\n') && !line.ends_with("\r\n");
        if !self.text.contains("\r\n") {
            return edited.into();
        }
        let is_mostly_crlf = self.is_mostly_crlf();
        if is_mostly_crlf && !old.iter().any(ends_bare) {
            return to_crlf(edited);
        }

        let unedited = self.with_line_feeds();
        let unedited: Vec<_> = unedited.split_inclusive('\n').collect();
        let new: Vec<_> = edited.split_inclusive('\n').collect();
        let (mut restored, mut kept) = (String::new(), 0);
        for (removed, added) in changed_runs(&unedited, &new) {
            restored.extend(old[kept..removed.start].iter().copied());
            let model = match &old[removed.clone()] {
                replaced if replaced.iter().any(|line| line.ends_with('\n')) => replaced,
                _ => &old[removed.start.saturating_sub(1)..removed.start.max(1)],
            };
            match new[added].concat() {
                lines if is_mostly_crlf && !model.iter().any(ends_bare) => {
                    restored += &to_crlf(&lines)
                }
                lines => restored += &lines,
            }
            kept = removed.end;
        }
        restored.extend(old[kept..].iter().copied());
        restored
    }

    fn is_mostly_crlf(&self) -> bool {
        let head: String = self.text.chars().take(LINE_END_SNIFF_CHARS).collect();
        2 * head.matches("\r\n").count() > head.matches('\n').count()
    }
}
