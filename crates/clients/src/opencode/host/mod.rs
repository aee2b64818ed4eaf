//! OpenCode as a program on this machine.

mod launch;
mod servers;

use std::path::PathBuf;

use dryrun_engine::{Call, Session};
use serde_json::{Value, json};

use super::OpenCode;
use crate::host::launch::{LaunchError, Launched, Shell, Shells, Start};
use crate::host::servers::{Connection, Located, Setting, Unreadable, locate_by_name};
use crate::host::settings::Settings;
use crate::host::{
    Finding, HookForm, Host, Installation, Level, Places, Scope, SetupError, TurnReport,
};
use crate::wire::Answer;

/// The text of the plugin whose hook is `command`. In a view, it has commands run in `shell`.
fn plugin(command: &str, shell: Option<&str>) -> String {
    include_str!("plugin.js")
        .replacen("SHELL = null", &format!("SHELL = {}", json!(shell)), 1)
        .replacen(r#""dryrun hook --agent opencode""#, &json!(command).to_string(), 1)
}

impl Host for OpenCode {
    fn oldest_version(&self) -> (&'static str, Option<&'static str>) {
        ("1.19.5", None)
    }

    fn hook_form(&self, command: &str, _: bool) -> HookForm {
        HookForm::Module(plugin(command, None))
    }

    fn installation(&self, places: &Places, scope: Scope) -> Result<Installation, SetupError> {
        let file = places.folder(self, scope, ".opencode")?.join("plugins/dryrun.js");
        Ok(Installation { file, plugin: None, step_left: None })
    }

    fn hook_files(&self, places: &Places) -> Vec<PathBuf> {
        places.installed_files(self)
    }

    fn checks(&self, places: &Places, _: &[Settings]) -> Vec<Finding> {
        let pure = places.environment.variables.text("OPENCODE_PURE").unwrap_or_default();
        let is_pure = ["1", "true"].contains(&pure.to_lowercase().as_str());
        Vec::from_iter(is_pure.then(|| Level::Leak.because("OPENCODE_PURE switches plugins off")))
    }

    fn test_write(&self, path: &str) -> (&'static str, Value) {
        ("write", json!({ "filePath": path, "content": "test\n" }))
    }

    fn denial_in<'a>(&self, answer: &'a Value) -> Option<&'a str> {
        answer["deny"].as_str()
    }

    fn launch(&self, start: &Start) -> Result<Launched, LaunchError> {
        launch::launch(start)
    }

    /// This loads its plugins, and asks no model.
    fn trial(&self, start: &Start, _: &str) -> Result<Option<Launched>, LaunchError> {
        let command = [start.command[0].clone(), "debug".into(), "skill".into()];
        launch::launch(&Start { command: &command, ..*start }).map(Some)
    }

    fn resuming_words(&self) -> &'static [&'static str] {
        &["-c", "--continue", "-s", "--session"]
    }

    fn hooks_off_hint(&self) -> &'static str {
        "look for OPENCODE_PURE and OPENCODE_DISABLE_PROJECT_CONFIG, and run `opencode debug config`"
    }

    fn post_form(&self) -> Option<fn(Answer) -> Value> {
        None
    }

    fn shells(&self) -> Shells {
        Shells::default()
    }

    fn is_shell_for(&self, shell: &Shell, _: Option<&str>, command: &str) -> bool {
        shell.script == command
    }

    fn in_script(&self, command: &str) -> String {
        command.into()
    }

    /// With `run --format json`.
    fn turn_report(&self, output: &[Value]) -> Option<TurnReport> {
        let parts = |kind| output.iter().filter(move |it| it["type"] == kind).map(|it| &it["part"]);
        let total = |pointers: &[&str]| {
            TurnReport::sum(
                parts("step_finish").flat_map(|it| pointers.iter().filter_map(|at| it.pointer(at))),
            )
        };
        let error = output.iter().rev().find_map(|it| it["error"]["data"]["message"].as_str());
        let words = error.or(parts("text").next_back().and_then(|it| it["text"].as_str()));
        let input_tokens = total(&["/tokens/input", "/tokens/cache/read", "/tokens/cache/write"]);
        (words.is_some() || input_tokens.is_some()).then(|| TurnReport {
            words: words.unwrap_or_default().into(),
            model: None,
            input_tokens,
            output_tokens: total(&["/tokens/output", "/tokens/reasoning"]),
            cost_usd: parts("step_finish")
                .filter_map(|it| it["cost"].as_f64())
                .reduce(|a, b| a + b),
        })
    }

    fn servers(&self, session: &Session) -> Result<Vec<Setting>, Unreadable> {
        servers::settings(session)
    }

    fn kept_in_names(&self) -> &'static str {
        "-"
    }

    fn locate(&self, call: &Call, session: &Session) -> Option<Located> {
        locate_by_name(self, call, session)
    }

    fn connect(
        &self,
        _: &str,
        _: Option<&Setting>,
        _: &Session,
    ) -> Option<Result<Box<dyn Connection>, String>> {
        None
    }
}
