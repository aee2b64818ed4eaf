//! Carrying one file's change over to the version that `HEAD` or the index has.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use dryrun_plan::git::blob_name;
use dryrun_plan::net::Contents;
use dryrun_plan::tree::Disk;
use dryrun_plan::{Fingerprint, Target};

use super::{Entries, Entry, Repository};
use crate::walk::FileChange;

const LINK: &str = "120000";

pub(super) struct Carrier<'a> {
    pub repository: &'a Repository<'a>,
    pub contents: &'a Contents<'a>,
    pub scratch: &'a Path,
}

/// A change, in git's terms.
pub(super) struct Versions {
    path: PathBuf,
    pub origin: PathBuf,
    is_new: bool,
    is_mingled: bool,
    /// `None` if there was no file, or its content is no longer at hand.
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Versions {
    /// Whether the file was just what `entries` have, before the change.
    pub fn was_as_in(&self, entries: &Entries) -> bool {
        let is_known = self.is_new || self.before.is_some();
        is_known && !self.is_mingled && entries.get(&self.origin) == self.before.as_ref()
    }
}

pub(super) enum Carried {
    /// The path gets this entry, or none.
    To(Option<Entry>),
    /// The file was there before, and git did not have it. It is a person's to add.
    Untracked,
    Conflict,
}

impl Carrier<'_> {
    /// Stores each of `files` that is still as it was applied, with one run of git for most.
    pub fn store_as_on_disk<'t>(
        &self,
        files: &[(&'t Target, &FileChange)],
    ) -> io::Result<HashMap<&'t Target, Entry>> {
        let (mut stored, mut plain, mut paths) = (HashMap::new(), Vec::new(), String::new());
        for (target, FileChange { after, .. }) in files {
            let path = target.under(self.repository.root);
            match path.to_str().filter(|it| after.is_file() && !it.contains(char::is_control)) {
                _ if Fingerprint::take(&Disk, &path)? != *after => {}
                Some(path) => {
                    plain.push((*target, mode(after)));
                    paths += &format!("{path}\n");
                }
                None => stored.extend(self.entry(&path, after)?.map(|entry| (*target, entry))),
            }
        }
        let objects =
            self.repository.ask(&["hash-object", "-w", "--stdin-paths"], paths.as_bytes())?;
        let entry = |mode: &str, object: &str| Entry { mode: mode.into(), object: object.into() };
        stored.extend(
            plain.into_iter().zip(objects.lines()).map(|((at, mode), it)| (at, entry(mode, it))),
        );
        Ok(stored)
    }

    /// The entry that `entries` have for where `change` began, if that is what was there. It misses
    /// a file that git filters.
    pub fn known_before(&self, change: &FileChange, entries: &Entries) -> Option<Entry> {
        let entry = entries.get(&change.origin.under(self.repository.root))?;
        let content = self.contents.of(&change.before).filter(|_| change.before.is_file())?;
        (blob_name(&content, entry.object.len() > 40) == entry.object)
            .then(|| Entry { mode: mode(&change.before).into(), ..entry.clone() })
    }

    /// `first` and `stored` spare asking git for what is known.
    pub fn versions(
        &self,
        target: &Target,
        change: &FileChange,
        first: &Entries,
        stored: Option<&Entry>,
    ) -> io::Result<Versions> {
        let root = self.repository.root;
        let (path, origin) = (target.under(root), change.origin.under(root));
        let after =
            stored.map_or_else(|| self.entry(&path, &change.after), |it| Ok(Some(it.clone())))?;
        if after.is_none() && change.after != Fingerprint::Absent {
            return Err(io::Error::other(format!("{target} has changed since it was applied")));
        }
        let before = match change.before.same_content(&change.after) {
            true => after.clone().map(|it| Entry { mode: mode(&change.before).into(), ..it }),
            false if let Some(entry) = self.known_before(change, first) => Some(entry),
            false => self.entry(&origin, &change.before)?,
        };
        let (is_new, is_mingled) = (change.before == Fingerprint::Absent, change.is_mingled);
        Ok(Versions { is_new, is_mingled, path, origin, before, after })
    }

    /// Returns the entry that the file gets in `entries` once `change` is merged in, or why it gets none.
    pub fn carry(&self, change: &Versions, entries: &Entries) -> io::Result<Carried> {
        let Some(after) = &change.after else { return Ok(Carried::To(None)) };
        Ok(match (&change.before, entries.get(&change.origin)) {
            _ if entries.get(&change.path) == Some(after) => Carried::To(Some(after.clone())),
            _ if change.is_mingled => Carried::Conflict,
            _ if change.is_new => Carried::To(Some(after.clone())),
            (_, None) => Carried::Untracked,
            (None, Some(_)) => Carried::Conflict,
            (Some(before), Some(theirs)) => {
                let mode = if before.mode == after.mode { &theirs.mode } else { &after.mode };
                match self.merge(before, theirs, after)? {
                    Some(object) => Carried::To(Some(Entry { mode: mode.clone(), object })),
                    None => Carried::Conflict,
                }
            }
        })
    }

    /// The object with both sides' changes to `base`, unless they clash.
    fn merge(&self, base: &Entry, theirs: &Entry, ours: &Entry) -> io::Result<Option<String>> {
        let git = self.repository;
        if (theirs.mode == LINK) != (base.mode == LINK) {
            return Ok(None);
        } else if theirs.object == base.object {
            return Ok(Some(ours.object.clone()));
        } else if ours.object == base.object {
            return Ok(Some(theirs.object.clone()));
        }
        let mut files = Vec::new();
        for (name, entry) in [("theirs", theirs), ("base", base), ("ours", ours)] {
            let file = self.scratch.join(name);
            fs::write(&file, git.run(None, &["cat-file", "blob", &entry.object], b"")?)?;
            files.push(file.to_string_lossy().into_owned());
        }
        let merged =
            git.run(None, &["merge-file", "--stdout", &files[0], &files[1], &files[2]], b"");
        merged.ok().map(|text| git.ask(&["hash-object", "-w", "--stdin"], &text)).transpose()
    }

    /// Stores `state` as git would at `path`, if it is a file or a link and its content is at hand.
    pub fn entry(&self, path: &Path, state: &Fingerprint) -> io::Result<Option<Entry>> {
        let (git, name) = (self.repository, path.to_string_lossy());
        let stored = match state {
            Fingerprint::Absent => None,
            Fingerprint::Link { to } => {
                Some(git.ask(&["hash-object", "-w", "--stdin"], to.as_os_str().as_bytes()))
            }
            // The path decides on line ends and filters.
            file if let Some(content) = self.contents.of(file) => {
                Some(git.ask(&["hash-object", "-w", "--stdin", "--path", &name], &content))
            }
            too_large => (Fingerprint::take(&Disk, path)? == *too_large)
                .then(|| git.ask(&["hash-object", "-w", "--", &name], b"")),
        };
        Ok(stored.transpose()?.map(|object| Entry { mode: mode(state).into(), object }))
    }
}

fn mode(state: &Fingerprint) -> &'static str {
    match state.mode() {
        None => LINK,
        Some(mode) if mode.0 & 0o100 != 0 => "100755",
        Some(_) => "100644",
    }
}
