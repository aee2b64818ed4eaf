//! What Copilot CLI would refuse once its hooks have let a call pass.

use std::fs;
use std::path::Path;

use dryrun_engine::{Call, Intent, Session, notice};
use dryrun_shell::wildcard;
use serde_json::Value;

use super::Copilot;
use crate::{Protocol, arguments};

/// Names the rule that denies `call` or one of its `commands`.
pub(super) fn denying(call: &Call, commands: &[Vec<String>], session: &Session) -> Option<String> {
    let user = Copilot.user_folder(&session.environment.variables).unwrap_or_default();
    if is_planning(&user, &call.conversation) {
        return Some(notice::PLAN_MODE.into());
    }
    let words = session.arguments.words();
    let mut urls = arguments::rules_of(&words, &["--deny-url"]);
    let settings = settings_in(&user.join("settings.json")).unwrap_or_default();
    let denied = settings["deniedUrls"].as_array().into_iter().flatten();
    urls.extend(denied.filter_map(Value::as_str).map(Into::into));

    let mut rules = arguments::rules_of(&words, &["--deny-tool"]);
    rules.extend(urls.iter().map(|url| format!("url({url})")));
    rules.into_iter().find(|rule| denies(rule, call, commands)).map(|rule| format!("`{rule}`"))
}

#[cfg(feature = "host")]
fn settings_in(file: &Path) -> Option<Value> {
    Some(crate::host::servers::Document::json(Some(file.into())).ok()?.value)
}

/// The parser for JSON with comments comes only with `host`.
#[cfg(not(feature = "host"))]
fn settings_in(file: &Path) -> Option<Value> {
    Some(crate::hook_settings::HookSettings::read(file.to_str(), "".as_ref()).ok()?.0.into())
}

/// A rule is `shell(git push)`, `write(.env)`, `url(*.example.com)` or `SERVER(TOOL)`.
fn denies(rule: &str, call: &Call, commands: &[Vec<String>]) -> bool {
    let parts = rule.strip_suffix(')').and_then(|it| it.split_once('('));
    let (kind, pattern) = parts.unwrap_or((rule, ""));
    match (kind, call.intent()) {
        ("shell", Intent::Shell { .. }) => {
            let start = format!("{} *", pattern.trim_end_matches(":*"));
            let fits = |words: &Vec<String>| wildcard::matches(&start, &(words.join(" ") + " "));
            pattern.is_empty() || commands.iter().any(fits)
        }
        ("url", Intent::Shell { .. }) => commands.iter().flatten().any(|it| is_under(it, pattern)),
        ("write", Intent::File(tool)) => tool.paths(call).iter().any(|it| it.ends_with(pattern)),
        (_, Intent::Mcp(it)) => it.server == kind && [it.tool.as_str(), ""].contains(&pattern),
        _ => false,
    }
}

/// Whether `word` is a URL at or below `pattern`, which is for HTTPS unless it says otherwise.
fn is_under(word: &str, pattern: &str) -> bool {
    let (scheme, place) = pattern.split_once("://").unwrap_or(("https", pattern));
    let pattern = format!("{scheme}://{}/*", place.trim_end_matches(['/', '*'])).to_lowercase();
    let url = format!("{}/", word.split(['?', '#']).next().unwrap_or_default()).to_lowercase();
    (place.is_empty() && word.contains("://")) || wildcard::matches(&pattern, &url)
}

/// A hook is not told the mode, but the session's log has each change of it a moment later.
fn is_planning(user: &Path, conversation: &str) -> bool {
    let log = user.join("session-state").join(conversation).join("events.jsonl");
    let log = fs::read_to_string(log).unwrap_or_default();
    let last = log.lines().rfind(|line| line.starts_with(r#"{"type":"session.mode_changed""#));
    let last = last.and_then(|line| serde_json::from_str::<Value>(line).ok());
    last.is_some_and(|event| event["data"]["newMode"] == "plan")
}
