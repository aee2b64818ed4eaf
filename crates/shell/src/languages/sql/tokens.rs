//! Splits SQL into tokens where all dialects agree on them, and says where they do not.

use crate::judgement::Finding;
use crate::languages::cursor::Cursor;
use crate::syntax::Span;
use crate::word_list;

pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    /// A string or a quoted name.
    Quoted,
    Number,
    Symbol,
}

impl Token<'_> {
    /// Whether it is one of the words in `set`, in any case.
    pub fn is_among(&self, set: &str) -> bool {
        self.kind == Kind::Word && word_list::has_in_any_case(set, self.text)
    }
}

/// The tokens up to the first ambiguity, and that ambiguity. Comments are left out.
pub(super) fn split(sql: &str) -> (Vec<Token<'_>>, Option<Finding>) {
    let mut cursor = Cursor { rest: sql };
    let mut tokens = Vec::new();
    let mut open_brackets = 0;
    loop {
        cursor.eat_while(|c| c.is_ascii_whitespace());
        if cursor.rest.is_empty() {
            return (tokens, None);
        }
        let start = sql.len() - cursor.rest.len();
        let kind = token(&mut cursor, &mut open_brackets);
        let span = Span::new(start, sql.len() - cursor.rest.len());
        let text = &sql[span.range()];
        match kind {
            Some(Some(kind)) => tokens.push(Token { kind, text, span }),
            Some(None) => {}
            None => {
                let reason = "SQL dialects differ on a quote, an escape or a comment here";
                return (tokens, Some(Finding::opaque(span, reason)));
            }
        }
    }
}

/// Takes one token, or a comment, which has no kind. `None` if dialects differ on it.
fn token(sql: &mut Cursor<'_>, open_brackets: &mut usize) -> Option<Option<Kind>> {
    let start = sql.rest;
    let kind = match sql.next()? {
        '-' if sql.eat("-") => {
            // To MySQL, `--x` is arithmetic.
            let comment = sql.line();
            let is_plain = comment.is_empty() || comment.starts_with([' ', '\t']);
            let is_one_line = !comment.trim_end().contains('\r');
            return (is_plain && is_one_line && *open_brackets == 0).then_some(None);
        }
        '/' if sql.eat("*") => {
            // MySQL runs `/*! … */`, and PostgreSQL nests comments.
            let (comment, rest) = sql.rest.split_once("*/")?;
            sql.rest = rest;
            let is_plain = !comment.contains(['!', '\\']) && !format!("{comment}*").contains("/*");
            return (is_plain && *open_brackets == 0).then_some(None);
        }
        quote @ ('\'' | '"' | '`') => {
            let (inside, rest) = sql.rest.split_once(quote)?;
            sql.rest = rest;
            // Some escape with a backslash, some quote with `[…]`, and some with three quotes.
            let is_triple = inside.is_empty() && rest.starts_with(quote);
            let hides_bracket = *open_brackets > 0 && inside.contains(']');
            let is_odd_name =
                quote == '`' && !inside.chars().all(|c| is_in_word(c) || ".- ".contains(c));
            if inside.ends_with('\\') || is_triple || hides_bracket || is_odd_name {
                return None;
            }
            Kind::Quoted
        }
        // `$1` is a parameter, but `$tag$` starts a string. `#` and `//` may start a comment.
        '$' if !sql.peek()?.is_ascii_digit() => return None,
        '#' | '\\' | '{' | '\0' => return None,
        '/' if sql.eat("/") => return None,
        '[' => {
            *open_brackets += 1;
            Kind::Symbol
        }
        ']' => {
            *open_brackets = open_brackets.saturating_sub(1);
            Kind::Symbol
        }
        c if c.is_ascii_digit() => {
            // `1into` is two tokens to some.
            sql.eat_while(|c| c.is_ascii_digit() || c == '.');
            let letters = sql.eat_while(is_in_word);
            let is_hex = letters
                .strip_prefix('x')
                .is_some_and(|it| it.chars().all(|c| c.is_ascii_hexdigit()));
            let is_exponent =
                letters.trim_end_matches(|c: char| c.is_ascii_digit()).eq_ignore_ascii_case("e");
            (letters.is_empty() || is_hex || is_exponent).then_some(Kind::Number)?
        }
        c if is_in_word(c) => {
            sql.eat_while(is_in_word);
            // Oracle's `q'[…]'` has delimiters of its own.
            let word = &start[..start.len() - sql.rest.len()];
            let is_q = word.eq_ignore_ascii_case("q") || word.eq_ignore_ascii_case("nq");
            (!is_q || sql.peek() != Some('\'')).then_some(Kind::Word)?
        }
        c if c.is_ascii_punctuation() => Kind::Symbol,
        _ => return None,
    };
    Some(Some(kind))
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
