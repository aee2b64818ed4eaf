//! From words to arguments: braces, substitutions, splitting and globs.

use std::borrow::Cow;
use std::mem;

use super::{Walker, redirect};
use crate::arg::{Arg, Spread, unknown};
use crate::survey::escape_glob;
use crate::syntax::{Part, Span, Word, name_length};

/// What an expansion yields before it is split.
pub(super) struct Piece<'a> {
    pub text: Cow<'a, str>,
    pub handling: Handling,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handling {
    Quoted,
    /// Unquoted text of the command itself, which is globbed.
    Bare,
    /// An unquoted value, which is split and globbed.
    Split,
    /// `"$@"` and its kin, which are several words even in quotes.
    Elements,
}

impl<'a> Piece<'a> {
    pub fn value(text: impl Into<Cow<'a, str>>, quoted: bool) -> Self {
        let handling = if quoted { Handling::Quoted } else { Handling::Split };
        let text = text.into();
        Self { text, handling }
    }
}

impl Walker<'_> {
    /// Expands a program and its arguments.
    pub(super) fn expand_command<'a>(&mut self, words: &'a [Word<'_>]) -> Vec<Arg<'a>> {
        let declares = matches!(
            words.first().and_then(bare_text),
            Some("export" | "local" | "declare" | "typeset" | "readonly")
        );
        let mut args = Vec::with_capacity(words.len());
        for word in words {
            if declares && is_assignment(word) && !word.has_braces() {
                args.push(self.expand_text(word))
            } else {
                self.expand(word, &mut args)
            }
        }
        args
    }

    pub(super) fn expand_all<'a>(&mut self, words: &'a [Word<'_>]) -> Vec<Arg<'a>> {
        let mut args = Vec::with_capacity(words.len());
        for word in words {
            self.expand(word, &mut args);
        }
        args
    }

    /// Expands a word that is neither split nor globbed, such as the value in an assignment.
    pub(super) fn expand_text<'a>(&mut self, word: &'a Word<'_>) -> Arg<'a> {
        let mut text = Cow::Borrowed("");
        for part in &word.parts {
            text += self.piece(part).text;
        }
        Arg::new(text, word.span)
    }

    fn expand<'a>(&mut self, word: &'a Word<'_>, args: &mut Vec<Arg<'a>>) {
        if !word.has_braces() {
            return self.split(word, args);
        }
        let length = word.span.range().len();
        let words = self.spend(length).then(|| word.expand_braces()).flatten();
        let Some(words) = words else {
            self.spend(1024 * length.min(128));
            self.expand_text(word);
            return args.push(anything(word.span));
        };
        for word in &words {
            let mut made = Vec::new();
            self.spend(length);
            self.split(word, &mut made);
            args.extend(
                made.into_iter().map(|arg| Arg { text: arg.text.into_owned().into(), ..arg }),
            );
        }
    }

    fn split<'a>(&mut self, word: &'a Word<'_>, args: &mut Vec<Arg<'a>>) {
        let (mut field, first) = (Field::default(), args.len());
        for part in &word.parts {
            let Piece { text, handling } = self.piece(part);
            match handling {
                Handling::Quoted => field.push(text, false),
                Handling::Bare => field.push(text, true),
                Handling::Elements => {
                    field.is_split = true;
                    field.push(text, false);
                }
                // A backslash in a value escapes in a glob and nowhere else.
                Handling::Split if self.scope.splits_oddly() || text.contains('\\') => {
                    field.is_split = true;
                    field.push(unknown::ANY.to_string().into(), false);
                }
                Handling::Split => {
                    for (index, chunk) in text.split([' ', '\t', '\n']).enumerate() {
                        if index > 0 {
                            args.extend(mem::take(&mut field).finish(word.span));
                        }
                        if !chunk.is_empty() {
                            field.is_split |= chunk.contains(unknown::OPEN);
                            field.push(chunk.to_owned().into(), true);
                        }
                    }
                }
            }
        }
        args.extend(field.finish(word.span));
        args[first..].iter_mut().for_each(|arg| self.vouch_for_glob(arg));
    }

    fn piece<'a>(&mut self, part: &'a Part<'_>) -> Piece<'a> {
        let mark = |mark: char| Piece::value(mark.to_string(), true);
        let piece = match part {
            Part::Text { text, quoted } => Piece {
                text: Cow::Borrowed(text),
                handling: if *quoted { Handling::Quoted } else { Handling::Bare },
            },
            Part::Tilde("") => mark(unknown::HOME),
            Part::Tilde(user) if user.starts_with(['+', '-']) => mark(unknown::ANY),
            Part::Tilde(_) => mark(unknown::PATH),
            Part::Variable { name, quoted } => self.variable(name, *quoted),
            Part::Parameter { parameter, quoted } => self.parameter(parameter, *quoted),
            Part::Substitution { body, quoted } => {
                let printed = self.subshell(|walker| walker.list(body));
                Piece::value(printed.into_value(), *quoted)
            }
            Part::Process(body) => {
                self.subshell(|walker| walker.list(body));
                Piece::value(redirect::PROCESS, true)
            }
            Part::Arithmetic(expression) => {
                self.arithmetic(expression);
                mark(unknown::NUMBERS)
            }
        };
        if self.spend(1 + piece.text.len()) { piece } else { mark(unknown::ANY) }
    }
}

/// One argument in the making.
#[derive(Default)]
struct Field<'a> {
    /// `None` until something is pushed, since an empty expansion makes no argument.
    text: Option<Cow<'a, str>>,
    /// The same text as a glob pattern, from the first live wildcard on.
    pattern: Option<String>,
    is_split: bool,
}

impl<'a> Field<'a> {
    fn push(&mut self, piece: Cow<'a, str>, is_live: bool) {
        let text = self.text.get_or_insert_default();
        if self.pattern.is_none() && is_live && piece.bytes().any(|it| b"*?[".contains(&it)) {
            self.pattern = Some(escape_glob(text));
        }
        match &mut self.pattern {
            Some(pattern) if is_live => pattern.push_str(&piece),
            Some(pattern) => pattern.push_str(&escape_glob(&piece)),
            None => {}
        }
        *text += piece;
    }

    fn finish(self, span: Span) -> Option<Arg<'a>> {
        // A `[` without a `]`, such as the program of that name, is plain text.
        let pattern = self.pattern.filter(|it| it.contains(['*', '?', ']']));
        let spread = match (self.is_split, &pattern) {
            (true, _) => Spread::Split,
            (false, Some(_)) => Spread::Glob,
            (false, None) => Spread::One,
        };
        let text = pattern.map(Cow::Owned).or(self.text)?;
        Some(Arg { text, span, spread })
    }
}

fn anything<'a>(span: Span) -> Arg<'a> {
    let (text, spread) = (unknown::ANY.to_string().into(), Spread::Split);
    Arg { text, span, spread }
}

fn bare_text<'w>(word: &'w Word<'_>) -> Option<&'w str> {
    match &word.parts[..] {
        [Part::Text { text, quoted }] if !quoted => Some(text),
        _ => None,
    }
}

fn is_assignment(word: &Word<'_>) -> bool {
    match word.parts.first() {
        Some(Part::Text { text, quoted }) if !quoted => {
            let length = name_length(text);
            length > 0 && text[length..].starts_with('=')
        }
        _ => false,
    }
}
