//! An agent in a view: starting it with the hooks, and answering them.

mod claude;
mod inside;
mod notice;
mod supervisor;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use agent_dryrun::Environment;

use claude::Launched;
pub use inside::{inside_answer, is_inside, serve_if_asked};
pub(crate) use supervisor::supervise;

use crate::layout::Layout;
use crate::session::Session;
use crate::{Error, Options};

/// The agents that can be rehearsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// Claude Code.
    Claude,
}

impl Agent {
    /// The agent that `program` is known to start.
    pub fn of(program: &OsStr) -> Option<Self> {
        (Path::new(program).file_name()? == "claude").then_some(Self::Claude)
    }

    /// Runs the agent in hold mode, for where no view can be had, and returns its exit code.
    pub fn run_held(
        self,
        environment: &Environment,
        command: &[OsString],
        folder: &Path,
    ) -> io::Result<u8> {
        claude::run_held(environment, command, folder)
    }

    /// Gets the agent ready to start, and makes sure that it would call the hooks.
    pub(crate) fn prepare(
        self,
        environment: &Environment,
        layout: &Layout,
        session: &Session,
        options: &Options,
    ) -> Result<Launched, Error> {
        let launched = Launched::new(environment, options)?;
        launched.try_hooks(layout, session, options)?;
        Ok(launched)
    }
}
