//! Starting OpenCode with our plugin, which a variable adds to its settings for this one run.

use std::{fs, io};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::plugin;
use crate::host::launch::{FORWARD, LaunchError, Launched, Start, private_folder, real_bash};
use crate::host::servers::Document;
use crate::opencode::{OpenCode, standard_folder};

pub(super) const SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";

/// Where it keeps its sessions, logins and downloads.
const STATE: [(&str, &str); 3] = [
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_CACHE_HOME", ".cache"),
];

pub(super) fn launch(start: &Start) -> Result<Launched, LaunchError> {
    let attaches = start.command.get(1).is_some_and(|it| it == "attach").then_some("attach");
    if let Some(word) = start.flag_among(&["--pure", "--attach"]).or(attaches) {
        let why =
            format!("with `{word}` OpenCode works without dryrun's plugin, so it was not started");
        return Err(LaunchError::refused(why));
    }
    let variables = &start.environment.variables;
    let mut own_state = vec![start.state_folder(&OpenCode)?];
    for folder in
        STATE.iter().filter_map(|(name, in_home)| standard_folder(variables, name, in_home))
    {
        own_state.push(private_folder(&folder)?);
    }
    let mut launched = Launched { command: start.command.into(), own_state, ..Launched::default() };
    let Some(hook) = start.hook_command(FORWARD) else { return Ok(launched) };

    let file = NamedTempFile::with_suffix_in("-dryrun.js", &launched.own_state[0])?;
    fs::write(&file, plugin(&hook, start.site().map(|it| it.inside().stand_in()).as_deref()))?;
    let given = Document::inline(SETTINGS, variables.text(SETTINGS).unwrap_or_default());
    let mut settings =
        given.map_err(io::Error::other)?.value.as_object().cloned().unwrap_or_default();
    let others = settings.get("plugin").and_then(Value::as_array).cloned().unwrap_or_default();
    let ours = file.path().to_string_lossy().into();
    settings.insert("plugin".into(), others.into_iter().chain([ours]).collect());
    launched.variables.push((SETTINGS, Value::from(settings).to_string().into()));
    launched.files.push(Box::new(file));
    if start.is_in_view() {
        // Held commands are then for bash, as those that run in the view are.
        launched.variables.push(("SHELL", real_bash().into()));
        // An update would go to a home folder that is thrown away.
        launched.variables.push(("OPENCODE_DISABLE_AUTOUPDATE", "1".into()));
    }
    Ok(launched)
}
