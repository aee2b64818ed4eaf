//! A simple command: its assignments, its program, and whatever that program runs in turn.

use std::mem;

use super::{Reads, Walker, redirect};
use crate::arg::Arg;
use crate::judgement::{Effect, Finding, Shown};
use crate::programs::{Call, Inner, Stream};
use crate::syntax::{Assignment, Redirect, Word};

/// How many programs may run one another, as in `time env xargs sh -c …`.
const MAX_WRAPPERS: usize = 8;

impl Walker<'_> {
    pub(super) fn simple(
        &mut self,
        assignments: &[Assignment<'_>],
        words: &[Word<'_>],
        redirects: &[Redirect<'_>],
        input: Stream,
    ) -> Stream {
        let args = self.expand_command(words);
        let Some(program) = args.first() else {
            for assignment in assignments {
                self.assignment(assignment);
            }
            self.redirects(redirects, input);
            return Stream::Unknown;
        };

        let mut input = self.redirects(redirects, input);
        for assignment in assignments {
            let (name, value) = (assignment.name, self.assigned_value(assignment));
            if name.text == "IFS" && program.is("read") {
                // `read` then splits at places that we do not follow.
                input = if value.is_empty() {
                    input
                } else {
                    Stream::Unknown
                };
            } else {
                self.check_exported(name, &value);
                // Later assignments see it, and so does the shell after some builtins.
                self.scope.maybe_set(name.text, &value);
            }
        }

        if program
            .known()
            .is_some_and(|it| self.scope.has_function(it))
        {
            self.call_function(&args);
            return Stream::Unknown;
        }
        let printed = match redirects.is_empty() {
            true => self.run(&args, input),
            // A redirect that fails skips the command, so a builtin may not get to assign.
            false => self.maybe(|walker| walker.run(&args, input)),
        };
        match redirects.iter().all(redirect::leaves_output_alone) {
            true => printed,
            false => Stream::Unknown,
        }
    }

    /// The body was judged where the function was defined.
    fn call_function(&mut self, words: &[Arg<'_>]) {
        self.scope.forget();
        for word in &words[1..] {
            self.mention(word, self.held > 0);
        }
    }

    /// Judges a program with its arguments, and returns what it prints.
    pub(super) fn run(&mut self, words: &[Arg<'_>], input: Stream) -> Stream {
        let Some(call) = Call::read(words) else {
            return Stream::Unknown;
        };
        let mut ruling = call.ruling(&input);
        if let Some(word) = call.tolerated
            && let Some(flag) = call
                .flags_that_hold()
                .find(|it| self.spells(&format!("--{it}")))
        {
            let reason = format!(
                "`{}` is not known in advance, and may be `--{flag}`",
                Shown(&word.text)
            );
            ruling.gravest.note(Finding::opaque(word.span, reason));
        }
        if let Some(declared) = self.declared.finding(words) {
            if declared.effect == Effect::Read {
                ruling.runs.clear();
                ruling.gravest.0 = None;
            }
            // What the user said outranks a built-in finding of the same weight.
            self.note(declared);
        } else if ruling.gravest.0.is_none() && ruling.runs.is_empty() {
            self.note_read(&call);
        }
        self.needs |= ruling.needs;

        if let Some(surveyor) = &mut self.surveyor {
            call.survey(&ruling, &input, surveyor);
        }
        if let Some(mut finding) = ruling.gravest.0 {
            if finding.effect == Effect::Opaque && self.gravest.0.is_none() {
                finding.declaration = call.declaration(finding.span);
            }
            self.note(finding);
        }
        if let Some(builtin) = call.builtin() {
            self.builtin(builtin, &call, &input);
        }
        match &ruling.runs[..] {
            [] => call.prints(&input),
            runs => {
                runs.iter().for_each(|it| self.run_inner(&call, it, &input));
                Stream::Unknown
            }
        }
    }

    fn note_read(&mut self, call: &Call<'_>) {
        // Only a lone read is ever named, so spare the others the formatting.
        let reason = match self.reads {
            Reads::None => format!("`{}` only reads", Shown(&call.name())),
            _ => String::new(),
        };
        self.note(Finding::new(Effect::Read, call.name_span(), reason));
    }

    fn run_inner(&mut self, outer: &Call<'_>, inner: &Inner<'_>, input: &Stream) {
        if self.wrappers == MAX_WRAPPERS {
            let reason = format!("programs run one another more than {MAX_WRAPPERS} deep");
            return self.doubt(outer.name_span(), reason);
        }
        self.wrappers += 1;
        match inner {
            Inner::Builtin(words) => drop(self.run(words, input.clone())),
            Inner::Eval(script) => self.maybe(|walker| walker.inner_script(script)),
            Inner::Program { environment, words } => self.in_child(outer, |walker| {
                environment.iter().for_each(|it| walker.export_word(it));
                walker.run(words, input.clone());
            }),
            Inner::Generated(words) => self.in_child(outer, |walker| {
                if walker.spend(words.iter().map(|word| word.text.len() + 1).sum()) {
                    walker.run(words, Stream::Unfed);
                }
            }),
            Inner::Shell { script, arguments } => self.in_child(outer, |walker| {
                let held = walker.held;
                walker.set_arguments(arguments);
                walker.inner_script(script);
                for argument in *arguments {
                    walker.mention(argument, walker.held > held);
                }
            }),
        }
        self.wrappers -= 1;
    }

    /// Walks what another process does, which shares none of the shell's variables or functions.
    fn in_child(&mut self, parent: &Call<'_>, walk: impl FnOnce(&mut Self)) {
        let outer = mem::take(&mut self.scope);
        self.subshell(|walker| {
            if let Some(surveyor) = &mut walker.surveyor {
                parent.enter_folder(surveyor);
            }
            walk(walker);
        });
        self.scope = outer;
    }
}
