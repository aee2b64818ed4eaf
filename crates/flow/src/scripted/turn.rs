//! A scripted agent's calls, on their way through the real hook into the plan.

use std::path::Path;
use std::sync::Arc;

use agent_dryrun::{Call, DryRunHooks, Environment, Mode, Policy, Route};
use dryrun_plan::record::{InMemory, Recorder};
use dryrun_plan::tree::Memory;
use dryrun_plan::{Action, ActionId, Change, Draft, Filtered, HeldCall, Plan, Staged, Target};

use super::answers::ScriptedCall;
use super::files::Files;
use crate::walk::Halt;

/// What `~` stands for.
const HOME: &str = "/home/user";

/// The flow's plan, and the hooks that add to it.
pub(super) struct Planner<'a> {
    pub hooks: DryRunHooks,
    recorder: Arc<InMemory>,
    tree: Arc<Memory>,
    root: &'a Path,
}

impl<'a> Planner<'a> {
    pub fn new(tree: Arc<Memory>, root: &'a Path, policy: &Policy, plan: Plan) -> Self {
        let recorder = Arc::<InMemory>::default();
        recorder.set_plan(plan);
        let hooks = DryRunHooks::builder()
            .mode(Mode::DryRun)
            .environment(Environment::from_variables(|name| (name == "HOME").then(|| HOME.into())))
            .policy(policy.clone())
            .project_in(tree.clone(), root)
            .recorder(recorder.clone())
            .receives_skill_commands()
            .on_dry_run(|_, _, _| {})
            .build();
        Self { hooks, recorder, tree, root }
    }

    pub fn plan(&self) -> Plan {
        self.recorder.plan().expect("it has had one from the start")
    }

    pub fn set_plan(&self, plan: Plan) {
        self.recorder.set_plan(plan);
    }

    /// Treats the call as hold mode does.
    pub fn hold(&self, call: &Call) {
        // A scripted agent has no use for the answer.
        let _ = self.hooks.decide(call);
    }

    /// Treats the call as a rehearsal does. What would run in the view changes what the answer
    /// says or, failing that, what the hook can work out.
    pub fn rehearse(&self, ScriptedCall { call, writes, .. }: &ScriptedCall) -> Result<(), Halt> {
        let work_out =
            || self.on_view(|view, first_id| self.hooks.changes_on(call, &view, first_id));
        match (self.on_view(|view, _| self.hooks.route_on(call, &view))??, writes) {
            (Route::Read | Route::Mixed, _) => Ok(()),
            (Route::Hold, _) => {
                self.hold(call);
                Ok(())
            }
            (_, Some(files)) => self.write(call, files),
            (Route::File(_), None) => self.record(call, work_out()?),
            (Route::Shell { .. }, None) => {
                let mut changes = work_out()?;
                // A view throws away what is written outside the project.
                changes.retain(|it| it.is_file_action() && !it.touched().any(Target::is_outside));
                self.record(call, changes)
            }
        }
    }

    /// Records that `call` has changed these files in the view.
    pub fn write(&self, call: &Call, files: &Files) -> Result<(), Halt> {
        let changes = self.on_view(|view, first_id| {
            let mut draft = Draft::new(view, 0, first_id).unbounded();
            files.plan_in(&mut draft).map(|()| draft.changes().into())
        })?;
        let changes = changes.map_err(|why| {
            super::ports::unscripted(format!("its `writes` cannot happen to the tree: {why}"))
        })?;
        self.record(call, changes)
    }

    /// Shows `look` the tree as a view has it, where no held command has run, and the next id.
    fn on_view<T>(&self, look: impl FnOnce(Staged, ActionId) -> T) -> Result<T, Halt> {
        let plan = self.recorder.open(self.root, "")?;
        let history = Filtered { history: &*plan, keeps: |it: &Action| it.change.is_file_action() };
        Ok(look(Staged::new(self.root, &*self.tree, &history), plan.last_ids().1 + 1))
    }

    fn record(&self, call: &Call, changes: Vec<Change>) -> Result<(), Halt> {
        if changes.is_empty() {
            return Ok(());
        }
        let plan = self.recorder.open(self.root, "")?;
        let (last_call, last_action) = plan.last_ids();
        let what = call.input["command"].as_str().unwrap_or(&call.tool);
        let held = HeldCall {
            id: last_call + 1,
            tool: call.tool.clone(),
            client_id: None,
            agent: None,
            actions: changes.len(),
            retry_of: None,
            summary: format!("Would do what `{what}` did"),
            folder: Target::new(self.root, call.folder.as_deref().unwrap_or(self.root)),
            input: call.input.clone(),
            install: None,
        };
        let reason = Arc::<str>::from(call.input["description"].as_str().unwrap_or(what));
        let action =
            |(change, id)| Arc::new(Action::new(id, last_call + 1, reason.clone(), change));
        Ok(plan.append(held, changes.into_iter().zip(last_action + 1..).map(action).collect())?)
    }
}
