//! Which lines of an edited file Claude Code takes for unchanged.
//!
//! Where several diffs are equally short, the choice decides which line keeps which line end. The
//! client's choice is that of Myers's plain forward search, which diff libraries have left behind.

use std::ops::Range;

/// The search keeps memory in the square of this.
const MAX_EDITS: usize = 2000;

/// Each run of `old` lines that gives way to a run of `new` lines, in order.
pub(super) fn changed_runs(old: &[&str], new: &[&str]) -> Vec<(Range<usize>, Range<usize>)> {
    // After `edits` edits, of which `deletes` took a line away, this many old lines are behind.
    let mut reach: Vec<Vec<usize>> = Vec::new();
    let new_at = |old_at: usize, edits: usize, deletes: usize| old_at + edits - 2 * deletes;
    for edits in 0..=MAX_EDITS {
        let mut row = Vec::with_capacity(edits + 1);
        for deletes in 0..=edits {
            let start = reach.last().map_or(0, |above| last_edit(above, deletes).0);
            let rest = old.iter().skip(start).zip(new.iter().skip(new_at(start, edits, deletes)));
            let end = start + rest.take_while(|(old, new)| old == new).count();
            if (end, new_at(end, edits, deletes)) == (old.len(), new.len()) {
                return walk_back(&reach, deletes);
            }
            row.push(end);
        }
        reach.push(row);
    }
    dryrun_plan::diff::changed_lines(old, new)
}

/// How far the better of a last delete and a last insert gets, and whether that is the delete.
fn last_edit(above: &[usize], deletes: usize) -> (usize, bool) {
    let by_delete = deletes.checked_sub(1).map(|fewer| above[fewer] + 1);
    match above.get(deletes).copied() {
        by_insert if by_insert >= by_delete => (by_insert.unwrap_or_default(), false),
        _ => (by_delete.unwrap_or_default(), true),
    }
}

fn walk_back(reach: &[Vec<usize>], mut deletes: usize) -> Vec<(Range<usize>, Range<usize>)> {
    let mut runs: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (edits, above) in reach.iter().enumerate().rev() {
        let is_delete = last_edit(above, deletes).1;
        deletes -= usize::from(is_delete);
        let (old_at, new_at) = (above[deletes], above[deletes] + edits - 2 * deletes);
        let ends = (old_at + usize::from(is_delete), new_at + usize::from(!is_delete));
        match runs.last_mut() {
            Some((old, new)) if (old.start, new.start) == ends => {
                (old.start, new.start) = (old_at, new_at)
            }
            _ => runs.push((old_at..ends.0, new_at..ends.1)),
        }
    }
    runs.reverse();
    runs
}
