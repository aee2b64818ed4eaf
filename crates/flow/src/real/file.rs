//! The journals of real runs, in the project's store.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use dryrun_plan::tree::{Disk, Tree, TreeMut, failed_to};
use dryrun_plan::{Lines, Plan, Project, ReadError, write_line};

use super::load_plan;
use crate::journal::{End, Ending, Event, Journal, Mark, Refreshed, Refusal};

/// The journals of the real runs in `project`, those written to most recently first. Each is
/// named after its plan.
pub fn journals(project: &Project) -> io::Result<Vec<PathBuf>> {
    let folder = folder(project);
    let names = if folder.is_dir() { Disk.list(&folder)? } else { Vec::new() };
    let mut paths: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let written = |path: &PathBuf| path.metadata().and_then(|file| file.modified()).ok();
    paths.sort_by_cached_key(|path| std::cmp::Reverse(written(path)));
    Ok(paths)
}

/// Whether the run that made the plan `id` has stopped for its review.
pub fn waits_for_review(project: &Project, id: &str) -> bool {
    let journal = Journal::load(&folder(project).join(format!("{id}.jsonl")));
    let waits = |end: &End| matches!(end.how, Ending::Waiting | Ending::Rejected);
    journal.is_ok_and(|journal| journal.end().is_some_and(waits))
}

/// Lets the stopped run that made the plan `old`, if one did, go on with what a refresh has made of it.
pub fn note_refresh(project: &Project, old: &Plan) -> Result<(), Refusal> {
    let path = folder(project).join(format!("{}.jsonl", old.header.id));
    if old.sealed.is_some() || !path.exists() {
        return Ok(());
    }
    let (mut file, journal) = JournalFile::open(&path)?;
    let new = load_plan(project, &old.header.id)?;
    let (from, to) = (Mark::of(&old.actions), Mark::of(&new.actions));
    if from != to && journal.end().is_none_or(|end| end.how != Ending::Done) {
        file.append(&Event::Refreshed(Refreshed { from, to })).map_err(ReadError::from)?;
    }
    Ok(())
}

pub(super) fn folder(project: &Project) -> PathBuf {
    project.store.join("flows")
}

pub(super) fn make_folder(project: &Project) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder(project)).map(|()| folder(project))
}

/// A journal's file, which no other process can add to.
pub(super) struct JournalFile {
    pub path: PathBuf,
    file: File,
    /// What must go, and what must come, before the next line: an earlier run may have died.
    repair: Option<(u64, &'static [u8])>,
}

impl JournalFile {
    /// Starts the file of a new run, durably.
    pub fn create(project: &Project, journal: &Journal) -> Result<Self, Refusal> {
        let path = folder(project).join(format!("{}.jsonl", journal.header.plan));
        let create = || {
            make_folder(project)?;
            let mut file = File::options().append(true).create_new(true).mode(0o600).open(&path)?;
            file.lock()?;
            let mut text = Vec::new();
            journal.write_to(&mut text).and_then(|()| file.write_all(&text))?;
            Disk.sync(&Vec::from_iter(path.ancestors().take(5).map(Path::to_owned)))?;
            Ok(file)
        };
        let file = create().map_err(failed_to("write", &path)).map_err(ReadError::from)?;
        Ok(Self { path, file, repair: None })
    }

    /// Takes up the file of an earlier run. It is left as it is until something is added.
    pub fn open(path: &Path) -> Result<(Self, Journal), Refusal> {
        let failed = |error| ReadError::from(failed_to("open the journal", path)(error));
        let file = File::options().read(true).append(true).open(path).map_err(failed)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(Refusal::Running),
            Err(TryLockError::Error(error)) if error.kind() != ErrorKind::Unsupported => {
                return Err(failed(error).into());
            }
            _ => {}
        }
        let mut lines = Lines::new(BufReader::new(&file), path);
        let journal = Journal::read(&mut lines)?;
        let repair = Some((lines.end, if lines.lacks_line_feed { &b"\n"[..] } else { b"" }));
        Ok((Self { path: path.into(), file, repair }, journal))
    }

    /// Adds a line, durably.
    pub fn append(&mut self, event: &Event) -> io::Result<()> {
        let mut append = || {
            let mut text = Vec::new();
            if let Some((end, missing)) = self.repair.take() {
                self.file.set_len(end)?;
                text.extend(missing);
            }
            write_line(&mut text, event)?;
            self.file.write_all(&text).and_then(|()| self.file.sync_data())
        };
        append().map_err(failed_to("write", &self.path))
    }
}
