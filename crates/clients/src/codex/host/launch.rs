//! Starting Codex with hooks that are given, and trusted, for this one invocation.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

use serde_json::{Map, Value, json};

use super::app_server::list_hooks;
use crate::codex::Codex;
use crate::host::launch::{LaunchError, Launched, Start, THROUGH_STAND_IN};

const NO_SANDBOX: &str = "danger-full-access";

pub(super) fn launch(start: &Start) -> Result<Launched, LaunchError> {
    let (folder, mut line) = (start.state_folder(&Codex)?, CommandLine::parse(start.command)?);
    if start.is_in_view() && line.asks_for_a_sandbox {
        return Err(LaunchError::refused(
            "Codex's own sandbox cuts its commands off from the rehearsal, which confines them itself: leave `--sandbox` out",
        ));
    }
    if start.is_in_view() {
        line.set("sandbox_mode", &NO_SANDBOX.into());
    }
    if let Some(hook) = start.hook_command(THROUGH_STAND_IN) {
        line.add_hook(&hook, start.is_in_view(), start.folder)?;
    }
    Ok(Launched { command: line.words(), own_state: vec![folder], ..Launched::default() })
}

/// Codex's arguments, with all the settings ahead of the subcommand, so that ours come last.
struct CommandLine {
    program: OsString,
    settings: Vec<OsString>,
    rest: Vec<OsString>,
    asks_for_a_sandbox: bool,
}

impl CommandLine {
    fn parse(command: &[OsString]) -> io::Result<Self> {
        let (mut settings, mut rest, mut asks_for_a_sandbox) = (Vec::new(), Vec::new(), false);
        let mut words = command[1..].iter().cloned().peekable();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            let (flag, value) = match text.split_at_checked(2) {
                Some((flag @ ("-c" | "-s"), value)) if !value.is_empty() => (flag, Some(value)),
                _ => {
                    text.split_once('=').map_or((&*text, None), |(flag, value)| (flag, Some(value)))
                }
            };
            match flag {
                "--" => rest.extend([word].into_iter().chain(words.by_ref())),
                "--remote" | "--cloud" | "--worktree" => {
                    return Err(io::Error::other(format!(
                        "with `{flag}` Codex works out of dryrun's reach, so it was not started"
                    )));
                }
                "--no-daemon" => {}
                "-c" | "--config" | "--enable" | "--disable" => {
                    settings.push(word);
                    settings.extend(words.next_if(|_| value.is_none()));
                }
                _ => {
                    let mode =
                        value.or(words.peek().and_then(|it| it.to_str())).unwrap_or_default();
                    asks_for_a_sandbox |= flag == "--approve-for-me"
                        || (matches!(flag, "-s" | "--sandbox") && !mode.ends_with(NO_SANDBOX));
                    rest.push(word);
                }
            }
        }
        Ok(Self { program: command[0].clone(), settings, rest, asks_for_a_sandbox })
    }

    fn words(self) -> Vec<OsString> {
        // The shared background server would do the work elsewhere, and with its own settings.
        [vec![self.program, "--no-daemon".into()], self.settings, self.rest].concat()
    }

    fn set(&mut self, key: &str, value: &Value) {
        self.settings.extend(["-c".into(), format!("{key}={}", toml(value)).into()]);
    }

    /// Trusts no hook but this one, and has Codex confirm that it would run it.
    fn add_hook(
        &mut self,
        command: &str,
        also_after_calls: bool,
        folder: &Path,
    ) -> Result<(), LaunchError> {
        let groups = Codex.groups(command, also_after_calls);
        // A profile could switch them off, and `app-server` takes none.
        self.set("features.hooks", &true.into());
        for (event, group) in &groups {
            self.set(&format!("hooks.{event}"), &json!([group]));
        }
        let trust = |hook: &Value| {
            Some((
                hook["key"].as_str()?.into(),
                json!({"enabled": true, "trusted_hash": hook["currentHash"].as_str()?}),
            ))
        };
        let state: Map<_, _> = self.listed(command, folder)?.iter().filter_map(trust).collect();
        self.set("hooks.state", &state.into());
        let is_active = |hook: &&Value| hook["enabled"] == true && hook["trustStatus"] == "trusted";
        if self.listed(command, folder)?.iter().filter(is_active).count() == groups.len() {
            Ok(())
        } else {
            Err(LaunchError::hooks_inactive(&Codex, ""))
        }
    }

    /// What Codex says of the hooks on its command line that run `command`.
    fn listed(&self, command: &str, folder: &Path) -> Result<Vec<Value>, LaunchError> {
        let (mut codex, log) = (Command::new(&self.program), tempfile::NamedTempFile::new()?);
        codex.args(&self.settings).stderr(log.reopen()?);
        let hooks = list_hooks(codex, folder).map_err(|why| match why.kind() {
            io::ErrorKind::InvalidData => LaunchError::hooks_inactive(&Codex, &why.to_string()),
            io::ErrorKind::UnexpectedEof => {
                let said = std::fs::read(log.path()).unwrap_or_default();
                LaunchError::hooks_inactive(&Codex, &String::from_utf8_lossy(&said))
            }
            _ => io::Error::other(format!("cannot run {:?}: {why}", self.program)).into(),
        })?;
        let is_ours = |hook: &&Value| {
            hook["source"] == "sessionFlags"
                && hook["command"].as_str().is_some_and(|it| it.starts_with(command))
        };
        Ok(hooks.iter().filter(is_ours).cloned().collect())
    }
}

/// As an inline TOML value. JSON's strings, numbers and booleans are TOML's too.
fn toml(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(toml).collect::<Vec<_>>().join(","))
        }
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{}={}", json!(key), toml(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
        }
        plain => plain.to_string(),
    }
}
