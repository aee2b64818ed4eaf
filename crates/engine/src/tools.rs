//! What the engine asks of whoever has the tools.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use dryrun_plan::ShellKind;

use crate::{Call, Environment, Intent, Variables};

/// The tools of one client.
pub trait Tools: Debug + Sync {
    /// The client's word on the command line and in plans.
    fn name(&self) -> &'static str;

    /// What `call` is after. Calls that are known to be for an MCP server do not come here.
    fn intent<'a>(&self, call: &'a Call) -> Intent<'a>;

    /// The shell that the client tells its model to write for.
    fn shell(&self, variables: &Variables) -> ShellKind;

    /// The folders of the client's plans and memory, which are part of the conversation. A `*`
    /// stands for any one name. A path is only inside if no link leads it out again.
    fn own_folders(&self, session: &Session) -> Vec<PathBuf>;

    /// The rule of the user's by which the client would refuse `call` after its hooks have passed
    /// it. `commands` has the words of each command in a shell call.
    fn denying_rule(
        &self,
        call: &Call,
        commands: &[Vec<String>],
        session: &Session,
    ) -> Option<String>;
}

/// Where and how a client was started.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    /// The project's root.
    pub root: &'a Path,
    /// The client's environment.
    pub environment: &'a Environment,
    /// The client's command line.
    pub arguments: &'a ClientArguments,
}

/// A client's command line, which is only looked up once it is needed.
#[derive(Clone, Debug)]
pub enum ClientArguments {
    /// These words. There are none if it is not known.
    Given(Vec<String>),
    /// What this finds.
    Found(fn() -> Vec<String>),
}

impl ClientArguments {
    /// The words, the program first.
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Given(words) => words.clone(),
            Self::Found(find) => find(),
        }
    }
}

impl Default for ClientArguments {
    fn default() -> Self {
        Self::Given(Vec::new())
    }
}

/// Knows the MCP servers of a session.
pub trait Servers: Send + Sync {
    /// `call` with the server that it is for and its tool's `readOnlyHint`, as far as those can be
    /// had. `None` if it is for no server.
    fn describe(&self, call: &Call, session: &Session) -> Option<Call>;
}

/// A program's own tools, whose names say nothing. One only reads if a list or its hint says so.
#[derive(Debug)]
pub struct OwnTools;

impl Tools for OwnTools {
    fn name(&self) -> &'static str {
        "program"
    }

    fn intent<'a>(&self, _: &'a Call) -> Intent<'a> {
        Intent::Own
    }

    fn shell(&self, _: &Variables) -> ShellKind {
        ShellKind::Bash
    }

    fn own_folders(&self, _: &Session) -> Vec<PathBuf> {
        Vec::new()
    }

    fn denying_rule(&self, _: &Call, _: &[Vec<String>], _: &Session) -> Option<String> {
        None
    }
}
