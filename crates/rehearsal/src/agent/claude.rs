//! Starting Claude Code with the hooks, without touching the user's settings.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use agent_dryrun::claude::Settings;
use agent_dryrun::wire::Answer;
use agent_dryrun::{Client, Environment};
use dryrun_plan::text::shorten;
use dryrun_view::{Launch, PROGRAM, STAND_IN, Spec, View};
use tempfile::NamedTempFile;

use super::inside::FORWARD;
use crate::layout::Layout;
use crate::session::Session;
use crate::{Error, Options};

/// How long the client gets to show that it calls hooks.
const TRIAL_TIME: Duration = Duration::from_secs(60);

/// A command line with our settings in it, and the state that the client keeps for real.
pub(crate) struct Launched {
    command: Vec<OsString>,
    own_state: Vec<PathBuf>,
    /// Written by the shell and read by the client.
    snapshots: PathBuf,
    _settings_file: Option<NamedTempFile>,
}

impl Launched {
    pub fn new(environment: &Environment, options: &Options) -> io::Result<Self> {
        let folder = config_folder(environment)?;
        let snapshots = folder.join("shell-snapshots");
        fs::create_dir_all(&snapshots)?;
        let mut own_state = vec![folder.clone()];
        if let (None, Some(home)) = (std::env::var_os("CLAUDE_CONFIG_DIR"), &environment.home) {
            let file = home.join(".claude.json");
            // A mount needs something to stand on.
            let _ = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&file)
                .map(|mut it| it.write_all(b"{}"));
            own_state.push(file.canonicalize()?);
        }
        let (command, settings_file) =
            with_settings(&options.command, &options.folder, &folder, |settings| {
                settings.add_hook(Client::Claude, &format!("{PROGRAM} {FORWARD}"), true);
                settings.set_variable("CLAUDE_CODE_SHELL", STAND_IN);
            })?;
        Ok(Self {
            command,
            own_state,
            snapshots: snapshots.canonicalize()?,
            _settings_file: settings_file,
        })
    }

    pub fn complete(&self, spec: &mut Spec) {
        spec.launch = Launch::Agent;
        spec.command.clone_from(&self.command);
        spec.own_state.clone_from(&self.own_state);
        spec.shared_state = vec![self.snapshots.clone()];
    }

    pub fn set_environment(&self, command: &mut Command) {
        // An update would go to a home folder that is thrown away.
        command.env("CLAUDE_CODE_SHELL", STAND_IN).env("DISABLE_AUTOUPDATER", "1");
    }

    /// Flags, settings and company policy can each switch hooks off without a word. So the client
    /// first only starts up, offline and in a view of its own, and must be seen to call them.
    pub fn try_hooks(
        &self,
        layout: &Layout,
        session: &Session,
        options: &Options,
    ) -> Result<(), Error> {
        let store = session.folder.join("trial");
        let mut spec = Spec {
            launch: Launch::AgentOffline,
            command: self.command.clone(),
            ..layout.spec(options)
        };
        spec.command.insert(1, "--init-only".into());
        spec.layers
            .iter_mut()
            .zip(0..)
            .for_each(|(layer, number)| layer.store = store.join(format!("{number}")));
        fs::create_dir_all(&store)?;
        let log = File::create(store.join("log"))?;
        let streams = (log.try_clone()?, log);
        let view = View::start(&spec, |command| {
            self.set_environment(command.stdin(Stdio::null()).stdout(streams.0).stderr(streams.1));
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
        match was_called {
            true => Ok(()),
            false if said.is_empty() => Err(Error::HooksInactive(
                "Claude Code does not call hooks here, so it was not started".into(),
            )),
            false => Err(Error::HooksInactive(format!(
                "Claude Code did not get as far as its hooks: {}",
                shorten(&said, 500)
            ))),
        }
    }
}

pub(super) fn run_held(
    environment: &Environment,
    command: &[OsString],
    folder: &Path,
) -> io::Result<u8> {
    let hook = format!("{} hook", shell_words::quote(&std::env::current_exe()?.to_string_lossy()));
    let (command, _settings_file) =
        with_settings(command, folder, &config_folder(environment)?, |it| {
            it.add_hook(Client::Claude, &hook, false)
        })?;
    let status = Command::new(&command[0])
        .args(&command[1..])
        .current_dir(folder)
        .env_remove("AGENT_DRY_RUN")
        .status()?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn config_folder(environment: &Environment) -> io::Result<PathBuf> {
    let folder = std::env::var_os("CLAUDE_CONFIG_DIR")
        .map(PathBuf::from)
        .or(environment.home.as_ref().map(|it| it.join(".claude")));
    let folder = folder.ok_or_else(|| io::Error::other("HOME is not set"))?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    folder.canonicalize()
}

/// The command line with one `--settings`: the user's own, as `change` leaves it.
fn with_settings(
    command: &[OsString],
    folder: &Path,
    private_folder: &Path,
    change: impl FnOnce(&mut Settings),
) -> io::Result<(Vec<OsString>, Option<NamedTempFile>)> {
    let (mut rest, mut given) = (Vec::new(), None);
    let mut words = command.iter();
    while let Some(word) = words.next() {
        match word.to_str() {
            Some("--") => rest.extend([word].into_iter().chain(words.by_ref()).cloned()),
            Some("--bare") => {
                return Err(io::Error::other(
                    "`--bare` switches Claude Code's hooks off, so it was not started",
                ));
            }
            Some("--settings") => given = words.next().map(|it| it.to_string_lossy().into_owned()),
            Some(word) if let Some(value) = word.strip_prefix("--settings=") => {
                given = Some(value.into())
            }
            _ => rest.push(word.clone()),
        }
    }
    let mut settings = Settings::read(given.as_deref(), folder).map_err(io::Error::other)?;
    change(&mut settings);
    // What the user keeps in a file may be secret, and a command line is not.
    let file = given
        .is_some_and(|it| !it.trim_start().starts_with('{'))
        .then(|| NamedTempFile::with_suffix_in(".json", private_folder))
        .transpose()?;
    let value = match &file {
        Some(file) => fs::write(file, settings.to_string()).map(|()| file.path().into())?,
        None => settings.to_string().into(),
    };
    rest.splice(1..1, ["--settings".into(), value]);
    Ok((rest, file))
}
