//! The project's repository as it was when a rehearsal began.

use std::path::{Path, PathBuf};
use std::{fs, io};

use dryrun_plan::git::RepositoryFolders;
use dryrun_plan::tree::{Disk, Listing, remove_all};

/// Makes `baseline` a repository of nothing but the real refs and the index, without starting git.
pub(super) fn take(folders: &RepositoryFolders, baseline: &Path) -> io::Result<()> {
    let RepositoryFolders { own, common, .. } = folders;
    remove_all(&Disk, baseline)?;
    fs::create_dir_all(baseline.join("logs/refs"))?;
    std::os::unix::fs::symlink(common.join("objects"), baseline.join("objects"))?;
    for (folder, name) in parts(folders) {
        copy_all(&folder.join(name), &baseline.join(name))?;
    }
    for entry in fs::read_dir(own)?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"sharedindex.") {
            copy_all(&entry.path(), &baseline.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// Whether any of what [`take`] copies has changed `since`.
pub(super) fn has_changed(folders: &RepositoryFolders, since: i64) -> bool {
    let listings = parts(folders).flat_map(|(folder, name)| Listing::of(&Disk, &folder.join(name)));
    listings.flat_map(|it| it.entries).any(|(_, found)| found.ctime >= since)
}

fn parts(
    RepositoryFolders { own, common, .. }: &RepositoryFolders,
) -> impl Iterator<Item = (&PathBuf, &str)> {
    let shared =
        ["config", "packed-refs", "refs", "reftable", "logs/refs/stash"].map(|name| (common, name));
    shared.into_iter().chain([(own, "HEAD"), (own, "index")])
}

/// A hard link would change the ctime by which a person's own change is noticed.
fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    match from.metadata() {
        Err(_) => Ok(()),
        Ok(found) if found.is_dir() => {
            fs::create_dir(to)?;
            fs::read_dir(from)?
                .flatten()
                .try_for_each(|entry| copy_all(&entry.path(), &to.join(entry.file_name())))
        }
        Ok(_) => fs::copy(from, to).map(drop),
    }
}
