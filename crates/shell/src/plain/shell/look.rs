//! Commands that only look, such as the `ls` that ends a chain. They are passed over.

use super::words::{check_portable, has_wildcard};
use super::{Shell, builtins};
use crate::plain::Result;
use crate::plain::outcome::{Status, Stream};
use crate::syntax::{Part, Word};
use crate::{Declared, Verdict, judge};

const COST_OF_JUDGING: usize = 2048;
const COST_OF_JUDGING_A_BYTE: usize = 16;

impl<'s> Shell<'s, '_> {
    /// Whether the command changes neither a file nor the shell.
    pub(super) fn is_look(&mut self, name: &str, words: &[Word<'s>]) -> Result<bool> {
        // A pattern without a match ends zsh when it is given to a builtin.
        if builtins::is_builtin(name) && (name != "echo" || words.iter().any(has_wildcard)) {
            return Ok(false);
        }
        if !words.iter().all(|word| self.is_inert(word)) {
            return Ok(false);
        }
        // A variable may be exported already, and so steer the program.
        let mut command = String::new();
        for (name, value) in self.scope.variables() {
            command += &format!("{name}={}\n", shell_words::quote(&String::from_utf8_lossy(value)));
        }
        command += &words.iter().map(|word| self.spelling(word)).collect::<Vec<_>>().join(" ");
        self.tree.spend(COST_OF_JUDGING + command.len() * COST_OF_JUDGING_A_BYTE)?;
        Ok(judge(&command, &Declared::default()).verdict == Verdict::Read)
    }

    pub(super) fn pass_over(&mut self, name: &str) -> Status {
        self.channels.input = Stream::Unknown;
        self.print(Stream::Unknown);
        self.complain();
        if name == "echo" { Status::Success } else { Status::Unknown }
    }

    /// Whether expanding `word` can neither set a variable nor end the shell.
    fn is_inert(&self, word: &Word) -> bool {
        let is_safe = |name: &str| !self.scope.options.nounset || self.scope.get(name).is_ok();
        let is_inert = |part: &Part| match part {
            Part::Text { .. } | Part::Tilde("") | Part::Substitution { .. } => true,
            Part::Variable { name, .. } => *name == "?" || is_safe(name),
            Part::Parameter { parameter, .. } => {
                is_safe(parameter.name.text) && super::parameters::only_trims(parameter)
            }
            Part::Tilde(_) | Part::Process(_) | Part::Arithmetic(_) => false,
        };
        check_portable(word, self.spelling(word)).is_ok() && word.parts.iter().all(is_inert)
    }
}
