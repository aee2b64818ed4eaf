//! Recognising what was taken from a secrets file, where no action says so.
//!
//! A rehearsal records that a file has a new content, and not where that came from.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use dryrun_plan::diff::trimmed_lines;
use dryrun_plan::tree::Tree;
use dryrun_plan::{Action, Change, Content, Hash, Put, Target};

use super::names::{Names, is_template};

/// A larger file is no file of settings or keys.
const MAX_BYTES: u64 = 1 << 20;

/// A line with one of these may set a secret. `PORT=3000` is in many a README too.
const WORDS: &[&str] = &["key", "token", "secret", "pass", "pwd", "auth", "credential", "@"];

/// A word as long as this may be part of a key.
const LONG_WORD: usize = 40;

/// A value as long as this, with a digit, is known also without its name.
const LONG_VALUE: usize = 12;

/// What the secrets files hold, on disk and in the plan.
pub(super) struct KnownSecrets {
    pub hashes: HashSet<Hash>,
    values: Option<AhoCorasick>,
}

impl KnownSecrets {
    /// Reads those at the `top` of the project, and those that `actions` touch or speak of.
    pub fn read(
        actions: &[Arc<Action>],
        top: &[Target],
        root: &Path,
        tree: &dyn Tree,
        names: &Names,
    ) -> Self {
        let read = |file: &Target| {
            let found = tree.metadata(&file.under(root)).ok().flatten();
            found.filter(|it| (1..=MAX_BYTES).contains(&it.size))?;
            tree.read(&file.under(root)).ok()
        };
        let touched = actions.iter().flat_map(|it| it.change.touched()).cloned();
        let calls = actions.chunk_by(|a, b| a.call == b.call);
        let named = calls.flat_map(|call| names.in_text(&call[0].reason));
        let files = top
            .iter()
            .cloned()
            .chain(touched)
            .chain(named)
            .filter(|it| names.has(it) || is_template(it));
        let (secret, templates): (BTreeSet<_>, _) = files.partition(|it| names.has(it));
        let [secret, templates] =
            [secret, templates].map(|it| Vec::from_iter(it.iter().filter_map(read)));

        // What a secrets file has kept of the template that it was copied from is no secret.
        let public = HashSet::<&[u8]>::from_iter(templates.iter().flat_map(|it| trimmed_lines(it)));
        let changes = actions.iter().map(|action| &action.change);
        let planned = changes.filter(|it| it.effects().any(|it| names.has(it.target)));
        let texts = secret.iter().map(Vec::as_slice).chain(planned.flat_map(texts));
        let own = texts.flat_map(trimmed_lines).filter(|line| !public.contains(line));
        let values = BTreeSet::from_iter(own.flat_map(telling_parts));
        Self {
            hashes: secret
                .iter()
                .filter(|it| !templates.contains(it))
                .map(|it| Hash::of(it))
                .collect(),
            values: (!values.is_empty()).then(|| AhoCorasick::new(values).ok()).flatten(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_none()
    }

    pub fn are_in(&self, text: &[u8]) -> bool {
        self.values.as_ref().is_some_and(|values| values.is_match(text))
    }
}

/// The content that the plan holds for `change`, old and new.
pub(super) fn texts(change: &Change) -> Vec<&[u8]> {
    match change {
        Change::Put(Put { content: Some(Content::Whole(bytes)), .. }) => vec![bytes],
        Change::Put(Put { content: Some(Content::Splices(splices)), .. }) => {
            splices.iter().flat_map(|it| [it.old.as_bytes(), it.new.as_bytes()]).collect()
        }
        _ => Vec::new(),
    }
}

/// What of `line` would give a secret away: all of it, and its long values alone.
fn telling_parts(line: &[u8]) -> Vec<&str> {
    let line = str::from_utf8(line).ok().filter(|it| !it.starts_with('#')).unwrap_or_default();
    let line = line.split(" #").next().unwrap_or(line).trim_start_matches("export ");
    let is_word =
        |it: &str, length| it.len() >= length && !it.contains(' ') && it.contains(char::is_numeric);
    let (value, lower) = (line.split_once(['=', ':']).map_or("", |it| it.1), line.to_lowercase());
    if !value.contains(char::is_alphanumeric) || !WORDS.iter().any(|it| lower.contains(it)) {
        return Vec::from_iter(is_word(line, LONG_WORD).then_some(line));
    }
    let words = value.split(|c: char| !c.is_alphanumeric() && !"_-+".contains(c));
    words.filter(|it| is_word(it, LONG_VALUE)).chain([line]).collect()
}
