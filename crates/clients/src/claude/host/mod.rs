//! Claude Code as a program on this machine.

mod checks;
mod connection;
mod in_clone;
mod launch;
mod servers;

use std::path::PathBuf;

use dryrun_engine::{Call, Session};
use serde_json::{Value, json};

use super::{Claude, plugin, settings};
use crate::Protocol;
use crate::host::launch::{Hook, LaunchError, Launched, Shell, Shells, Start};
use crate::host::servers::{Connection, Located, Setting, Unreadable};
use crate::host::settings::{Settings, Syntax};
use crate::host::{Finding, HookForm, Host, Installation, Places, Scope, SetupError, TurnReport};
use crate::wire::Answer;

impl Claude {
    fn groups(&self, command: &str, also_after_calls: bool) -> Vec<(&'static str, Value)> {
        let (events, strictness) = (self.events(), ("onFailure", "block".into()));
        let mut groups = HookForm::groups(events, command, also_after_calls, strictness);
        // These leave nothing to record, and a process costs a third as much again as they do.
        for (_, group) in groups.iter_mut().filter(|it| self.events().after.contains(&it.0)) {
            group["matcher"] = "^(?!(Read|Glob|Grep)$)".into();
        }
        groups
    }
}

impl Host for Claude {
    fn oldest_version(&self) -> (&'static str, Option<&'static str>) {
        let lacks = "it may call no hook for a skill's inline shell, so the Skill tool is turned \
            down, and the inline shell of a `/command` that you type runs; nor may the plugin load";
        ("2.1.345", Some(lacks))
    }

    fn hook_form(&self, command: &str, also_after_calls: bool) -> HookForm {
        HookForm::Groups(
            self.groups(command, also_after_calls),
            Syntax { comments: false, bom: true },
        )
    }

    fn installation(&self, places: &Places, scope: Scope) -> Result<Installation, SetupError> {
        let folder = places.folder(self, scope, ".claude")?;
        let name = if scope == Scope::User { "settings.json" } else { "settings.local.json" };
        let files = plugin::files(&json!([places.program, "hook", "--lines"]), false);
        let plugin = Some((folder.join("skills/dryrun"), files.into()));
        Ok(Installation { file: folder.join(name), plugin, step_left: None })
    }

    fn hook_files(&self, places: &Places) -> Vec<PathBuf> {
        let mut files = settings::files(&places.root, &places.environment.variables);
        files.push(settings::MANAGED.into());
        files
    }

    fn checks(&self, places: &Places, layers: &[Settings]) -> Vec<Finding> {
        checks::switches(places, layers)
    }

    fn test_write(&self, path: &str) -> (&'static str, Value) {
        ("Write", json!({ "file_path": path, "content": "test\n" }))
    }

    fn denial_in<'a>(&self, answer: &'a Value) -> Option<&'a str> {
        let specific = &answer["hookSpecificOutput"];
        specific["permissionDecisionReason"]
            .as_str()
            .filter(|_| specific["permissionDecision"] == "deny")
    }

    fn launch(&self, start: &Start) -> Result<Launched, LaunchError> {
        launch::launch(start)
    }

    fn trial(&self, start: &Start, _: &str) -> Result<Option<Launched>, LaunchError> {
        let mut launched = launch::launch(start)?;
        let after_settings = if matches!(start.hook, Hook::Installed) { 1 } else { 3 };
        launched.command.insert(after_settings, "--init-only".into());
        Ok(Some(launched))
    }

    fn resuming_words(&self) -> &'static [&'static str] {
        &["-c", "--continue", "-r", "--resume"]
    }

    fn hooks_off_hint(&self) -> &'static str {
        "look for `allowManagedHooksOnly` or `disableAllHooks` in managed settings, and for \
         CLAUDE_CODE_SIMPLE; `claude doctor` names bad settings"
    }

    fn post_form(&self) -> Option<fn(Answer) -> Value> {
        Some(|answer| match answer {
            Answer::Silence => json!({}),
            Answer::Json(json) => json,
            Answer::Block(why) => json!({ "decision": "block", "reason": why }),
        })
    }

    fn shells(&self) -> Shells {
        Shells::default()
    }

    /// The command is inside a long script.
    fn is_shell_for(&self, shell: &Shell, _: Option<&str>, command: &str) -> bool {
        shell.script.contains(&self.in_script(command))
    }

    fn in_script(&self, command: &str) -> String {
        format!("&& eval '{}' ", command.replace('\'', r#"'"'"'"#))
    }

    /// With `--output-format json` or `stream-json`.
    fn turn_report(&self, output: &[Value]) -> Option<TurnReport> {
        let result = output.iter().rfind(|it| it["type"] == "result")?;
        // Unlike `usage`, this counts subagents too.
        let models = || result["modelUsage"].as_object().into_iter().flatten();
        let total = |keys: &[&str]| {
            TurnReport::sum(models().flat_map(|(_, it)| keys.iter().map(|key| &it[key])))
        };
        Some(TurnReport {
            words: result["result"].as_str().or(result["subtype"].as_str())?.into(),
            model: models()
                .max_by_key(|(_, it)| it["outputTokens"].as_u64())
                .map(|it| it.0.clone()),
            input_tokens: total(&[
                "inputTokens",
                "cacheReadInputTokens",
                "cacheCreationInputTokens",
            ]),
            output_tokens: total(&["outputTokens"]),
            cost_usd: result["total_cost_usd"].as_f64(),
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
        server: &str,
        setting: Option<&Setting>,
        session: &Session,
    ) -> Option<Result<Box<dyn Connection>, String>> {
        Some(connection::ThroughClient::open(server, setting, session).map(|it| Box::new(it) as _))
    }
}
