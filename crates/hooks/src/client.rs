//! The clients whose tools dryrun knows.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde_json::{Value, json};

use crate::call::Call;
use crate::intent::Intent;
use crate::{claude, codex, gemini};

/// Follows a hook's command. Every client runs the call if its hook fails in any other way.
pub const FAIL_CLOSED: &str = "|| { echo 'dryrun held this call' >&2; exit 2; }";

/// An agent's client. A tool that its client does not have is unknown, and so is held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Client {
    /// Claude Code, and the SDKs that drive it.
    #[default]
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
}

impl Client {
    /// Every client.
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// The name of its program, and the word for it on the command line and in plans.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// The folder of the user's own settings for it. `variable` looks in the environment.
    pub fn user_folder(self, variable: impl Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
        let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let under = |name| Some(path(name)?.join(format!(".{}", self.name())));
        let moved = match self {
            Self::Claude => path("CLAUDE_CONFIG_DIR"),
            Self::Codex => path("CODEX_HOME"),
            Self::Gemini => under("GEMINI_CLI_HOME"),
        };
        moved.or_else(|| under("HOME"))
    }

    /// The events that come before a call runs. The first is that of every tool.
    pub fn events_before_a_call(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["PreToolUse", "PreSkillShellCommand"],
            Self::Codex => &["PreToolUse"],
            Self::Gemini => &["BeforeTool"],
        }
    }

    /// What goes under `hooks` in its settings, by event, so that `command` is its hook.
    pub fn hook_settings(
        self,
        command: &str,
        also_after_calls: bool,
    ) -> Vec<(&'static str, Value)> {
        let telling: &[_] = match (self, also_after_calls) {
            (Self::Claude, false) => &["SessionStart", "SubagentStart"],
            (Self::Claude, true) => {
                &["SessionStart", "SubagentStart", "PostToolUse", "PostToolUseFailure"]
            }
            (Self::Codex, false) => &["SessionStart"],
            (Self::Codex, true) => &["SessionStart", "PostToolUse"],
            (Self::Gemini, _) => &["SessionStart", "AfterTool"],
        };
        let mut holding =
            json!({ "type": "command", "command": format!("{command} {FAIL_CLOSED}") });
        match self {
            Self::Claude | Self::Codex => holding["onFailure"] = "block".into(),
            // It cannot be told to hold after a timeout, so it gets an hour.
            Self::Gemini => holding["timeout"] = 3_600_000.into(),
        }
        let holding = self.events_before_a_call().iter().map(|event| (*event, holding.clone()));
        let telling =
            telling.iter().map(|event| (*event, json!({ "type": "command", "command": command })));
        telling.chain(holding).map(|(event, hook)| (event, json!({ "hooks": [hook] }))).collect()
    }
}

/// Its name for people.
impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        })
    }
}

impl FromStr for Client {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(name))
            .ok_or("expected claude, codex or gemini")
    }
}

/// What `call` is after. `skills_are_safe` says that a skill's inline shell is hooked, or is off.
pub(crate) fn intent(call: &Call, skills_are_safe: bool) -> Intent<'_> {
    match (call.mcp_tool(), call.client) {
        _ if call.is_own && call.read_only_hint == Some(true) => Intent::DeclaredRead,
        _ if call.is_own => Intent::Opaque("is not named as a tool that only reads"),
        (Some(tool), _) => Intent::Mcp(tool),
        (None, Client::Claude) => claude::intent(call, skills_are_safe),
        (None, Client::Codex) => codex::intent(call),
        (None, Client::Gemini) => gemini::intent(call),
    }
}
