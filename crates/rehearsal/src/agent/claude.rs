//! Starting Claude Code with the hooks, without touching the user's settings.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use agent_dryrun::claude::Settings;
use agent_dryrun::{Client, Environment};
use dryrun_view::{PROGRAM, STAND_IN};
use tempfile::NamedTempFile;

use super::inside::FORWARD;
use super::launched::{Launched, Trial, state_folder};
use crate::Options;

pub(super) fn in_view(environment: &Environment, options: &Options) -> io::Result<Launched> {
    let folder = state_folder(environment, Client::Claude)?;
    let snapshots = folder.join("shell-snapshots");
    fs::create_dir_all(&snapshots)?;
    let mut own_state = vec![folder.clone()];
    let is_moved = std::env::var_os("CLAUDE_CONFIG_DIR").is_some_and(|it| !it.is_empty());
    if let (false, Some(home)) = (is_moved, &environment.home) {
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

    let mut trial = command.clone();
    trial.insert(1, "--init-only".into());
    Ok(Launched {
        // An update would go to a home folder that is thrown away.
        variables: vec![
            ("CLAUDE_CODE_SHELL", STAND_IN.into()),
            ("DISABLE_AUTOUPDATER", "1".into()),
        ],
        own_state,
        // Written by the shell and read by the client.
        shared_state: vec![snapshots.canonicalize()?],
        trial: Some(Trial { command: trial, variables: Vec::new() }),
        _files: Some(Box::new(settings_file)),
        ..Launched::new(Client::Claude, command)
    })
}

pub(super) fn held(
    environment: &Environment,
    command: &[OsString],
    folder: &Path,
    hook: &str,
) -> io::Result<Launched> {
    let (command, settings_file) =
        with_settings(command, folder, &state_folder(environment, Client::Claude)?, |it| {
            it.add_hook(Client::Claude, hook, false)
        })?;
    Ok(Launched { _files: Some(Box::new(settings_file)), ..Launched::new(Client::Claude, command) })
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
