//! An agent in a view: starting it with the hooks, and answering them.

mod commands;
mod from_command;
mod git_ssh;
mod inside;
mod notice;
mod own_server;
mod posts;
mod stand_in;
mod supervisor;
mod turns;
mod workspace;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use dryrun_clients::Client;
use dryrun_clients::host::launch::{Hook, LaunchError, Launched, Start};
use dryrun_clients::host::probe;
use dryrun_engine::{Environment, Policy};
use dryrun_proxy::Proxy;
use dryrun_view::{Kind, Launch, Site, Spec, Unavailable};

pub use inside::{has_run_hook, is_inside, serve_if_asked};
pub(crate) use supervisor::Supervisor;

use crate::{Error, Options};
use posts::Posts;

/// An agent to rehearse, by its client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agent(pub Client);

/// An agent that is about to start in a view.
pub(crate) struct Prepared {
    client: Client,
    pub launched: Launched,
    proxy: Proxy,
    posts: Option<Posts>,
}

impl Agent {
    /// The agent that `program` is known to start.
    pub fn of(program: &OsStr) -> Option<Self> {
        let name = Path::new(program).file_name()?;
        Client::ALL.into_iter().find(|client| name == client.name()).map(Self)
    }

    /// Runs the agent in hold mode, for where no view can be had, and returns its exit code.
    pub fn run_held(
        self,
        environment: &Environment,
        command: &[OsString],
        folder: &Path,
    ) -> Result<u8, Error> {
        let program = std::env::current_exe()?;
        let hook =
            shell_words::join([&*program.to_string_lossy(), "hook", "--agent", self.0.name()]);
        self.run_hooked(environment, command, folder, &hook)
    }

    /// The same with the shell command `hook` in the place of `dryrun hook`.
    pub fn run_hooked(
        self,
        environment: &Environment,
        command: &[OsString],
        folder: &Path,
        hook: &str,
    ) -> Result<u8, Error> {
        let hook = Hook::Command(hook);
        let launched =
            self.launch(&Start { command, folder, environment, hook, may_load_plugin: true })?;
        let status = launched.process(folder).env_remove("AGENT_DRY_RUN").status()?;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }

    /// Gets the agent ready to start in the view that `spec` describes, and adds it to that.
    pub(crate) fn prepare(
        self,
        environment: &Environment,
        policy: &Policy,
        options: &Options,
        site: &Site,
        spec: &mut Spec,
        is_for_program: bool,
    ) -> Result<Prepared, Error> {
        let Options { command, folder, .. } = options;
        if site.kind() == Kind::Clone && self.0.host().shells().are_covered {
            let why =
                format!("in a clone, the shells of {} cannot be confined", self.0.host().title());
            return Err(Unavailable { why, remedy: "it needs an overlay, on Linux".into() }.into());
        }
        // A post cannot be told to wait for a program's own hooks, as a process can.
        let form = self.0.host().post_form().filter(|_| !is_for_program);
        let posts = form.and_then(|it| Posts::open(it).ok());
        let url = posts.as_ref().map(Posts::url);
        let hook = Hook::InView { site, url: url.as_deref() };
        let launched =
            self.launch(&Start { command, folder, environment, hook, may_load_plugin: true })?;
        spec.launch = Launch::Agent;
        spec.command.clone_from(&launched.command);
        spec.own_state.clone_from(&launched.own_state);
        spec.shared_state.clone_from(&launched.shared_state);
        spec.shells = self.0.host().shells().covered();
        let proxy = Proxy::new(policy.readable_hosts(), &site.inside().level())?;
        spec.inner_files = proxy.files();
        Ok(Prepared { client: self.0, launched, proxy, posts })
    }

    fn launch(self, start: &Start) -> Result<Launched, Error> {
        let launched = self.0.host().launch(start)?;
        match probe::ensure_hook_is_called(self.0.host(), start) {
            // A company's policy can have the client refuse to start with a plugin.
            Err(LaunchError::HooksInactive { .. }) if launched.has_plugin => {
                self.launch(&Start { may_load_plugin: false, ..*start })
            }
            tried => Ok(tried.map(|()| launched)?),
        }
    }
}
