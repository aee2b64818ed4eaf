//! The commands that the hook has let run, and what each one's shell is given as it starts.

use std::collections::VecDeque;

use dryrun_clients::Client;
use dryrun_clients::host::launch::Shell;
use dryrun_engine::{Call, Network};
use dryrun_proxy::{Grant, Serving};
use dryrun_shell::Split;
use dryrun_view::Site;
use serde::{Deserialize, Serialize};

use super::from_command::{GATE, SSH};

/// How many are remembered.
const REMEMBERED: usize = 256;

pub(super) struct Commands {
    pub proxy: Serving,
    site: Site,
    is_all_online: bool,
    /// The variables of a shell that is for no known command, such as a hook's.
    for_others: Vec<(String, String)>,
    /// The newest first.
    permitted: VecDeque<Permitted>,
}

pub(super) struct Permitted {
    /// The proxy's number for it.
    pub number: usize,
    pub call: Call,
    pub text: String,
    pub is_read: bool,
    pub is_online: bool,
    pub split: Option<Split>,
    pub has_started: bool,
    variables: Vec<(String, String)>,
}

/// What a shell is to start with.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ShellStart {
    pub is_online: bool,
    pub variables: Vec<(String, String)>,
    /// What it runs in the place of its own script.
    pub script: Option<String>,
}

impl Commands {
    pub fn new(proxy: Serving, site: Site, is_all_online: bool) -> Self {
        let for_others = admit(&proxy, &site, Grant::default(), false).1;
        Self { proxy, site, is_all_online, for_others, permitted: VecDeque::new() }
    }

    pub fn is_all_online(&self) -> bool {
        self.is_all_online
    }

    pub fn permit(
        &mut self,
        call: &Call,
        text: &str,
        network: Network,
        is_read: bool,
        split: Option<Split>,
    ) {
        // A download may be from a registry on this machine. Any other command may start servers.
        let is_download = network == Network::Download;
        let (number, variables) =
            admit(&self.proxy, &self.site, Grant::new(text, is_download), is_download);
        let (call, text) = (call.clone(), text.into());
        let is_online = self.is_all_online || network == Network::Direct;
        self.permitted.truncate(REMEMBERED);
        self.permitted.push_front(Permitted {
            number,
            call,
            text,
            is_read,
            is_online,
            split,
            has_started: false,
            variables,
        });
    }

    pub fn numbered(&self, number: usize) -> Option<&Permitted> {
        self.permitted.iter().find(|it| it.number == number)
    }

    /// The one for `call`, which has ended. A permission callback may have changed its text.
    pub fn end(&mut self, call: &Call, text: &str) -> Option<&Permitted> {
        let is_it = |it: &&mut Permitted| {
            it.text == text || (it.call.id.is_some() && it.call.id == call.id)
        };
        let permitted = self.permitted.iter_mut().find(is_it)?;
        permitted.has_started = true;
        Some(permitted)
    }

    pub fn start(&mut self, client: Client, shell: &Shell) -> ShellStart {
        let (host, original) = (client.host(), &shell.script);
        let script = String::from_utf8_lossy(&self.site.to_real(original.as_bytes())).into_owned();
        let shell = &Shell { script, marker: shell.marker.clone() };
        let is_for =
            |it: &&mut Permitted| host.is_shell_for(shell, it.call.id.as_deref(), &it.text);
        let Some(command) = self.permitted.iter_mut().find(is_for) else {
            // It may be for a chain after all, whose end must not get out.
            let awaits_chain =
                self.permitted.iter().any(|it| it.split.is_some() && !it.has_started);
            return ShellStart::new(self.is_all_online && !awaits_chain, &self.for_others, None);
        };
        command.has_started = true;
        let Some(split) = &command.split else {
            return ShellStart::new(command.is_online, &command.variables, None);
        };
        let gated =
            split.gated(&format!("{} {GATE} {}", self.site.inside().program(), command.number));
        let script = shell.script.rsplit_once(&host.in_script(&command.text));
        let script =
            script.map(|(before, after)| format!("{before}{}{after}", host.in_script(&gated)));
        let script = script.map(|it| {
            self.site.as_clone().map(|own| own.paths().as_in(original, &it)).unwrap_or(it)
        });
        ShellStart::new(command.is_online && script.is_some(), &command.variables, script)
    }
}

impl ShellStart {
    fn new(is_online: bool, variables: &[(String, String)], script: Option<String>) -> Self {
        Self { is_online, variables: if is_online { Vec::new() } else { variables.into() }, script }
    }
}

fn admit(
    proxy: &Serving,
    site: &Site,
    grant: Grant,
    with_loopback: bool,
) -> (usize, Vec<(String, String)>) {
    let (number, mut variables) = proxy.admit(grant, with_loopback);
    variables.push(("GIT_SSH_COMMAND".into(), format!("{} {SSH}", site.inside().program())));
    variables.push(("GIT_SSH_VARIANT".into(), "ssh".into()));
    (number, variables)
}
