//! Steps whose order is not known: the files of a glob, the stages of a pipeline, a redirect and
//! its command.
//!
//! We take them in turns. If no turn changes what another one uses, every order has our result.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use super::doubt;
use crate::plain::Result;

#[derive(Clone, Copy)]
pub(super) enum Access {
    Read,
    List,
    Change,
    /// A change that also shows in the list of its folder.
    AddOrRemove,
}

/// The rounds under way, outermost first.
#[derive(Default)]
pub(in crate::plain) struct Turns(Vec<Round>);

impl Turns {
    pub fn begin_round(&mut self) {
        self.0.push(Round::default());
    }

    pub fn next_turn(&mut self) {
        if let Some(round) = self.0.last_mut() {
            round.turn += 1;
        }
    }

    pub fn end_round(&mut self) {
        self.0.pop();
    }

    pub(super) fn rounds(&self) -> usize {
        self.0.len()
    }

    pub(super) fn note(&mut self, path: &Path, access: Access) -> Result<()> {
        if self.0.iter_mut().all(|round| round.admits(path, access)) {
            Ok(())
        } else {
            Err(doubt(path, "is used and changed by steps whose order is not certain"))
        }
    }
}

#[derive(Default)]
struct Round {
    turn: usize,
    entries: HashMap<OsString, Usage>,
    lists: HashMap<OsString, Usage>,
}

impl Round {
    fn admits(&mut self, path: &Path, access: Access) -> bool {
        let turn = self.turn;
        match access {
            Access::Read => usage(&mut self.entries, path).read(turn),
            Access::List => usage(&mut self.lists, path).read(turn),
            Access::Change => {
                let entry = usage(&mut self.entries, path);
                entry.read(turn) && entry.change(turn)
            }
            // Changes to one list can come in any order, so they do not count as reads of it.
            Access::AddOrRemove => {
                self.admits(path, Access::Change)
                    && path.parent().is_none_or(|it| usage(&mut self.lists, it).change(turn))
            }
        }
    }
}

fn usage<'m>(all: &'m mut HashMap<OsString, Usage>, path: &Path) -> &'m mut Usage {
    all.entry(path.into()).or_default()
}

/// The first turns to read and to change one thing.
#[derive(Default)]
struct Usage {
    read_in: Option<usize>,
    changed_in: Option<usize>,
}

impl Usage {
    /// False if an earlier turn changed it.
    fn read(&mut self, turn: usize) -> bool {
        self.read_in.get_or_insert(turn);
        self.changed_in.is_none_or(|first| first == turn)
    }

    /// False if an earlier turn read it.
    fn change(&mut self, turn: usize) -> bool {
        self.changed_in.get_or_insert(turn);
        self.read_in.is_none_or(|first| first == turn)
    }
}
