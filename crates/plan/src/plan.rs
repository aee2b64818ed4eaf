//! A whole plan, in memory.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::action::{Action, ActionId, CallId, Change, HeldCall, Kind, Move};
use crate::fingerprint::Hash;
use crate::format::{self, Entry, ReadError};
use crate::group::GroupKind;
use crate::net::Net;
use crate::project::{self, is_temporary};
use crate::target::{Target, escaped};
use crate::text::count;
use crate::time::Timestamp;
use crate::tree::{Tree, failed_to};

/// The calls that were held and the actions that they became.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Which plan this is.
    pub header: Header,
    /// The calls, by rising id.
    pub calls: Vec<Arc<HeldCall>>,
    /// The actions, by rising id.
    pub actions: Vec<Arc<Action>>,
    /// What a reviewer should know that is no action, such as what a rehearsal left out.
    pub notes: Vec<String>,
    /// The files that a rehearsal gave a new time and no new content, each with that time.
    pub touched: BTreeMap<Target, i64>,
    /// The ids of copies of its first actions, which were applied while it went on growing.
    pub applied_as: Vec<String>,
    /// When an apply closed it to further calls.
    pub sealed: Option<Timestamp>,
}

impl Plan {
    /// As much of a digest as people are shown, which is enough to name it.
    pub const DIGEST_DIGITS: usize = 16;
    /// How a note starts that names stale actions.
    pub const NOTE_ON_STALE: &str = "Apply will skip";

    /// A plan with nothing in it.
    pub fn new(header: Header) -> Self {
        let (calls, actions, notes, touched, applied_as) = Default::default();
        Self { header, calls, actions, notes, touched, applied_as, sealed: None }
    }

    /// Reads a plan file.
    pub fn load(path: &Path) -> Result<Self, ReadError> {
        Self::load_with_end(path).map(|(plan, _)| plan)
    }

    /// Also returns where the last whole line ends.
    pub(crate) fn load_with_end(path: &Path) -> Result<(Self, u64), ReadError> {
        let file = File::open(path).map_err(failed_to("read the plan", path))?;
        let mut reader = format::Reader::new(BufReader::new(file), path)?;
        let mut plan = Self::new(reader.header.clone());
        let end = reader.read_all(|_, entry| match entry {
            Entry::Call(call) => plan.calls.push(call),
            Entry::Action(action) => plan.actions.push(action),
            Entry::Note(note) => plan.notes.push(note),
            Entry::Touched(files) => plan.touched.extend(files),
            Entry::AppliedAs(copy) => plan.applied_as.push(copy),
            Entry::Seal(time) => plan.sealed = Some(time),
        })?;
        Ok((plan, end))
    }

    /// Writes a new plan file that only its owner can read. An existing file is left alone.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut text = Vec::new();
        format::write_header(&mut text, &self.header)?;
        let mut actions = self.actions.iter().peekable();
        for call in &self.calls {
            format::write_call(&mut text, call)?;
            while let Some(action) = actions.next_if(|action| action.call == call.id) {
                format::write_action(&mut text, action, call)?;
            }
        }
        self.notes.iter().try_for_each(|note| format::write_note(&mut text, note))?;
        if !self.touched.is_empty() {
            format::write_touched(&mut text, &self.touched)?;
        }
        self.applied_as.iter().try_for_each(|copy| format::write_applied_as(&mut text, copy))?;
        self.sealed.map_or(Ok(()), |time| format::write_seal(&mut text, time))?;
        let failed = failed_to("write the plan", path);
        let mut options = File::options();
        let mut file =
            options.write(true).create_new(true).mode(0o600).open(path).map_err(&failed)?;
        file.write_all(&text).and_then(|()| file.sync_data()).map_err(|error| {
            // Half a plan would read as a shorter plan.
            let _ = fs::remove_file(path);
            failed(error)
        })
    }

    /// The call with this number.
    pub fn call(&self, id: CallId) -> Option<&Arc<HeldCall>> {
        self.calls.binary_search_by_key(&id, |call| call.id).ok().map(|found| &self.calls[found])
    }

    /// The id of its last action, or 0.
    pub fn last_id(&self) -> ActionId {
        self.actions.last().map_or(0, |action| action.id)
    }

    /// Drops what was recorded after the action `last`.
    pub fn truncate(&mut self, last: ActionId) {
        self.actions.retain(|action| action.id <= last);
        let last_call = self.actions.last().map_or(0, |action| action.call);
        self.calls.retain(|call| call.id <= last_call);
    }

    /// The same plan under a new id, and open.
    pub fn copy(&self) -> Self {
        let header = Header { id: Header::random_id(), ..self.header.clone() };
        Self { header, sealed: None, ..self.clone() }
    }

    /// Numbers the actions from `first` on in their order, and drops the calls that have none.
    pub fn renumber(&mut self, first: usize) {
        let next = first.checked_sub(1).map_or(1, |last| self.actions[last].id + 1);
        for (action, id) in self.actions[first..].iter_mut().zip(next..) {
            if action.id != id {
                Arc::make_mut(action).id = id;
            }
        }
        let mut counts = HashMap::new();
        for action in &self.actions {
            *counts.entry(action.call).or_default() += 1;
        }
        self.calls.retain(|call| counts.contains_key(&call.id));
        for call in &mut self.calls {
            Arc::make_mut(call).actions = counts[&call.id];
        }
    }

    /// A hash of the parsed actions. How the file is laid out does not count.
    pub fn digest(&self) -> Hash {
        self.digests_through([ActionId::MAX]).next().expect("there is one for each id")
    }

    /// The digest that the plan had when each of these rising ids was its last.
    pub fn digests_through(
        &self,
        ids: impl IntoIterator<Item = ActionId>,
    ) -> impl Iterator<Item = Hash> {
        let (mut hasher, mut actions) = (blake3::Hasher::new(), self.actions.iter().peekable());
        ids.into_iter().map(move |last| {
            while let Some(action) = actions.next_if(|action| action.id <= last) {
                format::write_canonical(&mut hasher, action).expect("a hasher takes any write");
            }
            hasher.finalize().into()
        })
    }

    /// The paths that lie outside the project at `root` and count as inside: its
    /// [temporary files](Self::carried), and those of its repository.
    pub fn counted_as_inside(&self, tree: &dyn Tree, root: &Path) -> HashSet<&Target> {
        let repository = LazyCell::new(|| {
            project::common_folder(
                tree,
                &project::git_folder(tree, &project::work_tree(tree, root)?)?,
            )
        });
        let actions = self.actions.iter().filter(|action| action.is_in(GroupKind::Repository));
        let targets = actions.flat_map(|action| action.change.touched());
        let is_own = |it: &&Target| {
            let mut parts = it.as_path().components();
            it.is_outside()
                && !parts.any(|part| part == Component::ParentDir)
                && repository.as_ref().is_some_and(|own| it.as_path().starts_with(own))
        };
        targets.filter(is_own).chain(self.carried()).collect()
    }

    /// The temporary files that the plan makes for its own later use, with the folders that it
    /// makes for them. They travel with it, and do not count as outside the project.
    pub fn carried(&self) -> HashSet<&Target> {
        let mut is_own = HashMap::new();
        let mut carried = HashSet::new();
        for action in &self.actions {
            let change = &action.change;
            let moved_in = match change {
                Change::Move(Move { from, to, .. }) if !to.is_outside() => Some(from),
                _ => None,
            };
            let named = change.named().iter().map(|named| &named.target);
            for used in named.chain(change.sources()).chain(moved_in) {
                for path in [used.clone()].into_iter().chain(used.ancestors()) {
                    match is_own.get_key_value(&path) {
                        Some((own, true)) => _ = carried.insert(*own),
                        _ => break,
                    }
                }
            }
            for effect in change.effects().filter(|effect| is_temporary(effect.target)) {
                let is_new = *is_own.entry(effect.target).or_insert(change.kind() == Kind::Create);
                carried.extend(
                    (is_new && action.is_in(GroupKind::Temporary)).then_some(effect.target),
                );
            }
        }
        carried
    }

    /// How many net changes there are of each kind.
    pub fn counts(&self) -> Counts {
        Net::of(&self.actions).counts()
    }
}

/// The first line of a plan file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The plan's short id.
    pub id: String,
    /// When its first call was held, or its first rehearsal began.
    pub created: Timestamp,
    /// The checkout that it was made in.
    #[serde(with = "escaped")]
    pub project: PathBuf,
    /// Some names at the project's root, each small file with the start of its hash. Another
    /// checkout of the same tree is recognised by them.
    pub landmarks: BTreeMap<Target, Option<String>>,
}

impl Header {
    const LANDMARKS: usize = 12;

    /// The header of a plan that starts now, in the project at `root`.
    pub fn new(id: String, root: &Path, tree: &dyn Tree) -> Self {
        let mut names = tree.list(root).unwrap_or_default();
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        names.truncate(Self::LANDMARKS);
        let landmarks = names
            .iter()
            .map(|name| root.join(name))
            .map(|path| (Target::new(root, &path), Self::mark(tree, &path)))
            .collect();
        Self { id, created: Timestamp::now(), project: root.to_owned(), landmarks }
    }

    /// What a landmark says of the content at `path`.
    pub(crate) fn mark(tree: &dyn Tree, path: &Path) -> Option<String> {
        tree.metadata(path).ok()?.filter(|file| file.size <= 64 << 10)?;
        Some(Hash::of(&tree.read(path).ok()?).short(8))
    }

    /// Reads just the first line of a plan file.
    pub fn load(path: &Path) -> Result<Self, ReadError> {
        let file = File::open(path).map_err(failed_to("read the plan", path))?;
        Ok(format::Reader::new(BufReader::new(file), path)?.header)
    }

    /// A fresh short id.
    pub fn random_id() -> String {
        format!("{:08x}", fastrand::u32(..))
    }
}

/// Changes counted by kind. Displays as the plan's one counts line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([usize; Kind::ALL.len()]);

impl Counts {
    /// How many are of this kind.
    pub fn of(&self, kind: Kind) -> usize {
        self.0[kind as usize]
    }

    /// How many there are.
    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }

    /// One count in words: `3 to delete`, `1 command`.
    pub fn phrase(kind: Kind, number: usize) -> String {
        match kind {
            Kind::Command => count(number, "command"),
            Kind::Git => count(number, "git change"),
            Kind::Tool => count(number, "tool call"),
            _ => format!("{number} to {kind}"),
        }
    }
}

impl FromIterator<Kind> for Counts {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        let mut counts = Self::default();
        kinds.into_iter().for_each(|kind| counts.0[kind as usize] += 1);
        counts
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = Kind::ALL.into_iter().filter(|kind| self.of(*kind) > 0);
        let parts = kinds.map(|kind| Self::phrase(kind, self.of(kind)));
        match parts.collect::<Vec<_>>() {
            parts if parts.is_empty() => f.write_str("no changes"),
            parts => f.write_str(&parts.join(", ")),
        }
    }
}
