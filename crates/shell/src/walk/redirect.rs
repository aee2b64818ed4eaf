//! Redirects.

use std::slice;

use super::Walker;
use crate::arg::{Arg, unknown};
use crate::judgement::{Effect, Finding, Shown};
use crate::programs::Stream;
use crate::syntax::{Part, Redirect, RedirectOperator as Operator};

/// Stands for the path of a `<(…)` or `>(…)`. No file has this name, so writing to it is harmless.
pub(super) const PROCESS: &str = "/dev/fd/(process)";

impl Walker<'_> {
    /// Judges a command's redirects, and returns what its standard input is afterwards.
    pub(super) fn redirects(&mut self, redirects: &[Redirect<'_>], mut input: Stream) -> Stream {
        for redirect in redirects {
            let fed = self.redirect(redirect);
            match (redirect.descriptor, fed) {
                (None | Some(0), Some(fed)) => input = fed,
                (Some(0), None) => input = Stream::Unknown,
                _ => {}
            }
        }
        input
    }

    /// Returns what a redirect for input feeds in.
    fn redirect(&mut self, redirect: &Redirect<'_>) -> Option<Stream> {
        let (operator, word) = (redirect.operator, &redirect.target);
        match (operator, &word.parts[..]) {
            (Operator::Heredoc, _) => {
                return Some(Stream::Text(self.expand_text(word).text.into_owned()));
            }
            (Operator::HereString, _) => {
                return Some(Stream::Text(format!("{}\n", self.expand_text(word).text)));
            }
            (Operator::Read, [Part::Process(body)]) => {
                return Some(self.subshell(|walker| walker.list(body)));
            }
            (Operator::Read, [Part::Text { text, .. }]) if text == "/dev/null" => {
                return Some(Stream::Text(String::new()));
            }
            _ => {}
        }
        for target in self.expand_all(slice::from_ref(word)) {
            if self.may_alias_output(redirect, &target) {
                self.doubt(target.span, "an output may be tied to an input file");
            }
            self.open(operator, &target);
        }
        let is_input =
            matches!(operator, Operator::Read | Operator::ReadWrite | Operator::DuplicateInput);
        is_input.then_some(Stream::Unknown)
    }

    /// After `1<file` or `2>&0`, writing to `/dev/stdout` or `/dev/stderr` opens that file anew.
    fn may_alias_output(&mut self, redirect: &Redirect<'_>, target: &Arg<'_>) -> bool {
        let source = target.text.trim_end_matches('-').parse::<u8>();
        match (redirect.operator, source) {
            (Operator::Read | Operator::DuplicateInput, _) => {
                matches!(redirect.descriptor, Some(1 | 2))
            }
            (Operator::DuplicateOutput, Ok(1 | 2)) => false,
            (Operator::DuplicateOutput, Ok(number @ 3..=9)) => self.spells(&format!("{number}<")),
            (Operator::DuplicateOutput, _) => is_descriptor(target) && !target.is("-"),
            _ => false,
        }
    }

    fn open(&mut self, operator: Operator, target: &Arg<'_>) {
        let path = Shown(&target.text);
        if target.text.starts_with("/dev/tcp/") || target.text.starts_with("/dev/udp/") {
            self.needs.network = true;
            let reason = format!("{path} is a connection to another host");
            return self.note(Finding::new(Effect::OUTSIDE, target.span, reason));
        }
        let (symbol, does) = match operator {
            Operator::Read => return self.mention(target, false),
            Operator::DuplicateInput | Operator::Heredoc | Operator::HereString => return,
            Operator::DuplicateOutput if is_descriptor(target) => return,
            _ if is_sink(target) => return,
            Operator::Write => (">", "writes to"),
            Operator::Append => (">>", "appends to"),
            Operator::WriteBoth => ("&>", "writes to"),
            Operator::AppendBoth => ("&>>", "appends to"),
            Operator::DuplicateOutput => (">&", "writes to"),
            Operator::ReadWrite => ("<>", "may create"),
        };
        let is_system = ["/dev/", "/proc/", "/sys/"].map(|it| target.text.starts_with(it));
        let effect = if is_system.contains(&true) && !target.text.starts_with("/dev/shm/") {
            Effect::OUTSIDE
        } else {
            Effect::LOCAL
        };
        let reason = if target.text.chars().all(unknown::is_mark) {
            format!("`{symbol}` {does} a file")
        } else {
            format!("`{symbol}` {does} {path}")
        };
        self.note(Finding::new(effect, target.span, reason));
        self.mention(target, true);
    }
}

pub(super) fn replaces_input(redirect: &Redirect<'_>) -> bool {
    use Operator::{DuplicateInput, HereString, Heredoc, Read, ReadWrite};
    match redirect.descriptor {
        Some(descriptor) => descriptor == 0,
        None => {
            matches!(redirect.operator, Read | ReadWrite | DuplicateInput | Heredoc | HereString)
        }
    }
}

pub(super) fn may_fail(redirect: &Redirect<'_>) -> bool {
    redirect.operator == Operator::Read
}

/// Whether what the command prints is the same with the redirect as without it.
pub(super) fn leaves_output_alone(redirect: &Redirect<'_>) -> bool {
    match (redirect.descriptor, redirect.operator, &redirect.target.parts[..]) {
        (None, Operator::Read | Operator::Heredoc | Operator::HereString, _) => true,
        (Some(2), Operator::Write, [Part::Text { text, .. }]) => text == "/dev/null",
        _ => false,
    }
}

fn is_descriptor(target: &Arg<'_>) -> bool {
    let digits = target.text.strip_suffix('-').unwrap_or(&target.text);
    !target.text.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_sink(target: &Arg<'_>) -> bool {
    matches!(
        target.known(),
        Some(
            "/dev/null"
                | "/dev/stdout"
                | "/dev/stderr"
                | "/dev/tty"
                | "/dev/fd/1"
                | "/dev/fd/2"
                | PROCESS
        )
    )
}
