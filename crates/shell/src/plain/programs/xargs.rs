//! `xargs rm`.

use super::{Call, in_order, not_followed, remove};
use crate::plain::operand::Arg;
use crate::plain::outcome::Stream;
use crate::plain::{Doubt, GNU, Result};

/// Less than any `xargs` or `find` passes to one run of a program.
const BATCH_BYTES: usize = 32 << 10;

pub(super) fn xargs(call: &mut Call, args: &[Arg]) -> Result<()> {
    let (mut ends_in_nul, mut runs_without_input) = (false, GNU);
    let mut rest = in_order(args)?;
    loop {
        let word = rest.split_off_first().ok_or_else(|| Doubt::new("`xargs` lacks a program"))?;
        match &word[..] {
            b"rm" => break,
            b"-0" | b"--null" => ends_in_nul = true,
            b"-r" | b"--no-run-if-empty" => runs_without_input = false,
            b"-0r" | b"-r0" => (ends_in_nul, runs_without_input) = (true, false),
            _ => return Err(not_followed(word)),
        }
    }
    if let Some(operand) = rest.iter().find(|arg| !arg.starts_with(b"-")) {
        return Err(not_followed(operand));
    }
    let paths = split(call.input.drain(), ends_in_nul)?;
    if paths.is_empty() && !runs_without_input {
        return Ok(());
    }
    remove::rm(call, &[rest, &paths].concat())?;
    note_batches(call, &paths);
    Ok(())
}

/// With more than one batch, a folder may go while `find` is still in it, which `find` reports.
pub(super) fn note_batches(call: &mut Call, paths: &[Arg]) {
    if paths.iter().map(|path| path.len() + size_of::<usize>()).sum::<usize>() > BATCH_BYTES {
        call.perhaps_fail();
    }
}

fn split(input: Stream, ends_in_nul: bool) -> Result<Vec<Arg>> {
    if ends_in_nul && matches!(&input, Stream::Bytes(bytes) if !bytes.is_empty()) {
        return Err(Doubt::new("`xargs -0` reads something other than `find -print0`"));
    }
    let paths = input.into_words(if ends_in_nul { b"\0" } else { b" \t\n" })?;
    let is_special = |byte: &u8| b"\"'\\".contains(byte) || byte.is_ascii_control();
    let is_misread =
        |path: &&Arg| path.starts_with(b"-") || !ends_in_nul && path.iter().any(is_special);
    match paths.iter().find(is_misread) {
        Some(path) => Err(Doubt::about(path, "would not reach `rm` as a name")),
        None => Ok(paths),
    }
}
