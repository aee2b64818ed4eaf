//! The expressions of `find`, in its GNU, BSD and `bfs` forms, and the commands of `fd`.

use super::wrappers::fill_in;
use super::{Call, Inner, Ruling};
use crate::arg::{Arg, Spread, unknown};
use crate::judgement::{Effect, Shown};
use crate::word_list;

/// Options, tests and operators that stand alone, and the actions that only print.
const ALONE: &str = "-H -L -P -E -X -d -s -x -O1 -O2 -O3 -a -and -o -or -not -true -false -print \
    -print0 -ls -prune -quit -depth -empty -executable -readable -writable -follow -mount -xdev \
    -nouser -nogroup -noleaf -daystart -ignore_readdir_race -nowarn -warn -hidden -nohidden \
    -unique -exclude -sparse -help --help -version --version";

/// Those that take one value.
const WITH_VALUE: &str = "-name -iname -path -ipath -wholename -iwholename -lname -ilname -regex \
    -iregex -regextype -type -xtype -maxdepth -mindepth -size -perm -user -group -uid -gid -links \
    -inum -samefile -fstype -flags -context -newer -anewer -cnewer -mnewer -Bnewer -mtime -atime \
    -ctime -Btime -mmin -amin -cmin -Bmin -used -since -printf -files0-from -limit";

const RUNS: &str = "-exec -execdir -ok -okdir";
const DELETES: &str = "-delete -rm";
const WRITES: &str = "-fprint -fprint0 -fprintf -fls";

pub(super) fn find<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    // What `find` reports starts with one of its starting points, so never with a dash.
    let reads_starts = call.arguments().iter().any(|it| it.is("-files0-from"));
    let found = if reads_starts { unknown::ANY } else { unknown::NAMES };

    let mut rest = call.arguments();
    while let [word, after @ ..] = rest {
        rest = after;
        let text = word.known().unwrap_or_default();
        if word_list::has(WITH_VALUE, text) || text.starts_with("-newer") {
            if let [value, after @ ..] = rest {
                rest = after;
                check_value(value, after.first(), ruling);
            }
        } else if word_list::has(RUNS, text) {
            rest = exec(rest, found, ruling);
        } else if word_list::has(DELETES, text) {
            ruling.deletes_uncounted = true;
            ruling.hold(Effect::LOCAL, word, format!("`find {text}` deletes files"));
        } else if word_list::has(WRITES, text) {
            ruling.hold(Effect::LOCAL, word, format!("`find {text}` writes a file"));
        } else if word.known().is_none() && may_be_action(word) {
            ruling.doubt(word, unknown_word(word));
        } else if text.starts_with('-') && !word_list::has(ALONE, text) && !is_number(&text[1..]) {
            let reason = format!("`{}` is not known to be a harmless part of `find`", Shown(text));
            ruling.doubt(word, reason);
        }
    }
}

/// A value that is several words spills over into the expression. One that is none lets the test
/// take the next word, which frees the word after that.
fn check_value(value: &Arg<'_>, next: Option<&Arg<'_>>, ruling: &mut Ruling<'_>) {
    let next_takes_words = next
        .is_some_and(|it| word_list::has(WITH_VALUE, &it.text) || word_list::has(RUNS, &it.text));
    let may_shift = value.spread == Spread::Split && next_takes_words;
    if value.is_many() && may_be_action(value) || may_shift {
        ruling.doubt(value, unknown_word(value));
    }
}

fn is_action(word: &str) -> bool {
    let lists = [RUNS, DELETES, WRITES];
    lists.iter().any(|list| word_list::has(list, word))
}

fn may_be_action(word: &Arg<'_>) -> bool {
    // No part of an expression has a dot or a slash, so `*.rs` and `"$dir/src"` cannot be one.
    let after_class = word.text.rsplit(']').next().unwrap_or_default();
    word.may_be_anything()
        || word.may_be_flag() && (word.spread == Spread::Split || !after_class.contains(['.', '/']))
}

/// Takes the command of an `-exec` off `words`, and returns what follows it.
fn exec<'c>(words: &'c [Arg<'c>], found: char, ruling: &mut Ruling<'c>) -> &'c [Arg<'c>] {
    let is_batch_end = |at: usize| words[at].is("+") && at > 0 && words[at - 1].is("{}");
    let end = (0..words.len()).find(|&at| words[at].is(";") || is_batch_end(at));
    let (command, rest) = words.split_at(end.unwrap_or(words.len()));

    // An unknown word may be the `;`, which makes the words after it part of the expression.
    let may_end = |it: &Arg<'_>| it.known().is_none() && it.may_match(";");
    if let Some(at) = command.iter().position(may_end) {
        let acts = |it: &Arg<'_>| match it.known() {
            Some(text) => is_action(text),
            None => may_be_action(it),
        };
        if command[at].may_be_anything() || command[at + 1..].iter().any(acts) {
            ruling.doubt(&command[at], unknown_word(&command[at]));
        }
    }

    let mut command: Vec<_> = command.iter().map(|word| word.after(0)).collect();
    if let Some(last) = command.last_mut().filter(|_| end.is_some_and(is_batch_end)) {
        last.spread = Spread::Split;
    }
    fill_in(&mut command, "{}", &found.to_string());
    ruling.runs.push(Inner::Generated(command));
    rest.get(1..).unwrap_or_default()
}

/// `fd pattern -x command…`.
pub(super) fn fd<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let Some(start) = call.command_start else {
        return;
    };
    let command = &call.words[start..];
    if let Some(end) = command.iter().rev().skip(1).find(|it| it.may_match(";")) {
        return ruling.doubt(end, "it is not known where the command of `fd` ends");
    }
    let mut words: Vec<_> = command.iter().map(|word| word.after(0)).collect();
    words.pop_if(|last| last.is(";"));
    // `fd` puts `./` before a path that it passes on, but not before the parts of one.
    let path = if call.has(&["strip-cwd-prefix"]) {
        unknown::ANY.to_string()
    } else {
        unknown::NAMES.to_string()
    };
    if !words.iter().any(|word| word.text.contains("{}")) {
        words.push(Arg::new("{}", call.name_span()));
    }
    if call.has(&["X", "exec-batch"]) {
        for word in words.iter_mut().filter(|word| word.text.contains('{')) {
            word.spread = Spread::Split;
        }
    }
    for part in ["{/}", "{//}", "{.}", "{/.}"] {
        fill_in(&mut words, part, &unknown::ANY.to_string());
    }
    fill_in(&mut words, "{}", &path);
    ruling.runs.push(Inner::Generated(words));
}

fn unknown_word(word: &Arg<'_>) -> String {
    let word = Shown(&word.text);
    format!("`{word}` is not known in advance, and may be an action of `find`")
}

fn is_number(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}
