//! Letting Gemini see its held changes: its file tools are sent to a copy of the staged file.
//!
//! The plan never depends on the copy. A write is recorded first, and then repeated there only so
//! that the tool has a result.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::call::Call;
use crate::decision::Decision;
use crate::hooks::DryRunHooks;
use crate::wire::Answer;

/// A folder that Gemini's tools may use, which holds each file under its whole real path.
pub(crate) struct Mirror(PathBuf);

impl Mirror {
    /// Beside the session's plans, in Gemini's own temporary folder.
    pub fn beside(plans_folder: &Path) -> Option<Self> {
        Some(Self(plans_folder.parent().filter(|it| it.is_absolute())?.join("dryrun")))
    }

    /// The call as if it named the real file. The agent sees the copy's path, and may use it.
    pub fn unredirected(&self, mut call: Call) -> Call {
        if let Some(real) =
            call.text("file_path").and_then(|path| Path::new(path).strip_prefix(&self.0).ok())
        {
            let real = json!(Path::new("/").join(real).to_string_lossy());
            Arc::make_mut(&mut call.input)["file_path"] = real;
        }
        call
    }

    /// Decides a call to a file tool. `Err` is a decision that is to be answered as usual.
    pub fn decide(&self, hooks: &DryRunHooks, call: &Call) -> Result<Answer, Decision> {
        let is_file_tool = matches!(call.tool.as_str(), "read_file" | "write_file" | "replace");
        let Some(path) = call
            .text("file_path")
            .filter(|_| is_file_tool)
            .and_then(|it| call.absolute("", it).ok())
        else {
            return Err(hooks.decide(call));
        };
        let before = hooks.staged_file(call, &path);
        let decision = hooks.decide(call);
        let is_wanted = match (&decision, &before) {
            (Decision::Run { .. }, Some(file)) => file.is_held,
            (Decision::Hold { message, .. }, Some(_)) => !crate::notice::is_retry(message),
            _ => false,
        };
        let copy = self.0.join(path.strip_prefix("/").unwrap_or(&path));
        let stays_there = copy.to_str().is_some_and(|it| !super::is_reinterpreted(it));
        match before.filter(|_| is_wanted && stays_there).map(|file| place(&copy, file.content)) {
            Some(Ok(())) => {
                let mut input = Value::clone(&call.input);
                input["file_path"] = copy.to_string_lossy().into();
                Ok(Answer::Json(
                    json!({ "hookSpecificOutput": { "hookEventName": "BeforeTool", "tool_input": input } }),
                ))
            }
            _ => Err(decision),
        }
    }

    /// Whether a call that has run was sent here.
    pub fn served(&self, call: &Call) -> bool {
        call.text("file_path").is_some_and(|path| Path::new(path).starts_with(&self.0))
    }
}

fn place(copy: &Path, content: Option<Vec<u8>>) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(copy.parent().unwrap_or(copy))?;
    match fs::remove_file(copy) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => content.map_or(Ok(()), |content| fs::write(copy, content)),
    }
}
