//! The hooks: a call in, a decision out.

use std::path::PathBuf;

use dryrun_clients::Client;
use dryrun_clients::claude::{CLAUDE, Claude, WITHOUT_SKILL_HOOK};
use dryrun_clients::wire::{Answer, Request};
use dryrun_engine::{
    Decision, Engine, Event, Hold, Judgement, Mode, PolicyError, Preview, Route, Tools,
};
use dryrun_plan::Plan;

use crate::{Builder, Call};

/// Decides which tool calls run, and records the others. Clones share one plan.
#[derive(Clone)]
pub struct DryRunHooks {
    pub(crate) engine: Engine,
    /// Claude Code's tools, with or without its skills.
    pub(crate) claude: &'static Claude,
    /// The one conversation of all the agents under these hooks. With the client's name for it, an
    /// installed hook would share the plan, and could record a call before the callback hears of it.
    #[cfg(any(feature = "claude-agent-sdk", feature = "rig"))]
    pub(crate) conversation: String,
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
            #[cfg(any(feature = "claude-agent-sdk", feature = "rig"))]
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
        self.engine.handle(&Event::before(self.for_engine(call)), &mut Hold).await.decision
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
        let mut call = call.for_engine();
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
