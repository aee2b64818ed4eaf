//! Setting the hooks up.

use std::path::PathBuf;
use std::sync::Arc;

use dryrun_engine::{Callback, Destination, Environment, Mode, Options, Policy, Preview};
use dryrun_plan::record::Recorder;
use serde_json::Value;

use crate::tool::Tools;
use crate::{DryRunHooks, Tool};

/// Options for [`DryRunHooks`]. What is set here outranks the environment.
///
/// ```
/// use agent_dryrun::{Call, DryRunHooks, Policy};
/// use serde_json::json;
///
/// let project = tempfile::tempdir()?;
/// let hooks = DryRunHooks::builder()
///     .project(project.path())
///     .policy(Policy::parse("commands.read = ['just lint']")?)
///     .on_dry_run_async(|_tool_name, _tool_input, preview| async move { println!("{preview}") })
///     .build();
/// assert!(hooks.decide(&Call::new("Bash", json!({"command": "just lint"}))).runs());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    pub(crate) options: Options,
    pub(crate) are_skills_safe: bool,
    pub(crate) tools: Tools,
    reads: Vec<String>,
    #[cfg(feature = "claude-agent-sdk")]
    pub(crate) rehearsal_program: Option<PathBuf>,
}

impl Builder {
    /// Turns the dry run on or off, whatever `AGENT_DRY_RUN` says.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.options.mode = Some(mode);
        self
    }

    /// Uses this in place of the process's environment.
    pub fn environment(mut self, environment: Environment) -> Self {
        self.options.environment = Some(environment);
        self
    }

    /// Uses this in place of the `dryrun.toml` files. The environment's MCP lists are added to it.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.options.policy = Some(policy);
        self
    }

    /// Names the project, or a folder in it. By default it is found from the first call.
    pub fn project(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.project = Some(folder.into());
        self
    }

    /// Names tools that only read, so that they run. `AGENT_MCP_WRITE_TOOLS` outranks this.
    pub fn reads(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.reads.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Says how the calls to your tool `name` are previewed and answered.
    pub fn tool(mut self, name: impl Into<String>, tool: Tool) -> Self {
        self.tools.insert(name.into(), tool);
        self
    }

    /// Records into this plan file as calls come, in place of memory.
    pub fn plan_file(mut self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.options.destination = Destination::File(std::path::absolute(&path).unwrap_or(path));
        self
    }

    /// Records one plan for each conversation in the state folder, where `dryrun show` looks.
    pub fn automatic_plans(mut self) -> Self {
        self.options.destination = Destination::Automatic;
        self
    }

    /// Records somewhere of your own.
    pub fn recorder(mut self, recorder: Arc<dyn Recorder>) -> Self {
        self.options.destination = Destination::Custom(recorder);
        self
    }

    /// Hands each held call to `callback`, in order. Without one, previews go to stderr.
    ///
    /// If it panics, the call is held all the same. It must not pass a write to the same hooks.
    pub fn on_dry_run(
        mut self,
        callback: impl Fn(&str, &Value, &Preview) + Send + Sync + 'static,
    ) -> Self {
        self.options.callback = Callback::Sync(Box::new(callback));
        self
    }

    /// The same for an async callback. The next held call waits until it is done.
    pub fn on_dry_run_async<F: Future<Output = ()> + Send + 'static>(
        mut self,
        callback: impl Fn(String, Value, Preview) -> F + Send + Sync + 'static,
    ) -> Self {
        let boxed = move |name, input, preview| Box::pin(callback(name, input, preview)) as _;
        self.options.callback = Callback::Async(Box::new(boxed));
        self
    }

    /// Lets the Skill tool run. Use it only if these hooks also get Claude Code's
    /// `PreSkillShellCommand` event, because a skill's inline shell skips `PreToolUse`.
    pub fn receives_skill_commands(self) -> Self {
        Self { are_skills_safe: true, ..self }
    }

    /// Has [`DryRunHooks::query`] and [`DryRunHooks::client`] rehearse: the agent really works, on
    /// a copy-on-write view. `program` is the `dryrun` binary, as a path or a name on `PATH`.
    #[cfg(feature = "claude-agent-sdk")]
    pub fn rehearse_with(self, program: impl Into<PathBuf>) -> Self {
        let program: PathBuf = program.into();
        // The client is started in the agent's folder.
        let from_here = std::path::absolute(&program).ok().filter(|_| program.iter().count() > 1);
        Self { rehearsal_program: from_here.or(Some(program)), ..self }
    }

    /// The hooks. A mistake in `dryrun.toml` shows at the first call, and holds every call.
    pub fn build(mut self) -> DryRunHooks {
        if let Callback::None = self.options.callback {
            self.options.callback = Callback::Stderr;
        }
        let environment = self.options.environment.get_or_insert_with(Environment::from_process);
        environment.reads.append(&mut self.reads);
        environment.for_commands.get_or_insert_default();
        DryRunHooks::new(self)
    }
}
