//! Simple commands: assignments, builtins, programs and looks.

use super::redirect::Sink;
use super::{Flow, Shell, builtins};
use crate::plain::operand::Arg;
use crate::plain::outcome::{Status, Stream};
use crate::plain::programs::{self, Call, Program};
use crate::plain::{Doubt, Result};
use crate::syntax::{AssignedValue, Assignment, Part, Redirect, Word};

impl<'s> Shell<'s, '_> {
    pub(super) fn simple(
        &mut self,
        assignments: &[Assignment<'s>],
        words: &[Word<'s>],
        redirects: &[Redirect<'s>],
    ) -> Flow {
        let (first, rest) = match (assignments, words, redirects) {
            ([], [first, rest @ ..], _) => (first, rest),
            ([], [], _) => return self.redirected(redirects, Self::nothing),
            (_, [], []) => return Ok(self.assign(assignments)?),
            _ => return Err(Doubt::new("it sets a variable for one command").into()),
        };
        let spelling = self.spelling(first);
        let unfollowed = || Doubt::about(spelling, "is not a plain file command");
        let name = program_name(first).ok_or_else(unfollowed)?;
        if let Some(builtin) = builtins::named(name) {
            let args = self.expand_all(rest)?.matched()?;
            let args = programs::in_order(&args)?;
            return self.redirected(redirects, |shell| builtin(shell, args));
        }
        let program = programs::named(name);
        let is_optional = matches!(name, "cat" | "echo" | "find") && !self.is_heard(redirects);
        if (program.is_none() || is_optional) && self.is_look(name, words)? {
            return self.redirected(redirects, |shell| Ok(shell.pass_over(name)));
        }
        let program = program.ok_or_else(unfollowed)?;
        let expansion = self.expand_all(rest)?;
        if builtins::is_builtin(name) {
            let args = expansion.matched()?;
            return self.redirected(redirects, |shell| Ok(shell.call(program, &args)?));
        }
        programs::check_length(&expansion.args)?;
        if expansion.unmatched.is_none() {
            return self.redirected(redirects, |shell| Ok(shell.call(program, &expansion.args)?));
        }
        // Bash passes the pattern on, and zsh fails without starting the program.
        self.frozen(Some("a pattern matches nothing, which shells treat differently"), |shell| {
            shell.redirected(redirects, |shell| {
                let status = shell.perhaps(|shell| Ok(shell.call(program, &expansion.args)?))?;
                shell.complain();
                Ok(status.either(Status::Failure))
            })
        })
    }

    /// Whether the script is ready for a failure: it has a fallback, or hides the errors.
    pub(super) fn may_fail(&self) -> bool {
        self.scope.has_fallback || self.channels.errors == Sink::Null
    }

    fn call(&mut self, program: Program, args: &[Arg]) -> Result<Status> {
        let mut call = Call {
            may_fail: self.may_fail(),
            tree: &mut self.tree,
            input: &mut self.channels.input,
            output: Stream::default(),
            status: Status::Success,
            has_complained: false,
        };
        program(&mut call, args)?;
        let Call { output, status, has_complained, .. } = call;
        if self.scope.is_unsure() {
            self.channels.input = Stream::Unknown;
        }
        if has_complained {
            self.complain();
        }
        self.print(output);
        Ok(status)
    }

    /// For redirects without a command zsh runs `cat`, which matters only if there is input.
    fn nothing(&mut self) -> Flow {
        if self.channels.is_fed {
            Err(Doubt::new("a redirect has input and no command").into())
        } else {
            Ok(Status::Success)
        }
    }

    fn assign(&mut self, assignments: &[Assignment<'s>]) -> Result<Status> {
        for Assignment { name, append, value } in assignments {
            let (AssignedValue::Scalar(word), false) = (value, append) else {
                return Err(Doubt::about(name.text, "is set in a way that is not followed"));
            };
            let value = self.expand_text(word)?;
            self.scope.set(name.text, value)?;
        }
        Ok(Status::Success)
    }
}

/// The name that a word spells out. `/bin/rm` is `rm`.
pub(super) fn program_name<'w>(word: &'w Word) -> Option<&'w str> {
    const IN_BIN: [&str; 8] = ["cat", "chmod", "cp", "ln", "mkdir", "mv", "rm", "rmdir"];
    let [Part::Text { text, .. }] = &word.parts[..] else {
        return None;
    };
    Some(text.strip_prefix("/bin/").filter(|name| IN_BIN.contains(name)).unwrap_or(text))
}
