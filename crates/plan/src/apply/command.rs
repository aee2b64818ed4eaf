//! Running a `command` action, with what it might destroy saved first.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use super::check::Readiness;
use super::executor::Executor;
use super::files::{Unsynced, copy_faithfully};
use super::ports::uncommitted;
use super::watch::{Depth, Watch};
use super::{Failure, Progress};
use crate::action::{Action, ActionId, Command};
use crate::fingerprint::Fingerprint;
use crate::group::GroupKind;
use crate::journal::{Changed, Event, Journal};
use crate::project;
use crate::target::Target;
use crate::tree::TreeMut;

/// How many paths of earlier actions, and of later commands, are watched, so that this command does
/// not make them stale.
const OTHER_NAMES: usize = 1000;

impl<'a> Executor<'a> {
    pub fn run_command(&mut self, at: usize, command: &Command) -> Result<(), Failure> {
        let (tree, action) = (self.ports.tree, self.schedule.actions[at].clone());
        let failed = Failure::of(&action);
        if let Readiness::Skip(why) = self.checker.command(command).map_err(&failed)? {
            self.skip(at, why);
            return Ok(());
        }
        let watch = self.watch(at, command).map_err(&failed)?;
        self.save(&watch).map_err(&failed)?;
        self.journal.events.push(Event::Begin(action.clone()));
        self.journal.commit(tree).map_err(&failed)?;

        (self.progress)(Progress::Running(&action));
        let status = self
            .ports
            .shell
            .run(&command.text, &command.folder.under(self.root))
            .map_err(&failed)?;

        let compared = self.compare(watch, action.id, command);
        let is_compared =
            compared.as_ref().map(drop).map_err(|error| io::Error::other(error.to_string()));
        let events = compared.unwrap_or_default();
        events.iter().for_each(|event| self.checker.observe(event));
        self.journal.events.extend(events);
        if !status.success() {
            return Err(Failure { action: Some(action.clone()), why: status.to_string() });
        }
        self.conclude(at, Event::Done);
        self.journal.commit(tree)?;
        Ok(is_compared?)
    }

    /// What is different after the command `by`.
    fn compare(&self, watch: Watch, by: ActionId, command: &Command) -> io::Result<Vec<Event>> {
        let (named, was_uncommitted) = (watch.named.clone(), watch.uncommitted.clone());
        let differences = watch.differences()?;
        let still_uncommitted = match differences.is_empty() || was_uncommitted.is_empty() {
            true => HashSet::new(),
            false => self.uncommitted(command)?,
        };
        let planned = self.schedule.actions.iter().flat_map(|action| action.change.effects());
        let planned: HashSet<_> = planned.map(|effect| effect.target).collect();
        let changed = differences.into_iter().map(|(path, before, after)| {
            let is_among = |paths: &HashSet<PathBuf>| path.ancestors().any(|it| paths.contains(it));
            let target = Target::new(self.root, &path);
            // To put back a file that is gone, or that git now has, overwrites nobody's work.
            let is_safe = after == Fingerprint::Absent
                || (is_among(&was_uncommitted) && !is_among(&still_uncommitted));
            let is_unsure = !(is_safe || is_among(&named) || planned.contains(&target));
            Event::Changed(Changed { by, target, before, after, is_unsure })
        });
        Ok(changed.chain([Event::Compared(by)]).collect())
    }

    /// What git could not bring back, in the project and wherever else the command works.
    fn uncommitted(&self, command: &Command) -> io::Result<HashSet<PathBuf>> {
        let (tree, root) = (self.ports.tree, self.root);
        let folders =
            command.works_in.iter().chain([&command.folder]).map(|folder| folder.under(root));
        let others = folders
            .filter_map(|folder| project::work_tree(tree, &folder))
            .filter(|it| !root.starts_with(it));
        let own = project::work_tree(tree, root).map(|_| root.to_owned());
        let mut paths = HashSet::new();
        for folder in others.chain(own).collect::<HashSet<_>>() {
            paths.extend(uncommitted(self.ports.shell, &folder)?);
        }
        Ok(paths)
    }

    /// What the command names, what git could not bring back, and what later commands name.
    fn watch(&self, at: usize, command: &Command) -> io::Result<Watch<'a>> {
        let (tree, root) = (self.ports.tree, self.root);
        let mut watch = Watch::new(tree);
        for named in command.names.iter().filter(|named| named.may_change) {
            match named.target.under(root) {
                path if root.starts_with(&path) => {}
                path => watch.add_named(&path, command.deletes_uncounted)?,
            }
        }
        let has_git = project::work_tree(tree, root).is_some();
        self.uncommitted(command)?.into_iter().try_for_each(|path| watch.add_uncommitted(path))?;
        // Without git all work is uncommitted, and `git clean -x` takes ignored files too.
        if !has_git || command.deletes_uncounted {
            watch.add_contents(root, Depth::Bounded)?;
        }
        // A push changes `.git/config`, and its hook may change what git ignores. Undo must know.
        let is_unseen = |it: &&Arc<Action>| match &it.group {
            Some(group) if group.kind == GroupKind::Repository => it.folded_into().is_none(),
            _ => it.is_ignored && !it.is_in(GroupKind::Build),
        };
        let earlier = self.schedule.actions[..at].iter().filter(is_unseen);
        for effect in earlier.flat_map(|action| action.change.effects()).take(OTHER_NAMES) {
            watch.add(&effect.target.under(root))?;
        }
        let later = self.schedule.actions[at + 1..].iter().flat_map(|action| action.change.named());
        for named in later
            .filter(|named| !named.target.is_outside() && !named.target.is_root())
            .take(OTHER_NAMES)
        {
            watch.add(&named.target.under(root))?;
        }
        // The state folder can be inside the project, as when that is the home folder.
        let store = self.journal.folder.path().ancestors().nth(3);
        watch.before.retain(|path, _| store.is_none_or(|store| !path.starts_with(store)));
        Ok(watch)
    }

    /// Makes real copies, since a hard link changes with a file that is written in place. Beyond
    /// the bounds a link must do, which still guards against deletion.
    fn save(&mut self, watch: &Watch) -> io::Result<()> {
        let (tree, folder) = (self.ports.tree, &self.journal.folder);
        let (mut unsynced, mut copies) = (Unsynced::default(), Vec::new());
        for (path, state) in watch.before.iter().filter(|(_, state)| state.is_file()) {
            let target = Target::new(self.root, path);
            let held = folder.saved(&target, state);
            if tree.metadata(&held)?.is_none() {
                // A copy gets its name only once it is whole, so a name can be trusted.
                let partial = held.with_added_extension("partial");
                tree.remove_if_there(&partial)?;
                let is_linked =
                    watch.beyond_bounds.contains(path) && tree.hard_link(path, &partial)?;
                match if is_linked { Ok(()) } else { copy_faithfully(tree, path, &partial) } {
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    copied => copied?,
                }
                unsynced.add(&partial);
                copies.push((target, partial, held));
            }
        }
        unsynced.sync(tree)?;
        self.journal
            .events
            .extend(watch.unsaved.iter().map(|path| Event::Unsaved(Target::new(self.root, path))));
        let holding = folder.holding();
        for (target, partial, held) in copies {
            tree.rename_over(&partial, &held)?;
            self.journal.events.push(Event::Saved { target, held: Target::new(&holding, &held) });
        }
        tree.sync(&[holding])
    }
}

/// Gives up the saved copies of files that no command changed, unless one may have, unseen.
pub(super) fn drop_needless_copies(tree: &dyn TreeMut, journal: &Journal) -> io::Result<()> {
    let (folder, holding) = (&journal.folder, journal.folder.holding());
    let (mut copies, mut needed, mut is_unseen) = (Vec::new(), HashSet::new(), false);
    let mut running = None;
    for event in &journal.events {
        match event {
            Event::Saved { held, .. } => copies.push(held.under(&holding)),
            Event::Changed(changed) => {
                _ = needed.insert(folder.saved(&changed.target, &changed.before))
            }
            Event::Begin(action) if action.change.is_command() => {
                is_unseen |= running.replace(action.id).is_some()
            }
            Event::Compared(_) => running = None,
            _ => {}
        }
    }
    if is_unseen || running.is_some() {
        return Ok(());
    }
    copies
        .iter()
        .filter(|copy| !needed.contains(*copy))
        .try_for_each(|copy| tree.remove_if_there(copy))
}
