//! The decisions beside a plan file: see `docs/formats.md`.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde_json::json;

use super::{Decision, Review};
use crate::format::{Lines, ReadError, write_line};
use crate::record::{append_or_nothing, lock, start_of_line};
use crate::tree::{Disk, TreeMut, failed_to};

const VERSION: u64 = 1;

/// Where one plan's decisions are kept. Lines are only added, so two reviewers' decisions merge.
#[derive(Clone, Debug)]
pub struct ReviewFile {
    path: PathBuf,
    /// Where the last whole line ended, when that was last known.
    end: Option<u64>,
}

impl ReviewFile {
    /// The one that belongs to the plan file at `plan`.
    pub fn beside(plan: &Path) -> Self {
        Self { path: plan.with_added_extension("review"), end: None }
    }

    /// The file itself.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The decisions so far, or `None` if nobody has begun.
    pub fn load(&self) -> Result<Option<Review>, ReadError> {
        match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => Ok(Some(self.read(&file.map_err(failed_to("read", &self.path))?)?.0)),
        }
    }

    /// Adds decisions, durably.
    pub fn append(&mut self, decisions: &[Decision]) -> Result<(), ReadError> {
        if decisions.is_empty() {
            return Ok(());
        }
        let file = lock::create(&self.path)?;
        let length = file.metadata()?.len();
        let end = if self.end == Some(length) { length } else { self.read(&file)?.1 };
        let mut text = start_of_line(&file, end)?;
        if end == 0 {
            write_line(&mut text, &json!({ "dryrun_review": VERSION }))?;
        }
        decisions.iter().try_for_each(|decision| write_line(&mut text, decision))?;
        append_or_nothing(&file, end, &text).map_err(failed_to("write", &self.path))?;
        // Were the file to vanish in a crash, apply would take all of the plan.
        if let (0, Some(folder)) = (end, self.path.parent()) {
            Disk.sync(&[Path::new(".").join(folder)])?;
        }
        self.end = Some(end + text.len() as u64);
        Ok(())
    }

    /// Puts `decisions` in the place of all earlier ones, atomically.
    pub fn replace(&mut self, decisions: &[Decision]) -> Result<(), ReadError> {
        let mut new = Self { path: self.path.with_added_extension("new"), end: None };
        new.remove()?;
        new.append(decisions)?;
        self.end = None;
        Ok(if decisions.is_empty() {
            self.remove()
        } else {
            Disk.rename_over(&new.path, &self.path)
        }?)
    }

    /// Forgets every decision.
    pub fn remove(&self) -> io::Result<()> {
        Disk.remove_if_there(&self.path)
    }

    /// Follows its plan to another path.
    pub(crate) fn move_beside(&self, plan: &Path) -> io::Result<()> {
        if self.path.exists() {
            Disk.rename_over(&self.path, &Self::beside(plan).path)
        } else {
            Ok(())
        }
    }

    fn read(&self, file: &File) -> Result<(Review, u64), ReadError> {
        let (mut lines, mut review) =
            (Lines::new(BufReader::new(file), &self.path), Review::default());
        match lines.header::<IgnoredAny>("dryrun_review", VERSION) {
            Err(ReadError::Empty(_)) => return Ok((review, 0)),
            header => header?,
        };
        while lines.advance()? {
            review.push(lines.parse()?);
        }
        Ok((review, lines.end))
    }
}
