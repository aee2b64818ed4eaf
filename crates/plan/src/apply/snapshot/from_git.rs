//! The files that need no copy, since git has their very bytes.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::apply::Shell;
use crate::git::objects::lines;
use crate::git::path_in;
use crate::staged::MAX_CONTENT_BYTES;

/// A file's content in a repository.
#[derive(Clone, Debug)]
pub(super) struct Blob {
    work_tree: Arc<Path>,
    object: String,
    pub size: u64,
}

/// The blob of each file in the index of `work_tree` that no filter changes on its way out. One
/// whose line ends change has another size than its file.
pub(super) fn blobs(shell: &dyn Shell, work_tree: &Path) -> io::Result<HashMap<PathBuf, Blob>> {
    let unfiltered = ":(attr:!filter !ident !working-tree-encoding)";
    let listed = shell.git(work_tree, &["ls-files", "-z", "-v", "--stage", unfiltered], b"")?;
    // Any other letter is a file that git was told not to look at.
    let entries = listed.split(|byte| *byte == 0).filter_map(|line| line.strip_prefix(b"H 100"));
    let entries = Vec::from_iter(entries.filter_map(|entry| {
        let (fields, path) = entry.split_at(entry.iter().position(|byte| *byte == b'\t')?);
        Some((
            path_in(&path[1..]).under(work_tree),
            str::from_utf8(fields).ok()?.split(' ').nth(1)?,
        ))
    }));
    let objects = lines(entries.iter().map(|it| it.1));
    let sizes = shell.git(
        work_tree,
        &["cat-file", "--buffer", "--batch-check=%(objectsize)"],
        objects.as_bytes(),
    )?;
    let (sizes, work_tree) = (String::from_utf8_lossy(&sizes), Arc::<Path>::from(work_tree));
    let blobs = entries.into_iter().zip(sizes.lines()).filter_map(|((path, object), size)| {
        let size = size.parse().ok().filter(|size| *size <= MAX_CONTENT_BYTES)?;
        Some((path, Blob { work_tree: work_tree.clone(), object: object.into(), size }))
    });
    Ok(blobs.collect())
}

/// Gives `keep` the position and the content of each of `blobs` that git still has.
pub(super) fn read(
    shell: &dyn Shell,
    blobs: &[&Blob],
    mut keep: impl FnMut(usize, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut start = 0;
    while let Some(first) = blobs.get(start) {
        let mut size = 0;
        let fits = |it: &&&Blob| {
            size += it.size;
            it.work_tree == first.work_tree && size <= MAX_CONTENT_BYTES
        };
        let batch = Vec::from_iter(blobs[start..].iter().take_while(fits));
        let objects = lines(batch.iter().map(|it| &*it.object));
        let output =
            shell.git(&first.work_tree, &["cat-file", "--batch=found"], objects.as_bytes());
        let mut rest = output.as_deref().unwrap_or_default();
        for (blob, at) in batch.iter().zip(start..) {
            let heading =
                rest.iter().position(|byte| *byte == b'\n').and_then(|end| rest.split_off(..=end));
            if heading == Some(b"found\n")
                && let Some(content) = rest.split_off(..=blob.size as usize)
            {
                keep(at, &content[..blob.size as usize])?;
            }
        }
        start += batch.len();
    }
    Ok(())
}
