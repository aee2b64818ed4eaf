//! The real agent SDKs. `.ci/install-sdks` puts those for Python and Node under `target`.
//!
//! A package is laid out in the scratch folder from its source and the binary under test, unless
//! `DRYRUN_TEST_PYTHON` names an interpreter, or `DRYRUN_TEST_NODE` a folder, that has it installed.

mod examples;
mod packages;
mod whole_job;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::json;

use super::model::{Model, Step};
use super::play;
use crate::namespace::is_inside;
use crate::scratch::{DRYRUN, Outcome, Scratch};

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Python,
    Node,
    Rust,
}

/// Makes an ignored test of each check for each language.
macro_rules! in_each {
    ($languages:tt: $($check:ident),+) => { $(in_each!(@ $check $languages);)+ };
    (@ $check:ident [$($name:ident = $language:ident),+]) => {
        mod $check {
            use crate::clients::sdk::{Language, build_examples};
            $(
                #[test]
                #[ignore = "needs the SDKs and user namespaces"]
                fn $name() {
                    (Language::$language == Language::Rust).then(build_examples);
                    crate::namespace::isolated(|| super::$check(Language::$language));
                }
            )+
        }
    };
}
use in_each;

impl Language {
    /// Runs one of the package's scripts, by its path in the package.
    fn run(self, scratch: &Scratch, model: &Model, script: &str, arguments: &[&str]) -> Outcome {
        let command = match self {
            Self::Python => python(scratch, script),
            Self::Node => node(scratch, script),
            Self::Rust => vec![example(script).to_str().unwrap().into()],
        };
        let words = command[1..].iter().map(String::as_str).chain(arguments.iter().copied());
        play(scratch, model, self == Self::Rust, &command[0], &Vec::from_iter(words))
    }
}

fn python(scratch: &Scratch, script: &str) -> Vec<String> {
    let (site, script) =
        (scratch.top.join("site"), text(in_checkout("packages/python").join(script)));
    if let Ok(interpreter) = env::var("DRYRUN_TEST_PYTHON") {
        return vec![interpreter, script];
    }
    lay_out(scratch, "packages/python/src/agent_dryrun", &site);
    let interpreter = text(in_checkout("target/python").join("bin/python"));
    vec!["env".into(), format!("PYTHONPATH={}", site.display()), interpreter, script]
}

fn node(scratch: &Scratch, script: &str) -> Vec<String> {
    let app = scratch.top.join("app");
    let modules = app.join("node_modules");
    fs::create_dir_all(&app).unwrap();
    if let Ok(folder) = env::var("DRYRUN_TEST_NODE") {
        let _ = symlink(Path::new(&folder).join("node_modules"), modules);
    } else {
        lay_out(scratch, "packages/node/package.json", &modules.join("agent-dryrun"));
        lay_out(scratch, "packages/node/src", &modules.join("agent-dryrun"));
        for name in ["@anthropic-ai", "zod"] {
            let _ = symlink(in_checkout("target/node/node_modules").join(name), modules.join(name));
        }
    }
    fs::copy(in_checkout("packages/node").join(script), app.join("main.mjs")).unwrap();
    vec!["node".into(), text(app.join("main.mjs"))]
}

/// Copies `source` into `folder`, with the binary in `bin` beside it.
fn lay_out(scratch: &Scratch, source: &str, folder: &Path) {
    fs::create_dir_all(folder.join("bin")).unwrap();
    let _ = symlink(DRYRUN, folder.join("bin/dryrun"));
    let copy = scratch.command("cp").arg("-r").arg(in_checkout(source)).arg(folder).status();
    assert!(copy.unwrap().success());
}

fn in_checkout(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path);
    path.canonicalize().expect("run .ci/install-sdks first")
}

fn text(path: PathBuf) -> String {
    path.into_os_string().into_string().unwrap()
}

fn example(name: &str) -> PathBuf {
    Path::new(DRYRUN).with_file_name("examples").join(name)
}

fn build_examples() {
    if !is_inside() {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--quiet", "-p", "agent-dryrun", "--all-features", "--examples"]);
        // A build script that watches these would have all that depends on it built again.
        let is_of_package = |name: &String| {
            ["CARGO_PKG", "CARGO_MANIFEST", "OUT_DIR"].iter().any(|it| name.starts_with(it))
        };
        for name in std::env::vars().map(|it| it.0).filter(is_of_package) {
            build.env_remove(name);
        }
        let is_release = Path::new(DRYRUN).ends_with("release/dryrun");
        assert!(build.args(is_release.then_some("--release")).status().unwrap().success());
    }
}

/// A Write of `new.txt`, and two Edits that each need the one before.
fn chained_edits(root: &Path) -> Vec<Step> {
    let new = root.join("new.txt");
    let edit = |from, to| json!({"file_path": new, "old_string": from, "new_string": to});
    vec![
        ("write", "Write", json!({"file_path": new, "content": "one\n"})),
        ("edit1", "Edit", edit("one", "two")),
        ("edit2", "Edit", edit("two", "three")),
    ]
}

fn bash(id: &'static str, command: &str) -> Step {
    (id, "Bash", json!({ "command": command }))
}

/// What a program printed before its last line, and the plan's path, which ends that line.
fn previews_and_plan(scratch: &Scratch, outcome: Outcome) -> (String, String) {
    let printed = outcome.exits(0).stdout;
    let (previews, last) = printed.trim_end().rsplit_once('\n').unwrap_or(("", &printed));
    let plan = last.trim_start_matches("Next: dryrun apply ").trim();
    (previews.replace(scratch.root.to_str().unwrap(), "") + "\n", plan.into())
}
