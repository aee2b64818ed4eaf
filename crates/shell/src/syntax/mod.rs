//! Bash text as a small tree.
//!
//! The tree holds only what is fully understood; anything else is a [`SyntaxError`]. No other
//! module sees the parser behind it. Parsing and walking recurse, so do both inside
//! [`crate::stack::with_room`].

// The tree describes a command in full, also where a verdict needs less.
#![allow(dead_code)]

mod braces;
mod coverage;
mod escapes;
mod heredoc;
mod lower;
mod mask;
mod parameter;
mod scan;
mod substitutions;

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use mask::effort;

/// Parses a whole command line or script.
pub(crate) fn parse(source: &str) -> Result<List<'_>, SyntaxError> {
    lower::script(source, Span::new(0, source.len()), 0)
}

/// Chains separated by `;`, `&` or a newline.
pub(crate) type List<'a> = Vec<Chain<'a>>;

/// Pipelines joined by `&&` and `||`, which bind equally and from the left.
#[derive(Clone, Debug)]
pub(crate) struct Chain<'a> {
    pub first: Pipeline<'a>,
    pub rest: Vec<(Connector, Pipeline<'a>)>,
    /// It ends in `&`.
    pub background: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Connector {
    And,
    Or,
}

/// One or more commands joined by `|` or `|&`.
#[derive(Clone, Debug)]
pub(crate) struct Pipeline<'a> {
    /// Where its text starts.
    pub start: usize,
    /// It starts with `!`.
    pub negated: bool,
    pub commands: Vec<Command<'a>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Command<'a> {
    pub kind: CommandKind<'a>,
    /// In the order written. `|&` adds a `2>&1` at the end, as bash does.
    pub redirects: Vec<Redirect<'a>>,
}

#[derive(Clone, Debug)]
pub(crate) enum CommandKind<'a> {
    /// `a=1 program operand`. Either list may be empty.
    Simple { assignments: Vec<Assignment<'a>>, words: Vec<Word<'a>> },
    /// `( … )`
    Subshell(List<'a>),
    /// `{ …; }`, and what follows the keyword `time`.
    Group(List<'a>),
    /// `if` and each `elif` as a condition and its body, then the `else`.
    If { branches: Vec<(List<'a>, List<'a>)>, otherwise: List<'a> },
    /// Without `in` there are no `words`, and the loop runs over `"$@"`.
    For { variable: Name<'a>, words: Option<Vec<Word<'a>>>, body: List<'a> },
    /// `for ((start; condition; step))`, with the last two as `each_turn`.
    ArithmeticFor { start: Option<Word<'a>>, each_turn: Vec<Word<'a>>, body: List<'a> },
    /// `while`, or `until`.
    While { until: bool, condition: List<'a>, body: List<'a> },
    /// Each arm is its patterns and its body.
    Case { subject: Word<'a>, arms: Vec<(Vec<Word<'a>>, List<'a>)> },
    /// `[[ … ]]`, as the operands that bash takes for text and those it takes for arithmetic.
    Test { texts: Vec<Word<'a>>, numbers: Vec<Word<'a>> },
    /// `(( … ))`
    Arithmetic(Word<'a>),
    /// The definition of a function.
    Function { name: Name<'a>, body: List<'a> },
}

/// The name of a variable or a function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Name<'a> {
    pub text: &'a str,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct Assignment<'a> {
    pub name: Name<'a>,
    /// It is written `+=`.
    pub append: bool,
    pub value: AssignedValue<'a>,
}

#[derive(Clone, Debug)]
pub(crate) enum AssignedValue<'a> {
    Scalar(Word<'a>),
    Array(Vec<Word<'a>>),
}

#[derive(Clone, Debug)]
pub(crate) struct Redirect<'a> {
    /// The number before the operator.
    pub descriptor: Option<i32>,
    pub operator: RedirectOperator,
    /// The word after the operator, or a heredoc's body.
    pub target: Word<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RedirectOperator {
    /// `<`
    Read,
    /// `>` or `>|`
    Write,
    /// `>>`
    Append,
    /// `&>`
    WriteBoth,
    /// `&>>`
    AppendBoth,
    /// `<>`
    ReadWrite,
    /// `<&`
    DuplicateInput,
    /// `>&`, which is `&>` when its target is not a descriptor.
    DuplicateOutput,
    /// `<<` or `<<-`. All parts of the body count as quoted, and `<<-` has lost its tabs.
    Heredoc,
    /// `<<<`
    HereString,
}

/// A word before expansion.
#[derive(Clone, Debug)]
pub(crate) struct Word<'a> {
    pub parts: Vec<Part<'a>>,
    pub span: Span,
}

impl Word<'_> {
    /// Its text, unless some part of that is only known when it runs.
    pub fn literal(&self) -> Option<String> {
        let texts = self.parts.iter().map(|part| match part {
            Part::Text { text, .. } => Some(&**text),
            _ => None,
        });
        texts.collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Part<'a> {
    /// Text without its quotes and escapes. Globs and braces are live where it is not quoted;
    /// see [`Word::expand_braces`].
    Text { text: Cow<'a, str>, quoted: bool },
    /// A leading `~`, with the user name after it, if any.
    Tilde(&'a str),
    /// `$name` or `${name}`, also for `$1`, `$@` and the like.
    Variable { name: &'a str, quoted: bool },
    /// Any other `${…}`.
    Parameter { parameter: Box<Parameter<'a>>, quoted: bool },
    /// `$(…)` or backticks.
    Substitution { body: List<'a>, quoted: bool },
    /// `<(…)` or `>(…)`
    Process(List<'a>),
    /// `$((…))`
    Arithmetic(Word<'a>),
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter<'a> {
    pub name: Name<'a>,
    pub subscript: Option<Subscript<'a>>,
    pub operation: Operation<'a>,
}

#[derive(Clone, Debug)]
pub(crate) enum Subscript<'a> {
    /// `[@]` or `[*]`
    All,
    /// Arithmetic that picks one element.
    Index(Word<'a>),
}

#[derive(Clone, Debug)]
pub(crate) enum Operation<'a> {
    /// `${a[1]}`
    Value,
    /// `${#a}`
    Length,
    /// `${a:offset:length}`, as the arithmetic after the first colon.
    Slice(Word<'a>),
    /// An operator such as `:-`, `%%` or `//`, and all that follows it.
    Operator(&'a str, Word<'a>),
}

/// A byte range of the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

/// Text that is not bash, or is bash that the tree cannot hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SyntaxError {
    /// A clause for a person, such as "a quote is not closed".
    pub reason: &'static str,
    pub span: Option<Span>,
}

impl SyntaxError {
    fn at(span: Span, reason: &'static str) -> Self {
        let span = Some(span);
        Self { reason, span }
    }

    /// The parser's account of the text and our own reading of it differ.
    fn ambiguous(span: Span) -> Self {
        Self::at(span, "the command uses syntax that is not understood")
    }
}

/// Whether `text` can name a variable.
pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

/// The length of the variable name that `text` starts with.
pub(crate) fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    text.bytes().take_while(in_name).count()
}
