//! The settings and variables with which Gemini CLI skips a hook.

use std::path::Path;

use serde_json::Value;

use crate::gemini::Gemini;
use crate::host::settings::{Settings, in_force};
use crate::host::{Finding, Level, Places, is_ours};

pub(super) fn switches(places: &Places, layers: &[Settings]) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some((Value::Bool(false), path)) = in_force(layers, "/hooksConfig/enabled") {
        findings.push(Finding::leak("`hooksConfig.enabled` is false", path));
    }
    // These lists add up, and know a hook without a name by its command.
    for layer in layers {
        let value = layer.value();
        let mut disabled = value["hooksConfig"]["disabled"].as_array().into_iter().flatten();
        if disabled.any(|name| name.as_str().is_some_and(|it| is_ours(it, &places.program))) {
            findings.push(Finding::leak("`hooksConfig.disabled` lists the hook", &layer.path));
        }
    }
    findings.extend(trust(places, layers));
    let project = places.root.join(".gemini");
    let mut with_hook = layers.iter().filter(|it| !it.entries(&places.program).is_empty());
    if places.start != places.root && with_hook.all(|it| it.path.starts_with(&project)) {
        findings.push(Level::Leak.because(
            "Gemini finds the project's hook only if it is started at the project's root; `dryrun install gemini --user` holds everywhere",
        ));
    }
    let user = places.user_folder(&Gemini).unwrap_or_default();
    let folders = places.start.ancestors().chain(user.parent());
    let mut files = folders.flat_map(|it| [it.join(".gemini/.env"), it.join(".env")]);
    findings
        .extend(files.find(|it| it.is_file()).and_then(|file| Finding::of_variables_file(&file)));
    findings
}

/// Gemini asks about a folder that it has no rule for. The longest rule that fits decides.
fn trust(places: &Places, layers: &[Settings]) -> Option<Finding> {
    if let Some((Value::Bool(false), _)) = in_force(layers, "/security/folderTrust/enabled") {
        return None;
    }
    let path = places.user_folder(&Gemini).ok()?.join("trustedFolders.json");
    let rules = Settings::load(&path).map(|it| it.value()).unwrap_or_default();
    let fits = |(folder, rule): &(&String, &Value)| {
        let up = usize::from(*rule == "TRUST_PARENT");
        Path::new(folder).ancestors().nth(up).is_some_and(|it| places.root.starts_with(it))
    };
    match rules.as_object().into_iter().flatten().filter(fits).max_by_key(|it| it.0.len()) {
        Some((_, rule)) if rule == "DO_NOT_TRUST" => {
            Some(Finding::leak("the folder is not trusted", &path))
        }
        Some(_) => None,
        None if places.environment.variables.text("GEMINI_CLI_TRUST_WORKSPACE") == Some("true") => {
            None
        }
        None => Some(Level::Leak.because(
            "hooks stay off, also with `--skip-trust`, until you trust this folder in Gemini",
        )),
    }
}
