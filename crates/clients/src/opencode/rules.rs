//! The permissions of the agent that makes a call. The plugin has asked OpenCode for them.

use std::path::{Path, PathBuf};

use dryrun_engine::{Call, Intent};
use dryrun_shell::wildcard;
use serde::Deserialize;

#[derive(Deserialize)]
struct Rule {
    permission: String,
    pattern: String,
    action: String,
}

/// Names the rule that denies `call` or one of its `commands`. Of those that fit, the last counts.
pub(super) fn denying(call: &Call, commands: &[Vec<String>]) -> Option<String> {
    let rules = Vec::<Rule>::deserialize(&call.details["rules"]).unwrap_or_default();
    let top = Path::new(call.details["worktree"].as_str().unwrap_or("/"));
    let asked: Vec<(&str, String)> = match call.intent() {
        Intent::Shell { .. } => {
            commands.iter().flat_map(|it| asked_to_run(it, call, top)).collect()
        }
        Intent::File(tool) => tool.paths(call).iter().flat_map(|it| asked_for(it, top)).collect(),
        _ => vec![(&call.tool, "*".into())],
    };
    asked.iter().find_map(|(permission, subject)| {
        let rule = rules
            .iter()
            .rfind(|it| fits(&it.permission, permission) && fits(&it.pattern, subject))?;
        (rule.action == "deny").then(|| format!("`{}: {}`", rule.permission, rule.pattern))
    })
}

/// The permissions that a command needs. OpenCode looks at the operands of only a few programs.
fn asked_to_run(words: &[String], call: &Call, top: &Path) -> Vec<(&'static str, String)> {
    let has_paths = ["rm", "cp", "mv", "mkdir", "touch", "chmod", "chown"].contains(&&*words[0]);
    let operands = words[1..].iter().filter(|word| has_paths && !word.starts_with('-'));
    let paths = operands.flat_map(|word| call.absolute("", word));
    let outside = paths.flat_map(|path| asked_for(&path, top).into_iter().skip(1));
    [("bash", words.join(" "))].into_iter().chain(outside).collect()
}

/// The permissions that a write to `path` needs, each with what it is asked for.
fn asked_for(path: &Path, top: &Path) -> Vec<(&'static str, String)> {
    let common = top.ancestors().position(|it| path.starts_with(it)).unwrap_or_default();
    let rest = top.ancestors().nth(common).and_then(|it| path.strip_prefix(it).ok());
    let relative = PathBuf::from_iter(std::iter::repeat_n("..", common)).join(rest.unwrap_or(path));
    let outside = (common > 0).then(|| ("external_directory", path.with_file_name("*")));
    let asked = [("edit", relative)].into_iter().chain(outside);
    asked.map(|(permission, path)| (permission, path.to_string_lossy().into())).collect()
}

/// A pattern that ends in ` *` also fits its words alone.
fn fits(pattern: &str, text: &str) -> bool {
    wildcard::matches(pattern, text)
        || pattern.strip_suffix(" *").is_some_and(|it| wildcard::matches(it, text))
}
