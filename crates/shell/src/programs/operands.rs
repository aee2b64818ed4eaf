//! Programs whose effect depends on the shape of their operands.

use super::{Call, Ruling};
use crate::arg::Arg;
use crate::judgement::{Effect, Shown};

/// `pdftotext in [out]`, which writes a file beside its input unless `out` is `-`.
pub(super) fn converter<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    if !matches!(call.operands[..], [input, output] if !input.is_many() && output.is("-")) {
        let reason = format!("`{}` writes a file", Shown(&call.name()));
        ruling.hold(Effect::LOCAL, &call.words[0], reason);
    }
}

pub(super) fn rsync<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let remote = call
        .operands
        .iter()
        .enumerate()
        .filter(|it| is_remote(it.1));
    for (index, operand) in remote {
        let is_source = index + 1 < call.operands.len() && !call.has(&["remove-source-files"]);
        let effect = if is_source {
            Effect::DOWNLOAD
        } else {
            Effect::OUTSIDE
        };
        ruling.needs.network = true;
        ruling.hold(effect, operand, "`rsync` copies to or from another host");
    }
}

pub(super) fn tar<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    for archive in call.values(&["f", "file"]).filter(|it| is_remote(it)) {
        ruling.needs.network = true;
        ruling.hold(
            Effect::OUTSIDE,
            archive,
            "`tar` takes this for a file on another host",
        );
    }
}

/// Whether it is written `host:path`.
fn is_remote(path: &Arg<'_>) -> bool {
    path.text
        .split('/')
        .next()
        .is_some_and(|it| it.contains(':'))
}
