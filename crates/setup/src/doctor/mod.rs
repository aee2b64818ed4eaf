//! Finding out whether a write would be held. Clients switch hooks off without a word.

mod claude_trial;
mod codex_trust;
mod fire;
mod project;
mod switches;

use agent_dryrun::{Client, FAIL_CLOSED};

use crate::settings::{Entry, Settings};
use crate::{Places, Scope, file, install};
pub use claude_trial::bear_witness;
pub use project::examine_project;

/// One thing that was checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// How it stands.
    pub level: Level,
    /// What was found, and what to do about it.
    pub text: String,
}

/// How bad a finding is, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// As it should be.
    Good,
    /// Worth knowing, or not known.
    Warning,
    /// The hook cannot do its job, though no write was seen to get through.
    Broken,
    /// A write would get through.
    Leak,
}

impl Level {
    fn because(self, text: impl Into<String>) -> Finding {
        Finding { level: self, text: text.into() }
    }
}

/// Fires the client's installed hook, and looks for what would keep the client from calling it.
///
/// It finds nothing if none of the client's settings here has the hook or is broken.
pub fn examine(places: &Places, client: Client) -> Vec<Finding> {
    let (mut layers, mut broken) = (Vec::new(), Vec::new());
    for path in places.layers(client) {
        match Settings::load(&path) {
            Ok(settings) => match settings.unreadable_by(client) {
                Some(why) => broken.push(why),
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
        return findings;
    }

    let with_hook = layers.iter().filter(|it| !it.entries(&places.program).is_empty());
    findings.extend(with_hook.map(|it| Level::Good.because(format!("in {}", it.path.display()))));
    findings.extend(coverage(client, &entries));
    let for_tools = entries.iter().filter(|it| it.event == client.events_before_a_call()[0]);
    let mut commands: Vec<_> = for_tools.map(Entry::command).collect();
    commands.dedup();
    findings.extend(commands.iter().map(|command| fire::fire(&places.root, client, command)));
    findings.extend(match client {
        Client::Claude => [switches::claude(places, &layers), vec![plugin(places)]].concat(),
        Client::Codex => {
            let variables = places.folder(client, Scope::User).unwrap_or_default().join(".env");
            switches::variables_file(&variables)
                .into_iter()
                .chain([codex_trust::check(places)])
                .collect()
        }
        Client::Gemini => switches::gemini(places, &layers, &commands),
    });
    let is_in_doubt = findings.iter().all(|it| it.level < Level::Broken);
    if client == Client::Claude
        && is_in_doubt
        && entries.iter().any(|it| it.event == "SessionStart")
    {
        findings.push(claude_trial::check(places));
    }
    findings
}

/// Whether every call comes to a hook that the client waits for.
fn coverage(client: Client, entries: &[Entry]) -> Vec<Finding> {
    let mend = format!("`dryrun install {}` mends that", client.name());
    let check = |event: &&str| {
        let all: Vec<_> = entries.iter().filter(|it| it.event == *event).collect();
        let whole = all.iter().find(|it| it.is_for_every_tool() && it.hook["async"] != true);
        let (level, what) = match whole {
            None if all.is_empty() => (Level::Leak, "is missing"),
            None => (Level::Leak, "is narrowed by `matcher`, `if` or `async`"),
            Some(entry) if !fails_closed(client, entry) => {
                (Level::Warning, "lets a call run if it crashes or is too slow")
            }
            Some(_) => return None,
        };
        Some(level.because(format!("the {event} hook {what}; {mend}")))
    };
    client.events_before_a_call().iter().filter_map(check).collect()
}

fn fails_closed(client: Client, entry: &Entry) -> bool {
    entry.command().ends_with(FAIL_CLOSED)
        && (client == Client::Gemini || entry.hook["onFailure"] == "block")
}

fn plugin(places: &Places) -> Finding {
    let is_current = |scope| {
        let files = install::plugin(places, Client::Claude, scope);
        !files.is_empty()
            && files.into_iter().all(|(path, text)| {
                file::read(&path).is_ok_and(|found| found == Some(text.into_bytes()))
            })
    };
    match is_current(Scope::Project) || is_current(Scope::User) {
        true => Level::Good.because("the plugin that shows the agent its held edits is in place; a project's loads once you trust the project"),
        false => Level::Warning.because(
            "the plugin that shows the agent its held edits is missing or out of date; \
             `dryrun install claude` mends that",
        ),
    }
}
