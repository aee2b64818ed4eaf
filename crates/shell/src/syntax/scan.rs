//! Reads one word from the source, by bash's quoting rules.

use std::borrow::Cow;

use super::substitutions::Substitutions;
use super::{List, Part, Span, SyntaxError, Word, escapes, lower, name_length};

type Result<T> = std::result::Result<T, SyntaxError>;

/// How deep expansions may nest. A little deeper, the parser stops descending without a word.
const MAX_EXPANSIONS: usize = 3;

/// Where text stands, which decides what is special in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    /// An ordinary word, in which an unquoted blank or operator has no place.
    Word,
    /// A pattern, or the operand of an unquoted `${…}`. Blanks and operators are text.
    Pattern,
    DoubleQuotes,
    /// The operand of a `${…}` in double quotes or in a heredoc.
    QuotedOperand,
    Arithmetic,
    Heredoc,
    /// A heredoc with a quoted delimiter.
    Verbatim,
}

impl Context {
    pub fn is_quoted(self) -> bool {
        !matches!(self, Self::Word | Self::Pattern)
    }

    /// Whether a backslash before `next` escapes it, rather than being text.
    fn escapes(self, next: char) -> bool {
        match self {
            Self::Word | Self::Pattern => true,
            Self::Heredoc => matches!(next, '$' | '`' | '\\'),
            Self::QuotedOperand => matches!(next, '$' | '`' | '\\' | '"' | '}'),
            _ => matches!(next, '$' | '`' | '\\' | '"'),
        }
    }
}

pub(super) struct Scanner<'a, 's> {
    /// The source, up to the end of the word.
    pub source: &'a str,
    pub at: usize,
    /// How many expansions enclose `at`.
    pub expansions: usize,
    pub substitutions: &'s Substitutions,
    /// The offset that `substitutions` count from.
    pub parsed_from: usize,
}

impl<'a> Scanner<'a, '_> {
    /// Reads up to the first live byte among `ends`, or to the end of the source.
    pub fn word(&mut self, context: Context, ends: &[u8]) -> Result<Word<'a>> {
        let start = self.at;
        let mut parts = Vec::with_capacity(1);
        match context {
            Context::Verbatim => parts.push(text(self.take(self.rest().len()), true)),
            Context::Word => parts.extend(self.tilde()),
            _ => {}
        }
        self.parts(context, ends, &mut parts)?;
        let span = Span::new(start, self.at);
        Ok(Word { parts, span })
    }

    fn parts(&mut self, context: Context, ends: &[u8], parts: &mut Vec<Part<'a>>) -> Result<()> {
        let quoted = context.is_quoted();
        let mut open_parentheses = 0_usize;
        while let Some(&byte) = self.rest().as_bytes().first() {
            if ends.contains(&byte) && open_parentheses == 0 {
                break;
            }
            match (byte, context) {
                (b'\\', _) => parts.extend(self.escape(context)),
                (b'$', _) => self.dollar(context, parts)?,
                (b'`', _) => parts.push(self.backticks(quoted)?),
                (b'\'', Context::Word | Context::Pattern) => parts.push(self.single_quotes()?),
                (b'\'', Context::QuotedOperand) => parts.push(self.idle_quotes()?),
                (b'\'', Context::Arithmetic) => return self.refuse(),
                (b'"', _) if context != Context::Heredoc => self.double_quotes(parts)?,
                (b'<' | b'>', _) if !quoted && self.rest()[1..].starts_with('(') => {
                    parts.push(Part::Process(self.substitution()?));
                }
                (_, Context::Word) if is_operator(byte) => return self.refuse(),
                (b'(' | b')', Context::Arithmetic) => {
                    open_parentheses = match byte {
                        b'(' => open_parentheses + 1,
                        _ => open_parentheses.saturating_sub(1),
                    };
                    parts.push(text(self.take(1), quoted));
                }
                _ => parts.push(text(self.plain_text(context, ends), quoted)),
            }
        }
        Ok(())
    }

    /// Takes one byte, and those after it that cannot be special.
    fn plain_text(&mut self, context: Context, ends: &[u8]) -> &'a str {
        let is_plain = |byte: &u8| match (byte, context) {
            (b'\\' | b'$' | b'`', _) => false,
            (_, Context::Heredoc) => true,
            (b'"', _) => false,
            (_, Context::DoubleQuotes) => true,
            _ => *byte != b'\'' && !is_operator(*byte) && !ends.contains(byte),
        };
        self.take(1 + self.rest().bytes().skip(1).take_while(is_plain).count())
    }

    fn tilde(&mut self) -> Option<Part<'a>> {
        let user = self.rest().strip_prefix('~')?.split('/').next()?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.+-".contains(c);
        user.chars().all(is_plain).then(|| Part::Tilde(&self.take(1 + user.len())[1..]))
    }

    fn escape(&mut self, context: Context) -> Option<Part<'a>> {
        let backslash = self.take(1);
        match self.rest().chars().next() {
            Some('\n') => {
                self.at += 1;
                None
            }
            Some(next) if context.escapes(next) => Some(text(self.take(next.len_utf8()), true)),
            _ => Some(text(backslash, true)),
        }
    }

    fn single_quotes(&mut self) -> Result<Part<'a>> {
        self.at += 1;
        let inside = self.take(self.rest().find('\'').unwrap_or(0));
        self.expect("'")?;
        Ok(text(inside, true))
    }

    /// In `"${a:-'…'}"` single quotes hide a `}` from bash, but not a substitution.
    fn idle_quotes(&mut self) -> Result<Part<'a>> {
        match self.rest()[1..].split_once('\'') {
            Some((inside, _)) if !inside.contains(['}', '"', '$', '`', '\\']) => {
                Ok(text(self.take(inside.len() + 2), true))
            }
            _ => self.refuse(),
        }
    }

    fn double_quotes(&mut self, parts: &mut Vec<Part<'a>>) -> Result<()> {
        self.at += 1;
        if self.rest().starts_with('"') {
            parts.push(text("", true));
        }
        self.parts(Context::DoubleQuotes, b"\"", parts)?;
        self.expect("\"")
    }

    fn dollar(&mut self, context: Context, parts: &mut Vec<Part<'a>>) -> Result<()> {
        let quoted = context.is_quoted();
        let after = &self.rest()[1..];
        let part = match after.as_bytes() {
            [b'(', b'(', ..] => self.arithmetic()?,
            [b'(', ..] => {
                let body = self.substitution()?;
                Part::Substitution { body, quoted }
            }
            [b'{', ..] => self.nested(|scanner| scanner.parameter(quoted))?,
            // Old-style arithmetic, and an expansion that a continued line splits.
            [b'[', ..] | [b'\\', b'\n', ..] => return self.refuse(),
            [b'\'', ..] if !quoted => {
                let Some((decoded, length)) = escapes::ansi_c(&after[1..]) else {
                    return self.refuse();
                };
                self.at += 2 + length;
                text(decoded, true)
            }
            [b'\'', ..] if context == Context::QuotedOperand => return self.refuse(),
            [b'"', ..] if !quoted => {
                self.at += 1;
                return self.double_quotes(parts);
            }
            _ => match name_length(after).max(usize::from(after.starts_with(is_special))) {
                0 => text(self.take(1), quoted),
                length if after[length..].starts_with("\\\n") => return self.refuse(),
                length => {
                    let name = &self.take(1 + length)[1..];
                    Part::Variable { name, quoted }
                }
            },
        };
        parts.push(part);
        Ok(())
    }

    fn arithmetic(&mut self) -> Result<Part<'a>> {
        self.at += "$((".len();
        let expression = self.nested(|scanner| scanner.word(Context::Arithmetic, b")"))?;
        self.expect("))")?;
        Ok(Part::Arithmetic(expression))
    }

    /// `$(…)`, `<(…)` or `>(…)`.
    fn substitution(&mut self) -> Result<List<'a>> {
        let end = self.substitutions.end_of(self.at - self.parsed_from);
        let inside = end.and_then(|end| self.source.get(self.at + 2..self.parsed_from + end));
        match inside.and_then(|inside| inside.strip_suffix(')')) {
            Some(body) => self.script(2, body.len()),
            None => self.refuse(),
        }
    }

    fn backticks(&mut self, quoted: bool) -> Result<Part<'a>> {
        let Some((body, _)) = self.rest()[1..].split_once('`') else {
            return self.refuse();
        };
        // Bash removes these backslashes before it parses the body.
        let unescaped = ["\\\\", "\\$", "\\\"", "\\\n"];
        if body.ends_with('\\') || unescaped.iter().any(|escape| body.contains(escape)) {
            return self.refuse();
        }
        let body = self.script(1, body.len())?;
        Ok(Part::Substitution { body, quoted })
    }

    /// Parses the commands between an opener of the given length and a closer of one byte.
    fn script(&mut self, opener: usize, length: usize) -> Result<List<'a>> {
        let span = Span::new(self.at + opener, self.at + opener + length);
        let body = self.nested(|it| lower::script(it.source, span, it.expansions))?;
        self.at = span.end + 1;
        Ok(body)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.expansions == MAX_EXPANSIONS {
            let span = Span::new(self.at, self.source.len());
            return Err(SyntaxError::at(span, "expansions nest more than 3 deep"));
        }
        self.expansions += 1;
        let result = read(self);
        self.expansions -= 1;
        result
    }

    pub fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    pub fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.at += length;
        taken
    }

    /// Takes `expected` if it comes next.
    pub fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, expected: &str) -> Result<()> {
        if self.eat(expected) { Ok(()) } else { self.refuse() }
    }

    pub fn refuse<T>(&self) -> Result<T> {
        let rest = Span::new(self.at, self.source.len());
        Err(SyntaxError::ambiguous(rest))
    }
}

fn text<'a>(text: impl Into<Cow<'a, str>>, quoted: bool) -> Part<'a> {
    let text = text.into();
    Part::Text { text, quoted }
}

fn is_operator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

/// Whether `c` is by itself the name of a parameter, as in `$?` and `$1`.
pub(super) fn is_special(c: char) -> bool {
    c.is_ascii_digit() || "@*#?-$!".contains(c)
}
