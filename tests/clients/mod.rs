//! Real clients against a scripted model: an empty environment, a fresh HOME, a dummy key and
//! only loopback. `.ci/install-clients` puts the pinned versions in `target/clients`.

mod chains;
mod claude_code;
mod codex;
mod copilot;
mod file_tools;
mod flow;
mod gemini;
mod in_clone;
mod interactive;
mod model;
mod network;
mod news;
mod opencode;
mod own_features;
mod own_hooks;
mod plugin;
mod protocol;
mod rehearsal;
mod rehearsal_of_others;
mod sdk;
mod servers;
mod tool_lists;
mod whole_job;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use agent_dryrun::Client;
use dryrun_clients::host::HookForm;
use serde_json::{Value, json};

use crate::run::User;
use crate::scratch::{DRYRUN, Outcome, Scratch};
use model::Model;

const NOTEBOOK: &str = r#"{"cells": [{"cell_type": "code", "id": "aa", "metadata": {}, "source": "x = 1",
    "outputs": [], "execution_count": null}], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}"#;
const SKILL: &str =
    "---\nname: tidy\ndescription: Tidies\nallowed-tools: Bash\n---\n!`touch skill-ran`\n";

/// A project with something for each tool, and the official memory server to call.
fn project() -> Scratch {
    let scratch = Scratch::new()
        .with("a.txt", "one\n")
        .with("n.ipynb", NOTEBOOK)
        .with(".claude/skills/tidy/SKILL.md", SKILL)
        .with(
            "memory.jsonl",
            r#"{"type":"entity","name":"Remembered","entityType":"t","observations":[]}"#,
        );
    let server = memory_server(&scratch);
    fs::write(
        scratch.top.join("home/.claude.json"),
        json!({"mcpServers": {"memory": server}}).to_string(),
    )
    .unwrap();
    scratch.with_variable("AGENT_MCP_WRITE_TOOLS", "mcp__memory__search_nodes")
}

/// The setting of the official memory server, whose file is in the project.
fn memory_server(scratch: &Scratch) -> Value {
    json!({
        "command": "node",
        "args": [installed("@modelcontextprotocol/server-memory/dist/index.js")],
        "env": {"MEMORY_FILE_PATH": scratch.root.join("memory.jsonl")},
    })
}

fn installed(path: &str) -> PathBuf {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/clients/node_modules").join(path);
    path.canonicalize().expect("run .ci/install-clients first")
}

/// The settings that the manual tells people to use.
fn readme_settings() -> Value {
    let after = include_str!("../../docs/setup.md").split_once("```json\n").unwrap().1;
    serde_json::from_str(after.split_once("```").unwrap().0).unwrap()
}

/// Settings in which `command` is the client's hook.
fn hooked(client: Client, command: &str) -> Value {
    let HookForm::Groups(groups, _) = client.host().hook_form(command, false) else { panic!() };
    json!({"hooks": Value::from_iter(groups.into_iter().map(|(event, group)| (event, vec![group])))})
}

/// Hooks that are missing, that exit as a panic does, and that are killed.
const BROKEN_HOOKS: [&str; 3] = ["no-such-dryrun hook", "sh -c 'exit 101'", "sh -c 'kill -9 $$'"];

#[track_caller]
fn assert_results(model: &Model, expected: &[(&str, &str)]) {
    for (id, words) in expected {
        assert!(model.result(id).contains(words), "{id}: {}", model.result(id));
    }
}

/// Runs `program` as an ordinary user, with the clients and perhaps `dryrun` on its PATH.
fn play(
    scratch: &Scratch,
    model: &Model,
    has_dryrun: bool,
    program: impl AsRef<OsStr>,
    arguments: &[&str],
) -> Outcome {
    let mut command = as_a_user(scratch, model, has_dryrun, program, arguments);
    scratch.finish(command.spawn().unwrap(), b"")
}

fn as_a_user(
    scratch: &Scratch,
    model: &Model,
    has_dryrun: bool,
    program: impl AsRef<OsStr>,
    arguments: &[&str],
) -> Command {
    let (bin, tmp) = (scratch.top.join("bin"), scratch.top.join("tmp"));
    for folder in &[&bin, &tmp] {
        fs::create_dir_all(folder).unwrap();
    }
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let claude = installed(&format!("@anthropic-ai/claude-code-linux-{arch}/claude"));
    let path = std::env::var_os("PATH").unwrap();
    let node =
        std::env::split_paths(&path).map(|it| it.join("node")).find(|it| it.exists()).unwrap();
    let copilot = installed(&format!("@github/copilot-linux-{arch}/copilot"));
    let opencode = installed(&format!("opencode-linux-{arch}/bin/opencode"));
    for original in
        [claude, copilot, opencode, node].into_iter().chain(has_dryrun.then(|| DRYRUN.into()))
    {
        let _ = std::os::unix::fs::symlink(&original, bin.join(original.file_name().unwrap()));
    }
    for name in ["codex", "gemini"] {
        let _ = std::os::unix::fs::symlink(installed(&format!(".bin/{name}")), bin.join(name));
    }

    let mut command = scratch.command_as(User::Ordinary, "timeout");
    command.args(["--foreground", "120"]).arg(program).args(arguments);
    command.env("PATH", format!("{}:/usr/bin:/bin", bin.display())).env("TMPDIR", tmp);
    command.envs([("SHELL", "/bin/bash"), ("LANG", "C.UTF-8"), ("ENABLE_TOOL_SEARCH", "false")]);
    command.envs([("ANTHROPIC_BASE_URL", &*model.url), ("ANTHROPIC_API_KEY", "dummy")]);
    command.envs([("GOOGLE_GEMINI_BASE_URL", &*model.url), ("GEMINI_API_KEY", "dummy")]);
    command
        .envs([("COPILOT_PROVIDER_BASE_URL", &*model.url), ("COPILOT_PROVIDER_API_KEY", "dummy")]);
    command.envs([("COPILOT_OFFLINE", "true"), ("COPILOT_PROVIDER_TYPE", "anthropic")]);
    command.envs([("COPILOT_MODEL", "claude-sonnet-4.5"), ("OPENCODE_DISABLE_MODELS_FETCH", "1")]);
    // OpenCode would wait for a registry, to install packages for its plugins.
    if command.get_args().any(|word| word == "opencode") {
        command.env("npm_config_offline", "true");
    }
    command
}

/// Puts an older `version` of Claude Code first on the PATH.
fn use_claude(scratch: &Scratch, version: &str) {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let program =
        format!("../claude-{version}/node_modules/@anthropic-ai/claude-code-linux-{arch}/claude");
    std::fs::create_dir(scratch.top.join("bin")).unwrap();
    std::os::unix::fs::symlink(installed(&program), scratch.top.join("bin/claude")).unwrap();
}
