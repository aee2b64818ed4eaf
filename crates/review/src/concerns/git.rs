//! Which files git could bring back.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use dryrun_plan::apply::uncommitted;
use dryrun_plan::net::PathChange;
use dryrun_plan::{Fingerprint, Kind};

use crate::sheet::Sheet;

/// Git is only asked once a plan deletes something.
pub(super) struct Recoverable<'a> {
    sheet: &'a Sheet<'a>,
    committed: OnceCell<HashSet<PathBuf>>,
}

impl<'a> Recoverable<'a> {
    pub fn new(sheet: &'a Sheet<'a>) -> Self {
        Self { sheet, committed: OnceCell::new() }
    }

    /// Whether `change` does away with a file that is not committed as it is.
    pub fn is_lost(&self, change: &PathChange) -> bool {
        let lost = match change.kind() {
            Some(Kind::Delete) => &change.before,
            _ if change.before.is_file() && !change.after.is_file() => &change.before,
            _ => &change.replaces,
        };
        // Without git, or without a repository, nothing is committed.
        let committed = || self.committed.get_or_init(|| self.ask().unwrap_or_default());
        *lost != Fingerprint::Absent
            && !lost.is_folder()
            && !committed().contains(&change.to.under(self.sheet.root))
    }

    fn ask(&self) -> io::Result<HashSet<PathBuf>> {
        let (shell, root) = (self.sheet.ports.shell, self.sheet.root);
        let listed = shell.git(root, &["ls-files", "-z", "-v", "--recurse-submodules"], b"")?;
        // Any other letter is a file that git was told not to look at.
        let watched = listed.split(|byte| *byte == 0).filter_map(|line| line.strip_prefix(b"H "));
        let changed: HashSet<_> = uncommitted(shell, root)?.into_iter().collect();
        let paths = watched.map(|name| root.join(OsStr::from_bytes(name)));
        Ok(paths.filter(|path| !path.ancestors().any(|it| changed.contains(it))).collect())
    }
}
