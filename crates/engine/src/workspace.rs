//! Where an agent works: on the real project, with its writes held, or on a view of it.

use dryrun_plan::Staged;
use dryrun_shell::Verdict;

use crate::{Call, Judged, notice};

/// The place in which an agent's calls run, if they do.
pub trait Workspace {
    /// What an agent is told as it starts in `call`'s folder.
    fn start(&mut self, call: &Call) -> Option<String>;

    /// What it is told along with the user's next prompt.
    fn start_turn(&mut self, _: &Call) -> Option<String> {
        None
    }

    /// Shows `look` the files that a call would find. `real` has those of the real project.
    fn with_files<T>(&self, real: &Staged, look: impl FnOnce(&Staged) -> T) -> T;

    /// What to do with a call that is about to run.
    fn before_call(&mut self, call: &Judged) -> Handling;

    /// What the agent is told of a call that has been held, after what it always is.
    fn note_on_held(&self, _: &Judged) -> &'static str {
        ""
    }

    /// What the agent is told beside a call's `output`.
    fn after_call(&mut self, call: &Judged, output: &str) -> Option<String>;
}

/// What a workspace wants done with a call.
#[derive(Debug)]
pub enum Handling {
    /// Let it run, and tell the agent this.
    Run(Option<String>),
    /// Record it in the plan.
    Hold,
    /// Neither, for this reason.
    TurnDown(String),
}

/// Hold mode: the real project, in which only reads run.
pub struct Hold;

impl Workspace for Hold {
    fn start(&mut self, _: &Call) -> Option<String> {
        Some(notice::HOLD_START.into())
    }

    fn with_files<T>(&self, real: &Staged, look: impl FnOnce(&Staged) -> T) -> T {
        look(real)
    }

    fn before_call(&mut self, call: &Judged) -> Handling {
        match call.judgement.verdict {
            Verdict::Read => Handling::Run(call.held_changes_note()),
            Verdict::Write | Verdict::Opaque => Handling::Hold,
        }
    }

    fn after_call(&mut self, call: &Judged, _: &str) -> Option<String> {
        call.held_changes_note()
    }
}

/// A view as a program sees it that a rehearsed command has started. That command confines it, and
/// no plan is in its reach, so all that is left to do is to stop its changes to the outside.
pub struct Confined;

impl Workspace for Confined {
    fn start(&mut self, _: &Call) -> Option<String> {
        None
    }

    fn with_files<T>(&self, real: &Staged, look: impl FnOnce(&Staged) -> T) -> T {
        look(real)
    }

    fn before_call(&mut self, call: &Judged) -> Handling {
        match call.route().handling() {
            Handling::Run(note) => Handling::Run(note),
            Handling::Hold | Handling::TurnDown(_) => Handling::TurnDown(notice::NO_PLAN.into()),
        }
    }

    fn after_call(&mut self, _: &Judged, _: &str) -> Option<String> {
        None
    }
}
