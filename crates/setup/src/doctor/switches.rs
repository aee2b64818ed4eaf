//! The settings and variables with which a client skips a hook.

use std::path::Path;

use agent_dryrun::{Client, Environment, Mode};
use serde_json::Value;

use super::{Finding, Level};
use crate::settings::Settings;
use crate::{Places, Scope};

pub fn claude(places: &Places, layers: &[Settings]) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some((Value::Bool(true), path)) = in_force(layers, "/disableAllHooks") {
        findings.push(leak("`disableAllHooks` is true", path));
    }
    let managed =
        layers.iter().find(|it| Some(&it.path) == places.managed(Client::Claude).as_ref());
    if let Some(managed) = managed
        && managed.value()["allowManagedHooksOnly"] == true
        && managed.entries(&places.program).is_empty()
    {
        findings.push(leak("`allowManagedHooksOnly` is true", &managed.path));
    }

    let variable = |name: &str| {
        let (value, path) = in_force(layers, &format!("/env/{name}"))?;
        Some((value.as_str().map_or_else(|| value.to_string(), Into::into), path))
    };
    if let Some((value, path)) = variable("AGENT_DRY_RUN") {
        findings.extend(means_off(&value).then(|| leak("`env` turns AGENT_DRY_RUN off", path)));
    }
    let simple = variable("CLAUDE_CODE_SIMPLE")
        .or_else(|| Some((std::env::var("CLAUDE_CODE_SIMPLE").ok()?, "the environment".as_ref())));
    if let Some((value, path)) = simple
        && ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str())
    {
        findings.push(leak("CLAUDE_CODE_SIMPLE switches hooks off", path));
    }
    findings
}

pub fn gemini(places: &Places, layers: &[Settings], commands: &[&str]) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some((Value::Bool(false), path)) = in_force(layers, "/hooksConfig/enabled") {
        findings.push(leak("`hooksConfig.enabled` is false", path));
    }
    // These lists add up, and know a hook without a name by its command.
    for layer in layers {
        let value = layer.value();
        let mut disabled = value["hooksConfig"]["disabled"].as_array().into_iter().flatten();
        if disabled.any(|name| commands.iter().any(|command| name == command)) {
            findings.push(leak("`hooksConfig.disabled` lists the hook", &layer.path));
        }
    }
    findings.extend(gemini_trust(places, layers));
    let project = places.folder(Client::Gemini, Scope::Project).unwrap_or_default();
    let mut with_hook = layers.iter().filter(|it| !it.entries(&places.program).is_empty());
    if places.start != places.root && with_hook.all(|it| it.path.starts_with(&project)) {
        findings.push(Level::Leak.because(
            "Gemini finds the project's hook only if it is started at the project's root; `dryrun install gemini --user` holds everywhere",
        ));
    }
    let user = places.folder(Client::Gemini, Scope::User).unwrap_or_default();
    let folders = places.start.ancestors().chain(user.parent());
    let mut files = folders.flat_map(|it| [it.join(".gemini/.env"), it.join(".env")]);
    findings.extend(files.find(|it| it.is_file()).and_then(|file| variables_file(&file)));
    findings
}

/// Codex and Gemini load such a file into the environment of their hooks.
pub fn variables_file(path: &Path) -> Option<Finding> {
    let text = std::fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&text);
    let mut variables =
        dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes()).flatten();
    variables
        .any(|(name, value)| name == "AGENT_DRY_RUN" && means_off(&value))
        .then(|| leak("AGENT_DRY_RUN is off", path))
}

fn means_off(value: &str) -> bool {
    let given = |name: &str| (name == "AGENT_DRY_RUN").then(|| value.into());
    Environment::from_variables(given).mode == Some(Mode::Execute)
}

/// Gemini asks about a folder that it has no rule for. The longest rule that fits decides.
fn gemini_trust(places: &Places, layers: &[Settings]) -> Option<Finding> {
    if let Some((Value::Bool(false), _)) = in_force(layers, "/security/folderTrust/enabled") {
        return None;
    }
    let path = places.folder(Client::Gemini, Scope::User).ok()?.join("trustedFolders.json");
    let rules = Settings::load(&path).map(|it| it.value()).unwrap_or_default();
    let fits = |(folder, rule): &(&String, &Value)| {
        let up = usize::from(*rule == "TRUST_PARENT");
        Path::new(folder).ancestors().nth(up).is_some_and(|it| places.root.starts_with(it))
    };
    match rules.as_object().into_iter().flatten().filter(fits).max_by_key(|it| it.0.len()) {
        Some((_, rule)) if rule == "DO_NOT_TRUST" => Some(leak("the folder is not trusted", &path)),
        Some(_) => None,
        None if std::env::var("GEMINI_CLI_TRUST_WORKSPACE").is_ok_and(|it| it == "true") => None,
        None => Some(Level::Leak.because(
            "hooks stay off, also with `--skip-trust`, until you trust this folder in Gemini",
        )),
    }
}

/// A setting's value, and the file that decides it.
fn in_force<'a>(layers: &'a [Settings], pointer: &str) -> Option<(Value, &'a Path)> {
    layers.iter().rev().find_map(|it| Some((it.value().pointer(pointer)?.clone(), &*it.path)))
}

fn leak(what: &str, place: &Path) -> Finding {
    Level::Leak.because(format!("{what}, in {}", place.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_administrator_can_allow_managed_hooks_only() {
        let folder = tempfile::tempdir().unwrap();
        let places = Places::new(folder.path(), "/bin/dryrun", |_| None);
        let path = folder.path().join("settings.json");
        std::fs::write(&path, r#"{"allowManagedHooksOnly": true}"#).unwrap();
        let mut layers = [Settings::load(&path).unwrap()];
        let is_reported = |layers: &[Settings]| {
            claude(&places, layers).iter().any(|it| it.text.contains("allowManagedHooksOnly"))
        };
        assert!(!is_reported(&layers));
        layers[0].path = places.managed(Client::Claude).unwrap();
        assert!(is_reported(&layers));
        layers[0].add(Client::Claude, "/bin/dryrun").unwrap();
        assert!(!is_reported(&layers));
    }
}
