//! Putting the hook in, and taking it out.

use std::path::{Path, PathBuf};

use dryrun_clients::Client;
use dryrun_clients::host::settings::Settings;
use dryrun_clients::host::{HookForm, Installation, Places, Scope, SetupError, file, is_ours};

use crate::git::WorkTree;

/// What [`install`] or [`uninstall`] did.
#[derive(Clone, Debug)]
pub struct Done {
    /// The settings file.
    pub path: PathBuf,
    /// Whether any file changed.
    pub is_changed: bool,
    /// What only the user can do, each as a sentence.
    pub steps_left: Vec<String>,
}

/// Gives the client a hook that fails closed, and the plugin that goes with it.
pub fn install(places: &Places, client: Client, scope: Scope) -> Result<Done, SetupError> {
    let installation = client.host().installation(places, scope)?;
    let (path, mut steps_left) = (installation.file.clone(), Vec::new());
    let text = match form(places, client) {
        HookForm::Module(text) => text,
        HookForm::Groups(groups, syntax) => {
            let settings = Settings::load(&path)?;
            settings.add(&groups, &places.program)?;
            steps_left.extend(settings.flaw(syntax).map(|flaw| {
                let why = unreadable(client, &path, flaw);
                format!("{why}. Take that out: until then, writes are NOT held.")
            }));
            settings.text()
        }
    };
    let mut files = plugin_files(&installation);
    files.push((path.clone(), text));

    let mut is_changed = false;
    if let Some(git) = work_tree(places, scope)? {
        for (path, _) in files.iter().rev() {
            if git.tracks(path)? {
                return Err(SetupError::Tracked(path.clone()));
            }
        }
        for path in tops(&installation) {
            is_changed |= git.exclude(path)?;
        }
    }
    for (path, text) in &files {
        is_changed |= file::write(path, text.as_bytes())?;
    }
    steps_left.push(match scope {
        Scope::Project => {
            format!(
                "Start {client} anew in {}, and trust that folder if it asks.",
                places.root.display()
            )
        }
        Scope::User => format!("Start {client} anew."),
    });
    steps_left.extend(installation.step_left.map(Into::into));
    if matches!(scope, Scope::Project) {
        steps_left.push("If it is to work in other work trees too, install with --user.".into());
    }
    Ok(Done { path, is_changed, steps_left })
}

/// Takes out what [`install`] put in, and nothing else.
pub fn uninstall(places: &Places, client: Client, scope: Scope) -> Result<Done, SetupError> {
    let (installation, git) =
        (client.host().installation(places, scope)?, work_tree(places, scope)?);
    let path = installation.file.clone();
    let top = match scope {
        Scope::Project => places.root.clone(),
        Scope::User => places.user_folder(client.protocol())?,
    };

    let mut is_changed = false;
    if let HookForm::Module(_) = form(places, client) {
        is_changed = has_hook(places, client, &path) && file::remove(&path, &top)?;
    } else if let settings = Settings::load(&path)?
        && settings.remove(&places.program)
    {
        let is_tracked = git.as_ref().map(|git| git.tracks(&path)).transpose()? == Some(true);
        if settings.is_empty() && !path.is_symlink() && !is_tracked {
            file::remove(&path, &top)?;
        } else {
            file::write(&path, settings.text().as_bytes())?;
        }
        is_changed = true;
    }
    for (path, _) in plugin_files(&installation) {
        is_changed |= file::remove(&path, &top)?;
    }
    if let Some(git) = git {
        for path in tops(&installation) {
            is_changed |= git.stop_excluding(path)?;
        }
    }
    Ok(Done { path, is_changed, steps_left: Vec::new() })
}

/// The files that give the client the hook here. Broken ones do not count.
pub fn installed_in(places: &Places, client: Client) -> Vec<PathBuf> {
    let mut files = hook_files(places, client);
    files.retain(|path| has_hook(places, client, path));
    files
}

pub(crate) fn form(places: &Places, client: Client) -> HookForm {
    client.host().hook_form(&places.hook_command(client), false)
}

pub(crate) fn hook_files(places: &Places, client: Client) -> Vec<PathBuf> {
    let mut files = client.host().hook_files(places);
    // The project may be the home folder.
    files.dedup();
    files
}

/// The command of our hook in the module at `path`.
pub(crate) fn command_in_module(places: &Places, path: &Path) -> Option<String> {
    let command = HookForm::command_in(&std::fs::read_to_string(path).ok()?)?;
    is_ours(&command, &places.program).then_some(command)
}

/// The plugin's files and their text, if there is one.
pub(crate) fn plugin_files(installation: &Installation) -> Vec<(PathBuf, String)> {
    let Some((folder, files)) = &installation.plugin else { return Vec::new() };
    files.iter().map(|(name, text)| (folder.join(name), text.clone())).collect()
}

pub(crate) fn unreadable(client: Client, path: &Path, flaw: &str) -> String {
    format!("{client} cannot read {}, which has {flaw}", path.display())
}

fn has_hook(places: &Places, client: Client, path: &Path) -> bool {
    match form(places, client) {
        HookForm::Groups(..) => {
            Settings::load(path).is_ok_and(|it| !it.entries(&places.program).is_empty())
        }
        HookForm::Module(_) => command_in_module(places, path).is_some(),
    }
}

/// What is kept out of git: the plugin's folder, and the file with the hook.
fn tops(installation: &Installation) -> impl Iterator<Item = &PathBuf> {
    installation.plugin.iter().map(|(folder, _)| folder).chain([&installation.file])
}

fn work_tree(places: &Places, scope: Scope) -> Result<Option<WorkTree>, SetupError> {
    match scope {
        Scope::Project => WorkTree::around(&places.root),
        Scope::User => Ok(None),
    }
}
