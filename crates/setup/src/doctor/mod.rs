//! Finding out whether a write would be held. Clients switch hooks off without a word.

mod fire;
mod installed;
mod program;
mod project;

use dryrun_clients::Client;
use dryrun_clients::host::{Finding, Level, Places};

use installed::Installed;
pub use project::examine_project;

/// Fires the client's installed hook, and looks for what would keep the client from calling it.
///
/// It finds nothing if none of the client's settings here has the hook or is broken.
pub fn examine(places: &Places, client: Client) -> Vec<Finding> {
    let Installed { mut findings, commands, layers, is_told_of_start } =
        Installed::find(places, client);
    let Some(commands) = commands else { return findings };
    findings.extend(commands.iter().map(|command| fire::fire(&places.root, client, command)));
    findings.extend(client.host().checks(places, &layers));
    findings.extend(installed::plugin(places, client));
    findings.extend(program::version(client));
    if is_told_of_start && findings.iter().all(|it| it.level < Level::Broken) {
        findings.extend(program::trial(places, client));
    }
    findings
}
