//! What each of Gemini CLI's tools is after, and exactly what its file tools write.

use std::path::PathBuf;

use dryrun_engine::{Call, Intent, Session, Tools, Variables};
use dryrun_plan::ShellKind;

use super::Gemini;
use crate::Protocol;
use crate::text_edit::{TextEdit, existing_text, field, replace, with_line_ends};

impl Tools for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn intent<'a>(&self, call: &'a Call) -> Intent<'a> {
        match call.tool.as_str() {
            "write_file" | "replace" if call.text("file_path").is_some_and(is_reinterpreted) => Intent::Malformed(
                "Gemini would take this path for another; give an absolute one, without `%` escapes".into(),
            ),
            "write_file" => Intent::file(write_file(call)),
            "replace" => Intent::file(replace_in_file(call)),
            "run_shell_command" => Intent::shell(call),
            "read_file" => Intent::Read { path: call.text("file_path") },
            "list_directory" | "glob" | "grep_search" | "search_file_content" | "read_many_files" => {
                Intent::Read { path: call.text("dir_path").or(Some(".")) }
            }
            "web_fetch"
            | "google_web_search"
            | "list_background_processes"
            | "read_background_output"
            | "list_mcp_resources"
            | "read_mcp_resource" => Intent::Read { path: None },
            // A subagent's own calls are hooked.
            "update_topic" | "write_todos" | "ask_user" | "enter_plan_mode" | "exit_plan_mode"
            | "activate_skill" | "invoke_agent" | "complete_task" => Intent::Converse,
            _ => Intent::Unknown,
        }
    }

    /// It runs bash whatever the user's shell is.
    fn shell(&self, _: &Variables) -> ShellKind {
        ShellKind::Bash
    }

    fn own_folders(&self, session: &Session) -> Vec<PathBuf> {
        let user = self.user_folder(&session.environment.variables);
        let Some(projects) = user.and_then(|it| it.join("tmp").canonicalize().ok()) else {
            return Vec::new();
        };
        ["*/plans", "*/*/plans", "*/memory"].map(|it| projects.join(it)).into()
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

/// Whether Gemini may decode or trim `path` after the hook has seen it.
pub(super) fn is_reinterpreted(path: &str) -> bool {
    let is_escape = |it: &[u8]| it[0] == b'%' && it[1..].iter().all(u8::is_ascii_hexdigit);
    path.starts_with('@') || path.starts_with("file:") || path.as_bytes().windows(3).any(is_escape)
}

fn write_file(call: &Call) -> Result<TextEdit<'_>, String> {
    let content = field(call, "content")?;
    Ok(TextEdit::new(field(call, "file_path")?, None, content, move |bytes| {
        let is_crlf = bytes.is_some_and(|it| it.windows(2).any(|pair| pair == b"\r\n"));
        Ok(if is_crlf { with_line_ends(content, true) } else { content.into() })
    }))
}

fn replace_in_file(call: &Call) -> Result<TextEdit<'_>, String> {
    let (old, new) = (field(call, "old_string")?, field(call, "new_string")?);
    Ok(TextEdit::new(field(call, "file_path")?, Some(old), new, move |bytes| {
        let original = match (bytes, old) {
            (None, "") => return Ok(new.into()),
            (Some(_), "") => return Err("old_string is empty, but the file exists".into()),
            _ => existing_text(bytes)?,
        };
        let [text, old, new] = [original, old, new].map(|it| with_line_ends(it, false));
        let edited = replace(&text, &old, &new, call.input["allow_multiple"] == true)?;
        // The file ends in a line feed if it did before, and only then.
        let bare = edited.strip_suffix('\n').unwrap_or(&edited);
        let edited = format!("{bare}{}", if text.ends_with('\n') { "\n" } else { "" });
        Ok(if original.contains("\r\n") { with_line_ends(&edited, true) } else { edited })
    }))
}
