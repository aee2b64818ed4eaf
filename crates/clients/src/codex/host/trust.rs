//! Whether Codex would run the installed hook.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::app_server::list_hooks;
use crate::host::{Finding, Level, Places, is_ours};

pub(super) fn check(places: &Places) -> Finding {
    let mut codex = Command::new("codex");
    codex.stderr(Stdio::null());
    let hooks = match list_hooks(codex, &places.root) {
        Ok(hooks) => hooks,
        Err(why) => {
            return Level::Warning.because(format!(
                "cannot ask `codex` whether the hook is trusted, as it must be to run: {why}"
            ));
        }
    };
    let ours: Vec<_> = hooks
        .iter()
        .filter(|it| it["eventName"] == "preToolUse")
        .filter(|it| it["command"].as_str().is_some_and(|it| is_ours(it, &places.program)))
        .collect();
    let is_trusted =
        |hook: &&Value| matches!(hook["trustStatus"].as_str(), Some("trusted" | "managed"));
    match ours.iter().copied().filter(is_trusted).map(|hook| hook["enabled"] == true).max() {
        Some(true) => Level::Good.because("Codex trusts the hook"),
        Some(false) => Level::Leak.because("the hook is disabled; enable it with /hooks in Codex"),
        None if ours.is_empty() => Level::Leak.because(
            "Codex does not load the hook: the project is not trusted, or `features.hooks` is false",
        ),
        None => Level::Leak.because("the hook is not trusted; trust it with /hooks in Codex"),
    }
}
