//! An argument after expansion, as far as it can be known without running anything.

use std::borrow::Cow;

use crate::syntax::Span;
use crate::wildcard;

/// Marks that stand, inside a text, for a piece that is known only by its kind. So
/// `"repos/$name/tags"` keeps the ends that are known, and shows that it is no flag.
///
/// They are Unicode noncharacters, which exist for such use. A command that holds one is refused.
pub(crate) mod unknown {
    /// Anything at all.
    pub const ANY: char = '\u{fdd0}';
    /// Paths, hashes or refs: any number of words, none of which starts with a dash.
    pub const NAMES: char = '\u{fdd1}';
    /// Any number of whole numbers.
    pub const NUMBERS: char = '\u{fdd2}';
    /// The home folder.
    pub const HOME: char = '\u{fdd3}';
    /// The starting folder, as an absolute path.
    pub const HERE: char = '\u{fdd4}';
    /// Some other absolute path.
    pub const PATH: char = '\u{fdd5}';
    /// The `PATH` that the shell was started with.
    pub const SEARCH_PATH: char = '\u{fdd6}';
    /// No text. It leads a glob that is known to match no name with a dash at its start.
    pub const NO_DASH: char = '\u{fdd7}';

    /// Those that may be no word, or several.
    pub const OPEN: [char; 3] = [ANY, NAMES, NUMBERS];
    /// Those that are one word, and start with a slash.
    pub const ABSOLUTE: [char; 3] = [HOME, HERE, PATH];

    pub fn is_mark(c: char) -> bool {
        (ANY..=NO_DASH).contains(&c)
    }

    /// Where the first mark in `text` stands.
    pub fn find(text: &str) -> Option<usize> {
        (!text.is_ascii()).then(|| text.find(is_mark)).flatten()
    }

    /// The narrowest of [`NUMBERS`], [`NAMES`] and [`ANY`] that covers `text`, however it is later
    /// split, unquoted or globbed.
    pub fn kind_of(text: &str) -> char {
        let is_numeric = |c: char| c.is_ascii_digit() || c.is_ascii_whitespace() || c == NUMBERS;
        let is_name = |word: &str| {
            let word = word.trim_start_matches([NAMES, NUMBERS]);
            !word.starts_with(['-', '*', '?', '[', '\'', '"', '\\'])
        };
        // After a final blank, whatever is joined on starts a word.
        if text.trim_end_matches('\n').ends_with([' ', '\t']) {
            ANY
        } else if text.chars().all(is_numeric) {
            NUMBERS
        } else if !text.contains(ANY) && text.split_ascii_whitespace().all(is_name) {
            NAMES
        } else {
            ANY
        }
    }

    /// The narrowest kind that covers each of `texts`.
    pub fn kind_of_all(texts: impl IntoIterator<Item = impl AsRef<str>>) -> char {
        let kinds = texts.into_iter().map(|text| kind_of(text.as_ref()));
        kinds.fold(NUMBERS, wider)
    }

    /// Of two kinds, the one that covers the other.
    pub fn wider(a: char, b: char) -> char {
        a.min(b)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Arg<'a> {
    /// May hold [`unknown`] marks.
    pub text: Cow<'a, str>,
    /// The word that it came from.
    pub span: Span,
    pub spread: Spread,
}

/// How many words an [`Arg`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spread {
    One,
    /// Those that match. The text is a pattern, with a backslash before each literal `*?[]\`.
    Glob,
    /// Any number, since an unknown piece of it is split.
    Split,
}

impl<'a> Arg<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>, span: Span) -> Self {
        let (text, spread) = (text.into(), Spread::One);
        Self { text, span, spread }
    }

    /// The text, if the argument is exactly that.
    pub fn known(&self) -> Option<&str> {
        (self.spread == Spread::One && unknown::find(&self.text).is_none()).then_some(&self.text)
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text && self.spread == Spread::One
    }

    pub fn is_many(&self) -> bool {
        self.spread != Spread::One
    }

    /// What the argument is sure to start with.
    pub fn known_start(&self) -> &str {
        let text = &self.text[..unknown::find(&self.text).unwrap_or(self.text.len())];
        match self.spread {
            Spread::One => text,
            _ => &text[..text.find(['*', '?', '[', '\\']).unwrap_or(text.len())],
        }
    }

    /// Whether it may be no word at all, so that the next takes its place.
    pub fn may_vanish(&self) -> bool {
        self.spread == Spread::Glob
            || self.is_many() && self.text.trim_start_matches(unknown::OPEN).is_empty()
    }

    /// Whether splitting could make any words at all of it.
    pub fn may_be_anything(&self) -> bool {
        self.spread == Spread::Split && self.text.contains(unknown::ANY)
    }

    /// Whether any word that it stands for could start with a dash.
    pub fn may_be_flag(&self) -> bool {
        let start = self.text.trim_start_matches([unknown::NAMES, unknown::NUMBERS]);
        start.starts_with(['-', unknown::ANY])
            || (self.is_many() && start.starts_with(['*', '?', '[']))
            || self.may_be_anything()
    }

    /// Whether it ends in an extension, as folders seldom do and no flag's own name does.
    pub fn has_extension(&self) -> bool {
        self.text.rsplit_once('.').is_some_and(|(stem, extension)| {
            !stem.is_empty()
                && !stem.ends_with('/')
                && !extension.is_empty()
                && extension.chars().all(|c| c.is_ascii_alphanumeric())
        })
    }

    /// Whether it matches `pattern` whatever its unknown pieces are.
    pub fn must_match(&self, pattern: &str) -> bool {
        // A mark equals no character of a pattern, so only a `*` can take it up.
        match self.spread {
            Spread::Split => pattern == "*",
            _ => wildcard::matches(pattern, &self.text),
        }
    }

    /// Whether its unknown pieces could make it match `pattern`.
    pub fn may_match(&self, pattern: &str) -> bool {
        if let Some(text) = self.known() {
            return wildcard::matches(pattern, text);
        }
        let start = if self.text.starts_with(unknown::ABSOLUTE) { "/" } else { self.known_start() };
        self.spread == Spread::Split
            || match pattern.split_once('*') {
                Some((head, _)) => head.starts_with(start) || start.starts_with(head),
                None => pattern.starts_with(start) && pattern.ends_with(self.known_end()),
            }
    }

    /// What one word of it is sure to end with.
    fn known_end(&self) -> &str {
        let is_plain = |c: char| !"*?[]\\".contains(c) && !unknown::is_mark(c);
        &self.text[self.text.trim_end_matches(is_plain).len()..]
    }

    /// The argument without its first `length` bytes.
    pub fn after(&self, length: usize) -> Arg<'_> {
        Arg { text: Cow::Borrowed(&self.text[length..]), ..*self }
    }

    /// The text that a variable holds when it is set to one of the words.
    pub fn as_value(&self) -> Cow<'_, str> {
        match self.spread {
            Spread::One => Cow::Borrowed(&self.text),
            Spread::Glob => {
                let is_open = self.may_be_flag() || self.text.contains(unknown::ANY);
                let middle = if is_open { unknown::ANY } else { unknown::NAMES };
                // A dash after a mark would look like the start of a flag.
                let end = self.known_end().trim_start_matches('-');
                format!("{}{middle}{end}", self.known_start()).into()
            }
            Spread::Split if self.may_be_flag() => unknown::ANY.to_string().into(),
            Spread::Split => unknown::kind_of(&self.text).to_string().into(),
        }
    }
}
