//! Decides an agent's tool calls: one [`Event`] in, one [`Reply`] out.
//!
//! [`Engine::handle`] is the only event handler. What a client's tools do comes from its [`Tools`],
//! and where the agent works comes from a [`Workspace`], so nothing here names a client.
//!
//! ```
//! use dryrun_engine::{Call, Engine, Event, Hold, Options, OwnTools};
//!
//! let project = tempfile::tempdir()?;
//! let engine = Engine::new(Options { project: Some(project.path().into()), ..Options::default() });
//! let call = Call::new(&OwnTools, "send_email", serde_json::json!({"to": "a"}));
//! assert!(!engine.handle_now(&Event::before(call), &mut Hold).decision.runs());
//! assert_eq!(engine.plan().unwrap().actions.len(), 1);
//! # Ok::<(), std::io::Error>(())
//! ```

mod call;
mod decision;
mod engine;
mod environment;
mod event;
mod handle;
mod hold;
mod intent;
mod judged;
pub mod news;
pub mod notice;
mod options;
mod place;
mod policy;
pub mod preview;
mod route;
mod shell;
mod tools;
mod variables;
mod workspace;

pub use dryrun_shell::{Judgement, Landing, Needs, Verdict};

pub use call::Call;
pub use decision::Decision;
pub use engine::{Engine, Recorded, StagedFile};
pub use environment::{Environment, Mode, NoStateFolder};
pub use event::{Event, HookOutcome, Reply, Report};
pub use intent::{FileTool, Impossible, Intent};
pub use judged::Judged;
pub use options::{Callback, Destination, Options};
pub use policy::{Policy, PolicyError};
pub use preview::Preview;
pub use route::{HOLD_MARK, Network, Route, signals};
pub use tools::{ClientArguments, OwnTools, Servers, Session, Tools};
pub use variables::Variables;
pub use workspace::{Confined, Handling, Hold, Workspace};
