//! Starting Copilot CLI with the hooks, which a plugin brings for this one run.

use std::{fs, io};

use serde_json::json;
use tempfile::TempDir;

use crate::copilot::Copilot;
use crate::hook_settings::HookSettings;
use crate::host::launch::{LaunchError, Launched, Start, THROUGH_STAND_IN, private_folder};

pub(super) fn launch(start: &Start) -> Result<Launched, LaunchError> {
    if let Some(flag) = start.flag_among(&["--connect", "--cloud", "--worktree", "-w", "-C"]) {
        let why =
            format!("with `{flag}` Copilot CLI works out of dryrun's reach, so it was not started");
        return Err(LaunchError::refused(why));
    }
    let folder = start.state_folder(&Copilot)?;
    let mut launched = Launched { command: start.command.into(), ..Launched::default() };
    // It unpacks itself there, and keeps its servers' lists of tools.
    launched.own_state = [folder.clone()].into_iter().chain(cache_folder(start)).collect();
    let Some(hook) = start.hook_command(THROUGH_STAND_IN) else { return Ok(launched) };

    let (plugin, mut hooks) =
        (TempDir::with_prefix_in("dryrun-", folder)?, HookSettings::default());
    hooks.add_hooks(Copilot.groups(&hook, start.is_in_view()));
    fs::write(plugin.path().join("plugin.json"), json!({ "name": "dryrun" }).to_string())?;
    fs::write(plugin.path().join("hooks.json"), hooks.to_string())?;
    launched.command.splice(1..1, ["--plugin-dir".into(), plugin.path().into()]);
    launched.files.push(Box::new(plugin));
    Ok(launched)
}

/// It has no way to only start up. So it gets a prompt, offline, and a home folder that has just the
/// user's settings, in which `--continue` will not look for that conversation.
pub(super) fn trial(start: &Start, model_url: &str) -> Result<Launched, LaunchError> {
    let command = [start.command[0].clone(), "-p".into(), "Hello".into()];
    let mut trial = launch(&Start { command: &command, ..*start })?;
    let home = tempfile::tempdir()?;
    for name in ["settings.json", "config.json", "hooks"] {
        let real = trial.own_state[0].join(name);
        if real.is_dir() {
            std::os::unix::fs::symlink(real, home.path().join(name))?;
        } else if let Err(error) = fs::copy(real, home.path().join(name))
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(error.into());
        }
    }
    trial.variables.extend([
        ("COPILOT_HOME", home.path().into()),
        ("COPILOT_OFFLINE", "true".into()),
        ("COPILOT_PROVIDER_BASE_URL", model_url.into()),
        ("COPILOT_PROVIDER_API_KEY", "none".into()),
        ("COPILOT_MODEL", "none".into()),
    ]);
    trial.files.push(Box::new(home));
    Ok(trial)
}

fn cache_folder(start: &Start) -> Option<std::path::PathBuf> {
    private_folder(&super::servers::cache_folder(&start.environment.variables)?).ok()
}
