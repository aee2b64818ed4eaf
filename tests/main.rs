//! The real binary and the real clients, end to end.
//!
//! Tests that need more than Rust, bash and git are ignored by default. `.ci/run` runs them too.

mod any_file;
mod apply;
mod clients;
mod commands;
mod completions;
mod crashes;
mod explain;
mod fail_closed;
mod flow;
mod formats;
mod hook;
mod mcp;
mod namespace;
mod pty;
mod random_scripts;
mod reference;
mod review;
mod run;
mod scratch;
mod setup;
mod setup_doctor;
mod show;
mod terminal;
mod undo;
