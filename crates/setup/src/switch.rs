//! Whether the dry run is on in a project, and who says so.

use std::fmt;

use dryrun_engine::{Environment, Mode};
use dryrun_plan::Project;

/// The state of the switch. Displays as `on` or `off`, with the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// Nobody has turned it off.
    On,
    /// The user has run `dryrun off`.
    Off,
    /// `AGENT_DRY_RUN` is set, which outranks `dryrun on` and `dryrun off`.
    Variable(Mode),
}

impl Switch {
    /// How it stands for an agent that is started in `project` with `environment`.
    pub fn of(environment: &Environment, project: &Project) -> Self {
        match environment.mode {
            Some(mode) => Self::Variable(mode),
            None if project.is_switched_off() => Self::Off,
            None => Self::On,
        }
    }

    /// Whether the hook holds writes.
    pub fn is_on(self) -> bool {
        matches!(self, Self::On | Self::Variable(Mode::DryRun))
    }
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::On => "on",
            Self::Off => "off, until `dryrun on`",
            Self::Variable(Mode::DryRun) => "on, by AGENT_DRY_RUN",
            Self::Variable(Mode::Execute) => "off, by AGENT_DRY_RUN",
        })
    }
}
