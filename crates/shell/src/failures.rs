//! Making a command tell of the failures that its own exit status would hide.
//!
//! `pipefail` cannot do that: it would take `git log | head` for a failure, and change what runs
//! next. So each program is started through a function, which passes its status on as it is.

use crate::syntax::{
    self, AssignedValue, Command, CommandKind, Connector, List, Part, Pipeline, Span, Word,
};
use crate::{Declared, Verdict, judge};

/// The variable that names the file which gets a line for each failure: the status and the program.
pub const FAILURES_VARIABLE: &str = "DRYRUN_FAILURES";

/// On one line, so that line numbers stay. The first argument of `note` is the least status that is
/// a failure. 141 is SIGPIPE, which counts only with a least status of 0.
const FUNCTIONS: &str = concat!(
    r#"dryrun_run() { shift; "$@"; }; "#,
    r#"dryrun_note() { dryrun_run "$@" && return; set -- $? "$1" "$2"; "#,
    r#"test $1 -lt $2 -o \( $1 = 141 -a $2 != 0 \) || echo "$1 $3" >>"$DRYRUN_FAILURES"; return $1; }; "#,
    r#"dryrun_gate() { test ! -s "$DRYRUN_FAILURES" || exit 1; "$@"; }; "#,
);

/// These would do something else inside a function, or say nothing by their status.
const UNWRAPPED: &str = ". : [ alias break builtin continue declare emulate exec exit export getopts let local \
    nocorrect noglob read readonly return set setopt shift source test trap typeset unset unsetopt";

/// A low status of these is an answer, such as "no match".
const QUESTIONS: &str =
    "grep egrep fgrep rg ag diff cmp which type hash ps pgrep lsof ls stat find fd";
const GIT_QUESTIONS: &str = "grep diff check-ignore config rev-parse show-ref merge-base";

/// Whoever silences one of these, or a read, expects that it may have nothing to do.
const TIDYING: &str = "rm rmdir mkdir kill pkill wait branch";

pub(crate) fn reporting_failures(source: &str, _: &Declared) -> Option<String> {
    let mut marker = Marker { source, edits: Vec::new(), functions: Vec::new(), is_nested: false };
    marker.list(&syntax::parse(source).ok()?, false);
    marker.edits.sort_by_key(|(span, _)| *span);
    let (mut text, mut copied) = (FUNCTIONS.to_owned(), 0);
    for (span, new) in &marker.edits {
        text.extend([source.get(copied..span.start)?, new]);
        copied = span.end;
    }
    Some(text + &source[copied..])
}

struct Marker<'s> {
    source: &'s str,
    edits: Vec<(Span, String)>,
    /// The functions that the command defines. Their bodies are marked, and not their calls.
    functions: Vec<String>,
    /// Inside a substitution, where escapes can shift a word from its span.
    is_nested: bool,
}

impl Marker<'_> {
    /// A failure `is_handled` in a condition, and before an `||` that does more than to print.
    fn list(&mut self, list: &List, is_handled: bool) {
        // In a function, `$!` would be the shell's id and not the program's.
        for chain in list.iter().filter(|chain| !chain.background) {
            let pipelines = [&chain.first].into_iter().chain(chain.rest.iter().map(|it| &it.1));
            for (at, pipeline) in pipelines.enumerate() {
                let Some((last, others)) = pipeline.commands.split_last() else { continue };
                let fallback = chain.rest[at..].iter().find(|it| it.0 == Connector::Or);
                let fallback = fallback.map(|it| program_of(&it.1).unwrap_or_default());
                let is_waived = fallback.as_ref().is_some_and(|it| is_in("true :", it));
                for command in others {
                    self.command(command, is_waived);
                }
                let has_fallback =
                    fallback.is_some_and(|it| !is_in("echo printf", &it) || is_silenced(last));
                self.command(last, is_handled || has_fallback || pipeline.negated);
            }
        }
    }

    fn command(&mut self, command: &Command, is_handled: bool) {
        match &command.kind {
            CommandKind::Simple { assignments, words } => {
                let values = assignments.iter().filter_map(|it| match &it.value {
                    AssignedValue::Scalar(value) => Some(value),
                    AssignedValue::Array(_) => None,
                });
                for word in values.chain(words) {
                    self.substitutions(word, is_handled);
                }
                self.program(words, is_handled, is_silenced(command));
            }
            CommandKind::Subshell(body)
            | CommandKind::Group(body)
            | CommandKind::For { body, .. }
            | CommandKind::ArithmeticFor { body, .. } => self.list(body, is_handled),
            CommandKind::If { branches, otherwise } => {
                for (condition, body) in branches {
                    self.list(condition, true);
                    self.list(body, is_handled);
                }
                self.list(otherwise, is_handled);
            }
            CommandKind::While { condition, body, .. } => {
                self.list(condition, true);
                self.list(body, is_handled);
            }
            CommandKind::Case { arms, .. } => {
                for (_, body) in arms {
                    self.list(body, is_handled);
                }
            }
            CommandKind::Function { name, body } => {
                self.functions.push(name.text.into());
                self.list(body, false);
            }
            CommandKind::Test { .. } | CommandKind::Arithmetic(_) => {}
        }
    }

    fn substitutions(&mut self, word: &Word, is_handled: bool) {
        let was_nested = std::mem::replace(&mut self.is_nested, true);
        for part in &word.parts {
            if let Part::Substitution { body, .. } = part {
                self.list(body, is_handled);
            }
        }
        self.is_nested = was_nested;
    }

    fn program(&mut self, words: &[Word], is_handled: bool, is_silenced: bool) {
        let (Some(first), Some(last)) = (words.first(), words.last()) else { return };
        let texts = Vec::from_iter(words.iter().map(|it| it.literal().unwrap_or_default()));
        let is_placed = !self.is_nested || self.source.get(first.span.range()) == Some(&texts[0]);
        if !is_placed || is_in(UNWRAPPED, &texts[0]) || self.functions.contains(&texts[0]) {
            return;
        }
        if texts[0] == "eval" {
            if let [_, script] = words {
                self.script(script, is_handled);
            }
            return;
        }
        // Under `pipefail`, SIGPIPE may have cut the script short.
        let mut least = 1;
        if is_in("sh bash zsh", &texts[0]) {
            let has_script =
                texts.get(1).is_some_and(|it| it.starts_with('-') && it.ends_with('c'));
            let is_marked =
                has_script && words.get(2).is_some_and(|it| self.script(it, is_handled));
            if !is_marked && !is_handled && texts[0] != "sh" && (has_script || words.len() == 1) {
                self.edits.push((Span::new(first.span.end, first.span.end), " -o pipefail".into()));
                least = 0;
            }
        }
        let whole = self.source.get(first.span.start..last.span.end).unwrap_or(&texts[0]);
        let is_read = judge(whole, &Declared::default()).verdict == Verdict::Read;
        let texts = if texts[0] == "rtk" && texts.len() > 1 { &texts[1..] } else { &texts[..] };
        let mut operands = texts[1..].iter().filter(|it| !it.starts_with('-'));
        let (is_git, inner) = (texts[0] == "git", operands.next().map_or("", |it| it));
        let is_question = is_in(QUESTIONS, if texts[0] == "xargs" { inner } else { &texts[0] })
            || (is_git && is_in(GIT_QUESTIONS, inner))
            || (texts[0] == "command" && is_read);
        let is_expected =
            is_silenced && (is_read || is_in(TIDYING, if is_git { inner } else { &texts[0] }));
        let mut prefix = if is_read { "" } else { "dryrun_gate " }.to_owned();
        if !is_handled && !is_expected {
            prefix += &format!("dryrun_note {} ", if is_question { 126 } else { least });
        }
        self.edits.push((Span::new(first.span.start, first.span.start), prefix));
    }

    /// Marks the script that `word` is, and returns whether it could.
    fn script(&mut self, word: &Word, is_handled: bool) -> bool {
        let script = word.literal().filter(|_| !self.is_nested && !is_handled);
        let marked = script.and_then(|it| reporting_failures(&it, &Declared::default()));
        let Some(marked) = marked else { return false };
        self.edits.push((word.span, format!("'{}'", marked.replace('\'', r"'\''"))));
        true
    }
}

fn is_silenced(command: &Command) -> bool {
    let mut errors = command.redirects.iter().filter(|it| it.descriptor == Some(2));
    errors.any(|it| it.target.literal().is_some_and(|it| it == "/dev/null"))
}

/// The first word of `pipeline`, if that starts with a simple command.
fn program_of(pipeline: &Pipeline) -> Option<String> {
    let CommandKind::Simple { words, .. } = &pipeline.commands.first()?.kind else { return None };
    words.first()?.literal()
}

fn is_in(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| name == word)
}
