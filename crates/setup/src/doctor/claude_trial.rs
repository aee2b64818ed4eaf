//! Seeing Claude Code call the hook. It skips a settings file over any value that it dislikes.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use agent_dryrun::Client;
use dryrun_view::{Launch, Layer, Spec, View, remove_store};

use super::{Finding, Level};
use crate::{Places, Scope};

/// Names a file that the hook makes, to show that it was called.
const WITNESS: &str = "DRYRUN_DOCTOR_WITNESS";
const WITNESS_NAME: &str = ".dryrun-was-called";
const PATIENCE: Duration = Duration::from_secs(30);

/// The hook's part of the trial.
pub fn bear_witness() {
    let _ = std::env::var_os(WITNESS).map(File::create_new);
}

pub fn check(places: &Places) -> Finding {
    let trial = tempfile::tempdir().map_err(Into::into).and_then(|store| {
        let was_called = start_client(places, store.path());
        let _ = remove_store(store.path());
        was_called
    });
    match trial {
        Ok(true) => Level::Good.because("Claude Code was started, and called the hook"),
        Ok(false) => Level::Leak.because(
            "Claude Code was started, and did not call the hook; `claude doctor` names bad settings",
        ),
        Err(why) => Level::Warning.because(format!("`claude` could not be tried: {why}")),
    }
}

/// It only starts up, and does so in a view, since it runs the user's other hooks too.
fn start_client(places: &Places, store: &Path) -> Result<bool, Box<dyn Error>> {
    let config = places.folder(Client::Claude, Scope::User).ok();
    let folders =
        [std::env::home_dir(), config, Some(std::env::temp_dir()), Some(places.root.clone())];
    let folders: BTreeSet<_> = folders.iter().flatten().flat_map(|it| it.canonicalize()).collect();
    let layers = folders.into_iter().zip(0..);
    let spec = Spec {
        layers: layers.map(|(path, n)| Layer { path, store: store.join(format!("{n}")) }).collect(),
        folder: places.root.clone(),
        launch: Launch::Offline,
        command: vec!["claude".into(), "--init-only".into()],
        ..Spec::default()
    };
    let view = View::start(&spec, |command| {
        command.env(WITNESS, places.root.join(WITNESS_NAME));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    })?;
    let (is_running, has_ended) = mpsc::channel::<()>();
    let stopper = view.stopper();
    thread::spawn(move || {
        (has_ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)).then(|| stopper.stop())
    });
    let status = view.wait()?;
    drop(is_running);
    match spec.layers.iter().any(|layer| layer.upper().join(WITNESS_NAME).exists()) {
        false if status.code() == Some(127) => Err("it is not on the PATH".into()),
        false if !status.success() => Err(format!("it ended with {status}").into()),
        was_called => Ok(was_called),
    }
}
