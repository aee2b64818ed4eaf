//! Running the executor on a thread of its own, and a program's tools on the task that waits for it.
//!
//! So the tools have their caller's runtime, whichever that is, and file work never blocks it.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{panic, thread};

use dryrun_plan::apply::{self, CallError, Refusal, ToolCall};
use dryrun_plan::{ActionId, McpTool};
use futures_lite::FutureExt;
use serde_json::Value;

use crate::tool::Tools;

/// How long a run waits while others change the project's files.
const PATIENCE: Duration = Duration::from_secs(600);

/// An error of this type from a tool says that the call did nothing, so that it can be made again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotMade(pub String);

/// The executor's way to a program's tools.
pub(crate) struct ProgramTools {
    callable: HashSet<String>,
    reversible: HashSet<String>,
    requests: async_channel::Sender<Request>,
}

struct Request {
    action: ActionId,
    tool: String,
    input: Value,
    /// The result of the call to take back, if this is an undo.
    undoes: Option<Value>,
    reply: mpsc::Sender<Result<Value, CallError>>,
}

/// A program's tools, and the MCP `servers` for all other calls.
pub(crate) struct Both<'a> {
    pub program: &'a ProgramTools,
    pub servers: &'a dyn apply::Tools,
}

/// Does `work`, and serves its calls to `tools` meanwhile.
pub(crate) async fn run<T: Send + 'static>(
    tools: &Tools,
    work: impl FnOnce(&ProgramTools) -> T + Send + 'static,
) -> T {
    let names = |has: fn(&crate::Tool) -> bool| {
        tools.iter().filter(|(_, tool)| has(tool)).map(|(name, _)| name.clone()).collect()
    };
    let (requests, incoming) = async_channel::bounded(1);
    let (callable, reversible) = (names(|it| it.run.is_some()), names(|it| it.undo.is_some()));
    let worker = thread::spawn(move || work(&ProgramTools { callable, reversible, requests }));
    while let Ok(Request { action, tool, input, undoes, reply }) = incoming.recv().await {
        let tool = &tools[&tool];
        let called = async {
            match (undoes, &tool.run, &tool.undo) {
                (Some(result), _, Some(undo)) => undo(action, input, result).await,
                (None, Some(run), _) => run(action, input).await,
                _ => Err(NotMade("it has no such function".into()).into()),
            }
        };
        let result = AssertUnwindSafe(called).catch_unwind().await;
        let _ = reply.send(result.unwrap_or_else(|_| Err("it panicked".into())).map_err(|error| {
            match error.downcast::<NotMade>() {
                Ok(why) => CallError::Failed(why.0),
                Err(other) => CallError::InDoubt(other.to_string()),
            }
        }));
    }
    worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Tries `prepare` again for as long as another run is in its way.
pub(crate) fn patiently<T>(prepare: impl Fn() -> Result<T, Refusal>) -> Result<T, Refusal> {
    let start = Instant::now();
    loop {
        match prepare() {
            Err(Refusal::Busy) if start.elapsed() < PATIENCE => {
                thread::sleep((start.elapsed() / 8).min(Duration::from_millis(200)));
            }
            prepared => return prepared,
        }
    }
}

impl ProgramTools {
    /// A function never stands in for a server that the call is known to be for.
    fn takes(&self, call: ToolCall) -> bool {
        let is_unseen =
            |it: &McpTool| it.identity.as_deref().is_none_or(|it| it == McpTool::UNSEEN);
        self.callable.contains(call.name) && call.mcp.is_none_or(is_unseen)
    }

    /// Whether the task that waited has been dropped.
    pub fn has_gone(&self) -> bool {
        self.requests.is_closed()
    }

    fn ask(&self, call: ToolCall, undoes: Option<&Value>) -> Result<Value, CallError> {
        const GONE: &str = "the program has stopped waiting";
        let (reply, answer) = mpsc::channel();
        let (tool, input) = (call.name.into(), call.input.clone());
        let request = Request { action: call.action, tool, input, undoes: undoes.cloned(), reply };
        self.requests.send_blocking(request).map_err(|_| CallError::Failed(GONE.into()))?;
        answer.recv().unwrap_or_else(|_| Err(CallError::InDoubt(GONE.into())))
    }
}

impl apply::Tools for Both<'_> {
    fn prepare(&self, call: ToolCall) -> Result<(), String> {
        match call.mcp.map(|it| it.identity.as_deref()) {
            _ if self.program.takes(call) => Ok(()),
            None => Err("pass its function in `tools`".into()),
            Some(Some(McpTool::UNSEEN)) => Err("pass its server in `mcp_servers`".into()),
            Some(_) => self.servers.prepare(call),
        }
    }

    fn call(&self, call: ToolCall) -> Result<Value, CallError> {
        if self.program.takes(call) {
            self.program.ask(call, None)
        } else {
            self.servers.call(call)
        }
    }

    fn can_undo(&self, name: &str) -> bool {
        self.program.reversible.contains(name)
    }

    fn undo(&self, call: ToolCall, result: &Value) -> Result<Value, CallError> {
        self.program.ask(call, Some(result))
    }
}
