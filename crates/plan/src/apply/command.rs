//! Running a `command` action, with the project saved before it and compared after it.

use std::collections::HashSet;
use std::io;

use super::check::Readiness;
use super::executor::Executor;
use super::{Failure, Progress, Script, edited_since};
use crate::action::Command;
use crate::journal::{Event, Skip};
use crate::target::Target;

impl Executor<'_> {
    pub fn run_command(&mut self, at: usize, command: &Command) -> Result<(), Failure> {
        let (tree, action) = (self.ports.tree, self.schedule.actions[at].clone());
        let failed = Failure::of(&action);
        if let Some(why) = self.obstacle_to(at, command).map_err(&failed)? {
            self.skip(at, why);
            return Ok(());
        }
        let mut snapshot = self.snapshot.take().expect("a run with a command has a snapshot");
        // A run that is taken up again must keep the copies from before.
        let name = format!("before-{}-{}", action.id, self.journal.events.len());
        let folder = self.journal.folder.holding().join(&name);
        if snapshot.save(&folder).map_err(&failed)? {
            let [target, held] = [".", &name].map(|it| Target::new("".as_ref(), it.as_ref()));
            self.journal.events.push(Event::Saved { target, held });
        }
        self.journal.events.push(Event::Begin(action.clone()));
        self.journal.commit(tree).map_err(&failed)?;

        (self.progress)(Progress::Running(&action));
        let folder = command.folder.under(self.root);
        let status = self.ports.shell.run(Script {
            action: action.id,
            text: &command.text,
            shell: command.context.shell,
            folder: &folder,
            variables: Some(&command.context.variables.select(&self.variables)),
        });

        let planned = self.schedule.actions.iter().flat_map(|action| action.change.effects());
        let planned = HashSet::from_iter(planned.map(|effect| effect.target));
        let compared =
            snapshot.changes(action.id, &self.journal.folder, &planned).map(|mut events| {
                events.push(Event::Compared(action.id));
                for event in &events {
                    self.checker.observe(event);
                }
                self.journal.events.extend(events);
                // Without this, its copies stay in the holding area.
                self.snapshot = Some(snapshot);
            });
        let status = status.map_err(&failed)?;
        if !status.success() {
            return Err(Failure { action: Some(action.clone()), why: status.to_string() });
        }
        self.conclude(at, Event::Done);
        self.journal.commit(tree)?;
        Ok(compared?)
    }

    fn obstacle_to(&self, at: usize, command: &Command) -> io::Result<Option<Skip>> {
        let id = self.schedule.actions[at].id;
        let has_failed = self
            .journal
            .events
            .iter()
            .any(|it| matches!(it, Event::Failed { action, .. } if action.id == id));
        if let Readiness::Skip(why) = self.checker.command(command, has_failed)? {
            return Ok(Some(why));
        }
        let earlier = &self.schedule.actions[..at];
        Ok(edited_since::obstacle(self.ports, &self.checker, command, earlier).map(Skip::Stale))
    }
}
