//! Programs that run another command.

use super::table::Trait;
use super::{Call, Inner, Ruling, Stream};
use crate::arg::{Arg, Spread, unknown};
use crate::judgement::{Effect, Shown};
use crate::languages;

pub(super) fn plain<'c>(words: &'c [Arg<'c>], ruling: &mut Ruling<'c>) {
    in_environment(&[], words, ruling);
}

/// As in `timeout 5 command`.
pub(super) fn after_one<'c>(operands: &'c [Arg<'c>], ruling: &mut Ruling<'c>) {
    match operands {
        [first, ..] if first.is_many() => {
            ruling.doubt(first, "it is not known where the inner command starts");
        }
        [_, command @ ..] => plain(command, ruling),
        [] => {}
    }
}

/// As in `docker exec NAME command` and `kubectl exec NAME -- command`.
pub(super) fn container<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let command = if call.is(Trait::Ordered) {
        call.trailing_operands().get(1..)
    } else {
        call.words.iter().position(|it| it.is("--")).map(|at| &call.words[at + 1..])
    };
    let is_clear = |command: &&[Arg]| {
        !command.is_empty()
            && call.operands.len() == command.len() + 1
            && std::ptr::eq(call.operands[1], &command[0])
            && !call.operands[0].is_many()
    };
    match command.filter(is_clear).filter(|_| ruling.gravest.effect() == Effect::Read) {
        Some(command) => ruling.runs.push(Inner::Contained(command)),
        None => {
            let reason = format!("`{}` may change something in a container", Shown(&call.name()));
            *ruling = Ruling { needs: ruling.needs, ..Ruling::default() };
            ruling.hold(Effect::OUTSIDE, &call.words[call.last_of_name()], reason);
        }
    }
}

pub(super) fn env<'c>(operands: &'c [Arg<'c>], ruling: &mut Ruling<'c>) {
    let assignments = operands.iter().take_while(|it| it.text.contains('='));
    let (environment, words) = operands.split_at(assignments.count());
    in_environment(environment, words, ruling);
}

fn in_environment<'c>(environment: &'c [Arg<'c>], words: &'c [Arg<'c>], ruling: &mut Ruling<'c>) {
    if !words.is_empty() || environment.iter().any(Arg::is_many) {
        ruling.runs.push(Inner::Program { environment, words });
    }
}

pub(super) fn eval<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let words = call.trailing_operands();
    let Some(first) = words.first() else { return };
    let texts: Vec<_> = words.iter().map(Arg::as_value).collect();
    let script = Arg::new(texts.join(" "), first.span);
    ruling.runs.push(Inner::Eval(script));
}

pub(super) fn shell<'c>(call: &Call<'c>, input: &'c Stream, ruling: &mut Ruling<'c>) {
    let program = &call.words[0];
    match (call.trailing_operands(), input) {
        ([first, ..], _) if first.text.starts_with(['+', '-']) => {
            ruling.doubt(first, "the shell may take this word for an option");
        }
        // It only checks the syntax.
        _ if call.has(&["n"]) => {}
        ([script, arguments @ ..], _) if call.has(&["c"]) => {
            if call.program() != Some("bash") && means_otherwise_in_sh(&script.text) {
                ruling.doubt(script, "the script uses syntax that `sh` reads in another way");
            }
            let script = script.after(0);
            ruling.runs.push(Inner::Shell { script, arguments });
        }
        ([file, ..], _) => {
            let reason = format!("`{}` is a script, which could do anything", Shown(&file.text));
            ruling.doubt(file, reason);
        }
        // A command in the script could read the script's next bytes, and so change its meaning.
        ([], Stream::Text(text)) => {
            let (script, arguments) = (Arg::new(text, program.span), &[]);
            ruling.runs.push(Inner::Shell { script, arguments });
            ruling.doubt(program, runs_its_input(program));
        }
        ([], _) => ruling.doubt(program, runs_its_input(program)),
    }
}

pub(super) fn zsh<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    match call.trailing_operands() {
        [script] if call.has(&["c"]) && !script.text.starts_with(['+', '-']) => {
            if !languages::zsh::is_like_bash(&script.text) {
                ruling.doubt(script, "the script uses syntax that `zsh` may read in another way");
            }
            ruling.runs.push(Inner::Shell { script: script.after(0), arguments: &[] });
        }
        [file, ..] => ruling.doubt(file, "`zsh` runs a script, which could do anything"),
        [] => ruling.doubt(&call.words[0], runs_its_input(&call.words[0])),
    }
}

/// Whether it may hold syntax of bash's that a plain `sh` accepts with another meaning. There,
/// `[[ a > b ]]` writes to `b`, and `ls &> /dev/null rm x` deletes `x`.
fn means_otherwise_in_sh(script: &str) -> bool {
    let bashisms = ["&>", "$'", "$\"", "[[", "((", "+=", "declare", "typeset", "function"];
    let script = script.replace("\\\n", "").replace("$((", "");
    let has_braces = |word: &str| word.contains('{') && (word.contains(',') || word.contains(".."));
    bashisms.iter().any(|it| script.contains(it)) || script.split_whitespace().any(has_braces)
}

pub(super) fn runs_its_input(program: &Arg<'_>) -> String {
    format!("`{}` runs whatever it is sent", Shown(&program.text))
}

pub(super) fn xargs<'c>(call: &Call<'c>, input: &Stream, ruling: &mut Ruling<'c>) {
    let command = call.trailing_operands();
    let Some(program) = command.first() else {
        return;
    };
    let is_newline = |delimiter: &Arg<'_>| delimiter.is("\\n") || delimiter.is("\n");
    let reads_other_items =
        call.has(&["a", "arg-file"]) || !call.values(&["d", "delimiter"]).all(is_newline);
    let item = if reads_other_items { unknown::ANY } else { input.kind() };
    let item = item.to_string();
    let with_items = |mut words: Vec<Arg<'c>>| {
        let (text, span, spread) = (item.clone().into(), call.name_span(), Spread::Split);
        words.push(Arg { text, span, spread });
        words
    };

    let mut replacing = call.options.iter().filter(|it| it.is(&["I", "i", "replace"]));
    let mut words: Vec<_> = command.iter().map(|word| word.after(0)).collect();
    let token = replacing.next_back().map(|it| it.value.as_ref().map_or(Some("{}"), Arg::known));
    match token {
        Some(Some(token)) if !token.is_empty() => {
            // These can cancel `-I`, and then the items go at the end.
            if call.has(&["n", "L", "l", "max-args", "max-lines"]) {
                ruling.runs.push(Inner::Generated(with_items(words.clone())));
            }
            fill_in(&mut words, token, &item);
        }
        Some(_) => return ruling.doubt(program, "it is not known what `xargs` replaces"),
        None => words = with_items(words),
    }
    ruling.runs.push(Inner::Generated(words));
}

/// Puts `item` in the place of each `token`.
pub(super) fn fill_in(words: &mut [Arg<'_>], token: &str, item: &str) {
    for word in words.iter_mut().filter(|word| word.text.contains(token)) {
        word.text = word.text.replace(token, item).into();
    }
}
