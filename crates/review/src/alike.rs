//! Finding the files that get the same edit, so that it is read once.
//!
//! An edit is the set of its replacements, word for word. So each file's diff shows all that any of
//! the others gets, and only the places differ.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use dryrun_plan::diff::changed_lines;
use dryrun_plan::net::{Entry, PathChange};
use dryrun_plan::text::count;
use dryrun_plan::{Change, Content, Kind, Put, splices};

use crate::forms::first_few;
use crate::rows::Row;
use crate::sheet::Sheet;

/// Fewer files than this are quickly read one by one.
const MIN_FILES: usize = 10;

/// A larger file is not read for this, and a longer run of lines is compared whole.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_RUN_BYTES: usize = 4096;

/// The words that go and those that come, for each kind of replacement.
type Edit = BTreeSet<(String, String)>;

/// Files that get the same edit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alike {
    /// Their entries, in order.
    pub entries: Vec<usize>,
    /// How many replacements they have in all.
    pub places: usize,
    /// The other entries that their calls modify.
    exceptions: Vec<usize>,
}

impl Sheet<'_> {
    /// Each set of many files that get the same edit. None of those deserves a look of its own.
    pub fn alike(&self) -> Vec<Alike> {
        let is_plain = |(at, entry): &(usize, &Entry)| {
            entry.path().is_some_and(is_only_edited)
                && !self.is_flagged(*at)
                && !self.parts.contains_key(at)
        };
        let plain = Vec::from_iter(self.net.entries.iter().enumerate().filter(is_plain));
        let mut by_edit = HashMap::<Edit, (Vec<usize>, usize)>::new();
        for (at, entry) in plain.iter().filter(|_| plain.len() >= MIN_FILES) {
            if let Some(replacements) = entry.path().and_then(|it| self.replacements(it)) {
                let places = replacements.len();
                let found = by_edit.entry(replacements.into_iter().collect()).or_default();
                found.0.push(*at);
                found.1 += places;
            }
        }
        let mut sets = Vec::from_iter(by_edit.into_values().filter(|it| it.0.len() >= MIN_FILES));
        sets.sort();
        let taken = HashSet::<usize>::from_iter(sets.iter().flat_map(|it| it.0.iter().copied()));
        let calls_of = |at: usize| self.net.entries[at].actions().iter().map(|it| it.call);
        let others = Vec::from_iter((0..self.net.entries.len()).filter(|at| {
            !taken.contains(at) && self.net.entries[*at].kind() == Some(Kind::Modify)
        }));
        let with_exceptions = |(entries, places): (Vec<usize>, usize)| {
            let calls = HashSet::<_>::from_iter(entries.iter().flat_map(|at| calls_of(*at)));
            let exceptions =
                others.iter().copied().filter(|at| calls_of(*at).any(|it| calls.contains(&it)));
            Alike { exceptions: exceptions.collect(), entries, places }
        };
        sets.into_iter().map(with_exceptions).collect()
    }

    /// [`Self::rows`], with one row for each set of files that get the same edit.
    pub fn short_rows(&self) -> Vec<Row> {
        let sets = if self.is_step_by_step { Vec::new() } else { self.alike() };
        let others =
            HashSet::<usize>::from_iter(sets.iter().flat_map(|it| it.entries[1..].iter().copied()));
        let mut sets = HashMap::<_, _>::from_iter(sets.into_iter().map(|it| (it.entries[0], it)));
        let rows = self.rows().into_iter().filter(|row| !others.contains(&row.entry));
        rows.map(|row| sets.remove(&row.entry).map_or(row, Row::of_alike)).collect()
    }

    /// What to say of such a set beside the diff of its first file.
    pub(crate) fn remarks_on(&self, Alike { entries, places, exceptions }: &Alike) -> Vec<String> {
        let mut folders = BTreeMap::<String, usize>::new();
        for change in entries.iter().filter_map(|at| self.net.entries[*at].path()) {
            let top = change.to.ancestors().filter(|it| !it.is_root()).last();
            *folders.entry(top.map_or("./".into(), |it| format!("{it}/"))).or_default() += 1;
        }
        let listed = |names: Vec<String>| {
            let (first, more) = first_few(&names);
            Vec::from_iter(first.into_iter().chain(more)).join(", ")
        };
        let subject = |at: &usize| self.net.entries[*at].subject();
        let mut remarks = vec![
            count(*places, "place"),
            listed(folders.iter().map(|(folder, files)| format!("{files} in {folder}")).collect()),
            format!("shown as in {}", subject(&entries[0])),
        ];
        if !exceptions.is_empty() {
            remarks.push(format!(
                "not like them: {}",
                listed(exceptions.iter().map(subject).collect())
            ));
        }
        remarks
    }

    fn replacements(&self, change: &PathChange) -> Option<Vec<(String, String)>> {
        let worked_out;
        let runs = match &change.actions[..] {
            [one]
                if let Change::Put(Put { content: Some(Content::Splices(runs)), .. }) =
                    &one.change =>
            {
                runs
            }
            _ if change.before.size().max(change.after.size()) > MAX_FILE_BYTES => return None,
            _ => {
                let (old, new) =
                    (self.contents.of(&change.before)?, self.contents.of(&change.after)?);
                worked_out = splices(str::from_utf8(&old).ok()?, str::from_utf8(&new).ok()?);
                &worked_out
            }
        };
        let found = Vec::from_iter(runs.iter().flat_map(|run| replacements_in(&run.old, &run.new)));
        (!found.is_empty() && !found.iter().any(|it| it.1.contains('\0'))).then_some(found)
    }
}

/// Whether its diff is all that there is to say about it, and is one of lines.
fn is_only_edited(change: &PathChange) -> bool {
    change.kind() == Some(Kind::Modify)
        && change.before.is_file()
        && change.after.is_file()
        && change.before.mode() == change.after.mode()
        && change.folded.is_none()
        && change.seen_midway_by.is_empty()
        && !change.to.as_path().extension().is_some_and(|it| it.eq_ignore_ascii_case("ipynb"))
}

fn replacements_in(old: &str, new: &str) -> Vec<(String, String)> {
    if old.len().max(new.len()) > MAX_RUN_BYTES {
        return vec![(old.into(), new.into())];
    }
    let (old, new) = (words(old), words(new));
    let runs = changed_lines(&old, &new).into_iter().map(|(from, to)| {
        // A `!` that is put in, or taken out, means nothing without the word that it stands by.
        let next = old.get(from.end).filter(|_| from.is_empty() || to.is_empty()).unwrap_or(&"");
        (old[from].concat() + next, new[to].concat() + next)
    });
    runs.collect()
}

/// Each name or number, and each other character on its own.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        let (word, rest) = text.split_at(end.max(first.len_utf8()));
        words.push(word);
        text = rest;
    }
    words
}
