//! A scripted agent's calls, on their way through the real hook into the plan.

use std::path::Path;
use std::sync::Arc;

use dryrun_engine::{
    Call, Destination, Engine, Environment, Event, Handling, Hold, Judged, Mode, Options, Policy,
    Route, Workspace, signals,
};
use dryrun_plan::record::{InMemory, Recorder};
use dryrun_plan::tree::Memory;
use dryrun_plan::{Action, ActionId, Change, Draft, Filtered, HeldCall, Plan, Staged, Target};

use super::answers::ScriptedCall;
use super::files::Files;
use crate::walk::Halt;

/// What `~` stands for.
const HOME: &str = "/home/user";

/// The flow's plan, and the engine that adds to it.
pub(super) struct Planner<'a> {
    pub engine: Engine,
    recorder: Arc<InMemory>,
    tree: Arc<Memory>,
    root: &'a Path,
}

impl<'a> Planner<'a> {
    pub fn new(tree: Arc<Memory>, root: &'a Path, policy: &Policy, plan: Plan) -> Self {
        let recorder = Arc::<InMemory>::default();
        recorder.set_plan(plan);
        let engine = Engine::new(Options {
            mode: Some(Mode::DryRun),
            environment: Some(Environment::from_variables(|it| {
                (it == "HOME").then(|| HOME.into())
            })),
            policy: Some(policy.clone()),
            project: Some(root.into()),
            tree: Some(tree.clone()),
            destination: Destination::Custom(recorder.clone()),
            ..Options::default()
        });
        Self { engine, recorder, tree, root }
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
        let _ = self.engine.handle_now(&Event::before(call.clone()), &mut Hold);
    }

    /// Treats the call as a rehearsal does.
    pub fn rehearse(&self, ScriptedCall { call, writes, .. }: &ScriptedCall) -> Result<(), Halt> {
        // With `writes`, the rest of a chain is scripted as a call of its own, if it was reached.
        let route = self.engine.judge(call).map(|it| self.on_view(|view, _| it.route_on(&view)));
        if let (Ok(Route::Chain { split, .. }), None) = (route, writes) {
            self.rehearse_one(&call.with_command(split.first_part()), None)?;
            if let Some(rest) = split.cuts[0].rest(&[]).ok().filter(|it| !signals(it)) {
                self.hold(&call.with_command(rest));
            }
            return Ok(());
        }
        self.rehearse_one(call, writes.as_ref())
    }

    fn rehearse_one(&self, call: &Call, writes: Option<&Files>) -> Result<(), Halt> {
        let mut view = ScriptedView { planner: self, writes, outcome: Ok(()) };
        if self.engine.handle_now(&Event::before(call.clone()), &mut view).decision.runs() {
            let after = Event::After { call: call.clone(), output: String::new() };
            let _ = self.engine.handle_now(&after, &mut view);
        }
        view.outcome
    }

    /// Records that `call` has changed these files in the view.
    pub fn write(&self, call: &Call, files: &Files) -> Result<(), Halt> {
        let changes = self.on_view(|view, first_id| {
            let mut draft = Draft::new(view, 0, first_id).unbounded();
            files.plan_in(&mut draft).map(|()| draft.changes().into())
        });
        let changes = changes.map_err(|why| {
            super::ports::unscripted(format!("its `writes` cannot happen to the tree: {why}"))
        })?;
        self.record(call, changes)
    }

    /// Shows `look` the tree as a view has it, where no held command has run, and the next id.
    fn on_view<T>(&self, look: impl FnOnce(Staged, ActionId) -> T) -> T {
        let plan = self.recorder.open(self.root, "").expect("a plan in memory always opens");
        let history = Filtered { history: &*plan, keeps: |it: &Action| it.change.is_file_action() };
        look(Staged::new(self.root, &*self.tree, &history), plan.last_ids().1 + 1)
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
            is_reversible: false,
        };
        let reason = Arc::<str>::from(call.input["description"].as_str().unwrap_or(what));
        let action =
            |(change, id)| Arc::new(Action::new(id, last_call + 1, reason.clone(), change));
        Ok(plan.append(held, changes.into_iter().zip(last_action + 1..).map(action).collect())?)
    }
}

/// A view in which nothing really runs. A call changes what its answer says or, failing that, what
/// the engine can work out.
struct ScriptedView<'a> {
    planner: &'a Planner<'a>,
    writes: Option<&'a Files>,
    outcome: Result<(), Halt>,
}

impl Workspace for ScriptedView<'_> {
    fn start(&mut self, _: &Call) -> Option<String> {
        None
    }

    fn with_files<T>(&self, _: &Staged, look: impl FnOnce(&Staged) -> T) -> T {
        self.planner.on_view(|view, _| look(&view))
    }

    fn before_call(&mut self, call: &Judged) -> Handling {
        match self.planner.on_view(|view, _| call.route_on(&view)) {
            Route::Chain { .. } => Handling::Run(None),
            route => route.handling(),
        }
    }

    fn after_call(&mut self, judged: &Judged, _: &str) -> Option<String> {
        let (planner, call) = (self.planner, judged.call);
        let work_out = || planner.on_view(|view, first_id| judged.changes_on(&view, first_id));
        self.outcome = match (planner.on_view(|view, _| judged.route_on(&view)), self.writes) {
            (Route::File(_) | Route::Shell { .. } | Route::Chain { .. }, Some(files)) => {
                planner.write(call, files)
            }
            (Route::File(_), None) => planner.record(call, work_out()),
            (Route::Shell { is_read: false, .. }, None) => {
                let mut changes = work_out();
                // A view throws away what is written outside the project.
                changes.retain(|it| it.is_file_action() && !it.touched().any(Target::is_outside));
                planner.record(call, changes)
            }
            _ => Ok(()),
        };
        None
    }
}
