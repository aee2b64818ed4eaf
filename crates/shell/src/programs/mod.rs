//! Judges one program with its arguments.
//!
//! Programs are data: see `rules/`. A [`Call`] is the arguments sorted by a rule into subcommand,
//! options and operands, and its [`Ruling`] is what follows from them.

mod arguments;
mod databases;
mod find;
mod form;
mod http;
mod mentions;
mod names;
mod operands;
mod output;
mod rewrites;
mod ruling;
mod scripts;
mod stream;
mod table;
mod wrappers;

use crate::arg::Arg;
use crate::declared::pattern_for;
use crate::syntax::Span;
use names::rule_of;
pub(crate) use names::{is_for_installed_programs, is_known, name_of};
pub(crate) use ruling::{Inner, Ruling};
pub(crate) use stream::Stream;
pub(crate) use table::Builtin;
use table::{Clause, Reader, Role, Rule, Trait};

/// A program and its arguments, sorted by its rule.
pub(crate) struct Call<'c> {
    /// The program and all its arguments.
    words: &'c [Arg<'c>],
    /// The rule of the innermost subcommand. `None` for an unknown program.
    rule: Option<&'static Rule>,
    /// The indices of the words that name subcommands.
    subcommands: Vec<usize>,
    /// The rules on the way to `rule` that have clauses about the disk.
    conditional: Vec<&'static Rule>,
    /// Those of the program and of every subcommand.
    pub options: Vec<Opt<'c>>,
    pub operands: Vec<&'c Arg<'c>>,
    /// The words with a flag that the rule does not list.
    unlisted: Vec<&'c Arg<'c>>,
    /// The first word that could not be sorted with confidence.
    doubt: Option<Doubt<'c>>,
    /// An unknown word that was let through, though it could be one of [`Call::flags_that_hold`].
    pub tolerated: Option<&'c Arg<'c>>,
    /// A flag such as `--dry-run` is sure to be in force.
    is_dry: bool,
    /// An option's value may be several words, so there may be operands that are not listed.
    may_have_more_operands: bool,
    /// The index of the word after a flag such as `fd --exec`, which takes all that follows.
    command_start: Option<usize>,
}

/// A flag that its rule lists, with its value.
pub(crate) struct Opt<'c> {
    /// Without dashes, and in full if it was abbreviated.
    name: &'static str,
    clause: &'static Clause,
    word: &'c Arg<'c>,
    value: Option<Arg<'c>>,
}

#[derive(Clone, Copy)]
enum Doubt<'c> {
    UnknownFlag(&'c Arg<'c>),
    /// Its value is unknown, and it may turn into a flag.
    UnknownWord(&'c Arg<'c>),
    /// It was taken for a value, but is a flag that matters if the rule is wrong about that.
    FlagAsValue(&'c Arg<'c>),
}

impl<'c> Call<'c> {
    /// `None` if there are no words.
    pub fn read(words: &'c [Arg<'c>]) -> Option<Self> {
        let mut call = Self {
            words,
            rule: rule_of(words.first()?),
            subcommands: Vec::new(),
            conditional: Vec::new(),
            options: Vec::new(),
            operands: Vec::new(),
            unlisted: Vec::new(),
            doubt: None,
            tolerated: None,
            is_dry: false,
            may_have_more_operands: false,
            command_start: None,
        };
        if let Some(rule) = call.rule {
            arguments::sort(&mut call, rule);
        }
        Some(call)
    }

    pub fn program(&self) -> Option<&'c str> {
        name_of(&self.words[0])
    }

    /// The program with its subcommands, as in "git stash list".
    pub fn name(&self) -> String {
        let mut name = self.words[0].text.to_string();
        for &index in &self.subcommands {
            name.push(' ');
            name.push_str(&self.words[index].text);
        }
        name
    }

    /// The last word of the name.
    pub fn name_span(&self) -> Span {
        self.words[self.last_of_name()].span
    }

    /// The words after the name.
    pub fn arguments(&self) -> &'c [Arg<'c>] {
        &self.words[self.last_of_name() + 1..]
    }

    pub fn builtin(&self) -> Option<Builtin> {
        match self.rule?.reader {
            Some(Reader::Builtin(builtin)) => Some(builtin),
            _ => None,
        }
    }

    /// Whether a variable that no rule knows could make it do more. Simple tools have no such
    /// thing.
    pub fn is_configurable(&self) -> bool {
        let is_builtin = self.builtin().is_some();
        let is_simple =
            self.is(Trait::Inert) || self.rule.is_some_and(|it| it.reader == Some(Reader::Env));
        !(is_builtin || is_simple && self.subcommands.is_empty())
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|option| option.is(names))
    }

    /// The values of the options with any of these names, in order.
    pub fn values(&self, names: &[&str]) -> impl Iterator<Item = &Arg<'c>> {
        let named = self.options.iter().filter(|option| option.is(names));
        named.filter_map(|option| option.value.as_ref())
    }

    /// The values of flags such as `git -C`.
    pub fn folders_entered(&self) -> impl Iterator<Item = &Arg<'c>> {
        let moves = self.options.iter().filter(|it| it.clause.role == Role::Chdir);
        moves.filter_map(|option| option.value.as_ref())
    }

    /// Whether the command that it runs may start in a folder that no flag names.
    pub fn roams(&self) -> bool {
        // Of several `env -C`, only the last counts.
        self.folders_entered().count() > 1
            || self.arguments().iter().any(|it| it.is("-execdir") || it.is("-okdir"))
    }

    /// The pattern to declare so that the call runs although the word at `deciding` held it.
    pub fn declaration(&self, deciding: Option<Span>) -> Option<String> {
        let position = self.words.iter().position(|it| Some(it.span) == deciding);
        let mut last = position.unwrap_or(0).max(self.last_of_name());
        if self.is(Trait::Interpreter) {
            // Its bare name would declare all code a read, so the script must be part of it.
            last = (1..self.words.len()).find(|&at| !self.words[at].may_be_flag())?;
        } else if self.words[last].known().is_none() && last > 0 {
            last = self.words.iter().position(|it| it.known().is_none())?.max(1) - 1;
        } else if self.words.get(last + 1).is_some_and(is_like_subcommand) {
            last += 1;
        }
        pattern_for(&self.words[..=last])
    }

    fn last_of_name(&self) -> usize {
        self.subcommands.last().copied().unwrap_or(0)
    }

    fn is(&self, wanted: Trait) -> bool {
        self.rule.is_some_and(|rule| rule.is(wanted))
    }

    /// Whether the rule lists every word that is or may be a flag.
    fn is_fully_listed(&self) -> bool {
        self.unlisted.is_empty()
            && !self.may_have_more_operands
            && !self.operands.iter().any(|operand| operand.may_be_flag())
    }

    fn has_role(&self, role: Role) -> bool {
        self.options.iter().any(|it| it.clause.role == role)
    }

    /// The operands of a program whose flags end at the first of them.
    fn trailing_operands(&self) -> &'c [Arg<'c>] {
        &self.words[self.words.len() - self.operands.len()..]
    }
}

impl Opt<'_> {
    pub fn is(&self, names: &[&str]) -> bool {
        names.contains(&self.name)
    }
}

fn is_like_subcommand(word: &Arg<'_>) -> bool {
    let fits = |c: char| c.is_ascii_alphanumeric() || "-_:".contains(c);
    word.known()
        .is_some_and(|it| it.starts_with(|c: char| c.is_ascii_lowercase()) && it.chars().all(fits))
}
