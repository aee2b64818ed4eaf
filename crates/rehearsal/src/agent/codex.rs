//! Starting Codex with hooks that are given, and trusted, for this one invocation.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use agent_dryrun::{Client, Environment, list_codex_hooks};
use dryrun_view::PROGRAM;
use serde_json::{Map, Value, json};

use super::inside::THROUGH_STAND_IN;
use super::launched::{Launched, TRIAL_TIME, hooks_inactive, state_folder};
use super::stand_in::search_path;
use crate::{Error, Options};

const NO_SANDBOX: &str = "danger-full-access";

pub(super) fn in_view(environment: &Environment, options: &Options) -> Result<Launched, Error> {
    let folder = state_folder(environment, Client::Codex)?;
    let mut line = CommandLine::parse(&options.command)?;
    if line.asks_for_a_sandbox {
        return Err(io::Error::other(
            "Codex's own sandbox cuts its commands off from the rehearsal, which confines them itself: leave `--sandbox` out",
        ).into());
    }
    line.set("sandbox_mode", &NO_SANDBOX.into());
    line.add_hook(&format!("{PROGRAM} {THROUGH_STAND_IN}"), true, &options.folder)?;
    Ok(Launched {
        own_state: vec![folder],
        shells: shells(),
        ..Launched::new(Client::Codex, line.words())
    })
}

pub(super) fn held(command: &[OsString], folder: &Path, hook: &str) -> Result<Launched, Error> {
    let mut line = CommandLine::parse(command)?;
    line.add_hook(hook, false, folder)?;
    Ok(Launched::new(Client::Codex, line.words()))
}

/// Every shell that Codex might pick. A call can name a kind of shell, and the hook is not told.
pub(super) fn shells() -> Vec<PathBuf> {
    const KINDS: [&str; 6] = ["sh", "bash", "zsh", "pwsh", "powershell", "cmd"];
    let usual = ["/bin", "/usr/bin", "/usr/local/bin"].map(PathBuf::from);
    let found =
        search_path().into_iter().chain(usual).flat_map(|folder| KINDS.map(|it| folder.join(it)));
    let lists =
        ["/etc/shells", "/etc/passwd"].map(|it| std::fs::read_to_string(it).unwrap_or_default());
    let listed = lists.iter().flat_map(|it| it.lines()).filter_map(|line| line.rsplit(':').next());
    let all =
        found.chain(listed.map(PathBuf::from)).chain(std::env::var_os("SHELL").map(PathBuf::from));
    let known =
        all.filter(|path| KINDS.iter().any(|kind| path.file_stem().is_some_and(|it| it == *kind)));
    let files: BTreeSet<_> =
        known.flat_map(|it| it.canonicalize()).filter(|it| it.is_file()).collect();
    files.into_iter().collect()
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
    ) -> Result<(), Error> {
        let groups = Client::Codex.hook_settings(command, also_after_calls);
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
        match self.listed(command, folder)?.iter().filter(is_active).count() == groups.len() {
            true => Ok(()),
            false => Err(hooks_inactive(Client::Codex, "")),
        }
    }

    /// What Codex says of the hooks on its command line that run `command`.
    fn listed(&self, command: &str, folder: &Path) -> Result<Vec<Value>, Error> {
        let (mut codex, log) = (Command::new(&self.program), tempfile::NamedTempFile::new()?);
        codex.args(&self.settings).stderr(log.reopen()?);
        let hooks =
            list_codex_hooks(codex, folder, TRIAL_TIME).map_err(|why| match why.kind() {
                io::ErrorKind::InvalidData => hooks_inactive(Client::Codex, &why.to_string()),
                io::ErrorKind::UnexpectedEof => {
                    let said = std::fs::read(log.path()).unwrap_or_default();
                    hooks_inactive(Client::Codex, &String::from_utf8_lossy(&said))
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
