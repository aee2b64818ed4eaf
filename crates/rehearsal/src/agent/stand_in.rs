//! This program in the place of a shell, where it confines each command and then becomes the shell.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::Command;

use dryrun_clients::Client;
use dryrun_clients::host::launch::{
    FORWARD, Shell, THROUGH_STAND_IN, all_shells, real_bash, search_path,
};
use dryrun_clients::host::{FAIL_CLOSED, FAIL_OPEN, is_ours};
use dryrun_clients::wire::Answer;
use dryrun_view::{Confinement, Inside};

use super::commands::ShellStart;
use super::inside::{FROM_SHELL, ask, serve_hook};

pub(super) struct StandIn {
    shell: Command,
    arguments: Vec<OsString>,
    /// Whether it is mounted over the real shell, and so is every program's shell.
    is_covering: bool,
    inside: Inside,
}

impl StandIn {
    pub fn of_this_process(inside: &Inside) -> Option<Self> {
        let program = std::env::current_exe().ok()?;
        // The kernel adds this once dryrun has been upgraded in mid-run.
        let program = program
            .to_str()
            .and_then(|it| it.strip_suffix(" (deleted)"))
            .map_or(&*program, Path::new);
        let (covered, stand_in) = (inside.covered(program), inside.stand_in());
        let mut arguments = std::env::args_os();
        let (name, is_covering) = (arguments.next()?, covered.is_file());
        let mut shell;
        if is_covering {
            shell = Command::new(covered);
            shell.arg0(name);
        } else if program == Path::new(&stand_in) || Path::new(&name).ends_with("bash") {
            shell = Command::new(real_bash());
            for (name, _) in std::env::vars_os().filter(|(_, value)| *value == *stand_in) {
                shell.env_remove(name);
            }
            shell.env("SHELL", real_bash());
        } else {
            return None;
        }
        Some(Self { shell, arguments: arguments.collect(), is_covering, inside: inside.clone() })
    }

    /// Returns an exit code, unless this process has become the shell.
    pub fn serve(mut self) -> u8 {
        if self.is_our_hook() {
            // A launcher, or a command, may have put another shell on the PATH since the start.
            let may_fail = !self.last_argument().ends_with(FAIL_OPEN);
            let shells = if self.is_covering && may_fail { all_shells() } else { Vec::new() };
            return match shells.iter().find(|shell| !self.inside.covered(shell).is_file()) {
                Some(shell) => Answer::failed(&format!(
                    "{} is a shell that the rehearsal cannot confine",
                    shell.display()
                ))
                .give(),
                None => serve_hook(),
            };
        }
        if self.is_installed_hook() && !self.inside.is_confined() {
            // The run's own hook answers. Confined, this one would take the agent for a stranger.
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            return 0;
        }
        let why = if !self.inside.is_confined() && self.is_a_command() {
            match self.run_confined() {
                Ok(code) => return code,
                Err(why) => why,
            }
        } else {
            self.shell.args(&self.arguments).exec()
        };
        let _ = writeln!(
            io::stderr(),
            "dryrun: the command was not run, because it could not be confined: {why}"
        );
        126
    }

    /// Some clients start hooks as they start commands, but the run is out of a command's reach.
    fn is_our_hook(&self) -> bool {
        let program = self.inside.program();
        [FORWARD, THROUGH_STAND_IN].iter().any(|word| self.script() == format!("{program} {word}"))
    }

    fn is_installed_hook(&self) -> bool {
        !self.script().contains("||") && is_ours(self.script(), "")
    }

    fn last_argument(&self) -> &str {
        self.arguments.last().and_then(|it| it.to_str()).unwrap_or_default()
    }

    /// What the shell is to run, without the ending of a hook's command.
    fn script(&self) -> &str {
        let script = self.last_argument();
        let command = [FAIL_CLOSED, FAIL_OPEN].iter().find_map(|it| script.strip_suffix(it));
        command.unwrap_or(script).trim_end()
    }

    /// The client's launcher and its MCP servers may be scripts too, and keep the network.
    fn is_a_command(&self) -> bool {
        let is_script_file =
            self.arguments.first().is_some_and(|it| !it.as_encoded_bytes().starts_with(b"-"));
        // The marker alone would fail open if a client stopped setting it.
        marker().is_some() || (!is_script_file && (!self.is_covering || may_be_from_client()))
    }

    fn run_confined(&mut self) -> io::Result<u8> {
        let script = self.arguments.last().map(|it| it.to_string_lossy().into_owned());
        let shell = Shell { script: script.unwrap_or_default(), marker: marker() };
        let socket = ask(FROM_SHELL, &serde_json::to_vec(&shell)?)?;
        let confinement = Confinement::receive(&socket)?;
        let ShellStart { is_online, variables, script } =
            serde_json::from_str(&io::read_to_string(socket)?)?;
        if let (Some(script), Some(own)) = (script, self.arguments.last_mut()) {
            *own = script.into();
        }
        self.set_after_profile(&variables);
        self.shell.envs(variables);
        self.hide_script();
        if let Ok(path) = std::env::join_paths(search_path()) {
            self.shell.env("PATH", path);
        }
        confinement.run(self.shell.args(&self.arguments), is_online)
    }

    /// On the command line, `pkill -f` would find its own pattern, and end the shell.
    fn hide_script(&mut self) {
        let Some((script, flags)) = self.arguments.split_last_mut() else { return };
        if !self.is_covering
            && flags.iter().any(|it| it == "-c")
            && flags.iter().all(|it| it.as_encoded_bytes().starts_with(b"-"))
        {
            let text = std::mem::replace(
                script,
                r#"eval "unset -v DRYRUN_SCRIPT; $DRYRUN_SCRIPT""#.into(),
            );
            self.shell.env("DRYRUN_SCRIPT", text);
        }
    }

    /// A profile may name the user's own proxy, which is out of reach.
    fn set_after_profile(&mut self, variables: &[(String, String)]) {
        let Some((script, flags)) = self.arguments.split_last_mut() else { return };
        let letters = String::from_iter(
            flags
                .iter()
                .filter_map(|it| it.to_str())
                .filter(|it| ["-l", "-c", "-lc", "-cl", "-ic", "-lic", "--login"].contains(it)),
        );
        let is_zsh = Path::new(self.shell.get_program()).ends_with("zsh");
        if !variables.is_empty()
            && letters.contains('c')
            && (is_zsh || letters.contains(['l', 'i']))
        {
            let pairs = variables
                .iter()
                .map(|(name, value)| format!("{name}={}", shell_words::quote(value)));
            let mut all = OsString::from(format!("export {}; ", Vec::from_iter(pairs).join(" ")));
            all.push(&script);
            *script = all;
        }
    }
}

/// The value of the variable with which a client marks the shell of a command.
fn marker() -> Option<String> {
    let mut names = Client::ALL.into_iter().filter_map(|client| client.host().shells().marker);
    names.find_map(|name| std::env::var(name).ok())
}

/// Whether the process above this one may be a client whose shells are covered.
fn may_be_from_client() -> bool {
    let parent = std::fs::read_link(format!("/proc/{}/exe", parent_id())).unwrap_or_default();
    let mut covered = Client::ALL.into_iter().filter(|it| it.host().shells().are_covered);
    let name = parent.file_name().map(|name| name.as_encoded_bytes());
    name.is_none_or(|name| covered.any(|client| name.starts_with(client.name().as_bytes())))
}
