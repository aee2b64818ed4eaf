//! Reading, applying and undoing a plan for a package, whose program makes the calls to its tools.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use agent_dryrun::{Error, Form, NotMade, Outcome, Plan, Tool, ToolError};
use dryrun_engine::Environment;
use dryrun_plan::ActionId;
use dryrun_plan::apply::Refusal;
use dryrun_plan::journal::RunId;
use serde::Deserialize;
use serde_json::{Value, json};

use super::line::{self, Fault};

/// Which plan, in which checkout.
#[derive(Deserialize)]
pub struct Place {
    path: PathBuf,
    project: Option<PathBuf>,
}

/// The choices for an apply or an undo.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The digest that the plan had when the program loaded it.
    loaded: String,
    expect: Option<String>,
    accept: Option<Vec<ActionId>>,
    /// The tools that the program has a function for.
    callable: HashSet<String>,
    /// Those that it has an undo function for.
    reversible: HashSet<String>,
    mcp_config: Option<String>,
    env: HashMap<String, String>,
    max_actions: Option<usize>,
    allow_outside: bool,
    allow_uncounted_deletes: bool,
    resume: bool,
    rerun: Vec<ActionId>,
    of_run: Option<RunId>,
}

/// How a call has gone in the program.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Called {
    Result(Value),
    NotMade(String),
    Error(String),
}

impl Place {
    pub fn load(&self, environment: &Environment) -> Result<Plan, Error> {
        Plan::load_with(&self.path, self.project.as_deref(), environment.clone())
    }
}

pub fn describe(plan: &Plan) -> Result<Value, Error> {
    let (changes, concerns) = plan.review()?;
    Ok(json!({
        "id": plan.id(),
        "path": plan.path().to_string_lossy(),
        "project": plan.project().to_string_lossy(),
        "digest": plan.digest(),
        "open": plan.is_open(),
        "changes": changes,
        "concerns": concerns,
    }))
}

pub fn show(plan: &Plan, form: Form) -> Result<Value, Fault> {
    let text = String::from_utf8(plan.show(form)?);
    text.map(Value::from)
        .map_err(|_| Fault::new("the patch is not UTF-8; use `dryrun show --patch`"))
}

impl Run {
    pub fn apply(self, plan: &Plan, environment: &Environment) -> Result<Outcome, Error> {
        if plan.digest() != self.loaded {
            return Err(Refusal::Changed.into());
        }
        let mut apply = self
            .tools()
            .fold(plan.apply(), |apply, (name, tool)| apply.tool(name, tool))
            .stop_when(|| ask(json!({ "ask": "go_on" })).is_err())
            .env(self.env)
            .allow_outside(self.allow_outside)
            .allow_uncounted_deletes(self.allow_uncounted_deletes)
            .resume(self.resume)
            .rerun(self.rerun);
        apply = self.expect.into_iter().fold(apply, |apply, digest| apply.expect(digest));
        apply = self.accept.into_iter().fold(apply, |apply, ids| apply.accept(ids));
        apply = self.mcp_config.into_iter().fold(apply, |apply, config| apply.mcp_config(config));
        apply = self.max_actions.into_iter().fold(apply, |apply, limit| apply.max_actions(limit));
        let outcome = apply.run()?.clone();
        let project = environment.state()?.project(plan.project());
        if project.view_folder(plan.id()).is_dir() {
            let _ = dryrun_rehearsal::free_after_apply(
                &project,
                &dryrun_plan::Plan::load(plan.path())?,
            );
        }
        Ok(outcome)
    }

    pub fn undo(self, plan: &Plan) -> Result<Outcome, Error> {
        let undo = self.tools().fold(plan.undo(), |undo, (name, tool)| undo.tool(name, tool));
        self.of_run.into_iter().fold(undo, |undo, run| undo.of_run(run)).rerun(self.rerun).run()
    }

    fn tools(&self) -> impl Iterator<Item = (String, Tool)> {
        self.callable.union(&self.reversible).map(|name| {
            let (can_run, can_undo) = (self.callable.contains(name), self.reversible.contains(name));
            let tool = name.clone();
            let call = move |action, input, result: Option<Value>| {
                let verb = if result.is_some() { "undo" } else { "call" };
                ask(json!({ "ask": verb, "tool": tool, "action": action, "input": input, "result": result }))
            };
            (name.clone(), Tool::remote(can_run, can_undo, call))
        })
    }
}

fn ask(request: Value) -> Result<Value, ToolError> {
    line::write(&request).map_err(|_| NotMade("the program has gone".into()))?;
    match line::read()?.ok_or("the program has gone")?.map_err(|fault| fault.error)? {
        Called::Result(result) => Ok(result),
        Called::NotMade(why) => Err(NotMade(why).into()),
        Called::Error(why) => Err(why.into()),
    }
}
