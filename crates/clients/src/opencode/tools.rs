//! What each of OpenCode's tools is after, and exactly what its file tools write.

use std::path::PathBuf;

use dryrun_engine::{Call, Intent, Session, Tools, Variables};
use dryrun_plan::ShellKind;

use super::{OpenCode, standard_folder};
use crate::patch::{Chunk, Dialect, Fitting, Patch, fit};
use crate::text_edit::{
    TextEdit, ends_in_blank_line, existing_text, field, replace, with_line_ends,
};

const BOM: &str = "\u{feff}";
const PATCHES: Dialect = Dialect {
    update,
    ends_last_line: |lines| lines.last().is_some_and(|it| !it.is_empty()),
    overwrites: true,
};

impl Tools for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn intent<'a>(&self, call: &'a Call) -> Intent<'a> {
        match call.tool.as_str() {
            "write" => Intent::file(write(call)),
            "edit" => Intent::file(edit(call)),
            "apply_patch" => {
                Intent::file(field(call, "patchText").and_then(|it| Patch::parse(it, &PATCHES)))
            }
            "bash" => Intent::shell(call),
            "read" | "lsp" => Intent::Read { path: call.text("filePath") },
            "glob" | "grep" => Intent::Read { path: call.text("path").or(Some(".")) },
            "webfetch"
            | "websearch"
            | "list_mcp_resources"
            | "list_mcp_resource_templates"
            | "read_mcp_resource" => Intent::Read { path: None },
            // A subagent's own calls are hooked, and `invalid` only tells the model of its mistake.
            "task" | "skill" | "todowrite" | "question" | "plan_enter" | "plan_exit"
            | "invalid" => Intent::Converse,
            _ => Intent::Unknown,
        }
    }

    /// The plugin sets `SHELL` to the one of the settings.
    fn shell(&self, variables: &Variables) -> ShellKind {
        ShellKind::of(variables.path("SHELL").as_deref())
    }

    /// In a repository it keeps plans in the project.
    fn own_folders(&self, session: &Session) -> Vec<PathBuf> {
        let data = standard_folder(&session.environment.variables, "XDG_DATA_HOME", ".local/share");
        let folders = data.and_then(|it| it.canonicalize().ok()).into_iter();
        folders.chain([session.root.join(".opencode")]).map(|it| it.join("plans")).collect()
    }

    fn denying_rule(&self, call: &Call, commands: &[Vec<String>], _: &Session) -> Option<String> {
        super::rules::denying(call, commands)
    }
}

fn write(call: &Call) -> Result<TextEdit<'_>, String> {
    let content = field(call, "content")?;
    Ok(TextEdit::new(field(call, "filePath")?, None, content, move |bytes| {
        Ok(keeping_bom(bytes.unwrap_or_default(), content))
    }))
}

fn edit(call: &Call) -> Result<TextEdit<'_>, String> {
    let (old, new) = (field(call, "oldString")?, field(call, "newString")?);
    let every = call.input["replaceAll"] == true;
    Ok(TextEdit::new(field(call, "filePath")?, Some(old), new, move |bytes| {
        let original = match (bytes, old) {
            (None, "") if !new.is_empty() => return Ok(new.into()),
            (Some(_), "") => return Err("oldString is empty, but the file exists".into()),
            _ => existing_text(bytes)?,
        };
        let text = original.strip_prefix(BOM).unwrap_or(original);
        let [old, new] = [old, new].map(|it| with_line_ends(it, text.contains("\r\n")));
        // JavaScript would fill such patterns in.
        if every && ["$$", "$&", "$`", "$'"].iter().any(|it| new.contains(it)) {
            return Err("with replaceAll, OpenCode would change the `$` signs of newString".into());
        }
        Ok(keeping_bom(original.as_bytes(), &replace(text, &old, &new, every)?))
    }))
}

/// A line that a hunk has ends in a line feed alone afterwards, as does the file.
fn update(original: &str, chunks: &[Chunk]) -> Result<String, String> {
    if original.contains('\r') {
        return Err("a patch would leave it with mixed line ends; use `bash` to change it".into());
    }
    let text = original.strip_prefix(BOM).unwrap_or(original);
    if ends_in_blank_line(text) && chunks.iter().any(Chunk::only_adds) {
        return Err("it ends in a blank line, so give the hunk a line of the file to go by".into());
    }
    let mut edited = fit(text, chunks, Fitting::Exact)?;
    if ends_in_blank_line(&edited) {
        edited.pop();
    }
    Ok(keeping_bom(original.as_bytes(), &edited))
}

/// `text`, with a byte-order mark if the file had one.
fn keeping_bom(old: &[u8], text: &str) -> String {
    let is_lost = old.starts_with(BOM.as_bytes()) && !text.starts_with(BOM);
    format!("{}{text}", if is_lost { BOM } else { "" })
}
