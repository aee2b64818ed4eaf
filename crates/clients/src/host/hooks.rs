//! The forms in which a hook is given to a client.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::settings::Syntax;
use crate::Events;

/// Follows a hook's command. Most clients run the call if its hook fails in any other way.
pub const FAIL_CLOSED: &str = "|| { echo 'dryrun held this call' >&2; exit 2; }";

/// Follows that of a turn's hook. If that fails, Gemini CLI drops the prompt or repeats the turn.
pub const FAIL_OPEN: &str = "|| true";

/// How the line of a module starts that has the hook's command, as a string.
const COMMAND_LINE: &str = "const HOOK = ";

/// A hook as its client takes it.
pub enum HookForm {
    /// Groups of hooks, each under its event in `hooks` in a JSON file that may have more.
    Groups(Vec<(&'static str, Value)>, Syntax),
    /// The text of a JavaScript module, which is all ours.
    Module(String),
}

/// The files of one `dryrun install`.
pub struct Installation {
    /// The file that takes the hook.
    pub file: PathBuf,
    /// The folder of a plugin that goes with the hook, and each of its files with its text.
    pub plugin: Option<(PathBuf, Vec<(&'static str, String)>)>,
    /// What only the user can do after a restart, as a sentence.
    pub step_left: Option<&'static str>,
}

impl HookForm {
    /// The hook's command in the text of a module.
    pub fn command_in(module: &str) -> Option<String> {
        let literal = module.lines().find_map(|line| line.strip_prefix(COMMAND_LINE))?;
        serde_json::from_str(literal.trim_end().strip_suffix(';')?).ok()
    }

    /// A group for each event, in which `command` is the hook. The hook before a call fails closed,
    /// and has the field `strictness`.
    pub(crate) fn groups(
        events: Events,
        command: &str,
        also_after_calls: bool,
        strictness: (&str, Value),
    ) -> Vec<(&'static str, Value)> {
        let telling = json!({ "type": "command", "command": command });
        let lenient = json!({ "type": "command", "command": format!("{command} {FAIL_OPEN}") });
        let holding = json!({ "type": "command", "command": format!("{command} {FAIL_CLOSED}"), strictness.0: strictness.1 });
        let after = if also_after_calls { events.after } else { &[] };
        let turns = [events.turn_start, events.turn_end];
        let turns = &turns[..if also_after_calls { 2 } else { 1 }];
        let hooks = [
            (events.start, &telling),
            (turns, &lenient),
            (after, &telling),
            (events.before, &holding),
        ];
        let all =
            hooks.into_iter().flat_map(|(events, hook)| events.iter().map(move |it| (*it, hook)));
        all.map(|(event, hook)| (event, json!({ "hooks": [hook] }))).collect()
    }
}

/// Whether `command` runs the hook of `program`, or of a dryrun anywhere else.
pub fn is_ours(command: &str, program: &str) -> bool {
    let words = shell_words::split(command).unwrap_or_default();
    let words: Vec<_> = words.iter().map(String::as_str).take_while(|word| *word != "||").collect();
    match words[..] {
        [path, "hook"] | [path, "hook", "--agent", _] => {
            path == program || path.rsplit('/').next() == Some("dryrun")
        }
        _ => false,
    }
}
