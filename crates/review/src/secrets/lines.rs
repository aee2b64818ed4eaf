//! Recognising what was taken from a secrets file, where no action says so.
//!
//! A rehearsal records that a file has a new content, and not where that came from.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use dryrun_plan::tree::Tree;
use dryrun_plan::{Action, Change, Content, Hash, Put, Target};

use super::names::Names;

/// A larger file is no file of settings or keys.
const MAX_BYTES: u64 = 1 << 20;

/// A line with one of these may set a secret. `PORT=3000` is in many a README too.
const WORDS: &[&str] = &["key", "token", "secret", "pass", "pwd", "auth", "credential", "@"];

/// A word as long as this may be part of a key.
const LONG_WORD: usize = 40;

/// What the secrets files on disk hold.
#[derive(Default)]
pub(super) struct KnownSecrets {
    pub hashes: HashSet<Hash>,
    lines: HashSet<Vec<u8>>,
}

impl KnownSecrets {
    /// Reads those at the top of the project, and those that `actions` touch or speak of.
    pub fn read(actions: &[Arc<Action>], root: &Path, tree: &dyn Tree, names: &Names) -> Self {
        let top = tree.list(root).unwrap_or_default();
        let top = top.iter().map(|name| Target::new(root, &root.join(name)));
        let touched = actions.iter().flat_map(|it| it.change.touched()).filter(|it| names.has(it));
        let calls = actions.chunk_by(|a, b| a.call == b.call);
        let named = calls.flat_map(|call| names.in_text(&call[0].reason));
        let files = top.filter(|it| names.has(it)).chain(touched.cloned()).chain(named);

        let mut known = Self::default();
        for path in BTreeSet::from_iter(files.map(|file| file.under(root))) {
            let is_small = |size| (1..=MAX_BYTES).contains(&size);
            let found = tree.metadata(&path).ok().flatten().filter(|it| is_small(it.size));
            if let Some(content) = found.and_then(|_| tree.read(&path).ok()) {
                known.hashes.insert(Hash::of(&content));
                known.lines.extend(lines(&content).filter(|it| is_telling(it)).map(Vec::from));
            }
        }
        known
    }

    /// Whether `change` writes, or takes away, one of their telling lines.
    pub fn are_in(&self, change: &Change) -> bool {
        let has = |text: &[u8]| lines(text).any(|line| self.lines.contains(line));
        match change {
            _ if self.lines.is_empty() => false,
            Change::Put(Put { content: Some(Content::Whole(bytes)), .. }) => has(bytes),
            Change::Put(Put { content: Some(Content::Splices(splices)), .. }) => {
                splices.iter().any(|it| has(it.old.as_bytes()) || has(it.new.as_bytes()))
            }
            _ => false,
        }
    }
}

fn lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii)
}

fn is_telling(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line).to_lowercase();
    let has_value =
        line.split_once(['=', ':']).is_some_and(|it| it.1.contains(char::is_alphanumeric));
    let is_long = line.len() >= LONG_WORD && !line.contains(' ') && line.contains(char::is_numeric);
    !line.starts_with('#') && (is_long || (has_value && WORDS.iter().any(|it| line.contains(it))))
}
