//! Running a `command` action, with what it might destroy saved first.

use std::collections::HashSet;
use std::io::{self, ErrorKind};

use super::check::Readiness;
use super::executor::Executor;
use super::files::{Unsynced, copy_faithfully};
use super::watch::Watch;
use super::{Failure, Progress};
use crate::action::Command;
use crate::journal::{Changed, Event, Journal};
use crate::project;
use crate::target::Target;
use crate::tree::TreeMut;

/// How many paths of later commands are watched, so that this one does not make them stale.
const LATER_NAMES: usize = 1000;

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
        let branch = project::branch(tree, self.root);
        self.journal.events.push(Event::Begin(action.clone()));
        self.journal.commit(tree).map_err(&failed)?;

        (self.progress)(Progress::Running(&action));
        let status = self
            .ports
            .shell
            .run(&command.text, &command.folder.under(self.root))
            .map_err(&failed)?;

        let differences = watch.differences();
        let mut events = Vec::new();
        for (path, before, after) in differences.iter().flatten().cloned() {
            let target = Target::new(self.root, &path);
            events.push(Event::Changed(Changed { by: action.id, target, before, after }));
        }
        let branch_now = project::branch(tree, self.root);
        events.extend(
            (branch != branch_now).then_some(Event::Switched { from: branch, to: branch_now }),
        );
        events.extend(differences.is_ok().then_some(Event::Compared(action.id)));
        events.iter().for_each(|event| self.checker.observe(event));
        self.journal.events.extend(events);
        if !status.success() {
            return Err(Failure { action: Some(action.clone()), why: status.to_string() });
        }
        self.conclude(at, Event::Done);
        self.journal.commit(tree)?;
        Ok(differences.map(drop)?)
    }

    /// What the command names, what git could not bring back, and what later commands name.
    fn watch(&self, at: usize, command: &Command) -> io::Result<Watch<'a>> {
        let (tree, root) = (self.ports.tree, self.root);
        let mut watch = Watch::new(tree);
        for named in command.names.iter().filter(|named| named.may_change) {
            match named.target.under(root) {
                path if root.starts_with(&path) => {}
                path => watch.add_whole(&path)?,
            }
        }
        let has_git = project::branch(tree, root).is_some();
        for path in if has_git { self.ports.shell.uncommitted(root)? } else { Vec::new() } {
            let path = Target::new(root, &path).under(root);
            watch.add(&path)?;
            watch.add_contents(&path)?;
        }
        // Without git all work is uncommitted, and `git clean -x` takes ignored files too.
        if !has_git || command.deletes_uncounted {
            watch.add_contents(root)?;
        }
        let later = self.schedule.actions[at + 1..].iter().flat_map(|action| action.change.named());
        for named in later
            .filter(|named| !named.target.is_outside() && !named.target.is_root())
            .take(LATER_NAMES)
        {
            watch.add(&named.target.under(root))?;
        }
        // The state folder can be inside the project, as when that is the home folder.
        let store = self.journal.folder.path().ancestors().nth(3);
        watch.before.retain(|path, _| store.is_none_or(|store| !path.starts_with(store)));
        Ok(watch)
    }

    /// Makes real copies: a hard link would change with a file that is written in place.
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
                match copy_faithfully(tree, path, &partial) {
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    copied => copied?,
                }
                unsynced.add(&partial);
                copies.push((target, partial, held));
            }
        }
        unsynced.sync(tree)?;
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
            Event::Begin(action) if !action.change.is_file_action() => {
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
