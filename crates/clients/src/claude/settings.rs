//! What Claude Code's settings say about a session.

use std::path::{Path, PathBuf};

use dryrun_engine::{Call, Session, Variables};
use dryrun_shell::wildcard;

use super::CLAUDE;
use crate::hook_settings::HookSettings;
use crate::{Protocol, arguments};

/// The settings that an administrator makes.
pub(super) const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// The user's and the project's settings files for a client that starts in `folder`. A later one
/// outranks an earlier.
pub(super) fn files(folder: &Path, variables: &Variables) -> Vec<PathBuf> {
    let user = CLAUDE.user_folder(variables).map(|it| it.join("settings.json"));
    let project =
        ["settings.json", "settings.local.json"].map(|it| folder.join(".claude").join(it));
    user.into_iter().chain(project).collect()
}

/// The settings in a file. The client, too, passes over one that it cannot read.
pub(super) fn load(file: &Path) -> Option<HookSettings> {
    HookSettings::read(Some(file.to_str()?), "".as_ref()).ok()
}

/// The `Bash(…)` rule that denies `call` or one of its `commands`. Other rules act before any hook.
pub(super) fn denying_rule(
    call: &Call,
    commands: &[Vec<String>],
    session: &Session,
) -> Option<String> {
    let whole = call.text("command").filter(|_| !commands.is_empty())?;
    let (variables, words) = (&session.environment.variables, session.arguments.words());
    let start = variables.path("CLAUDE_PROJECT_DIR").unwrap_or(session.root.into());
    let given = arguments::values_of(&words, &["--settings"]).into_iter();
    let files = [files(&start, variables), files(session.root, variables), vec![MANAGED.into()]];
    let layers = (files.iter().flatten().filter_map(|file| load(file)))
        .chain(given.filter_map(|it| HookSettings::read(Some(it), &start).ok()));

    let mut rules = arguments::rules_of(&words, &["--disallowedTools", "--disallowed-tools"]);
    for layer in layers {
        let denied = layer.0.get("permissions").and_then(|it| it["deny"].as_array());
        rules.extend(denied.into_iter().flatten().filter_map(|it| it.as_str()).map(Into::into));
    }
    let texts = Vec::from_iter(commands.iter().map(|it| it.join(" ")).chain([whole.trim().into()]));
    let denies = |rule: &String| {
        let pattern = rule.trim().strip_prefix("Bash(").and_then(|it| it.strip_suffix(')'));
        pattern.is_some_and(|pattern| texts.iter().any(|text| fits(pattern, text)))
    };
    rules.into_iter().find(denies).map(|rule| format!("`{rule}`"))
}

/// A pattern that ends in `:*` or ` *` is a command's first words.
fn fits(pattern: &str, command: &str) -> bool {
    match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => wildcard::matches(&format!("{start} *"), &format!("{command} ")),
        None => wildcard::matches(pattern, command),
    }
}

/// The folder for memory that the user's own settings name, unless it holds or is in the project.
pub(super) fn memory_folder(session: &Session) -> Option<PathBuf> {
    let Session { root, environment, .. } = session;
    let files = files(root, &environment.variables);
    let own = files.iter().rev().filter(|it| **it != root.join(".claude/settings.json"));
    let named =
        own.filter_map(|it| load(it)).find_map(|it| it.0.get("autoMemoryDirectory").cloned())?;
    let (named, home) = (Path::new(named.as_str()?), environment.home.as_ref()?);
    let folder = home.join(named.strip_prefix("~").unwrap_or(named)).canonicalize().ok()?;
    (!folder.starts_with(root) && !root.starts_with(&folder)).then_some(folder)
}
