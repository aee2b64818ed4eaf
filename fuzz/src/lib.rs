//! What each fuzz target does with its input. None may panic, and none starts a process.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use dryrun_clients::Client;
use dryrun_clients::wire::Request;
use dryrun_engine::{Call, Engine, Environment, Event, Hold, Mode, Options, Policy};
use dryrun_plan::apply::{Ports, Script, Shell};
use dryrun_plan::git::{Stat, index_for_copy, stats_in_index};
use dryrun_plan::tree::{Memory, Node};
use dryrun_plan::{Plan, Project};
use dryrun_review::{Rules, Secrets, Sheet, forms};
use dryrun_shell::Declared;
use serde_json::json;

const ROOT: &str = "/project";

/// Makes a fuzz target of one of the functions here. Without the fuzzer, it reads its input from stdin.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::$name(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            let mut input = Vec::new();
            std::io::Read::read_to_end(&mut std::io::stdin(), &mut input)?;
            $crate::$name(&input);
            Ok(())
        }
    };
}

/// A shell command, with the languages inside it: judged, split, and worked out as file actions.
pub fn command(input: &[u8]) {
    let (text, declared) = (String::from_utf8_lossy(input), Declared::default());
    let _ = (dryrun_shell::split(&text, &declared), dryrun_shell::reporting_failures(&text));
    let _ = (dryrun_shell::installing_part(&text), dryrun_shell::is_graphql_query(&text));
    hold(Call::new(Client::default().protocol(), "Bash", json!({ "command": text })));
}

/// A patch, as each client that has such takes it.
pub fn patch(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for (client, field) in [("codex", "command"), ("copilot", "input"), ("opencode", "patchText")] {
        let tools = client.parse::<Client>().unwrap().protocol();
        hold(Call::new(tools, "apply_patch", json!({ field: text })));
    }
}

/// A hook's payload, from each client.
pub fn payload(input: &[u8]) {
    for client in Client::ALL {
        let event = Request::parse(client, input, &Environment::default()).map(|it| it.event);
        if let Ok(Event::Before { call, .. }) = event {
            hold(call);
        }
    }
}

/// A plan's file.
pub fn plan(input: &[u8]) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    if let Ok(plan) = Plan::load(file.path()) {
        show(&plan);
    }
}

/// A flow, and after a zero byte its answers.
pub fn flow(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (flow, answers) = text.split_once('\0').unwrap_or((&text, ""));
    if let Ok(flow) = flow.parse() {
        let _ = dryrun_flow::dry_run_flow(&flow, "", answers, Default::default());
    }
}

/// The index of a git repository.
pub fn git_index(input: &[u8]) {
    let stats = stats_in_index(input);
    if let Some(copy) = index_for_copy(input, |_, _| Some((Stat::new(1, 2, 3), [4, 5, 6]))) {
        assert_eq!(stats_in_index(&copy).map(|it| it.len()), stats.map(|it| it.len()));
    }
}

/// Holds `call` in a project in memory, and shows the plan.
fn hold(call: Call) {
    let engine = Engine::new(Options {
        mode: Some(Mode::DryRun),
        environment: Some(Environment::default()),
        policy: Some(Policy::default()),
        project: Some(ROOT.into()),
        tree: Some(Arc::new(tree())),
        ..Options::default()
    });
    let call = Call { is_off_disk: true, ..call }.in_folder(ROOT);
    let _ = engine.handle_now(&Event::before(call), &mut Hold);
    engine.plan().inspect(show);
}

fn show(plan: &Plan) {
    let (tree, project) = (tree(), Project { root: ROOT.into(), store: "/state".into() });
    let ports = Ports { tree: &tree, shell: &NoShell, ..Ports::default() };
    if let Ok(sheet) = Sheet::new(ports, &project, plan, None, &Rules::default()) {
        assert!(forms::markdown(&sheet, Secrets::LeftOut).len() <= forms::MAX_COMMENT_BYTES);
        let mut page = Vec::new();
        forms::html(&sheet, Secrets::Shown, &mut page).unwrap();
        assert!(!String::from_utf8_lossy(&page).contains("<script"));
        let _ = forms::patch(&sheet, &mut io::sink());
    }
}

fn tree() -> Memory {
    let (tree, root, mode) = (Memory::with_umask(0o022), Path::new(ROOT), dryrun_plan::Mode);
    for folder in ["", "d"] {
        tree.set(&root.join(folder), Some(Node::Folder(mode(0o755))));
    }
    for (name, text) in [("a", "one\ntwo\nthree\n"), ("b.py", "x = 'é'\r\n# y"), ("d/c", "")] {
        tree.set(&root.join(name), Some(Node::File(mode(0o644), text.as_bytes().into())));
    }
    tree.set(&root.join("l"), Some(Node::Link("d".into())));
    tree
}

struct NoShell;

impl Shell for NoShell {
    fn run(&self, _: Script) -> io::Result<ExitStatus> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn git(&self, _: &Path, _: &[&str], _: &[u8]) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[test]
fn no_kept_case_fails() {
    let targets = [
        ("command", command as fn(&[u8])),
        ("flow", flow),
        ("git_index", git_index),
        ("patch", patch),
        ("payload", payload),
        ("plan", plan),
    ];
    for (name, target) in targets {
        let cases =
            std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(name));
        let inputs = Vec::from_iter(cases.unwrap().map(|it| std::fs::read(it.unwrap().path())));
        assert!(!inputs.is_empty());
        for input in inputs {
            target(&input.unwrap());
        }
    }
}
