//! The settings and variables with which Claude Code skips a hook.

use std::path::Path;

use serde_json::Value;

use crate::claude::settings::MANAGED;
use crate::host::settings::{Settings, in_force};
use crate::host::{Finding, Places};

pub(super) fn switches(places: &Places, layers: &[Settings]) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some((Value::Bool(true), path)) = in_force(layers, "/disableAllHooks") {
        findings.push(Finding::leak("`disableAllHooks` is true", path));
    }
    if let Some(managed) = layers.iter().find(|it| it.path == Path::new(MANAGED))
        && managed.value()["allowManagedHooksOnly"] == true
        && managed.entries(&places.program).is_empty()
    {
        findings.push(Finding::leak("`allowManagedHooksOnly` is true", &managed.path));
    }

    let variable = |name: &str| {
        let (value, path) = in_force(layers, &format!("/env/{name}"))?;
        Some((value.as_str().map_or_else(|| value.to_string(), Into::into), path))
    };
    findings.extend(variable("AGENT_DRY_RUN").and_then(|(it, path)| Finding::of_switch(&it, path)));
    let inherited = places.environment.variables.text("CLAUDE_CODE_SIMPLE");
    let inherited = inherited.map(|value| (value.into(), "the environment".as_ref()));
    if let Some((value, path)) = variable("CLAUDE_CODE_SIMPLE").or(inherited)
        && ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str())
    {
        findings.push(Finding::leak("CLAUDE_CODE_SIMPLE switches hooks off", path));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_administrator_can_allow_managed_hooks_only() {
        let folder = tempfile::tempdir().unwrap();
        let places = Places::new(folder.path(), "/bin/dryrun", Default::default());
        let path = folder.path().join("settings.json");
        std::fs::write(&path, r#"{"allowManagedHooksOnly": true}"#).unwrap();
        let mut layers = [Settings::load(&path).unwrap()];
        let is_reported = |layers: &[Settings]| {
            switches(&places, layers).iter().any(|it| it.text.contains("allowManagedHooksOnly"))
        };
        assert!(!is_reported(&layers));
        layers[0].path = MANAGED.into();
        assert!(is_reported(&layers));
        layers[0].add(&crate::claude::CLAUDE.groups("dryrun hook", false), "/bin/dryrun").unwrap();
        assert!(!is_reported(&layers));
    }
}
