//! A client that is ready to start with our hooks, whichever client it is.

use std::any::Any;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use agent_dryrun::wire::Answer;
use agent_dryrun::{Client, Environment};
use dryrun_plan::text::shorten;
use dryrun_view::{Launch, Spec, View};

use crate::layout::Layout;
use crate::session::Session;
use crate::{Error, Options};

/// How long the client gets to show that it calls hooks.
pub(super) const TRIAL_TIME: Duration = Duration::from_secs(60);

/// A command line with our settings in it, and the state that the client keeps for real.
pub(crate) struct Launched {
    pub client: Client,
    pub(super) command: Vec<OsString>,
    pub(super) variables: Vec<(&'static str, OsString)>,
    pub(super) own_state: Vec<PathBuf>,
    pub(super) shared_state: Vec<PathBuf>,
    pub(super) shells: Vec<PathBuf>,
    /// `None` if the client has been asked in another way whether it calls the hooks.
    pub(super) trial: Option<Trial>,
    /// Temporary files that must last as long as the client runs.
    pub(super) _files: Option<Box<dyn Any + Send + Sync>>,
}

/// A way to start the client that gets as far as its first hook without a model.
pub(super) struct Trial {
    pub command: Vec<OsString>,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Launched {
    pub(super) fn new(client: Client, command: Vec<OsString>) -> Self {
        Self {
            client,
            command,
            variables: Vec::new(),
            own_state: Vec::new(),
            shared_state: Vec::new(),
            shells: Vec::new(),
            trial: None,
            _files: None,
        }
    }

    pub fn complete(&self, spec: &mut Spec) {
        spec.launch = Launch::Agent;
        spec.command.clone_from(&self.command);
        spec.own_state.clone_from(&self.own_state);
        spec.shared_state.clone_from(&self.shared_state);
        spec.shells.clone_from(&self.shells);
    }

    pub fn set_environment(&self, command: &mut Command) {
        command.envs(self.variables.iter().cloned());
    }

    /// Runs it with no view, and returns its exit code.
    pub(super) fn run(&self, folder: &Path) -> io::Result<u8> {
        let mut command = Command::new(&self.command[0]);
        self.set_environment(command.args(&self.command[1..]).current_dir(folder));
        let status = command.env_remove("AGENT_DRY_RUN").status()?;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }

    /// Flags, settings and company policy can each switch hooks off without a word. So the client
    /// first only starts up, offline and in a view of its own, and must be seen to call them.
    pub fn try_hooks(
        &self,
        layout: &Layout,
        session: &Session,
        options: &Options,
    ) -> Result<(), Error> {
        let Some(trial) = &self.trial else { return Ok(()) };
        let store = session.folder.join("trial");
        let mut spec = Spec {
            launch: Launch::AgentOffline,
            command: trial.command.clone(),
            ..layout.spec(options)
        };
        spec.layers
            .iter_mut()
            .zip(0..)
            .for_each(|(layer, number)| layer.store = store.join(format!("{number}")));
        fs::create_dir_all(&store)?;
        let log = File::create(store.join("log"))?;
        let streams = (log.try_clone()?, log);
        let view = View::start(&spec, |command| {
            self.set_environment(command.stdin(Stdio::null()).stdout(streams.0).stderr(streams.1));
            command.envs(trial.variables.iter().cloned());
        })?;

        let (sender, receiver) = mpsc::channel();
        let was_called = thread::scope(|scope| {
            let ended = sender.clone();
            scope.spawn(|| {
                if let Ok((mut hook, _)) = view.listener().accept() {
                    let _ = hook
                        .read_to_end(&mut Vec::new())
                        .map(|_| serde_json::to_writer(&hook, &Answer::Silence));
                    let _ = sender.send(true);
                }
            });
            scope.spawn(|| view.wait().map(move |_| ended.send(false)));
            let outcome = receiver.recv_timeout(TRIAL_TIME);
            if outcome != Ok(false) {
                view.stopper().stop();
            }
            outcome == Ok(true)
        });
        let said = String::from_utf8_lossy(&fs::read(store.join("log"))?).trim().to_owned();
        drop(view);
        dryrun_view::remove_store(&store)?;
        if was_called { Ok(()) } else { Err(hooks_inactive(self.client, &said)) }
    }
}

pub(super) fn hooks_inactive(client: Client, said: &str) -> Error {
    let why = match said.trim() {
        "" => format!("{client} does not call hooks here, so it was not started"),
        said => format!("{client} did not get as far as its hooks: {}", shorten(said, 500)),
    };
    Error::HooksInactive(client, why)
}

/// The client's own folder, which is made if it is missing.
pub(super) fn state_folder(environment: &Environment, client: Client) -> io::Result<PathBuf> {
    let folder = client.user_folder(|name| match name {
        "HOME" => environment.home.clone().map(Into::into),
        _ => std::env::var_os(name),
    });
    let folder = folder.ok_or_else(|| io::Error::other("HOME is not set"))?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    folder.canonicalize()
}
