//! `dryrun demo`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use dryrun_clients::Client;
use dryrun_engine::{
    Call, Decision, Destination, Engine, Environment, Event, Hold, Options, Policy,
};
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
    let engine = Engine::new(Options {
        environment: Some(Environment::default()),
        project: Some(root.clone()),
        destination: Destination::File(path.clone()),
        ..Options::default()
    });
    let mut out = render::stdout();
    writeln!(out, "{BOLD}An agent tidies up {}{BOLD:#}\n", Visible::line(&root.to_string_lossy()))?;
    for (tool, input) in transcript() {
        let call = Call::new(Client::default().protocol(), tool, input.clone()).in_folder(&root);
        let (style, outcome) = match engine.handle_now(&Event::before(call), &mut Hold).decision {
            Decision::Hold { .. } => (NOTE, "held"),
            Decision::TurnDown { message } => return Err(Error::message(message)),
            _ => (GOOD, "runs"),
        };
        let subject = input["command"].as_str().or(input["file_path"].as_str()).unwrap_or_default();
        writeln!(out, "  {style}{outcome}{style:#}  {tool:5}  {subject}")?;
    }

    writeln!(out)?;
    let project = State::new(&scratch).project(&root);
    let chosen = Chosen { plan: Plan::load(&path)?, path: path.clone(), project, live: None };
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
