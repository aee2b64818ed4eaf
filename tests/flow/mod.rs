//! `dryrun flow`. Runs with the real clients are in `clients/flow.rs`.

mod branches;
mod git;
mod real;
mod scripted;
mod stop;
mod view;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch};

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/flows");

/// A client with no model: it sends each line of the file that it is given to its hook, and notes
/// its turns. Dryrun puts `--settings JSON --plugin-dir FOLDER` ahead of its arguments.
const CLIENT: &str = r#"#!/usr/bin/env bash
hook=$(grep -o '"command":"[^"]*"' <<<"$2" | tail -1 | cut -d'"' -f4)
[ "$3" = --init-only ] && exec bash -c "$hook" <<<'{"hook_event_name": "SessionStart"}'
{ cat; echo "[$5]"; } >>../turns
while read -r payload; do
    case $payload in
        '{'*) bash -c "$hook" <<<"$payload" >/dev/null ;;
        *) eval "$payload" ;;
    esac
done <"../$5"
"#;

const ASK: &str = "id = 'ask', ask = 'Well?'";
const APPLY: &str = "id = 'commit', commit = true";
const COMMIT: &str = "id = 'commit', commit = 'Work'";

impl Scratch {
    /// Writes `../flow.toml`. Each step is the inside of an inline table.
    pub fn flow(&self, steps: &[&str]) {
        let steps: String = steps.iter().map(|step| format!("{{ {step} }},\n")).collect();
        self.put("../flow.toml", format!("step = [\n{steps}]"));
    }

    /// A step whose held agent calls these commands. One after a `!` it really runs itself.
    fn held_agent(&self, id: &str, commands: &[&str]) -> String {
        let line = |command: &&str| match command.strip_prefix('!') {
            Some(own) => format!("{own}\n"),
            None => format!("{}\n", self.payload("Bash", json!({ "command": command }))),
        };
        self.put(format!("../{id}"), commands.iter().map(line).collect::<String>());
        self.put("../client", CLIENT);
        fs::set_permissions(self.top.join("client"), fs::Permissions::from_mode(0o755)).unwrap();
        format!("id = '{id}', agent = ['../client', '{id}'], client = 'claude', mode = 'hold'")
    }

    fn run_flow(&self, flags: &str) -> Outcome {
        self.run(&format!("flow run ../flow.toml {flags}"))
    }

    /// Saves the last run, and replays it. Returns the answers.
    #[track_caller]
    pub fn save_and_replay(&self) -> String {
        let _ = fs::remove_file(self.top.join("answers.toml"));
        self.run("flow save ../flow.toml ../answers.toml").exits(0);
        let answers = self.read("../answers.toml").unwrap();
        let replayed = self.run("flow test ../flow.toml ../answers.toml");
        assert_eq!(replayed.code, Some(0), "{replayed}\n{answers}");
        answers
    }
}

impl Outcome {
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|why| panic!("{why} in\n{self}"))
    }
}

/// The values of the journal's lines that have this key.
pub fn facts<'a>(run: &'a Value, key: &str) -> Vec<&'a Value> {
    run["journal"].as_array().unwrap().iter().filter_map(|line| line.get(key)).collect()
}

/// A journal without what differs from run to run: times, usage, the plan's random id and the version.
pub fn essence(journal: &Value) -> Value {
    let mut journal = journal.clone();
    for line in journal.as_array_mut().unwrap() {
        for varying in
            ["/dryrun_flow_journal", "/started", "/plan", "/resumed", "/step/usage", "/end/usage"]
        {
            line.pointer_mut(varying).map(Value::take);
            line.pointer_mut(&format!("/branch/fact{varying}")).map(Value::take);
        }
    }
    journal
}

/// A journal's lines, as its file would have them.
pub fn as_file(journal: &Value) -> String {
    journal.as_array().unwrap().iter().map(|line| format!("{line}\n")).collect()
}
