//! What each of Copilot CLI's tools is after, and exactly what its file tools write.

use std::path::PathBuf;

use dryrun_engine::{Call, Intent, Session, Tools, Variables};
use dryrun_plan::ShellKind;

use super::Copilot;
use crate::Protocol;
use crate::patch::{Chunk, Dialect, Fitting, Patch, fit};
use crate::text_edit::{
    TextEdit, ends_in_blank_line, existing_text, field, replace, with_line_ends,
};

const PATCHES: Dialect =
    Dialect { update, ends_last_line: |lines| !matches!(lines, [] | [""]), overwrites: false };

const PART_OF_A_LINE: &str = "old_str has other line ends than the file; give the file's own";

impl Tools for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn intent<'a>(&self, call: &'a Call) -> Intent<'a> {
        match call.tool.as_str() {
            "Write" | "create" => Intent::file(create(call)),
            "Edit" | "edit" | "apply_patch" => match call.input.as_str().or(call.text("input")) {
                Some(patch) => Intent::file(Patch::parse(patch, &PATCHES)),
                None => Intent::file(edit(call)),
            },
            "Bash" | "bash" => Intent::shell(call),
            "Read" | "view" => Intent::Read { path: call.text("path") },
            "Grep" | "Glob" | "grep" | "rg" | "glob" => {
                Intent::Read { path: call.text("paths").or(Some(".")) }
            }
            "WebFetch"
            | "WebSearch"
            | "web_fetch"
            | "web_search"
            | "read_bash"
            | "list_bash"
            | "session_store_sql"
            | "tool_search_tool"
            | "fetch_copilot_cli_documentation" => Intent::Read { path: None },
            // A subagent's own calls are hooked, and `sql` reaches only the session's database.
            _ if starts_a_subagent(call) => Intent::Converse,
            "read_agent" | "list_agents" | "write_agent" | "stop_bash" | "skill" | "Skill"
            | "sql" | "ask_user" | "AskUserQuestion" | "update_todo" | "TodoWrite"
            | "report_intent" | "store_memory" | "exit_plan_mode" | "task_complete" => {
                Intent::Converse
            }
            _ => Intent::Unknown,
        }
    }

    fn shell(&self, _: &Variables) -> ShellKind {
        ShellKind::Bash
    }

    fn own_folders(&self, session: &Session) -> Vec<PathBuf> {
        let user = self.user_folder(&session.environment.variables);
        let user = user.and_then(|it| it.canonicalize().ok());
        Vec::from_iter(user.map(|it| it.join("session-state/*")))
    }

    fn denying_rule(
        &self,
        call: &Call,
        commands: &[Vec<String>],
        session: &Session,
    ) -> Option<String> {
        super::rules::denying(call, commands, session)
    }
}

pub(super) fn starts_a_subagent(call: &Call) -> bool {
    matches!(call.tool.as_str(), "Agent" | "task")
}

fn create(call: &Call) -> Result<TextEdit<'_>, String> {
    let content = field(call, "file_text")?;
    let new_text = move |bytes: Option<&[u8]>| match bytes {
        Some(_) => Err("the file exists; edit it".into()),
        None => Ok(content.into()),
    };
    Ok(TextEdit::new(field(call, "path")?, None, content, new_text).in_existing_folder())
}

fn edit(call: &Call) -> Result<TextEdit<'_>, String> {
    let (old, new) = (field(call, "old_str")?, field(call, "new_str")?);
    Ok(TextEdit::new(field(call, "path")?, Some(old), new, move |bytes| {
        let text = existing_text(bytes)?;
        if old.is_empty() && !text.is_empty() {
            return Err("old_str is empty, but the file is not".into());
        }
        let is_crlf = text.contains("\r\n");
        let is_mixed = is_crlf && text.replace("\r\n", "").contains('\n');
        if is_mixed && [old, new].iter().any(|it| it.contains('\n')) {
            return Err("it has mixed line ends; change one line at a time, or use `bash`".into());
        }
        if is_crlf && old.starts_with('\n') {
            return Err("old_str starts in the middle of a CRLF line end".into());
        }
        let is_exact = text.contains(old);
        let [old, new] = [old, new].map(|it| with_line_ends(it, is_crlf));
        let edited = replace(text, &old, &new, false)?;
        let (before, after) = text.split_once(&old).unwrap_or_default();
        let starts_a_line = before.is_empty() || before.ends_with('\n');
        match after.strip_prefix("\r\n").or(after.strip_prefix('\n')) {
            // With other line ends than the file's, it goes by whole lines.
            _ if !is_exact && !starts_a_line => Err(PART_OF_A_LINE.into()),
            None if !is_exact && !after.is_empty() && !old.ends_with('\n') => {
                Err(PART_OF_A_LINE.into())
            }
            // Whole lines that are deleted take their last line end along.
            Some(after) if starts_a_line && new.is_empty() && !old.ends_with('\n') => {
                Ok(format!("{before}{after}"))
            }
            _ => Ok(edited),
        }
    }))
}

/// A file comes out with one kind of line end, and without one if its last line had none.
fn update(text: &str, chunks: &[Chunk]) -> Result<String, String> {
    let mut edited = fit(&with_line_ends(text, false), chunks, Fitting::Exact)?;
    if !text.ends_with('\n') || ends_in_blank_line(&edited) {
        edited.pop();
    }
    Ok(with_line_ends(&edited, is_mostly_crlf(text)))
}

fn is_mostly_crlf(text: &str) -> bool {
    text.matches("\r\n").count() * 2 > text.matches('\n').count()
}
