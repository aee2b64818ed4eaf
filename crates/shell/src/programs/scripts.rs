//! Finds the scripts among the arguments of `sed` and `awk`.

use super::{Call, Ruling};
use crate::arg::Arg;
use crate::languages::{self, Objection};

pub(super) fn sed<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let mut pieces: Vec<_> = call.values(&["e", "expression"]).collect();
    // Where flags end at the first operand, as on BSD, that one is the script despite a later `-e`.
    let first_operand = call.operands.first().copied();
    let comes_first = |it: &&Arg<'_>| pieces.iter().all(|piece| it.span.start < piece.span.start);
    if let Some(operand) = first_operand.filter(comes_first) {
        if pieces.is_empty() {
            pieces.push(operand);
        } else if let Some(objection) = languages::sed::check(&operand.text).err()
            && objection.is_certain()
        {
            object(operand, objection, ruling);
        }
    }
    check(&pieces, languages::sed::check, ruling);
}

pub(super) fn awk<'c>(call: &Call<'c>, ruling: &mut Ruling<'c>) {
    let Some((program, files)) = call.operands.split_first() else {
        return;
    };
    check(&[program], languages::awk::check, ruling);
    if let Some(socket) = files.iter().find(|it| it.text.starts_with("/inet")) {
        ruling.doubt(socket, "`gawk` takes this path for a connection to another host");
    }
}

/// Checks the script that is made of `pieces`, one to a line.
fn check(pieces: &[&Arg<'_>], language: fn(&str) -> Result<(), Objection>, ruling: &mut Ruling) {
    let Some(first) = pieces.first() else { return };
    if let Some(loose) = pieces.iter().find(|piece| piece.may_vanish()) {
        return ruling.doubt(loose, "the script is not quoted, so it may turn into other words");
    }
    let texts: Vec<_> = pieces.iter().map(|piece| &*piece.text).collect();
    if let Err(objection) = language(&texts.join("\n")) {
        let alone = |piece: &&&Arg<'_>| language(&piece.text).is_err_and(|it| it == objection);
        object(pieces.iter().find(alone).unwrap_or(first), objection, ruling);
    }
}

fn object(script: &Arg<'_>, objection: Objection, ruling: &mut Ruling<'_>) {
    ruling.hold(objection.effect, script, objection.reason);
    let file = objection.file.map(|file| Arg::new(file, script.span));
    ruling.writes.extend(file);
}
