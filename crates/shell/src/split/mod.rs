//! Cutting a command where it starts to change the outside, so that its first part can run.
//!
//! `&&`, `||` and `;` bind from the left, so what a shell does once it has reached a pipeline is just
//! the text from there on. That text needs only the state which the first part has left in the shell.

mod state;

use std::fmt::Write;
use std::ops::Range;

use crate::syntax::{self, Chain, CommandKind, Connector, Pipeline, RedirectOperator};
use crate::{Declared, Landing, Verdict, judge};
use state::{Preparation, Unsound};

/// Each cut costs a judgement of what is left.
const MAX_CUTS: usize = 100;

/// A command, with each place at which a shell may first reach a change to the outside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    source: String,
    /// They are in order, and there is at least one.
    pub cuts: Vec<Cut>,
}

/// One such place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    start: usize,
    connector: Option<Connector>,
    /// The pipeline that changes the outside, with the variables that it may use.
    pub subject: String,
    rest: Result<(Vec<Preparation>, String), String>,
}

/// A pipeline at the top level.
struct Step<'s> {
    pipeline: &'s Pipeline<'s>,
    connector: Option<Connector>,
    chain: &'s Chain<'s>,
}

impl Split {
    /// The exit code with which a gate lets the shell go on.
    pub const GO_ON: u8 = 3;

    /// A command that does what this one does before its first cut.
    pub fn first_part(&self) -> String {
        format!("{}true", &self.source[..self.cuts[0].start])
    }

    /// The command with a gate at each cut. That runs `program` with the cut's index and its
    /// values, and ends the command unless the exit code is [`Self::GO_ON`].
    pub fn gated(&self, program: &str) -> String {
        // Unlike `exit`, `break` lets a client's own text after the command run.
        let (mut text, mut copied) = ("for dryrun_once in 1; do ".to_owned(), 0);
        for (index, cut) in self.cuts.iter().enumerate() {
            let values: String = cut.carried().map(|name| format!(" \"${name}\"")).collect();
            let (test, connector) = match cut.connector {
                Some(Connector::Or) => (format!("!= {} && break", Self::GO_ON), "||"),
                _ => (format!("= {} || break", Self::GO_ON), "&&"),
            };
            let before = &self.source[copied..cut.start];
            // A command in the background cannot end the others.
            let connector = if cut.connector.is_none() { ";" } else { connector };
            let gate = format!("dryrun_gate=0; {program} {index}{values} || dryrun_gate=$?");
            let _ = write!(text, "{before}{{ {gate}; test $dryrun_gate {test}; }} {connector} ");
            copied = cut.start;
        }
        format!("{text}{}\ndone", &self.source[copied..])
    }
}

impl Cut {
    /// A command that does in a new shell what is left from here, given the gate's `values`. The
    /// error says why there is none.
    pub fn rest(&self, values: &[String]) -> Result<String, String> {
        let (preparations, text) = self.rest.as_ref()?;
        let mut values = values.iter();
        let lines = preparations.iter().map(|preparation| match preparation {
            Preparation::Repeat(text) => format!("{text}; "),
            Preparation::Carry(name) => {
                format!("{name}={}; ", shell_words::quote(values.next().map_or("", |it| it)))
            }
        });
        Ok(lines.chain([text.clone()]).collect())
    }

    /// Whether [`Self::rest`] has one.
    pub fn has_rest(&self) -> bool {
        self.rest.is_ok()
    }

    fn carried(&self) -> impl Iterator<Item = &str> {
        self.rest.iter().flat_map(|it| &it.0).filter_map(|preparation| match preparation {
            Preparation::Carry(name) => Some(&**name),
            Preparation::Repeat(_) => None,
        })
    }
}

pub(crate) fn split(source: &str, declared: &Declared) -> Option<Split> {
    let list = syntax::parse(source).ok()?;
    let command = Steps { source, declared, steps: list.iter().flat_map(steps_of).collect() };
    let (mut cuts, mut from) = (Vec::new(), 0);
    while let Some(outside) = command.first_outside(from) {
        cuts.push(command.cut(outside).filter(|_| cuts.len() < MAX_CUTS)?);
        from = outside + 1;
    }
    (!cuts.is_empty()).then(|| Split { source: source.into(), cuts })
}

fn steps_of<'s>(chain: &'s Chain<'s>) -> impl Iterator<Item = Step<'s>> {
    let rest = chain.rest.iter().map(|(connector, pipeline)| (Some(*connector), pipeline));
    let all = [(None, &chain.first)].into_iter().chain(rest);
    all.map(move |(connector, pipeline)| Step { pipeline, connector, chain })
}

struct Steps<'s> {
    source: &'s str,
    declared: &'s Declared,
    steps: Vec<Step<'s>>,
}

impl Steps<'_> {
    /// The first step from `from` on that changes the outside.
    fn first_outside(&self, from: usize) -> Option<usize> {
        // Blanks keep the offsets.
        let text = self.blanking(0..self.steps.get(from)?.pipeline.start, from);
        let judgement = judge(&text, self.declared);
        let word = judgement.word.filter(|_| judgement.landing == Some(Landing::Outside))?;
        let has_body = |step: &Step| heredocs(step, self.source).any(|it| it.contains(&word.start));
        let last_started = || self.steps.iter().rposition(|it| it.pipeline.start <= word.start);
        self.steps.iter().position(has_body).or_else(last_started).filter(|at| *at >= from)
    }

    fn cut(&self, outside: usize) -> Option<Cut> {
        let mut at = outside;
        let rest = loop {
            let rest = self.text_of(at..self.steps.len());
            // The parser's word on where a step starts is checked.
            let count = syntax::parse(&rest).ok()?.iter().flat_map(steps_of).count();
            if at + count != self.steps.len() {
                return None;
            }
            match state::preparations(self.source, &self.steps[..=at], &rest) {
                Ok(preparations) => break self.check(at, outside).map(|()| (preparations, rest)),
                // Apply can work it out again, if that takes only reads.
                Err(Unsound { step, has_run: true, .. }) if self.only_reads(step..at) => at = step,
                Err(Unsound { why, .. }) => break Err(why),
            }
        };
        let mut subject = self.text_of(outside..outside + 1);
        let assignments = (0..outside).filter(|it| state::sets_any_of(&self.steps[*it], &subject));
        subject +=
            &assignments.map(|it| format!(" {}", self.text_of(it..it + 1))).collect::<String>();
        let Step { pipeline, connector, chain } = self.steps[at];
        Some(match connector.filter(|_| chain.background) {
            None => Cut { start: pipeline.start, connector, subject, rest },
            Some(_) => {
                let rest = Err("it changes the outside in a chain in the background".into());
                Cut { start: chain.first.start, connector: None, subject, rest }
            }
        })
    }

    /// Whether a shell that starts at the step `at` does the same as one that comes there.
    fn check(&self, at: usize, outside: usize) -> Result<(), String> {
        let mut commands = self.steps[outside].pipeline.commands.iter();
        let is_compound = commands.any(|it| !matches!(it.kind, CommandKind::Simple { .. }));
        if is_compound && judge(&self.runnable(outside..outside + 1), self.declared).is_mixed {
            Err(
                "one loop, condition or group in it has both local work and a change to the outside",
            )?
        }
        if at > 0 && self.text_of(at..at + 1).contains("$?") {
            Err("it uses `$?` from its first part")?
        }
        if at > 0 && self.text_of(at..self.steps.len()).contains("$!") {
            Err("it uses `$!`, and a process of the rehearsal is gone at apply")?
        }
        Ok(())
    }

    fn only_reads(&self, steps: Range<usize>) -> bool {
        judge(&self.runnable(steps), self.declared).verdict == Verdict::Read
    }

    /// The text of `steps`, with something to follow a connector at its end.
    fn runnable(&self, steps: Range<usize>) -> String {
        let is_last = steps.end == self.steps.len();
        self.text_of(steps) + if is_last { "" } else { "true" }
    }

    /// The text from the first of `steps` up to the step after them.
    fn text_of(&self, steps: Range<usize>) -> String {
        let start = self.steps[steps.start].pipeline.start;
        let end = self.steps.get(steps.end).map_or(self.source.len(), |it| it.pipeline.start);
        let (mut text, mut copied) = (String::new(), start);
        for body in self.bodies_before(steps.start).filter(|it| (start..end).contains(&it.start)) {
            text += &self.source[copied..body.start];
            copied = body.end;
        }
        text + &self.source[copied..end]
    }

    /// The source with blanks in `range`, and in the heredocs of the steps before `step`.
    fn blanking(&self, range: Range<usize>, step: usize) -> String {
        let mut text = self.source.to_owned();
        for range in self.bodies_before(step).chain([range]) {
            text.replace_range(range.clone(), &" ".repeat(range.len()));
        }
        text
    }

    /// A heredoc's body comes after the rest of its line, and so may come after later steps.
    fn bodies_before(&self, step: usize) -> impl Iterator<Item = Range<usize>> {
        self.steps[..step].iter().flat_map(|it| heredocs(it, self.source))
    }
}

/// The bodies of the heredocs of `step`, each with its closing line.
fn heredocs(step: &Step, source: &str) -> impl Iterator<Item = Range<usize>> {
    let redirects = step.pipeline.commands.iter().flat_map(|it| &it.redirects);
    redirects.filter(|it| it.operator == RedirectOperator::Heredoc).map(|it| {
        let body = it.target.span;
        body.start..source[body.end..].find('\n').map_or(source.len(), |at| body.end + at + 1)
    })
}
