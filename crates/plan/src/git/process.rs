//! Running git.

use std::io::{self, Write};
use std::process::{Command, Stdio};

/// On macOS git's own method of syncing leaves the data in the drive's cache.
const SETTINGS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=all",
    "core.fsyncMethod=fsync",
];

/// Runs the prepared `git` to its end, without hooks or helpers that could do more than is asked.
pub fn run(mut git: Command, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
    git.arg("--no-optional-locks").args(SETTINGS.iter().flat_map(|it| ["-c", it])).args(arguments);
    let mut child =
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let output = std::thread::scope(|scope| {
        child
            .stdin
            .take()
            .filter(|_| !input.is_empty())
            .map(|mut stdin| scope.spawn(move || stdin.write_all(input)));
        child.wait_with_output()
    })?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(io::Error::other(format!(
            "git {}: {}",
            arguments[0],
            String::from_utf8_lossy(&output.stderr).trim()
        )))
    }
}
