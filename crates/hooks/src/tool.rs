//! A program's own tool: how its held calls look, and how they are made and taken back.

use std::collections::HashMap;
use std::fmt;
use std::future::ready;
use std::pin::Pin;
use std::sync::Arc;

use dryrun_plan::ActionId;
use serde_json::Value;

use crate::Call;

/// Why a tool did not succeed.
pub type ToolError = Box<dyn std::error::Error + Send + Sync>;

pub(crate) type Tools = HashMap<String, Tool>;
pub(crate) type Pending = Pin<Box<dyn Future<Output = Result<Value, ToolError>> + Send>>;
type Run = dyn Fn(ActionId, Value) -> Pending + Send + Sync;
type Undo = dyn Fn(ActionId, Value, Value) -> Pending + Send + Sync;
type FromInput<T> = Option<Arc<dyn Fn(&Value) -> T + Send + Sync>>;

/// What dryrun knows of one of your tools. Give it to the hooks, and to the apply.
///
/// ```
/// use agent_dryrun::Tool;
/// use serde_json::json;
///
/// let open_ticket = Tool::new(|_input| Ok(json!({"number": 7})))
///     .preview(|input| format!("Would open the ticket {}", input["title"]))
///     .result(|_input| "The ticket will be opened.".into())
///     .undo(|_input, result| Ok(println!("Closing {}", result["number"])));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Tool {
    pub(crate) run: Option<Arc<Run>>,
    pub(crate) undo: Option<Arc<Undo>>,
    pub(crate) preview: FromInput<String>,
    pub(crate) result: FromInput<String>,
    pub(crate) acts_as: FromInput<Call>,
}

impl Tool {
    /// A tool whose calls `run` makes. After an error, a call is not made again unasked.
    pub fn new(run: impl Fn(Value) -> Result<Value, ToolError> + Send + Sync + 'static) -> Self {
        Self::new_async(move |input| ready(run(input)))
    }

    /// The same for an async function, which [`Apply::run_async`](crate::Apply::run_async) awaits.
    pub fn new_async<F: Future<Output = Result<Value, ToolError>> + Send + 'static>(
        run: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { run: Some(Arc::new(move |_, input| Box::pin(run(input)))), ..Self::default() }
    }

    /// Has an undo call `undo` with the input and the result of each call that was made.
    pub fn undo(
        self,
        undo: impl Fn(Value, Value) -> Result<(), ToolError> + Send + Sync + 'static,
    ) -> Self {
        self.undo_async(move |input, result| ready(undo(input, result)))
    }

    /// The same for an async function.
    pub fn undo_async<F: Future<Output = Result<(), ToolError>> + Send + 'static>(
        self,
        undo: impl Fn(Value, Value) -> F + Send + Sync + 'static,
    ) -> Self {
        let undo = move |_, input, result| {
            let undone = undo(input, result);
            Box::pin(async { undone.await.map(|()| Value::Null) }) as Pending
        };
        Self { undo: Some(Arc::new(undo)), ..self }
    }

    /// A tool of another process. `ask` gets the action, the input and, for an undo, the result.
    #[doc(hidden)]
    pub fn remote(
        can_run: bool,
        can_undo: bool,
        ask: impl Fn(ActionId, Value, Option<Value>) -> Result<Value, ToolError> + Send + Sync + 'static,
    ) -> Self {
        let ask =
            Arc::new(move |id, input, result| Box::pin(ready(ask(id, input, result))) as Pending);
        let undo = Arc::clone(&ask);
        Self {
            run: can_run.then(|| Arc::new(move |id, input| ask(id, input, None)) as _),
            undo: can_undo.then(|| Arc::new(move |id, input, it| undo(id, input, Some(it))) as _),
            ..Self::default()
        }
    }

    /// Gives the one line of a call's preview.
    pub fn preview(self, preview: impl Fn(&Value) -> String + Send + Sync + 'static) -> Self {
        Self { preview: Some(Arc::new(preview)), ..self }
    }

    /// Gives what the model is told of a held call, in the place of dryrun's message.
    pub fn result(self, result: impl Fn(&Value) -> String + Send + Sync + 'static) -> Self {
        Self { result: Some(Arc::new(result)), ..self }
    }

    /// Says that it does what Write, Edit, Bash or Read does. The call that `translate` gives is
    /// judged and recorded in its place.
    pub fn acts_as(self, translate: impl Fn(&Value) -> Call + Send + Sync + 'static) -> Self {
        Self { acts_as: Some(Arc::new(translate)), ..self }
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").finish_non_exhaustive()
    }
}
