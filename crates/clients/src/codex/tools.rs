//! What each of Codex's tools is after.

use std::path::PathBuf;

use dryrun_engine::{Call, Intent, Session, Tools, Variables};
use dryrun_plan::ShellKind;
use dryrun_shell::{Declared, judge};

use super::Codex;
use crate::Protocol;
use crate::patch::{Dialect, Fitting, Patch, fit};

const PATCHES: Dialect = Dialect {
    update: |text, chunks| fit(text, chunks, Fitting::Loose),
    ends_last_line: |lines| !lines.is_empty(),
    overwrites: true,
};

/// A hook gets a tool's name with its namespace joined on.
const NAMESPACES: [&str; 5] = ["collaboration", "multi_agent_v1", "message_user", "goals", "clock"];

impl Tools for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn intent<'a>(&self, call: &'a Call) -> Intent<'a> {
        let bare = NAMESPACES.iter().find_map(|it| call.tool.strip_prefix(it));
        match (bare.unwrap_or(&call.tool), call.text("command")) {
            ("apply_patch", Some(text)) => Intent::file(Patch::parse(text, &PATCHES)),
            ("Bash", Some(command)) => match Patch::in_heredoc(command, &PATCHES) {
                Some(patch) => Intent::file(patch),
                None if starts_a_pager(command) => Intent::Malformed(
                    "what is typed into a pager can run commands unseen; use `cat`, `sed -n` or `--help`".into(),
                ),
                None => Intent::Shell { command, description: None },
            },
            ("apply_patch" | "Bash", None) => Intent::Malformed("missing field `command`".into()),
            ("view_image", _) => Intent::Read { path: call.text("path") },
            (
                "web_search"
                | "tool_search"
                | "curr_time"
                | "list_mcp_resources"
                | "list_mcp_resource_templates"
                | "read_mcp_resource",
                _,
            ) => Intent::Read { path: None },
            // The calls that a subagent or a piece of code makes are hooked one by one.
            (
                "update_plan"
                | "request_user_input"
                | "request_user_input_async"
                | "send_message_to_user_async"
                | "sleep"
                | "exec"
                | "wait"
                | "spawn_agent"
                | "wait_agent"
                | "list_agents"
                | "list_agent_models"
                | "interrupt_agent"
                | "close_agent"
                | "resume_agent"
                | "send_input"
                | "create_goal"
                | "get_goal"
                | "update_goal"
                | "followup_task"
                | "send_message",
                _,
            ) => Intent::Converse,
            _ => Intent::Unknown,
        }
    }

    fn shell(&self, variables: &Variables) -> ShellKind {
        ShellKind::of(variables.path("SHELL").as_deref())
    }

    fn own_folders(&self, session: &Session) -> Vec<PathBuf> {
        let user = self.user_folder(&session.environment.variables);
        Vec::from_iter(user.and_then(|it| it.canonicalize().ok()).map(|it| it.join("memories")))
    }

    fn denying_rule(
        &self,
        _: &Call,
        commands: &[Vec<String>],
        session: &Session,
    ) -> Option<String> {
        super::rules::forbidding(commands, session)
    }
}

/// Codex can type into a running command, and shows the hook neither that nor whether it has a terminal.
fn starts_a_pager(command: &str) -> bool {
    let mut pagers = Declared::default();
    let named =
        ["less", "more", "man", "bat", "batcat"].into_iter().filter(|it| command.contains(it));
    named.filter(|pager| pagers.add_write(pager).is_ok()).count() > 0
        && judge(command, &pagers) != judge(command, &Declared::default())
}
