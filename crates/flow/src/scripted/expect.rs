//! What answers expect of a run, and where it is otherwise.

use std::fmt;
use std::path::Path;

use dryrun_engine::Verdict;
use dryrun_plan::compare::{Comparison, Effects};
use dryrun_plan::text::Visible;
use dryrun_plan::tree::Memory;
use dryrun_plan::{ActionMap, Draft, Header, HeldCommand, Plan, StageError, Staged, Target};

use super::files::{self, Files};
use super::{ScriptedRun, answers};
use crate::document::{Item, Table};
use crate::flow::CheckedFlow;
use crate::journal::{End, Ending, Visit};

/// One way in which a run is not as its answers expect. Its text is safe to print.
#[derive(Clone, Debug)]
pub enum Mismatch {
    /// A call got another verdict.
    Verdict {
        /// The turn that made it.
        visit: Visit,
        /// Its number in that turn, counted from 1.
        call: usize,
        /// The verdict that was expected.
        expected: Verdict,
        /// The one that it got.
        found: Verdict,
        /// Why it got that.
        reason: String,
    },
    /// The run ended in another way, or at another step.
    End {
        /// How it was to end.
        expected: Ending,
        /// The step at which it was to, if the answers say.
        at: Option<String>,
        /// How it ended.
        found: End,
    },
    /// The plan has other effects.
    Plan {
        /// The plan that was expected.
        expected: Box<Plan>,
        /// With that one as the old side.
        comparison: Comparison,
    },
    /// This path is otherwise at the end.
    Tree(Target),
}

/// An `[expect]` table. By default, a run is expected to be done.
#[derive(Default)]
pub(super) struct Expected {
    end: Option<Ending>,
    at: Option<String>,
    plan: Option<Plan>,
    tree: Files,
}

impl Expected {
    pub fn read(item: Option<Item>, flow: &CheckedFlow, tree: &Memory, root: &Path) -> Self {
        use Ending::{Cancelled, Done, Failed, Rejected, TimedOut, Waiting};
        let endings =
            [Done, Failed, Rejected, Waiting, Cancelled, TimedOut].map(|it| (it.name(), it));
        let read = |table: &mut Table| {
            let (ending, at) = (table.get("end"), table.get("at"));
            let end = ending.and_then(|item| item.choice(&endings));
            if let Some(at) = at.filter(|_| ending.is_none() || end == Some(Done)) {
                at.place
                    .fault_with("a run that is done ends at no step", "say how it ends with `end`");
            }
            let at = at.and_then(|item| answers::step(flow, item.words()?, item, []));
            Self {
                end,
                at: at.map(|at| flow.steps()[at].id.clone()),
                plan: table.get("plan").and_then(|item| item.table(|it| plan(it, tree, root))),
                tree: Files::read(table.get("tree")),
            }
        };
        item.and_then(|item| item.table(read)).unwrap_or_default()
    }

    pub fn mismatches(self, run: &ScriptedRun) -> Vec<Mismatch> {
        let mut mismatches = Vec::new();
        let (expected, found) = (self.end.unwrap_or(Ending::Done), run.end.clone());
        let step = found.at.as_ref().map(|visit| &visit.step);
        if expected != found.how || (self.at.is_some() && self.at.as_ref() != step) {
            mismatches.push(Mismatch::End { expected, at: self.at, found });
        }
        if let Some(expected) = self.plan.map(Box::new) {
            let comparison = Effects::of_list(&expected).compare(&Effects::of_plan(&run.plan));
            mismatches
                .extend((!comparison.is_same()).then_some(Mismatch::Plan { expected, comparison }));
        }
        let paths = self.tree.differing_in(&run.after, &run.plan.header.project);
        mismatches.extend(paths.into_iter().map(Mismatch::Tree));
        mismatches
    }
}

/// A plan with the effects that `table` lists.
fn plan(table: &mut Table, tree: &Memory, root: &Path) -> Plan {
    let nothing = ActionMap::default();
    let mut draft = Draft::new(Staged::new(root, tree, &nothing), 1, 1).unbounded();
    let files = table.get("files");
    if let (Err(why), Some(item)) = (Files::read(files).plan_in(&mut draft), files) {
        item.place.fault(format!("no plan could do this to the tree: {why}"));
    }
    for item in table.get("held").into_iter().flat_map(Item::each) {
        if let Some(Some(Err(why))) = item.table(|table| hold(table, &mut draft)) {
            item.place.fault(why.to_string());
        }
    }
    Plan {
        actions: draft.finish("expected"),
        ..Plan::new(Header::new("expected".into(), root, tree))
    }
}

fn hold(table: &mut Table, draft: &mut Draft) -> Option<Result<(), StageError>> {
    let (root, command) = (draft.staged().root(), table.get("command"));
    let Some(command) = command else {
        let tool = table.require("tool").and_then(Item::words);
        let input = table.require("input").and_then(answers::input);
        return Some(draft.call_tool(tool?, input?.into(), None));
    };
    let folder = table.get("folder").and_then(|item| files::path(item.words()?, item));
    let folder = folder.map_or(root.into(), |folder| folder.under(root));
    Some(draft.run_command(HeldCommand::new(command.words()?, &folder)))
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Verdict { visit, call, expected, found, reason } => {
                let reason = Visible::line(reason);
                write!(f, "call {call} of {visit}: expected {expected}, found {found}: {reason}")
            }
            Self::End { expected, at, found } => {
                write!(f, "the end: expected {}", expected.name())?;
                at.iter().try_for_each(|step| write!(f, " at `{step}`"))?;
                write!(f, ", found {}", found.how.name())?;
                found.at.iter().try_for_each(|visit| write!(f, " at {visit}"))
            }
            Self::Plan { comparison, .. } => {
                write!(f, "the plan: - only expected, + only found, ~ in both, differently")?;
                comparison.to_string().lines().try_for_each(|line| write!(f, "\n{line}"))
            }
            Self::Tree(path) => write!(f, "the tree: {path} is not as expected at the end"),
        }
    }
}
