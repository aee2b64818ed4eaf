//! What Claude Code's settings say about a session.

use std::path::{Path, PathBuf};

use dryrun_engine::{Call, Session, Variables};
use dryrun_shell::{Declared, survey, wildcard};

use super::CLAUDE;
use crate::hook_settings::HookSettings;
use crate::{Protocol, arguments};

/// The settings that an administrator makes.
pub(super) const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// The flags that give deny rules.
pub(super) const DENYING: [&str; 2] = ["--disallowedTools", "--disallowed-tools"];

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
    let texts = Vec::from_iter(commands.iter().map(|it| it.join(" ")).chain([whole.trim().into()]));
    let denies = |rule: &String| texts.iter().any(|text| covers_command(rule, text));
    let rules = rules(session, "deny", &DENYING);
    rules.into_iter().find(denies).map(|rule| format!("`{rule}`"))
}

/// Whether a rule lets `call` run unasked. Rules on paths are left to the client's own check.
pub(super) fn is_allowed(call: &Call, session: &Session) -> bool {
    let rules = rules(session, "allow", &["--allowedTools", "--allowed-tools"]);
    let names_tool = |rule: &String| {
        let is_server = rule.starts_with("mcp__") && call.tool.starts_with(&format!("{rule}__"));
        is_server || wildcard::matches(rule, &call.tool)
    };
    let text = call.text("command").filter(|_| call.tool == "Bash");
    let commands = text.map(|it| survey(it, &Declared::default()).commands).unwrap_or_default();
    let is_covered =
        |words: &Vec<String>| rules.iter().any(|it| covers_command(it, &words.join(" ")));
    rules.iter().any(names_tool) || (!commands.is_empty() && commands.iter().all(is_covered))
}

/// The permission rules that `flags` give, and that the settings have under `list`.
pub(super) fn rules(session: &Session, list: &str, flags: &[&str]) -> Vec<String> {
    let (variables, words) = (&session.environment.variables, session.arguments.words());
    let start = variables.path("CLAUDE_PROJECT_DIR").unwrap_or(session.root.into());
    // To deny too much is harmless, but settings that the client passes over must allow nothing.
    let sources =
        arguments::values_of(&words, &["--setting-sources"]).pop().filter(|_| list == "allow");
    let files = [&*start, session.root].into_iter().flat_map(|folder| {
        let files = files(folder, variables).into_iter().rev().zip(["local", "project", "user"]);
        files.filter(|(_, source)| sources.is_none_or(|it| it.contains(source))).map(|it| it.0)
    });
    let given = arguments::values_of(&words, &["--settings"]).into_iter();
    let layers = (files.chain([MANAGED.into()]).filter_map(|file| load(&file)))
        .chain(given.filter_map(|it| HookSettings::read(Some(it), &start).ok()));

    let mut rules = arguments::rules_of(&words, flags);
    for layer in layers {
        let listed = layer.0.get("permissions").and_then(|it| it[list].as_array());
        rules.extend(listed.into_iter().flatten().filter_map(|it| it.as_str()).map(Into::into));
    }
    rules
}

fn covers_command(rule: &str, command: &str) -> bool {
    let pattern = rule.trim().strip_prefix("Bash(").and_then(|it| it.strip_suffix(')'));
    pattern.is_some_and(|pattern| fits(pattern, command))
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
