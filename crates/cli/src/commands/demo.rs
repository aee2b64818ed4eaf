//! `dryrun demo`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use agent_dryrun::wire::Answer;
use agent_dryrun::{Client, DryRunHooks, Environment, Policy};
use dryrun_plan::text::Visible;
use dryrun_plan::{Plan, State};
use dryrun_review::forms::text::{self, Detail};
use serde_json::{Value, json};

use crate::context::Chosen;
use crate::error::{Error, Result};
use crate::render::{self, BOLD, GOOD, NOTE, lines::Printer};

const FILES: [(&str, &str); 6] = [
    ("dryrun.toml", "# This file marks the project's root.\n"),
    ("README.md", "# Greeter\n\nRun `python greet.py` to be greeted.\n"),
    ("greet.py", "def greet(name):\n    print(\"Helo, \" + name)\n\n\ngreet(\"world\")\n"),
    ("notes.txt", "Ideas: greet in more languages.\n"),
    ("logs/monday.log", "greeted\n"),
    ("logs/tuesday.log", "greeted again\n"),
];

fn transcript() -> [(&'static str, Value); 7] {
    let bash = |command, why| ("Bash", json!({ "command": command, "description": why }));
    [
        bash("ls -R && grep -rn Helo .", "Look around"),
        ("Read", json!({ "file_path": "greet.py" })),
        ("Edit", json!({ "file_path": "greet.py", "old_string": "Helo", "new_string": "Hello" })),
        ("Write", json!({ "file_path": ".gitignore", "content": "logs/\n" })),
        bash("rm logs/*.log", "Remove old logs"),
        bash("mkdir docs && mv notes.txt docs/ideas.txt", "File the notes under docs"),
        bash("wc -l greet.py", "Check the size"),
    ]
}

pub fn run() -> Result<ExitCode> {
    let scratch =
        tempfile::Builder::new().prefix("dryrun-demo-").tempdir()?.keep().canonicalize()?;
    let (root, path) = (scratch.join("greeter"), scratch.join("plan.jsonl"));
    fs::create_dir_all(root.join("logs"))?;
    for (name, content) in FILES {
        fs::write(root.join(name), content)?;
    }

    // An empty environment keeps the person's own settings out of it.
    let hooks = DryRunHooks::builder().environment(Environment::default());
    let hooks = hooks.project(&root).plan_file(&path).on_dry_run(|_, _, _| {}).build();
    let mut out = render::stdout();
    writeln!(out, "{BOLD}An agent tidies up {}{BOLD:#}\n", Visible::line(&root.to_string_lossy()))?;
    for (tool, input) in transcript() {
        let payload = json!({ "hook_event_name": "PreToolUse", "cwd": root.to_string_lossy(), "tool_name": tool, "tool_input": input });
        let (style, fate) = match hooks.answer(Client::Claude, payload.to_string().as_bytes()) {
            Answer::Json(answer)
                if answer["hookSpecificOutput"]["permissionDecision"] == "deny" =>
            {
                (NOTE, "held")
            }
            Answer::Block(why) => return Err(Error::message(why)),
            Answer::Silence | Answer::Json(_) => (GOOD, "runs"),
        };
        let subject = input["command"].as_str().or(input["file_path"].as_str()).unwrap_or_default();
        writeln!(out, "  {style}{fate}{style:#}  {tool:5}  {subject}")?;
    }

    writeln!(out)?;
    let project = State::new(&scratch).project(&root);
    let chosen = Chosen { plan: Plan::load(&path)?, path: path.clone(), project };
    let mut printer = Printer::new(&mut out, &std::io::stdout());
    text::plan(&chosen.sheet(&Policy::default())?, Detail::Full, &mut |it| printer.put(it))?;
    let dryrun = format!("{} -C {}", quoted(&std::env::current_exe()?), quoted(&root));
    writeln!(
        out,
        "\nNothing has changed yet. Review the plan, carry it out, and then take it back:\n"
    )?;
    writeln!(out, "  {dryrun} review {0}\n  {dryrun} apply {0}\n  {dryrun} undo", quoted(&path))?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn quoted(path: &Path) -> String {
    Visible::line(&shell_words::quote(&path.to_string_lossy())).to_string()
}
