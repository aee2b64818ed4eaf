//! Keeping in the plan whatever holds the content of a file that the plan deletes or guts.
//!
//! `mv report.csv ~/`, or an archive into an ignored folder, must not leave only the delete.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use dryrun_plan::diff::trimmed_lines;
use dryrun_plan::tree::{Disk, Tree};
use dryrun_plan::{Action, ActionMap, Change, Draft, Fingerprint, Mode, Staged, Target};

use super::contest::{CONTESTED, Contest};
use super::halves;
use super::leftovers::{Leftover, Leftovers};
use super::record::Recording;
use super::repository::RepositoryWatch;
use super::upper::{Upper, ctime};
use crate::layout::Layout;

/// How much of a lost file's start is looked for in other files, and the least that counts.
const HEAD_BYTES: usize = 256;
const SHORTEST_HEAD: usize = 4;

/// The longest line in this much of it is looked for too, unless even that could be chance.
const SAMPLE_BYTES: u64 = 16 << 10;
const SHORTEST_LINE: usize = 40;

/// Even in a cache, a file with such a name may be somebody's backup.
const ARCHIVES: &str = "tar tgz gz bz2 xz zst zip 7z bundle";

/// The starts of files whose content cannot be searched: compressed, encrypted or in tables.
const PACKED: [&[u8]; 14] = [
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
    b"SQLite format 3",
    b"PAR1",
    b"# v2 git bundle",
];

pub(crate) struct Rescue<'a> {
    pub layout: &'a Layout,
    pub contest: &'a Contest,
    pub repository: Option<&'a RepositoryWatch>,
    pub blobs: PathBuf,
    /// Whether the command that was running at a time had the network, in which case its archives
    /// come from elsewhere.
    pub was_download: &'a dyn Fn(i64) -> bool,
}

impl Rescue<'_> {
    /// Puts a `create` for each such file ahead of the losses, which then build on it. Returns the
    /// files, taken out of `leftovers`, and what could not be done.
    ///
    /// `earlier` are the actions before `actions`.
    pub fn add_to(
        self,
        earlier: &[Arc<Action>],
        actions: &mut Vec<Arc<Action>>,
        leftovers: &mut Leftovers,
    ) -> (Vec<PathBuf>, Vec<String>) {
        let root = self.layout.root();
        let Some(losses) = (!leftovers.0.is_empty())
            .then(|| Losses::among(self.layout, self.repository, actions))
            .flatten()
        else {
            return Default::default();
        };
        let before = earlier.iter().chain(&actions[..losses.first]);
        let history: ActionMap = before.filter(|it| it.change.is_file_action()).cloned().collect();
        let first = actions[losses.first].clone();
        let mut draft =
            Draft::new(Staged::new(root, &Disk, &history), first.call, first.id).unbounded();
        let mut recording = Recording::new(&mut draft, self.blobs);
        let (mut rescued, mut saves, mut unsaved) = (Vec::new(), HashMap::new(), HashSet::new());
        leftovers.0.retain(|file| {
            let (is_download, is_temporary) =
                ((self.was_download)(ctime(&file.found)), self.layout.is_temporary(&file.path));
            // In a temporary folder, only what holds a deleted file's last copy is worth a refusal.
            let kinds = [
                Some(&losses.deleted),
                (!is_temporary).then_some(&losses.committed),
                (!is_temporary).then_some(&losses.gutted),
            ];
            let saved: BTreeSet<_> = kinds
                .into_iter()
                .flatten()
                .flat_map(|lost| lost.held_in(file, is_download, is_temporary))
                .collect();
            if saved.is_empty() {
                return true;
            }
            let problems = recording.problems.len();
            recording.attempt(&file.path, |it| {
                it.put(&file.path, &file.place, &Fingerprint::take(&Disk, &file.place)?)
            });
            if recording.problems.len() > problems {
                unsaved.extend(saved);
                return true;
            }
            saves.insert(Target::new(root, &file.path), saved);
            rescued.push(file.path.clone());
            false
        });
        let problems = recording.problems;
        let mut creates = draft.finish("Holds what this plan deletes or overwrites");
        for action in &mut creates {
            if let Change::Put(put) = &mut Arc::make_mut(action).change {
                put.sources.extend(saves.remove(&put.target).into_iter().flatten());
            }
        }
        halves::hold_back(&mut creates, CONTESTED, |change| {
            change.effects().any(|it| self.contest.covers(&it.target.under(root)))
        });
        halves::hold_back(actions, "what holds its content could not be recorded", |change| {
            change.destroyed().is_some_and(|it| unsaved.contains(it.target))
        });
        actions.splice(losses.first..losses.first, creates);
        (rescued, problems)
    }
}

/// What a plan takes away.
struct Losses {
    /// The position of the first action that does.
    first: usize,
    deleted: Lost,
    /// Deleted files that git still has.
    committed: Lost,
    /// Uncommitted files that keep less than half of their lines.
    gutted: Lost,
}

impl Losses {
    fn among(
        layout: &Layout,
        repository: Option<&RepositoryWatch>,
        actions: &[Arc<Action>],
    ) -> Option<Self> {
        let (root, upper) = (layout.root(), Upper::new(&layout.project));
        let (mut first, mut origins) = (None, HashMap::new());
        let (mut deleted, mut committed, mut gutted) = (Vec::new(), Vec::new(), Vec::new());
        let in_git =
            LazyCell::new(|| repository.map(RepositoryWatch::committed_files).unwrap_or_default());
        for (at, action) in actions.iter().enumerate() {
            let Some(effect) = action.change.effects().next() else { continue };
            let (target, before) = (effect.target, effect.before);
            let real = origins.get(target).unwrap_or(&target).under(root);
            let sample = || sample_of(&real);
            match &action.change {
                Change::Move(moved) => {
                    origins.insert(&moved.to, *origins.get(&moved.from).unwrap_or(&&moved.from));
                    continue;
                }
                Change::Delete { .. } if before.is_file() && in_git.contains(&real) => {
                    committed.push((target, before, sample()))
                }
                Change::Delete { .. } if !before.is_folder() => {
                    deleted.push((target, before, sample()))
                }
                change
                    if change.destroyed().is_some()
                        && let old = sample()
                        && is_gutted(&old, &sample_of(&upper.place_of(&target.under(root))))
                        && !in_git.contains(&real) =>
                {
                    gutted.push((target, before, old))
                }
                _ => continue,
            }
            first.get_or_insert(at);
        }
        Some(Self {
            first: first?,
            deleted: Lost::new(&deleted, true),
            committed: Lost::new(&committed, true),
            gutted: Lost::new(&gutted, false),
        })
    }
}

/// Lost files, by all that another file may be recognised by.
#[derive(Default)]
struct Lost {
    /// Empty files and links are all alike, so their names count too.
    by_content: HashMap<(Fingerprint, Option<OsString>), Vec<Target>>,
    by_stem: HashMap<OsString, Vec<Target>>,
    with_content: Vec<Target>,
    sizes: BTreeSet<u64>,
    passages: Option<AhoCorasick>,
}

impl Lost {
    /// What is still there may well share its stem with what is built from it.
    fn new(files: &[(&Target, &Fingerprint, Vec<u8>)], are_gone: bool) -> Self {
        let (mut lost, mut passages) = (Self::default(), BTreeSet::new());
        for (target, before, sample) in files {
            lost.by_content
                .entry(key(target.as_path(), before))
                .or_default()
                .push((*target).clone());
            if before.is_file() && before.size() > 0 {
                let stem = target.as_path().file_prefix().filter(|_| are_gone);
                stem.into_iter().for_each(|stem| {
                    lost.by_stem.entry(stem.into()).or_default().push((*target).clone())
                });
                lost.with_content.push((*target).clone());
                lost.sizes.insert(before.size());
                let line = trimmed_lines(sample)
                    .max_by_key(|it| it.len())
                    .filter(|it| it.len() >= SHORTEST_LINE);
                let found =
                    line.into_iter().chain([&sample[..]]).filter(|it| it.len() >= SHORTEST_HEAD);
                passages.extend(found.map(|it| &it[..it.len().min(HEAD_BYTES)]));
            }
        }
        Self { passages: AhoCorasick::new(passages).ok(), ..lost }
    }

    /// The lost files that `file` may hold.
    fn held_in(&self, file: &Leftover, is_download: bool, is_temporary: bool) -> Vec<Target> {
        let is_archive =
            file.path.extension().is_some_and(|end| ARCHIVES.split(' ').any(|it| end == it));
        let is_by_hand =
            !file.is_machine_made || (is_archive && !is_download && file.under.is_none());
        if self.by_content.is_empty()
            || !(file.found.is_file() || file.found.is_symlink())
            || !(is_by_hand || self.sizes.contains(&file.found.len()))
        {
            return Vec::new();
        }
        let now = Fingerprint::take(&Disk, &file.place).ok();
        let is_packed = || {
            let start = sample_of(&file.place);
            !is_download && PACKED.iter().any(|magic| start.starts_with(magic))
        };
        let held = match now.and_then(|now| self.by_content.get(&key(&file.path, &now))) {
            Some(same) => Some(same),
            None if !is_by_hand || !file.found.is_file() => None,
            None if is_packed() || self.has_a_passage(&file.place) => Some(&self.with_content),
            None => file
                .path
                .file_prefix()
                .filter(|_| !is_temporary)
                .and_then(|it| self.by_stem.get(it)),
        };
        held.cloned().unwrap_or_default()
    }

    fn has_a_passage(&self, place: &Path) -> bool {
        let search = self.passages.as_ref().zip(File::open(place).ok());
        search.is_some_and(|(passages, file)| {
            passages.stream_find_iter(file).next().is_some_and(|it| it.is_ok())
        })
    }
}

fn key(path: &Path, state: &Fingerprint) -> (Fingerprint, Option<OsString>) {
    let name = path.file_name().filter(|_| !state.is_file() || state.size() == 0);
    (state.clone().with_mode(Mode(0)), name.map(Into::into))
}

fn is_gutted(old: &[u8], new: &[u8]) -> bool {
    let kept: HashSet<_> = trimmed_lines(new).collect();
    trimmed_lines(old).filter(|line| kept.contains(line)).count() * 2 < trimmed_lines(old).count()
}

fn sample_of(path: &Path) -> Vec<u8> {
    let mut sample = Vec::new();
    let _ = Disk.open(path).and_then(|file| file.take(SAMPLE_BYTES).read_to_end(&mut sample));
    sample
}
