//! Applying a plan from a program.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::ops::Deref;

use dryrun_plan::apply::{self, Capturing, Options, Ports, Refusal};
use dryrun_plan::journal::Skip;
use dryrun_plan::{ActionId, Kind, Selector};
use futures_lite::future::block_on;

use crate::review::Loaded;
use crate::runner::{self, Both, ProgramTools, patiently};
use crate::tool::Tools;
use crate::{Error, Outcome, Plan, Tool};

/// An apply that is being set up.
#[must_use]
pub struct Apply {
    pub(crate) plan: Plan,
    options: Options,
    accepted: Option<BTreeSet<ActionId>>,
    allows_uncounted_deletes: bool,
    pub(crate) tools: Tools,
    /// Settings of MCP servers, as `--mcp-config` takes them.
    mcp_configs: Vec<String>,
    should_stop: Box<dyn Fn() -> bool + Send>,
}

/// What an apply did, with the means to take it back.
#[derive(Debug)]
#[must_use]
pub struct Applied {
    outcome: Outcome,
    plan: Plan,
    tools: Tools,
}

impl Apply {
    pub(crate) fn new(plan: Plan) -> Self {
        let options =
            Options { plan_file: Some(plan.path().into()), ..plan.0.policy.apply_options() };
        let (accepted, allows_uncounted_deletes, tools, mcp_configs) = Default::default();
        let should_stop = Box::new(|| false);
        Self { plan, options, accepted, allows_uncounted_deletes, tools, mcp_configs, should_stop }
    }

    /// Carries out just these actions, also those that come after one which is left out.
    pub fn accept(self, ids: impl IntoIterator<Item = ActionId>) -> Self {
        Self { accepted: Some(ids.into_iter().collect()), ..self }
    }

    /// Refuses a plan that does not have this digest, which is the one that the person was shown.
    pub fn expect(mut self, digest: impl Into<String>) -> Self {
        self.options.expect = Some(digest.into());
        self
    }

    /// Has `tool` make the calls to `name`.
    pub fn tool(mut self, name: impl Into<String>, tool: Tool) -> Self {
        self.tools.insert(name.into(), tool);
        self
    }

    /// Gives commands and MCP servers the variables that the agent was given.
    pub fn env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.options.variables.extend(variables.into_iter().map(|it| (it.0.into(), it.1.into())));
        self
    }

    /// Also looks for MCP servers in this JSON text or file, as Claude Code's `--mcp-config` does.
    #[cfg(feature = "mcp")]
    pub fn mcp_config(mut self, config: impl Into<String>) -> Self {
        self.mcp_configs.push(config.into());
        self
    }

    /// Takes on this many targets, in the place of 100 or the number in `dryrun.toml`.
    pub fn max_actions(mut self, limit: usize) -> Self {
        self.options.max_targets = limit;
        self
    }

    /// Whether to change targets outside the project too.
    pub fn allow_outside(mut self, is_allowed: bool) -> Self {
        self.options.allow_outside = is_allowed;
        self
    }

    /// Whether to run commands that may delete an unknown number of files.
    pub fn allow_uncounted_deletes(self, is_allowed: bool) -> Self {
        Self { allows_uncounted_deletes: is_allowed, ..self }
    }

    /// Whether to take up an apply of this plan that was cut off.
    pub fn resume(mut self, resumes: bool) -> Self {
        self.options.resume = resumes;
        self
    }

    /// Runs these commands and tool calls although they were started before, and may have run.
    pub fn rerun(mut self, ids: impl IntoIterator<Item = ActionId>) -> Self {
        self.options.rerun.extend(ids);
        self
    }

    /// Asks `should_stop` before each command and tool call. Another apply does what is then left.
    pub fn stop_when(self, should_stop: impl Fn() -> bool + Send + 'static) -> Self {
        Self { should_stop: Box::new(should_stop), ..self }
    }

    /// Carries the actions out, in order. What is done already is not done again.
    pub fn run(self) -> Result<Applied, Error> {
        block_on(self.run_async())
    }

    /// The same from async code, on any runtime. If it is dropped, no further command or call starts.
    pub async fn run_async(self) -> Result<Applied, Error> {
        let (plan, tools) = (self.plan.clone(), self.tools.clone());
        let outcome = runner::run(&tools, move |program| self.carry_out(program)).await?;
        Ok(Applied { outcome, plan, tools })
    }

    fn carry_out(mut self, program: &ProgramTools) -> Result<Outcome, Error> {
        self.plan.ensure_finished()?;
        self.options.selection.without.extend(self.left_out()?);
        let Loaded { plan, project, .. } = &*self.plan.0;
        let (shell, servers) = (Capturing::default(), self.servers());
        let ports = Ports {
            shell: &shell,
            tools: &Both { program, servers: &servers },
            should_stop: &|| program.has_gone() || (self.should_stop)(),
            ..Ports::default()
        };
        let mut apply =
            match patiently(|| apply::Apply::prepare(ports, project, plan, self.options.clone())) {
                Err(Refusal::NothingToApply | Refusal::NothingAccepted) => {
                    return Ok(Outcome::nothing_to_do());
                }
                apply => apply?,
            };
        for (action, why) in apply.skipped() {
            if let Skip::NotReplayable(why) = why {
                let (tool, why) = (action.change.subject(), why.clone());
                return Err(Error::CannotCall { action: action.id, tool, why });
            }
        }
        if self.allows_uncounted_deletes {
            apply.allow_uncounted_deletes();
        }
        Ok(Outcome::of_apply(&apply.run(&mut |_| {})?, &shell))
    }

    /// The actions that are not accepted, but for new folders that an accepted one lies in.
    fn left_out(&self) -> Result<Option<Selector>, Error> {
        let (Some(accepted), actions) = (&self.accepted, &self.plan.0.plan.actions) else {
            return Ok(None);
        };
        let mut needed = HashSet::new();
        for id in accepted {
            let at =
                actions.binary_search_by_key(id, |it| it.id).or(Err(Error::NoSuchAction(*id)))?;
            needed.extend(actions[at].change.effects().flat_map(|it| it.target.ancestors()));
        }
        let left_out = actions.iter().filter(|action| {
            let mut effects = action.change.effects();
            let is_needed = action.change.kind() == Kind::Create
                && effects.any(|it| it.after.is_folder() && needed.contains(it.target));
            !is_needed && !accepted.contains(&action.id)
        });
        Ok(Selector::of_ids(left_out.map(|action| action.id)))
    }

    #[cfg(feature = "mcp")]
    fn servers(&self) -> dryrun_mcp::Servers<'_> {
        let Loaded { plan, project, environment, .. } = &*self.plan.0;
        let mut environment = environment.clone();
        environment.variables = self.options.variables.clone().into_iter().collect();
        let flags = self.mcp_configs.iter().map(|it| format!("--mcp-config={it}"));
        dryrun_mcp::Servers::new(project, environment)
            .for_plan(plan)
            .with_arguments(flags.collect())
    }

    #[cfg(not(feature = "mcp"))]
    fn servers(&self) -> apply::NoTools {
        let _ = (&self.mcp_configs, &self.plan.0.environment);
        apply::NoTools
    }
}

impl Applied {
    /// Takes back this apply, and no other.
    pub fn undo(&self) -> Result<Outcome, Error> {
        block_on(self.undo_async())
    }

    /// The same from async code, on any runtime.
    pub async fn undo_async(&self) -> Result<Outcome, Error> {
        let Some(run) = self.outcome.run else { return Ok(Outcome::nothing_to_do()) };
        let mut undo = self.plan.undo().of_run(run);
        undo.tools.clone_from(&self.tools);
        undo.run_async().await
    }
}

impl Deref for Applied {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}
