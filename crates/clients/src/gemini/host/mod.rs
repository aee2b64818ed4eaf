//! Gemini CLI as a program on this machine.

mod checks;
mod launch;
mod servers;

use std::path::PathBuf;

use dryrun_engine::{Call, Session};
use serde_json::{Value, json};

use super::Gemini;
use crate::Protocol;
use crate::host::launch::{LaunchError, Launched, Shell, Shells, Start};
use crate::host::servers::{Connection, Located, Setting, Unreadable, locate_by_name};
use crate::host::settings::{Settings, Syntax};
use crate::host::{Finding, HookForm, Host, Installation, Places, Scope, SetupError, TurnReport};
use crate::wire::Answer;

const SYSTEM_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/settings.json"
} else {
    "/etc/gemini-cli/settings.json"
};

impl Gemini {
    /// It takes notes only after a call. It cannot be told to hold after a timeout, so it gets an hour.
    fn groups(&self, command: &str) -> Vec<(&'static str, Value)> {
        HookForm::groups(self.events(), command, true, ("timeout", 3_600_000.into()))
    }
}

impl Host for Gemini {
    fn oldest_version(&self) -> (&'static str, Option<&'static str>) {
        ("0.72.0", None)
    }

    fn hook_form(&self, command: &str, _: bool) -> HookForm {
        HookForm::Groups(self.groups(command), Syntax { comments: true, bom: false })
    }

    fn installation(&self, places: &Places, scope: Scope) -> Result<Installation, SetupError> {
        let file = places.folder(self, scope, ".gemini")?.join("settings.json");
        Ok(Installation { file, plugin: None, step_left: None })
    }

    fn hook_files(&self, places: &Places) -> Vec<PathBuf> {
        let system = places.environment.variables.path("GEMINI_CLI_SYSTEM_SETTINGS_PATH");
        [places.installed_files(self), vec![system.unwrap_or(SYSTEM_SETTINGS.into())]].concat()
    }

    fn checks(&self, places: &Places, layers: &[Settings]) -> Vec<Finding> {
        checks::switches(places, layers)
    }

    fn test_write(&self, path: &str) -> (&'static str, Value) {
        ("write_file", json!({ "file_path": path, "content": "test\n" }))
    }

    fn denial_in<'a>(&self, answer: &'a Value) -> Option<&'a str> {
        answer["reason"].as_str().filter(|_| answer["decision"] == "deny")
    }

    fn launch(&self, start: &Start) -> Result<Launched, LaunchError> {
        Ok(launch::launch(start, false)?)
    }

    /// A login would need the network before the first hook, and a key does not.
    fn trial(&self, start: &Start, model_url: &str) -> Result<Option<Launched>, LaunchError> {
        let mut trial = launch::launch(start, true)?;
        let flags = ["-p", "Hello"].into_iter().chain(start.flag_among(&["--skip-trust"]));
        trial.command.splice(1.., flags.map(Into::into));
        trial.variables.extend([
            ("GEMINI_CLI_AUTH_OVERRIDE", "gemini-api-key".into()),
            ("GEMINI_API_KEY", "none".into()),
            ("GOOGLE_GEMINI_BASE_URL", model_url.into()),
        ]);
        Ok(Some(trial))
    }

    fn resuming_words(&self) -> &'static [&'static str] {
        &["-r", "--resume"]
    }

    fn hooks_off_hint(&self) -> &'static str {
        "trust this folder in Gemini CLI, and look for `hooksConfig` in the project's and the system's settings"
    }

    fn post_form(&self) -> Option<fn(Answer) -> Value> {
        None
    }

    fn shells(&self) -> Shells {
        Shells::default()
    }

    fn is_shell_for(&self, shell: &Shell, _: Option<&str>, command: &str) -> bool {
        let after_trap = shell.script.split_once("' EXIT\n").map(|(_, rest)| rest);
        after_trap == Some(&format!("{}\n)\n__code=$?\nexit $__code", command.trim()))
    }

    fn in_script(&self, command: &str) -> String {
        command.trim().into()
    }

    /// With `--output-format json` or `stream-json`.
    fn turn_report(&self, output: &[Value]) -> Option<TurnReport> {
        let result = output.iter().rfind(|it| it["stats"].is_object())?;
        let models = || result["stats"]["models"].as_object().into_iter().flatten();
        let total = |streamed, keys: &[&str]| {
            let by_model = models().flat_map(|(_, it)| keys.iter().map(|key| &it["tokens"][key]));
            TurnReport::sum(by_model.chain([&result["stats"][streamed]]))
        };
        let after_tools = output.rsplit(|it| it["type"] == "tool_result").next()?;
        let pieces = after_tools.iter().filter(|it| it["role"] == "assistant");
        let streamed = || pieces.filter_map(|it| it["content"].as_str()).collect();
        let words = result["error"]["message"].as_str().or(result["response"].as_str());
        Some(TurnReport {
            words: words.map_or_else(streamed, Into::into),
            model: models().next_back().map(|(name, _)| name.clone()),
            input_tokens: total("input_tokens", &["prompt"]),
            output_tokens: total("output_tokens", &["candidates", "thoughts"]),
            cost_usd: None,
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
