//! Pipelines. Their stages run at the same time, and any but the last may be cut short.

use std::mem;

use super::redirect::{Sink, is_about_input, is_about_output};
use super::simple::program_name;
use super::{Flow, Shell, Stop};
use crate::plain::outcome::{Status, Stream};
use crate::plain::{Doubt, Result};
use crate::syntax::{Command, CommandKind, Pipeline};

impl<'s> Shell<'s, '_> {
    pub(super) fn pipeline(&mut self, pipeline: &Pipeline<'s>) -> Flow {
        let run = |shell: &mut Self| match &pipeline.commands[..] {
            [only] => shell.command(only),
            stages => Ok(shell.stages(stages)?),
        };
        if pipeline.negated { self.tested(true, run).map(|status| !status) } else { run(self) }
    }

    fn stages(&mut self, stages: &[Command<'s>]) -> Result<Status> {
        let is_in_step = self.is_in_step(stages);
        let (mut earlier, mut latest) = (Status::Success, Status::Success);
        let (mut piped, was_fed) = (None, self.channels.is_fed);
        self.tree.turns.begin_round();
        for (at, stage) in stages.iter().enumerate() {
            let next = stages.get(at + 1);
            check_unambiguous(stage, piped.is_some(), next.is_some())?;
            if !is_in_step {
                self.tree.turns.next_turn();
            }
            self.channels.is_fed |= piped.is_some();
            let outer_input = piped.take().map(|it| mem::replace(&mut self.channels.input, it));
            let status;
            (status, piped) = match next {
                Some(next) => self.feed(stage, next).map(|(status, it)| (status, Some(it)))?,
                None => (self.last_stage(stage)?, None),
            };
            // A writer may be killed if its reader leaves early.
            if outer_input.is_some_and(|it| !mem::replace(&mut self.channels.input, it).is_empty())
            {
                latest = latest.min(Status::Unknown);
            }
            (earlier, latest) = (earlier.min(latest), status);
        }
        self.tree.turns.end_round();
        self.channels.is_fed = was_fed;
        Ok(if self.scope.options.pipefail { earlier.min(latest) } else { latest })
    }

    /// Whether this is `find | xargs`, in which `rm` gets only what `find` has already passed. A file
    /// that the second stage opens would race with the search.
    fn is_in_step(&self, stages: &[Command]) -> bool {
        let [first, second] = stages else { return false };
        (name(first), name(second)) == (Some("find"), Some("xargs"))
            && !second.redirects.iter().any(|redirect| self.may_open_file(redirect))
    }

    /// Runs a stage, and gives what it hands to the `next`.
    fn feed(&mut self, stage: &Command<'s>, next: &Command) -> Result<(Status, Stream)> {
        let reason = Some("a program that writes into a pipe may be cut short");
        let run = |shell: &mut Self| shell.frozen(reason, |it| it.subshell(|it| it.command(stage)));
        match name(next) {
            Some("cat" | "tee" | "xargs") => self.captured(run),
            _ => Ok((self.with_output(Sink::Unread, run)?, Stream::Unknown)),
        }
    }

    /// zsh runs the last stage in the shell itself, and bash in a subshell.
    fn last_stage(&mut self, stage: &Command<'s>) -> Result<Status> {
        let before = self.scope.clone();
        self.subshell(|shell| match shell.command(stage) {
            Ok(status) if shell.scope == before => Ok(status),
            doubt @ Err(Stop::Doubt(_)) => doubt,
            _ => Err(Doubt::new("the end of a pipeline changes the shell").into()),
        })
    }
}

fn name<'c>(command: &'c Command) -> Option<&'c str> {
    match &command.kind {
        CommandKind::Simple { words, .. } => program_name(words.first()?),
        _ => None,
    }
}

/// Given both a pipe and a redirect, bash uses the redirect and zsh uses both.
fn check_unambiguous(stage: &Command, reads_pipe: bool, writes_pipe: bool) -> Result<()> {
    let clashes = |it| reads_pipe && is_about_input(it) || writes_pipe && is_about_output(it);
    if stage.redirects.iter().any(clashes) {
        Err(Doubt::new("a pipe and a redirect compete"))
    } else {
        Ok(())
    }
}
