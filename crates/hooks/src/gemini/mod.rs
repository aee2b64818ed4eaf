//! Gemini CLI: its tools, and exactly what its file tools write.

mod mirror;

use std::path::PathBuf;

use dryrun_plan::Draft;
use dryrun_plan::text::{count, shorten};
use serde::Deserialize;

pub(crate) use mirror::Mirror;

use crate::call::Call;
use crate::intent::{FileTool, Impossible, Intent};
use crate::preview::{Preview, short_path};

pub(crate) fn intent(call: &Call) -> Intent<'_> {
    let file = |tool: serde_json::Result<_>| {
        tool.map_or_else(|why: serde_json::Error| Intent::Malformed(why.to_string()), Intent::File)
    };
    match call.tool.as_str() {
        "write_file" | "replace" if call.text("file_path").is_some_and(is_reinterpreted) => Intent::Malformed(
            "Gemini would take this path for another; give an absolute one, without `%` escapes".into(),
        ),
        "write_file" => file(WriteFile::deserialize(&*call.input).map(|it| Box::new(it) as _)),
        "replace" => file(Replace::deserialize(&*call.input).map(|it| Box::new(it) as _)),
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
        _ => Intent::UNKNOWN,
    }
}

/// Whether Gemini may decode or trim `path` after the hook has seen it.
fn is_reinterpreted(path: &str) -> bool {
    let is_escape = |it: &[u8]| it[0] == b'%' && it[1..].iter().all(u8::is_ascii_hexdigit);
    path.starts_with('@') || path.starts_with("file:") || path.as_bytes().windows(3).any(is_escape)
}

#[derive(Deserialize)]
struct WriteFile<'a> {
    file_path: &'a str,
    content: &'a str,
}

#[derive(Deserialize)]
struct Replace<'a> {
    file_path: &'a str,
    old_string: &'a str,
    new_string: &'a str,
    allow_multiple: Option<bool>,
}

/// What the two tools do to a file's text, which is `None` if it is missing.
trait TextEdit: Send + Sync {
    fn file(&self) -> &str;
    fn edit(&self, old: Option<&[u8]>) -> Result<String, String>;
    fn describe(&self, path: &str, exists: bool) -> String;
}

impl TextEdit for WriteFile<'_> {
    fn file(&self) -> &str {
        self.file_path
    }

    fn edit(&self, _: Option<&[u8]>) -> Result<String, String> {
        Ok(self.content.into())
    }

    fn describe(&self, path: &str, exists: bool) -> String {
        crate::preview::describe_write(path, exists, self.content)
    }
}

impl TextEdit for Replace<'_> {
    fn file(&self) -> &str {
        self.file_path
    }

    /// Gemini goes on to guess, in the end with a model's help. A guess cannot be previewed.
    fn edit(&self, text: Option<&[u8]>) -> Result<String, String> {
        let [old, new] = [self.old_string, self.new_string].map(|it| it.replace("\r\n", "\n"));
        let text = match (text, old.is_empty()) {
            (None, true) => return Ok(self.new_string.into()),
            (None, false) => return Err("the file does not exist".into()),
            (Some(_), true) => return Err("old_string is empty, but the file exists".into()),
            (Some(text), false) => {
                str::from_utf8(text).map_err(|_| "it is not UTF-8")?.replace("\r\n", "\n")
            }
        };
        let edited = match text.matches(&old).count() {
            _ if old == new => return Err("old_string and new_string are the same".into()),
            0 => return Err("old_string is not in the file as the held changes leave it; give it exactly, white space too".into()),
            places @ 2.. if self.allow_multiple != Some(true) => return Err(format!("old_string is in {}", count(places, "place"))),
            places if places.saturating_mul(new.len()) as u64 > dryrun_plan::MAX_CONTENT_BYTES => return Err("the result would be larger than 64 MiB".into()),
            _ => text.replace(&old, &new),
        };
        // The file ends in a line feed if it did before, and only then.
        let bare = edited.strip_suffix('\n').unwrap_or(&edited);
        Ok(if text.ends_with('\n') { format!("{bare}\n") } else { bare.into() })
    }

    fn describe(&self, path: &str, _: bool) -> String {
        format!(
            "Would edit {path}: replace \"{}\" with \"{}\"",
            shorten(self.old_string, 80),
            shorten(self.new_string, 80)
        )
    }
}

impl<T: TextEdit> FileTool for T {
    fn work_out(&self, draft: &mut Draft, call: &Call) -> Result<Preview, Impossible> {
        let staged = draft.staged();
        let path = staged.resolve_fully(&call.absolute("", self.file())?)?;
        staged.planned(&path)?;
        let old = staged.file_type(&path)?.map(|_| staged.read(&path)).transpose()?;
        let mut new = self
            .edit(old.as_deref())
            .map_err(|why| Impossible::Refused(format!("{}: {why}", short_path(&path))))?;
        let old = old.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if old.as_ref().is_some_and(|old| old.contains("\r\n")) {
            new = new.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        let name = staged.target(&path).to_string();
        draft.write(&path, new.as_bytes())?;
        Ok(Preview::new(&self.describe(&short_path(&path), old.is_some()))
            .with_targets([path])
            .with_diff(name, old, new))
    }

    fn paths(&self, call: &Call) -> Vec<PathBuf> {
        call.absolute("", self.file()).into_iter().collect()
    }

    fn outline(&self, call: &Call) -> Preview {
        let path = call.absolute("", self.file()).unwrap_or_default();
        Preview::new(&self.describe(&short_path(&path), path.exists())).with_targets([path])
    }
}
