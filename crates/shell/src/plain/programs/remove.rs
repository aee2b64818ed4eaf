//! `rm` and `rmdir`.

use std::collections::HashSet;

use super::Call;
use super::flags::Syntax;
use crate::plain::operand::{Arg, ends_in_name, parents};
use crate::plain::tree::Place;
use crate::plain::{Doubt, Entry, Result};

const RM: Syntax = Syntax {
    portable: "rRfdv",
    gnu: "",
    long: &[("recursive", b'r'), ("force", b'f'), ("dir", b'd'), ("verbose", b'v')],
};
const RMDIR: Syntax =
    Syntax { portable: "pv", gnu: "", long: &[("parents", b'p'), ("verbose", b'v')] };

pub(super) fn rm(call: &mut Call, args: &[Arg]) -> Result<()> {
    let flags = RM.parse(call, args)?;
    let (recursive, force) = (flags.has(b'r') || flags.has(b'R'), flags.has(b'f'));
    if flags.operands.is_empty() && !force {
        return call.fail(b"rm", "has nothing to remove");
    }
    let mut removed_folders = HashSet::<Vec<u8>>::new();
    call.each(&flags.operands, |call, operand| {
        // `find` names a folder before its content, so this much of its order is certain.
        if force && parents(operand).any(|parent| removed_folders.contains(parent)) {
            return Ok(());
        }
        match locate(call, operand)? {
            Place::Taken(_, Entry::Folder { .. }) if !recursive => {
                if flags.has(b'd') {
                    remove_empty_folder(call, operand).map(drop)
                } else {
                    call.fail(operand, "is a folder")
                }
            }
            Place::Taken(path, entry) => {
                removed_folders.extend(entry.is_folder().then(|| operand.to_vec()));
                let doomed = call.tree.walk(path, entry)?;
                doomed.iter().rev().try_for_each(|(path, _)| call.tree.remove(path))?;
                check_path_outlived(call, operand)
            }
            Place::Blocked => Err(Doubt::about(operand, "leads through a file")),
            Place::Vacant(_) | Place::Unreachable if force => Ok(()),
            Place::Vacant(_) | Place::Unreachable => call.fail_as_missing(operand),
        }
    })
}

pub(super) fn rmdir(call: &mut Call, args: &[Arg]) -> Result<()> {
    let flags = RMDIR.parse(call, args)?;
    call.each(flags.at_least_one_operand()?, |call, operand| {
        let parents = parents(operand).rev().filter(|_| flags.has(b'p'));
        for folder in std::iter::once(&operand[..]).chain(parents) {
            if !remove_empty_folder(call, folder)? {
                break;
            }
        }
        Ok(())
    })
}

/// Whether it could be removed.
fn remove_empty_folder(call: &mut Call, operand: &[u8]) -> Result<bool> {
    let obstacle = match locate(call, operand)? {
        Place::Taken(path, Entry::Folder { .. }) => {
            if call.tree.list(&path)?.is_empty() {
                return call.tree.remove(&path).map(|()| true);
            } else {
                "is not empty"
            }
        }
        Place::Taken(..) => "is not a folder",
        _ => "does not exist",
    };
    call.fail(operand, obstacle).map(|()| false)
}

fn locate(call: &mut Call, operand: &[u8]) -> Result<Place> {
    let place = call.tree.locate(operand)?;
    if ends_in_name(operand) {
        Ok(place)
    } else {
        Err(Doubt::about(operand, "cannot be removed by that name"))
    }
}

/// `rm -r a/b/../../a` loses its way once it has removed `b`.
fn check_path_outlived(call: &mut Call, operand: &[u8]) -> Result<()> {
    match call.tree.locate(operand)? {
        Place::Vacant(_) => Ok(()),
        _ => Err(Doubt::about(operand, "leads through what is being removed")),
    }
}
