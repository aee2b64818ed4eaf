//! Cutting a command where it starts to change the outside, so that its first part can run.
//!
//! `&&`, `||` and `;` bind from the left, so what a shell does once it has reached a pipeline is just
//! the text from there on. That text needs only the state which the first part has left in the shell.

mod state;

use std::fmt::Write;
use std::ops::Range;

use crate::syntax::{self, Chain, CommandKind, Connector, Pipeline, RedirectOperator};
use crate::{Declared, Landing, Verdict, judge};
use state::Preparation;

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
    enclosure: Option<Enclosure>,
    /// The pipeline that changes the outside, with the variables that it may use.
    pub subject: String,
    rest: Rest,
}

/// What is left to do, with what goes ahead of it, or why another shell cannot do that.
type Rest = Result<(Vec<Preparation>, String), String>;

/// A compound command at the very end, whose body is cut like the top level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Enclosure {
    Subshell,
    Group,
    If,
}

/// A pipeline at the top level.
#[derive(Clone, Copy)]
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
        let Cut { start, enclosure, .. } = self.cuts[0];
        format!("{}true\n{}", &self.source[..start], enclosure.map_or("", Enclosure::closer))
    }

    /// The command with a gate at each cut. That runs `program` with the cut's index and its
    /// values, and ends the command unless the exit code is [`Self::GO_ON`].
    pub fn gated(&self, program: &str) -> String {
        // Unlike `exit`, `break` lets a client's own text after the command run.
        let (mut text, mut copied) = ("for dryrun_once in 1; do ".to_owned(), 0);
        for (index, cut) in self.cuts.iter().enumerate() {
            let values: String = cut.carried().map(|name| format!(" \"${{{name}-}}\"")).collect();
            let end = if cut.enclosure == Some(Enclosure::Subshell) { "exit 0" } else { "break" };
            let (test, connector) = match cut.connector {
                Some(Connector::Or) => (format!("!= {} && {end}", Self::GO_ON), "||"),
                _ => (format!("= {} || {end}", Self::GO_ON), "&&"),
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
    /// A command that does in a new shell what is left from here, given the gate's `values`. One
    /// that must not be written down is `None`. The error says why there is no such command.
    pub fn rest(&self, values: &[Option<String>]) -> Result<String, String> {
        let (preparations, text) = self.rest.as_ref()?;
        let mut values = values.iter();
        let lines = preparations.iter().map(|preparation| match preparation {
            Preparation::Repeat(text) => Ok(format!("{text}; ")),
            Preparation::Carry { name, is_exported } => match values.next() {
                Some(Some(value)) => {
                    let export = if *is_exported { "export " } else { "" };
                    Ok(format!("{export}{name}={}; ", shell_words::quote(value)))
                }
                _ => Err(format!("it needs the value of `{name}`, which may be a secret")),
            },
        });
        lines.chain([Ok(text.clone())]).collect()
    }

    /// Whether [`Self::rest`] can have one.
    pub fn has_rest(&self) -> bool {
        self.rest.is_ok()
    }

    fn carried(&self) -> impl Iterator<Item = &str> {
        self.rest.iter().flat_map(|it| &it.0).filter_map(|preparation| match preparation {
            Preparation::Carry { name, .. } => Some(&**name),
            Preparation::Repeat(_) => None,
        })
    }
}

impl Enclosure {
    fn closer(self) -> &'static str {
        match self {
            Self::Subshell => ")",
            Self::Group => "}",
            Self::If => "fi",
        }
    }
}

pub(crate) fn split(source: &str, declared: &Declared) -> Option<Split> {
    let list = syntax::parse(source).ok()?;
    let steps = list.iter().flat_map(steps_of).collect();
    let cuts = Steps { source, declared, steps, first: 0, enclosure: None }.cuts()?;
    (1..=MAX_CUTS).contains(&cuts.len()).then(|| Split { source: source.into(), cuts })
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
    /// The steps before this are outside the enclosure.
    first: usize,
    enclosure: Option<Enclosure>,
}

impl Steps<'_> {
    fn cuts(&self) -> Option<Vec<Cut>> {
        let (mut cuts, mut from) = (Vec::new(), self.first);
        while let Some(outside) = self.first_outside(from).filter(|_| cuts.len() <= MAX_CUTS) {
            match self.inside(outside).and_then(|it| it.cuts()).filter(|it| !it.is_empty()) {
                Some(inner) => cuts.extend(inner),
                None => cuts.push(self.cut(outside)?),
            }
            from = outside + 1;
        }
        Some(cuts)
    }

    /// These steps with the body of the step `at` in its place, if that has work of both sorts, and
    /// nothing is left to do after it.
    fn inside(&self, at: usize) -> Option<Self> {
        let Step { pipeline, chain, .. } = self.steps[at];
        let [command] = &pipeline.commands[..] else { return None };
        let (enclosure, test, body) = match &command.kind {
            CommandKind::Subshell(body) => (Enclosure::Subshell, &[][..], body),
            CommandKind::Group(body) => (Enclosure::Group, &[][..], body),
            CommandKind::If { branches, otherwise }
                if branches.len() == 1 && otherwise.is_empty() =>
            {
                (Enclosure::If, &branches[0].0[..], &branches[0].1)
            }
            _ => return None,
        };
        let source = self.source.trim_end().strip_suffix(enclosure.closer())?;
        let mut steps =
            Vec::from_iter(self.steps[..at].iter().copied().chain(test.iter().flat_map(steps_of)));
        let first = steps.len();
        steps.extend(body.iter().flat_map(steps_of));
        let inner = Self { source, steps, first, enclosure: Some(enclosure), ..*self };
        let test =
            format!("{} true; fi", &source[pipeline.start..inner.steps.get(first)?.pipeline.start]);
        let is_last = at + 1 == self.steps.len() && self.enclosure.is_none() && !chain.background;
        let is_plain = command.redirects.is_empty()
            && judge(&test, self.declared).landing != Some(Landing::Outside);
        (is_last && is_plain && self.is_mixed(at)).then_some(inner)
    }

    fn is_mixed(&self, at: usize) -> bool {
        judge(&self.runnable(at..at + 1), self.declared).is_mixed
    }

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
        let (mut at, mut rest) = (outside, self.rest_from(outside, outside)?);
        // What only reads have worked out, apply can work out again, and so no value is written down.
        let mut earlier = outside;
        while let Some(step) =
            state::last_computed(self.source, &self.steps[..=earlier], &self.text_from(earlier))
            && step >= self.first
            && self.only_reads(step..earlier)
        {
            earlier = step;
            if let better @ Ok(_) = self.rest_from(earlier, outside)? {
                (at, rest) = (earlier, better);
            }
        }
        let mut subject = self.text_of(outside..outside + 1);
        let assignments = (0..outside).filter(|it| state::sets_any_of(&self.steps[*it], &subject));
        subject +=
            &assignments.map(|it| format!(" {}", self.text_of(it..it + 1))).collect::<String>();
        let (Step { pipeline, connector, chain }, enclosure) = (self.steps[at], self.enclosure);
        Some(match connector.filter(|_| chain.background) {
            None => Cut { start: pipeline.start, connector, enclosure, subject, rest },
            Some(_) => {
                let rest = Err("it changes the outside in a chain in the background".into());
                Cut { start: chain.first.start, connector: None, enclosure, subject, rest }
            }
        })
    }

    /// What is left from the step `at` on. `None` if the parser was wrong about where that starts.
    fn rest_from(&self, at: usize, outside: usize) -> Option<Rest> {
        let text = self.text_from(at);
        let count = syntax::parse(&text).ok()?.iter().flat_map(steps_of).count();
        let preparations = || state::preparations(self.source, &self.steps[..=at], &text);
        let preparations = self.check(at, outside).and_then(|()| preparations());
        (at + count == self.steps.len()).then(|| Ok((preparations?, text.trim_end().into())))
    }

    fn text_from(&self, at: usize) -> String {
        self.text_of(at..self.steps.len())
    }

    /// Whether a shell that starts at the step `at` does the same as one that comes there.
    fn check(&self, at: usize, outside: usize) -> Result<(), String> {
        let mut commands = self.steps[outside].pipeline.commands.iter();
        let is_compound = commands.any(|it| !matches!(it.kind, CommandKind::Simple { .. }));
        if is_compound && self.is_mixed(outside) {
            Err(
                "one loop, condition or group in it has both local work and a change to the outside",
            )?
        }
        if at > 0 && self.text_of(at..at + 1).contains("$?") {
            Err("it uses `$?` from its first part")?
        }
        if at > 0 && self.text_from(at).contains("$!") {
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
