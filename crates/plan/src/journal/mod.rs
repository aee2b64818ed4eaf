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
use crate::selection::Selection;
use crate::target::{Target, escaped};
use crate::time::Timestamp;
use crate::tree::{Tree, TreeMut};

const VERSION: u64 = 1;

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
    /// Whether targets outside the project were allowed.
    #[serde(default)]
    pub allow_outside: bool,
    /// Whether commands that may delete any number of files were allowed.
    #[serde(default)]
    pub allow_uncounted_deletes: bool,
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
        let path = folder.journal();
        let Some((header, mut lines)) = open(tree, &path)? else { return Ok(None) };
        let mut events = Vec::new();
        while lines.advance()? {
            events.push(lines.parse()?);
        }
        let written = Written {
            events: events.len(),
            bytes: lines.end,
            lacks_line_feed: lines.lacks_line_feed,
        };
        Ok(Some(Self { folder: folder.clone(), header, events, written }))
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
        #[derive(Serialize)]
        struct Line<'a> {
            dryrun_journal: u64,
            #[serde(flatten)]
            header: &'a Header,
        }
        let mut text = Vec::new();
        write_line(&mut text, &Line { dryrun_journal: VERSION, header: &header })?;
        let mut unsynced = folder.make(tree)?;
        tree.write_tail(&folder.journal(), 0, &text)?;
        unsynced.push(folder.journal());
        tree.sync(&unsynced)?;
        let written = Written { events: 0, bytes: text.len() as u64, lacks_line_feed: false };
        Ok(Self { folder, header, events: Vec::new(), written })
    }

    /// Writes the events that were pushed since the last time.
    pub(crate) fn flush(&mut self, tree: &dyn TreeMut) -> io::Result<()> {
        let Written { events, bytes, lacks_line_feed } = self.written;
        if events < self.events.len() {
            let mut text = Vec::from_iter(lacks_line_feed.then_some(b'\n'));
            self.events[events..].iter().try_for_each(|event| write_line(&mut text, event))?;
            tree.write_tail(&self.folder.journal(), bytes, &text)?;
            let bytes = bytes + text.len() as u64;
            self.written = Written { events: self.events.len(), bytes, lacks_line_feed: false };
        }
        Ok(())
    }

    /// Writes them, and returns once they would survive a power cut.
    pub(crate) fn commit(&mut self, tree: &dyn TreeMut) -> io::Result<()> {
        self.flush(tree)?;
        tree.sync(&[self.folder.journal(), self.folder.path().to_owned()])
    }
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
