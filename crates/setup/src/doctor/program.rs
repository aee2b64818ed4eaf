//! The checks that start the client itself.

use std::process::{Command, Stdio};

use dryrun_clients::Client;
use dryrun_clients::host::launch::{Hook, Start};
use dryrun_clients::host::probe::{self, Seen};
use dryrun_clients::host::{Finding, Level, Places};

/// What the client on `PATH` lacks, if it is older than any that is tested.
pub(super) fn version(client: Client) -> Option<Finding> {
    let output = Command::new(client.name()).arg("--version").stdin(Stdio::null()).output().ok()?;
    let said = String::from_utf8_lossy(&output.stdout);
    let version =
        said.split_whitespace().find(|word| numbers(word).len() >= 3)?.trim_end_matches('.');
    let (oldest, lacks) = client.host().oldest_version();
    let lacks = lacks.unwrap_or("it may not call the hook for every tool");
    (numbers(version) < numbers(oldest)).then(|| {
        Level::Warning.because(format!(
            "{client} {version} is older than {oldest}, the oldest that is fully supported: {lacks}"
        ))
    })
}

/// Whether the client calls the hook as it starts. It may skip a whole file over one bad value.
pub(super) fn trial(places: &Places, client: Client) -> Option<Finding> {
    let (name, environment) = (client.name(), &places.environment);
    let start = Start {
        command: &[name.into()],
        folder: &places.root,
        environment,
        hook: Hook::Installed,
        may_load_plugin: false,
    };
    let not_tried =
        |why: String| Level::Warning.because(format!("`{name}` could not be tried: {why}"));
    Some(match probe::try_out(client.host(), &start).transpose()? {
        Err(why) => not_tried(why.to_string()),
        Ok(Seen { was_called: true, .. }) => {
            Level::Good.because(format!("{client} was started, and called the hook"))
        }
        Ok(Seen { status: Some(status), .. }) if status.code() == Some(127) => {
            not_tried("it is not on the PATH".into())
        }
        Ok(Seen { status: Some(status), .. }) if !status.success() => {
            not_tried(format!("it ended with {status}"))
        }
        Ok(_) => {
            let hint = client.host().hooks_off_hint();
            Level::Leak.because(format!("{client} was started, and did not call the hook; {hint}"))
        }
    })
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}
