//! The one walk over a flow's steps, for real runs and for scripted ones.

mod applies;
mod ask;
mod branches;
mod changes;
mod commit;
mod log;
mod ports;
mod turn;

use std::time::Instant;

pub(crate) use applies::{applies_of, contents_after};
pub(crate) use ask::ensure_approved;
pub(crate) use branches::BranchWalk;
pub(crate) use changes::{FileChange, changed_files};
pub(crate) use commit::apply;
pub(crate) use log::Log;
pub(crate) use ports::{Exit, GitCommit, Halt, Outside, Ports};
pub(crate) use turn::start_of;

use crate::flow::{Check, Step, StepKind};
use crate::journal::{End, Ending, Event, StepEnd, Visit, Visited};
use crate::stop::Stop;
use crate::usage::Usage;

/// How much of a long output's start and end is kept, for the journal and for the agent.
const KEPT_BYTES: (usize, usize) = (8 << 10, 24 << 10);

/// Takes the steps that are due until the run ends, and journals that end last.
pub(crate) fn walk(ports: &dyn Ports, log: &Log, stop: &Stop) -> End {
    let walk = Walk { ports, log, stop };
    let (Halt { how, why }, at) = loop {
        let Some((step, visit)) = log.resume_point().due() else {
            break (Ending::Done.into(), None);
        };
        if let Err(halt) = walk.visit(step, &visit) {
            break (halt, Some(visit));
        }
    };
    let end = End { how, at, why, usage: log.resume_point().usage.clone() };
    log.add(Event::End(end.clone()));
    end
}

struct Walk<'a, 'l> {
    ports: &'a dyn Ports,
    log: &'a Log<'l>,
    stop: &'a Stop,
}

impl Walk<'_, '_> {
    fn visit(&self, step: &Step, visit: &Visit) -> Result<(), Halt> {
        self.ensure_time_left()?;
        let plan = self.ports.plan()?;
        self.log.resume_point().fits(&plan)?;
        self.log.store(Event::Begin(visit.clone()))?;

        let started = Instant::now();
        let mut visited = Visited {
            how: StepEnd::Passed,
            exit: None,
            output: String::new(),
            plan: None,
            decisions: Vec::new(),
            usage: Usage::default(),
        };
        let mut result = match &step.kind {
            StepKind::Agent(agent) => self.turn(visit, agent, &plan, &mut visited),
            StepKind::Check(check) => self.check(visit, check, &mut visited),
            StepKind::Ask(question) => self.ask(visit, question, &plan, &mut visited),
            StepKind::Branches(branches) => self.branches(branches, &mut visited),
            StepKind::Commit(message) => self.commit(visit, message.as_deref(), &plan),
        };
        if let Err(halt) = &mut result {
            match halt.how {
                // The lack of an answer is no result, and the step has none.
                Ending::Unscripted => return result,
                // Ctrl-C also ends this process's other children, such as git.
                Ending::Failed => halt.how = self.stop.due().unwrap_or(Ending::Failed),
                _ => {}
            }
            visited.how = StepEnd::Stopped(halt.how);
        }
        visited.usage += &Usage { seconds: started.elapsed().as_secs_f64(), ..Usage::default() };
        self.log.add(Event::Step(visited));
        result
    }

    fn check(&self, visit: &Visit, check: &Check, visited: &mut Visited) -> Result<(), Halt> {
        match visited.take(self.ports.check(visit, check)?) {
            0 => {}
            _ if self.log.resume_point().has_retries_left() => visited.how = StepEnd::Retried,
            code => return Err(Halt::failed(format!("the check exited with code {code}"))),
        }
        Ok(())
    }

    fn ensure_time_left(&self) -> Result<(), Halt> {
        self.stop.due().map_or(Ok(()), |how| Err(how.into()))
    }
}

impl Visited {
    /// Notes how the step's program ended, and returns its exit code.
    fn take(&mut self, Exit { code, output, usage }: Exit) -> u8 {
        (self.exit, self.output, self.usage) = (Some(code), abridged(output), usage);
        code
    }
}

/// A compiler's first error is at the start, and a test run's verdict at the end.
fn abridged(output: String) -> String {
    let (start, end) = KEPT_BYTES;
    // The slack keeps an abridged output as it is, when it comes back as an answer.
    if output.len() <= start + end + 100 {
        return output;
    }
    let (start, end) =
        (output.floor_char_boundary(start), output.ceil_char_boundary(output.len() - end));
    format!("{}\n[the middle is left out]\n{}", &output[..start], &output[end..])
}
