//! All that a walk needs from the world. A real run and a scripted one differ in nothing else.

use std::fmt::Display;
use std::io;
use std::path::Path;

use dryrun_plan::apply::{CallError, Options};
use dryrun_plan::refresh::{Clash, Landing};
use dryrun_plan::review::Review;
use dryrun_plan::tree::TreeMut;
use dryrun_plan::{McpTool, Plan, Project, ShellKind};
use serde_json::Value;

use super::{BranchWalk, Log};
use crate::flow::{Agent, Check};
use crate::journal::{Called, Ending, Visit};
use crate::usage::Usage;

pub(crate) trait Ports {
    fn project(&self) -> &Project;

    /// Where the project and its store are.
    fn tree(&self) -> &dyn TreeMut;

    /// The flow's one plan, as it is now.
    fn plan(&self) -> Result<Plan, Halt>;

    /// Gives the agent a turn, with `told` on its standard input.
    fn turn(
        &self,
        visit: &Visit,
        agent: &Agent,
        told: &str,
        on_call: &dyn Fn(Called),
    ) -> Result<Exit, Halt>;

    /// Puts `to` in the place of `plan`, and takes the rest out of the view too if it `is_in_view`.
    fn rewind(&self, plan: &Plan, to: &Plan, is_in_view: bool) -> Result<(), Halt>;

    /// Gives `branch` a new copy of `plan`.
    fn copy(&self, branch: &str, plan: &Plan) -> Result<(), Halt>;

    /// That copy as it is now. One that is gone is empty.
    fn copy_of(&self, branch: &str) -> Result<Plan, Halt>;

    /// Runs each of `walks` with ports on its copy, in order and at most `limit` at a time.
    fn walk_copies(&self, walks: Vec<BranchWalk>, limit: usize, log: &Log);

    /// Adds to the plan what the copy of `branch` has past its `shared` actions.
    fn land(&self, branch: &str, shared: usize) -> Result<Result<Landing, Vec<Clash>>, Halt>;

    /// Runs a check on a view of the plan.
    fn check(&self, visit: &Visit, check: &Check) -> Result<Exit, Halt>;

    /// Puts the plan before a reviewer, if there is one, and returns all decisions on it so far.
    fn review(&self, visit: &Visit, question: &str, plan: &Plan) -> Result<Review, Halt>;

    /// Gets ready to apply the plan and, if `with_git`, to commit it to git.
    fn prepare_commit<'a>(
        &'a self,
        visit: &Visit,
        plan: &'a Plan,
        with_git: bool,
    ) -> Result<(Options, Box<dyn Outside + 'a>), Halt>;

    /// Makes a git commit of what was applied, unless that has been done.
    fn git_commit(&self, plan: &Plan, message: &str) -> Result<GitCommit, Halt>;
}

/// What an apply reaches besides files.
pub(crate) trait Outside {
    /// Runs a held command.
    fn run(&self, text: &str, shell: ShellKind, folder: &Path) -> Result<Exit, Halt>;

    /// Runs git for the apply's own ends.
    fn git(&self, folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>>;

    /// Gets ready for a held tool call, or says why it cannot be made.
    fn prepare(&self, tool: &McpTool, input: &Value) -> Result<(), String>;

    /// Makes a held tool call.
    fn call(&self, tool: &McpTool, input: &Value) -> Result<Result<String, CallError>, Halt>;
}

/// How a program ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Exit {
    pub code: u8,
    pub output: String,
    /// Without the time, which the walk measures.
    pub usage: Usage,
}

pub(crate) struct GitCommit {
    /// False if nothing was left to commit.
    pub is_made: bool,
    /// What was applied and is not in it.
    pub notes: Vec<String>,
}

/// Why a run goes no further.
#[derive(Clone, Debug)]
pub(crate) struct Halt {
    pub how: Ending,
    pub why: Option<String>,
}

impl Halt {
    pub fn new(how: Ending, why: impl Display) -> Self {
        Self { how, why: Some(why.to_string()) }
    }

    pub fn failed(why: impl Display) -> Self {
        Self::new(Ending::Failed, why)
    }
}

impl From<Ending> for Halt {
    fn from(how: Ending) -> Self {
        Self { how, why: None }
    }
}

impl<E: std::error::Error> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::failed(error)
    }
}
