//! Programs whose effect depends on several of their arguments together.

use super::{Call, Ruling};
use crate::arg::Arg;
use crate::judgement::{Effect, Shown};
use crate::word_list;

/// Miller's verbs that neither write nor run an expression, which could.
const MILLER_VERBS: &str = "cat count count-distinct cut head tail sort stats1 summary top uniq \
    rename reorder label tac nothing most-frequent least-frequent group-by";
const MILLER_VERB_FLAGS: &str = "-a -c -d -f -g -n -nf -nr -o -r -u -x";

/// `pdftotext in [out]`, which writes a file beside its input unless `out` is `-`.
pub(super) fn converter<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    if !matches!(call.operands[..], [input, output] if !input.is_many() && output.is("-")) {
        let reason = format!("`{}` writes a file", Shown(&call.name()));
        ruling.hold(Effect::LOCAL, &call.words[0], reason);
    }
}

pub(super) fn rsync<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let keeps_sources = !call.has(&["remove-source-files"]);
    let remote = call.operands.iter().enumerate().filter(|it| is_remote(it.1));
    for (index, operand) in remote {
        let is_source = index + 1 < call.operands.len() && keeps_sources;
        let effect = if is_source { Effect::DOWNLOAD } else { Effect::OUTSIDE };
        ruling.needs.network = true;
        ruling.hold(effect, operand, "`rsync` copies to or from another host");
    }
}

/// `aws s3 cp from to`, which only prints an object if `to` is `-`.
pub(super) fn bucket_copy<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let is_object = |it: &Arg<'_>| !it.is_many() && it.must_match("s3://*");
    if !matches!(call.operands[..], [from, to] if is_object(from) && to.is("-")) {
        let reason = format!("`{}` copies to or from a bucket", Shown(&call.name()));
        ruling.hold(Effect::OUTSIDE, &call.words[0], reason);
    }
}

pub(super) fn tar<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let archives: Vec<_> = call.values(&["f", "file"]).collect();
    let is_stream = |archive: &&Arg<'_>| archive.is("-") || archive.is("/dev/null");
    let packs_to_stream =
        !archives.is_empty() && archives.iter().all(is_stream) && !call.may_have_more_operands;
    for mode in &call.options {
        if mode.is(&["x", "extract", "get"]) && !call.is_dry {
            ruling.hold(Effect::LOCAL, mode.word, "`tar` unpacks files");
        } else if mode.is(&["c", "create"]) && !packs_to_stream {
            ruling.hold(Effect::LOCAL, mode.word, "`tar` writes an archive");
        }
    }
    ruling.deletes_uncounted = call.has(&["remove-files"]);
    for archive in archives.into_iter().filter(|it| is_remote(it)) {
        ruling.needs.network = true;
        ruling.hold(Effect::OUTSIDE, archive, "`tar` takes this for a file on another host");
    }
}

/// `xz` and its kin obey the last of `-t`, `-l` and `-d`, so only `-c` makes `-d` harmless.
pub(super) fn compressor<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let unpacks = call.options.iter().find(|it| it.is(&["d", "decompress"]));
    if let Some(flag) = unpacks.filter(|_| call.is_dry && !call.has(&["c", "stdout", "to-stdout"]))
    {
        let reason = format!("`{} -d` replaces the file", Shown(&call.name()));
        ruling.hold(Effect::LOCAL, flag.word, reason);
    }
}

/// A C compiler that only checks can still take flags from an `@file`, or write a Fortran module.
pub(super) fn compiler<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    if !call.is_dry {
        return;
    }
    let sources = ["*.c", "*.h", "*.cc", "*.cpp", "*.cxx", "*.hpp", "-", "/dev/null"];
    let is_source = |operand: &Arg<'_>| sources.iter().any(|it| operand.must_match(it));
    if let Some(file) = call.arguments().iter().find(|it| it.may_match("@*")) {
        ruling.doubt(file, "the compiler may take flags from a file");
    } else if let Some(other) = call.operands.iter().find(|it| !is_source(it)) {
        ruling.doubt(other, format!("`{}` is not known to be C or C++", Shown(&other.text)));
    }
}

/// `mlr flags verb … then verb … files`.
pub(super) fn miller<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let mut is_verb = true;
    for word in call.trailing_operands() {
        // Miller takes its own flags after the verbs too.
        let is_harmless = match word.known() {
            Some(verb) if is_verb => word_list::has(MILLER_VERBS, verb),
            Some(text) if text.starts_with('-') => word_list::has(MILLER_VERB_FLAGS, text),
            Some(_) => true,
            None => false,
        };
        if !is_harmless {
            let reason = format!("`{}` is not known to be harmless to `mlr`", Shown(&word.text));
            return ruling.doubt(word, reason);
        }
        is_verb = word.is("then");
    }
}

/// Whether it is written `host:path`.
fn is_remote(path: &Arg<'_>) -> bool {
    path.text.split('/').next().is_some_and(|it| it.contains(':'))
}
