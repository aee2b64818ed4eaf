//! `cp`.

use std::path::{Path, PathBuf};

use super::Call;
use super::chmod::plain_mode;
use super::destination::{check_apart, each_pair, is_spared};
use super::flags::{Flags, Syntax};
use crate::plain::operand::{Arg, last_step};
use crate::plain::tree::{Place, doubt};
use crate::plain::{Doubt, Entry, GNU, Result};

const CP: Syntax = Syntax {
    portable: "rRfnv",
    gnu: "t:T",
    long: &[
        ("recursive", b'R'),
        ("force", b'f'),
        ("no-clobber", b'n'),
        ("verbose", b'v'),
        ("target-directory", b't'),
        ("no-target-directory", b'T'),
    ],
};

pub(super) fn cp(call: &mut Call, args: &[Arg]) -> Result<()> {
    let flags = CP.parse(call, args)?;
    let copy = if flags.has(b'r') || flags.has(b'R') { copy_tree } else { copy_file };
    each_pair(call, &flags, false, |call, from, to| copy(call, &flags, from, to))
}

/// Without `-r`, links are followed at both ends.
fn copy_file(call: &mut Call, flags: &Flags, source: &[u8], destination: &[u8]) -> Result<()> {
    let (from, entry) = match call.tree.follow(source)? {
        Place::Taken(_, Entry::Folder { .. }) => return call.fail(source, "is a folder"),
        Place::Taken(from, entry) => (from, entry),
        _ => return call.fail_as_missing(source),
    };
    check_apart(call, source, destination)?;
    let place = match call.tree.follow(destination)? {
        place @ Place::Taken(..) => place,
        // `cp` does not write through a link that leads nowhere.
        _ => call.tree.locate(destination)?,
    };
    check_reachable(&place, &entry, destination)?;
    copy_entry(call, flags, &from, &entry, place)
}

fn copy_tree(call: &mut Call, flags: &Flags, source: &[u8], destination: &[u8]) -> Result<()> {
    // BSD takes `a/` for the content of `a`.
    if matches!(last_step(source), b"" | b"..") || !GNU && source.ends_with(b"/") {
        return Err(Doubt::about(source, "is copied differently on different systems"));
    }
    let Place::Taken(from, entry) = call.tree.locate(source)? else {
        return call.fail_as_missing(source);
    };
    let place = call.tree.locate(destination)?;
    let to = check_reachable(&place, &entry, destination)?;
    for (path, entry) in call.tree.walk(from.clone(), entry)? {
        let new_path = transplant(&path, &from, to);
        if new_path.starts_with(&from) {
            return Err(Doubt::about(source, "would be copied into itself"));
        }
        let place = match call.tree.entry(&new_path)? {
            Some(old) => Place::Taken(new_path, old),
            None => Place::Vacant(new_path),
        };
        copy_entry(call, flags, &path, &entry, place)?;
    }
    Ok(())
}

fn check_reachable<'p>(place: &'p Place, entry: &Entry, destination: &[u8]) -> Result<&'p Path> {
    let fits = entry.is_folder() || !destination.ends_with(b"/");
    let path = place.path().filter(|_| fits);
    path.ok_or_else(|| Doubt::about(destination, "is in a folder that does not exist"))
}

fn copy_entry(call: &mut Call, flags: &Flags, from: &Path, entry: &Entry, to: Place) -> Result<()> {
    let allowed = !call.tree.umask();
    let is_spared = !entry.is_folder() && is_spared(call, flags, &to)?;
    match (entry, to) {
        (Entry::File { .. }, Place::Taken(_, Entry::File { .. })) if is_spared => Ok(()),
        (Entry::File { .. }, Place::Taken(to, Entry::File { mode })) => {
            call.tree.copy(from, &to, plain_mode(&to, mode)?)
        }
        (Entry::File { mode }, Place::Vacant(to)) => {
            call.tree.copy(from, &to, plain_mode(from, *mode)? & allowed)
        }
        (Entry::Folder { .. }, Place::Taken(_, Entry::Folder { .. })) => Ok(()),
        (Entry::Folder { mode }, Place::Vacant(to)) => {
            call.tree.make_folder(&to, plain_folder_mode(from, mode & allowed)?)
        }
        // BSD's `-r` follows links, unlike its `-R`.
        (Entry::Link { to: target }, Place::Vacant(to)) if GNU || !flags.has(b'r') => {
            call.tree.make_link(&to, target)
        }
        (_, Place::Taken(to, _)) => Err(doubt(&to, "is in the way")),
        _ => Err(doubt(from, "is not an ordinary file")),
    }
}

/// Where `path` ends up when `from`, which holds it, becomes `to`.
pub(super) fn transplant(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.components().chain(path.components().skip(from.components().count())).collect()
}

/// The mode of a folder that can be made first and filled afterwards.
pub(super) fn plain_folder_mode(folder: &Path, mode: u32) -> Result<u32> {
    match mode & 0o700 {
        0o700 => plain_mode(folder, mode),
        _ => Err(doubt(folder, "is a folder that its owner cannot fill")),
    }
}
