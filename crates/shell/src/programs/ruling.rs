//! What follows from a sorted call.

use super::table::{Clause, Form, Matcher, Reader, Role, Rule, Text, Trait};
use super::{Call, Doubt, Stream, databases, find, http, name_of, operands, scripts, wrappers};
use crate::arg::Arg;
use crate::judgement::{Effect, Finding, Gravest, Needs, Shown};
use crate::precondition::{Fact, Marker, Objection, Test};

/// What a call does by itself, and what it runs.
#[derive(Default)]
pub(crate) struct Ruling<'c> {
    pub gravest: Gravest,
    pub needs: Needs,
    pub runs: Vec<Inner<'c>>,
    /// What must be so on disk, or it does more.
    pub tests: Vec<Test>,
    /// Files that it writes and that are named inside another word, such as a sed script.
    pub(super) writes: Vec<Arg<'c>>,
    pub(super) deletes_uncounted: bool,
}

/// A command that another one runs.
pub(crate) enum Inner<'c> {
    /// In the same shell, as after `command`.
    Builtin(&'c [Arg<'c>]),
    /// In the same shell, from text.
    Eval(Arg<'c>),
    /// In another process, with `NAME=value` words for its environment.
    Program { environment: &'c [Arg<'c>], words: &'c [Arg<'c>] },
    /// In another process, with words filled in by `xargs` or `find`.
    Generated(Vec<Arg<'c>>),
    /// In a container, where all that is no read lands outside.
    Contained(&'c [Arg<'c>]),
    /// In another shell, with `$0` and what follows it.
    Shell { script: Arg<'c>, arguments: &'c [Arg<'c>] },
}

impl Ruling<'_> {
    pub(super) fn hold(&mut self, effect: Effect, word: &Arg<'_>, reason: impl Into<String>) {
        self.gravest.note(Finding::new(effect, word.span, reason));
    }

    pub(super) fn doubt(&mut self, word: &Arg<'_>, reason: impl Into<String>) {
        self.hold(Effect::Opaque, word, reason);
    }
}

impl<'c> Call<'c> {
    pub fn ruling(&'c self, input: &'c Stream) -> Ruling<'c> {
        let mut ruling = Ruling::default();
        let Some(rule) = self.rule else {
            ruling.doubt(&self.words[0], why_unknown(&self.words[0]));
            return ruling;
        };
        ruling.tests = self.tests_of_disk();
        if self.asks_about_itself(rule) {
            return ruling;
        }
        ruling.needs = Needs {
            network: rule.is(Trait::Network) || self.has_role(Role::Network),
            service: rule.is(Trait::Service),
        };
        let installs = rule.is(Trait::Installs) && self.operands.is_empty();
        let role = if installs { Role::Download } else { rule.role };
        if role.holds() && !self.is_dry {
            let reason = format!("`{}` {}", Shown(&self.name()), does(role, rule.does));
            ruling.hold(role.effect(), &self.words[self.last_of_name()], reason);
        }
        for option in self.options.iter().filter(|it| it.clause.role.holds()) {
            self.hold_for(option.clause, option.word, &mut ruling);
        }
        if !self.is_dry && !rule.is(Trait::Inert) {
            self.judge_operands(rule, &mut ruling);
        } else if self.is_dry {
            self.judge_dry_operands(rule, &mut ruling);
        }
        self.judge_flag_files(rule, &mut ruling);
        self.judge_doubt(&mut ruling);
        if let Some(reader) = rule.reader {
            self.consult(reader, input, &mut ruling);
        }
        ruling
    }

    /// The long flags that would make the call a write or opaque.
    pub fn flags_that_hold(&self) -> impl Iterator<Item = &'static str> {
        let listings = self.rule.into_iter().flat_map(Rule::matchers);
        listings
            .filter(|(clause, it)| clause.role.holds() && matches!(it.form, Form::Long(_)))
            .map(|(_, matcher)| matcher.name.as_str())
    }

    fn tests_of_disk(&self) -> Vec<Test> {
        let marker = |it: &Matcher| Marker { file: it.name.as_str(), patterns: it.values.as_str() };
        let test = |(clause, matcher): (&Clause, &Matcher)| {
            let fact = match matcher.form {
                Form::Near => Fact::Near(marker(matcher)),
                Form::NotNear => Fact::NotNear(marker(matcher)),
                Form::CorepackPins => Fact::CorepackPins(self.words[0].known().map(Into::into)),
                // With these flags, Python does not look in the folder.
                Form::PythonIsShadowed if !self.has(&["I", "P"]) => Fact::PythonIsShadowed,
                _ => return None,
            };
            let does = does(clause.role, clause.does);
            Some(Test::Unless(fact, Objection::new(clause.role.effect(), does)))
        };
        self.conditional.iter().flat_map(|rule| rule.matchers()).filter_map(test).collect()
    }

    /// Whether the only argument asks for help or a version.
    fn asks_about_itself(&self, rule: &Rule) -> bool {
        let [only] = self.arguments() else {
            return false;
        };
        let is_usual = only.is("--help") || only.is("--version") && self.subcommands.is_empty();
        let mut listed = rule.matchers().filter(|it| it.0.role == Role::Alone);
        // After `--` or a flag of the program, a lone word may be something else's to read.
        let is_direct = self.subcommands.len() + 2 == self.words.len();
        is_direct
            && (is_usual && !rule.is(Trait::NoHelp) || listed.any(|it| only.is(it.1.name.as_str())))
    }

    fn judge_operands(&self, rule: &Rule, ruling: &mut Ruling<'_>) {
        for (index, operand) in self.operands.iter().enumerate() {
            match operand_clause(rule, operand) {
                Some(clause) if clause.role.holds() => self.hold_for(clause, operand, ruling),
                None if index == 0 && rule.has_subcommands() => {
                    let (name, word) = (self.name(), Shown(&operand.text));
                    let reason = format!("`{} {word}` is not known to only read", Shown(&name));
                    ruling.doubt(operand, reason);
                }
                _ => {}
            }
        }
        for (clause, matcher) in rule.matchers() {
            let Form::Nth(count) = matcher.form else {
                continue;
            };
            let spreads = self.operands.iter().find(|it| it.is_many());
            if let Some(operand) = self.operands.get(usize::from(count) - 1).or(spreads) {
                self.hold_for(clause, operand, ruling);
            }
        }
        let counts = |(clause, it): (&Clause, &_)| clause.role.holds() && is_for_operands(it);
        if self.may_have_more_operands
            && (rule.reader.is_some_and(counts_operands) || rule.matchers().any(counts))
        {
            let mut values = self.options.iter().filter_map(|it| it.value.as_ref());
            let word = values.find(|it| it.known().is_none());
            let reason = "an option's value may be more words than one, or none";
            ruling.doubt(word.unwrap_or(&self.words[0]), reason);
        }
    }

    /// An opaque operand may be more flags or another command, which no dry run sets aside.
    fn judge_dry_operands(&self, rule: &Rule, ruling: &mut Ruling<'_>) {
        for operand in &self.operands {
            if let Some(clause) = operand_clause(rule, operand).filter(|it| it.role == Role::Opaque)
            {
                self.hold_for(clause, operand, ruling);
            }
        }
    }

    /// A program that takes flags from an `@file` does so before it tells values from operands.
    fn judge_flag_files(&self, rule: &Rule, ruling: &mut Ruling<'_>) {
        let is_for_files = |(clause, it): &(&Clause, &Matcher)| {
            it.form == Form::Operand && clause.role.holds() && it.patterns().any(|it| it == "@*")
        };
        if let Some(word) = self.arguments().iter().find(|it| it.may_match("@*"))
            && let Some((clause, _)) = rule.matchers().find(is_for_files)
        {
            self.hold_for(clause, word, ruling);
        }
    }

    fn judge_doubt(&self, ruling: &mut Ruling<'_>) {
        let (word, problem) = match self.doubt {
            None => return,
            Some(Doubt::UnknownWord(word)) => {
                (word, "is not known in advance, and may be a flag of")
            }
            Some(Doubt::UnknownFlag(word)) => (word, "is not known to be a harmless flag of"),
            Some(Doubt::FlagAsValue(word)) => (word, "may be taken for a flag by"),
        };
        let reason = format!("`{}` {problem} `{}`", Shown(&word.text), Shown(&self.name()));
        ruling.doubt(word, reason);
    }

    fn hold_for(&self, clause: &Clause, word: &Arg<'_>, ruling: &mut Ruling<'_>) {
        ruling.gravest.has_opaque |= clause.role == Role::Opaque;
        if clause.role.effect() > ruling.gravest.effect() {
            let (name, does) = (self.name(), does(clause.role, clause.does));
            let reason = format!("`{} {}` {does}", Shown(&name), Shown(&word.text));
            ruling.hold(clause.role.effect(), word, reason);
        }
    }

    fn consult(&'c self, reader: Reader, input: &'c Stream, ruling: &mut Ruling<'c>) {
        let command = self.trailing_operands();
        match reader {
            Reader::Builtin(_) => {}
            Reader::Wrapper => wrappers::plain(command, ruling),
            Reader::WrapperAfterOne => wrappers::after_one(command, ruling),
            Reader::Container => wrappers::container(self, ruling),
            Reader::Command if self.is_dry => {}
            Reader::Command => ruling.runs.push(Inner::Builtin(command)),
            Reader::Env => wrappers::env(command, ruling),
            Reader::Eval => wrappers::eval(self, ruling),
            Reader::Shell => wrappers::shell(self, input, ruling),
            Reader::Zsh => wrappers::zsh(self, ruling),
            Reader::Xargs => wrappers::xargs(self, input, ruling),
            Reader::Find => find::find(self, ruling),
            Reader::Fd => find::fd(self, ruling),
            Reader::Sed => scripts::sed(self, ruling),
            Reader::Awk => scripts::awk(self, ruling),
            Reader::Converter => operands::converter(self, ruling),
            Reader::Rsync => operands::rsync(self, ruling),
            Reader::BucketCopy => operands::bucket_copy(self, ruling),
            Reader::Compressor => operands::compressor(self, ruling),
            Reader::Compiler => operands::compiler(self, ruling),
            Reader::Miller => operands::miller(self, ruling),
            Reader::TlsClient => http::tls_client(self, input, ruling),
            Reader::Asker => http::asker(self, input, ruling),
            Reader::Tar => operands::tar(self, ruling),
            Reader::Curl => http::curl(self, ruling),
            Reader::Wget => http::check_headers(self, ruling),
            Reader::GhApi => http::api(self, ruling),
            Reader::Sqlite => databases::sqlite(self, input, ruling),
            Reader::Duckdb => databases::duckdb(self, input, ruling),
            Reader::Psql => databases::psql(self, input, ruling),
            Reader::Mysql => databases::mysql(self, input, ruling),
        }
    }
}

/// The first clause that fits. A harmless one must be sure to; for others a chance is enough.
pub(super) fn operand_clause(rule: &Rule, operand: &Arg<'_>) -> Option<&'static Clause> {
    let listings = rule.matchers().filter(|(_, it)| it.form == Form::Operand);
    let mut fitting = listings.filter(|(clause, matcher)| match clause.role {
        Role::Skip | Role::Lead => false,
        role if role.holds() => matcher.patterns().any(|it| operand.may_match(it)),
        _ => matcher.patterns().any(|it| operand.must_match(it)),
    });
    fitting.next().map(|(clause, _)| clause)
}

fn why_unknown(program: &Arg<'_>) -> String {
    let shown = Shown(&program.text);
    match name_of(program) {
        Some(_) => format!("`{shown}` is not known to only read"),
        None if program.text.contains('/') => {
            format!("`{shown}` is a path, so it could be anything")
        }
        None => "the program to run is not known in advance".to_owned(),
    }
}

/// Whether it matters to the reader which operand stands where.
fn counts_operands(reader: Reader) -> bool {
    !matches!(reader, Reader::Curl | Reader::Wget | Reader::GhApi | Reader::Tar | Reader::Asker)
}

fn is_for_operands(matcher: &Matcher) -> bool {
    matches!(matcher.form, Form::Operand | Form::Nth(_))
}

fn does(role: Role, phrase: Text) -> &'static str {
    match (phrase.as_str(), role) {
        ("", Role::Write) => "writes files",
        ("", Role::Download) => "downloads into local files",
        ("", Role::Outside) => "changes something outside the project",
        ("", _) => "is not known to only read",
        (phrase, _) => phrase,
    }
}
