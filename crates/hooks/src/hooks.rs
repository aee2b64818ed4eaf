//! The hooks: a call in, a decision out.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;

use dryrun_clients::claude::{CLAUDE, Claude, WITHOUT_SKILL_HOOK};
use dryrun_clients::wire::{Answer, Request};
use dryrun_clients::{Client, program};
use dryrun_engine::{
    Decision, Engine, Event, Judgement, Mode, Options, PolicyError, Preview, Route, Tools as _,
    notice,
};
use dryrun_plan::Plan;

use crate::call::Owner;
use crate::tool::Tools;
use crate::{Builder, Call, Tool};

/// Decides which tool calls run, and records the others. Clones share one plan.
#[derive(Clone)]
pub struct DryRunHooks {
    pub(crate) engine: Engine,
    /// Claude Code's tools, with or without its skills.
    pub(crate) claude: &'static Claude,
    /// The one conversation of all the agents under these hooks. With the client's name for it, an
    /// installed hook would share the plan, and could record a call before the callback hears of it.
    pub(crate) conversation: String,
    pub(crate) tools: Arc<Tools>,
    #[cfg(feature = "claude-agent-sdk")]
    pub(crate) rehearsal_program: Option<PathBuf>,
}

impl DryRunHooks {
    /// Starts from the defaults: a dry run, recorded in memory, with previews on stderr.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn new(builder: Builder) -> Self {
        Self {
            engine: Engine::new(builder.options),
            claude: if builder.are_skills_safe { &CLAUDE } else { &WITHOUT_SKILL_HOOK },
            tools: Arc::new(builder.tools),
            conversation: format!("{:x}", fastrand::u128(..)),
            #[cfg(feature = "claude-agent-sdk")]
            rehearsal_program: builder.rehearsal_program,
        }
    }

    /// Decides one call. A write is recorded, and handed to the callback, before this returns.
    ///
    /// It does not fail and does not panic: whatever goes wrong, the call does not run.
    pub fn decide(&self, call: &Call) -> Decision {
        futures_lite::future::block_on(self.decide_async(call))
    }

    /// The same from async code, which is the way to go with an async callback.
    pub async fn decide_async(&self, call: &Call) -> Decision {
        self.decide_as(call, self.tools.get(&call.tool)).await
    }

    /// The same for a call to `tool`.
    pub(crate) async fn decide_as(&self, call: &Call, tool: Option<&Tool>) -> Decision {
        let (mut held, input) = (self.for_engine(call), &*call.input);
        let Some(tool) = tool.filter(|_| self.engine.mode_for(&held) == Mode::DryRun) else {
            return program::decide(&self.engine, held, None).await.decision;
        };
        let declared = panic::catch_unwind(AssertUnwindSafe(|| {
            let [summary, result] =
                [&tool.preview, &tool.result].map(|it| Some(it.as_ref()?(input)));
            (summary, result, tool.acts_as.as_ref().map(|translate| translate(input)))
        }));
        let Ok((summary, result, acts_as)) = declared else {
            let message = notice::failed(&"a function that describes this tool panicked");
            return Decision::TurnDown { message };
        };
        (held.summary, held.is_reversible) = (summary, tool.undo.is_some());
        let acts_as = acts_as.map(|it| {
            let declared = program::acting_as(&held, it.tool.clone(), it.input.clone());
            let tools =
                if it.owner == Owner::Client { self.for_engine(&it).tools } else { declared.tools };
            dryrun_engine::Call { tools, folder: it.folder.or(declared.folder), ..declared }
        });
        match (program::decide(&self.engine, held, acts_as).await.decision, result) {
            (Decision::Hold { preview, .. }, Some(message)) => Decision::Hold { preview, message },
            (decision, _) => decision,
        }
    }

    /// Answers one of `client`'s hook payloads. What cannot be understood is held.
    ///
    /// ```
    /// use agent_dryrun::{Client, DryRunHooks, wire::Answer};
    ///
    /// let hooks = DryRunHooks::builder().build();
    /// let read = r#"{"hook_event_name": "PreToolUse", "tool_name": "Bash",
    ///                "tool_input": {"command": "ls"}}"#;
    /// assert_eq!(hooks.answer(Client::Claude, read.as_bytes()), Answer::Silence);
    /// assert!(matches!(hooks.answer(Client::Gemini, read.as_bytes()), Answer::Block(_)));
    /// ```
    pub fn answer(&self, client: Client, payload: &[u8]) -> Answer {
        match Request::parse(client, payload, self.engine.environment()) {
            _ if self.mode() == Mode::Execute => Answer::Silence,
            Ok(mut request) => {
                if let Event::Before { call, .. } = &mut request.event {
                    self.limit_skills(call);
                }
                request.answer_held(&self.engine)
            }
            Err(answer) => answer,
        }
    }

    /// The verdict on a call and the reason for it, whatever the mode. Nothing is recorded.
    pub fn judge(&self, call: &Call) -> Result<Judgement, PolicyError> {
        Ok(self.engine.judge(&self.for_engine(call))?.judgement)
    }

    /// What a rehearsal does with a call, where the files are as they are now. Nothing is recorded.
    pub fn route(&self, call: &Call) -> Result<Route, PolicyError> {
        Ok(self.engine.judge(&self.for_engine(call))?.route())
    }

    /// What a call would do to the files as they are now. Nothing is recorded.
    pub fn preview(&self, call: &Call) -> Preview {
        self.engine.preview(&self.for_engine(call))
    }

    /// Whether writes are held, as the builder or `AGENT_DRY_RUN` says.
    pub fn mode(&self) -> Mode {
        self.engine.mode()
    }

    /// Whether writes are held in the project, where `dryrun off` counts too.
    pub fn is_dry_run(&self) -> bool {
        // Asking the hooks' own engine would fix its project before the first call.
        let Options { mode, project, .. } = self.engine.options();
        let (mode, project, environment) =
            (*mode, project.clone(), Some(self.engine.environment().clone()));
        let probe = Engine::new(Options { mode, project, environment, ..Options::default() });
        probe.mode_for(&dryrun_engine::Call::at(None)) == Mode::DryRun
    }

    /// The changes held in memory, which [`Plan::save`] turns into a plan file.
    ///
    /// It is `None` before the first write, and when the hooks record somewhere else.
    pub fn plan(&self) -> Option<Plan> {
        self.engine.plan()
    }

    /// The plan file that the latest write went to, which `dryrun apply` takes.
    ///
    /// It is `None` before the first write, and when the hooks record in memory.
    pub fn plan_path(&self) -> Option<PathBuf> {
        self.engine.plan_path()
    }

    fn for_engine(&self, call: &Call) -> dryrun_engine::Call {
        let (owner, mut call) = (call.owner, call.for_engine());
        if call.conversation.is_empty() {
            call.conversation.clone_from(&self.conversation);
        }
        if owner != Owner::Client && call.folder.is_none() {
            call.folder.clone_from(&self.engine.options().project);
        }
        self.limit_skills(&mut call);
        call
    }

    fn limit_skills(&self, call: &mut dryrun_engine::Call) {
        if call.tools.name() == CLAUDE.name() && *self.claude != CLAUDE {
            call.tools = self.claude;
        }
    }
}

impl std::fmt::Debug for DryRunHooks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DryRunHooks").field("mode", &self.mode()).finish_non_exhaustive()
    }
}
