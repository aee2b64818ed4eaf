//! The real binary and the real clients, end to end.
//!
//! Tests that need more than Rust, bash and git are ignored by default. `.ci/run` runs them too.

mod action;
mod any_file;
mod apply;
mod clients;
mod commands;
mod commands_undone;
mod completions;
mod crashes;
mod explain;
mod fail_closed;
mod flow;
mod formats;
mod hidden_failures;
mod hints;
mod hook;
mod json;
mod mcp;
mod namespace;
mod odd_files;
mod pty;
mod random_scripts;
mod reference;
mod refresh;
mod review;
mod run;
mod scratch;
mod setup;
mod setup_doctor;
mod show;
mod spellings;
mod stale_commands;
mod svg;
mod terminal;
mod undo;
