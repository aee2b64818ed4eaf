//! A conversation with one server. The async code ends here.

use std::time::Duration;

use dryrun_clients::host::servers::{Connection, Launch, Listing, read_only_hint};
use dryrun_engine::Variables;
use dryrun_plan::apply::CallError;
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientConfig, Implementation,
    ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use super::failure;
use super::transport::{self, Process};

const CALL_TIMEOUT: Duration = Duration::from_secs(600);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Direct {
    session: Session,
    runtime: Runtime,
}

struct Session {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<Process>,
    listing: Listing,
}

impl Direct {
    /// Reaches the server, in whichever era of the protocol it speaks, and lists its tools.
    pub fn open(
        launch: &Launch,
        variables: &Variables,
        patience: Duration,
    ) -> Result<Self, String> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| error.to_string())?;
        let either_era = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let open = async {
            match Session::open(launch, variables, either_era).await {
                // Some older servers hang up on a first message that is not `initialize`.
                Err(_) => Session::open(launch, variables, ClientLifecycleMode::Initialize).await,
                session => session,
            }
        };
        let session = runtime.block_on(async { timeout(patience, open).await });
        Ok(Self { session: session.map_err(|_| no_answer(patience))??, runtime })
    }
}

impl Connection for Direct {
    fn listing(&self) -> &Listing {
        &self.session.listing
    }

    fn call(&mut self, tool: &str, input: &Value) -> Result<String, CallError> {
        self.runtime.block_on(self.session.call(tool, input))
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        self.runtime.block_on(async {
            let _ = self.session.service.close_with_timeout(CLOSE_TIMEOUT).await;
            if let Some(process) = self.session.process.take() {
                process.end().await;
            }
        });
    }
}

impl Session {
    async fn open(
        launch: &Launch,
        variables: &Variables,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self, String> {
        let dryrun = Implementation::new("dryrun", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(Default::default(), dryrun)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let (service, process) = match launch {
            Launch::Stdio(program) => {
                let (process, pipes) = Process::start(program, variables)?;
                (client.serve_with_lifecycle(pipes, lifecycle).await, Some(process))
            }
            Launch::Http(endpoint) => {
                (client.serve_with_lifecycle(transport::http(endpoint)?, lifecycle).await, None)
            }
        };
        let service =
            service.map_err(|error| explain(process.as_ref(), failure::of_start(&error)))?;
        let tools = service.list_all_tools().await;
        let tools =
            tools.map_err(|error| explain(process.as_ref(), failure::of_request(&error)))?;
        let tools = tools.into_iter().map(|tool| {
            let hint = tool
                .annotations
                .and_then(|it| read_only_hint(it.read_only_hint, it.destructive_hint));
            (tool.name.into(), hint)
        });
        Ok(Self { service, process, listing: Listing { identity: None, tools: tools.collect() } })
    }

    async fn call(&mut self, tool: &str, input: &Value) -> Result<String, CallError> {
        if self.process.as_mut().is_some_and(Process::has_ended) {
            let why = "the server stopped before the call".into();
            return Err(CallError::Failed(explain(self.process.as_ref(), why)));
        }
        let arguments = input.as_object().cloned().unwrap_or_default();
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let explain = |why| explain(self.process.as_ref(), why);
        let response = timeout(CALL_TIMEOUT, self.service.call_tool_once(params))
            .await
            .map_err(|_| CallError::InDoubt(explain(no_answer(CALL_TIMEOUT))))?
            .map_err(|error| failure::of_call(&error, explain(failure::of_request(&error))))?;
        match response {
            CallToolResponse::Complete(result) if result.is_error == Some(true) => {
                Err(CallError::Failed(text_of(&result)))
            }
            CallToolResponse::Complete(result) => Ok(text_of(&result)),
            CallToolResponse::InputRequired(_) => {
                Err(CallError::Failed("the server asks for input, which a plan cannot give".into()))
            }
            _ => Err(CallError::InDoubt("the server began a task, and gave no result".into())),
        }
    }
}

fn text_of(result: &CallToolResult) -> String {
    let texts = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str()));
    match (texts.collect::<Vec<_>>().join("\n"), &result.structured_content) {
        (text, Some(structured)) if text.is_empty() => structured.to_string(),
        (text, _) => text,
    }
}

fn explain(process: Option<&Process>, why: String) -> String {
    match process {
        Some(process) => process.explain(why),
        None => why,
    }
}

fn no_answer(waited: Duration) -> String {
    format!("no answer in {} seconds", waited.as_secs())
}
