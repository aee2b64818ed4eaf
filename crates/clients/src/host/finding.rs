//! What the doctor finds, and the checks that several clients share.

use std::path::Path;

use dryrun_engine::{Environment, Mode};

/// One thing that was checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// How it stands.
    pub level: Level,
    /// What was found, and what to do about it.
    pub text: String,
}

/// How bad a finding is, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// As it should be.
    Good,
    /// Worth knowing, or not known.
    Warning,
    /// The hook cannot do its job, though no write was seen to get through.
    Broken,
    /// A write would get through.
    Leak,
}

impl Level {
    /// A finding of this level.
    pub fn because(self, text: impl Into<String>) -> Finding {
        Finding { level: self, text: text.into() }
    }
}

impl Finding {
    /// A write would get through because of `what`, which is set in `place`.
    pub(crate) fn leak(what: &str, place: &Path) -> Self {
        Level::Leak.because(format!("{what}, in {}", place.display()))
    }

    /// The leak if giving `AGENT_DRY_RUN` this value in `place` turns the dry run off.
    pub(crate) fn of_switch(value: &str, place: &Path) -> Option<Self> {
        let given = |name: &str| (name == "AGENT_DRY_RUN").then(|| value.into());
        let is_off = Environment::from_variables(given).mode == Some(Mode::Execute);
        is_off.then(|| Self::leak("AGENT_DRY_RUN is off", place))
    }

    /// The same for a `.env` file that a client loads into the environment of its hooks.
    pub(crate) fn of_variables_file(path: &Path) -> Option<Self> {
        let text = std::fs::read(path).ok()?;
        let text = String::from_utf8_lossy(&text);
        let variables = dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes());
        let mut switches = variables.flatten().filter(|(name, _)| name == "AGENT_DRY_RUN");
        switches.find_map(|(_, value)| Self::of_switch(&value, path))
    }
}
