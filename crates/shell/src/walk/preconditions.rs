//! Gathers what the verdict counts on, together with where the shell stands at the time.

use super::Walker;
use crate::arg::{Arg, Spread, unknown};
use crate::judgement::Effect;
use crate::precondition::{Fact, Precondition, Test};
use crate::programs::{Call, Stream};
use crate::syntax::Span;

/// Bounds the looks at the disk.
const MAX_PROVISOS: usize = 64;

/// What to make of a glob that starts with a wildcard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Globs {
    /// It may match a flag. None has been met so far.
    Unmet,
    /// It may match a flag.
    Doubted,
    /// It matches no flag, provided that the disk agrees.
    Trusted,
}

impl Walker<'_> {
    /// Counts on what the rule of `call` asks of the disk.
    pub(super) fn require_for(&mut self, call: &Call<'_>, tests: Vec<Test>) {
        // What `sudo` is given to run is held for a graver reason.
        if tests.is_empty() || self.outermost == Some(Effect::OUTSIDE) {
            return;
        }
        let steps = self.trail.len();
        call.folders_entered().for_each(|folder| self.trail.enter(folder));
        // A program may look around before it obeys such a flag, or obey only the last.
        self.trail.doubt_after(steps);
        for mut test in tests {
            // The site knows only the `PATH` that the command starts with.
            if let Test::Unless(Fact::CorepackPins(program), _) = &mut test {
                program.take_if(|_| self.spells("PATH=") || self.spells("PATH+="));
            }
            let declaration = call.declaration(None);
            self.provide(test, call.name(), call.name_span(), declaration);
        }
        self.trail.return_to(steps);
    }

    pub(super) fn vouch_for_glob(&mut self, arg: &mut Arg<'_>) {
        if arg.spread == Spread::Glob
            && arg.text.starts_with(['*', '?', '['])
            && unknown::find(&arg.text).is_none()
            && self.trusts(&arg.text, arg.span)
        {
            arg.text = format!("{}{}", unknown::NO_DASH, arg.text).into();
        }
    }

    /// What a call prints that may list the current folder. Such names are as good as `*`.
    pub(super) fn vouch_for_listing(&mut self, call: &Call<'_>) -> Stream {
        if call.lists_its_folder() && self.trusts("*", call.name_span()) {
            Stream::Lines(unknown::NAMES.into())
        } else {
            Stream::Unknown
        }
    }

    fn trusts(&mut self, glob: &str, span: Span) -> bool {
        if self.globs != Globs::Trusted {
            self.globs = Globs::Doubted;
        } else if !self.is_contained {
            self.provide(Test::MatchesNoFlag(glob.into()), glob.into(), span, None);
        }
        self.globs == Globs::Trusted && !self.is_contained
    }

    fn provide(&mut self, test: Test, subject: String, span: Span, declaration: Option<String>) {
        let (trail, span) = (self.trail.so_far(), self.script_word.unwrap_or(span));
        let precondition = Precondition { test, trail, subject, span, declaration };
        let is_same =
            |it: &Precondition| it.test == precondition.test && it.trail == precondition.trail;
        if self.is_contained {
            self.note(precondition.unchecked());
        } else if !self.preconditions.iter().any(is_same) {
            if self.preconditions.len() < MAX_PROVISOS {
                self.preconditions.push(precondition)
            } else {
                self.note(precondition.unchecked())
            }
        }
    }
}
