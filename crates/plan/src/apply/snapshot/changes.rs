//! What a command has changed, with the old versions put where undo finds them.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::scope::readable;
use super::{Entry, Kept, Snapshot, from_git, is_same};
use crate::action::ActionId;
use crate::apply::files::{Unsynced, twin_of};
use crate::apply::repository::hold_objects;
use crate::fingerprint::{Fingerprint, Hash, LARGE_FILE_BYTES, Mode};
use crate::git::path_in;
use crate::journal::{Changed, Event, RunFolder};
use crate::target::Target;
use crate::tree::{FileType, Metadata, Tree};

/// A file up to this size is saved again once a command has changed it, since a person may have
/// edited it while that ran.
const MAX_HAND_MADE_BYTES: u64 = 1 << 20;

/// A path that is not as it was at the last look.
struct Difference {
    then: Option<Entry>,
    now: Option<Metadata>,
}

impl Snapshot<'_> {
    /// All that is different since the last look, which the command `by` is taken to have done.
    /// `planned` are the paths of the plan's file actions.
    pub fn changes(
        &mut self,
        by: ActionId,
        run: &RunFolder,
        planned: &HashSet<&Target>,
    ) -> io::Result<Vec<Event>> {
        let tree = self.ports.tree;
        let mut differences = self.differences()?;
        self.fetch_from_git(&mut differences, &run.holding().join(format!("from-git-{by}")))?;
        let ignored = self.ignored(differences.keys());
        let (mut events, mut unsaved, mut unsynced) = (Vec::new(), Vec::new(), Unsynced::default());
        for (path, Difference { then, now }) in differences {
            let target = Target::new(self.root, &path);
            let Some(after) = readable(fingerprint(tree, &path, &path))? else {
                unsaved.push(Event::Unsaved(target));
                continue;
            };
            let (before, copy) = self.old_version(&path, then.as_ref())?;
            if before == after {
                self.entries
                    .extend(then.zip(now).map(|(then, found)| (path, Entry { found, ..then })));
                continue;
            }
            let is_made = then.as_ref().is_some_and(|it| matches!(it.kept, Kept::Made(_)));
            let saved = run.saved(&target, &before);
            match (copy, &then) {
                _ if before.same_content(&after) => {}
                (Some(copy), Some(then)) => {
                    tree.remove_if_there(&saved)?;
                    tree.rename_new(&copy, &saved)?;
                    // A hard link may still be a file of the project.
                    if matches!(then.kept, Kept::Copy(_)) {
                        tree.set_mode(&saved, then.found.mode)?;
                        tree.set_mtime(&saved, Some(then.found.mtime))?;
                    }
                    then.twin
                        .as_ref()
                        .map_or(Ok(()), |twin| tree.rename_over(twin, &twin_of(&saved)))?;
                    unsynced.add(&saved);
                }
                _ if before.is_file() && !is_made => unsaved.push(Event::Unsaved(target.clone())),
                _ => {}
            }
            let was = then.map(|it| it.found);
            let is_unnamed = !(after == Fingerprint::Absent
                || self.scope.is_named(&path)
                || planned.contains(&target));
            events.push(Event::Changed(Changed {
                is_unsure: is_unnamed && self.scope.is_busy(),
                is_unnamed,
                is_ignored: ignored.contains(&path),
                is_again: is_made,
                is_in_place: was.zip(now).is_some_and(|(was, now)| {
                    was.names > 1 && was.identity == now.identity && before.is_file()
                }),
                by,
                target,
                before,
                after: after.clone(),
            }));
            if let Some(found) = now {
                let is_hand_made = was.is_some() && !is_made && found.size <= MAX_HAND_MADE_BYTES;
                let kept = match found.file_type {
                    FileType::File if is_hand_made && self.has_room_for(&found) => Kept::Copy(None),
                    FileType::File => Kept::Made(after),
                    _ => Kept::Known(after),
                };
                self.entries.insert(path, Entry { found, kept, twin: None });
            }
        }
        unsynced.sync(tree)?;
        events.extend(unsaved);
        events.extend(self.repository_changes(by, run)?);
        self.is_fresh = true;
        Ok(events)
    }

    /// Takes the entries of all that differs out of the snapshot.
    fn differences(&mut self) -> io::Result<BTreeMap<PathBuf, Difference>> {
        let mut found = self.scope.look(self.ports.tree)?;
        let mut differences = BTreeMap::new();
        for (path, mut entry) in std::mem::take(&mut self.entries) {
            match found.remove(&path) {
                Some(now) if is_same(&now, &entry.found) => {
                    // Its names are counted without the snapshot's own.
                    entry.found.ctime = now.ctime;
                    self.entries.insert(path, entry);
                }
                // It has become a cache, or lies in a folder that can no longer be read.
                None if !matches!(self.ports.tree.metadata(&path), Ok(None)) => {}
                now => _ = differences.insert(path, Difference { then: Some(entry), now }),
            }
        }
        differences.extend(
            found.into_iter().map(|(path, now)| (path, Difference { then: None, now: Some(now) })),
        );
        Ok(differences)
    }

    /// Makes copies in `folder` of those that were left to git.
    fn fetch_from_git(
        &mut self,
        differences: &mut BTreeMap<PathBuf, Difference>,
        folder: &Path,
    ) -> io::Result<()> {
        let entries = differences.values_mut().filter_map(|it| it.then.as_mut());
        let mut entries = Vec::from_iter(entries.filter(|it| matches!(it.kept, Kept::InGit(_))));
        if entries.is_empty() {
            return Ok(());
        }
        let blobs = entries.iter_mut().map(|it| std::mem::replace(&mut it.kept, Kept::Not));
        let blobs = Vec::from_iter(
            blobs.filter_map(|it| if let Kept::InGit(blob) = it { Some(blob) } else { None }),
        );
        let tree = self.ports.tree;
        crate::tree::remove_all(tree, folder)?;
        tree.make_folder(folder, Mode(0o700))?;
        self.folders.push(folder.to_owned());
        from_git::read(self.ports.shell, &Vec::from_iter(&blobs), |at, content| {
            let place = folder.join(at.to_string());
            tree.write_new(&place, content)?;
            entries[at].kept = Kept::Copy(Some(place));
            Ok(())
        })
    }

    /// What was at `path`, and where its content is kept.
    fn old_version(
        &self,
        path: &Path,
        entry: Option<&Entry>,
    ) -> io::Result<(Fingerprint, Option<PathBuf>)> {
        let Some(Entry { found, kept, .. }) = entry else { return Ok((Fingerprint::Absent, None)) };
        let tree = self.ports.tree;
        let by_time =
            Fingerprint::LargeFile { mode: found.mode, size: found.size, mtime: found.mtime };
        let is_intact = |link| {
            tree.metadata(link).is_ok_and(|it| {
                it.is_some_and(|it| (it.size, it.mtime) == (found.size, found.mtime))
            })
        };
        Ok(match kept {
            Kept::Known(state) | Kept::Made(state) => (state.clone(), None),
            Kept::Link(Some(link)) if !is_intact(link) => (by_time, None),
            Kept::Copy(Some(copy)) | Kept::Link(Some(copy)) if found.size > LARGE_FILE_BYTES => {
                (by_time, Some(copy.clone()))
            }
            Kept::Copy(Some(copy)) | Kept::Link(Some(copy)) => {
                match readable(fingerprint(tree, path, copy))? {
                    Some(state) => (state.with_mode(found.mode), Some(copy.clone())),
                    None => (by_time, None),
                }
            }
            _ => (by_time, None),
        })
    }

    /// Those of `paths` that git ignores.
    fn ignored<'p>(&self, paths: impl Iterator<Item = &'p PathBuf>) -> HashSet<PathBuf> {
        let Some(top) = self.scope.repository.as_ref().map(|it| &it.top) else {
            return HashSet::new();
        };
        let inside =
            paths.filter_map(|it| it.strip_prefix(top).ok()).filter(|it| !it.starts_with(".git"));
        let asked = Vec::from_iter(
            inside.flat_map(|it| [b"./", it.as_os_str().as_encoded_bytes(), b"\0"].concat()),
        );
        // It fails if there are none.
        let ask = || self.ports.shell.git(top, &["check-ignore", "-z", "--stdin"], &asked).ok();
        let listed = (!asked.is_empty()).then(ask).flatten().unwrap_or_default();
        listed
            .split(|byte| *byte == 0)
            .filter(|it| !it.is_empty())
            .map(|it| path_in(it).under(top))
            .collect()
    }

    fn repository_changes(&mut self, by: ActionId, run: &RunFolder) -> io::Result<Option<Event>> {
        let before = self.repository.take();
        self.repository = self.read_repository();
        let (Some(before), Some(now), Some(folders)) =
            (before, &self.repository, &self.scope.repository)
        else {
            return Ok(None);
        };
        let mut git = before.changes_to(now);
        // These say what a remote has, and undo cannot change that.
        git.refs.retain(|name, _| !name.starts_with("refs/remotes/"));
        if git.subjects().is_empty() {
            return Ok(None);
        }
        let run_git =
            |arguments: &[&str], input: &[u8]| self.ports.shell.git(&folders.top, arguments, input);
        hold_objects(self.ports.tree, run, by, &git, &before, &run_git)?;
        Ok(Some(Event::Repository { by, git }))
    }
}

/// The fingerprint of the version of `path` that is at `place`.
fn fingerprint(tree: &dyn Tree, path: &Path, place: &Path) -> io::Result<Fingerprint> {
    let is_index = path.ends_with("index") && path.iter().any(|name| name == ".git");
    let index = Fingerprint::GitIndex { mode: Mode(0), hash: Hash::of(b"") };
    Fingerprint::take_like(tree, place, if is_index { &index } else { &Fingerprint::Absent })
}
