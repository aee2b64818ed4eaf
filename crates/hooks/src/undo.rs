//! Taking an apply back from a program.

use dryrun_plan::ActionId;
use dryrun_plan::apply::{self, NoTools, Past, Ports, Refusal};
use dryrun_plan::journal::{Journal, RunId};
use dryrun_plan::tree::Disk;
use futures_lite::future::block_on;

use crate::runner::{self, Both, ProgramTools, patiently};
use crate::tool::Tools;
use crate::{Error, Outcome, Plan, Tool};

/// An undo that is being set up. It takes back only what its own plan did.
#[must_use]
pub struct Undo {
    plan: Plan,
    run: Option<RunId>,
    rerun: Vec<ActionId>,
    pub(crate) tools: Tools,
}

impl Undo {
    pub(crate) fn new(plan: Plan) -> Self {
        Self { plan, run: None, rerun: Vec::new(), tools: Tools::new() }
    }

    /// Takes back the apply with this number, in the place of the last.
    pub fn of_run(self, run: RunId) -> Self {
        Self { run: Some(run), ..self }
    }

    /// Has `tool` take back the calls to `name`.
    pub fn tool(mut self, name: impl Into<String>, tool: Tool) -> Self {
        self.tools.insert(name.into(), tool);
        self
    }

    /// Takes back these tool calls although an earlier undo of them may have taken effect.
    pub fn rerun(mut self, ids: impl IntoIterator<Item = ActionId>) -> Self {
        self.rerun.extend(ids);
        self
    }

    /// Takes the actions back, the last first. A file that was changed since is left alone.
    pub fn run(self) -> Result<Outcome, Error> {
        block_on(self.run_async())
    }

    /// The same from async code, on any runtime.
    pub async fn run_async(self) -> Result<Outcome, Error> {
        runner::run(&self.tools.clone(), move |program| self.take_back(program)).await
    }

    fn take_back(&self, program: &ProgramTools) -> Result<Outcome, Error> {
        let ports = Ports { tools: &Both { program, servers: &NoTools }, ..Ports::default() };
        let project = &self.plan.0.project;
        let runs = Past::of_plan(&Disk, project, &self.plan.0.plan, None)?.runs;
        let is_meant = |it: &&Journal| {
            it.header.undoes.is_none() && self.run.is_none_or(|run| run == it.header.run)
        };
        if self.run.is_some() && !runs.iter().any(|it| is_meant(&it)) {
            return Err(Refusal::NothingToUndo.into());
        }
        for applied in runs.iter().rev().filter(is_meant).filter(|it| it.standing().has_effects) {
            let run = Some(applied.header.run);
            let mut undo = patiently(|| apply::Undo::prepare(ports, project, run))?;
            undo.rerun(&self.rerun);
            let was_tried = runs.iter().any(|it| it.header.undoes == run);
            if !was_tried || undo.pending().next().is_some() || undo.skipped().next().is_some() {
                let not_undone = undo.commands().iter().map(|action| action.id).collect();
                return Ok(Outcome::of_undo(&undo.run(&mut |_| {})?, not_undone));
            }
        }
        Ok(Outcome::nothing_to_do())
    }
}
