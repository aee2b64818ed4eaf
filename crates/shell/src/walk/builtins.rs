//! The builtins that change the shell itself. Their flags are checked by their rules.

use super::Walker;
use super::variables::{elements_of, name_at};
use crate::arg::{Arg, unknown};
use crate::judgement::Shown;
use crate::programs::{Builtin, Call, Stream};
use crate::syntax::{Name, is_name};

/// Bounds the cost of an assignment.
const MAX_CONSTANTS: usize = 32;

impl Walker<'_> {
    pub(super) fn builtin(&mut self, builtin: Builtin, call: &Call<'_>, input: &Stream) {
        match builtin {
            Builtin::Cd => self.cd(call),
            Builtin::Declare => self.declare(call),
            Builtin::Let => call.arguments().iter().for_each(|it| self.let_word(it)),
            Builtin::Printf => self.printf(call),
            Builtin::Read => self.read(call, input),
            Builtin::Set => self.set(call),
            Builtin::Test => self.test(call),
            Builtin::Unset => {
                for name in &call.operands {
                    self.assign_named(name, "");
                }
            }
        }
    }

    fn cd(&mut self, call: &Call<'_>) {
        let home = Arg::new(unknown::HOME.to_string(), call.name_span());
        // Without one, it goes back to where it was.
        let target = match call.operands.first() {
            Some(target) => Some(*target).filter(|it| !it.is("-")),
            None => Some(&home).filter(|_| call.program() == Some("cd")),
        };
        // With flags or further words it may do otherwise, as it does with `pushd +1`.
        let is_plain = call.arguments().len() == call.operands.len() && call.operands.len() < 2;
        match target.filter(|it| is_plain && !it.text.starts_with('+')) {
            Some(folder) if call.program() != Some("popd") => self.trail.enter(folder),
            _ => self.trail.lose(),
        }
        if let Some(surveyor) = &mut self.surveyor {
            surveyor.survey.moves_shell = true;
            match target {
                Some(folder) => surveyor.change_folder(folder),
                None => surveyor.go_back(),
            }
        }
    }

    /// `export`, `local`, `declare`, `typeset` and `readonly`.
    fn declare(&mut self, call: &Call<'_>) {
        let program = call.program();
        let exports = program == Some("export") || call.has(&["x"]);
        let only_prints = call.has(&["p", "f", "F"]);
        // Outside a function `local` fails and assigns nothing, as two others do on most flags.
        let is_sure = match program {
            Some("local") => self.scope.in_function(),
            Some("export" | "readonly") => call.options.is_empty(),
            _ => true,
        };
        for word in &call.operands {
            let (text, value) = match word.text.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (&*word.text, None),
            };
            if !is_name(text) || word.is_many() {
                self.not_a_name(word);
                continue;
            }
            if only_prints && value.is_none() {
                continue;
            }
            // For an array, these evaluate a value in parentheses as a list of words.
            let may_be_list = value.is_some_and(|it| it.starts_with(['(', unknown::ANY]));
            if may_be_list && self.has_arrays {
                self.doubt(word.span, "a list that is assigned as text can run a command");
            }
            let name = name_at(text, word);
            let any = unknown::ANY.to_string();
            if exports {
                self.check_exported(name, value.unwrap_or(&any));
            }
            match value {
                Some(value) if is_sure && !only_prints => self.assign(name, value),
                None if exports => {}
                _ => self.assign(name, &any),
            }
            if program == Some("readonly") || call.has(&["r"]) {
                self.make_constant(name);
            }
        }
    }

    /// Later assignments fail, so all that may run after this must still be ahead of the walk.
    fn make_constant(&mut self, name: Name<'_>) {
        let is_ahead = self.scope.is_straight() && !self.has_functions && self.wrappers == 0;
        if is_ahead && self.constants.len() < MAX_CONSTANTS {
            self.constants.push(name.text.to_owned())
        } else {
            self.doubt(name.span, "it is not known where the variable is read-only")
        }
    }

    fn let_word(&mut self, word: &Arg<'_>) {
        if word.is_many() {
            self.doubt(word.span, "arithmetic on file names can run a command")
        } else {
            self.maybe(|walker| walker.evaluate(word))
        }
    }

    /// `printf` assigns with `-v name`, and with `%n`.
    fn printf(&mut self, call: &Call<'_>) {
        let any = unknown::ANY.to_string();
        let arguments = match call.arguments() {
            [flag, name, rest @ ..] if flag.is("-v") => {
                self.assign_named(name, &any);
                rest
            }
            [end, rest @ ..] if end.is("--") => return self.printf_format(rest),
            arguments => arguments,
        };
        if let Some(first) = arguments.first()
            && first.may_be_flag()
            && first.may_match("-v*")
            && (arguments.len() > 1 || first.is_many())
        {
            self.doubt(first.span, "`printf` may be given `-v`, which assigns");
        }
        self.printf_format(arguments);
    }

    fn printf_format(&mut self, arguments: &[Arg<'_>]) {
        let [format, _, ..] = arguments else { return };
        let is_modifier = |c: char| c.is_ascii_digit() || "#-+ .*'hjlLtz".contains(c);
        let mut conversions = format.text.split('%').skip(1);
        if conversions.any(|it| it.trim_start_matches(is_modifier).starts_with('n')) {
            self.doubt(format.span, "`%n` makes `printf` assign");
        }
    }

    /// `read`, `mapfile` and `readarray`.
    fn read(&mut self, call: &Call<'_>, input: &Stream) {
        let reads_a_line = call.program() == Some("read")
            && call.options.iter().all(|option| option.is(&["r", "d"]))
            && call.values(&["d"]).all(|delimiter| delimiter.is(""))
            && !self.scope.splits_oddly();
        let any = unknown::ANY.to_string();
        for (index, name) in call.operands.iter().enumerate() {
            let kind = match (index, call.operands.len()) {
                _ if !reads_a_line => unknown::ANY,
                (0, 2..) => input.in_lines().first_field(' '),
                _ => input.kind(),
            };
            self.assign_named(name, &kind.to_string());
        }
        for name in call.values(&["a"]) {
            self.assign_named(name, &any);
        }
        for implied in ["REPLY", "MAPFILE"] {
            self.scope.maybe_set(implied, &any);
        }
        // An array's other elements are kept apart from its first, and may have changed as well.
        if call.program() != Some("read") || call.has(&["a"]) {
            self.has_arrays = true;
            for name in call.operands.iter().copied().chain(call.values(&["a"])) {
                self.scope.maybe_set(&elements_of(&name.text), &any);
            }
        }
    }

    fn set(&mut self, call: &Call<'_>) {
        const HARMLESS: [&str; 6] =
            ["pipefail", "errexit", "nounset", "xtrace", "verbose", "noglob"];
        let mut words = call.arguments().iter();
        while let Some(word) = words.next() {
            let letters = word.known().and_then(|it| it.strip_prefix(['-', '+']));
            let is_harmless = match letters {
                Some("-") => return self.scope.set("@", &unknown::ANY.to_string()),
                Some(letters) if letters.chars().all(|c| "euxvfEHo".contains(c)) => {
                    let mut named = words.by_ref().take(letters.matches('o').count());
                    named.all(|name| HARMLESS.iter().any(|it| name.is(it)))
                }
                _ => false,
            };
            if !is_harmless {
                let reason = format!("`set {}` can change how bash runs", Shown(&word.text));
                return self.doubt(word.span, reason);
            }
        }
    }

    /// `test -v 'a[$(…)]'` evaluates the subscript.
    fn test(&mut self, call: &Call<'_>) {
        for pair in call.arguments().windows(2) {
            if (pair[0].is("-v") || pair[0].is("-R")) && !pair[1].known().is_some_and(is_name) {
                self.not_a_name(&pair[1]);
            }
        }
        // An unknown word is let through, unless the command spells out such a subscript.
        let is_unknown = |word: &&Arg<'_>| word.text.contains(unknown::ANY);
        let unknowns: Vec<_> = call.arguments().iter().filter(is_unknown).collect();
        let may_test_name = unknowns.len() > 1 || unknowns.iter().any(|it| it.is_many());
        let mut pairs = call.arguments().windows(2);
        let may_be_flag = pairs.any(|pair| is_unknown(&&pair[0]) && pair[1].text.contains('['));
        if (may_test_name || may_be_flag) && (self.spells("[$(") || self.spells("[`")) {
            self.doubt(call.name_span(), "an array subscript can run a command");
        }
    }
}
