//! Expands words: braces, `~`, variables, substitutions and globs.

use super::Shell;
use crate::plain::operand::{Arg, trim_end};
use crate::plain::outcome::{Status, Stream};
use crate::plain::pattern::{is_wildcard, push_literal};
use crate::plain::{Doubt, Result, glob};
use crate::syntax::{List, Part, Word};

const BLANKS: &[u8] = b" \t\n";
const COST_OF_WORD: usize = 64;

/// The arguments that some words give.
#[derive(Default)]
pub(super) struct Expansion {
    pub args: Vec<Arg>,
    /// A glob that matches nothing. As in bash, it stands among the arguments as it is.
    pub unmatched: Option<Vec<u8>>,
}

impl Expansion {
    /// For the shell's own use, where a glob without a match ends zsh.
    pub fn matched(self) -> Result<Vec<Arg>> {
        match self.unmatched {
            Some(glob) => Err(Doubt::about(glob, "matches nothing")),
            None => Ok(self.args),
        }
    }
}

impl<'s> Shell<'s, '_> {
    pub(super) fn expand_all(&mut self, words: &[Word<'s>]) -> Result<Expansion> {
        let mut expansion = Expansion::default();
        for word in words {
            if !word.has_braces() {
                self.expand_word(word, &mut expansion)?;
                continue;
            }
            // zsh keeps an empty choice as a word, and bash drops it.
            let choices =
                word.expand_braces().filter(|all| all.iter().all(|it| !it.parts.is_empty()));
            let unclear = || Doubt::about(self.spelling(word), "has braces that are not followed");
            for choice in choices.ok_or_else(unclear)? {
                self.expand_word(&choice, &mut expansion)?;
            }
        }
        Ok(expansion)
    }

    /// The target of a redirect.
    pub(super) fn expand_path(&mut self, word: &Word<'s>) -> Result<Vec<u8>> {
        let args = self.expand_all(std::slice::from_ref(word))?.matched()?;
        match <[Arg; 1]>::try_from(args) {
            Ok([path]) => Ok(path.bytes),
            Err(_) => Err(Doubt::about(self.spelling(word), "is not one path")),
        }
    }

    /// Expands without splitting or globbing, as for an assignment or a heredoc.
    pub(super) fn expand_text(&mut self, word: &Word<'s>) -> Result<Vec<u8>> {
        check_portable(word, self.spelling(word))?;
        let mut text = Vec::new();
        for part in &word.parts {
            text.extend(self.value(part, word)?);
        }
        Ok(text)
    }

    fn expand_word(&mut self, word: &Word<'s>, expansion: &mut Expansion) -> Result<()> {
        self.tree.spend(COST_OF_WORD + word.span.range().len())?;
        let spelling = self.spelling(word);
        check_portable(word, spelling)?;
        // Bash splits and globs what is not quoted; zsh globs none of it, and splits only this.
        let is_live =
            |byte: &u8| is_wildcard(byte) || BLANKS.contains(byte) || b"\\\0".contains(byte);
        let disputed = || Doubt::about(spelling, "needs quotes to mean the same in every shell");
        if let [Part::Substitution { body, quoted: false }] = &word.parts[..] {
            let args = self.substitute(body)?.into_words(BLANKS)?;
            if args.iter().any(|arg| arg.iter().any(is_live)) {
                return Err(disputed());
            }
            self.tree.spend(args.len() * COST_OF_WORD)?;
            expansion.args.extend(args);
            return Ok(());
        }
        let (mut text, mut pattern) = (Vec::new(), Vec::new());
        for part in &word.parts {
            let value = self.value(part, word)?;
            match part {
                Part::Text { quoted: false, .. } => pattern.extend(&value),
                _ if !is_quoted(part) && value.iter().any(is_live) => return Err(disputed()),
                _ => push_literal(&mut pattern, &value),
            }
            text.extend(value);
        }
        if has_wildcard(word) {
            let matches = glob::expand(&pattern, &mut self.tree)?;
            if !matches.is_empty() {
                let shuffled = !glob::is_order_certain(&matches);
                expansion.args.extend(matches.into_iter().map(|bytes| Arg { bytes, shuffled }));
                return Ok(());
            }
            expansion.unmatched = Some(text.clone());
        }
        if !text.is_empty() || word.parts.iter().any(is_quoted) {
            expansion.args.push(Arg::new(text));
        }
        Ok(())
    }

    pub(super) fn value(&mut self, part: &Part<'s>, word: &Word) -> Result<Vec<u8>> {
        let value = match part {
            Part::Text { text, .. } => text.as_bytes().to_vec(),
            Part::Tilde("") => self.scope.get("HOME")?.to_vec(),
            Part::Variable { name, .. } => self.scope.get(name)?.to_vec(),
            Part::Parameter { parameter, .. } => self.parameter(parameter, word)?,
            Part::Substitution { body, .. } => {
                trim_end(&self.substitute(body)?.into_bytes()?, b'\n').to_vec()
            }
            Part::Tilde(_) | Part::Process(_) | Part::Arithmetic(_) => {
                return Err(self.unknown_word(word));
            }
        };
        self.tree.spend(value.len() + 1)?;
        if value.contains(&0) { Err(self.unknown_word(word)) } else { Ok(value) }
    }

    pub(super) fn unknown_word(&self, word: &Word) -> Doubt {
        Doubt::about(self.spelling(word), "has no known value")
    }

    /// What `$(…)` prints. It has to succeed, since shells differ on `set -e` inside it.
    fn substitute(&mut self, body: &List<'s>) -> Result<Stream> {
        let reason = Some("it changes files inside a substitution");
        let run = |shell: &mut Self| shell.frozen(reason, |it| it.subshell(|it| it.list(body)));
        match self.captured(run)? {
            (Status::Success, output) => Ok(output),
            _ => Err(Doubt::new("it uses output that is not known in advance")),
        }
    }
}

pub(super) fn has_wildcard(word: &Word) -> bool {
    word.parts.iter().filter_map(bare_text).any(|text| text.as_bytes().iter().any(is_wildcard))
}

/// Refuses a word that has an expansion for one shell and not for another.
pub(super) fn check_portable(word: &Word, spelling: &str) -> Result<()> {
    // To zsh, `=ls` is the path of `ls`, and a word starts after what expands to nothing.
    let first_text =
        word.parts.iter().find(|it| matches!(it, Part::Text { text, .. } if !text.is_empty()));
    let has_odd_start = first_text.and_then(bare_text).is_some_and(|it| it.starts_with(['~', '=']))
        && spelling != "=";
    let has_inner_tilde =
        word.parts.iter().filter_map(bare_text).any(|it| it.contains("=~") || it.contains(":~"));
    // To zsh, `$f[1]` is a subscript and `$f:h` a modifier.
    let has_suffix = word.parts.array_windows().any(|pair| match pair {
        [Part::Variable { .. }, Part::Text { text, .. }] => match text.as_bytes() {
            [b':', letter, ..] => b"aAcefFghlPqQrsStuwWx&".contains(letter),
            other => other.starts_with(b"["),
        },
        _ => false,
    });
    if has_odd_start || has_inner_tilde || has_suffix {
        Err(Doubt::about(spelling, "means different things in different shells"))
    } else {
        Ok(())
    }
}

fn bare_text<'p>(part: &'p Part) -> Option<&'p str> {
    match part {
        Part::Text { text, quoted: false } => Some(text),
        _ => None,
    }
}

fn is_quoted(part: &Part) -> bool {
    match part {
        Part::Text { quoted, .. }
        | Part::Variable { quoted, .. }
        | Part::Parameter { quoted, .. }
        | Part::Substitution { quoted, .. } => *quoted,
        Part::Tilde(_) => true,
        Part::Process(_) | Part::Arithmetic(_) => false,
    }
}
