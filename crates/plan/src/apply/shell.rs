//! The shells and the git that a run starts.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use dryrun_shell::{FAILURES_VARIABLE, reporting_failures};
use tempfile::NamedTempFile;

use crate::action::ActionId;
use crate::context::ShellKind;
use crate::text::Visible;
use crate::variables::Values;

/// A command that is about to run.
#[derive(Clone, Copy)]
pub struct Script<'a> {
    /// Its action.
    pub action: ActionId,
    /// Its text.
    pub text: &'a str,
    /// The shell that it is for.
    pub shell: ShellKind,
    /// Where it runs.
    pub folder: &'a Path,
    /// Its whole environment, unless that is this process's.
    pub variables: Option<&'a Values>,
}

/// The processes that a run starts.
pub trait Shell {
    /// Runs `script` with no input, and waits for it. A failure that the rest of its text hides,
    /// as a pipe does, is the status of all of it.
    fn run(&self, script: Script) -> io::Result<ExitStatus>;

    /// Runs git in `folder`, and returns its output or fails with its words.
    fn git(&self, folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>>;
}

/// The real shells and git. A command's output goes where this process's goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bash;

impl Shell for Bash {
    fn run(&self, script: Script) -> io::Result<ExitStatus> {
        script.run(None)
    }

    fn git(&self, folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.current_dir(folder);
        crate::git::run(git, arguments, input)
    }
}

/// The same as [`Bash`], but that it keeps what each command prints.
#[derive(Debug, Default)]
pub struct Capturing {
    outputs: RefCell<HashMap<ActionId, String>>,
    is_showing: bool,
}

impl Capturing {
    /// How much of the end of a command's output is kept.
    const KEPT_BYTES: u64 = 1 << 20;
    const SHOWN_EVERY: Duration = Duration::from_millis(20);

    /// One that also passes the output on, as it comes.
    pub fn showing() -> Self {
        Self { is_showing: true, ..Self::default() }
    }

    /// The output of the command `action`, if that was started.
    pub fn output(&self, action: ActionId) -> Option<String> {
        self.outputs.borrow().get(&action).cloned()
    }
}

impl Shell for Capturing {
    fn run(&self, script: Script) -> io::Result<ExitStatus> {
        // A pipe would stay open for as long as a server that the command has started.
        let output = NamedTempFile::new()?;
        let errors = self.is_showing.then(NamedTempFile::new).transpose()?;
        let mut readers =
            (output.reopen()?, errors.as_ref().map(NamedTempFile::reopen).transpose()?);
        let status = thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            if let (output, Some(errors)) = &mut readers {
                scope.spawn(move || {
                    loop {
                        let has_ended = ended.recv_timeout(Self::SHOWN_EVERY)
                            == Err(RecvTimeoutError::Disconnected);
                        let _ =
                            io::copy(output, &mut io::stdout()).and_then(|_| io::stdout().flush());
                        let _ = io::copy(errors, &mut io::stderr());
                        if has_ended {
                            return;
                        }
                    }
                });
            }
            script.run(Some(
                [&output, errors.as_ref().unwrap_or(&output)].map(NamedTempFile::as_file),
            ))
        })?;
        let mut kept = Vec::new();
        for mut file in readers.1.into_iter().chain([readers.0]) {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(Self::KEPT_BYTES)))?;
            file.take(Self::KEPT_BYTES).read_to_end(&mut kept)?;
        }
        self.outputs.borrow_mut().insert(script.action, String::from_utf8_lossy(&kept).into());
        Ok(status)
    }

    fn git(&self, folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        Bash.git(folder, arguments, input)
    }
}

impl Script<'_> {
    fn run(self, output: Option<[&File; 2]>) -> io::Result<ExitStatus> {
        // One argument holds only 128 KiB, so the text goes through stdin. Its end must arrive.
        const READ_AND_RUN: &str =
            r#"IFS= read -r -d '' dryrun_text || exit 126; eval "$dryrun_text" </dev/null"#;
        let name = self.shell.name();
        let failures = NamedTempFile::new()?;
        let mut shell = Command::new(name);
        if let Some(variables) = self.variables {
            shell.env_clear().envs(variables);
        }
        if let Some([output, errors]) = output {
            shell.stdout(output.try_clone()?).stderr(errors.try_clone()?);
        }
        let mut child = shell
            .args(["-c", READ_AND_RUN])
            .current_dir(self.folder)
            .env("PWD", self.folder)
            .env(FAILURES_VARIABLE, failures.path())
            .stdin(Stdio::piped())
            .spawn()
            .map_err(|error| {
                io::Error::new(error.kind(), format!("cannot start {name}: {error}"))
            })?;
        let text = reporting_failures(self.text) + "\0";
        let sent = child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(text.as_bytes()));
        let status = sent.and(child.wait())?;

        let noted = io::read_to_string(failures).unwrap_or_default();
        let first = noted.lines().next().and_then(|line| line.split_once(' '));
        match first.and_then(|(code, program)| Some((code.parse::<u8>().ok()?, program))) {
            Some((code, program)) if status.code().is_some() => {
                let line = format!("`{}` exited with {code}.\n", Visible::line(program));
                let _ = match output {
                    Some([_, mut errors]) => errors.write_all(line.as_bytes()),
                    None => io::stderr().write_all(line.as_bytes()),
                };
                Ok(ExitStatus::from_raw(i32::from(code) << 8))
            }
            _ => Ok(status),
        }
    }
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
