//! The hooks in `claude-agent-sdk-rs`.

use std::collections::HashMap;
use std::sync::Arc;

use claude_agent_sdk_rs::{
    ClaudeAgentOptions, ClaudeClient, ClaudeError, HookCallback, HookEvent, HookInput,
    HookJsonOutput, HookMatcher, HookSpecificOutput, Message, PostToolUseHookSpecificOutput,
    PreToolUseHookSpecificOutput, SyncHookJsonOutput, UserPromptSubmitHookSpecificOutput,
};
use futures_lite::StreamExt;

use super::Settings;
use crate::call::Call;
use crate::environment::Mode;
use crate::hooks::DryRunHooks;
use crate::notice;

type SdkHooks = HashMap<HookEvent, Vec<HookMatcher>>;

impl DryRunHooks {
    /// Runs one prompt as a dry run and returns its messages.
    ///
    /// Use this in place of the SDK's own `query()`, which ignores all hooks, so that every write
    /// happens.
    pub async fn query(
        &self,
        prompt: impl Into<String>,
        options: ClaudeAgentOptions,
    ) -> Result<Vec<Message>, ClaudeError> {
        let mut client = self.client(options)?;
        client.connect().await?;
        let messages = match client.query(prompt).await {
            Ok(()) => client.receive_response().try_collect().await,
            Err(error) => Err(error),
        };
        let disconnected = client.disconnect().await;
        messages.and_then(|messages| disconnected.map(|()| messages))
    }

    /// A client with these hooks beside any that `options` already has.
    ///
    /// It also switches off the inline shell of skills, for which this SDK has no hook.
    pub fn client(&self, mut options: ClaudeAgentOptions) -> Result<ClaudeClient, ClaudeError> {
        if self.mode() == Mode::DryRun {
            if options.extra_args.keys().any(|flag| flag == "bare" || flag == "settings") {
                let why = "`bare` and `settings` in extra_args could switch the dry run off";
                return Err(ClaudeError::InvalidConfig(why.into()));
            }
            let folder = options.cwd.clone().unwrap_or_default();
            let mut settings = Settings::read(options.settings.as_deref(), &folder)
                .map_err(ClaudeError::InvalidConfig)?;
            settings.disable_skill_shell();
            options.settings = Some(settings.to_string());
        }
        let mut hooks = self.clone();
        hooks.skills_are_safe = true;
        for (event, matchers) in SdkHooks::from(hooks) {
            options.hooks.get_or_insert_default().entry(event).or_default().extend(matchers);
        }
        ClaudeClient::try_new(options)
    }

    async fn answer_sdk(self, input: HookInput, id: Option<String>) -> Option<HookSpecificOutput> {
        let call = |tool, input, folder: String, conversation| Call {
            id,
            folder: Some(folder.into()),
            conversation,
            ..Call::new(tool, input)
        };
        Some(match input {
            _ if self.mode() == Mode::Execute => return None,
            HookInput::PreToolUse(pre) => {
                let call = call(pre.tool_name, pre.tool_input, pre.cwd, pre.session_id);
                let decision = Some(self.decide_async(&call).await).filter(|it| !it.runs())?;
                HookSpecificOutput::PreToolUse(PreToolUseHookSpecificOutput {
                    permission_decision: Some("deny".into()),
                    permission_decision_reason: decision.message().map(Into::into),
                    updated_input: None,
                })
            }
            // This SDK can add context after a tool and after a prompt, but not before either.
            HookInput::PostToolUse(post) => {
                let call = call(post.tool_name, post.tool_input, post.cwd, post.session_id);
                let note = self.note_after(&call)?;
                HookSpecificOutput::PostToolUse(PostToolUseHookSpecificOutput {
                    additional_context: Some(note),
                })
            }
            HookInput::UserPromptSubmit(_) => {
                HookSpecificOutput::UserPromptSubmit(UserPromptSubmitHookSpecificOutput {
                    additional_context: Some(notice::SESSION_START.into()),
                })
            }
            _ => return None,
        })
    }
}

/// The value of the SDK's `hooks` option. Prefer [`DryRunHooks::client`] and
/// [`DryRunHooks::query`]: options can be handed to a function that ignores their hooks.
impl From<DryRunHooks> for SdkHooks {
    fn from(hooks: DryRunHooks) -> Self {
        let callback: HookCallback = Arc::new(move |input, id, _| {
            let answer = hooks.clone().answer_sdk(input, id);
            Box::pin(async {
                let hook_specific_output = answer.await;
                HookJsonOutput::Sync(SyncHookJsonOutput {
                    hook_specific_output,
                    ..Default::default()
                })
            })
        });
        let every_tool = || vec![HookMatcher::builder().hooks(vec![callback.clone()]).build()];
        let events = [HookEvent::PreToolUse, HookEvent::PostToolUse, HookEvent::UserPromptSubmit];
        events.into_iter().map(|event| (event, every_tool())).collect()
    }
}
