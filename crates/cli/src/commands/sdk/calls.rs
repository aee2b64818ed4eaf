//! Deciding the calls of a program's own agent loop.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use dryrun_clients::program::{self, PROGRAM};
use dryrun_engine::{
    Call, Callback, Decision, Destination, Engine, Environment, Mode, Options, Verdict, notice,
};
use dryrun_plan::Staged;
use dryrun_plan::tree::FileType;
use futures_lite::future::block_on;
use serde::Deserialize;
use serde_json::{Value, json};

/// How a program has set its hooks up.
#[derive(Deserialize)]
pub struct Hooks {
    conversation: String,
    project: PathBuf,
    reads: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    tool: String,
    input: Value,
    id: Option<String>,
    read_only: Option<bool>,
    acts_as: Option<(String, Arc<Value>)>,
    summary: Option<String>,
    is_reversible: bool,
    /// Why the tool would refuse the input, which then stays out of the plan.
    invalid: Option<String>,
    folder: Option<PathBuf>,
    /// The variables of the agent's commands, and whether those are all that they have.
    variables: HashMap<String, String>,
    has_only_variables: bool,
}

impl Hooks {
    pub fn is_dry_run(&self, environment: &Environment) -> bool {
        self.engine(environment.clone(), Callback::None).mode_for(&self.place()) == Mode::DryRun
    }

    pub fn decide(&self, environment: &Environment, asked: ToolCall) -> Value {
        let (sender, reported) = mpsc::channel();
        let report = Callback::Sync(Box::new(move |_, _, it| _ = sender.send(it.clone())));
        let agents = environment.clone().with_variables(&asked.variables, asked.has_only_variables);
        // They are for the agent's commands, and do not set up the dry run.
        let mut environment = environment.clone();
        (environment.for_commands, environment.home) = (agents.for_commands, agents.home);
        let engine = self.engine(environment, report);
        let call = Call {
            id: asked.id,
            folder: Some(self.project.join(asked.folder.unwrap_or_default())),
            conversation: self.conversation.clone(),
            read_only_hint: asked.read_only,
            summary: asked.summary,
            is_reversible: asked.is_reversible,
            is_from_program: true,
            is_to_program: true,
            ..Call::new(&PROGRAM, asked.tool, asked.input)
        };
        let only_reads =
            || engine.judge(&call).is_ok_and(|it| it.judgement.verdict == Verdict::Read);
        if let Some(why) =
            asked.invalid.filter(|_| engine.mode_for(&call) == Mode::DryRun && !only_reads())
        {
            return json!({ "runs": false, "held": false, "message": notice::impossible(&why) });
        }
        let acts_as = asked.acts_as.map(|(tool, input)| program::acting_as(&call, tool, input));
        let decision = block_on(program::decide(&engine, call, acts_as)).decision;
        let reported = reported.try_recv().ok();
        json!({
            "runs": decision.runs(),
            "held": matches!(decision, Decision::Hold { .. }),
            "message": decision.message(),
            "preview": decision.preview().or(reported.as_ref()),
            "is_news": reported.is_some(),
        })
    }

    /// What the plan makes of `path`, for a framework's own file tools. It is null where the disk
    /// has the answer.
    pub fn look(&self, environment: &Environment, path: &Path) -> Value {
        let (engine, place) = (self.engine(environment.clone(), Callback::None), self.place());
        if engine.mode_for(&place) == Mode::Execute {
            return Value::Null;
        }
        let path = place.resolved_folder().join(path);
        engine.with_staged_files(&place, |files| held_entry(files, &path)).unwrap_or_default()
    }

    fn place(&self) -> Call {
        Call { conversation: self.conversation.clone(), ..Call::at(Some(self.project.clone())) }
    }

    fn engine(&self, mut environment: Environment, callback: Callback) -> Engine {
        environment.reads.extend_from_slice(&self.reads);
        Engine::new(Options {
            environment: Some(environment),
            project: Some(self.project.clone()),
            destination: Destination::Automatic,
            callback,
            ..Options::default()
        })
    }
}

fn held_entry(files: &Staged, path: &Path) -> Option<Value> {
    let path = files.resolve_fully(path).ok()?;
    let kind = files.file_type(&path).ok()?;
    let is_held =
        files.planned(&path).ok()?.is_some() || kind != files.disk().file_type(&path).ok()?;
    match kind {
        Some(FileType::Folder) if is_held || !files.planned_names(&path).ok()?.is_empty() => {
            let names = files.list(&path).ok()?;
            Some(json!({ "names": Vec::from_iter(names.iter().map(|it| it.to_string_lossy())) }))
        }
        Some(_) if is_held => {
            Some(json!({ "text": String::from_utf8(files.read(&path).ok()?).ok()? }))
        }
        None if is_held => Some(json!({})),
        _ => None,
    }
}
