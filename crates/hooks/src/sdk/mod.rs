//! The hooks in `claude-agent-sdk-rs`.

mod own_hooks;
mod plugin_server;
mod servers;

use std::collections::HashMap;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use claude_agent_sdk_rs::{
    ClaudeAgentOptions, ClaudeClient, ClaudeError, HookCallback, HookEvent, HookInput,
    HookJsonOutput, HookMatcher, HookSpecificOutput, Message, PostToolUseHookSpecificOutput,
    PreToolUseHookSpecificOutput, SdkPluginConfig, SyncHookJsonOutput,
    UserPromptSubmitHookSpecificOutput,
};
use dryrun_clients::claude::CLAUDE;
use dryrun_clients::claude::sdk::{LATE_ANSWER, Payload, Reply, Session, Start};
use dryrun_engine::{Destination, Report, notice};
use dryrun_mcp::Catalog;
use futures_lite::StreamExt;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{DryRunHooks, Mode};
use own_hooks::OwnHooks;
use plugin_server::PluginServer;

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
        let (mut client, served) = self.serve(options)?;
        client.connect().await?;
        let messages = match client.query(prompt).await {
            Ok(()) => client.receive_response().try_collect().await,
            Err(error) => Err(error),
        };
        let disconnected = client.disconnect().await;
        served.deliver_reports().await;
        messages.and_then(|messages| disconnected.map(|()| messages))
    }

    /// A client with these hooks beside any that `options` already has, and with the plugin that
    /// lets its edits build on each other. dryrun's variables in `options.env` count.
    ///
    /// It also switches off the inline shell of skills, for which this SDK has no hook.
    pub fn client(&self, options: ClaudeAgentOptions) -> Result<ClaudeClient, ClaudeError> {
        Ok(self.serve(options)?.0)
    }

    fn serve(
        &self,
        mut options: ClaudeAgentOptions,
    ) -> Result<(ClaudeClient, Arc<Served>), ClaudeError> {
        let served = Served::prepare(self, &mut options)
            .map(Arc::new)
            .map_err(|why| ClaudeError::InvalidConfig(why.to_string()))?;
        let all = options.hooks.get_or_insert_default();
        let own = all.get_mut(&HookEvent::PreToolUse).into_iter().flatten();
        for (number, hook) in own.flat_map(|matcher| &mut matcher.hooks).enumerate() {
            *hook = served.clone().in_place_of(number);
        }
        for (event, matchers) in served.clone().into_sdk_hooks() {
            all.entry(event).or_default().extend(matchers);
        }
        Ok((ClaudeClient::try_new(options)?, served))
    }
}

/// The value of the SDK's `hooks` option. Prefer [`DryRunHooks::client`] and
/// [`DryRunHooks::query`]: with only this, an edit of a held file fails, and options can be handed
/// to a function that ignores their hooks.
impl From<DryRunHooks> for SdkHooks {
    fn from(hooks: DryRunHooks) -> Self {
        Arc::new(Served::alone(hooks)).into_sdk_hooks()
    }
}

/// The hooks of one client. It lasts as long as the SDK keeps its callbacks.
struct Served {
    hooks: DryRunHooks,
    helper: Option<(Helper, TempDir)>,
    own: OwnHooks,
    /// How the names start of the tools of the options' servers, each with the client's word for
    /// its sort, which this SDK does not pass on.
    own_servers: Vec<(String, &'static str)>,
}

enum Helper {
    Plugin { _server: PluginServer },
    Rehearsal { session: Box<Session>, seen: async_lock::Mutex<HashMap<String, u64>> },
}

impl Served {
    fn alone(mut hooks: DryRunHooks) -> Self {
        let environment = hooks.engine.environment().clone();
        hooks.engine = hooks.engine.for_agent(environment, Vec::new(), Arc::new(Catalog::Listing));
        Self { hooks, helper: None, own: OwnHooks::default(), own_servers: Vec::new() }
    }

    fn prepare(hooks: &DryRunHooks, options: &mut ClaudeAgentOptions) -> io::Result<Self> {
        let own = options.hooks.as_ref().and_then(|it| it.get(&HookEvent::PreToolUse));
        let start = Start {
            folder: options.cwd.clone(),
            variables: options.env.clone(),
            flags: options.extra_args.clone(),
            settings: options.settings.clone(),
            has_own_hooks: own.is_some(),
            ..Start::default()
        };
        let (mut hooks, own) = (hooks.clone(), OwnHooks::new(own.map_or(&[], |it| it)));
        let environment = start.environment(hooks.engine.environment().clone());
        let configs = servers::configs(&options.mcp_servers).into_iter();
        let flags = configs.map(|it| format!("--mcp-config={it}")).collect();
        hooks.engine = hooks.engine.for_agent(environment, flags, Arc::new(Catalog::Listing));
        let own_servers = servers::sources(&options.mcp_servers);
        if hooks.mode() == Mode::Execute {
            return Ok(Self { hooks, helper: None, own, own_servers });
        }
        start.ensure_hooks_are_called()?;
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("dryrun-").permissions(private).tempdir()?;
        let helper = match &hooks.rehearsal_program {
            Some(program) if start.is_dry_run(&hooks.engine) => {
                let session = launch_in_view(&hooks, program, folder.path(), &start, options)?;
                Helper::Rehearsal { session: session.into(), seen: Default::default() }
            }
            _ => {
                options.settings = Some(start.settings_without_skill_shell()?);
                hooks.claude = &CLAUDE;
                options.plugins.push(SdkPluginConfig::local(folder.path()));
                Helper::Plugin { _server: PluginServer::start(hooks.clone(), folder.path())? }
            }
        };
        Ok(Self { hooks, helper: Some((helper, folder)), own, own_servers })
    }

    /// What the client calls for the program's own hook with this number.
    fn in_place_of(self: Arc<Self>, number: usize) -> HookCallback {
        Arc::new(move |input, id, context| {
            let served = self.clone();
            Box::pin(async move {
                let output = served.own.run(number, &input, &id, &context).await;
                if served.own.is_awaited(number, &input) {
                    return output;
                }
                // The client has matched it and we have not, so ours has decided without it.
                match served.reply(&input, id, vec![json!(output)], Some(LATE_ANSWER)).await {
                    Reply { deny: None, input: None, .. } => output,
                    reply => to_output(&input, reply),
                }
            })
        })
    }

    fn into_sdk_hooks(self: Arc<Self>) -> SdkHooks {
        let callback: HookCallback = Arc::new(move |input, id, context| {
            let served = self.clone();
            Box::pin(async move {
                let answers = served.own.answers(&input, &id, &context).await;
                to_output(&input, served.reply(&input, id, answers, None).await)
            })
        });
        let every_tool = || vec![HookMatcher::builder().hooks(vec![callback.clone()]).build()];
        use HookEvent::{PostToolUse, PreToolUse, Stop, UserPromptSubmit};
        [PreToolUse, PostToolUse, UserPromptSubmit, Stop].map(|event| (event, every_tool())).into()
    }

    /// The reply to `input`, or to `event` about the same call, given the program's own `answers`.
    async fn reply(
        &self,
        input: &HookInput,
        id: Option<String>,
        answers: Vec<Value>,
        event: Option<&str>,
    ) -> Reply {
        let mut payload = json!(input);
        (payload["tool_use_id"], payload["own_answers"]) = (id.into(), answers.into());
        if let Some(event) = event {
            payload["hook_event_name"] = event.into();
        }
        let tool = payload["tool_name"].as_str().unwrap_or_default();
        if let Some((_, source)) = self.own_servers.iter().find(|it| tool.starts_with(&it.0)) {
            payload["mcp_server"] = json!({ "source": source });
        }
        let DryRunHooks { engine, claude, conversation, .. } = &self.hooks;
        let reply = match (serde_json::from_value::<Payload>(payload), &self.helper) {
            (Err(error), _) => Err(error.into()),
            (Ok(payload), Some((Helper::Rehearsal { session, seen }, _))) => {
                seen.lock().await.entry(payload.session_id.clone()).or_default();
                self.deliver_reports().await;
                session.answer_in_process(engine, &payload)
            }
            (Ok(payload), _) => Ok(payload.hold(engine, claude, conversation).await),
        };
        reply.unwrap_or_else(|why| Reply::denial(notice::failed(&why)))
    }

    /// Hands the callback what a rehearsal has reported since the last time.
    async fn deliver_reports(&self) {
        let Some((Helper::Rehearsal { session, seen }, _)) = &self.helper else { return };
        let mut seen = seen.lock().await;
        if let Some(path) = session.linked_plan() {
            self.hooks.engine.set_plan_path(path);
        }
        for (id, seen) in seen.iter_mut() {
            let Ok((reports, end)) = session.reports_after(id, *seen).inspect_err(
                |error| tracing::error!(%error, "cannot read the rehearsal's previews"),
            ) else {
                continue;
            };
            *seen = end;
            for Report { tool_name, tool_input, preview } in reports {
                self.hooks.engine.report(&tool_name, &tool_input, &preview).await;
            }
        }
    }
}

/// This SDK can add context after a tool and after a prompt, but not before either.
fn to_output(input: &HookInput, Reply { deny, note, input: judged, .. }: Reply) -> HookJsonOutput {
    let hook_specific_output = match input {
        HookInput::PreToolUse(_) if deny.is_some() || judged.is_some() => {
            Some(HookSpecificOutput::PreToolUse(PreToolUseHookSpecificOutput {
                permission_decision: deny.as_ref().map(|_| "deny".into()),
                permission_decision_reason: deny,
                // What runs must be the input that was judged.
                updated_input: judged,
            }))
        }
        HookInput::PostToolUse(_) if note.is_some() => {
            Some(HookSpecificOutput::PostToolUse(PostToolUseHookSpecificOutput {
                additional_context: note,
            }))
        }
        HookInput::UserPromptSubmit(_) if note.is_some() => {
            let output = UserPromptSubmitHookSpecificOutput { additional_context: note };
            Some(HookSpecificOutput::UserPromptSubmit(output))
        }
        _ => None,
    };
    HookJsonOutput::Sync(SyncHookJsonOutput { hook_specific_output, ..Default::default() })
}

/// Has the SDK start `program`, which starts the client in a view.
fn launch_in_view(
    hooks: &DryRunHooks,
    program: &Path,
    folder: &Path,
    start: &Start,
    options: &mut ClaudeAgentOptions,
) -> io::Result<Session> {
    let (built, mut environment) = (hooks.engine.options(), hooks.engine.environment().clone());
    if built.policy.is_some()
        || built.project.is_some()
        || matches!(built.destination, Destination::Custom(_))
    {
        let why =
            "a rehearsal is a process of its own, and takes no `policy`, `project` or `recorder`";
        return Err(io::Error::other(why));
    }
    if let Destination::File(path) = &built.destination {
        environment.plan_file = Some(path.clone());
    }
    let client = options.cli_path.take().unwrap_or_else(|| PathBuf::from("claude"));
    let client = [client.to_string_lossy().into_owned()];
    let (session, launcher) =
        Session::open_rehearsal(folder, program, &client, environment, start.has_own_hooks)?;
    // Asking the launcher for its version would start a rehearsal.
    (options.cli_path, options.skip_version_check) = (Some(launcher), true);
    Ok(session)
}
