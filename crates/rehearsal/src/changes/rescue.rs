//! Keeping in the plan whatever holds the content of a file that the plan deletes.
//!
//! `mv report.csv ~/`, or an archive into an ignored folder, must not leave only the delete.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use dryrun_plan::tree::{Disk, Tree};
use dryrun_plan::{Action, ActionMap, Change, Draft, Fingerprint, Mode, Staged, Target};

use super::leftovers::{Leftover, Leftovers};
use super::record::Recording;
use super::upper::ctime;

/// How much of a deleted file's start is looked for in other files, and the least that counts.
const HEAD_BYTES: u64 = 256;
const SHORTEST_HEAD: usize = 4;

/// The starts of files whose content cannot be searched: compressed, archived or encrypted.
const PACKED: [&[u8]; 12] = [
    b"\x1f\x8b",
    b"PK\x03\x04",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"BZh",
    b"7z\xbc\xaf",
    b"Rar!",
    b"\x04\x22\x4d\x18",
    b"age-encryption",
    b"-----BEGIN PGP",
    b"Salted__",
    b"# v2 git bundle",
];

/// Puts a `create` for each such file ahead of the deletes, which then build on it. Returns the
/// files, taken out of `leftovers`, and what could not be done.
///
/// `earlier` are the actions before `actions`. `was_download` says whether the command that was
/// running at a time had the network, in which case its archives come from elsewhere.
pub(crate) fn rescue(
    root: &Path,
    earlier: &[Arc<Action>],
    actions: &mut Vec<Arc<Action>>,
    leftovers: &mut Leftovers,
    blobs: PathBuf,
    was_download: impl Fn(i64) -> bool,
) -> (Vec<PathBuf>, Vec<String>) {
    let Some(deleted) = Deleted::among(root, actions).filter(|_| !leftovers.0.is_empty()) else {
        return Default::default();
    };
    let history: ActionMap = earlier
        .iter()
        .chain(&actions[..deleted.first])
        .filter(|it| it.change.is_file_action())
        .cloned()
        .collect();
    let first = actions[deleted.first].clone();
    let mut draft =
        Draft::new(Staged::new(root, &Disk, &history), first.call, first.id).unbounded();
    let mut recording = Recording::new(&mut draft, blobs);
    let (mut rescued, mut saves) = (Vec::new(), HashMap::new());
    leftovers.0.retain(|file| {
        let Some((now, saved)) = deleted.held_in(file, was_download(ctime(&file.found))) else {
            return true;
        };
        recording.attempt(&file.path, |it| it.put(&file.path, &file.place, &now));
        saves.insert(Target::new(root, &file.path), saved);
        rescued.push(file.path.clone());
        false
    });
    let problems = recording.problems;
    let mut creates = draft.finish("Holds what this plan deletes");
    for action in &mut creates {
        if let Change::Put(put) = &mut Arc::make_mut(action).change {
            put.sources.extend(saves.remove(&put.target).into_iter().flatten());
        }
    }
    actions.splice(deleted.first..deleted.first, creates);
    (rescued, problems)
}

struct Deleted {
    /// The position of the first delete.
    first: usize,
    by_content: HashMap<Fingerprint, Vec<Target>>,
    sizes: BTreeSet<u64>,
    heads: Option<AhoCorasick>,
}

impl Deleted {
    fn among(root: &Path, actions: &[Arc<Action>]) -> Option<Self> {
        let (mut first, mut origins) = (None, HashMap::new());
        let (mut by_content, mut heads) = (HashMap::<_, Vec<_>>::new(), BTreeSet::new());
        for (at, action) in actions.iter().enumerate() {
            match &action.change {
                Change::Move(moved) => {
                    _ = origins.insert(&moved.to, *origins.get(&moved.from).unwrap_or(&&moved.from))
                }
                Change::Delete { target, before } if before.size() > 0 => {
                    first.get_or_insert(at);
                    by_content
                        .entry(before.clone().with_mode(Mode(0)))
                        .or_default()
                        .push(target.clone());
                    heads.insert(head_of(&origins.get(target).unwrap_or(&target).under(root)));
                }
                _ => {}
            }
        }
        heads.retain(|head| head.len() >= SHORTEST_HEAD);
        let sizes = by_content.keys().map(Fingerprint::size).collect();
        Some(Self { first: first?, heads: AhoCorasick::new(heads).ok(), by_content, sizes })
    }

    /// The fingerprint of `file`, and the deleted files that it may hold, if there are any.
    fn held_in(
        &self,
        file: &Leftover,
        is_download: bool,
    ) -> Option<(Fingerprint, BTreeSet<Target>)> {
        if !file.found.is_file()
            || (file.is_machine_made && !self.sizes.contains(&file.found.len()))
        {
            return None;
        }
        let now = Fingerprint::take(&Disk, &file.place).ok()?;
        let start = head_of(&file.place);
        let saved: BTreeSet<_> =
            if let Some(same) = self.by_content.get(&now.clone().with_mode(Mode(0))) {
                same.iter().cloned().collect()
            } else if file.is_machine_made {
                return None;
            } else if (!is_download && PACKED.iter().any(|magic| start.starts_with(magic)))
                || self.has_a_head(&file.place)
            {
                self.by_content.values().flatten().cloned().collect()
            } else {
                return None;
            };
        Some((now, saved))
    }

    fn has_a_head(&self, place: &Path) -> bool {
        let search = self.heads.as_ref().zip(File::open(place).ok());
        search.is_some_and(|(heads, file)| {
            heads.stream_find_iter(file).next().is_some_and(|it| it.is_ok())
        })
    }
}

fn head_of(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    let _ = Disk.open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    head
}
