//! Asking a repository for its objects.

use std::io;
use std::ops::Range;

use super::{Repository, RunGit};

/// Those of `objects` that the repository has.
pub fn existing<'a>(
    objects: impl Iterator<Item = &'a str>,
    git: RunGit,
) -> io::Result<Vec<String>> {
    let asked = lines(objects);
    if asked.is_empty() {
        return Ok(Vec::new());
    }
    let found = git(&["cat-file", "--batch-check=%(objectname)"], asked.as_bytes())?;
    let found = String::from_utf8_lossy(&found);
    Ok(found.lines().filter(|it| !it.contains(' ')).map(Into::into).collect())
}

/// Input for `--stdin` that leaves out all that `known` has. Some of that may have been pruned.
pub fn exclusions(known: &Repository, git: RunGit) -> io::Result<String> {
    Ok(existing(known.tips(), git)?.iter().map(|object| format!("^{object}\n")).collect())
}

/// A pack of `objects` and all that they lead to, but for `exclusions`. `None` if it is empty.
pub fn pack<'a>(
    objects: impl Iterator<Item = &'a str>,
    exclusions: &str,
    git: RunGit,
) -> io::Result<Option<Vec<u8>>> {
    /// Where a pack says how many objects it has.
    const OBJECT_COUNT: Range<usize> = 8..12;
    let wanted = lines(objects);
    if wanted.is_empty() {
        return Ok(None);
    }
    let pack =
        git(&["pack-objects", "--revs", "--stdout", "-q"], (wanted + exclusions).as_bytes())?;
    Ok((pack.get(OBJECT_COUNT) != Some(&[0; 4])).then_some(pack))
}

/// Input for `--stdin` that names `objects`.
pub fn lines<'a>(objects: impl Iterator<Item = &'a str>) -> String {
    objects.map(|object| format!("{object}\n")).collect()
}
