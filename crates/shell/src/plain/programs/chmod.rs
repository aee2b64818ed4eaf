//! `chmod`, and modes.

use std::path::Path;

use super::flags::Syntax;
use super::{Call, in_order, not_followed};
use crate::plain::operand::Arg;
use crate::plain::tree::{Place, doubt};
use crate::plain::{Doubt, Entry, Result};

const CHMOD: Syntax =
    Syntax { portable: "Rv", gnu: "", long: &[("recursive", b'R'), ("verbose", b'v')] };
const ALL: u32 = 0o777;
const EXECUTE: u32 = 0o111;

pub(super) fn chmod(call: &mut Call, args: &[Arg]) -> Result<()> {
    // A mode such as `-x` looks like a flag, so it is taken out first.
    let is_flag = |arg: &Arg| matches!(&arg[..], [b'-', b'R' | b'v' | b'-', ..]);
    let Some(at) = args.iter().position(|arg| !is_flag(arg)) else {
        return Err(Doubt::new("`chmod` lacks a mode"));
    };
    let text = &in_order(&args[..=at])?[at];
    let changes = parse(text, call.tree.umask()).ok_or_else(|| not_followed(text))?;
    let flags = CHMOD.parse(call, &[&args[..at], &args[at + 1..]].concat())?;
    call.each(flags.at_least_one_operand()?, |call, operand| {
        let Place::Taken(path, entry) = call.tree.follow(operand)? else {
            return call.fail_as_missing(operand);
        };
        if !flags.has(b'R') {
            return apply(call, &changes, &path, &entry);
        }
        if call.tree.locate(operand)?.path() != Some(&path) {
            return Err(Doubt::about(operand, "is a link, which only some systems follow"));
        }
        let all = call.tree.walk(path, entry)?;
        all.iter().try_for_each(|(path, entry)| apply(call, &changes, path, entry))
    })
}

fn apply(call: &mut Call, changes: &[Change], path: &Path, entry: &Entry) -> Result<()> {
    let old = match *entry {
        Entry::File { mode } | Entry::Folder { mode } => plain_mode(path, mode)?,
        Entry::Link { .. } => return Ok(()),
        Entry::Special => return Err(doubt(path, "is a device, a pipe or a socket")),
    };
    let new = changes.iter().try_fold(old, |mode, it| it.apply(old, mode, entry.is_folder()));
    match new.ok_or_else(|| doubt(path, "gets another mode on other systems"))? {
        new if new == old => Ok(()),
        new if entry.is_folder() && new & 0o500 != 0o500 => {
            Err(doubt(path, "would be closed to its owner"))
        }
        new => call.tree.set_mode(path, new),
    }
}

/// One operator of a mode, such as the `+x` of `u+x`.
struct Change {
    operator: u8,
    /// Whose permissions it is about.
    who: u32,
    /// Those of `who` that the umask lets it give or take.
    allowed: u32,
    permissions: u32,
    /// `X`
    keeps_executable: bool,
}

impl Change {
    /// `None` where systems differ.
    fn apply(&self, original: u32, mode: u32, is_folder: bool) -> Option<u32> {
        let mut permissions = self.permissions;
        if self.keeps_executable {
            // GNU asks the mode so far, and BSD the original.
            let [so_far, at_first] = [mode, original].map(|it| is_folder || it & EXECUTE != 0);
            if so_far != at_first || self.operator == b'-' {
                return None;
            }
            permissions |= if so_far { EXECUTE } else { 0 };
        }
        let bits = permissions & self.allowed;
        match self.operator {
            b'+' => Some(mode | bits),
            b'=' => Some(mode & !self.who | bits),
            // GNU fails when the umask keeps `-w` from doing all that it says.
            _ => (mode & permissions & self.who & !bits == 0).then_some(mode & !bits),
        }
    }
}

fn parse(text: &[u8], umask: u32) -> Option<Vec<Change>> {
    if let Some(permissions) = octal(text) {
        let (who, allowed) = (ALL, ALL);
        return Some(vec![Change {
            operator: b'=',
            who,
            allowed,
            permissions,
            keeps_executable: false,
        }]);
    }
    let is_operator = |byte: &u8| b"+-=".contains(byte);
    let mut changes = Vec::new();
    for clause in text.split(|&byte| byte == b',') {
        let (people, actions) = clause.split_at(clause.iter().position(is_operator)?);
        let (who, allowed) = match bits(people, b"ugoa", &[0o700, 0o070, 0o007, ALL])? {
            0 => (ALL, ALL & !umask),
            who => (who, who),
        };
        for action in actions.chunk_by(|_, next| !is_operator(next)) {
            let (&operator, letters) = action.split_first()?;
            let permissions = bits(letters, b"rwxX", &[0o444, 0o222, EXECUTE, 0])?;
            let keeps_executable = letters.contains(&b'X');
            changes.push(Change { operator, who, allowed, permissions, keeps_executable });
        }
    }
    // GNU checks such a mode against what it would do without the umask.
    let looks_like_flag = text.starts_with(b"-");
    (changes.len() <= if looks_like_flag { 1 } else { 16 }).then_some(changes)
}

/// The union of the `values` of the `letters`, which must all be `known`.
fn bits(letters: &[u8], known: &[u8; 4], values: &[u32; 4]) -> Option<u32> {
    let value = |letter| Some(values[known.iter().position(|it| it == letter)?]);
    letters.iter().try_fold(0, |all, letter| Some(all | value(letter)?))
}

/// A mode such as `755`, without special bits.
pub(super) fn octal(text: &[u8]) -> Option<u32> {
    let digits = str::from_utf8(text).ok().filter(|digits| !digits.starts_with('+'))?;
    u32::from_str_radix(digits, 8).ok().filter(|&mode| mode <= ALL)
}

/// Refuses the special bits, which systems keep and drop by rules of their own.
pub(super) fn plain_mode(path: &Path, mode: u32) -> Result<u32> {
    match mode & !ALL {
        0 => Ok(mode),
        _ => Err(doubt(path, "has a setuid, setgid or sticky bit")),
    }
}
