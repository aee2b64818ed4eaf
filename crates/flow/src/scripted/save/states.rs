//! The files behind a real run's fingerprints.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use dryrun_plan::apply::{Bash, Shell};
use dryrun_plan::net::Contents;
use dryrun_plan::project::POLICY_FILE;
use dryrun_plan::tree::{Disk, Tree};
use dryrun_plan::{Action, Change, Fingerprint, GroupKind, Hash, MAX_CONTENT_BYTES, Mode, Target};

use super::SaveError;
use crate::scripted::files::{Files, State};

pub(super) struct States<'a> {
    pub contents: &'a Contents<'a>,
    pub root: &'a Path,
    pub umask: u32,
}

impl States<'_> {
    /// As much of the tree as `actions` were worked out from.
    pub fn before(
        &self,
        actions: &[Arc<Action>],
        looked_at: &[Target],
    ) -> Result<Files, SaveError> {
        let changes = || actions.iter().filter(|it| is_saved(it)).map(|action| &action.change);
        let mut first = BTreeMap::new();
        for change in changes() {
            let made = if let Change::Put(put) = change { &put.parents[..] } else { &[] };
            let made = made.iter().map(|folder| (folder, &Fingerprint::Absent));
            for (target, state) in made.chain(change.effects().map(|it| (it.target, it.before))) {
                first.entry(target.clone()).or_insert_with(|| state.clone());
            }
        }
        let mut files = BTreeMap::new();
        for (target, state) in &first {
            files.insert(target.clone(), self.state(target, state, None)?);
        }

        // Where the plan cannot tell what one of these was, it is taken as it is now.
        let policy = Target::new(self.root, &self.root.join(POLICY_FILE));
        let named = changes().flat_map(Change::named).filter(|it| !it.target.is_outside());
        let looked_at = looked_at.iter().filter(|it| !it.is_outside());
        let others = changes().flat_map(Change::sources).chain(looked_at).chain([&policy]);
        let others = others.map(|it| (it, None));
        for (target, before) in named.map(|it| (&it.target, it.before.as_ref())).chain(others) {
            if !files.contains_key(target) {
                let then = before.and_then(|before| self.state(target, before, None).ok());
                files.extend(then.or_else(|| self.now(target)).map(|it| (target.clone(), it)));
            }
        }
        // A folder goes without saying if something is in it.
        let folders = first
            .keys()
            .filter_map(Target::parent)
            .chain(changes().flat_map(Change::folders).cloned());
        for folder in folders {
            let is_filled = |(path, state): (&Target, &State)| {
                !matches!(state, State::Absent) && path.as_path().starts_with(folder.as_path())
            };
            if !files.range(folder.clone()..).take(2).any(is_filled) {
                files.entry(folder).or_insert(State::Folder(None));
            }
        }
        files.retain(|target, state| !target.is_root() && !matches!(state, State::Absent));
        Ok(Files(files))
    }

    /// What `actions` leave at each of their paths.
    pub fn after(&self, actions: &[Arc<Action>]) -> Result<Files, SaveError> {
        let mut ends = BTreeMap::new();
        for effect in
            actions.iter().filter(|it| is_saved(it)).flat_map(|action| action.change.effects())
        {
            ends.entry(effect.target).or_insert((effect.before, effect.after)).1 = effect.after;
        }
        let file = |(target, (before, after)): (&Target, (&Fingerprint, _))| {
            Ok((target.clone(), self.state(target, after, Some(before))?))
        };
        ends.into_iter().map(file).collect::<Result<_, _>>().map(Files)
    }

    fn now(&self, target: &Target) -> Option<State> {
        let path = target.under(self.root);
        match Fingerprint::take(&Disk, &path).ok()? {
            Fingerprint::File { size, mode, .. } if size <= MAX_CONTENT_BYTES => {
                Some(State::File(Disk.read(&path).ok()?.into(), self.unusual(mode, 0o666)))
            }
            other => self.state(target, &other, None).ok(),
        }
    }

    /// `state` with its content. Its mode is given unless it goes without saying after `old`.
    fn state(
        &self,
        target: &Target,
        state: &Fingerprint,
        old: Option<&Fingerprint>,
    ) -> Result<State, SaveError> {
        let old_mode =
            old.filter(|old| old.file_type() == state.file_type()).and_then(Fingerprint::mode);
        let said = |mode, usual| match old_mode {
            Some(old) => Some(mode).filter(|mode| *mode != old),
            None => self.unusual(mode, usual),
        };
        Ok(match state {
            Fingerprint::Absent | Fingerprint::Special => State::Absent,
            Fingerprint::Link { to } => State::Link(to.clone()),
            Fingerprint::Folder { mode } | Fingerprint::Tree { mode, .. } => {
                State::Folder(said(*mode, 0o777))
            }
            Fingerprint::File { mode, .. }
            | Fingerprint::LargeFile { mode, .. }
            | Fingerprint::GitIndex { mode, .. } => {
                let content = self.contents.of(state).or_else(|| self.committed(target, state));
                State::File(
                    content.ok_or_else(|| SaveError::Lost(target.clone()))?,
                    said(*mode, 0o666),
                )
            }
        })
    }

    fn unusual(&self, mode: Mode, usual: u32) -> Option<Mode> {
        Some(mode).filter(|mode| mode.0 != usual & !self.umask)
    }

    /// A stale target has been edited since, but git may have what it was.
    fn committed(&self, target: &Target, state: &Fingerprint) -> Option<Arc<[u8]>> {
        let object = format!("HEAD:./{}", target.as_path().to_str()?);
        let content = Bash.git(self.root, &["cat-file", "blob", &object], b"").ok()?;
        (state.hash() == Some(Hash::of(&content))).then(|| content.into())
    }
}

/// Answers have no build folders, and nothing of git.
pub(super) fn is_saved(action: &Action) -> bool {
    !action.is_in(GroupKind::Build) && !action.is_in(GroupKind::Repository)
}
