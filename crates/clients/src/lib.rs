//! What dryrun knows about each agent client. A client is one folder, which implements
//! [`Tools`](dryrun_engine::Tools), [`Protocol`] and, with the feature `host`, `Host`.
//!
//! No method of those traits has a default, so the compiler lists what a new client lacks.

pub mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;

mod arguments;
mod client;
mod hook_settings;
#[cfg(feature = "host")]
pub mod host;
mod notes;
mod patch;
pub mod program;
mod protocol;
mod text_edit;
pub mod wire;

pub use notes::Notes;
pub use protocol::{Events, Protocol};

client::register! {
    /// Claude Code, and the SDKs that drive it.
    #[default]
    Claude => claude::CLAUDE,
    /// Codex.
    Codex => codex::Codex,
    /// Gemini CLI.
    Gemini => gemini::Gemini,
    /// GitHub Copilot CLI.
    Copilot => copilot::Copilot,
    /// OpenCode.
    OpenCode => opencode::OpenCode,
}
