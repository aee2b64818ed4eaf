//! Comments, strings, numbers and keywords in a line of code.
//!
//! A hunk starts anywhere, so each line is read by itself. A mistake only costs a colour.

use std::ops::Range;
use std::path::Path;

/// What a piece of code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// A comment.
    Comment,
    /// A string.
    Text,
    /// A number.
    Number,
    /// A keyword.
    Keyword,
}

/// How some languages are written. Its lists are of words with a space between.
#[derive(Debug)]
pub struct Language {
    /// The extensions or the names of their files.
    files: &'static str,
    comments: &'static [(&'static str, &'static str)],
    quotes: &'static str,
    keywords: &'static str,
}

const SLASHES: &[(&str, &str)] = &[("//", "\n"), ("/*", "*/")];
const HASH: &[(&str, &str)] = &[("#", "\n")];

const LANGUAGES: &[Language] = &[
    Language {
        files: "rs",
        comments: SLASHES,
        quotes: "\"",
        keywords: "as async await break const continue crate dyn else enum extern false fn for if impl in let loop \
            match mod move mut pub ref return self Self static struct super trait true type unsafe use where while",
    },
    Language {
        files: "js jsx mjs cjs ts tsx mts cts vue svelte",
        comments: SLASHES,
        quotes: "\"'`",
        keywords: "as async await break case catch class const continue default delete do else enum export extends \
            false finally for from function if implements import in instanceof interface let new null of return \
            static switch this throw true try type typeof undefined var void while yield",
    },
    Language {
        files: "c h cc cpp cxx hpp cs java kt kts go swift scala dart php zig proto",
        comments: SLASHES,
        quotes: "\"'`",
        keywords: "abstract bool break case catch chan char class const continue default defer do double else enum \
            extends false final finally float for fun func function go if implements import int interface let long \
            namespace new nil null override package private protected public range return select static struct \
            switch this throw true try type typedef unsigned using val var void while",
    },
    Language {
        files: "py pyi rb ex exs",
        comments: HASH,
        quotes: "\"'",
        keywords: "and as assert async await begin break class continue def del do elif else elsif end except False \
            false finally for from if import in is lambda module nil None not or pass raise rescue return self True \
            true try unless while with yield",
    },
    Language {
        files: "sh bash zsh mk makefile dockerfile",
        comments: HASH,
        quotes: "\"'",
        keywords: "case do done elif else esac export fi for function if in local return then until while \
            CMD COPY ENTRYPOINT ENV FROM RUN WORKDIR",
    },
    Language {
        files: "toml yaml yml ini cfg tf",
        comments: HASH,
        quotes: "\"'",
        keywords: "false null true",
    },
    Language {
        files: "json jsonc jsonl",
        comments: SLASHES,
        quotes: "\"",
        keywords: "false null true",
    },
    Language {
        files: "css scss less",
        comments: &[("/*", "*/")],
        quotes: "\"'",
        keywords: "important",
    },
    Language { files: "html xml svg", comments: &[("<!--", "-->")], quotes: "\"", keywords: "" },
    Language {
        files: "sql",
        comments: &[("--", "\n"), ("/*", "*/")],
        quotes: "'",
        keywords: "ALTER AND BY CREATE DELETE DROP FROM GROUP INDEX INSERT INTO JOIN NOT NULL ON OR ORDER SELECT SET \
            TABLE UPDATE VALUES WHERE",
    },
];

impl Language {
    /// That of the file at `path`, if it is known.
    pub fn of(path: &Path) -> Option<&'static Self> {
        let name = path.extension().or(path.file_name())?;
        LANGUAGES
            .iter()
            .find(|it| it.files.split(' ').any(|known| name.eq_ignore_ascii_case(known)))
    }

    /// The tokens of `line`, in order.
    pub(crate) fn tokens(&self, line: &str) -> Vec<(Range<usize>, Token)> {
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
        let (mut tokens, mut at) = (Vec::new(), 0);
        while let Some(first) = line[at..].chars().next() {
            let rest = &line[at..];
            // As in `$#` and in a link, these marks also stand inside words.
            let may_comment = !line[..at].ends_with(|c: char| is_in_word(c) || "$:{".contains(c));
            let comment =
                self.comments.iter().find(|(start, _)| may_comment && rest.starts_with(start));
            let (length, token) = if let Some((start, end)) = comment {
                let length = rest[start.len()..].find(end).map(|it| start.len() + it + end.len());
                (length.unwrap_or(rest.len()), Some(Token::Comment))
            } else if let Some(length) =
                self.quotes.contains(first).then(|| quoted(rest, first)).flatten()
            {
                (length, Some(Token::Text))
            } else if is_in_word(first) {
                let word = rest.split(|c| !is_in_word(c)).next().unwrap_or(rest);
                let keyword =
                    || self.keywords.split(' ').any(|it| it == word).then_some(Token::Keyword);
                (word.len(), first.is_ascii_digit().then_some(Token::Number).or_else(keyword))
            } else {
                (first.len_utf8(), None)
            };
            tokens.extend(token.map(|token| (at..at + length, token)));
            at += length;
        }
        tokens
    }
}

/// The length of the string that `text` starts with, if it ends on this line.
fn quoted(text: &str, quote: char) -> Option<usize> {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            _ if c == quote => return Some(at + 1),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::Token::{Comment, Keyword, Number, Text};
    use super::*;

    #[test]
    fn each_token_is_found_whole() {
        let tokens = |file: &str, line: &'static str| {
            let found = Language::of(file.as_ref()).unwrap().tokens(line).into_iter();
            Vec::from_iter(found.map(|(range, token)| (&line[range], token)))
        };
        assert_eq!(
            tokens("a.RS", r#"let é2: &'a str = f("\"//", /* if */ 1); // fn"#),
            [
                ("let", Keyword),
                (r#""\"//""#, Text),
                ("/* if */", Comment),
                ("1", Number),
                ("// fn", Comment)
            ]
        );
        assert_eq!(tokens("Makefile", "if $# it's # no"), [("if", Keyword), ("# no", Comment)]);
    }
}
