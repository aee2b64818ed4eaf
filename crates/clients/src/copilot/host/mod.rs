//! Copilot CLI as a program on this machine.

mod launch;
mod servers;

use std::path::PathBuf;

use dryrun_engine::{Call, Session};
use serde_json::{Value, json};

use super::Copilot;
use crate::Protocol;
use crate::host::launch::{LaunchError, Launched, Shell, Shells, Start};
use crate::host::servers::{Connection, Located, Setting, Unreadable};
use crate::host::settings::{Settings, Syntax, in_force};
use crate::host::{
    Finding, HookForm, Host, Installation, Level, Places, Scope, SetupError, TurnReport,
};
use crate::wire::Answer;

impl Copilot {
    /// It runs the call if its hook is too slow, so that gets an hour.
    fn groups(&self, command: &str, also_after_calls: bool) -> Vec<(&'static str, Value)> {
        HookForm::groups(self.events(), command, also_after_calls, ("timeout", 3600.into()))
    }
}

impl Host for Copilot {
    fn oldest_version(&self) -> (&'static str, Option<&'static str>) {
        ("1.0.102", None)
    }

    fn hook_form(&self, command: &str, also_after_calls: bool) -> HookForm {
        HookForm::Groups(
            self.groups(command, also_after_calls),
            Syntax { comments: false, bom: false },
        )
    }

    fn installation(&self, places: &Places, scope: Scope) -> Result<Installation, SetupError> {
        let file = places.folder(self, scope, ".github")?.join("hooks/dryrun.json");
        Ok(Installation { file, plugin: None, step_left: None })
    }

    fn hook_files(&self, places: &Places) -> Vec<PathBuf> {
        places.installed_files(self)
    }

    fn checks(&self, places: &Places, layers: &[Settings]) -> Vec<Finding> {
        let (user, project) =
            (places.user_folder(self).unwrap_or_default(), places.root.join(".github"));
        let files = [user.join("settings.json"), project.join("copilot/settings.json")];
        let settings = Vec::from_iter(files.iter().flat_map(|it| Settings::load(it)));
        let mut findings = Vec::new();
        if let Some((Value::Bool(true), path)) = in_force(&settings, "/disableAllHooks") {
            findings.push(Finding::leak("`disableAllHooks` is true", path));
        }
        let mut with_hook = layers.iter().filter(|it| !it.entries(&places.program).is_empty());
        let trusted =
            Settings::load(&user.join("config.json")).map(|it| it.value()).unwrap_or_default();
        let mut trusted =
            trusted["trustedFolders"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if with_hook.all(|it| it.path.starts_with(&project))
            && !trusted.any(|it| places.root.starts_with(it))
        {
            findings.push(Level::Leak.because(
                "a project's hook stays off until you trust this folder in Copilot CLI for good; \
                 `dryrun install copilot --user` holds everywhere",
            ));
        }
        findings
    }

    fn test_write(&self, path: &str) -> (&'static str, Value) {
        ("Write", json!({ "path": path, "file_text": "test\n" }))
    }

    fn denial_in<'a>(&self, answer: &'a Value) -> Option<&'a str> {
        let fields = answer.get("hookSpecificOutput").unwrap_or(answer);
        fields["permissionDecisionReason"]
            .as_str()
            .filter(|_| fields["permissionDecision"] == "deny")
    }

    fn launch(&self, start: &Start) -> Result<Launched, LaunchError> {
        launch::launch(start)
    }

    fn trial(&self, start: &Start, model_url: &str) -> Result<Option<Launched>, LaunchError> {
        launch::trial(start, model_url).map(Some)
    }

    fn resuming_words(&self) -> &'static [&'static str] {
        &["--continue", "-r", "--resume"]
    }

    fn hooks_off_hint(&self) -> &'static str {
        "look for `disableAllHooks` in its settings, and for a policy that allows only managed hooks"
    }

    fn post_form(&self) -> Option<fn(Answer) -> Value> {
        None
    }

    fn shells(&self) -> Shells {
        Shells { are_covered: true, marker: Some("COPILOT_AGENT_SESSION_ID") }
    }

    fn is_shell_for(&self, shell: &Shell, _: Option<&str>, command: &str) -> bool {
        shell.script == command
    }

    fn in_script(&self, command: &str) -> String {
        command.into()
    }

    /// With `--output-format json`. It does not count tokens there.
    fn turn_report(&self, output: &[Value]) -> Option<TurnReport> {
        output.iter().find(|it| it["type"] == "result")?;
        let last = |kind| output.iter().rfind(|it| it["type"] == kind).map(|it| &it["data"]);
        let (message, error) = (last("assistant.message"), last("session.error"));
        let words = error.map(|it| &it["message"]).or(message.map(|it| &it["content"]));
        Some(TurnReport {
            words: words.and_then(Value::as_str).unwrap_or_default().into(),
            model: message.and_then(|it| it["model"].as_str()).map(Into::into),
            ..TurnReport::default()
        })
    }

    fn servers(&self, session: &Session) -> Result<Vec<Setting>, Unreadable> {
        servers::settings(session)
    }

    fn kept_in_names(&self) -> &'static str {
        "-"
    }

    fn locate(&self, call: &Call, session: &Session) -> Option<Located> {
        servers::locate(call, session)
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
