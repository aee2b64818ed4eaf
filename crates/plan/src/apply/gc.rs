//! Emptying holding areas.

use std::io::ErrorKind;
use std::path::Path;

use super::locks::Locks;
use super::{Ports, Refusal};
use crate::journal::{Event, Header, Journal, RunFolder};
use crate::time::Timestamp;
use crate::tree::remove_all;

/// What was cleared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cleared {
    /// How many runs can no longer be undone.
    pub runs: usize,
    /// How much they held.
    pub bytes: u64,
}

/// Empties the holding area of each run in `store` that `has_expired`, given when it ended.
///
/// Journals stay, so that the log is whole and no action is applied twice. A run that was cut off
/// is left alone: it has not ended.
pub fn clear_holdings(
    ports: Ports,
    store: &Path,
    mut has_expired: impl FnMut(&Header, Timestamp) -> bool,
) -> Result<Cleared, Refusal> {
    let (tree, mut cleared) = (ports.tree, Cleared::default());
    let folders = RunFolder::all(tree, store)?;
    let _lock = folders.first().map(|_| Locks::take(tree, store)).transpose()?;
    for folder in folders {
        if tree.metadata(&folder.holding())?.is_none() {
            continue;
        }
        let Some(mut journal) = Journal::read(tree, &folder)? else { continue };
        let ended = journal.events.iter().rev().find_map(|event| match event {
            Event::End { time, .. } => Some(*time),
            _ => None,
        });
        let standing = journal.standing();
        let is_due =
            standing.ending.and(ended).is_some_and(|time| has_expired(&journal.header, time));
        if !standing.is_cleared {
            if !is_due {
                continue;
            }
            // Said first, so that an undo never meets half a holding area.
            journal.events.push(Event::Cleared((ports.now)()));
            match journal.commit(tree) {
                Err(error) if error.kind() == ErrorKind::StorageFull => {}
                said => said?,
            }
        }
        for (path, size) in folder.holdings(tree)? {
            remove_all(tree, &path)?;
            cleared.bytes += size;
        }
        // On a full disk there was no room to say so before.
        journal.commit(tree)?;
        tree.remove_folder(&folder.holding())?;
        cleared.runs += 1;
    }
    Ok(cleared)
}
