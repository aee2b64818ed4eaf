//! Whether an action may be carried out, as things stand at this moment.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;

use crate::action::{Change, Command, Effect, Put};
use crate::content::Content;
use crate::fingerprint::Fingerprint;
use crate::history::ActionMap;
use crate::journal::{Changed, Event, Skip};
use crate::project;
use crate::staged::Staged;
use crate::target::Target;
use crate::tree::{FileType, Tree};

/// What looking at the tree says about an action.
pub(super) enum Readiness {
    Ready,
    /// Its work is done already, and that is no cause for alarm.
    AlreadySo,
    Skip(Skip),
}

pub(super) struct Checker<'a> {
    pub tree: &'a dyn Tree,
    pub root: &'a Path,
    pub allow_outside: bool,
    /// Temporary files that count as inside.
    pub carried: HashSet<Target>,
    /// An undo is content with any target that is back as it was.
    pub is_undo: bool,
    /// What the plan's own commands have done, which makes no later command stale.
    changes: HashMap<Target, Vec<Changed>>,
    switches: Vec<(Option<String>, Option<String>)>,
}

impl<'a> Checker<'a> {
    pub fn new(tree: &'a dyn Tree, root: &'a Path, allow_outside: bool) -> Self {
        let (carried, changes, switches) = Default::default();
        Self { tree, root, allow_outside, carried, is_undo: false, changes, switches }
    }

    /// Takes note of a command's side effect.
    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::Changed(changed) => {
                self.changes.entry(changed.target.clone()).or_default().push(changed.clone());
            }
            Event::Switched { from, to } => self.switches.push((from.clone(), to.clone())),
            _ => {}
        }
    }

    /// A path of `change` that is written as outside the project, and may not be.
    pub fn forbidden<'c>(&self, change: &'c Change) -> Option<&'c Target> {
        let named =
            change.named().iter().filter(|named| named.may_change).map(|named| &named.target);
        let mut paths =
            change.effects().map(|effect| effect.target).chain(named).chain(change.folders());
        paths.find(|path| path.is_outside() && !self.allow_outside && !self.carried.contains(path))
    }

    pub fn file_action(&self, change: &Change) -> io::Result<Readiness> {
        let mut found = Vec::new();
        for effect in change.effects() {
            if let Some(why) = self.detour(effect.target)? {
                return Ok(Readiness::Skip(why));
            }
            match Fingerprint::take(self.tree, &effect.target.under(self.root)) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return Ok(stale(effect.target, "can no longer be read"));
                }
                now => found.push((effect, now?)),
            }
        }
        let is_unchanged = |(effect, now): &&(Effect, Fingerprint)| {
            let takes_back_a_folder =
                self.is_undo && now.is_folder() && *effect.after == Fingerprint::Absent;
            now == effect.before || (takes_back_a_folder && effect.before.is_folder())
        };
        if let Some((effect, now)) = found.iter().find(|it| !is_unchanged(it)) {
            let is_harmless = |(effect, now): &(Effect, Fingerprint)| match effect.before {
                Fingerprint::Absent if effect.after.is_folder() => now.is_folder(),
                _ => now == effect.after && (self.is_undo || self.carried.contains(effect.target)),
            };
            return Ok(match found.iter().all(is_harmless) {
                true => Readiness::AlreadySo,
                false => stale(effect.target, difference(effect.before, now)),
            });
        }
        Ok(match change {
            Change::Delete { target, before }
                if before.is_folder() && !self.tree.list(&target.under(self.root))?.is_empty() =>
            {
                stale(target, "is not empty")
            }
            Change::Put(Put { content: Some(Content::Copy(from)), after, .. })
                if !self.holds(from, after)? =>
            {
                stale(from, "no longer has the content to copy")
            }
            _ => Readiness::Ready,
        })
    }

    pub fn command(&self, command: &Command) -> io::Result<Readiness> {
        let mut branch = &command.branch;
        for (from, to) in &self.switches {
            branch = if from == branch { to } else { branch };
        }
        let branch_now = project::branch(self.tree, self.root);
        if branch_now != *branch && branch_now != command.branch {
            let [then, now] = [branch, &branch_now].map(|name| name.as_deref().unwrap_or("none"));
            return Ok(Readiness::Skip(Skip::Stale(format!(
                "the branch is {now}, and was {then}"
            ))));
        }
        if let Some(why) =
            self.detour(&Target::new(self.root, &command.folder.under(self.root).join("_")))?
        {
            return Ok(Readiness::Skip(why));
        }
        if self.tree.file_type(&command.folder.under(self.root))?.is_none() {
            return Ok(stale(&command.folder, "is gone"));
        }
        for named in &command.names {
            if let Some(why) = self.detour(&named.target)?.filter(|_| named.may_change) {
                return Ok(Readiness::Skip(why));
            }
            // What is outside and only read, such as a program, differs from machine to machine.
            let Some(before) =
                named.before.as_ref().filter(|_| named.may_change || !named.target.is_outside())
            else {
                continue;
            };
            let mut expected = before;
            for changed in self.changes.get(&named.target).into_iter().flatten() {
                expected = if changed.before == *expected { &changed.after } else { expected };
            }
            let now = Fingerprint::take(self.tree, &named.target.under(self.root))?;
            if now != *expected && now != *before {
                return Ok(stale(&named.target, difference(expected, &now)));
            }
        }
        Ok(Readiness::Ready)
    }

    /// Whether the way to `target` is no longer plain folders, as it was when it was recorded.
    pub fn detour(&self, target: &Target) -> io::Result<Option<Skip>> {
        for folder in target.ancestors().filter(|folder| !folder.is_root()) {
            match self.tree.file_type(&folder.under(self.root))? {
                None | Some(FileType::Folder) => {}
                Some(FileType::Link) => return self.through_link(target, &folder),
                Some(_) => return Ok(Some(Skip::Stale(format!("{folder} is no longer a folder")))),
            }
        }
        Ok(None)
    }

    fn through_link(&self, target: &Target, link: &Target) -> io::Result<Option<Skip>> {
        let nothing = ActionMap::default();
        let on_disk = Staged::new(self.root, self.tree, &nothing);
        let lands =
            on_disk.resolve(&target.under(self.root)).ok().map(|path| on_disk.target(&path));
        Ok(match lands.filter(Target::is_outside) {
            Some(_) if self.allow_outside => None,
            Some(outside) => Some(Skip::Outside(outside)),
            None => Some(Skip::Stale(format!("{link} has become a link"))),
        })
    }

    fn holds(&self, source: &Target, wanted: &Fingerprint) -> io::Result<bool> {
        let found = Fingerprint::take(self.tree, &source.under(self.root))?;
        // The holding area's file system may keep coarser times.
        let is_held_large = self.is_undo && matches!(found, Fingerprint::LargeFile { .. });
        Ok(found.same_content(wanted) || (is_held_large && found.size() == wanted.size()))
    }
}

fn stale(target: &Target, what: &str) -> Readiness {
    Readiness::Skip(Skip::Stale(format!("{} {what}", target.escaped())))
}

pub(super) fn difference(expected: &Fingerprint, now: &Fingerprint) -> &'static str {
    match (expected, now) {
        (Fingerprint::Absent, _) => "exists now",
        (_, Fingerprint::Absent) => "is gone",
        _ if expected.file_type() != now.file_type() => "has been replaced",
        _ if expected.same_content(now) => "has another mode",
        _ => "has changed",
    }
}
