//! Flows: an unattended agent job, run for real or against a script with nothing touched.
//!
//! A flow is a list of steps: turns of one agent or several, checks, a review and a commit.
//! [`run_flow`] takes them for real.
//! [`dry_run_flow`] is the same walk with only its ports replaced: written answers
//! stand in for the model, the processes and git, and a tree in memory for the project. The hook,
//! the plan, the review and the apply are the real ones both ways.
//!
//! ```
//! use dryrun_flow::{CheckedFlow, Ending, Options, Outcome, dry_run_flow};
//!
//! let flow: CheckedFlow = r#"
//!     [[step]]
//!     id = "tidy"
//!     agent = ["claude", "-p", "Remove old logs"]
//!
//!     [[step]]
//!     id = "apply"
//!     commit = true
//! "#
//! .parse()?;
//! let answers = r#"
//!     tree."old.log" = "bye"
//!     step.tidy.calls = [{ tool = "Bash", input.command = "rm *.log", verdict = "write" }]
//!     expect.tree."old.log" = false
//! "#;
//!
//! let Outcome::Finished(run) = dry_run_flow(&flow, "", answers, Options::default()) else {
//!     panic!("every visit has its answer");
//! };
//! assert_eq!(run.end.how, Ending::Done);
//! assert_eq!(run.plan.counts().to_string(), "1 to delete");
//! assert!(run.mismatches.is_empty());
//! # Ok::<(), dryrun_flow::Faults>(())
//! ```

mod document;
mod fault;
mod flow;
pub mod journal;
mod real;
mod scripted;
mod stop;
mod usage;
mod walk;

pub use fault::{Fault, Faults};
pub use flow::{Agent, Branch, Branches, Check, CheckedFlow, Step, StepKind};
pub use journal::{Ending, Event, Journal, Refusal};
pub use real::{
    Ask, Run, RunError, RunOptions, answer_agent, journals, note_refresh, run_flow, serve,
    waits_for_review,
};
pub use scripted::{
    Mismatch, Options, Outcome, SaveError, ScriptedRun, dry_run_flow, save_answers,
};
pub use stop::Cancel;
pub use usage::Usage;
