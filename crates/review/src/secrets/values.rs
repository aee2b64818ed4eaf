//! Recognising what was taken from a secrets file, where no action says so.
//!
//! A rehearsal records that a file has a new content, and not where that came from. No name tells
//! which values matter, so all do that are not plainly harmless.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use dryrun_plan::{Action, Change, Content, Hash, Put, Staged, Target};
use percent_encoding::percent_decode_str;

use super::names::{Names, is_template};

/// A larger file is no file of settings or keys.
const MAX_BYTES: u64 = 1 << 20;

/// A line with one of these is secret as a whole, also if its value alone is harmless.
const WORDS: &[&str] = &["key", "token", "secret", "pass", "pwd", "auth", "credential"];

/// The most characters of any harmless value, of a harmless word and of a harmless number.
const SHORT: usize = 5;
const SHORT_WORD: usize = 11;
const SHORT_NUMBER: usize = 15;

/// What the secrets files hold, on disk and in the plan.
pub(super) struct KnownSecrets {
    pub hashes: HashSet<Hash>,
    values: Option<AhoCorasick>,
}

impl KnownSecrets {
    /// Reads those that are `present`, and those that `actions` touch or speak of.
    pub fn read(
        actions: &[Arc<Action>],
        present: &[Target],
        on_disk: &Staged,
        names: &Names,
    ) -> Self {
        let (root, tree) = (on_disk.root(), on_disk.disk());
        let read = |file: &Target| {
            let path = on_disk.resolve_fully(&file.under(root)).ok()?;
            tree.metadata(&path).ok()?.filter(|it| (1..=MAX_BYTES).contains(&it.size))?;
            tree.read(&path).ok()
        };
        let touched = actions.iter().flat_map(|it| it.change.touched()).cloned();
        let calls = actions.chunk_by(|a, b| a.call == b.call);
        let named = calls.flat_map(|call| names.in_text(&call[0].reason));
        let files = present.iter().cloned().chain(touched).chain(named);
        let files = files.filter(|it| names.has(it) || is_template(it));
        let (mut secret, templates): (BTreeSet<_>, _) = files.partition(|it| names.has(it));
        let changes = actions.iter().map(|action| &action.change);
        let planned =
            Vec::from_iter(changes.filter(|it| it.effects().any(|it| names.has(it.target))));
        // A rehearsal keeps some new files beside the plan.
        secret.extend(planned.iter().filter_map(|it| it.copied()).cloned());
        let [secret, templates] =
            [secret, templates].map(|it| Vec::from_iter(it.iter().filter_map(read)));

        // What a secrets file has kept of the template that it was copied from is no secret.
        let public =
            HashSet::<String>::from_iter(templates.iter().flat_map(|it| telling_parts(it)));
        let texts = secret.iter().map(Vec::as_slice).chain(planned.into_iter().flat_map(texts));
        let values =
            BTreeSet::from_iter(texts.flat_map(telling_parts).filter(|it| !public.contains(it)));
        let search =
            || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values);
        Self {
            hashes: secret
                .iter()
                .filter(|it| !templates.contains(it))
                .map(|it| Hash::of(it))
                .collect(),
            values: (!values.is_empty())
                .then(|| search().expect("a few megabytes of patterns fit")),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_none()
    }

    pub fn are_in(&self, text: &[u8]) -> bool {
        // A shell or a string literal may have escaped some of its characters.
        let unescaped = || Vec::from_iter(text.iter().copied().filter(|byte| *byte != b'\\'));
        let has_it = |values: &AhoCorasick| {
            values.is_match(text) || (text.contains(&b'\\') && values.is_match(&unescaped()))
        };
        self.values.as_ref().is_some_and(has_it)
    }

    /// Puts a mark in the place of each that `label` has.
    pub fn take_out_of(&self, label: &mut String) {
        if let Some(values) = &self.values {
            let mut clean = String::new();
            values.replace_all_with(label, &mut clean, |_, _, clean| {
                clean.push_str("[secret]");
                true
            });
            *label = clean;
        }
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

/// What of a secrets file would give something away: each value, and each token in one.
fn telling_parts(file: &[u8]) -> Vec<String> {
    let mut parts = Vec::new();
    for line in String::from_utf8_lossy(file).trim_start_matches('\u{feff}').lines() {
        let is_comment = line.trim_start().starts_with('#');
        let line = line.trim_start_matches(['#', ' ', '\t']).trim_start_matches("export ").trim();
        let (name, value) = match line.split_once(['=', ':']) {
            // An old value is often kept in a comment, and so is prose.
            Some((name, _)) if is_comment && name.trim().contains(' ') => continue,
            None if is_comment || line.starts_with(['[', '-']) && line.ends_with([']', '-']) => {
                continue;
            }
            // The last line of a key ends in `=`, as an empty setting such as `API_KEY=` does.
            Some((name, "" | "="))
                if line.ends_with('=')
                    && name != name.to_uppercase()
                    && !name.contains(['_', '.']) =>
            {
                ("", name)
            }
            pair => pair.unwrap_or(("", line)),
        };
        let value = unquoted(value);
        let tokens = value
            .split(r"\n")
            .flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && !"_-+%".contains(c)));
        let before = parts.len();
        for token in tokens.filter(|it| !is_harmless(it)) {
            parts.extend([token.into(), percent_decode_str(token).decode_utf8_lossy().into()]);
        }
        let is_local = ["//localhost", "//127.0.0.1"].iter().any(|it| value.contains(it));
        if !is_harmless(value) && (parts.len() > before || !is_local) {
            parts.push(value.into());
        }
        let name = name.to_lowercase();
        if value.contains(char::is_alphanumeric) && WORDS.iter().any(|it| name.contains(it)) {
            parts.push(line.split(" #").next().unwrap_or(line).trim().into());
        }
    }
    parts
}

/// A value without its quotes, and without the comma or the comment after it.
fn unquoted(value: &str) -> &str {
    let value = value.trim();
    let quoted =
        ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.rsplit_once(quote));
    match quoted {
        Some((inside, _)) => inside,
        None => value.split(" #").next().unwrap_or(value).trim_matches([' ', ',', '"', '\'']),
    }
}

/// Whether `value` is very short, a short word or a number.
fn is_harmless(value: &str) -> bool {
    let length = value.chars().count();
    let is_word =
        value.chars().skip(1).all(char::is_lowercase) || value.chars().all(char::is_uppercase);
    length <= SHORT
        || (length <= SHORT_WORD && value.starts_with(char::is_alphabetic) && is_word)
        || (length <= SHORT_NUMBER && value.chars().all(|c| c.is_ascii_digit() || c == '.'))
}
