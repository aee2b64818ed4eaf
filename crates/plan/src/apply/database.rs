//! A SQLite database is one target with the files beside it.
//!
//! Its log holds committed rows, so a main file beside another version's log is damaged or silently
//! wrong. And a program that has the old file open would go on writing to that.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;

use crate::group::{SMALLEST_PAGE, beside_database, database_beside};
use crate::target::Target;
use crate::tree::{FileType, Tree};

const MAIN_FILE: &[u8] = b"SQLite format 3\0";

/// How the write-ahead log and the rollback journal start, also those of an encrypted database.
const LOGS: [(&str, &[u8]); 2] = [("-wal", b"\x37\x7f\x06"), ("-journal", b"\xd9\xd5\x05\xf9")];

/// Why `target` cannot be changed now, if it is part of a database. `planned` are the files beside
/// databases that the run itself has fingerprints for.
pub(super) fn obstacle(
    tree: &dyn Tree,
    root: &Path,
    target: &Target,
    planned: &HashSet<Target>,
) -> io::Result<Option<String>> {
    let path = target.under(root);
    let main = database_beside(&path).unwrap_or(&path);
    let starts_with = |path: &Path, magic: &[u8]| {
        let mut start = vec![0; magic.len()];
        tree.open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok() && start == magic
    };
    let found = tree.metadata(main)?;
    if found.is_some_and(|it| it.file_type != FileType::File || it.size % SMALLEST_PAGE != 0) {
        return Ok(None);
    }
    let logs = LOGS.iter().map(|(suffix, magic)| (beside_database(main, suffix), *magic));
    let logs = Vec::from_iter(logs.filter(|(log, magic)| starts_with(log, magic)));
    let is_database = found.is_some() && (!logs.is_empty() || starts_with(main, MAIN_FILE));
    if is_database && tree.is_in_use(main) {
        return Ok(Some(format!("the database {} is in use", Target::new(root, main).escaped())));
    }
    let mut logs = logs.iter().map(|(log, _)| Target::new(root, log));
    Ok(logs
        .find(|log| !planned.contains(log))
        .map(|log| format!("{} has changes that are not yet in its database", log.escaped())))
}
