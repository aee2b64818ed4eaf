//! Programs whose effect depends on the shape of their operands.

use super::{Call, Ruling};
use crate::judgement::{Effect, Shown};

/// `pdftotext in [out]`, which writes a file beside its input unless `out` is `-`.
pub(super) fn converter<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    if !matches!(call.operands[..], [input, output] if !input.is_many() && output.is("-")) {
        let reason = format!("`{}` writes a file", Shown(&call.name()));
        ruling.hold(Effect::LOCAL, &call.words[0], reason);
    }
}

/// `rsync`, for which `host:path` is on another machine.
pub(super) fn rsync<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    for (index, operand) in call.operands.iter().enumerate() {
        let first_step = operand.text.split('/').next().unwrap_or_default();
        if first_step.contains(':') {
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
}
