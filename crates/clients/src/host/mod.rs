//! Installing a client's hook, checking it, starting the client, and finding its MCP servers.

pub mod file;
mod finding;
mod hooks;
pub mod launch;
mod places;
pub mod probe;
pub mod process;
mod report;
pub mod servers;
pub mod settings;

use std::path::PathBuf;

use dryrun_engine::{Call, Session};
use serde_json::Value;

use crate::Protocol;
use crate::wire::Answer;
pub use finding::{Finding, Level};
pub use hooks::{FAIL_CLOSED, FAIL_OPEN, HookForm, Installation, is_ours};
use launch::{LaunchError, Launched, Shell, Shells, Start};
pub use places::{Places, Scope, SetupError};
pub use report::TurnReport;
use servers::{Connection, Located, Setting, Unreadable};
use settings::Settings;

/// A client as a program on this machine.
pub trait Host: Protocol {
    /// The oldest version that dryrun is tested with, and what an older one is known to lack.
    fn oldest_version(&self) -> (&'static str, Option<&'static str>);

    /// How the shell command `command` is made its hook.
    fn hook_form(&self, command: &str, also_after_calls: bool) -> HookForm;

    /// Where `dryrun install` puts that.
    fn installation(&self, places: &Places, scope: Scope) -> Result<Installation, SetupError>;

    /// Every file that it takes hooks from here. A later one outranks an earlier.
    fn hook_files(&self, places: &Places) -> Vec<PathBuf>;

    /// What would keep it from calling the hook. `layers` has those of its hook files that are JSON.
    fn checks(&self, places: &Places, layers: &[Settings]) -> Vec<Finding>;

    /// The tool and the input with which it would create the file `path`.
    fn test_write(&self, path: &str) -> (&'static str, Value);

    /// The reason in a hook's `answer`, if that is a denial in the form that the client obeys.
    fn denial_in<'a>(&self, answer: &'a Value) -> Option<&'a str>;

    /// Gets it ready to start with a hook, without touching the user's settings.
    fn launch(&self, start: &Start) -> Result<Launched, LaunchError>;

    /// A way to start it that gets as far as its first hook, and that reaches no model but the one
    /// at `model_url`. `None` if it can be asked whether it would call the hook, and has been.
    fn trial(&self, start: &Start, model_url: &str) -> Result<Option<Launched>, LaunchError>;

    /// Where to look if it does not call hooks.
    fn hooks_off_hint(&self) -> &'static str;

    /// The words of its command line by which it resumes a conversation. An id may follow each.
    fn resuming_words(&self) -> &'static [&'static str];

    /// The body with which to give it an answer, if it can post its events to a URL.
    fn post_form(&self) -> Option<fn(Answer) -> Value>;

    /// How it starts the shells of its commands.
    fn shells(&self) -> Shells;

    /// Whether `shell` is started for the call with this id and command.
    fn is_shell_for(&self, shell: &Shell, id: Option<&str>, command: &str) -> bool;

    /// How `command` is spelled in the script of its shell.
    fn in_script(&self, command: &str) -> String;

    /// What it says of its own turn in `output`, if that is the JSON that it can be asked for.
    fn turn_report(&self, output: &[Value]) -> Option<TurnReport>;

    /// The MCP servers in its settings. Of two with one name, the later wins.
    fn servers(&self, session: &Session) -> Result<Vec<Setting>, Unreadable>;

    /// The characters other than letters and digits that it keeps in a server's or a tool's name.
    /// It spells each other as `_`.
    fn kept_in_names(&self) -> &'static str;

    /// The MCP server that `call` is for, if it is for one.
    fn locate(&self, call: &Call, session: &Session) -> Option<Located>;

    /// Has the client itself reach `server`, with its own login, and with `setting` if one is known.
    /// `None` if it cannot do that without a model.
    fn connect(
        &self,
        server: &str,
        setting: Option<&Setting>,
        session: &Session,
    ) -> Option<Result<Box<dyn Connection>, String>>;
}
