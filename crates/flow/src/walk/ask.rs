//! The `ask` step: the run goes on once all is decided, and something is accepted.

use dryrun_plan::Plan;
use dryrun_plan::net::Contents;
use dryrun_plan::review::{Choice, Review, Reviewer, Standing};
use dryrun_plan::text::count;

use super::{Halt, Ports, Walk};
use crate::journal::{Decided, Ending, Visit, Visited};

impl Walk<'_, '_> {
    pub fn ask(
        &self,
        visit: &Visit,
        question: &str,
        plan: &Plan,
        visited: &mut Visited,
    ) -> Result<(), Halt> {
        if !needs_review(plan) {
            return Ok(());
        }
        let review = self.ports.review(visit, question, plan)?;
        visited.decisions = Decided::all_of(&review);
        ensure_approved(self.ports, plan, review)
    }
}

/// A night with nothing to do should wait for nobody.
pub(super) fn needs_review(plan: &Plan) -> bool {
    plan.counts().total() > 0
}

/// Whether `review` lets the run go on.
pub(crate) fn ensure_approved(ports: &dyn Ports, plan: &Plan, review: Review) -> Result<(), Halt> {
    if !review.fits(plan) {
        return Err(Halt::failed("the review is of another version of the plan"));
    }
    let contents = Contents::new(&plan.actions, &ports.project().root, ports.tree());
    let reviewer = Reviewer::new(plan, &contents, review, Default::default());
    let has_open_hunks = |at: &usize| {
        reviewer.standing(*at) == Standing::InPart
            && reviewer.part(*at).is_some_and(|hunks| hunks.contains(&Choice::Skip))
    };
    let tally = reviewer.tally();
    match tally.undecided + (0..reviewer.net().entries.len()).filter(has_open_hunks).count() {
        0 if tally.waiting > 0 => {
            Err(Halt::new(Ending::Waiting, "what is accepted builds on what is not decided"))
        }
        0 if tally.accepted > 0 => Ok(()),
        0 => Err(Halt::new(Ending::Rejected, "nothing is accepted")),
        open => Err(Halt::new(Ending::Waiting, format!("{} to decide", count(open, "change")))),
    }
}
