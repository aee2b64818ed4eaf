//! All that a run needs from the world.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use dryrun_shell::{FAILURES_VARIABLE, reporting_failures};
use serde_json::Value;

use crate::action::McpTool;
use crate::context::ShellKind;
use crate::text::Visible;
use crate::time::Timestamp;
use crate::tree::{Disk, TreeMut};

/// Files, processes, tools and the clock. The default is the real ones, and no tools.
#[derive(Clone, Copy)]
pub struct Ports<'a> {
    /// The project and the state folder.
    pub tree: &'a dyn TreeMut,
    /// Runs `command` actions.
    pub shell: &'a dyn Shell,
    /// Makes the calls of `tool` actions.
    pub tools: &'a dyn Tools,
    /// Tells the time.
    pub now: &'a dyn Fn() -> Timestamp,
}

impl Default for Ports<'_> {
    fn default() -> Self {
        Self { tree: &Disk, shell: &Bash, tools: &NoTools, now: &Timestamp::now }
    }
}

/// The MCP servers that a run calls.
pub trait Tools {
    /// Gets ready for a call, or says why it cannot be made. Every call of a run is prepared
    /// before its first action, and whether or not the run then goes ahead.
    fn prepare(&self, tool: &McpTool, input: &Value) -> Result<(), String>;

    /// Makes a prepared call once, and returns the text of its result.
    fn call(&self, tool: &McpTool, input: &Value) -> Result<String, CallError>;
}

/// A tool call did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The server says so, or never got the call.
    #[error("the call failed: {0}")]
    Failed(String),
    /// No result came, so it may have taken effect.
    #[error("the call may or may not have been made: {0}")]
    InDoubt(String),
}

/// Tools of which none can be called.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoTools;

impl NoTools {
    const WHY: &str = "this apply has no MCP client";
}

impl Tools for NoTools {
    fn prepare(&self, _: &McpTool, _: &Value) -> Result<(), String> {
        Err(Self::WHY.into())
    }

    fn call(&self, _: &McpTool, _: &Value) -> Result<String, CallError> {
        Err(CallError::Failed(Self::WHY.into()))
    }
}

/// The processes that a run starts.
pub trait Shell {
    /// Runs `text` in `folder`, with no input, and waits for it. A failure that the rest of the
    /// text hides, as a pipe does, is the status of all of it.
    fn run(&self, text: &str, shell: ShellKind, folder: &Path) -> io::Result<ExitStatus>;

    /// Runs git in `folder`, and returns its output or fails with its words.
    fn git(&self, folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>>;
}

/// The real shells and git. A command's output goes where this process's goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bash;

impl Shell for Bash {
    fn run(&self, text: &str, shell: ShellKind, folder: &Path) -> io::Result<ExitStatus> {
        // One argument holds only 128 KiB, so the text goes through stdin. Its end must arrive.
        const READ_AND_RUN: &str =
            r#"IFS= read -r -d '' dryrun_text || exit 126; eval "$dryrun_text" </dev/null"#;
        let name = shell.name();
        let failures = tempfile::NamedTempFile::new()?;
        let mut child = Command::new(name)
            .args(["-c", READ_AND_RUN])
            .current_dir(folder)
            .env("PWD", folder)
            .env(FAILURES_VARIABLE, failures.path())
            .stdin(Stdio::piped())
            .spawn()
            .map_err(|error| {
                io::Error::new(error.kind(), format!("cannot start {name}: {error}"))
            })?;
        let text = reporting_failures(text) + "\0";
        let sent = child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(text.as_bytes()));
        let status = sent.and(child.wait())?;

        let noted = io::read_to_string(failures).unwrap_or_default();
        let first = noted.lines().next().and_then(|line| line.split_once(' '));
        match first.and_then(|(code, program)| Some((code.parse::<u8>().ok()?, program))) {
            Some((code, program)) if status.code().is_some() => {
                let _ = writeln!(io::stderr(), "`{}` exited with {code}.", Visible::line(program));
                Ok(ExitStatus::from_raw(i32::from(code) << 8))
            }
            _ => Ok(status),
        }
    }

    fn git(&self, folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.current_dir(folder);
        crate::git::run(git, arguments, input)
    }
}

/// The files under `folder` that git could bring back as they are, those of submodules included.
pub fn committed(shell: &dyn Shell, folder: &Path) -> io::Result<HashSet<PathBuf>> {
    let listed = shell.git(folder, &["ls-files", "-z", "-v", "--recurse-submodules"], b"")?;
    // Any other letter is a file that git was told not to look at.
    let watched = listed.split(|byte| *byte == 0).filter_map(|line| line.strip_prefix(b"H "));
    let changed: HashSet<_> = uncommitted(shell, folder)?.into_iter().collect();
    let paths = watched.map(|name| folder.join(OsStr::from_bytes(name)));
    Ok(paths.filter(|path| !path.ancestors().any(|it| changed.contains(it))).collect())
}

/// The paths under `folder` that git could not bring back as they are, ignored ones aside.
pub fn uncommitted(shell: &dyn Shell, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let ask = |arguments: &[&str]| match listed(shell, folder, arguments) {
        // Without git, no command can discard work through it.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        paths => paths,
    };
    let mut paths = ask(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
    paths.extend(ask(&["diff", "-z", "--cached", "--name-only", "--relative"])?);
    // This also names each file that was only touched.
    let submodules =
        ask(&["diff-files", "-z", "--ignore-submodules=none", "--name-only", "--relative"])?;
    paths.extend(submodules.into_iter().filter(|it| it.is_dir()));
    Ok(paths)
}

/// The paths that git lists, given `-z` among its `arguments`.
pub(super) fn listed(
    shell: &dyn Shell,
    folder: &Path,
    arguments: &[&str],
) -> io::Result<Vec<PathBuf>> {
    let output = shell.git(folder, arguments, b"")?;
    let names = output.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| folder.join(OsStr::from_bytes(name)).components().collect()).collect())
}
