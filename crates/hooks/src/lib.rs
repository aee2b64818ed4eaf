//! Dry-run hooks for coding agents. Reads run. Writes are held, previewed, passed to your
//! callback and recorded in a plan that `dryrun apply` carries out.
//!
//! ```
//! use agent_dryrun::{Call, create_dry_run_hooks, format_preview, is_write_tool};
//! use serde_json::json;
//!
//! let hooks = create_dry_run_hooks(|_tool_name, _tool_input, preview| {
//!     println!("[DRY-RUN] {preview}");
//! });
//!
//! assert!(hooks.decide(&Call::new("Bash", json!({"command": "git status"}))).runs());
//! assert!(!hooks.decide(&Call::new("Bash", json!({"command": "git push"}))).runs());
//! assert_eq!(hooks.plan().unwrap().actions.len(), 1);
//!
//! assert!(is_write_tool("Bash", &json!({"command": "rm -r build"})));
//! let preview = format_preview("Write", &json!({"file_path": "a.txt", "content": "hi\n"}));
//! assert!(preview.summary().ends_with("a.txt (3 bytes, 1 line)"));
//! ```
//!
//! [`Plan`] lists, applies and undoes what was held, with calls to your own [`Tool`]s.
//! [`DryRunHooks::builder`] sets the mode, the policy, an async callback and a plan file. With the
//! feature `claude-agent-sdk`, `DryRunHooks::query` runs `claude-agent-sdk-rs` under the hooks, and
//! with the feature `rig`, `DryRunHooks::for_rig` gives the hook for a Rig agent.
//! [`DryRunHooks::answer`] speaks the hook JSON of each [`Client`].

mod apply;
mod builder;
mod call;
mod error;
mod hooks;
mod outcome;
mod review;
#[cfg(feature = "rig")]
mod rig;
mod runner;
#[cfg(feature = "claude-agent-sdk")]
mod sdk;
mod tool;
mod undo;

/// What [`DryRunHooks::answer`] gives a client.
pub mod wire {
    pub use dryrun_clients::wire::Answer;
}

pub use dryrun_clients::Client;
pub use dryrun_engine::{
    Decision, Environment, Judgement, Landing, Mode, Needs, NoStateFolder, Policy, PolicyError,
    Preview, Route, Verdict,
};
/// A plan's actions, its file format and the executor, under [`Plan`].
pub use dryrun_plan as plan;
pub use dryrun_plan::{ActionId, Kind};
pub use dryrun_review::Topic;
use serde_json::Value;

pub use apply::{Applied, Apply};
pub use builder::Builder;
pub use call::Call;
pub use error::Error;
pub use hooks::DryRunHooks;
pub use outcome::{Failure, Outcome, Skipped};
pub use review::{Change, Concern, Form, Plan};
#[cfg(feature = "rig")]
pub use rig::RigHook;
pub use runner::NotMade;
pub use tool::{Tool, ToolError};
pub use undo::Undo;

/// Hooks that hold every write and hand its tool name, input and preview to `on_dry_run`.
///
/// The callback is called once for each held call, in order. The environment and `dryrun.toml`
/// apply. Held changes build up in memory: see [`DryRunHooks::plan`].
pub fn create_dry_run_hooks(
    on_dry_run: impl Fn(&str, &Value, &Preview) + Send + Sync + 'static,
) -> DryRunHooks {
    DryRunHooks::builder().on_dry_run(on_dry_run).build()
}

/// Whether a dry run holds this call: true for a write, and for what cannot be shown to be a read.
///
/// It goes by the environment and by the `dryrun.toml` of the current folder's project.
pub fn is_write_tool(tool_name: &str, tool_input: &Value) -> bool {
    let judgement = DryRunHooks::builder().build().judge(&Call::new(tool_name, tool_input.clone()));
    !judgement.is_ok_and(|judgement| judgement.verdict == Verdict::Read)
}

/// What this call would do to the files as they are now. Nothing is recorded.
pub fn format_preview(tool_name: &str, tool_input: &Value) -> Preview {
    DryRunHooks::builder().build().preview(&Call::new(tool_name, tool_input.clone()))
}

/// Keeps the examples in the manual working.
#[cfg(all(doctest, feature = "claude-agent-sdk", feature = "rig"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../library.md")]
struct Manual;
