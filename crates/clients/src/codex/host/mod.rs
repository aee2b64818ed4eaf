//! Codex as a program on this machine.

mod app_server;
mod launch;
mod servers;
mod trust;

use std::path::PathBuf;

use dryrun_engine::{Call, Session};
use serde_json::{Value, json};

use super::Codex;
use crate::Protocol;
use crate::host::launch::{LaunchError, Launched, Shell, Shells, Start};
use crate::host::servers::{Connection, Located, Setting, Unreadable, locate_by_name};
use crate::host::settings::{Settings, Syntax};
use crate::host::{Finding, HookForm, Host, Installation, Places, Scope, SetupError, TurnReport};
use crate::wire::Answer;

impl Codex {
    fn groups(&self, command: &str, also_after_calls: bool) -> Vec<(&'static str, Value)> {
        HookForm::groups(self.events(), command, also_after_calls, ("onFailure", "block".into()))
    }
}

impl Host for Codex {
    fn oldest_version(&self) -> (&'static str, Option<&'static str>) {
        ("0.177.4", None)
    }

    fn hook_form(&self, command: &str, also_after_calls: bool) -> HookForm {
        HookForm::Groups(
            self.groups(command, also_after_calls),
            Syntax { comments: false, bom: false },
        )
    }

    fn installation(&self, places: &Places, scope: Scope) -> Result<Installation, SetupError> {
        Ok(Installation {
            file: places.folder(self, scope, ".codex")?.join("hooks.json"),
            plugin: None,
            step_left: Some(
                "Trust the hook with /hooks in Codex. Until then, writes are NOT held.",
            ),
        })
    }

    fn hook_files(&self, places: &Places) -> Vec<PathBuf> {
        places.installed_files(self)
    }

    fn checks(&self, places: &Places, _: &[Settings]) -> Vec<Finding> {
        let variables = places.user_folder(self).unwrap_or_default().join(".env");
        Finding::of_variables_file(&variables).into_iter().chain([trust::check(places)]).collect()
    }

    fn test_write(&self, path: &str) -> (&'static str, Value) {
        let patch = format!("*** Begin Patch\n*** Add File: {path}\n+test\n*** End Patch\n");
        ("apply_patch", json!({ "command": patch }))
    }

    fn denial_in<'a>(&self, answer: &'a Value) -> Option<&'a str> {
        // With any other key beside this one, it runs the call.
        let specific = answer.as_object().filter(|it| it.len() == 1)?.get("hookSpecificOutput")?;
        specific["permissionDecisionReason"]
            .as_str()
            .filter(|_| specific["permissionDecision"] == "deny")
    }

    fn launch(&self, start: &Start) -> Result<Launched, LaunchError> {
        launch::launch(start)
    }

    fn trial(&self, _: &Start, _: &str) -> Result<Option<Launched>, LaunchError> {
        Ok(None)
    }

    fn resuming_words(&self) -> &'static [&'static str] {
        &["resume"]
    }

    fn hooks_off_hint(&self) -> &'static str {
        "look for `--disable hooks`, and for managed settings that allow only their own hooks"
    }

    fn post_form(&self) -> Option<fn(Answer) -> Value> {
        None
    }

    fn shells(&self) -> Shells {
        Shells { are_covered: true, marker: Some("CODEX_TOOL_CALL_ID") }
    }

    fn is_shell_for(&self, shell: &Shell, id: Option<&str>, _: &str) -> bool {
        id.is_some() && shell.marker.as_deref() == id
    }

    fn in_script(&self, command: &str) -> String {
        command.into()
    }

    /// With `exec --json`.
    fn turn_report(&self, output: &[Value]) -> Option<TurnReport> {
        output.iter().find(|it| it["type"] == "turn.started")?;
        let total = |key| TurnReport::sum(output.iter().map(|it| &it["usage"][key]));
        let words = output.iter().rev().find_map(|it| match it["item"]["type"].as_str() {
            Some("agent_message") => it["item"]["text"].as_str(),
            _ => it["error"]["message"].as_str(),
        });
        Some(TurnReport {
            words: words.unwrap_or_default().into(),
            input_tokens: total("input_tokens"),
            output_tokens: total("output_tokens"),
            ..TurnReport::default()
        })
    }

    fn servers(&self, session: &Session) -> Result<Vec<Setting>, Unreadable> {
        servers::settings(session)
    }

    fn kept_in_names(&self) -> &'static str {
        ""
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
