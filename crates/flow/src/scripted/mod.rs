//! Running a flow against answers.

mod answers;
mod expect;
mod files;
mod ports;
mod save;
mod turn;

use std::time::Duration;

use dryrun_engine::Policy;
use dryrun_plan::tree::Memory;
use dryrun_plan::{Plan, Timestamp};

use answers::Answers;
pub use expect::Mismatch;
use ports::Scripted;
pub use save::{SaveError, save_answers};

use crate::fault::Faults;
use crate::flow::CheckedFlow;
use crate::journal::{End, Ending, Event, Journal, Refusal, ResumePoint};
use crate::stop::{Cancel, Stop};
use crate::walk::{Log, walk};

/// The id of every scripted plan, and the model's name unless another is given.
const SCRIPTED: &str = "scripted";

/// How to run a flow against answers.
#[derive(Default)]
pub struct Options<'a> {
    /// Gets each event, once the journal has it.
    pub on_event: Option<&'a mut dyn FnMut(&Event)>,
    /// Ends the run early.
    pub cancel: Cancel,
    /// How long the run may take, from now.
    pub timeout: Option<Duration>,
    /// The model that the usage names. By default it is `scripted`.
    pub model: Option<String>,
    /// The journal of the run to resume. The answers must lead to the plan that it has.
    pub from: Option<Journal>,
    /// The policy, in place of the `dryrun.toml` in the answers' tree.
    pub policy: Option<Policy>,
}

/// The four ways in which a scripted run ends.
#[derive(Debug)]
#[must_use]
pub enum Outcome {
    /// It ended as the flow did, well or badly.
    Finished(Box<ScriptedRun>),
    /// It came to a visit with no answer, which its end names.
    Unscripted(Box<ScriptedRun>),
    /// The answers have faults, so it did not start.
    Faults(Faults),
    /// A resume would refuse the journal, so it did not start.
    Refused(Refusal),
}

/// What a scripted run came to.
#[derive(Debug)]
pub struct ScriptedRun {
    /// Its last fact.
    pub end: End,
    /// All of them, those of the journal that it resumed included.
    pub journal: Journal,
    /// The flow's plan, before any review.
    pub plan: Plan,
    /// The files as they were.
    pub before: Memory,
    /// The files as it left them.
    pub after: Memory,
    /// Where it is not as the answers expect.
    pub mismatches: Vec<Mismatch>,
    /// The answers that it did not come to, and whose verdicts are unchecked. Safe to print.
    pub unused: Vec<String>,
}

/// Walks `flow` as a real run would, with the TOML text `answers` in the place of the world.
///
/// It takes no working folder, starts no process, writes no file, and reaches no model and no git.
pub fn dry_run_flow(
    flow: &CheckedFlow,
    input: &str,
    answers: &str,
    mut options: Options,
) -> Outcome {
    let stop = Stop::new(options.cancel, options.timeout);
    let answers = match Answers::read(flow, answers, options.policy) {
        Ok(answers) => answers,
        Err(faults) => return Outcome::Faults(faults),
    };
    let is_resumed = options.from.is_some();
    let journal =
        options.from.unwrap_or_else(|| Journal::new(flow, input, SCRIPTED.into(), &answers.root));
    let model = options.model.unwrap_or_else(|| SCRIPTED.into());
    let ports = Scripted::new(flow, &answers, &journal.header.plan, model);
    let resume_point =
        ResumePoint::resume(flow, input, &answers.root, &journal).and_then(|resume_point| {
            ports.catch_up(&journal);
            resume_point.fits(&ports.current_plan()).map(|()| resume_point)
        });
    let resume_point = match resume_point {
        Ok(resume_point) => resume_point,
        Err(refusal) => return Outcome::Refused(refusal),
    };

    let mut sink = |event: &Event| {
        options.on_event.iter_mut().for_each(|on_event| on_event(event));
        Ok(())
    };
    let log = Log::new(journal, resume_point, &mut sink);
    is_resumed.then(|| log.add(Event::Resumed(Timestamp::now())));
    let end = walk(&ports, &log, &stop);

    let (plan, after) = (ports.current_plan(), Memory::clone(&ports.tree));
    let journal = log.close().0;
    let (unused, mismatches) = (ports.unused(&journal), ports.mismatches.into_inner());
    let mut run = Box::new(ScriptedRun {
        end,
        journal,
        plan,
        before: answers.tree,
        after,
        mismatches,
        unused,
    });
    if run.end.how == Ending::Unscripted {
        return Outcome::Unscripted(run);
    }
    run.mismatches.extend(answers.expected.mismatches(&run));
    Outcome::Finished(run)
}

impl Outcome {
    /// Whether it finished as the answers expect.
    pub fn is_as_expected(&self) -> bool {
        matches!(self, Self::Finished(run) if run.mismatches.is_empty())
    }

    /// `finished`, `unscripted`, `faults` or `refused`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Finished(_) => "finished",
            Self::Unscripted(_) => "unscripted",
            Self::Faults(_) => "faults",
            Self::Refused(_) => "refused",
        }
    }
}
