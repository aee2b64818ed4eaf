//! The user's `.rules` files. They are programs, so Codex itself is asked what they say.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use dryrun_engine::Session;
use serde_json::Value;

use super::Codex;
use crate::Protocol;

/// Names the rule that forbids one of `commands`, if any does or if that cannot be found out.
pub(super) fn forbidding(commands: &[Vec<String>], session: &Session) -> Option<String> {
    if commands.is_empty() {
        return None;
    }
    let user = Codex.user_folder(&session.environment.variables);
    let folders = user.into_iter().chain([session.root.join(".codex")]).map(|it| it.join("rules"));
    let paths = folders.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let (files, texts): (Vec<_>, Vec<_>) = paths
        .filter(|path| path.extension().is_some_and(|it| it == "rules"))
        .filter_map(|path| Some((path.clone(), fs::read_to_string(path).ok()?)))
        .filter(|(_, text)| text.contains("forbidden"))
        .unzip();
    let is_named = |words: &&Vec<String>| {
        let program = words[0].rsplit('/').next().unwrap_or_default();
        texts.iter().any(|text| text.contains(program))
    };
    commands.iter().filter(is_named).find_map(|words| match ask(&files, words, session) {
        Some(answer) if answer["decision"] != "forbidden" => None,
        Some(_) => Some(format!("on `{}` in {}", words[0], files[0].parent()?.display())),
        None => Some(format!("in {}, which `codex` could not check,", files[0].display())),
    })
}

fn ask(files: &[PathBuf], words: &[String], session: &Session) -> Option<Value> {
    let running = session.arguments.words().into_iter().next();
    let program = running.filter(|it| Path::new(it).ends_with("codex"));
    let mut codex = Command::new(program.as_deref().unwrap_or("codex"));
    codex.args(["execpolicy", "check"]).envs(session.environment.variables.iter());
    for file in files {
        codex.arg("--rules").arg(file);
    }
    let output = codex.arg("--").args(words).stdin(Stdio::null()).output().ok()?;
    serde_json::from_slice(&output.stdout).ok()
}
