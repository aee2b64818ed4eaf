//! `mkdir`, `touch` and `ln -s`.

use super::chmod::octal;
use super::destination::each_pair;
use super::flags::Syntax;
use super::{Call, not_followed};
use crate::plain::operand::{Arg, as_path, ends_in_name, parents};
use crate::plain::tree::{Place, check_spelling};
use crate::plain::{Doubt, Entry, Result};

const MKDIR: Syntax = Syntax {
    portable: "pvm:",
    gnu: "",
    long: &[("parents", b'p'), ("verbose", b'v'), ("mode", b'm')],
};
const TOUCH: Syntax = Syntax { portable: "c", gnu: "", long: &[("no-create", b'c')] };
const LN: Syntax = Syntax {
    portable: "sfnv",
    gnu: "t:T",
    long: &[("symbolic", b's'), ("force", b'f'), ("no-dereference", b'n'), ("verbose", b'v')],
};

pub(super) fn mkdir(call: &mut Call, args: &[Arg]) -> Result<()> {
    let flags = MKDIR.parse(call, args)?;
    let usual = 0o777 & !call.tree.umask();
    let mode = match flags.value(b'm') {
        Some(text) => octal(text).ok_or_else(|| not_followed(text))?,
        None => usual,
    };
    call.each(flags.at_least_one_operand()?, |call, operand| {
        if flags.has(b'p') {
            parents(operand).try_for_each(|parent| ensure_folder(call, parent, usual | 0o300))?;
            return ensure_folder(call, operand, mode);
        }
        match call.tree.locate(operand)? {
            Place::Vacant(path) => call.tree.make_folder(&path, mode),
            Place::Taken(..) => call.fail(operand, "exists already"),
            _ => call.fail(operand, "is in a folder that does not exist"),
        }
    })
}

fn ensure_folder(call: &mut Call, operand: &[u8], mode: u32) -> Result<()> {
    if call.tree.follow(operand)?.into_folder().is_some() {
        return Ok(());
    }
    match call.tree.locate(operand)? {
        Place::Vacant(path) => call.tree.make_folder(&path, mode),
        _ => Err(Doubt::about(operand, "is in the way")),
    }
}

pub(super) fn touch(call: &mut Call, args: &[Arg]) -> Result<()> {
    let flags = TOUCH.parse(call, args)?;
    call.each(flags.at_least_one_operand()?, |call, operand| {
        match call.tree.follow(operand)? {
            // To GNU it is standard output, even after `--`.
            _ if operand.bytes == b"-" => Err(not_followed(operand)),
            Place::Taken(path, Entry::File { .. } | Entry::Folder { .. }) => call.tree.touch(&path),
            Place::Vacant(_) | Place::Unreachable if flags.has(b'c') => Ok(()),
            _ => {
                let file = call.tree.open(operand, false)?;
                call.tree.close(&file, b"")
            }
        }
    })
}

pub(super) fn ln(call: &mut Call, args: &[Arg]) -> Result<()> {
    let mut flags = LN.parse(call, args)?;
    if !flags.has(b's') {
        return Err(Doubt::new("`ln` without `-s` makes a hard link"));
    }
    if flags.operands.len() == 1 && !flags.has(b't') && !flags.has(b'T') {
        flags.operands.push(Arg::new("."));
    }
    let is_name = match flags.operands.last() {
        Some(last) if flags.has(b'n') => {
            matches!(call.tree.locate(last)?, Place::Taken(_, Entry::Link { .. }))
        }
        _ => false,
    };
    each_pair(call, &flags, is_name, |call, target, name| link(call, target, name, flags.has(b'f')))
}

fn link(call: &mut Call, target: &[u8], name: &[u8], force: bool) -> Result<()> {
    check_spelling(target)?;
    if !ends_in_name(name) || name.ends_with(b"/") {
        return Err(Doubt::about(name, "cannot be the name of a link"));
    }
    match call.tree.locate(name)? {
        Place::Vacant(path) => call.tree.make_link(&path, as_path(target)),
        Place::Taken(..) if !force => call.fail(name, "exists already"),
        Place::Taken(path, Entry::File { .. } | Entry::Link { .. }) => {
            let readings = [call.tree.locate(target)?, call.tree.follow(target)?];
            if readings.iter().any(|place| place.path() == Some(&path)) {
                return Err(Doubt::about(name, "would be a link to itself"));
            }
            call.tree.make_link(&path, as_path(target))
        }
        Place::Taken(..) => Err(Doubt::about(name, "is in the way")),
        _ => Err(Doubt::about(name, "is in a folder that does not exist")),
    }
}
