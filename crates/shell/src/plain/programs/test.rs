//! `test`, `[` and `false`.

use super::{Call, in_order, not_followed};
use crate::plain::operand::Arg;
use crate::plain::outcome::Status;
use crate::plain::tree::{Place, Tree};
use crate::plain::{Doubt, Entry, Result};

pub(super) fn test(call: &mut Call, args: &[Arg]) -> Result<()> {
    let words: Vec<&[u8]> = in_order(args)?.iter().map(|arg| &arg[..]).collect();
    call.status = Status::from(match words[..] {
        [left, b"=" | b"==", right] => left == right,
        [left, b"!=", right] => left != right,
        [b"!", left, b"=" | b"==", right] => left != right,
        [b"!", question, operand] => !holds(call.tree, question, operand)?,
        [question, operand] => holds(call.tree, question, operand)?,
        _ => return Err(Doubt::new("it has a test that is not worked out")),
    });
    Ok(())
}

pub(super) fn bracket(call: &mut Call, args: &[Arg]) -> Result<()> {
    match args {
        [inside @ .., last] if last.bytes == b"]" => test(call, inside),
        _ => Err(Doubt::new("a `[` is not closed")),
    }
}

pub(super) fn fail(call: &mut Call, _: &[Arg]) -> Result<()> {
    call.status = Status::Failure;
    Ok(())
}

fn holds(tree: &mut Tree, question: &[u8], operand: &[u8]) -> Result<bool> {
    Ok(match question {
        b"-z" => operand.is_empty(),
        b"-n" => !operand.is_empty(),
        b"-e" => matches!(tree.follow(operand)?, Place::Taken(..)),
        b"-f" => matches!(tree.follow(operand)?, Place::Taken(_, Entry::File { .. })),
        b"-d" => matches!(tree.follow(operand)?, Place::Taken(_, Entry::Folder { .. })),
        b"-L" | b"-h" => matches!(tree.locate(operand)?, Place::Taken(_, Entry::Link { .. })),
        b"-s" => match tree.follow(operand)? {
            Place::Taken(file, Entry::File { .. }) => tree.size(&file)? > 0,
            Place::Taken(..) => return Err(Doubt::about(operand, "has no certain size")),
            _ => false,
        },
        _ => return Err(not_followed(question)),
    })
}
