//! What each of Claude Code's tools is after.

use std::path::PathBuf;

use dryrun_engine::{Call, Intent, Session, Tools, Variables};
use dryrun_plan::ShellKind;
use serde_json::Value;

use super::{Claude, file_tools, settings};
use crate::Protocol;

impl Tools for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn intent<'a>(&self, call: &'a Call) -> Intent<'a> {
        let is_set = |field| !matches!(call.input[field], Value::Null | Value::Bool(false));
        match call.tool.as_str() {
            "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => {
                Intent::file(file_tools::parse(call))
            }
            "Monitor" if is_set("ws") => Intent::Opaque("opens a WebSocket"),
            "Bash" | "Monitor" => Intent::shell(call),
            "PowerShell" => Intent::Opaque("runs a language that dryrun does not read"),

            "Read" => Intent::Read { path: call.text("file_path") },
            "NotebookRead" => Intent::Read { path: call.text("notebook_path") },
            "LSP" => Intent::Read { path: call.text("filePath") },
            "Glob" | "Grep" | "LS" => Intent::Read { path: call.text("path").or(Some(".")) },
            "WebFetch"
            | "WebSearch"
            | "ToolSearch"
            | "ListAgents"
            | "CronList"
            | "ReadNotifications"
            | "ListMcpResourcesTool"
            | "ReadMcpResourceTool"
            | "ReadMcpResourceDirTool"
            | "RefreshMcpTools" => Intent::Read { path: None },

            "Agent" | "Task" if is_set("isolation") => {
                Intent::Write("would work in a new worktree")
            }
            "EnterWorktree" | "ExitWorktree" => {
                Intent::Write("would move you to another worktree, out of this folder")
            }
            "CronCreate" if is_set("durable") => Intent::Write("saves a durable job to a file"),
            "Workflow" => Intent::Opaque("starts agents that may each work in a new worktree"),
            "CronDelete" => Intent::Opaque("may remove a durable job from its file"),
            "Skill" if !self.are_skills_safe => {
                Intent::Opaque("can run shell commands that no hook sees")
            }
            "SendMessage" if !call.text("to").is_some_and(is_own_agent) => {
                Intent::Opaque("may reach a session that is not a dry run")
            }
            // A subagent's own calls are hooked.
            "Agent" | "Task" | "Skill" | "SendMessage" | "CronCreate" | "ScheduleWakeup"
            | "TodoWrite" | "TodoRead" | "TaskCreate" | "TaskUpdate" | "TaskGet" | "TaskList"
            | "TaskOutput" | "TaskStop" | "BashOutput" | "KillShell" | "AskUserQuestion"
            | "EnterPlanMode" | "ExitPlanMode" | "ReportFindings" | "StructuredOutput" => {
                Intent::Converse
            }

            _ => Intent::Unknown,
        }
    }

    fn shell(&self, variables: &Variables) -> ShellKind {
        ShellKind::of(variables.path("CLAUDE_CODE_SHELL").or(variables.path("SHELL")).as_deref())
    }

    fn own_folders(&self, session: &Session) -> Vec<PathBuf> {
        let user = self.user_folder(&session.environment.variables);
        let user = user.and_then(|it| it.canonicalize().ok());
        let inside =
            |user: PathBuf| ["plans", "projects/*/memory", "agent-memory"].map(|it| user.join(it));
        user.into_iter().flat_map(inside).chain(settings::memory_folder(session)).collect()
    }

    fn denying_rule(
        &self,
        call: &Call,
        commands: &[Vec<String>],
        session: &Session,
    ) -> Option<String> {
        if call.details["permission_mode"] == "plan" {
            return Some(dryrun_engine::notice::PLAN_MODE.into());
        }
        settings::denying_rule(call, commands, session)
    }
}

/// The main conversation, or the id of a subagent that it started.
fn is_own_agent(name: &str) -> bool {
    let is_id =
        |hex: &str| hex.len() >= 16 && hex.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-');
    name == "main" || name.strip_prefix('a').is_some_and(is_id)
}
