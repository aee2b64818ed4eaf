//! Seeing a client call its hook. Flags, settings and company policy can each switch hooks off
//! without a word, so the client is first started only as far as that.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use dryrun_view::{Launch, Layer, Site, Spec, remove_store};

use super::Host;
use super::launch::{Hook, LaunchError, Launched, Start};
use super::process::{TICK, end_within};

/// How long a client gets to start.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Names a file that the hook makes, to show that it was called.
const WITNESS: &str = "DRYRUN_WITNESS";
const WITNESS_NAME: &str = ".dryrun-was-called";

/// How a trial went.
pub struct Seen {
    /// Whether the hook was called.
    pub was_called: bool,
    /// How the client ended, unless it was stopped.
    pub status: Option<ExitStatus>,
    /// What it printed.
    pub output: String,
}

/// The hook's part in a trial.
pub fn bear_witness() {
    let _ = std::env::var_os(WITNESS).map(File::create_new);
}

/// Fails unless `client` is known to call the hook that `start` adds.
pub fn ensure_hook_is_called(client: &dyn Host, start: &Start) -> Result<(), LaunchError> {
    match try_out(client, start)? {
        Some(Seen { status: Some(status), .. }) if is_interrupted(status) => {
            Err(LaunchError::refused(format!("interrupted, so {} was not started", client.title())))
        }
        Some(seen) if !seen.was_called => Err(LaunchError::hooks_inactive(client, &seen.output)),
        _ => Ok(()),
    }
}

/// Whether a process has ended by a hang-up, Ctrl-C or a plain `kill`, or reports so of its child.
fn is_interrupted(status: ExitStatus) -> bool {
    matches!(status.signal().or(status.code().map(|code| code - 128)), Some(1 | 2 | 15))
}

/// Starts `client`, if it has a trial. That is offline and in a view of its own, since it runs the
/// user's other hooks too, unless it is being held for want of a view.
pub fn try_out(client: &dyn Host, start: &Start) -> Result<Option<Seen>, LaunchError> {
    let model = matches!(start.hook, Hook::Command(_)).then(NoModel::start).transpose()?;
    // In a view, nothing listens on any port.
    let url = format!("http://127.0.0.1:{}", model.as_ref().map_or(9, |it| it.0.port()));
    let Some(trial) = client.trial(start, &url)? else { return Ok(None) };
    let scratch = tempfile::tempdir()?;
    let log = File::create(scratch.path().join("log"))?;
    let (stdout, stderr) = (log.try_clone()?, log);
    let set_up = |command: &mut Command, witness: PathBuf| {
        command.envs(trial.variables.iter().cloned()).env(WITNESS, witness);
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
    };
    let tried = match start.hook {
        Hook::Command(_) => without_view(&trial, start.folder, scratch.path(), set_up),
        Hook::InView { .. } | Hook::Installed => {
            in_view(client, &trial, start, scratch.path(), set_up)
        }
    };
    let output = String::from_utf8_lossy(&fs::read(scratch.path().join("log"))?).into_owned();
    remove_store(scratch.path())?;
    tried.map(|(was_called, status)| Some(Seen { was_called, status, output }))
}

type Tried = Result<(bool, Option<ExitStatus>), LaunchError>;

fn without_view(
    trial: &Launched,
    folder: &Path,
    scratch: &Path,
    set_up: impl FnOnce(&mut Command, PathBuf),
) -> Tried {
    let (mut command, witness) = (trial.process(folder), scratch.join(WITNESS_NAME));
    set_up(&mut command, witness.clone());
    // It is let end by itself, since a launcher's children would outlive a signal.
    let status = end_within(&mut command.spawn()?, PATIENCE)?;
    Ok((witness.exists(), status))
}

fn in_view(
    client: &dyn Host,
    trial: &Launched,
    start: &Start,
    scratch: &Path,
    set_up: impl FnOnce(&mut Command, PathBuf),
) -> Tried {
    let temporary = std::env::temp_dir().canonicalize()?;
    let folders = [start.environment.home.as_deref(), Some(&temporary), Some(start.folder)];
    let folders = folders.into_iter().flatten().chain(trial.own_state.iter().map(|it| &**it));
    let folders =
        BTreeSet::from_iter(folders.flat_map(Path::canonicalize).filter(|it| it.is_dir()));
    let layer = |(path, number): (_, u32)| Layer { path, store: scratch.join(number.to_string()) };
    let mut spec = Spec {
        layers: folders.into_iter().zip(0..).map(layer).collect(),
        folder: start.folder.into(),
        launch: if start.is_in_view() { Launch::AgentOffline } else { Launch::Offline },
        command: trial.command.clone(),
        shells: if start.is_in_view() { client.shells().covered() } else { Vec::new() },
        ..Spec::default()
    };
    let (site, witness) = (start.site().unwrap_or(&Site::Overlay), start.folder.join(WITNESS_NAME));
    let mut places = Vec::from_iter(spec.layers.iter().map(|it| it.upper().join(WITNESS_NAME)));
    // A clone cannot throw away what the client writes to its own state.
    if let Some(clone) = site.as_clone() {
        places = vec![clone.paths().of(&witness)];
        spec.own_state.clone_from(&trial.own_state);
        spec.hidden
            .extend(start.environment.state().ok().and_then(|it| it.path().canonicalize().ok()));
    }
    let view = site.start(&spec, |command| set_up(command, witness))?;
    let was_called = || places.iter().any(|it| it.exists());
    let (sender, ended) = mpsc::channel();
    let status = thread::scope(|scope| {
        // No run answers here, and a hook or a shell that asks one is not kept waiting.
        scope.spawn(|| view.listener().incoming().count());
        scope.spawn(|| sender.send(view.wait().ok()));
        let since = Instant::now();
        loop {
            match ended.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) if !was_called() && since.elapsed() < PATIENCE => {}
                Ok(status) => return status,
                Err(_) => {
                    view.stop();
                    return None;
                }
            }
        }
    });
    Ok((was_called(), status))
}

/// A server in the model's place, which refuses every request until it is dropped.
struct NoModel(SocketAddr, Option<mpsc::Sender<()>>);

impl NoModel {
    fn start() -> io::Result<Self> {
        let (server, (is_wanted, wanted)) = (TcpListener::bind("127.0.0.1:0")?, mpsc::channel());
        let address = server.local_addr()?;
        thread::spawn(move || {
            let is_wanted = |_: &_| wanted.try_recv() == Err(mpsc::TryRecvError::Empty);
            for mut caller in server.incoming().flatten().take_while(is_wanted) {
                // Closing on an unread request would reset the connection, and be tried again.
                let _ = caller.set_read_timeout(Some(Duration::from_millis(200)));
                let _ = caller.read_to_end(&mut Vec::new());
                let _ = caller.write_all(b"HTTP/1.0 400 Bad Request\r\n\r\n");
            }
        });
        Ok(Self(address, Some(is_wanted)))
    }
}

impl Drop for NoModel {
    fn drop(&mut self) {
        self.1 = None;
        let _ = TcpStream::connect(self.0);
    }
}
