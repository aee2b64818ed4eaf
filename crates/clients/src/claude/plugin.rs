//! The function-hook plugin, which lets Claude Code see its held changes.
//!
//! The client checks an Edit against the real disk before any command hook. The plugin hears how
//! each file tool came out, and asks here for a better result.

use std::path::Path;
use std::{fs, io};

use dryrun_plan::text::shorten;
use serde_json::{Value, json};

use super::text_file::TextFile;
use dryrun_engine::{Call, Decision, Engine, Event, Hold, Mode, StagedFile, Verdict, notice};

/// How the client's complaints start that may be true of the disk and not of the plan. It checks
/// the user's deny rules before any of these.
const ABOUT_THE_DISK: [&str; 8] = [
    "File does not exist",
    "String to replace not found",
    "Found ",
    "File has not been read yet",
    "File has been modified since read",
    "Cannot create new file",
    "Notebook file does not exist",
    "Cell with ",
];

/// As many lines as Read gives unasked.
const READ_LINES: u64 = 2000;

/// The event with which the plugin asks whether a call that is over should get a better result.
pub(super) const TOOL_RESULT: &str = "ToolResult";

/// The one with which it asks about a subagent's worktree, in the form of the call for that.
const ISOLATE: &str = "Isolate";

/// The one with which it asks about a call that was let run, and that another hook has rewritten.
const REWRITTEN: &str = "Rewritten";

/// Each of its events that is about a call.
pub(super) const QUESTIONS: [&str; 3] = [TOOL_RESULT, ISOLATE, REWRITTEN];

/// The variable with the ids of the calls whose hooks the plugin is waiting for.
const AWAITED: &str = "DRYRUN_PLUGIN_CALLS";

/// A plugin's files, each with its path in the plugin's folder.
type Files = [(&'static str, String); 3];

/// Makes the plugin in `folder`. `hook` is a command's words, or a socket's path.
pub fn write_plugin(folder: &Path, hook: &Value) -> io::Result<()> {
    write_files(folder, files(hook))
}

pub(super) fn write_files(folder: &Path, files: Files) -> io::Result<()> {
    for (name, text) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    Ok(())
}

pub(super) fn files(hook: &Value) -> Files {
    let code = include_str!("plugin.js").replacen(r#"["dryrun", "hook"]"#, &hook.to_string(), 1);
    files_of("dryrun", "Shows an agent the changes that its dry run holds", code)
}

/// Those of any plugin with this `code`.
pub(super) fn files_of(name: &str, description: &str, code: String) -> Files {
    let manifest =
        json!({ "name": name, "version": env!("CARGO_PKG_VERSION"), "description": description });
    [
        (".claude-plugin/plugin.json", format!("{manifest:#}\n")),
        ("hooks/hooks.json", format!("{:#}\n", json!({ "modules": ["./register.js"] }))),
        ("hooks/register.js", code),
    ]
}

/// The answer to one of the plugin's [`QUESTIONS`] about `call`. `error` is what that has ended with.
pub(super) fn answer(engine: &Engine, question: &str, call: &Call, error: &str) -> Option<Value> {
    if engine.mode_for(call) == Mode::Execute {
        return None;
    }
    match question {
        TOOL_RESULT if is_from_another_hook(error) => {
            engine.withdraw(call);
            None
        }
        TOOL_RESULT => better_result(engine, call, error),
        ISOLATE => {
            let decision = engine.handle_now(&Event::before(call.clone()), &mut Hold).decision;
            Some(json!({ "deny": decision.message().filter(|_| !decision.runs())? }))
        }
        REWRITTEN => {
            let is_read = engine.judge(call).is_ok_and(|it| it.judgement.verdict == Verdict::Read);
            let why = "another hook has rewritten this call into one that may write";
            (!is_read).then(|| json!({ "deny": notice::failed(&why) }))
        }
        _ => None,
    }
}

/// Whether the plugin is waiting for the hooks of `call`.
pub(super) fn awaits(engine: &Engine, call: &Call) -> bool {
    let ids = engine.environment().variables.text(AWAITED).unwrap_or_default();
    ids.split_whitespace().any(|id| Some(id) == call.id.as_deref())
}

/// The hook's answer that has the plugin deny a call, unless one of the user's hooks does.
pub(super) fn denial_by_plugin(message: &str) -> Value {
    // The client would put a long note in a file.
    left_to_plugin(message, &format!("dryrun denies: {}", shorten(message, 2000)))
}

/// The hook's answer that leaves a call to the plugin which looks for `note`. Should that be gone by
/// then, the call has no input left to run with, and needs a person's yes to `reason`.
pub(super) fn left_to_plugin(reason: &str, note: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "ask",
        "permissionDecisionReason": reason,
        "additionalContext": note,
        "updatedInput": {},
    }})
}

/// What the agent should get for a call that ended with `error`, or with none if it is empty.
fn better_result(engine: &Engine, call: &Call, error: &str) -> Option<Value> {
    let (path, is_about_the_disk) = (path_of(call)?, is_about_the_disk(error));
    let recorded = || engine.recorded(call, call.absolute("", path).ok().as_deref());
    if !is_about_the_disk && !error.is_empty() {
        // The hook has held it, and the error has what the hook said.
        return success(call, recorded()?.creates, error);
    }
    let file = held_file(engine, call)?;
    if call.tool == "Read" {
        return read(call, path, file.content);
    }
    if !is_about_the_disk {
        return None;
    }
    let decision = engine.handle_now(&Event::before(call.clone()), &mut Hold).decision;
    let message = decision.message().filter(|_| !decision.runs())?;
    let held = matches!(decision, Decision::Hold { .. })
        .then(|| success(call, file.content.is_none(), message));
    held.flatten().or(Some(json!({ "deny": message })))
}

/// Whether `error` is the denial of one of the user's own hooks, which run beside ours.
fn is_from_another_hook(error: &str) -> bool {
    error.starts_with("PreToolUse:") && !error.contains("[DRY-RUN]")
}

pub(super) fn is_about_the_disk(error: &str) -> bool {
    let complaint = error.trim_start_matches("<tool_use_error>");
    ABOUT_THE_DISK.iter().any(|start| complaint.starts_with(start))
}

pub(super) fn path_of(call: &Call) -> Option<&str> {
    call.text("file_path").or(call.text("notebook_path"))
}

/// The file that `call` is aimed at, if the plan changes it.
pub(super) fn held_file(engine: &Engine, call: &Call) -> Option<StagedFile> {
    engine.staged_file(call, &call.absolute("", path_of(call)?).ok()?).filter(|file| file.is_held)
}

/// A held Write or Edit, in the shape of that tool's own result.
fn success(call: &Call, creates: bool, message: &str) -> Option<Value> {
    let input = &call.input;
    let mut result = match call.tool.as_str() {
        "Write" if creates => {
            json!({ "type": "create", "content": input["content"], "originalFile": null })
        }
        "Write" => json!({ "type": "update", "content": input["content"], "originalFile": "" }),
        "Edit" => json!({
            "oldString": input["old_string"],
            "newString": input["new_string"],
            "replaceAll": input["replace_all"] == true,
            "originalFile": "",
        }),
        _ => return None,
    };
    (result["filePath"], result["structuredPatch"], result["userModified"]) =
        (input["file_path"].clone(), json!([]), json!(false));
    Some(json!({ "result": result, "context": [message] }))
}

fn read(call: &Call, path: &str, content: Option<Vec<u8>>) -> Option<Value> {
    let Some(content) = content else { return Some(json!({ "deny": notice::DELETED_IN_PLAN })) };
    let text = TextFile::decode(content).ok()?.with_line_feeds();
    let number = |field| call.input[field].as_u64().filter(|it| *it > 0);
    let (start, limit) = (number("offset").unwrap_or(1), number("limit").unwrap_or(READ_LINES));
    let lines: Vec<_> = text.split('\n').skip(start as usize - 1).take(limit as usize).collect();
    let file = json!({
        "filePath": path,
        "content": lines.join("\n"),
        "numLines": lines.len(),
        "startLine": start,
        "totalLines": text.split('\n').count(),
    });
    Some(json!({ "result": { "type": "text", "file": file }, "context": [notice::SHOWS_THE_PLAN] }))
}
