//! One file for each verb.

mod after_run;
pub mod apply;
pub mod compare;
pub mod completions;
pub mod demo;
pub mod discard;
pub mod doctor;
pub mod explain;
pub mod export;
pub mod flow;
mod flow_text;
pub mod gc;
pub mod hook;
pub mod install;
pub mod interlude;
pub mod log;
pub mod mcp;
pub mod plans;
pub mod refresh;
pub mod review;
pub mod run;
pub mod sdk;
pub mod show;
pub mod switch;
pub mod try_plan;
pub mod undo;
pub mod view;
