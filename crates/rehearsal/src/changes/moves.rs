//! Recognising moves: a view only shows that one path has gone and another has come.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dryrun_plan::diff::Originals;
use dryrun_plan::tree::{Disk, Tree};
use dryrun_plan::{Fingerprint, Mode, Staged};

use super::ViewFiles;

/// Past these, a file that is moved and edited in one call stays a delete and a create.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
const MAX_COMPARED_FILES: usize = 1000;

/// A file or a link with its fingerprint.
pub(super) type Candidate<'a> = (&'a PathBuf, &'a Fingerprint);

/// Pairs what leaves with what arrives: by the same content first, and then by a like one.
pub(super) fn pair_up(
    mut leaving: Vec<Candidate>,
    mut arriving: Vec<Candidate>,
    staged: &Staged,
    view: &dyn ViewFiles,
) -> Vec<(PathBuf, PathBuf)> {
    let mut moves = Vec::new();
    // First by name too, so that a moved folder's files pair off. Empty files pair only so.
    for by_name in [true, false] {
        let key = |(path, state): Candidate| {
            (
                state.clone().with_mode(Mode(0)),
                path.file_name().filter(|_| by_name).map(OsString::from),
            )
        };
        let mut sources = HashMap::<_, Vec<&Path>>::new();
        for source in
            leaving.iter().rev().filter(|(_, was)| by_name || !was.is_file() || was.size() > 0)
        {
            sources.entry(key(*source)).or_default().push(source.0);
        }
        let mut used = HashSet::new();
        arriving.retain(|candidate| {
            let Some(from) = sources.get_mut(&key(*candidate)).and_then(Vec::pop) else {
                return true;
            };
            used.insert(from);
            moves.push((from.to_owned(), candidate.0.clone()));
            false
        });
        leaving.retain(|(path, _)| !used.contains(path.as_path()));
    }

    let is_small = |(_, state): &Candidate| state.is_file() && state.size() <= MAX_COMPARED_BYTES;
    leaving.retain(is_small);
    arriving.retain(|it| {
        !leaving.is_empty() && is_small(it) && staged.file_type(it.0).is_ok_and(|it| it.is_none())
    });
    if [leaving.len(), arriving.len()].iter().all(|it| (1..=MAX_COMPARED_FILES).contains(it)) {
        let originals: Originals<_> =
            leaving.iter().filter_map(|(it, _)| Some((*it, staged.read(it).ok()?))).collect();
        let mut used = HashSet::new();
        moves.extend(arriving.iter().filter_map(|(to, _)| {
            let from = *originals.of(&Disk.read(&view.place_of(to)).ok()?)?;
            used.insert(from).then(|| (from.clone(), (*to).clone()))
        }));
    }
    moves
}
