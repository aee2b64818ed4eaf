//! `xargs rm`.

use super::{Call, in_order, not_followed, remove};
use crate::plain::operand::Arg;
use crate::plain::outcome::Stream;
use crate::plain::{Doubt, GNU, Result};

/// Less than any `xargs` or `find` passes to one run of a program.
const BATCH_BYTES: usize = 32 << 10;
/// The most that BSD puts in the place of `{}`.
const MAX_LINE_BYTES: usize = 254;

pub(super) fn xargs(call: &mut Call, args: &[Arg]) -> Result<()> {
    let (options, rm_flags) = parse(in_order(args)?)?;
    let paths = split(call.input.drain(), &options)?;
    // Without input, GNU runs the program once all the same.
    if paths.is_empty() && (!GNU || options.needs_input || options.by_line) {
        return Ok(());
    }
    remove::rm(call, &[rm_flags, &paths].concat())?;
    if options.by_line {
        call.perhaps_fail()
    } else {
        note_batches(call, &paths)
    }
    Ok(())
}

#[derive(Default)]
struct Options {
    /// `-0`
    ends_in_nul: bool,
    /// `-r`
    needs_input: bool,
    /// `-I {}`, which makes a batch of each line.
    by_line: bool,
}

/// The options of `xargs`, and the flags that it gives to `rm`.
fn parse(mut args: &[Arg]) -> Result<(Options, &[Arg])> {
    let is_placeholder = |arg: Option<&Arg>| arg.is_some_and(|arg| arg.bytes == b"{}");
    let mut options = Options::default();
    loop {
        let word = args.split_off_first().ok_or_else(|| Doubt::new("`xargs` lacks a program"))?;
        match &word[..] {
            b"rm" => break,
            b"-0" | b"--null" => options.ends_in_nul = true,
            b"-r" | b"--no-run-if-empty" => options.needs_input = true,
            b"-0r" | b"-r0" => (options.ends_in_nul, options.needs_input) = (true, true),
            b"-I{}" if is_placeholder(args.split_off_last()) => options.by_line = true,
            b"-I"
                if is_placeholder(args.split_off_first())
                    && is_placeholder(args.split_off_last()) =>
            {
                options.by_line = true;
            }
            _ => return Err(not_followed(word)),
        }
    }
    match args.iter().find(|arg| !arg.starts_with(b"-")) {
        Some(operand) => Err(not_followed(operand)),
        None => Ok((options, args)),
    }
}

/// With more than one batch, a folder may go while `find` is still in it, which `find` reports.
pub(super) fn note_batches(call: &mut Call, paths: &[Arg]) {
    if paths.iter().map(|path| path.len() + size_of::<usize>()).sum::<usize>() > BATCH_BYTES {
        call.perhaps_fail();
    }
}

fn split(input: Stream, options: &Options) -> Result<Vec<Arg>> {
    let separators: &[u8] = match options {
        Options { ends_in_nul: true, .. } => b"\0",
        Options { by_line: true, .. } => b"\n",
        _ => b" \t\n",
    };
    if options.ends_in_nul && matches!(&input, Stream::Bytes(bytes) if !bytes.is_empty()) {
        return Err(Doubt::new("`xargs -0` reads something other than `find -print0`"));
    }
    let paths = input.into_words(separators)?;
    let is_special = |byte: &u8| b"\"'\\".contains(byte) || byte.is_ascii_control();
    let is_misread = |path: &&Arg| {
        path.starts_with(b"-")
            || !options.ends_in_nul
                && (path.iter().any(is_special) || path.trim_ascii() != &path[..])
            || options.by_line && path.len() > MAX_LINE_BYTES
    };
    match paths.iter().find(is_misread) {
        Some(path) => Err(Doubt::about(path, "would not reach `rm` as a name")),
        None => Ok(paths),
    }
}
