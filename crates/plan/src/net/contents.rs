//! The contents behind a plan's fingerprints, and how two of them differ.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::str::Utf8Chunk;
use std::sync::Arc;

use super::PathChange;
use crate::action::{Action, Change, Put};
use crate::apply::Past;
use crate::content::{Content, Splice, spliced};
use crate::diff::{Hunk, Sign, cell_hunks, hunks};
use crate::fingerprint::{Fingerprint, Hash};
use crate::plan::Plan;
use crate::staged::MAX_CONTENT_BYTES;
use crate::state::Project;
use crate::target::Target;
use crate::tree::Tree;

/// Bounds the contents that are kept for a file's next edit.
const CACHE_BYTES: usize = 128 << 20;

/// With fewer bytes than this for each odd one, a content is binary.
const BYTES_PER_ODD_ONE: usize = 16;

/// Finds contents by their hash, in a plan or in the checkout. Each is read when it is asked for.
pub struct Contents<'a> {
    root: &'a Path,
    tree: &'a dyn Tree,
    sources: HashMap<Hash, Source<'a>>,
    cache: RefCell<Cache>,
}

#[derive(Default)]
struct Source<'a> {
    size: u64,
    whole: Option<&'a Arc<[u8]>>,
    /// The base is always a content that the plan names earlier, so there is no circle.
    splices: Option<(Hash, &'a [Splice])>,
    /// Where a file may have it.
    places: Vec<PathBuf>,
}

#[derive(Default)]
struct Cache {
    found: HashMap<Hash, Option<Arc<[u8]>>>,
    bytes: usize,
}

/// How a file's content changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// What the hunks are of.
    pub form: Form,
    /// The hunks, if the form has any.
    pub hunks: Vec<Hunk>,
}

/// What a [`Difference`] is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The file's own lines. Only such hunks can be accepted one by one.
    Lines,
    /// The lines of a file in UTF-16.
    Utf16,
    /// The lines of a text with a few bytes that are not UTF-8, or are zero. Those are spelled out.
    Escaped,
    /// A notebook's cells.
    Cells,
    /// The edits one by one, as the plan has them, because the old content is no longer on disk.
    WithoutBase,
    /// Nothing, because the content is not text.
    Binary,
    /// Nothing, because the content is past [`MAX_CONTENT_BYTES`].
    TooLarge,
}

impl<'a> Contents<'a> {
    /// The contents of `actions` in the checkout at `root`.
    pub fn new(actions: &'a [Arc<Action>], root: &'a Path, tree: &'a dyn Tree) -> Self {
        let mut contents = Self { root, tree, sources: HashMap::new(), cache: RefCell::default() };
        contents.add(actions);
        contents
    }

    /// The contents of `plan`, with those that its applies have replaced or a person has since.
    pub fn of_plan(plan: &'a Plan, project: &'a Project, past: &Past, tree: &'a dyn Tree) -> Self {
        let mut contents = Self::new(&plan.actions, &project.root, tree);
        past.lend_holdings(&mut contents);
        project.originals(&plan.header.id).lend(&plan.actions, &mut contents);
        contents
    }

    /// Takes in the contents of further actions, such as another plan's.
    pub fn add(&mut self, actions: &'a [Arc<Action>]) {
        for change in actions.iter().map(|action| &action.change) {
            for effect in change.effects() {
                self.look_at(effect.target.under(self.root), effect.before);
            }
            if let Change::Put(Put { before, after, content: Some(content), .. }) = change
                && let Some(hash) = after.hash()
            {
                let is_new = !self.sources.contains_key(&hash);
                let source = self.sources.entry(hash).or_default();
                match content {
                    Content::Whole(bytes) => source.whole = Some(bytes),
                    Content::Splices(splices) if is_new => {
                        source.splices = before.hash().map(|base| (base, &splices[..]));
                    }
                    Content::Splices(_) => {}
                    Content::Copy(from) => source.places.push(from.under(self.root)),
                }
            }
            for effect in change.effects() {
                self.look_at(effect.target.under(self.root), effect.after);
            }
        }
    }

    /// Says that `place`, such as a file in a holding area, may have the content of `file`.
    pub fn look_at(&mut self, place: PathBuf, file: &Fingerprint) {
        if let Some(hash) = file.hash() {
            let source = self.sources.entry(hash).or_default();
            source.size = file.size();
            source.places.push(place);
        }
    }

    /// The content of `file`, if it is at hand. What is not a file has no bytes.
    pub fn of(&self, file: &Fingerprint) -> Option<Arc<[u8]>> {
        if file.size() == 0 {
            return Some(Arc::default());
        }
        let (mut hash, mut edits) = (file.hash()?, Vec::new());
        let mut content = loop {
            let source = self.sources.get(&hash)?;
            match (self.cache.borrow().found.get(&hash), source.whole, source.splices) {
                (Some(known), ..) => break known.clone(),
                (_, Some(whole), _) => break Some(whole.clone()),
                (.., Some((base, splices))) => {
                    edits.push((hash, splices));
                    hash = base;
                    continue;
                }
                _ => {}
            }
            break self.remember(hash, self.read(hash));
        };
        for (hash, splices) in edits.into_iter().rev() {
            content = content.and_then(|old| spliced(&old, splices)).map(Arc::from);
            content = self.remember(hash, content.or_else(|| self.read(hash)));
        }
        content.filter(|content| Some(Hash::of(content)) == file.hash())
    }

    /// How the content of a net change differs, unless it does not.
    pub fn of_change(&self, change: &PathChange) -> Option<Difference> {
        self.between(&change.to, &change.before, &change.after, &change.actions)
    }

    /// How one action changes a file's content, unless it does not.
    pub fn of_action(&self, action: &Arc<Action>) -> Option<Difference> {
        let Change::Put(put) = &action.change else { return None };
        self.between(&put.target, &put.before, &put.after, std::slice::from_ref(action))
    }

    /// How two states of the file `name` differ. `edits` stand in where they are not at hand.
    pub fn between(
        &self,
        name: &Target,
        before: &Fingerprint,
        after: &Fingerprint,
        edits: &[Arc<Action>],
    ) -> Option<Difference> {
        let has_no_bytes =
            before.size().max(after.size()) == 0 || before.is_tree() || after.is_tree();
        if before.same_content(after) || has_no_bytes {
            return None;
        }
        let found = |form, hunks| Some(Difference { form, hunks });
        if before.size().max(after.size()) > MAX_CONTENT_BYTES {
            return found(Form::TooLarge, Vec::new());
        }
        let (Some(old), Some(new)) = (self.of(before), self.of(after)) else {
            return found(Form::WithoutBase, edits.iter().flat_map(|it| bare_hunks(it)).collect());
        };
        let is_notebook =
            name.as_path().extension().is_some_and(|it| it.eq_ignore_ascii_case("ipynb"));
        if let Some(cells) = is_notebook.then(|| cell_hunks(&old, &new)).flatten() {
            return found(Form::Cells, cells);
        }
        if let (Some(old), Some(new)) = (as_text(&old), as_text(&new)) {
            return found(Form::Lines, hunks(old, new));
        }
        if let (Some(old), Some(new)) = (from_utf16(&old), from_utf16(&new)) {
            return found(Form::Utf16, hunks(&old, &new));
        }
        match (escaped(&old), escaped(&new)) {
            (Some(old), Some(new)) => found(Form::Escaped, hunks(&old, &new)),
            _ => found(Form::Binary, Vec::new()),
        }
    }

    fn read(&self, hash: Hash) -> Option<Arc<[u8]>> {
        let Source { size, places, .. } = self.sources.get(&hash)?;
        let may_fit = |place: &&PathBuf| {
            let found = self.tree.metadata(place).ok().flatten();
            found.is_some_and(|file| file.size == *size && *size <= MAX_CONTENT_BYTES)
        };
        let mut contents = places.iter().filter(may_fit).filter_map(|it| self.tree.read(it).ok());
        contents.find(|content| Hash::of(content) == hash).map(Arc::from)
    }

    fn remember(&self, hash: Hash, content: Option<Arc<[u8]>>) -> Option<Arc<[u8]>> {
        let mut cache = self.cache.borrow_mut();
        if cache.bytes > CACHE_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += content.as_ref().map_or(0, |content| content.len());
        cache.found.insert(hash, content.clone());
        content
    }
}

impl Difference {
    /// How many lines have this sign.
    pub fn count(&self, sign: Sign) -> usize {
        self.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.0 == sign).count()
    }
}

fn as_text(content: &[u8]) -> Option<&str> {
    str::from_utf8(content).ok().filter(|text| !text.contains('\0'))
}

/// One odd byte must not hide what a script does.
fn escaped(content: &[u8]) -> Option<String> {
    let zeros = content.iter().filter(|byte| **byte == 0).count();
    let odd = zeros + content.utf8_chunks().map(|it| it.invalid().len()).sum::<usize>();
    let spell = |it: Utf8Chunk| format!("{}{}", it.valid(), it.invalid().escape_ascii());
    (odd * BYTES_PER_ODD_ONE <= content.len()).then(|| content.utf8_chunks().map(spell).collect())
}

/// File tools keep UTF-16LE behind its byte-order mark.
fn from_utf16(content: &[u8]) -> Option<String> {
    let (units, []) =
        content.strip_prefix(b"\xff\xfe").or(content.is_empty().then_some(&[]))?.as_chunks()
    else {
        return None;
    };
    char::decode_utf16(units.iter().copied().map(u16::from_le_bytes)).map(Result::ok).collect()
}

fn bare_hunks(action: &Action) -> Vec<Hunk> {
    let hunk = |line: usize, old: &str, new: &str| {
        let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let span = |lines: &[&str]| {
            line.saturating_sub(1)..(line.saturating_sub(1)).saturating_add(lines.len())
        };
        let mut hunk = Hunk::over(span(&old), span(&new));
        hunk.heading = format!("action {}", action.id);
        hunk.push(Sign::Removed, &old);
        hunk.push(Sign::Added, &new);
        hunk
    };
    match &action.change {
        Change::Put(Put { content: Some(Content::Splices(splices)), .. }) => {
            splices.iter().map(|it| hunk(it.line, &it.old, &it.new)).collect()
        }
        Change::Put(Put { content: Some(Content::Whole(new)), .. }) => {
            as_text(new).map(|new| hunk(1, "", new)).into_iter().collect()
        }
        _ => Vec::new(),
    }
}
