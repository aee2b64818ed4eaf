//! The cache beside a plan file that keeps a hook's cost flat as the plan grows.
//!
//! It is a short head and a list of words. Each word has the top of a key's hash above the offset
//! of a line that fits the key. If it is missing or out of date, it is made again from the plan.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::action::{ActionId, CallId};
use crate::format::{Entry, ReadError, Reader};
use crate::history::{Key, hash_of};
use crate::target::Target;
use crate::tree::{Disk, Tree};

const OFFSET_BITS: u32 = 40;
const HEAD_WORDS: usize = 5;
/// A scan is cheapest for the few questions of a file tool; a table, for those of `rm -r`.
const SCANS_BEFORE_A_TABLE: usize = 64;

type Word = [u8; 8];

/// What a call is looked up by.
#[derive(Clone, Copy, Hash)]
pub(super) enum CallKey<'a> {
    Number(CallId),
    ClientId(&'a str),
}

#[derive(Default)]
pub(super) struct Index {
    /// Where the plan's last whole line ends.
    pub end: u64,
    pub last_call: CallId,
    pub last_action: ActionId,
    pub is_sealed: bool,
    /// The head and the words, as read from the file.
    saved: Vec<u8>,
    unsaved: Vec<Word>,
    answers: RefCell<Answers>,
}

#[derive(Default)]
struct Answers {
    offsets: HashMap<u64, Rc<Vec<u64>>>,
    is_complete: bool,
}

impl Index {
    pub fn path_beside(plan: &Path) -> PathBuf {
        plan.with_added_extension("index")
    }

    /// Reads the index of `plan`, if it is whole and was made from the plan as it is now.
    pub fn load(path: &Path, plan: &File) -> Option<Self> {
        let saved = Disk.read(path).ok()?;
        let head: &[Word; HEAD_WORDS] = saved.as_chunks().0.first_chunk()?;
        let [check, end, last_call, last_action, sealed] = head.map(u64::from_le_bytes);
        let index = Self {
            end,
            last_call: last_call.try_into().ok()?,
            last_action: last_action.try_into().ok()?,
            is_sealed: sealed != 0,
            saved,
            ..Self::default()
        };
        (index.check(plan).ok()? == check).then_some(index)
    }

    /// Makes the index from the rest of `reader`, and saves it.
    pub fn rebuild(
        reader: &mut Reader<impl BufRead>,
        path: &Path,
        plan: &File,
    ) -> Result<Self, ReadError> {
        let mut index = Self::default();
        index.end = reader.read_all(|offset, entry| index.add(offset, &entry))?;
        let _ = index.save(path, plan);
        Ok(index)
    }

    /// Writes what was added. A failure only costs the next hook some time.
    pub fn save(&self, path: &Path, plan: &File) -> io::Result<()> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path)?;
        let start = self.saved.len().max(HEAD_WORDS * size_of::<Word>()) as u64;
        file.set_len(start)?;
        file.write_all_at(self.unsaved.as_flattened(), start)?;
        let (call, action) = (self.last_call.into(), self.last_action.into());
        let head = [self.check(plan)?, self.end, call, action, self.is_sealed.into()];
        file.write_all_at(head.map(u64::to_le_bytes).as_flattened(), 0)
    }

    /// Takes note of the line at `offset`.
    pub fn add(&mut self, offset: u64, entry: &Entry) {
        let hashes: Vec<_> = match entry {
            Entry::Call(call) => {
                self.last_call = call.id;
                let known_as = call.client_id.as_deref().map(CallKey::ClientId);
                known_as.into_iter().chain([CallKey::Number(call.id)]).map(hash_of).collect()
            }
            Entry::Action(action) => {
                self.last_action = action.id;
                Key::hashes_of(action).into_iter().collect()
            }
            Entry::Note(_) | Entry::Touched(_) | Entry::AppliedAs(_) => return,
            Entry::Seal(_) => return self.is_sealed = true,
        };
        let word = |hash: u64| (hash >> OFFSET_BITS << OFFSET_BITS | offset).to_le_bytes();
        self.unsaved.extend(hashes.into_iter().map(word));
        self.answers.take();
    }

    /// The offsets of the lines that may fit the key with this hash, in order.
    pub fn offsets(&self, hash: u64) -> Rc<Vec<u64>> {
        let split = |word: u64| (word >> OFFSET_BITS, word & ((1 << OFFSET_BITS) - 1));
        let mut answers = self.answers.borrow_mut();
        if !answers.is_complete && answers.offsets.len() == SCANS_BEFORE_A_TABLE {
            *answers = Answers { offsets: HashMap::new(), is_complete: true };
            for (key, offset) in self.words().map(split) {
                Rc::make_mut(answers.offsets.entry(key).or_default()).push(offset);
            }
        }
        let wanted = split(hash).0;
        if answers.is_complete {
            return answers.offsets.get(&wanted).cloned().unwrap_or_default();
        }
        let scan = || {
            let mut offsets = Vec::new();
            self.words().map(split).filter(|w| w.0 == wanted).for_each(|w| offsets.push(w.1));
            Rc::new(offsets)
        };
        answers.offsets.entry(wanted).or_insert_with(scan).clone()
    }

    fn words(&self) -> impl Iterator<Item = u64> {
        let saved = self.saved.as_chunks().0.get(HEAD_WORDS..).unwrap_or_default();
        saved.iter().chain(&self.unsaved).map(|word| u64::from_le_bytes(*word))
    }

    /// Ties the index to its own words, to the state of the plan file and to this build's hasher.
    fn check(&self, plan: &File) -> io::Result<u64> {
        let now = plan.metadata()?;
        let stamp =
            (now.ino(), now.len(), now.mtime(), now.mtime_nsec(), now.ctime(), now.ctime_nsec());
        let head = (self.end, self.last_call, self.last_action, self.is_sealed);
        let sum = self.words().fold(0, u64::wrapping_add);
        // Another build may hash a key otherwise.
        let sample = Target::new("".as_ref(), "a/b".as_ref());
        let keys = [Key::At(&sample), Key::Rewrites];
        Ok(hash_of((env!("CARGO_PKG_VERSION"), keys, stamp, head, sum)))
    }
}
