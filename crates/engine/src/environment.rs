//! The environment variables, read once.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dryrun_plan::project::POLICY_FILE;
use dryrun_plan::{AgentVariables, State};
use serde::{Deserialize, Serialize};

use crate::Variables;

const STATE_VARIABLE: &str = "AGENT_DRY_RUN_HOME";

/// How the variables start that set up dryrun or an agent's client, and not the agent's commands.
const SETTING_VARIABLES: [&str; 4] = ["AGENT_DRY_RUN", "AGENT_MCP_", "ANTHROPIC_", "CLAUDE_"];

/// Whether writes are held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// Reads run and writes are held.
    #[default]
    DryRun,
    /// Everything runs, and the hooks do nothing.
    Execute,
}

/// What dryrun takes from the environment. The default is an empty one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Environment {
    /// `AGENT_DRY_RUN`, if it is set.
    pub mode: Option<Mode>,
    /// `AGENT_MCP_WRITE_TOOLS` and `CLAUDE_AGENT_MCP_WRITE_TOOLS`.
    pub mcp_write_tools: Vec<String>,
    /// `AGENT_MCP_READ_TOOLS`.
    pub mcp_read_tools: Vec<String>,
    /// `AGENT_DRY_RUN_PLAN`. A relative path starts at the project's root.
    pub plan_file: Option<PathBuf>,
    /// `AGENT_DRY_RUN_HOME`, or the platform's place for state.
    pub state_folder: Option<PathBuf>,
    /// The user's own `dryrun.toml`, which need not exist.
    pub user_policy: Option<PathBuf>,
    /// `HOME`.
    pub home: Option<PathBuf>,
    /// `PATH`.
    pub search_path: Option<String>,
    /// `PWD`.
    pub shell_folder: Option<PathBuf>,
    /// All variables, for those that a client goes by.
    #[doc(hidden)]
    pub variables: Variables,
    /// The tools that a program has named as reads.
    #[doc(hidden)]
    pub reads: Vec<String>,
    /// What a program has given its agent. `None` if there is no such program.
    #[doc(hidden)]
    pub for_commands: Option<AgentVariables>,
}

/// There is nowhere to keep plans.
#[derive(Debug, thiserror::Error)]
#[error("there is no state folder: set HOME, or AGENT_DRY_RUN_HOME to an absolute path")]
pub struct NoStateFolder;

impl Environment {
    /// This process's environment.
    pub fn from_process() -> Self {
        Variables::from_process().into()
    }

    /// The environment in which `variable` looks names up.
    pub fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let text = |name| variable(name).unwrap_or_default().to_string_lossy().into_owned();
        let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let list = |name| -> Vec<String> {
            text(name)
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(Into::into)
                .collect()
        };
        let home = path("HOME");
        let standard = |name, under_home| {
            let folder = path(name).filter(|folder| folder.is_absolute());
            Some(folder.or_else(|| Some(home.as_ref()?.join(under_home)))?.join("dryrun"))
        };
        let state_under_home =
            if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/state" };
        Self {
            mode: match text("AGENT_DRY_RUN").trim().to_lowercase().as_str() {
                "" => None,
                "off" | "0" | "false" | "no" => Some(Mode::Execute),
                _ => Some(Mode::DryRun),
            },
            mcp_write_tools: [list("AGENT_MCP_WRITE_TOOLS"), list("CLAUDE_AGENT_MCP_WRITE_TOOLS")]
                .concat(),
            mcp_read_tools: list("AGENT_MCP_READ_TOOLS"),
            plan_file: path("AGENT_DRY_RUN_PLAN"),
            state_folder: path(STATE_VARIABLE)
                .or_else(|| standard("XDG_STATE_HOME", state_under_home)),
            user_policy: standard("XDG_CONFIG_HOME", ".config")
                .map(|folder| folder.join(POLICY_FILE)),
            search_path: Some(text("PATH")).filter(|it| !it.is_empty()),
            shell_folder: path("PWD"),
            variables: ["HOME", "SHELL"]
                .iter()
                .filter_map(|it| Some((it, variable(it)?)))
                .collect(),
            home,
            reads: Vec::new(),
            for_commands: None,
        }
    }

    /// With the variables that an SDK sets for its agent. The lists add up, and plans stay where
    /// the person will look for them, whatever HOME the agent gets.
    /// If they `are_all` that it has, those that the program has too count as inherited.
    #[doc(hidden)]
    pub fn with_variables(self, variables: &HashMap<String, String>, are_all: bool) -> Self {
        let mut given = AgentVariables::default();
        for (name, value) in variables {
            let is_inherited = are_all && self.variables.text(name) == Some(value);
            if !is_inherited && !SETTING_VARIABLES.iter().any(|it| name.starts_with(it)) {
                given.set(name, value);
            }
        }
        let is_passed_on = |name: &OsString| variables.contains_key(&*name.to_string_lossy());
        if are_all && !self.variables.iter().all(|(name, _)| is_passed_on(name)) {
            given.inherits_only = Some(variables.keys().cloned().collect());
        }
        let agents = Self::from(Variables::from_iter(variables));
        let is_state_named = variables.contains_key(STATE_VARIABLE);
        let state_folder = agents.state_folder.filter(|_| is_state_named);
        self.under(Self { state_folder, user_policy: None, for_commands: Some(given), ..agents })
    }

    /// What a command needs of the agent's variables, given the `names` in its text.
    pub(crate) fn needed_by<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
    ) -> AgentVariables {
        let Some(mut given) = self.for_commands.clone() else { return AgentVariables::default() };
        for name in names.into_iter().filter(|name| self.variables.get(name).is_some()) {
            if given.inherits_only.as_ref().is_none_or(|only| only.contains(name)) {
                given.needs.entry(name.clone()).or_default();
            }
        }
        given
    }

    /// Only what has more calls held. That much counts wherever it is set.
    #[doc(hidden)]
    pub fn stricter(self) -> Self {
        let mode = self.mode.filter(|mode| *mode == Mode::DryRun);
        Self { mode, mcp_write_tools: self.mcp_write_tools, ..Self::default() }
    }

    /// What `top` sets takes the place of what this sets. The lists add up.
    #[doc(hidden)]
    pub fn under(self, top: Self) -> Self {
        Self {
            mode: top.mode.or(self.mode),
            mcp_write_tools: [self.mcp_write_tools, top.mcp_write_tools].concat(),
            mcp_read_tools: [self.mcp_read_tools, top.mcp_read_tools].concat(),
            plan_file: top.plan_file.or(self.plan_file),
            state_folder: top.state_folder.or(self.state_folder),
            user_policy: top.user_policy.or(self.user_policy),
            home: top.home.or(self.home),
            search_path: top.search_path.or(self.search_path),
            shell_folder: top.shell_folder.or(self.shell_folder),
            variables: self.variables.under(top.variables),
            reads: [self.reads, top.reads].concat(),
            for_commands: top.for_commands.or(self.for_commands),
        }
    }

    /// The state folder. A relative one would follow the agent's `cd`, so it does not count.
    pub fn state(&self) -> Result<State, NoStateFolder> {
        self.state_folder
            .as_ref()
            .filter(|path| path.is_absolute())
            .map(State::new)
            .ok_or(NoStateFolder)
    }
}

impl From<Variables> for Environment {
    fn from(variables: Variables) -> Self {
        let read = Self::from_variables(|name| variables.get(name).map(Into::into));
        Self { variables, ..read }
    }
}

/// `folder` as an absolute path, without links if it exists.
pub(crate) fn resolve_folder(folder: &Path) -> PathBuf {
    let resolved = folder.canonicalize().or_else(|_| std::path::absolute(folder));
    resolved.unwrap_or_else(|_| Path::new("/").join(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Environment {
        Environment::from_variables(|asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn only_a_clear_no_turns_the_dry_run_off() {
        for value in ["off", "OFF", "0", "False", " no\r"] {
            assert_eq!(with("AGENT_DRY_RUN", value).mode, Some(Mode::Execute), "{value}");
        }
        for value in ["", "on", "of", "n", "disabled", "00"] {
            assert_ne!(with("AGENT_DRY_RUN", value).mode, Some(Mode::Execute), "{value}");
        }
    }

    #[test]
    fn an_agents_variables_add_to_the_lists_and_leave_the_state_folder() {
        let ours = with("HOME", "/person").under(with("AGENT_MCP_WRITE_TOOLS", "a"));
        let variables = [("HOME", "/agent"), ("AGENT_MCP_WRITE_TOOLS", "b")];
        let both = ours.with_variables(&variables.map(|(k, v)| (k.into(), v.into())).into(), false);
        assert_eq!(both.mcp_write_tools, ["a", "b"]);
        assert_eq!(both.home.unwrap(), Path::new("/agent"));
        assert!(both.state_folder.unwrap().starts_with("/person"));
    }

    #[test]
    fn lists_ignore_spaces_and_empty_items() {
        for name in ["AGENT_MCP_WRITE_TOOLS", "CLAUDE_AGENT_MCP_WRITE_TOOLS"] {
            assert_eq!(with(name, " a ,, b*,\n").mcp_write_tools, ["a", "b*"]);
        }
    }
}
