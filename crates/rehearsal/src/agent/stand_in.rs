//! This program in the place of a shell, where it confines each command and then becomes the shell.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::Command;

use agent_dryrun::FAIL_CLOSED;
use agent_dryrun::wire::Answer;
use dryrun_view::{CONFINED, Confinement, INSIDE, PROGRAM, SHELLS, STAND_IN};

use super::codex;
use super::inside::{FORWARD, FROM_SHELL, THROUGH_STAND_IN, ask, is_inside, serve_hook};

const CODEX_CALL: &str = "CODEX_TOOL_CALL_ID";

pub(super) struct StandIn {
    shell: Command,
    arguments: Vec<OsString>,
    /// Whether it is mounted over the real shell, and so is every program's shell.
    is_covering: bool,
}

impl StandIn {
    pub fn of_this_process() -> Option<Self> {
        let program = is_inside().then(std::env::current_exe)?.ok()?;
        // The kernel adds this once dryrun has been upgraded in mid-run.
        let program = program
            .to_str()
            .and_then(|it| it.strip_suffix(" (deleted)"))
            .map_or(&*program, Path::new);
        let covered = kept(program);
        let mut arguments = std::env::args_os();
        let (name, is_covering) = (arguments.next()?, covered.is_file());
        let mut shell;
        if is_covering {
            shell = Command::new(covered);
            shell.arg0(name);
        } else if program == Path::new(STAND_IN) {
            shell = Command::new(real_bash());
            shell.env("SHELL", real_bash()).env_remove("CLAUDE_CODE_SHELL");
        } else {
            return None;
        }
        Some(Self { shell, arguments: arguments.collect(), is_covering })
    }

    /// Returns an exit code, unless this process has become the shell.
    pub fn serve(mut self) -> u8 {
        if self.is_our_hook() {
            // A launcher, or a command, may have put another shell on Codex's PATH since the start.
            let shells = if self.is_covering { codex::shells() } else { Vec::new() };
            return match shells.iter().find(|shell| !kept(shell).is_file()) {
                Some(shell) => Answer::failed(&format!(
                    "{} is a shell that the rehearsal cannot confine",
                    shell.display()
                ))
                .give(),
                None => serve_hook(),
            };
        }
        if self.is_installed_hook() && !Path::new(CONFINED).exists() {
            // The run's own hook answers. Confined, this one would take the agent for a stranger.
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            return 0;
        }
        let why = match self.is_a_command() && !Path::new(CONFINED).exists() {
            true => self.confine().err(),
            false => None,
        };
        let why = why.unwrap_or_else(|| self.shell.args(&self.arguments).exec());
        let _ = writeln!(
            io::stderr(),
            "dryrun: the command was not run, because it could not be confined: {why}"
        );
        126
    }

    /// Codex and Gemini start hooks as they start commands, but the run is out of a command's reach.
    fn is_our_hook(&self) -> bool {
        [FORWARD, THROUGH_STAND_IN].iter().any(|word| self.script() == format!("{PROGRAM} {word}"))
    }

    fn is_installed_hook(&self) -> bool {
        let words = shell_words::split(self.script()).unwrap_or_default();
        matches!(&words[..], [program, hook, flag, _] if Path::new(program).ends_with("dryrun") && hook == "hook" && flag == "--agent")
    }

    /// What the shell is to run, without the ending of a hook's command.
    fn script(&self) -> &str {
        let script = self.arguments.last().and_then(|it| it.to_str()).unwrap_or_default();
        script.strip_suffix(FAIL_CLOSED).unwrap_or(script).trim_end()
    }

    /// The client's launcher and its MCP servers may be scripts too, and keep the network.
    fn is_a_command(&self) -> bool {
        let is_script_file =
            self.arguments.first().is_some_and(|it| !it.as_encoded_bytes().starts_with(b"-"));
        // The variable alone would fail open if Codex stopped setting it.
        let may_be_from_codex = || match std::fs::read_link(format!("/proc/{}/exe", parent_id())) {
            Ok(parent) => {
                parent.file_name().is_none_or(|it| it.as_encoded_bytes().starts_with(b"codex"))
            }
            Err(_) => true,
        };
        std::env::var_os(CODEX_CALL).is_some()
            || (!is_script_file && (!self.is_covering || may_be_from_codex()))
    }

    fn confine(&mut self) -> io::Result<()> {
        let call = match self.is_covering {
            true => std::env::var_os(CODEX_CALL),
            false => self.arguments.last().cloned(),
        };
        let (confinement, is_online) =
            Confinement::receive(&ask(FROM_SHELL, call.unwrap_or_default().as_encoded_bytes())?)?;
        if let Ok(path) = std::env::join_paths(search_path()) {
            self.shell.env("PATH", path);
        }
        confinement.confine(&mut self.shell, &std::env::current_dir()?, is_online)
    }
}

/// Where a shell is, if this program is mounted over it.
fn kept(shell: &Path) -> PathBuf {
    Path::new(SHELLS).join(shell.strip_prefix("/").unwrap_or(shell))
}

fn real_bash() -> PathBuf {
    let mut candidates =
        search_path().into_iter().filter(|it| it.is_absolute()).map(|it| it.join("bash"));
    candidates.find(|bash| bash.is_file()).unwrap_or_else(|| "/bin/bash".into())
}

/// `PATH`, without the folder of the stand-in.
pub(super) fn search_path() -> Vec<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    std::env::split_paths(&folders).filter(|it| !it.starts_with(INSIDE)).collect()
}
