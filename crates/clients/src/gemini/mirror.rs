//! Letting Gemini see its held changes: its file tools are sent to a copy of the staged file.
//!
//! The plan never depends on the copy. A write is recorded first, and then repeated there only so
//! that the tool has a result.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_engine::{Decision, Engine, Event, Hold, Mode, Reply};
use serde_json::{Value, json};

use super::Gemini;
use crate::Protocol;
use crate::wire::{Answer, Request};

const MIRRORED: &str = "[DRY-RUN] That was a copy of the file with its held changes, which are \
    recorded in the plan. The real file is unchanged for now. Go on using its real path.";

/// A folder that Gemini's tools may use, which holds each file under its whole real path.
pub(super) struct Mirror(PathBuf);

impl Mirror {
    /// Beside the session's plans, in Gemini's own temporary folder.
    pub fn beside(plans_folder: &Path) -> Option<Self> {
        Some(Self(plans_folder.parent().filter(|it| it.is_absolute())?.join("dryrun")))
    }

    /// The answer to a request about a file tool, if the mirror has a part in it.
    pub fn answer(&self, engine: &Engine, request: &Request) -> Option<Answer> {
        let call = request.event.call().filter(|it| engine.mode_for(it) == Mode::DryRun)?;
        let real = call.text("file_path").and_then(|it| Path::new(it).strip_prefix(&self.0).ok());
        if !request.is_before() {
            let note = real.map(|_| MIRRORED.into())?;
            return Some(Gemini.encode(request, Decision::Run { note: Some(note) }));
        }
        if !matches!(call.tool.as_str(), "read_file" | "write_file" | "replace") {
            return None;
        }
        // The agent sees the copy's path, and may use it.
        let mut call = call.clone();
        if let Some(real) = real {
            Arc::make_mut(&mut call.input)["file_path"] =
                json!(Path::new("/").join(real).to_string_lossy());
        }
        let path = call.absolute("", call.text("file_path")?).ok()?;
        let before = engine.staged_file(&call, &path);
        let mut input = Value::clone(&call.input);
        let Reply { decision, is_retry } = engine.handle_now(&Event::before(call), &mut Hold);
        let wanted = before.filter(|file| match decision {
            Decision::Run { .. } => file.is_held,
            Decision::Hold { .. } => !is_retry,
            _ => false,
        });
        let copy = self.0.join(path.strip_prefix("/").unwrap_or(&path));
        let stays_there = copy.to_str().is_some_and(|it| !super::tools::is_reinterpreted(it));
        if stays_there && wanted.is_some_and(|file| place(&copy, file.content).is_ok()) {
            input["file_path"] = copy.to_string_lossy().into();
            let fields = json!({ "hookEventName": request.name, "tool_input": input });
            return Some(Answer::Json(json!({ "hookSpecificOutput": fields })));
        }
        Some(Gemini.encode(request, decision))
    }
}

fn place(copy: &Path, content: Option<Vec<u8>>) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(copy.parent().unwrap_or(copy))?;
    match fs::remove_file(copy) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => content.map_or(Ok(()), |content| fs::write(copy, content)),
    }
}
