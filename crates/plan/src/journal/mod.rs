//! What an apply or an undo did, one line per fact: see `docs/formats.md`.

mod event;
mod folder;
mod standing;

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use event::{Changed, Ending, Event, Skip};
pub use folder::RunFolder;
pub(crate) use folder::make_private_folders;
pub use standing::Standing;

use crate::fingerprint::Hash;
use crate::format::{Lines, ReadError, write_line};
use crate::record::PlanFile;
use crate::selection::Selection;
use crate::target::{Target, escaped};
use crate::time::Timestamp;
use crate::tree::{Tree, TreeMut};

const VERSION: u64 = 2;

/// A run's number in its project. Applies and undos are counted together, from 1.
pub type RunId = u32;

/// The first line of a journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The run's number.
    pub run: RunId,
    /// The apply that this run takes back, if it is an undo.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<RunId>,
    /// When it started.
    pub started: Timestamp,
    /// The checkout that it changed.
    #[serde(with = "escaped")]
    pub project: PathBuf,
    /// The plan's short id.
    pub plan: String,
    /// Where the plan was, if it was a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_file: Option<Target>,
    /// The plan's digest.
    pub digest: Hash,
    /// How long its holding area was promised to stay.
    pub holding_days: u32,
    /// The part of the plan that was asked for.
    #[serde(default)]
    pub selection: Selection,
    /// Whether a review chose among the actions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reviewed: bool,
    /// Whether targets outside the project were allowed.
    #[serde(default)]
    pub allow_outside: bool,
    /// Whether commands that may delete any number of files were allowed.
    #[serde(default)]
    pub allow_uncounted_deletes: bool,
}

impl Header {
    /// Where its plan's file is by now, in the checkout at `root`, if it had one.
    pub fn plan_path(&self, root: &Path) -> Option<PathBuf> {
        let path = self.plan_file.as_ref()?.under(root);
        Some(PlanFile::new(path.clone()).path_aside(&self.plan))
            .filter(|it| it.is_file())
            .or(Some(path))
    }
}

/// The record of one run.
#[derive(Clone, Debug)]
pub struct Journal {
    /// Where it and its holding area are.
    pub folder: RunFolder,
    /// Its first line.
    pub header: Header,
    /// The facts, in the order in which they happened.
    pub events: Vec<Event>,
    written: Written,
    /// A second file that gets every line, and how long that is.
    copy: Option<(PathBuf, u64)>,
}

/// How much of a journal is in its file.
#[derive(Clone, Copy, Debug)]
struct Written {
    events: usize,
    bytes: u64,
    lacks_line_feed: bool,
}

impl Journal {
    /// Reads the journal in `folder`. A run that was cut off before its first line has none.
    pub fn read(tree: &dyn Tree, folder: &RunFolder) -> Result<Option<Self>, ReadError> {
        let journal = Self::read_file(tree, &folder.journal())?;
        Ok(journal.map(|journal| Self { folder: folder.clone(), ..journal }))
    }

    /// Reads a journal wherever it is.
    pub fn read_file(tree: &dyn Tree, path: &Path) -> Result<Option<Self>, ReadError> {
        let Some((header, mut lines)) = open(tree, path)? else { return Ok(None) };
        let mut events = Vec::new();
        while lines.advance()? {
            events.push(lines.parse()?);
        }
        let written = Written {
            events: events.len(),
            bytes: lines.end,
            lacks_line_feed: lines.lacks_line_feed,
        };
        let folder = RunFolder::around(path, header.run);
        Ok(Some(Self { folder, header, events, written, copy: None }))
    }

    /// Whether the file at `path` starts as a journal does.
    pub fn is_at(tree: &dyn Tree, path: &Path) -> bool {
        matches!(open(tree, path), Ok(Some(_)))
    }

    /// Reads just the first line of the journal in `folder`.
    pub fn read_header(tree: &dyn Tree, folder: &RunFolder) -> Result<Option<Header>, ReadError> {
        Ok(open(tree, &folder.journal())?.map(|(header, _)| header))
    }

    /// Where the run stands.
    pub fn standing(&self) -> Standing<'_> {
        Standing::after(&self.events)
    }

    /// Starts a run, durably.
    pub(crate) fn create(
        tree: &dyn TreeMut,
        folder: RunFolder,
        header: Header,
    ) -> io::Result<Self> {
        let text = text_of(&header, &[])?;
        let mut unsynced = folder.make(tree)?;
        tree.write_tail(&folder.journal(), 0, &text)?;
        unsynced.push(folder.journal());
        tree.sync(&unsynced)?;
        let written = Written { events: 0, bytes: text.len() as u64, lacks_line_feed: false };
        Ok(Self { folder, header, events: Vec::new(), written, copy: None })
    }

    /// From now on, keeps a copy at `path` that is as durable as the journal itself.
    pub(crate) fn copy_to(&mut self, tree: &dyn TreeMut, path: PathBuf) -> io::Result<()> {
        let text = text_of(&self.header, &self.events[..self.written.events])?;
        let new = path.with_extension("new");
        tree.write_tail(&new, 0, &text)?;
        tree.rename_over(&new, &path)?;
        self.copy = Some((path, text.len() as u64));
        Ok(())
    }

    /// All of it, as a file has it.
    pub(crate) fn text(&self) -> io::Result<Vec<u8>> {
        text_of(&self.header, &self.events)
    }

    /// Writes the events that were pushed since the last time.
    pub(crate) fn flush(&mut self, tree: &dyn TreeMut) -> io::Result<()> {
        let Written { events, bytes, lacks_line_feed } = self.written;
        if events < self.events.len() {
            let mut text = Vec::from_iter(lacks_line_feed.then_some(b'\n'));
            self.events[events..].iter().try_for_each(|event| write_line(&mut text, event))?;
            tree.write_tail(&self.folder.journal(), bytes, &text)?;
            if let Some((copy, length)) = &mut self.copy {
                let lines = text.trim_ascii_start();
                tree.write_tail(copy, *length, lines)?;
                *length += lines.len() as u64;
            }
            let bytes = bytes + text.len() as u64;
            self.written = Written { events: self.events.len(), bytes, lacks_line_feed: false };
        }
        Ok(())
    }

    /// Writes them, and returns once they would survive a power cut.
    pub(crate) fn commit(&mut self, tree: &dyn TreeMut) -> io::Result<()> {
        self.flush(tree)?;
        if let Some((copy, _)) = &self.copy {
            tree.sync(&Vec::from_iter(copy.ancestors().take(2).map(Path::to_owned)))?;
        }
        tree.sync(&[self.folder.journal(), self.folder.path().to_owned()])
    }
}

fn text_of(header: &Header, events: &[Event]) -> io::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Line<'a> {
        dryrun_journal: u64,
        #[serde(flatten)]
        header: &'a Header,
    }
    let mut text = Vec::new();
    write_line(&mut text, &Line { dryrun_journal: VERSION, header })?;
    events.iter().try_for_each(|event| write_line(&mut text, event))?;
    Ok(text)
}

type JournalLines<'t> = Lines<BufReader<Box<dyn io::Read + 't>>>;

fn open<'t>(
    tree: &'t dyn Tree,
    path: &Path,
) -> Result<Option<(Header, JournalLines<'t>)>, ReadError> {
    if tree.metadata(path)?.is_none() {
        return Ok(None);
    }
    let mut lines = Lines::new(BufReader::new(tree.open(path)?), path);
    match lines.header("dryrun_journal", VERSION) {
        Err(ReadError::Empty(_)) => Ok(None),
        header => Ok(Some((header?, lines))),
    }
}
