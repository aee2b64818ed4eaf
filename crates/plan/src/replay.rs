//! What each action does to a file's content, for showing it.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use crate::action::{Action, Change, Put};
use crate::content::{Content, Splice, spliced};
use crate::diff::{hunks, notebook_sources};
use crate::fingerprint::{Fingerprint, Hash};
use crate::history::ActionMap;
use crate::plan::Plan;
use crate::staged::Staged;
use crate::tree::Tree;

/// Bounds the contents that are kept for a file's next edit.
const CACHE_BYTES: usize = 128 << 20;

/// How a file's content changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// The hunks of a unified diff. A notebook's are of its cell sources, if any of those change.
    Hunks(String),
    /// The same as far as the plan alone can tell, because the old content is no longer on disk.
    WithoutBase(String),
    /// The content is not text, or is too large to show.
    Binary,
}

/// Goes through the plan on the checkout at `root`, and hands each action to `show`.
pub fn replay<E>(
    plan: &Plan,
    root: &Path,
    tree: &dyn Tree,
    mut show: impl FnMut(&Action, Option<Difference>) -> Result<(), E>,
) -> Result<(), E> {
    let nothing = ActionMap::default();
    let mut replay = Replay {
        staged: Staged::new(root, tree, &nothing),
        cache: HashMap::new(),
        cached_bytes: 0,
    };
    for action in &plan.actions {
        let difference =
            if let Change::Put(put) = &action.change { replay.difference(put) } else { None };
        show(action, difference)?;
        replay.staged.push(action.clone());
    }
    Ok(())
}

struct Replay<'a> {
    staged: Staged<'a>,
    cache: HashMap<Hash, Arc<[u8]>>,
    cached_bytes: usize,
}

impl Replay<'_> {
    fn difference(&mut self, put: &Put) -> Option<Difference> {
        let content = put.content.as_ref()?;
        let old = match put.before.is_file() {
            true => self.content(&put.target.under(self.staged.root()), &put.before),
            false => Some(Arc::default()),
        };
        let new = match (content, &old) {
            (Content::Whole(new), _) => new.clone(),
            (Content::Splices(splices), old) => {
                match old.as_ref().and_then(|old| spliced(old, splices)) {
                    Some(new) => new.into(),
                    None => return Some(Difference::WithoutBase(bare_hunks(splices))),
                }
            }
            // Naming the source says more than all of its lines would.
            (Content::Copy(_), _) if put.before == Fingerprint::Absent => return None,
            (Content::Copy(from), _) => {
                self.content(&from.under(self.staged.root()), &put.after)?
            }
        };
        self.remember(&new);

        let is_notebook = put.target.as_path().extension().is_some_and(|it| it == "ipynb");
        let cells = || Some(hunks(&notebook_sources(old.as_ref()?)?, &notebook_sources(&new)?));
        if let Some(cells) = is_notebook.then(cells).flatten().filter(|cells| !cells.is_empty()) {
            return Some(Difference::Hunks(cells));
        }
        Some(match (old.as_deref().map(as_text), as_text(&new)) {
            (Some(Some(old)), Some(new)) => Difference::Hunks(hunks(&old, &new)),
            (None, Some(new)) => Difference::WithoutBase(hunks("", &new)),
            _ => Difference::Binary,
        })
    }

    /// The content of `path`, if it is what `expected` says.
    fn content(&self, path: &Path, expected: &Fingerprint) -> Option<Arc<[u8]>> {
        let Fingerprint::File { hash, .. } = expected else { return None };
        let read = || self.staged.read(path).ok().filter(|content| Hash::of(content) == *hash);
        self.cache.get(hash).cloned().or_else(|| read().map(Into::into))
    }

    fn remember(&mut self, content: &Arc<[u8]>) {
        self.cached_bytes += content.len();
        if self.cached_bytes > CACHE_BYTES {
            (self.cache, self.cached_bytes) = (HashMap::new(), content.len());
        }
        self.cache.insert(Hash::of(content), content.clone());
    }
}

/// UTF-8 without NUL, or UTF-16LE behind its byte-order mark, which file tools write too.
fn as_text(content: &[u8]) -> Option<String> {
    match content.strip_prefix(b"\xff\xfe").map(<[u8]>::as_chunks) {
        Some((units, [])) => char::decode_utf16(units.iter().copied().map(u16::from_le_bytes))
            .map(Result::ok)
            .collect(),
        _ => str::from_utf8(content).ok().filter(|text| !text.contains('\0')).map(Into::into),
    }
}

fn bare_hunks(splices: &[Splice]) -> String {
    let mut text = String::new();
    for Splice { line, old, new } in splices {
        let _ = writeln!(text, "@@ line {line} @@");
        for (sign, lines) in [('-', old), ('+', new)] {
            lines.split_terminator('\n').for_each(|line| _ = writeln!(text, "{sign}{line}"));
        }
    }
    text
}
