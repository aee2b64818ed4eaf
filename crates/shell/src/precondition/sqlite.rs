//! Merely opening a SQLite database can create it, or change it and the files beside it.

use std::io;
use std::path::Path;

use super::trail::absolute;
use super::{Look, Objection};
use crate::judgement::{Effect, Shown};
use crate::site::Found;

const MAGIC: &[u8] = b"SQLite format 3\0";
/// The bytes of the header that are 2 in WAL mode.
const JOURNAL_MODE: usize = 18;
const HEADER_BYTES: u64 = 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Database {
    /// May start with a mark for a folder.
    pub path: String,
    pub is_read_only: bool,
}

impl Database {
    /// The trace that opening it from `folder` would leave.
    pub(super) fn trace(&self, folder: &Path, look: &Look) -> io::Result<Option<Objection>> {
        let site = look.site;
        let name = Shown(&self.path);
        let (file, found) = site.locate(&absolute(&self.path, folder, site)?)?;
        if found == Found::Nothing {
            let creates = !self.is_read_only && look.exists(file.parent().unwrap_or(&file))?;
            return Ok(creates.then(|| Objection::new(Effect::LOCAL, format!("creates `{name}`"))));
        }
        let header = site.read_start(&file, HEADER_BYTES)?;
        if !header.is_empty() && !header.starts_with(MAGIC) {
            let does = format!("may run `{name}` as a script, since it is no database");
            return Ok(Some(Objection::new(Effect::Opaque, does)));
        }

        let is_beside = |suffix| {
            let mut name = file.clone().into_os_string();
            name.push(suffix);
            look.exists(name.as_ref())
        };
        let has_log = is_beside("-wal")?;
        let uses_log = has_log || header.get(JOURNAL_MODE..).is_some_and(|it| it.contains(&2));
        let does = match self.is_read_only {
            // It is in use, or was left so.
            true if has_log && is_beside("-shm")? && !header.is_empty() => return Ok(None),
            false if has_log || is_beside("-shm")? || is_beside("-journal")? => {
                format!("may fold a log into `{name}`, without `-readonly`")
            }
            // It takes them away again only if it may write, and ends in good order.
            _ if uses_log => {
                format!("can leave WAL files beside `{name}`, unless given `?mode=ro&immutable=1`")
            }
            _ => return Ok(None),
        };
        Ok(Some(Objection::new(Effect::LOCAL, does)))
    }
}
