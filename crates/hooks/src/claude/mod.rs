//! Claude Code: its tools, its plugin, and exactly what its file tools write.

mod batch;
mod edit;
mod file_tools;
mod javascript_json;
mod line_match;
mod notebook;
mod plugin;
mod settings;
mod text_file;
mod tools;

pub(crate) use batch::{Finished, catch_up};
pub use plugin::plugin_files;
pub(crate) use plugin::{better_result, write_plugin};
pub use settings::Settings;
pub(crate) use tools::{ALWAYS_JUDGED, intent};
