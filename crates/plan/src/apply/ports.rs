//! All that a run needs from the world.

use super::{Bash, NoTools, Shell, Tools};
use crate::time::Timestamp;
use crate::tree::{Disk, TreeMut};

/// Files, processes, tools and the clock. The default is the real ones, and no tools.
#[derive(Clone, Copy)]
pub struct Ports<'a> {
    /// The project and the state folder.
    pub tree: &'a dyn TreeMut,
    /// Runs `command` actions.
    pub shell: &'a dyn Shell,
    /// Makes the calls of `tool` actions.
    pub tools: &'a dyn Tools,
    /// Tells the time.
    pub now: &'a dyn Fn() -> Timestamp,
    /// Is asked before each command and tool call, and ends the run there by saying yes.
    pub should_stop: &'a dyn Fn() -> bool,
}

impl Default for Ports<'_> {
    fn default() -> Self {
        Self {
            tree: &Disk,
            shell: &Bash,
            tools: &NoTools,
            now: &Timestamp::now,
            should_stop: &|| false,
        }
    }
}
