//! `mv`.

use std::path::{Path, PathBuf};

use super::Call;
use super::copy::{plain_folder_mode, transplant};
use super::destination::{check_apart, each_pair, is_spared};
use super::flags::{Flags, Syntax};
use crate::plain::operand::{Arg, ends_in_name};
use crate::plain::tree::{Place, Tree};
use crate::plain::{Doubt, Entry, Result};

const MV: Syntax = Syntax {
    portable: "fnv",
    gnu: "t:T",
    long: &[
        ("force", b'f'),
        ("no-clobber", b'n'),
        ("verbose", b'v'),
        ("target-directory", b't'),
        ("no-target-directory", b'T'),
    ],
};

pub(super) fn mv(call: &mut Call, args: &[Arg]) -> Result<()> {
    let flags = MV.parse(call, args)?;
    each_pair(call, &flags, false, |call, from, to| move_one(call, &flags, from, to))
}

fn move_one(call: &mut Call, flags: &Flags, source: &[u8], destination: &[u8]) -> Result<()> {
    if !ends_in_name(source) {
        return Err(Doubt::about(source, "cannot be moved by that name"));
    }
    let Place::Taken(from, entry) = call.tree.locate(source)? else {
        // With `-n`, some versions are content to find the destination taken.
        return if flags.has(b'n') {
            Err(Doubt::about(source, "does not exist"))
        } else {
            call.fail_as_missing(source)
        };
    };
    let place = call.tree.locate(destination)?;
    if place.path().is_some_and(|to| to.starts_with(&from)) {
        return Err(Doubt::about(source, "would be moved into itself"));
    }
    if is_spared(call, flags, &place)? {
        return Ok(());
    }
    match (&entry, place) {
        (Entry::Special, _) => Err(Doubt::about(source, "is a device, a pipe or a socket")),
        (Entry::Folder { .. }, Place::Vacant(to)) => move_folder(call.tree, from, entry, &to),
        (_, Place::Vacant(to)) if !destination.ends_with(b"/") => call.tree.rename(&from, &to),
        (_, Place::Taken(to, Entry::File { .. } | Entry::Link { .. })) if !entry.is_folder() => {
            check_apart(call, source, destination)?;
            call.tree.rename(&from, &to)
        }
        (_, Place::Taken(..)) => Err(Doubt::about(destination, "is in the way")),
        _ => Err(Doubt::about(destination, "is in a folder that does not exist")),
    }
}

fn move_folder(tree: &mut Tree, from: PathBuf, entry: Entry, to: &Path) -> Result<()> {
    let all = tree.walk(from.clone(), entry)?;
    for (path, entry) in &all {
        let new_path = transplant(path, &from, to);
        match entry {
            Entry::Folder { mode } => {
                tree.make_folder(&new_path, plain_folder_mode(path, *mode)?)?
            }
            _ => tree.rename(path, &new_path)?,
        }
    }
    let mut emptied = all.iter().rev().filter(|(_, entry)| entry.is_folder());
    emptied.try_for_each(|(folder, _)| tree.remove(folder))
}
