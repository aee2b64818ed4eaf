//! Appending to a plan file that many hooks share.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::index::{CallKey, Index};
use super::versions::Versions;
use super::{OpenPlan, Recorder, lock};
use crate::action::{Action, ActionId, CallId, HeldCall};
use crate::fingerprint::Hash;
use crate::format::{self, ActionLine, Entry, ReadError};
use crate::history::{Found, History, Key, Version, hash_of};
use crate::originals::Originals;
use crate::plan::{Header, Plan};
use crate::review::ReviewFile;
use crate::target::Target;
use crate::time::Timestamp;
use crate::tree::{Disk, TreeMut, failed_to};

/// One plan file for all conversations. Once it is sealed, the next write moves it aside.
#[derive(Clone, Debug)]
pub struct PlanFile {
    path: PathBuf,
    id: Option<String>,
}

impl PlanFile {
    /// Each plan that starts at `path` gets a random id.
    pub fn new(path: PathBuf) -> Self {
        Self { path, id: None }
    }

    /// The plan that starts at `path` gets this id.
    pub fn with_id(path: PathBuf, id: String) -> Self {
        Self { path, id: Some(id) }
    }

    fn header(&self, root: &Path) -> Header {
        Header::new(self.id.clone().unwrap_or_else(Header::random_id), root, &Disk)
    }

    /// Where the sealed plan `id` goes when a new plan takes its path.
    pub fn path_aside(&self, id: &str) -> PathBuf {
        let id: String = id.chars().filter(char::is_ascii_alphanumeric).collect();
        self.path.with_extension(format!("{id}.jsonl"))
    }
}

impl Recorder for PlanFile {
    fn open(&self, root: &Path, _: &str) -> Result<Box<dyn OpenPlan + '_>, ReadError> {
        loop {
            let header = || self.header(root);
            let mut plan = Locked::new(lock::create(&self.path)?, &self.path, header)?;
            if !plan.index.is_sealed {
                // An index without a plan is all that a sealed or discarded plan leaves here.
                plan.follows_sealed =
                    plan.index.end == 0 && fs::remove_file(plan.index_path()).is_ok();
                return Ok(Box::new(plan));
            }
            let aside = self.path_aside(&plan.header.id);
            ReviewFile::beside(&self.path).move_beside(&aside)?;
            fs::rename(&self.path, aside).map_err(failed_to("move the sealed plan", &self.path))?;
        }
    }

    fn peek(&self, root: &Path, _: &str) -> Result<Option<Box<dyn OpenPlan + '_>>, ReadError> {
        let header = || self.header(root);
        Ok(Locked::if_open(&self.path, lock::TO_LOOK, header)?.map(|plan| Box::new(plan) as _))
    }
}

/// Closes a plan to further calls, if it still has this digest. Returns whether it had.
pub fn seal(path: &Path, digest: Hash, now: Timestamp) -> Result<bool, ReadError> {
    let file = match lock::existing(path, lock::TO_WRITE) {
        // No hook can add to a file that cannot be written.
        Err(e)
            if matches!(e.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) =>
        {
            None
        }
        file => file?,
    };
    let (plan, end) = Plan::load_with_end(path)?;
    if plan.digest() != digest {
        return Ok(false);
    }
    if let (Some(file), None) = (file, plan.sealed) {
        let mut text = start_of_line(&file, end)?;
        format::write_seal(&mut text, now)?;
        append_or_nothing(&file, end, &text).map_err(failed_to("seal", path))?;
        Versions::beside(path).remove();
    }
    Ok(true)
}

/// Says in the open plan at `path` that its first actions are about to be applied as the plan `copy`.
pub fn note_applied_as(path: &Path, copy: &str) -> Result<(), ReadError> {
    let gone = || failed_to("open", path)(ErrorKind::NotFound.into());
    let file = lock::existing(path, lock::TO_WRITE)?.ok_or_else(gone)?;
    let end = Plan::load_with_end(path)?.1;
    let mut text = start_of_line(&file, end)?;
    format::write_applied_as(&mut text, copy)?;
    Ok(append_or_nothing(&file, end, &text).map_err(failed_to("write", path))?)
}

/// Takes the last call out of the open plan at `path`, if its client knows it as `client_id`.
/// The plan goes with its only call.
pub fn withdraw(path: &Path, client_id: &str) -> Result<(), ReadError> {
    let no_header = || Header::new(String::new(), path, &Disk);
    let Some(plan) = Locked::if_open(path, lock::TO_WRITE, no_header)? else { return Ok(()) };
    plan.calls_known_as(client_id)?;
    let is_it = |call: &HeldCall| {
        call.id == plan.index.last_call && call.client_id.as_deref() == Some(client_id)
    };
    let Some(start) = plan.calls.take().into_iter().find(|it| is_it(&it.1)).map(|it| it.0) else {
        return Ok(());
    };
    if plan.index.last_call == 1 {
        return Ok(remove(path)?);
    }
    // Both are made again from the plan.
    Versions::beside(path).remove();
    Disk.remove_if_there(&plan.index_path())?;
    Ok(append_or_nothing(&plan.file, start, b"").map_err(failed_to("write", path))?)
}

/// Puts `plan` in the place of the file at `path`, atomically. Nobody else may be adding to it.
pub fn replace(path: &Path, plan: &Plan) -> io::Result<()> {
    let new = path.with_added_extension("new");
    let folder = path.parent().unwrap_or(path);
    crate::journal::make_private_folders(&Disk, folder)?;
    Disk.remove_if_there(&new)?;
    plan.save(&new)?;
    Disk.rename_over(&new, path)?;
    Disk.sync(&[folder.to_owned()])
}

/// Removes a plan file and its review. Its conversation's next write starts a new one.
pub fn discard(path: &Path) -> io::Result<()> {
    let _lock = lock::existing(path, lock::TO_WRITE)?;
    remove(path)
}

/// The same for whoever has its lock.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).map_err(failed_to("remove", path))?;
    let _ = File::options().write(true).truncate(true).open(Index::path_beside(path));
    Versions::beside(path).remove();
    ReviewFile::beside(path).remove()
}

/// A plan file under its lock. Lines are read as the index points to them.
pub(super) struct Locked {
    file: File,
    path: PathBuf,
    index: Index,
    /// In an empty file it is written with the first call.
    header: Header,
    pub follows_sealed: bool,
    pub originals: Option<Originals>,
    actions: RefCell<HashMap<u64, Arc<Action>>>,
    calls: RefCell<HashMap<u64, Arc<HeldCall>>>,
}

impl Locked {
    /// Reads the plan in `file`. If that is empty, it will start with `new_header`.
    pub fn new(
        file: File,
        path: &Path,
        new_header: impl FnOnce() -> Header,
    ) -> Result<Self, ReadError> {
        let (header, index) = match format::Reader::new(BufReader::new(&file), path) {
            Err(ReadError::Empty(_)) => (new_header(), Index::default()),
            reader => {
                let mut reader = reader?;
                let index_path = Index::path_beside(path);
                let index = match Index::load(&index_path, &file) {
                    Some(index) => index,
                    None => Index::rebuild(&mut reader, &index_path, &file)?,
                };
                (reader.header, index)
            }
        };
        let (actions, calls) = Default::default();
        Ok(Self {
            file,
            path: path.to_owned(),
            index,
            header,
            follows_sealed: false,
            originals: None,
            actions,
            calls,
        })
    }

    /// The plan at `path`, if it exists and is not sealed.
    pub fn if_open(
        path: &Path,
        patience: Duration,
        new_header: impl FnOnce() -> Header,
    ) -> Result<Option<Self>, ReadError> {
        let plan = lock::existing(path, patience)?
            .map(|file| Self::new(file, path, new_header))
            .transpose()?;
        Ok(plan.filter(|plan| !plan.index.is_sealed))
    }

    fn index_path(&self) -> PathBuf {
        Index::path_beside(&self.path)
    }

    fn line_at<T: DeserializeOwned>(&self, offset: u64) -> io::Result<T> {
        let mut source = BufReader::with_capacity(2048, &self.file);
        let mut line = String::new();
        source.seek(SeekFrom::Start(offset))?;
        source.read_line(&mut line)?;
        Ok(serde_json::from_str(line.trim_start_matches('\u{feff}'))?)
    }

    /// The calls that may fit `key`.
    fn calls(&self, key: CallKey) -> io::Result<Vec<Arc<HeldCall>>> {
        let mut found = Vec::new();
        for &offset in self.index.offsets(hash_of(key)).iter() {
            let cached = self.calls.borrow().get(&offset).cloned();
            if let Some(call) = or_other_line(cached.map_or_else(|| self.line_at(offset), Ok))? {
                self.calls.borrow_mut().insert(offset, call.clone());
                found.push(call);
            }
        }
        Ok(found)
    }

    fn action_at(&self, offset: u64) -> Result<Option<Arc<Action>>, ReadError> {
        if let Some(action) = self.actions.borrow().get(&offset) {
            return Ok(Some(action.clone()));
        }
        let Some(line) = or_other_line(self.line_at::<ActionLine>(offset))? else {
            return Ok(None);
        };
        let input = if line.needs_input() {
            self.call(line.call)?.map(|call| call.input.clone())
        } else {
            None
        };
        let action =
            Arc::new(line.into_action(&input.unwrap_or_default()).map_err(io::Error::other)?);
        self.actions.borrow_mut().insert(offset, action.clone());
        Ok(Some(action))
    }
}

/// Hashes are short, so the index can point to a call when asked for an action, or the reverse.
fn or_other_line<T>(parsed: io::Result<T>) -> io::Result<Option<T>> {
    match parsed {
        Err(error) if error.kind() == ErrorKind::InvalidData => Ok(None),
        parsed => parsed.map(Some),
    }
}

impl History for Locked {
    fn find<'a>(&'a self, key: Key<'a>) -> Found<'a> {
        let offsets = self.index.offsets(hash_of(key));
        let mut last = None;
        let newest_first = (0..offsets.len()).rev().map(move |at| offsets[at]);
        let distinct = newest_first.filter(move |offset| last.replace(*offset) != Some(*offset));
        Box::new(distinct.filter_map(move |offset| {
            self.action_at(offset).map(|found| found.filter(|action| key.fits(action))).transpose()
        }))
    }

    fn recall(&self, file: &Target) -> Option<Version> {
        Versions::beside(&self.path).get(file)
    }

    fn remember(&self, file: &Target, version: &Version) {
        Versions::beside(&self.path).put(file, version);
    }
}

impl OpenPlan for Locked {
    fn root(&self) -> &Path {
        &self.header.project
    }

    fn last_ids(&self) -> (CallId, ActionId) {
        (self.index.last_call, self.index.last_action)
    }

    fn call(&self, id: CallId) -> Result<Option<Arc<HeldCall>>, ReadError> {
        Ok(self.calls(CallKey::Number(id))?.into_iter().find(|call| call.id == id))
    }

    fn calls_known_as(&self, client_id: &str) -> Result<Vec<Arc<HeldCall>>, ReadError> {
        let mut calls = self.calls(CallKey::ClientId(client_id))?;
        calls.retain(|call| call.client_id.as_deref() == Some(client_id));
        Ok(calls)
    }

    fn follows_sealed(&self) -> bool {
        self.follows_sealed
    }

    fn append(
        mut self: Box<Self>,
        call: HeldCall,
        actions: Vec<Arc<Action>>,
    ) -> Result<(), ReadError> {
        let (end, call) = (self.index.end, Arc::new(call));
        let mut text = start_of_line(&self.file, end)?;
        if end == 0 {
            format::write_header(&mut text, &self.header)?;
        }
        self.index.add(end + text.len() as u64, &Entry::Call(call.clone()));
        format::write_call(&mut text, &call)?;
        if let Some(originals) = &self.originals {
            originals.keep(&self.header.project, &actions);
        }
        for action in actions {
            self.index.add(end + text.len() as u64, &Entry::Action(action.clone()));
            format::write_action(&mut text, &action, &call)?;
        }
        append_or_nothing(&self.file, end, &text).map_err(failed_to("write", &self.path))?;
        self.index.end += text.len() as u64;
        let _ = self.index.save(&self.index_path(), &self.file);
        Ok(())
    }
}

/// What must come before a new line at `end`: an editor may have taken the last line feed.
pub(crate) fn start_of_line(file: &File, end: u64) -> io::Result<Vec<u8>> {
    let mut last = [b'\n'];
    if let Some(at) = end.checked_sub(1) {
        file.read_exact_at(&mut last, at)?;
    }
    Ok(if last == [b'\n'] { Vec::new() } else { b"\n".into() })
}

/// Writes `text` at `end`, in the place of any torn line, or leaves the file ending there.
pub(crate) fn append_or_nothing(file: &File, end: u64, text: &[u8]) -> io::Result<()> {
    if file.metadata()?.len() > end {
        file.set_len(end)?;
    }
    file.write_all_at(text, end).and_then(|()| file.sync_data()).inspect_err(|_| {
        let _ = file.set_len(end);
    })
}
