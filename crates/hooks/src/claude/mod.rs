//! Claude Code: its tools, its plugin, and exactly what its file tools write.

mod edit;
mod file_tools;
mod javascript_json;
mod line_match;
mod notebook;
mod plugin;
#[cfg(feature = "claude-agent-sdk")]
mod sdk;
mod settings;
mod text_file;
mod tools;

pub(crate) use plugin::better_result;
pub use plugin::plugin_files;
pub use settings::Settings;
pub(crate) use tools::{ALWAYS_JUDGED, intent};
