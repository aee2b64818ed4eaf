//! The function-hook plugin, which has a call decided after the user's own hooks, and lets Claude Code
//! see its held changes.
//!
//! The client checks an Edit against the real disk before any command hook. The plugin hears how
//! each file tool came out, and asks here for a better result.

use std::path::Path;
use std::{fs, io};

use dryrun_engine::{
    Call, Decision, Engine, Event, Hold, Mode, StagedFile, Variables, Verdict, notice,
};
use dryrun_plan::text::shorten;
use serde_json::{Value, json};

use super::text_file::TextFile;
use crate::wire::ANNOUNCEMENT;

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

/// The client puts a longer note of a hook's in a file, and gives the plugin only its path.
const MAX_NOTE_BYTES: usize = 8000;

/// As many lines as Read gives unasked.
const READ_LINES: u64 = 2000;

/// The event with which the plugin asks whether a call that is over should get a better result.
pub(super) const TOOL_RESULT: &str = "ToolResult";

/// The one with which it asks about a subagent's worktree, in the form of the call for that.
const ISOLATE: &str = "Isolate";

/// The one with which it asks about a call that was let run, and that another hook has rewritten.
const REWRITTEN: &str = "Rewritten";

/// Each of its events that is about a call.
pub(super) const QUESTIONS: [&str; 4] = [TOOL_RESULT, ISOLATE, REWRITTEN, ANNOUNCEMENT];

const UNSEEN_BY_HOOKS: &str = "[DRY-RUN] Not run and not recorded: this fits only the file's held \
    content, so the user's hooks would not see it. Use Write, with all of the file's new content.";

/// The names that the plugin's event has for itself, and so not for a tool's input.
const RESERVED: [&str; 5] = ["tool", "tool_use_id", "agentId", "consent", "requestMeta"];

/// A plugin's files, each with its path in the plugin's folder.
type Files = [(&'static str, String); 3];

/// Makes the plugin in `folder`. `hook` is a command's words, or a socket's path.
pub fn write_plugin(folder: &Path, hook: &Value) -> io::Result<()> {
    write_files(folder, files(hook, false))
}

pub(super) fn write_files(folder: &Path, files: Files) -> io::Result<()> {
    for (name, text) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    Ok(())
}

pub(super) fn files(hook: &Value, is_rehearsal: bool) -> Files {
    let code = include_str!("plugin.js")
        .replacen("IS_REHEARSAL = false", &format!("IS_REHEARSAL = {is_rehearsal}"), 1)
        .replacen(r#"["dryrun", "hook"]"#, &hook.to_string(), 1);
    let manifest = json!({
        "name": "dryrun",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Shows an agent the changes that its dry run holds",
    });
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
        TOOL_RESULT if is_from_another_hook(error) => None,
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

/// The hook's answer that has the plugin ask again about `call`, once the user's hooks have answered.
/// It decides nothing, since the client would let that hide some of their answers.
pub(super) fn deferral(call: &Call, variables: &Variables) -> Option<Value> {
    // The input may be too long for a note, so the plugin must have it whole.
    if call.input.as_object()?.keys().any(|it| RESERVED.contains(&it.as_str())) {
        return None;
    }
    let mut payload = call.details.clone();
    payload["session_id"] = call.conversation.as_str().into();
    payload["agent_id"] = call.agent.clone().into();
    payload["cwd"] = call.folder.as_ref()?.to_str()?.into();
    payload["tool_name"] = call.tool.as_str().into();
    payload["tool_use_id"] = call.id.clone().into();
    let for_hooks = ["CLAUDE_PROJECT_DIR", "AI_AGENT"].into_iter();
    let variables = Value::from_iter(for_hooks.filter_map(|it| Some((it, variables.text(it)?))));
    let facts = json!({ "payload": payload, "variables": variables });
    let note = format!("dryrun defers: {facts}");
    (note.len() <= MAX_NOTE_BYTES).then(|| {
        json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "additionalContext": note }})
    })
}

/// The answer of an SDK's hook that has the plugin deny a call, unless one of the user's hooks does. Should
/// the plugin be gone by then, the call has no input left to run with, and needs a person's yes.
pub(super) fn denial_by_plugin(message: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "ask",
        "permissionDecisionReason": message,
        "additionalContext": format!("dryrun denies: {}", shorten(message, MAX_NOTE_BYTES / 4)),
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
    if call.details["has_other_hooks"] == true {
        return Some(json!({ "deny": UNSEEN_BY_HOOKS }));
    }
    let decision = engine.handle_now(&Event::before(call.clone()), &mut Hold).decision;
    let message = decision.message().filter(|_| !decision.runs())?;
    let held = matches!(decision, Decision::Hold { .. })
        .then(|| success(call, file.content.is_none(), message));
    held.flatten().or(Some(json!({ "deny": message })))
}

/// Whether `error` is the denial of one of the user's own hooks, which run beside ours.
pub(super) fn is_from_another_hook(error: &str) -> bool {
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
