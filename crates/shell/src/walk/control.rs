//! What may not run, may run many times, or runs apart: branches, loops, functions and subshells.

use std::mem;

use super::Walker;
use crate::arg::{Arg, unknown};
use crate::judgement::Shown;
use crate::programs;
use crate::survey::Surveyor;
use crate::syntax::{List, Name, Word};

/// How often the body of nested `for` loops is walked with exact values.
const MAX_UNROLLED: usize = 256;

impl Walker<'_> {
    pub(super) fn for_loop(
        &mut self,
        variable: Name<'_>,
        words: Option<&[Word<'_>]>,
        body: &List<'_>,
    ) {
        let args = match words {
            Some(words) => self.expand_all(words),
            None => vec![Arg::new(unknown::ANY.to_string(), variable.span)],
        };
        let mut values: Vec<_> = args.iter().map(Arg::as_value).collect();
        let outer = self.unrolled;
        if values.is_empty() || outer * values.len() > MAX_UNROLLED {
            let kind = unknown::kind_of_all(&values);
            values = vec![kind.to_string().into()];
        }
        let held = self.held;
        self.unrolled *= values.len();
        self.repeat(|walker| {
            for value in &values {
                walker.maybe(|walker| {
                    walker.assign(variable, value);
                    walker.list(body);
                });
            }
        });
        self.unrolled = outer;
        // The body mentions the values that it is told exactly, and cannot mention the others.
        let body_writes = self.held > held;
        for arg in &args {
            if arg.is_many() || values.len() < args.len() {
                self.mention(arg, body_writes);
            }
        }
    }

    /// Judges a function where it is defined, for any arguments, so that a call adds nothing.
    pub(super) fn define(&mut self, name: Name<'_>, body: &List<'_>) {
        if programs::is_known(name.text) {
            let reason = format!("a function takes the place of `{}`", Shown(name.text));
            self.doubt(name.span, reason);
        }
        self.has_functions = true;
        let for_body = self.scope.for_function();
        let outer = mem::replace(&mut self.scope, for_body);
        self.anywhere(|walker| walker.list(body));
        let after_body = mem::replace(&mut self.scope, outer);
        self.scope.define(name.text, &after_body);
    }

    /// Walks what may not run, or may stop anywhere.
    pub(super) fn maybe<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let steps = self.trail.len();
        self.scope.open_branch();
        let result = walk(self);
        self.trail.doubt_after(steps);
        self.scope.close_branch();
        result
    }

    /// Walks a loop until another turn could show nothing new.
    pub(super) fn repeat(&mut self, mut turn: impl FnMut(&mut Self)) {
        while self.spend(8) {
            let before = self.scope.snapshot();
            self.watch_loop(|walker| walker.maybe(&mut turn));
            if self.scope.snapshot() == before {
                break;
            }
        }
    }

    /// Walks what cannot move the shell. Its assignments count as possible, since a shell may run
    /// the end of a pipeline itself.
    pub(super) fn subshell<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let place = |it: &Surveyor| (it.folder.clone(), it.survey.moves_shell);
        let (before, steps) = (self.surveyor.as_ref().map(place), self.trail.len());
        let result = self.maybe(walk);
        self.trail.return_to(steps);
        if let (Some(surveyor), Some(before)) = (&mut self.surveyor, before) {
            (surveyor.folder, surveyor.survey.moves_shell) = before;
        }
        result
    }

    /// Walks a loop. If that moves the shell, any turn may start in any folder.
    fn watch_loop(&mut self, walk: impl FnOnce(&mut Self)) {
        let steps = self.trail.len();
        walk(self);
        if self.trail.len() > steps {
            self.trail.lose();
            self.preconditions.iter_mut().for_each(|precondition| precondition.trail.lose());
        }
    }

    /// Walks what may run in any folder.
    fn anywhere<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let here = mem::take(&mut self.trail);
        self.trail.lose();
        let result = walk(self);
        self.trail = here;
        result
    }
}
