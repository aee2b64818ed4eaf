//! Programs that give text: `echo`, `printf`, `cat`, `tee`, `basename` and `dirname`.

use super::flags::Syntax;
use super::{Call, in_order, not_followed};
use crate::plain::operand::{Arg, last_step, parents};
use crate::plain::outcome::Stream;
use crate::plain::tree::Place;
use crate::plain::{Doubt, Entry, Result};

const NO_FLAGS: Syntax = Syntax { portable: "", gnu: "", long: &[] };
const TEE: Syntax = Syntax { portable: "a", gnu: "", long: &[("append", b'a')] };

pub(super) fn echo(call: &mut Call, args: &[Arg]) -> Result<()> {
    let is_flag = |arg: &&Arg| {
        arg.strip_prefix(b"-").is_some_and(|letters| letters.iter().all(|it| b"neE".contains(it)))
    };
    let (flags, words) = in_order(args)?.split_at(args.iter().take_while(is_flag).count());
    let has = |letter| flags.iter().any(|flag| flag.contains(&letter));
    let mut text = words.iter().map(|word| &word[..]).collect::<Vec<_>>().join(&b' ');
    // zsh drops a lone dash, and decodes escapes unless it is told not to.
    if flags.iter().any(|flag| flag.len() == 1) || text.contains(&b'\\') && has(b'e') == has(b'E') {
        return Err(Doubt::new("`echo` prints this differently in different shells"));
    }
    if has(b'e') {
        text = unescape(&text)?;
    }
    text.extend((!has(b'n')).then_some(b'\n'));
    call.print(text)
}

pub(super) fn printf(call: &mut Call, args: &[Arg]) -> Result<()> {
    let (format, mut values) = match in_order(args)? {
        [dashes, format, values @ ..] if dashes.bytes == b"--" => (format, values),
        [format, values @ ..] if !format.starts_with(b"-") => (format, values),
        _ => return Err(Doubt::new("`printf` lacks a format")),
    };
    loop {
        let left = values.len();
        call.tree.spend(format.len())?;
        call.print(fill(format, &mut values)?)?;
        if values.is_empty() || values.len() == left {
            return Ok(());
        }
    }
}

/// Goes through a format once, and takes the values that it uses.
fn fill(format: &[u8], values: &mut &[Arg]) -> Result<Vec<u8>> {
    let (mut rest, mut text) = (format, Vec::new());
    while let Some(at) = rest.iter().position(|&byte| byte == b'%') {
        text.extend(unescape(&rest[..at])?);
        match rest.get(at + 1) {
            Some(b'%') => text.push(b'%'),
            Some(b's') => text.extend(values.split_off_first().map_or(&[][..], |it| it)),
            Some(b'd') => match values.split_off_first() {
                Some(number) if is_plain_number(number) => text.extend(number.iter()),
                _ => return Err(not_followed(format)),
            },
            _ => return Err(not_followed(format)),
        }
        rest = &rest[at + 2..];
    }
    text.extend(unescape(rest)?);
    Ok(text)
}

/// Whether `%d` prints it as it is written.
fn is_plain_number(text: &[u8]) -> bool {
    let number = str::from_utf8(text).ok().and_then(|text| text.parse::<i64>().ok());
    number.is_some_and(|number| number.to_string().as_bytes() == text)
}

/// Decodes the escapes that mean the same to `echo -e` and `printf` in every shell.
fn unescape(text: &[u8]) -> Result<Vec<u8>> {
    let (mut rest, mut decoded) = (text.iter(), Vec::with_capacity(text.len()));
    while let Some(&byte) = rest.next() {
        let escape = if byte == b'\\' { escape(&mut rest) } else { Some(byte) };
        decoded
            .push(escape.ok_or_else(|| Doubt::about(text, "has an escape that shells differ on"))?);
    }
    Ok(decoded)
}

fn escape(rest: &mut std::slice::Iter<u8>) -> Option<u8> {
    Some(match rest.next()? {
        b'\\' => b'\\',
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'x' => {
            let mut digit = || char::from(*rest.next()?).to_digit(16);
            u8::try_from(digit()? * 16 + digit()?).ok()?
        }
        _ => return None,
    })
}

pub(super) fn cat(call: &mut Call, args: &[Arg]) -> Result<()> {
    let standard_input = [Arg::new("-")];
    let operands = match in_order(args)? {
        [dashes, rest @ ..] if dashes.bytes == b"--" => rest,
        all => match all.iter().find(|arg| arg.len() > 1 && arg.starts_with(b"-")) {
            Some(flag) => return Err(not_followed(flag)),
            None => all,
        },
    };
    for operand in if operands.is_empty() { &standard_input } else { operands } {
        match &operand[..] {
            b"-" => call.output.append(call.input.drain()),
            b"/dev/null" => {}
            _ => match call.tree.follow(operand)? {
                Place::Taken(file, Entry::File { .. }) => {
                    call.output.append(Stream::Bytes(call.tree.read(&file)?));
                }
                Place::Taken(..) => return Err(Doubt::about(operand, "is not an ordinary file")),
                _ => call.fail_as_missing(operand)?,
            },
        }
    }
    Ok(())
}

pub(super) fn tee(call: &mut Call, args: &[Arg]) -> Result<()> {
    let flags = TEE.parse(call, args)?;
    let content = call.input.drain().into_bytes()?;
    // It has all of its files open at once.
    call.tree.turns.begin_round();
    for operand in flags.operands.iter().filter(|operand| operand.bytes != b"/dev/null") {
        call.tree.turns.next_turn();
        let file = call.tree.open(operand, flags.has(b'a'))?;
        call.tree.close(&file, &content)?;
    }
    call.tree.turns.end_round();
    call.print(content)
}

pub(super) fn basename(call: &mut Call, args: &[Arg]) -> Result<()> {
    let flags = NO_FLAGS.parse(call, args)?;
    let (name, suffix) = match in_order(&flags.operands)? {
        [path] => (last_step(path), &[][..]),
        [path, suffix] => (last_step(path), &suffix[..]),
        _ => return Err(Doubt::new("`basename` takes a path and a suffix")),
    };
    if name.is_empty() {
        return Err(not_followed(&flags.operands[0]));
    }
    let stem = name.strip_suffix(suffix).filter(|stem| !stem.is_empty());
    call.print([stem.unwrap_or(name), b"\n"].concat())
}

pub(super) fn dirname(call: &mut Call, args: &[Arg]) -> Result<()> {
    let flags = NO_FLAGS.parse(call, args)?;
    let folder: &[u8] = match &flags.operands[..] {
        [path] if !path.starts_with(b"//") => {
            parents(path).next_back().unwrap_or(if path.starts_with(b"/") { b"/" } else { b"." })
        }
        _ => return Err(Doubt::new("`dirname` takes one plain path")),
    };
    call.print([folder, b"\n"].concat())
}
