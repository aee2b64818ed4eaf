//! Making a command tell of the failures that its own exit status would hide.
//!
//! `pipefail` cannot do that: it would take `git log | head` for a failure, and change what runs
//! next. So each program is started through a function, which passes its status on as it is.

use crate::syntax::{self, AssignedValue, Command, CommandKind, Connector, List, Part, Span, Word};
use crate::{Declared, Landing, judge};

/// The variable that names the file which gets a line for each failure: the status and the program.
pub const FAILURES_VARIABLE: &str = "DRYRUN_FAILURES";

/// On one line, so that line numbers stay. The first argument of `note` is the least status that is
/// a failure, and 141 is SIGPIPE.
const FUNCTIONS: &str = r#"dryrun_run() { shift; "$@"; }; dryrun_note() { dryrun_run "$@" && return; set -- $? "$1" "$2"; test $1 -lt $2 || test $1 = 141 || echo "$1 $3" >>"$DRYRUN_FAILURES"; return $1; }; dryrun_gate() { test ! -s "$DRYRUN_FAILURES" || exit 1; "$@"; }; "#;

/// These would do something else inside a function, or say nothing by their status.
const UNWRAPPED: &str = ". : [ alias break builtin continue declare emulate eval exec exit export getopts let local \
    nocorrect noglob read readonly return set setopt shift source test trap typeset unset unsetopt";

/// A low status of these is an answer, such as "no match".
const QUESTIONS: &str =
    "grep egrep fgrep rg ag diff cmp which type command hash pgrep lsof ls stat find fd";
const GIT_QUESTIONS: &str = "grep diff check-ignore config rev-parse show-ref merge-base";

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
    /// A failure `is_handled` in a condition, and before `||`.
    fn list(&mut self, list: &List, is_handled: bool) {
        // In a function, `$!` would be the shell's id and not the program's.
        for chain in list.iter().filter(|chain| !chain.background) {
            let pipelines = [&chain.first].into_iter().chain(chain.rest.iter().map(|it| &it.1));
            for (at, pipeline) in pipelines.enumerate() {
                let has_fallback = chain.rest[at..].iter().any(|it| it.0 == Connector::Or);
                let Some((last, others)) = pipeline.commands.split_last() else { continue };
                for command in others {
                    self.command(command, false);
                }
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
                self.program(words, is_handled);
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

    fn program(&mut self, words: &[Word], is_handled: bool) {
        let (Some(first), Some(last)) = (words.first(), words.last()) else { return };
        let texts = Vec::from_iter(words.iter().map(|it| it.literal().unwrap_or_default()));
        let is_in = |names: &str, word: &str| names.split(' ').any(|name| name == word);
        let is_placed = !self.is_nested || self.source.get(first.span.range()) == Some(&texts[0]);
        if !is_placed || is_in(UNWRAPPED, &texts[0]) || self.functions.contains(&texts[0]) {
            return;
        }
        let whole = self.source.get(first.span.start..last.span.end).unwrap_or(&texts[0]);
        let judgement = judge(whole, &Declared::default());
        let may_go_outside =
            judgement.has_opaque_part || judgement.landing == Some(Landing::Outside);
        let is_question = is_in(QUESTIONS, &texts[0])
            || (texts[0] == "git" && texts.get(1).is_some_and(|it| is_in(GIT_QUESTIONS, it)));
        let gate = if may_go_outside { "dryrun_gate " } else { "" };
        let note = match (is_handled, is_question) {
            (true, _) => "",
            (false, true) => "dryrun_note 126 ",
            (false, false) => "dryrun_note 1 ",
        };
        self.edits.push((Span::new(first.span.start, first.span.start), format!("{gate}{note}")));

        if let [shell, flags, script, ..] = &texts[..]
            && is_in("sh bash zsh", shell)
            && flags.starts_with('-')
            && flags.ends_with('c')
            && !(self.is_nested || is_handled || script.is_empty())
            && let Some(script) = reporting_failures(script, &Declared::default())
        {
            self.edits.push((words[2].span, format!("'{}'", script.replace('\'', r"'\''"))));
        }
    }
}
