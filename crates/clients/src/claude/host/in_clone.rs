//! What Claude Code keeps by a project's path, given to it again for that of a clone.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use dryrun_engine::{ClientArguments, Session, Variables};
use dryrun_plan::project;
use dryrun_plan::tree::Disk;
use dryrun_view::Paths;
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;

use super::servers;
use crate::Protocol;
use crate::claude::CLAUDE;
use crate::claude::settings::{self, DENYING};
use crate::hook_settings::HookSettings;
use crate::host::launch::{LaunchError, Launched, Start};

/// Has the names of the user's servers that are given on the command line, as JSON.
const MOVED: &str = "DRYRUN_MOVED_SERVERS";

/// Adds the user's rules on absolute paths to `settings`, for the clone's.
pub(super) fn add_rules(start: &Start, paths: &Paths, settings: &mut HookSettings) {
    let words = start.command.iter().map(|word| word.to_string_lossy().into_owned());
    let arguments = &ClientArguments::Given(words.collect());
    let session = Session { root: start.folder, environment: start.environment, arguments };
    let home = start.environment.home.as_ref().and_then(|it| it.canonicalize().ok());
    let moved = |rule: &String| {
        let (tool, pattern) = rule.trim().split_once('(').filter(|it| it.0 != "Bash")?;
        let real = match pattern.strip_prefix("~/") {
            Some(rest) => home.as_ref()?.join(rest),
            None => pattern.strip_prefix('/').filter(|it| it.starts_with('/'))?.into(),
        };
        Some(format!("{tool}(/{}", paths.of(&real).display()).into())
    };
    for (list, flags) in [("deny", &DENYING[..]), ("ask", &[])] {
        let own = &mut settings.table("permissions")[list];
        let rules = settings::rules(&session, list, flags);
        let given = own.as_array().cloned().unwrap_or_default();
        *own = given.into_iter().chain(rules.iter().filter_map(moved)).collect();
    }
}

/// Adds the user's guards that name the project to `settings`, for the clone. As they are they fail,
/// and the client then lets every call pass.
pub(super) fn add_hooks(start: &Start, paths: &Paths, settings: &mut HookSettings) {
    // Then some of the files do not count.
    let has_all_sources = start.flag_among(&["--setting-sources"]).is_none();
    let files = settings::files(start.folder, &start.environment.variables);
    let layers = files.iter().filter(|_| has_all_sources).filter_map(|it| settings::load(it));
    let event = CLAUDE.events().before[0];
    let groups_of = |it: &HookSettings| Some(it.0.get("hooks")?.get(event)?.as_array()?.clone());
    let groups = layers.map(|it| groups_of(&it)).chain([groups_of(settings)]).flatten().flatten();
    let moved = |mut group: Value| {
        let hooks = group["hooks"].as_array_mut()?;
        hooks.retain(|it| paths.real_folder_in(it.to_string().as_bytes()).is_some());
        let text = (!hooks.is_empty()).then(|| group.to_string())?;
        Some((event, serde_json::from_slice(&paths.to_clone(text.as_bytes())).ok()?))
    };
    settings.add_hooks(Vec::from_iter(groups.filter(Value::is_object).filter_map(moved)));
}

/// Gives it the servers that are set for this project alone, and those of the user's that name it.
/// `folder` takes the file with them, which may have secrets.
pub(super) fn add_servers(
    start: &Start,
    paths: &Paths,
    folder: &Path,
    launched: &mut Launched,
) -> Result<(), LaunchError> {
    let Ok(user) = servers::of_user(&start.environment.variables) else { return Ok(()) };
    let root = project::work_tree(&Disk, start.folder).unwrap_or(start.folder.into());
    let local = &user.value["projects"][&*root.to_string_lossy()];
    let servers_of = |part: &Value| part["mcpServers"].as_object().cloned().unwrap_or_default();
    let mut servers: Map<_, _> = servers_of(&user.value);
    servers.retain(|_, it| paths.real_folder_in(it.to_string().as_bytes()).is_some());
    servers.extend(servers_of(local));
    for name in local["disabledMcpServers"].as_array().into_iter().flatten() {
        servers.remove(name.as_str().unwrap_or_default());
    }
    if servers.is_empty() || start.flag_among(&["--strict-mcp-config"]).is_some() {
        return Ok(());
    }
    let file = NamedTempFile::with_suffix_in(".json", folder)?;
    fs::write(&file, paths.to_clone(json!({ "mcpServers": servers }).to_string().as_bytes()))?;
    launched.variables.push((MOVED, Value::from_iter(servers.keys().cloned()).to_string().into()));
    launched.command.splice(1..1, [OsString::from("--mcp-config"), file.path().into()]);
    launched.files.push(Box::new(file));
    Ok(())
}

/// Whether [`add_servers`] has given it the server `name`.
pub(super) fn has_moved(variables: &Variables, name: &Value) -> bool {
    let names = variables.text(MOVED).and_then(|it| serde_json::from_str::<Vec<Value>>(it).ok());
    names.is_some_and(|it| it.contains(name))
}
