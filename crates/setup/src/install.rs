//! Putting the hook in, and taking it out.

use std::path::PathBuf;

use agent_dryrun::{Client, claude};

use crate::git::WorkTree;
use crate::settings::Settings;
use crate::{Error, Places, Scope, file};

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

/// Merges a fail-closed hook into the client's settings. Claude Code gets the plugin too.
pub fn install(places: &Places, client: Client, scope: Scope) -> Result<Done, Error> {
    let path = places.settings(client, scope)?;
    let settings = Settings::load(&path)?;
    settings.add(client, &places.program)?;
    let mut files = plugin(places, client, scope);
    files.push((path.clone(), settings.text()));

    let mut is_changed = false;
    if let Some(git) = work_tree(places, scope)? {
        for (path, _) in files.iter().rev() {
            if git.tracks(path)? {
                return Err(Error::Tracked(path.clone()));
            }
        }
        for path in places.plugin(client, scope).iter().chain([&path]) {
            is_changed |= git.exclude(path)?;
        }
    }
    for (path, text) in &files {
        is_changed |= file::write(path, text.as_bytes())?;
    }
    let mend = |why| format!("{why}. Take that out: until then, writes are NOT held.");
    let first = settings.unreadable_by(client).map(mend);
    let steps_left = first.into_iter().chain(steps_left(places, client, scope)).collect();
    Ok(Done { path, is_changed, steps_left })
}

/// Takes out what [`install`] put in, and nothing else.
pub fn uninstall(places: &Places, client: Client, scope: Scope) -> Result<Done, Error> {
    let path = places.settings(client, scope)?;
    let settings = Settings::load(&path)?;
    let git = work_tree(places, scope)?;
    let top = match scope {
        Scope::Project => places.root.clone(),
        Scope::User => places.folder(client, scope)?,
    };

    let mut is_changed = settings.remove(&places.program);
    if is_changed {
        let is_tracked = git.as_ref().map(|git| git.tracks(&path)).transpose()? == Some(true);
        match settings.is_empty() && !path.is_symlink() && !is_tracked {
            true => file::remove(&path, &top)?,
            false => file::write(&path, settings.text().as_bytes())?,
        };
    }
    for (path, _) in plugin(places, client, scope) {
        is_changed |= file::remove(&path, &top)?;
    }
    if let Some(git) = git {
        for path in places.plugin(client, scope).iter().chain([&path]) {
            is_changed |= git.stop_excluding(path)?;
        }
    }
    Ok(Done { path, is_changed, steps_left: Vec::new() })
}

/// The settings files that give the client the hook here. Broken ones do not count.
pub fn installed_in(places: &Places, client: Client) -> Vec<PathBuf> {
    let has_hook = |it: Settings| !it.entries(&places.program).is_empty();
    places.layers(client).into_iter().filter(|it| Settings::load(it).is_ok_and(has_hook)).collect()
}

/// The plugin's files and their text, if the client has one.
pub(crate) fn plugin(places: &Places, client: Client, scope: Scope) -> Vec<(PathBuf, String)> {
    let Some(folder) = places.plugin(client, scope) else { return Vec::new() };
    let files = claude::plugin_files(&[&places.program, "hook"]);
    files.map(|(name, text)| (folder.join(name), text)).into()
}

fn work_tree(places: &Places, scope: Scope) -> Result<Option<WorkTree>, Error> {
    match scope {
        Scope::Project => WorkTree::around(&places.root),
        Scope::User => Ok(None),
    }
}

fn steps_left(places: &Places, client: Client, scope: Scope) -> Vec<String> {
    let mut steps = vec![match scope {
        Scope::Project => {
            format!("Start {client} anew in {}, and trust that folder.", places.root.display())
        }
        Scope::User => format!("Start {client} anew."),
    }];
    if client == Client::Codex {
        steps.push("Trust the hook with /hooks in Codex. Until then, writes are NOT held.".into());
    }
    steps
}
