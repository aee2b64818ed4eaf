//! A program with an agent loop of its own, or a framework's.

use std::path::PathBuf;
use std::sync::Arc;

use dryrun_engine::{
    Call, Decision, Engine, Event, Hold, Intent, Mode, OwnTools, Reply, Session, Tools, Variables,
    Verdict, notice,
};
use dryrun_plan::ShellKind;
use serde_json::Value;

use crate::text_edit::{TextEdit, existing_text, field, replace};

/// A program's tools. Those named Write, Edit and Bash take Claude Code's arguments, and do just
/// what those say.
pub const PROGRAM: Program = Program { is_declared: false };

/// The tools that another can be declared to act as: the same three, and Read.
const DECLARED: Program = Program { is_declared: true };

/// The tools of a program.
#[derive(Debug)]
pub struct Program {
    is_declared: bool,
}

/// `call` as one to Write, Edit, Bash or Read.
pub fn acting_as(call: &Call, tool: String, input: Arc<Value>) -> Call {
    Call {
        tools: &DECLARED,
        tool,
        input,
        read_only_hint: None,
        is_reversible: false,
        ..call.clone()
    }
}

/// Decides `call`, or the call that it `acts_as`.
pub async fn decide(engine: &Engine, call: Call, acts_as: Option<Call>) -> Reply {
    let verdict = |call: &Call| engine.judge(call).ok().map(|it| it.judgement.verdict);
    // A tool that the user lists as a write is held, whatever it does.
    let acts_as = acts_as
        .filter(|it| verdict(&call) != Some(Verdict::Write) || verdict(it) != Some(Verdict::Read));
    let read = acts_as.clone().filter(|it| it.tool == "Read");
    let call = acts_as.unwrap_or(call);
    if call.tool == "Bash"
        && call.text("command").is_some_and(may_write_in_sh)
        && verdict(&call) == Some(Verdict::Read)
        && engine.mode_for(&call) == Mode::DryRun
    {
        let why = "this program's shell may be sh, which reads `[[`, `((` and `$'` in another way";
        return Decision::TurnDown { message: notice::impossible(&why) }.into();
    }
    let reply = engine.handle(&Event::before(call), &mut Hold).await;
    // A read gets a note if the plan changes its file.
    let read = read.filter(|_| matches!(reply.decision, Decision::Run { note: Some(_) }));
    read.and_then(|call| held_content(engine, &call)).map_or(reply, Reply::from)
}

/// Whether sh may find a redirection or a command where bash has a comparison or a string.
fn may_write_in_sh(command: &str) -> bool {
    let has = |start, later| command.split_once(start).is_some_and(|it| it.1.contains(later));
    has("[[", ">") || has("((", ">") || has("$'", r"\'")
}

/// What a read gets in place of the disk's file, if the plan changes that and it is text.
fn held_content(engine: &Engine, call: &Call) -> Option<Decision> {
    let Intent::Read { path: Some(path) } = call.intent() else { return None };
    let file = engine.staged_file(call, &call.absolute("", path).ok()?).filter(|it| it.is_held)?;
    Some(match file.content {
        Some(bytes) => Decision::Show { content: String::from_utf8(bytes).ok()? },
        None => Decision::TurnDown { message: notice::DELETED_IN_PLAN.into() },
    })
}

impl Tools for Program {
    fn name(&self) -> &'static str {
        OwnTools.name()
    }

    fn intent<'a>(&self, call: &'a Call) -> Intent<'a> {
        match call.tool.as_str() {
            "Write" => Intent::file(write(call)),
            "Edit" => Intent::file(edit(call)),
            "Bash" => Intent::shell(call),
            "Read" if self.is_declared => Intent::Read { path: call.text("file_path") },
            other if self.is_declared => Intent::Malformed(format!(
                "a tool can act as Write, Edit, Bash or Read, and not as `{other}`"
            )),
            _ => Intent::Own,
        }
    }

    fn shell(&self, _: &Variables) -> ShellKind {
        ShellKind::Bash
    }

    fn own_folders(&self, _: &Session) -> Vec<PathBuf> {
        Vec::new()
    }

    fn denying_rule(&self, _: &Call, _: &[Vec<String>], _: &Session) -> Option<String> {
        None
    }
}

fn write(call: &Call) -> Result<TextEdit<'_>, String> {
    let content = field(call, "content")?;
    Ok(TextEdit::new(field(call, "file_path")?, None, content, |_| Ok(content.into())))
}

fn edit(call: &Call) -> Result<TextEdit<'_>, String> {
    let (old, new) = (field(call, "old_string")?, field(call, "new_string")?);
    if old.is_empty() {
        return Err("`old_string` is empty".into());
    }
    let every = call.input["replace_all"] == true;
    let new_text = move |bytes: Option<&[u8]>| replace(existing_text(bytes)?, old, new, every);
    Ok(TextEdit::new(field(call, "file_path")?, Some(old), new, new_text))
}
