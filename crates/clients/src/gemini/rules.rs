//! The user's policy files, which Gemini goes by after its hooks.

use std::fs;
use std::path::PathBuf;

use dryrun_engine::{Call, Session};
use dryrun_shell::wildcard;
use regex::bytes::RegexBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Gemini;
use crate::{Protocol, arguments};

const ADMINISTRATORS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/policies"
} else {
    "/etc/gemini-cli/policies"
};

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    rule: Vec<Rule>,
}

/// A name or a prefix may be one string or a list of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    tool_name: Value,
    mcp_name: Option<String>,
    command_prefix: Value,
    command_regex: Option<String>,
    args_pattern: Option<String>,
    modes: Vec<String>,
    decision: String,
    priority: i64,
}

/// Names the file whose rule denies `call`, or one of its `commands`, and is not outranked.
pub(super) fn denying(call: &Call, commands: &[Vec<String>], session: &Session) -> Option<String> {
    let rules = load(session);
    let parts = commands.iter().map(|words| json!({ "command": words.join(" ") }));
    parts.chain([Value::clone(&call.input)]).find_map(|mut input| {
        input.sort_all_objects();
        let fitting = rules.iter().filter(|(_, _, rule)| rule.fits(call, &input));
        let (_, file, rule) =
            fitting.max_by_key(|(tier, _, rule)| (tier, rule.priority, rule.denies()))?;
        rule.denies().then(|| format!("in {}", file.display()))
    })
}

/// Each rule with its tier, of which a higher outranks a lower, and its file.
fn load(session: &Session) -> Vec<(usize, PathBuf, Rule)> {
    let (words, user) =
        (session.arguments.words(), Gemini.user_folder(&session.environment.variables));
    let given =
        arguments::values_of(&words, &["--policy"]).into_iter().flat_map(|it| it.split(','));
    let tiers = [(0, session.root.join(".gemini/policies")), (2, ADMINISTRATORS.into())]
        .into_iter()
        .chain(user.map(|user| (1, user.join("policies"))))
        .chain(given.map(|path| (1, session.root.join(path))));
    let mut rules = Vec::new();
    for (tier, place) in tiers {
        let inside = fs::read_dir(&place).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in inside.chain([place]).filter(|it| it.extension().is_some_and(|it| it == "toml"))
        {
            // Gemini, too, passes over a file that it cannot read.
            let file =
                fs::read_to_string(&path).ok().and_then(|it| toml::from_str::<File>(&it).ok());
            rules
                .extend(file.into_iter().flat_map(|it| it.rule).map(|it| (tier, path.clone(), it)));
        }
    }
    rules
}

impl Rule {
    fn denies(&self) -> bool {
        self.decision == "deny"
    }

    fn fits(&self, call: &Call, input: &Value) -> bool {
        let (command, mcp) = (input["command"].as_str().unwrap_or_default(), call.mcp_tool());
        let is_tool = |name: &str| {
            wildcard::matches(name, &call.tool)
                || self.mcp_name.is_some() && mcp.as_ref().is_some_and(|it| it.tool == name)
        };
        let is_server = |name| mcp.as_ref().is_some_and(|it| wildcard::matches(name, &it.server));
        let is_prefix =
            |prefix: &str| format!("{command} ").starts_with(&format!("{} ", prefix.trim_end()));
        // What cannot be worked out here is taken the way that keeps a call out of the plan.
        let is_match = |pattern: &str| {
            let regex = RegexBuilder::new(pattern).unicode(false).build();
            regex.map_or(self.denies(), |it| it.is_match(input.to_string().as_bytes()))
        };
        // A hook is not told the mode.
        (self.modes.is_empty() || self.denies() && self.modes != ["plan"])
            && is_any(&self.tool_name, is_tool)
            && self.mcp_name.as_deref().is_none_or(is_server)
            && is_any(&self.command_prefix, is_prefix)
            && self.command_regex.iter().all(|it| is_match(&format!("\"command\":\"{it}")))
            && self.args_pattern.as_deref().is_none_or(is_match)
    }
}

/// Whether one of `texts` fits, or there is no such field.
fn is_any(texts: &Value, fits: impl Fn(&str) -> bool) -> bool {
    match texts {
        Value::Array(texts) => texts.iter().filter_map(Value::as_str).any(fits),
        text => text.as_str().is_none_or(fits),
    }
}
