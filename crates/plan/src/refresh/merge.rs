//! The three-way merge of one file.

use diffy::{IncompleteHunkStyle, MergeOptions};

const MARKER: &[u8] = b"<<<<<<< plan";
/// The library's markers, and what says better whose lines they are.
const LABELS: [(&[u8], &[u8]); 2] =
    [(b"<<<<<<< ours\n", b"<<<<<<< plan\n"), (b">>>>>>> theirs\n", b">>>>>>> project\n")];

/// What two changes of one text come to.
pub(super) enum Merged {
    Clean(Vec<u8>),
    /// Where they overlap, it has all three versions between markers.
    Marked(Vec<u8>),
}

/// Merges the plan's version and the person's. `None` unless all three are text.
pub(super) fn merge(base: &[u8], planned: &[u8], persons: &[u8]) -> Option<Merged> {
    if base == persons || planned == persons {
        return Some(Merged::Clean(planned.into()));
    }
    if base == planned {
        return Some(Merged::Clean(persons.into()));
    }
    if [base, planned, persons].iter().any(|it| it.contains(&0)) {
        return None;
    }
    let mut options = MergeOptions::new();
    options.set_incomplete_hunk_style(IncompleteHunkStyle::Git);
    let merged = options.merge_bytes(base, planned, persons);
    Some(merged.map_or_else(|it| Merged::Marked(relabelled(&it)), Merged::Clean))
}

fn relabelled(content: &[u8]) -> Vec<u8> {
    let lines = content.split_inclusive(|byte| *byte == b'\n');
    let label = |line| LABELS.iter().find(|it| it.0 == line).map_or(line, |it| it.1);
    Vec::from_iter(lines.map(label)).concat()
}

/// The same, if nothing overlaps.
pub(crate) fn cleanly(base: &[u8], planned: &[u8], persons: &[u8]) -> Option<Vec<u8>> {
    match merge(base, planned, persons)? {
        Merged::Clean(content) => Some(content),
        Merged::Marked(_) => None,
    }
}

pub(super) fn has_markers(content: &[u8]) -> bool {
    content.split(|byte| *byte == b'\n').any(|line| line.trim_ascii_end() == MARKER)
}
