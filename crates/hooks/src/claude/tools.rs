//! What each of Claude Code's tools is after.

use serde_json::Value;

use super::file_tools;
use crate::call::Call;
use crate::intent::Intent;

/// The tools that no policy can let through unseen.
pub(crate) const ALWAYS_JUDGED: [&str; 6] =
    ["Write", "Edit", "MultiEdit", "NotebookEdit", "Bash", "Monitor"];

/// `skills_are_safe` says that a skill's inline shell is hooked, or switched off.
pub(crate) fn intent(call: &Call, skills_are_safe: bool) -> Intent<'_> {
    let is_set = |field| !matches!(call.input[field], Value::Null | Value::Bool(false));
    match call.tool.as_str() {
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => match file_tools::parse(call) {
            Ok(tool) => Intent::File(tool),
            Err(error) => Intent::Malformed(error.to_string()),
        },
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

        "Agent" | "Task" if is_set("isolation") => Intent::Write("would work in a new worktree"),
        "EnterWorktree" | "ExitWorktree" => Intent::Write("changes git worktrees"),
        "CronCreate" if is_set("durable") => Intent::Write("saves a durable job to a file"),
        "CronDelete" => Intent::Opaque("may remove a durable job from its file"),
        "Skill" if !skills_are_safe => Intent::Opaque("can run shell commands that no hook sees"),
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

        _ => Intent::UNKNOWN,
    }
}

/// The main conversation, or the id of a subagent that it started.
fn is_own_agent(name: &str) -> bool {
    let is_id =
        |hex: &str| hex.len() >= 16 && hex.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-');
    name == "main" || name.strip_prefix('a').is_some_and(is_id)
}
