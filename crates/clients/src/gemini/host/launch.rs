//! Starting Gemini CLI with the hooks, without touching the user's settings.
//!
//! It has no flag for settings, and skips system settings that root does not own. So it gets a home
//! folder of links to the real one, in which only `settings.json` is ours.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use dryrun_view::Paths;
use serde_json::Value;
use tempfile::TempDir;

use crate::gemini::Gemini;
use crate::hook_settings::HookSettings;
use crate::host::launch::{Launched, Start, THROUGH_STAND_IN, search_path};
use crate::host::settings::Settings;

const HOME: &str = "GEMINI_CLI_HOME";
const TRUSTED: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";
const FOLDER: &str = ".gemini";
const SETTINGS: &str = "settings.json";
const PREFIX: &str = "dryrun-home-";

/// `is_trial` keeps the conversation from the user's, so that `--resume` does not take it up.
pub(super) fn launch(start: &Start, is_trial: bool) -> io::Result<Launched> {
    let real = start.state_folder(&Gemini)?;
    let own_state = vec![real.clone()];
    let mut launched = Launched { command: start.command.into(), own_state, ..Launched::default() };
    let Some(hook) = start.hook_command(THROUGH_STAND_IN) else { return Ok(launched) };
    let home = Home::new(start, real, &hook)?;
    if is_trial {
        let (link, elsewhere) =
            (home.ours.path().join(FOLDER).join("tmp"), home.ours.path().join(PREFIX));
        fs::create_dir(&elsewhere)?;
        fs::remove_file(&link).and_then(|()| symlink(elsewhere, link))?;
    }
    if let Some(clone) = start.site().and_then(|it| it.as_clone()) {
        launched.variables.push((TRUSTED, home.trust_for(start, clone.paths())?.into()));
    }
    launched.variables.push((HOME, home.ours.path().into()));
    launched.files.push(Box::new(home));
    if let Some(site) = start.site() {
        let path =
            std::env::join_paths([site.inside().folder().into()].into_iter().chain(search_path()));
        launched.variables.push(("PATH", path.map_err(io::Error::other)?));
        // A container would be outside the view. This outranks the flag and the settings.
        launched.variables.push(("GEMINI_SANDBOX", "false".into()));
    }
    Ok(launched)
}

struct Home {
    /// Inside `real`, which is what the client may write to in a view.
    ours: TempDir,
    /// The user's `.gemini`.
    real: PathBuf,
}

impl Home {
    fn new(start: &Start, real: PathBuf, hook: &str) -> io::Result<Self> {
        let mut settings =
            match Settings::load(&real.join(SETTINGS)).map_err(io::Error::other)?.value() {
                Value::Object(settings) => HookSettings(settings),
                _ => HookSettings::default(),
            };
        settings.add_hooks(Gemini.groups(hook));
        settings.table("hooksConfig")["enabled"] = true.into();

        // Conversations go here, and are kept even if this process is killed.
        fs::create_dir_all(real.join("tmp"))?;
        let ours = TempDir::with_prefix_in(PREFIX, &real)?;
        // The settings may hold secrets.
        fs::set_permissions(&ours, fs::Permissions::from_mode(0o700))?;
        let folder = ours.path().join(FOLDER);
        fs::create_dir(&folder)?;
        fs::write(folder.join(SETTINGS), settings.to_string())?;
        link_all(&real, &folder)?;
        // It also looks for `.env` and `.agents` at home.
        if let Some(home) =
            start.environment.variables.path(HOME).or(start.environment.home.clone())
        {
            link_all(&home.canonicalize()?, ours.path())?;
        }
        Ok(Self { ours, real })
    }

    /// Writes the user's rules on which folders to trust for a clone's paths, and returns that file.
    fn trust_for(&self, start: &Start, paths: &Paths) -> io::Result<PathBuf> {
        let real = start.environment.variables.path(TRUSTED);
        let real = Settings::load(&real.unwrap_or(self.real.join("trustedFolders.json")));
        let rules = real.map_err(io::Error::other)?.value();
        let rules = rules.as_object().into_iter().flatten().map(|(folder, rule)| {
            let folder = fs::canonicalize(folder).unwrap_or(folder.into());
            (paths.of(&folder).to_string_lossy().into_owned(), rule.clone())
        });
        let file = self.ours.path().join(format!("{PREFIX}trusted.json"));
        fs::write(&file, Value::from_iter(rules).to_string()).map(|()| file)
    }
}

/// What the client has made or replaced, such as a new login, goes to the real folder.
impl Drop for Home {
    fn drop(&mut self) {
        for entry in fs::read_dir(self.ours.path().join(FOLDER)).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|it| !it.is_symlink())
                && !entry.file_name().as_encoded_bytes().starts_with(SETTINGS.as_bytes())
            {
                let _ = fs::rename(entry.path(), self.real.join(entry.file_name()));
            }
        }
    }
}

fn link_all(from: &Path, into: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)?.flatten() {
        let link = into.join(entry.file_name());
        if !link.exists() && !entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}
