//! Follows a tree as bash would, taking every branch, and keeps the gravest thing that it finds.

mod arithmetic;
mod builtins;
mod command;
mod control;
mod expand;
mod parameters;
mod preconditions;
mod redirect;
mod scope;
mod variables;

use std::mem;

use crate::arg::{Arg, unknown};
use crate::judgement::{Effect, Finding, Gravest, Judgement, Needs};
use crate::precondition::{Precondition, Trail, Walked};
use crate::programs::Stream;
use crate::survey::{Survey, Surveyor};
use crate::syntax::{
    self, Chain, Command, CommandKind, Connector, List, Pipeline, Redirect, Span, Word,
};
use crate::{Declared, stack};
use preconditions::Globs;
use scope::Scope;

pub(crate) fn judge(source: &str, declared: &Declared) -> Walked {
    Walker::walk(source, declared, None, Globs::Unmet).finish()
}

/// With a precondition for each glob that starts with a wildcard, in the place of a doubt.
pub(crate) fn judge_trusting_globs(source: &str, declared: &Declared) -> Walked {
    Walker::walk(source, declared, None, Globs::Trusted).finish()
}

pub(crate) fn survey(source: &str, declared: &Declared) -> Survey {
    let walker = Walker::walk(source, declared, Some(Surveyor::default()), Globs::Unmet);
    walker.surveyor.map(Surveyor::finish).unwrap_or_default()
}

struct Walker<'w> {
    /// The whole command.
    source: &'w str,
    declared: &'w Declared,
    scope: Scope,
    gravest: Gravest,
    /// How many findings other than reads there have been.
    held: usize,
    /// The gravest effect so far of the outermost simple command that is being walked.
    outermost: Option<Effect>,
    /// Some such command was more than a read, and less than an outside write.
    has_nearer_command: bool,
    reads: Reads,
    needs: Needs,
    surveyor: Option<Surveyor>,
    trail: Trail,
    preconditions: Vec<Precondition>,
    globs: Globs,
    /// The work that is left, roughly in bytes. It keeps loops and expansions linear.
    fuel: usize,
    /// How many programs stand between the command and what is being walked.
    wrappers: usize,
    /// Whether it runs in a container.
    is_contained: bool,
    /// How often the enclosing `for` loops walk what is being walked.
    unrolled: usize,
    /// Inside `sh -c` or `eval`, the word that holds the script. Findings point at it.
    script_word: Option<Span>,
    has_arrays: bool,
    has_functions: bool,
    /// The variables that are read-only.
    constants: Vec<String>,
    /// An inherited folder or address is taken to be no flag.
    trusts_locations: bool,
    /// The command puts what may be a flag into such a variable.
    spoils_location: bool,
    /// The objection to a variable that the running command is given, if no rule knows it.
    unknown_variable: Option<Finding>,
    /// The same for a variable that is exported.
    unknown_export: Option<Finding>,
    /// Some program that was judged a read may heed such a variable.
    runs_configurable: bool,
    /// The answers of [`Walker::spells`] so far.
    spelled: Vec<(String, bool)>,
}

/// The reads so far, for the reason of a command that has nothing else.
enum Reads {
    None,
    One(Finding),
    Several,
}

impl<'w> Walker<'w> {
    fn walk(
        source: &'w str,
        declared: &'w Declared,
        surveyor: Option<Surveyor>,
        globs: Globs,
    ) -> Self {
        let second_surveyor = surveyor.is_some().then(Surveyor::default);
        let walker = Self::walk_once(source, declared, surveyor, globs, true);
        if walker.spoils_location {
            Self::walk_once(source, declared, second_surveyor, globs, false)
        } else {
            walker
        }
    }

    fn walk_once(
        source: &'w str,
        declared: &'w Declared,
        surveyor: Option<Surveyor>,
        globs: Globs,
        trusts_locations: bool,
    ) -> Self {
        let mut walker = Self {
            source,
            declared,
            scope: Scope::default(),
            gravest: Gravest::default(),
            held: 0,
            outermost: None,
            has_nearer_command: false,
            reads: Reads::None,
            needs: Needs::default(),
            surveyor,
            trail: Trail::default(),
            preconditions: Vec::new(),
            globs,
            fuel: (1 << 19) + 12 * source.len(),
            wrappers: 0,
            is_contained: false,
            unrolled: 1,
            script_word: None,
            has_arrays: false,
            has_functions: false,
            constants: Vec::new(),
            trusts_locations,
            spoils_location: false,
            unknown_variable: None,
            unknown_export: None,
            runs_configurable: false,
            spelled: Vec::new(),
        };
        walker.script(source);
        if let Some(objection) = walker.unknown_export.take().filter(|_| walker.runs_configurable) {
            walker.note(objection);
        }
        if walker.fuel == 0 {
            walker.give_up(source, None, "the command expands to too much to follow");
        }
        walker
    }

    fn finish(self) -> Walked {
        let is_mixed = self.has_nearer_command && self.gravest.effect() == Effect::OUTSIDE;
        let finding = match (self.gravest.finding, self.reads) {
            (Some(finding), _) | (None, Reads::One(finding)) => finding,
            (None, Reads::None) => Finding::new(Effect::Read, None, "it runs no program"),
            (None, Reads::Several) => Finding::new(Effect::Read, None, "every part only reads"),
        };
        let (needs, has_opaque_part) = (self.needs, self.gravest.has_opaque);
        Walked {
            judgement: Judgement { is_mixed, needs, has_opaque_part, ..finding.into() },
            preconditions: self.preconditions,
            doubts_globs: self.globs == Globs::Doubted,
        }
    }

    fn script(&mut self, text: &str) {
        if text.contains('\0') || unknown::find(text).is_some() {
            return self.give_up(text, None, "the command holds a character that is not text");
        }
        match syntax::parse(text) {
            Ok(list) => drop(self.list(&list)),
            Err(error) => self.give_up(text, error.span, error.reason),
        }
    }

    /// Walks a script that is the value of a word.
    fn inner_script(&mut self, script: &Arg<'_>) {
        let Some(text) = script.known() else {
            return self.doubt(script.span, "the script to run is not known in advance");
        };
        let outer = self.script_word;
        self.script_word = outer.or(Some(script.span));
        // Scripts in scripts would add up on one stack, so the deeper ones get their own.
        let walked = match self.spend(256 + 8 * text.len() + syntax::effort(text) / 8) {
            true if self.wrappers > 3 => stack::on_large_stack(|| self.script(text)),
            true => stack::with_room(text, || self.script(text)),
            false => Some(()),
        };
        if walked.is_none() {
            self.doubt(script.span, stack::FAILED);
        }
        self.script_word = outer;
    }

    /// Returns what the list prints.
    fn list(&mut self, list: &List<'_>) -> Stream {
        self.fed_list(list, Stream::Unfed)
    }

    /// Only the first command is told the input, since it may leave any part of it to the others.
    fn fed_list(&mut self, list: &List<'_>, mut input: Stream) -> Stream {
        let printed = list.iter().map(|chain| {
            if chain.background {
                self.subshell(|walker| walker.chain(chain, Stream::Unfed))
            } else {
                self.chain(chain, mem::take(&mut input))
            }
        });
        printed.reduce(Stream::or).unwrap_or_default()
    }

    fn chain(&mut self, chain: &Chain<'_>, input: Stream) -> Stream {
        let mut printed = self.pipeline(&chain.first, input);
        // In `a && b && c`, `c` runs only after `b`, so it can count on what `b` assigned.
        let both_and = |a: &(Connector, _), b: &(Connector, _)| [a.0, b.0] == [Connector::And; 2];
        for run in chain.rest.chunk_by(both_and) {
            self.maybe(|walker| {
                for (_, pipeline) in run {
                    let more = walker.pipeline(pipeline, Stream::Unfed);
                    printed = mem::take(&mut printed).or(more);
                }
            });
        }
        printed
    }

    fn pipeline(&mut self, pipeline: &Pipeline<'_>, input: Stream) -> Stream {
        if let [only] = &pipeline.commands[..] {
            return self.command(only, input);
        }
        let (steps, mut last_moves) = (self.trail.len(), false);
        let printed = pipeline.commands.iter().fold(input, |input, command| {
            self.subshell(|walker| {
                let printed = walker.command(command, input);
                last_moves = walker.trail.len() > steps;
                printed
            })
        });
        // A shell may run the end of a pipeline itself.
        if last_moves {
            self.trail.lose();
        }
        printed
    }

    fn command(&mut self, command: &Command<'_>, input: Stream) -> Stream {
        if !self.spend(8) {
            return Stream::Unknown;
        }
        let (kind, redirects) = (&command.kind, &command.redirects[..]);
        if redirects.is_empty() || matches!(kind, CommandKind::Simple { .. }) {
            return self.dispatch(kind, redirects, input);
        }
        let input = self.redirects(redirects, input);
        // A redirect that fails skips the command.
        self.maybe(|walker| walker.dispatch(kind, &[], input));
        Stream::Unknown
    }

    /// A simple command expands its words before its `redirects`, so it sees to them itself.
    fn dispatch(&mut self, kind: &CommandKind, redirects: &[Redirect], input: Stream) -> Stream {
        match kind {
            CommandKind::Simple { assignments, words } => {
                let is_outermost = self.outermost.is_none();
                self.outermost.get_or_insert(Effect::Read);
                let printed = self.simple(assignments, words, redirects, input);
                if let Some(effect) = self.outermost.take_if(|_| is_outermost) {
                    self.has_nearer_command |= Effect::Read < effect && effect < Effect::OUTSIDE;
                }
                return printed;
            }
            CommandKind::Subshell(body) => return self.subshell(|walker| walker.list(body)),
            CommandKind::Group(body) => return self.list(body),
            CommandKind::If { branches, otherwise } => {
                for (condition, body) in branches {
                    self.maybe(|walker| [condition, body].map(|list| walker.list(list)));
                }
                self.maybe(|walker| walker.list(otherwise));
            }
            CommandKind::For { variable, words, body } => {
                self.for_loop(*variable, words.as_deref(), body)
            }
            CommandKind::ArithmeticFor { start, each_turn, body } => self.maybe(|walker| {
                if let Some(it) = start {
                    walker.sure_arithmetic(it);
                }
                walker.repeat(|walker| {
                    for it in each_turn {
                        walker.arithmetic(it);
                    }
                    walker.list(body);
                });
            }),
            CommandKind::While { condition, body, .. } => self.repeat(|walker| {
                walker.fed_list(condition, input.in_lines());
                walker.list(body);
            }),
            CommandKind::Case { subject, arms } => {
                self.expand_text(subject);
                for (patterns, body) in arms {
                    self.maybe(|walker| {
                        for it in patterns {
                            drop(walker.expand_text(it));
                        }
                        walker.list(body);
                    });
                }
            }
            CommandKind::Test { texts, numbers } => {
                for text in texts {
                    self.test_operand(text);
                }
                for number in numbers {
                    self.arithmetic(number);
                }
            }
            CommandKind::Arithmetic(expression) => self.arithmetic(expression),
            CommandKind::Function { name, body } => self.define(*name, body),
        }
        Stream::Unknown
    }

    fn test_operand(&mut self, word: &Word<'_>) {
        let operand = self.expand_text(word);
        self.mention(&operand, false);
    }

    /// Whether `text` stands anywhere in the command, however it is quoted.
    fn spells(&mut self, text: &str) -> bool {
        if let Some((_, answer)) = self.spelled.iter().find(|(it, _)| it == text) {
            return *answer;
        }
        let answer = self.source.replace(['\'', '"', '\\'], "").contains(text);
        self.spelled.push((text.to_owned(), answer));
        answer
    }

    /// Pays for work, and says whether there was enough left.
    fn spend(&mut self, work: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(work);
        self.fuel > 0
    }

    fn note(&mut self, mut finding: Finding) {
        finding.span = self.script_word.or(finding.span);
        if self.is_contained && finding.effect > Effect::Read {
            let reason = format!("in a container, {}", finding.reason);
            finding = Finding::new(Effect::OUTSIDE, finding.span, reason);
        }
        self.needs.network |= finding.effect == Effect::DOWNLOAD;
        self.outermost = self.outermost.map(|so_far| so_far.max(finding.effect));
        if finding.effect > Effect::Read {
            self.held += 1;
            self.gravest.note(finding);
        } else {
            self.reads = match self.reads {
                Reads::None => Reads::One(finding),
                _ => Reads::Several,
            };
        }
    }

    fn doubt(&mut self, span: Span, reason: impl Into<String>) {
        self.note(Finding::opaque(span, reason));
    }

    fn give_up(&mut self, text: &str, span: Option<Span>, reason: &str) {
        self.note(Finding::opaque(span, reason));
        if let Some(surveyor) = &mut self.surveyor {
            surveyor.guess(text);
        }
    }

    fn mention(&mut self, word: &Arg<'_>, may_change: bool) {
        if let Some(surveyor) = &mut self.surveyor {
            surveyor.mention(word, may_change);
        }
    }
}
