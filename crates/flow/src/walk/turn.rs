//! The `agent` step. An agent remembers nothing of its last turn, and must not do that work twice.

use dryrun_plan::{Change, Plan};

use super::{Halt, Walk};
use crate::flow::Agent;
use crate::journal::{Event, Mark, Visit, Visited};

impl Walk<'_, '_> {
    pub fn turn(
        &self,
        visit: &Visit,
        agent: &Agent,
        plan: &Plan,
        visited: &mut Visited,
    ) -> Result<(), Halt> {
        let is_again = visit.attempt > 1 || plan.actions.len() > self.settled();
        let told = self.brief(&self.drop_unfinished(plan, !agent.is_held)?, is_again);
        self.log.store(Event::Told(told.clone()))?;
        let exit = self.ports.turn(visit, agent, &told, &|call| self.log.add(Event::Call(call)));
        let code = exit.map(|exit| visited.take(exit));
        // What a turn has done stays in the plan, however it ended.
        let plan = self.ports.plan()?;
        self.log.resume_point().fits(&plan)?;
        visited.plan = Some(Mark::of(&plan.actions));
        match code? {
            0 => Ok(()),
            code => Err(Halt::failed(format!("the agent exited with code {code}"))),
        }
    }

    /// Takes out of `plan` what no finished turn has made, and returns the rest.
    pub fn drop_unfinished(&self, plan: &Plan, is_in_view: bool) -> Result<Plan, Halt> {
        let Some(start) = start_of(plan, self.settled()) else { return Ok(plan.clone()) };
        self.log.store(Event::Dropped(plan.actions.len() - start.actions.len()))?;
        self.ports.rewind(plan, &start, is_in_view)?;
        Ok(start)
    }

    fn settled(&self) -> usize {
        self.log.resume_point().settled.actions
    }

    /// The input and, on a retry, what the check printed. A held call leaves no trace to be seen,
    /// so a turn that `is_again` is told of those too.
    fn brief(&self, plan: &Plan, is_again: bool) -> String {
        let mut parts = vec![self.log.header().input];
        let held = plan.actions.iter().filter_map(|action| match &action.change {
            Change::Command(command) => Some(format!("\n- {}", command.text.trim())),
            Change::Tool { name, input, .. } => Some(format!("\n- {name} {input}")),
            _ => None,
        });
        if let Some(held) = Some(String::from_iter(held)).filter(|it| is_again && !it.is_empty()) {
            parts.push(format!(
                "These calls are held, and will be made after the review. Do not repeat them:{held}"
            ));
        }
        if let Some((command, Visited { exit, output, .. })) = &self.log.resume_point().failure {
            parts.push(format!(
                "With your changes so far, the check `{command}` exits with code {}. \
                 Go on from them, and mend the cause. It printed:\n\n{output}",
                exit.unwrap_or(1)
            ));
        }
        let join = |all: String, part| format!("{}\n\n{part}", all.trim_end());
        parts.into_iter().filter(|part| !part.is_empty()).reduce(join).unwrap_or_default()
    }
}

/// `plan` with only its first `actions`, if it has more.
pub(crate) fn start_of(plan: &Plan, actions: usize) -> Option<Plan> {
    let (kept, [first_dropped, ..]) = plan.actions.split_at_checked(actions)? else { return None };
    let calls = plan.calls.iter().filter(|call| call.id < first_dropped.call).cloned().collect();
    Some(Plan { calls, actions: kept.into(), ..plan.clone() })
}
