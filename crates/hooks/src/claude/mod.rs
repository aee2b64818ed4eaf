//! Claude Code: its hook protocol, its tools, and exactly what its file tools write.

mod edit;
mod file_tools;
mod javascript_json;
mod line_match;
mod notebook;
#[cfg(feature = "claude-agent-sdk")]
mod sdk;
mod settings;
mod text_file;
mod tools;
mod wire;

pub use settings::Settings;
pub(crate) use tools::{ALWAYS_JUDGED, intent};
pub use wire::{Answer, Event, MAX_PAYLOAD_BYTES, Request};
