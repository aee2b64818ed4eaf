//! A simple command: its assignments, its program, and whatever that program runs in turn.

use std::mem;

use super::{Reads, Walker, redirect};
use crate::arg::Arg;
use crate::judgement::{Effect, Finding, Shown};
use crate::programs::{Call, Inner, Ruling, Stream};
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
        if redirects.is_empty() {
            return self.start(assignments, &args, input);
        }
        self.check_lasting_input(&args, redirects);
        // Assignments that stand alone come before the redirects, and may show in their targets.
        let (alone, passed) =
            assignments.split_at(if args.is_empty() { assignments.len() } else { 0 });
        self.maybe(|walker| walker.start(alone, &[], Stream::Unfed));
        let input = self.redirects(redirects, input);
        // A redirect that fails skips the command, so a builtin may not get to assign.
        let printed = self.maybe(|walker| walker.start(passed, &args, input));
        match redirects.iter().all(redirect::leaves_output_alone) {
            true if redirects.iter().any(redirect::may_fail) => printed.in_lines(),
            true => printed,
            false => Stream::Unknown,
        }
    }

    /// After `exec < file`, a loop no longer reads what was piped into it.
    fn check_lasting_input(&mut self, args: &[Arg<'_>], redirects: &[Redirect<'_>]) {
        if let Some(exec) = args.iter().rfind(|it| !it.is("--")).filter(|it| it.is("exec"))
            && (args[0].is("exec") || args[0].is("command"))
            && redirects.iter().any(redirect::replaces_input)
        {
            self.doubt(exec.span, "`exec` changes what later commands read");
        }
    }

    fn start(&mut self, assignments: &[Assignment], words: &[Arg], mut input: Stream) -> Stream {
        let Some(program) = words.first() else {
            for it in assignments {
                self.assignment(it);
            }
            return Stream::Unknown;
        };
        let outer_variable = self.unknown_variable.clone();
        for assignment in assignments {
            let (name, value) = (assignment.name, self.assigned_value(assignment));
            if name.text != "IFS" || !program.is("read") {
                self.check_passed(name, &value);
                // Later assignments see it, and so does the shell after some builtins.
                self.scope.maybe_set(name.text, &value);
            } else {
                input = input.split_at(&value);
            }
        }
        let printed = if program.known().is_some_and(|it| self.scope.has_function(it)) {
            self.call_function(words)
        } else {
            self.run(words, &input)
        };
        self.unknown_variable = outer_variable;
        printed
    }

    /// The body was judged where the function was defined.
    fn call_function(&mut self, words: &[Arg<'_>]) -> Stream {
        if let Some(objection) = self.unknown_variable.clone() {
            self.note(objection);
        }
        self.scope.forget();
        self.trail.lose();
        for word in &words[1..] {
            self.mention(word, self.held > 0);
        }
        Stream::Unknown
    }

    /// Judges a program with its arguments, and returns what it prints.
    fn run(&mut self, words: &[Arg<'_>], input: &Stream) -> Stream {
        let Some(call) = Call::read(words) else {
            return Stream::Unknown;
        };
        let mut ruling = call.ruling(input);
        match self.declared.finding(words) {
            Some(declared) => self.obey(declared, &mut ruling),
            None => self.complete(&call, &mut ruling),
        }
        self.needs |= ruling.needs;
        self.gravest.has_opaque |= ruling.gravest.has_opaque;
        let effect = ruling.gravest.effect();
        if let Some(finding) = ruling.gravest.finding.take() {
            self.note(finding);
        }
        if effect == Effect::Read {
            self.require_for(&call, mem::take(&mut ruling.tests));
        }
        let held = self.held;
        let inner_outputs = ruling.runs.iter().map(|inner| self.run_inner(&call, inner, input));
        let inner_output = inner_outputs.reduce(Stream::or);
        if let Some(surveyor) = &mut self.surveyor {
            // What `find` is given, it passes on to the command that it runs.
            let passed_on = if self.held > held { Effect::Opaque } else { Effect::Read };
            surveyor.note_command(words);
            call.survey(&ruling, effect.max(passed_on), input, surveyor);
        }
        if let Some(builtin) = call.builtin() {
            self.builtin(builtin, &call, input);
        }
        let printed = match (call.program(), inner_output) {
            (_, Some(inner_output)) => call.passes_on(inner_output),
            (Some("pwd"), _) if words.len() == 1 => Stream::line(&self.value_of("PWD")),
            _ => match call.prints(input) {
                Stream::Unknown => self.vouch_for_listing(&call),
                printed => printed,
            },
        };
        // A program whose glob has vanished turns to the current folder, or to its input.
        let is_told = !matches!(printed, Stream::Unknown);
        if is_told && words.iter().any(Arg::is_many) && self.spells("nullglob") {
            Stream::Unknown
        } else {
            printed
        }
    }

    /// Puts what the user declared in the place of what the rules say.
    fn obey(&mut self, declared: Finding, ruling: &mut Ruling<'_>) {
        let built_in = mem::take(&mut ruling.gravest).finding;
        if declared.effect == Effect::Read {
            ruling.runs.clear();
            ruling.tests.clear();
            ruling.gravest.finding = Some(declared);
        } else {
            ruling.gravest.note(declared);
            if let Some(it) = built_in {
                ruling.gravest.note(it);
            }
        }
    }

    /// Adds to a built-in ruling what only the walk knows.
    fn complete(&mut self, call: &Call<'_>, ruling: &mut Ruling<'_>) {
        let mut flags = call.flags_that_hold();
        if let Some(word) = call.tolerated
            && let Some(flag) = flags.find(|flag| self.spells(&format!("--{flag}")))
        {
            let shown = Shown(&word.text);
            let reason = format!("`{shown}` is not known in advance, and may be `--{flag}`");
            ruling.gravest.note(Finding::opaque(word.span, reason));
        }
        match &mut ruling.gravest.finding {
            Some(finding) if finding.effect == Effect::Opaque && self.gravest.finding.is_none() => {
                finding.declaration = call.declaration(finding.span);
            }
            // Zsh has many variables of its own, such as `NULLCMD`.
            None if call.program() == Some("zsh") && !ruling.runs.is_empty() => {
                self.runs_configurable = true;
                ruling.gravest.finding = self.unknown_variable.clone();
            }
            None if ruling.runs.is_empty() => {
                let is_configurable = call.is_configurable();
                self.runs_configurable |= is_configurable;
                let objection = self.unknown_variable.clone().filter(|_| is_configurable);
                ruling.gravest.finding = objection.or_else(|| Some(self.read_by(call)));
            }
            _ => {}
        }
    }

    fn read_by(&self, call: &Call<'_>) -> Finding {
        // Only a lone read is ever named, so spare the others the formatting.
        let reason = match self.reads {
            Reads::None => format!("`{}` only reads", Shown(&call.name())),
            _ => String::new(),
        };
        Finding::new(Effect::Read, call.name_span(), reason)
    }

    /// Returns what a command that `xargs` or `find` runs prints.
    fn run_inner(&mut self, outer: &Call<'_>, inner: &Inner<'_>, input: &Stream) -> Stream {
        if self.wrappers == MAX_WRAPPERS {
            let reason = format!("programs run one another more than {MAX_WRAPPERS} deep");
            self.doubt(outer.name_span(), reason);
            return Stream::Unknown;
        }
        let mut printed = Stream::Unknown;
        self.wrappers += 1;
        match inner {
            Inner::Builtin(words) => drop(self.run(words, input)),
            Inner::Eval(script) => self.maybe(|walker| walker.inner_script(script)),
            Inner::Program { environment, words } => self.in_child(outer, |walker| {
                environment.iter().for_each(|it| walker.pass_word(it));
                walker.run(words, input);
            }),
            Inner::Contained(words) => self.in_child(outer, |walker| {
                // Its paths are not this machine's.
                let (surveyor, has_opaque) = (walker.surveyor.take(), walker.gravest.has_opaque);
                let was_contained = mem::replace(&mut walker.is_contained, true);
                walker.run(words, input);
                (walker.surveyor, walker.gravest.has_opaque) = (surveyor, has_opaque);
                walker.is_contained = was_contained;
            }),
            Inner::Generated(words) => self.in_child(outer, |walker| {
                if walker.spend(words.iter().map(|word| word.text.len() + 1).sum()) {
                    printed = walker.run(words, &Stream::Unfed);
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
        printed
    }

    /// Walks what another process does, which shares none of the shell's variables or functions.
    fn in_child(&mut self, parent: &Call<'_>, walk: impl FnOnce(&mut Self)) {
        let outer = mem::take(&mut self.scope);
        self.subshell(|walker| {
            if let Some(surveyor) = &mut walker.surveyor {
                parent.enter_folder(surveyor);
            }
            parent.folders_entered().for_each(|folder| walker.trail.enter(folder));
            if parent.roams() {
                walker.trail.lose();
            }
            walk(walker);
        });
        self.scope = outer;
    }
}
