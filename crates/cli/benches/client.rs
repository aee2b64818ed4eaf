//! What a call costs under real Claude Code, with dryrun and without. Only the model is scripted.
//!
//! It needs `.ci/install-clients` and `.ci/install-sdks`, and runs where there is only loopback.

#![allow(dead_code, reason = "each benchmark uses a part")]

mod bench;
#[path = "../../../tests/clients/model.rs"]
mod model;
#[path = "../../../tests/clients/protocol.rs"]
mod protocol;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use bench::{Bench, DRYRUN, median, time};
use model::{Model, Step};
use serde_json::json;

const TARGET: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target");
const CALLS: [&str; 3] = ["Read", "a shell read", "Write"];
const ROUNDS: usize = 7;
/// Of each call, in one conversation.
const REPEATS: usize = 15;

const PROGRAM: &str = r#"
import asyncio, sys
from claude_agent_sdk import ClaudeAgentOptions, query
from agent_dryrun import create_dry_run_hooks

async def main(claude, side):
    ask = create_dry_run_hooks(lambda *_: None, binary=sys.argv[3]).query if side == "held" else query
    options = ClaudeAgentOptions(permission_mode="bypassPermissions", cli_path=claude)
    async for _ in ask(prompt="WORK", options=options):
        pass

asyncio.run(main(*sys.argv[1:3]))
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Direct,
    /// A hook and a plugin that do nothing.
    Floor,
    Held,
    Rehearsed,
    DirectInPython,
    HeldInPython,
}

fn main() {
    if !std::env::args().any(|it| it == "isolated") {
        let script =
            "ip link set lo up && exec unshare --map-user=1000 --map-group=1000 \"$0\" isolated";
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--net", "sh", "-c", script]);
        panic!("{}", again.arg(std::env::current_exe().unwrap()).exec());
    }
    let sides = [
        Side::Direct,
        Side::Floor,
        Side::Held,
        Side::Rehearsed,
        Side::DirectInPython,
        Side::HeldInPython,
    ];
    let rounds = [(); ROUNDS].map(|()| sides.map(conversation));
    let typical = |side: Side, call: usize| {
        let waits = rounds.iter().map(|round| round[side as usize].iter().skip(call));
        median(waits.flat_map(|it| it.step_by(CALLS.len())).copied().collect())
    };
    println!("From the model's answer to its next request, median of {}:", ROUNDS * REPEATS);
    for (side, direct) in [
        (Side::Floor, Side::Direct),
        (Side::Held, Side::Direct),
        (Side::Rehearsed, Side::Direct),
        (Side::HeldInPython, Side::DirectInPython),
    ] {
        for (call, name) in CALLS.iter().enumerate() {
            let (with, without) = (typical(side, call), typical(direct, call));
            let (side, ratio) = (format!("{side:?}"), with.div_duration_f64(without));
            println!("  {side:13} {name:13} {with:>7.1?} against {without:>7.1?} {ratio:5.2}x");
        }
    }
}

/// How long each of its calls took.
fn conversation(side: Side) -> Vec<Duration> {
    let bench = Bench::new();
    let mut steps = Vec::<Step>::new();
    for number in 0..REPEATS {
        let (old, new) =
            (bench.root.join(format!("{number}.py")), bench.root.join(format!("{number}.txt")));
        fs::write(&old, "print('a line')\n".repeat(40)).unwrap();
        let id = |call| &*format!("{call}_{number}").leak();
        steps.extend([
            (id("read"), "Read", json!({ "file_path": old })),
            (id("shell"), "Bash", json!({ "command": format!("wc -l {number}.py") })),
            (id("write"), "Write", json!({ "file_path": new, "content": "a line\n".repeat(40) })),
        ]);
    }
    time(bench.command("git").args(["init", "-q"]));
    if matches!(side, Side::Floor | Side::Held) {
        time(bench.command(DRYRUN).args(["install", "claude", "--user"]).stdout(Stdio::null()));
    }
    if side == Side::Floor {
        let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]});
        let plugin =
            r#"export function register(on) { on("tool.call", ($, it, next) => next(it)) }"#;
        let folder = bench.top.join(".claude");
        fs::write(folder.join("settings.json"), json!({ "hooks": hooks }).to_string()).unwrap();
        fs::write(folder.join("skills/dryrun/hooks/register.js"), plugin).unwrap();
    }

    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let claude =
        format!("{TARGET}/clients/node_modules/@anthropic-ai/claude-code-linux-{arch}/claude");
    let python = format!("{TARGET}/python/bin/python");
    let agent = [&claude, "-p", "WORK", "--permission-mode", "bypassPermissions"];
    let words = match side {
        Side::Direct | Side::Floor | Side::Held => agent.into(),
        Side::Rehearsed => [&[DRYRUN, "run", "--"][..], &agent].concat(),
        Side::DirectInPython => vec![&python, "-c", PROGRAM, &claude, "direct"],
        Side::HeldInPython => vec![&python, "-c", PROGRAM, &claude, "held", DRYRUN],
    };
    let (model, mut command) = (Model::start(vec![("WORK", steps)]), bench.command(words[0]));
    command.envs([("ANTHROPIC_BASE_URL", &*model.url), ("ANTHROPIC_API_KEY", "dummy")]);
    command.envs([("SHELL", "/bin/bash"), ("ENABLE_TOOL_SEARCH", "false")]);
    command.env("PYTHONPATH", format!("{TARGET}/../packages/python/src"));
    command.env("TMPDIR", &bench.top).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    time(command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::null()));

    let is_direct = matches!(side, Side::Direct | Side::Floor | Side::DirectInPython);
    assert_eq!(bench.root.join("0.txt").exists(), is_direct, "{side:?}");
    assert!(
        model.result("read_1").contains("a line") && model.result("shell_1").contains("40 1.py")
    );
    let waits = model.waits();
    assert_eq!(waits.len(), REPEATS * CALLS.len());
    waits
}
