//! What a client's files have of our hook.

use std::path::Path;

use dryrun_clients::Client;
use dryrun_clients::host::settings::{Entry, Settings, Syntax};
use dryrun_clients::host::{FAIL_CLOSED, Finding, HookForm, Level, Places, Scope, file};
use serde_json::Value;

use crate::install::{command_in_module, form, hook_files, plugin_files, unreadable};

#[derive(Default)]
pub(super) struct Installed {
    pub findings: Vec<Finding>,
    /// The commands that come before every call. `None` if there is no hook at all.
    pub commands: Option<Vec<String>>,
    /// The files that the client can read, if they are JSON.
    pub layers: Vec<Settings>,
    /// Whether the hook is called as the client starts.
    pub is_told_of_start: bool,
}

impl Installed {
    pub fn find(places: &Places, client: Client) -> Self {
        match form(places, client) {
            HookForm::Groups(groups, syntax) => Self::in_settings(places, client, &groups, syntax),
            HookForm::Module(_) => Self::in_modules(places, client),
        }
    }

    fn in_settings(
        places: &Places,
        client: Client,
        wanted: &[(&str, Value)],
        syntax: Syntax,
    ) -> Self {
        let (mut layers, mut broken) = (Vec::new(), Vec::new());
        for path in hook_files(places, client) {
            match Settings::load(&path) {
                Ok(settings) => match settings.flaw(syntax) {
                    Some(flaw) => broken.push(unreadable(client, &path, flaw)),
                    None => layers.push(settings),
                },
                Err(error) => broken.push(error.to_string()),
            }
        }
        let entries: Vec<_> = layers.iter().flat_map(|it| it.entries(&places.program)).collect();
        // A client skips a broken file, and the hook may have been in it.
        let level = if entries.is_empty() { Level::Leak } else { Level::Warning };
        let mut findings: Vec<_> = broken.into_iter().map(|why| level.because(why)).collect();
        if entries.is_empty() {
            return Self { findings, ..Self::default() };
        }

        let with_hook = layers.iter().filter(|it| !it.entries(&places.program).is_empty());
        findings.extend(with_hook.map(|it| found_in(&it.path)));
        let events = client.protocol().events();
        for (event, group) in wanted.iter().filter(|(event, _)| events.before.contains(event)) {
            findings.extend(coverage(client, event, &group["hooks"][0], &entries));
        }
        let for_tools = entries.iter().filter(|it| it.event == events.before[0]);
        let mut commands = Vec::from_iter(for_tools.map(|it| it.command().to_owned()));
        commands.dedup();
        let is_told_of_start = entries.iter().any(|it| it.event == events.start[0]);
        Self { findings, commands: Some(commands), layers, is_told_of_start }
    }

    fn in_modules(places: &Places, client: Client) -> Self {
        let mut installed = Self { is_told_of_start: true, ..Self::default() };
        for path in hook_files(places, client) {
            let Some(command) = command_in_module(places, &path) else { continue };
            installed.findings.push(found_in(&path));
            if let HookForm::Module(text) = client.host().hook_form(&command, false)
                && !has_text(&path, &text)
            {
                let what = format!("that file is out of date; {}", mend(client));
                installed.findings.push(Level::Warning.because(what));
            }
            installed.commands.get_or_insert_default().push(command);
        }
        installed
    }
}

/// How the plugin that goes with the hook stands, if the client has one.
pub(super) fn plugin(places: &Places, client: Client) -> Option<Finding> {
    let installations =
        [Scope::Project, Scope::User].map(|it| client.host().installation(places, it));
    let with_plugin = installations.iter().flatten().filter(|it| it.plugin.is_some());
    let is_current = |it| plugin_files(it).iter().all(|(path, text)| has_text(path, text));
    let what = "the plugin that shows the agent its held edits is";
    Some(if with_plugin.map(is_current).max()? {
        Level::Good
            .because(format!("{what} in place; a project's loads once you trust the project"))
    } else {
        Level::Warning.because(format!("{what} missing or out of date; {}", mend(client)))
    })
}

/// What is wrong, unless every call at `event` comes to a hook that is as strict as `wanted`.
fn coverage(client: Client, event: &str, wanted: &Value, entries: &[Entry]) -> Option<Finding> {
    let all: Vec<_> = entries.iter().filter(|it| it.event == event).collect();
    let whole = all.iter().find(|it| it.is_for_every_tool() && it.hook["async"] != true);
    let fails_closed = |entry: &Entry| {
        let mut fields = wanted.as_object().into_iter().flatten();
        entry.command().ends_with(FAIL_CLOSED)
            && fields.all(|(name, value)| name == "command" || entry.hook[name] == *value)
    };
    let (level, what) = match whole {
        None if all.is_empty() => (Level::Leak, "is missing"),
        None => (Level::Leak, "is narrowed by `matcher`, `if` or `async`"),
        Some(entry) if !fails_closed(entry) => {
            (Level::Warning, "lets a call run if it crashes or is too slow")
        }
        Some(_) => return None,
    };
    Some(level.because(format!("the {event} hook {what}; {}", mend(client))))
}

fn found_in(path: &Path) -> Finding {
    Level::Good.because(format!("in {}", path.display()))
}

fn has_text(path: &Path, text: &str) -> bool {
    file::read(path).is_ok_and(|found| found.is_some_and(|it| it == text.as_bytes()))
}

fn mend(client: Client) -> String {
    format!("`dryrun install {}` mends that", client.name())
}
