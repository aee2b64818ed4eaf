//! Where `cp`, `mv` and `ln` put each of their sources.

use super::flags::Flags;
use super::{Call, in_order};
use crate::plain::operand::{Arg, ends_in_name, join, last_step};
use crate::plain::tree::Place;
use crate::plain::{Doubt, Result};

/// Does `work` for each source and its destination. With `is_name`, a last operand is the new name
/// even if it leads to a folder.
pub(super) fn each_pair(
    call: &mut Call,
    flags: &Flags,
    is_name: bool,
    mut work: impl FnMut(&mut Call, &[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let (target, sources) = match (flags.value(b't'), &flags.operands[..]) {
        (Some(target), sources @ [_, ..]) => (target, sources),
        (None, [sources @ .., target]) if !sources.is_empty() => (target, sources),
        _ => return Err(Doubt::new("a source or a destination is missing")),
    };
    in_order(std::slice::from_ref(target))?;
    let folder =
        if is_name || flags.has(b'T') { None } else { call.tree.follow(target)?.into_folder() };
    let Some(folder) = folder else {
        return match sources {
            [source] if !flags.has(b't') => work(call, source, target),
            _ => Err(Doubt::about(target, "is not a folder")),
        };
    };
    check_distinct(sources)?;
    call.each(sources, |call, source| {
        // Some versions open the folder once, and others look for it each time.
        if call.tree.follow(target)?.path() != Some(&folder) {
            return Err(Doubt::about(target, "changes while it is being filled"));
        }
        work(call, source, &join(target, last_step(source)))
    })
}

/// Whether `-n` keeps what is at the destination.
pub(super) fn is_spared(call: &mut Call, flags: &Flags, destination: &Place) -> Result<bool> {
    if flags.has(b'n') && flags.has(b'f') {
        return Err(Doubt::new("`-n` and `-f` contradict each other"));
    }
    let is_spared = flags.has(b'n') && matches!(destination, Place::Taken(..));
    if is_spared {
        call.perhaps_fail();
    }
    Ok(is_spared)
}

/// Refuses two paths that lead to one thing.
pub(super) fn check_apart(call: &mut Call, source: &[u8], destination: &[u8]) -> Result<()> {
    let (from, to) = (call.tree.follow(source)?, call.tree.follow(destination)?);
    if from.path().is_some() && from.path() == to.path() {
        Err(Doubt::about(source, "and its destination are the same file"))
    } else {
        Ok(())
    }
}

/// GNU refuses to overwrite what it has just put there, and BSD does not.
fn check_distinct(sources: &[Arg]) -> Result<()> {
    let mut names = std::collections::HashSet::new();
    let may_collide =
        |source: &&Arg| !ends_in_name(source) || !names.insert(last_step(source).to_vec());
    match sources.iter().find(may_collide) {
        Some(source) if sources.len() > 1 => {
            Err(Doubt::about(source, "may land on another source"))
        }
        _ => Ok(()),
    }
}
