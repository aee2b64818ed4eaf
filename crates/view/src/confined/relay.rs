//! Having a level run a command in the place of this process, with its streams and its signals.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::Mode;
use rustix::process::{Signal, umask};
use serde::{Deserialize, Serialize};

use crate::helper::{FAILED, Role};
use crate::{message, signals};

/// Its other arguments are the command.
pub(crate) const RELAY: Role = ("dryrun-relay", |line| {
    let mut words = env::args_os().skip(2);
    let mut command = Command::new(words.next().unwrap_or_default());
    Ok(relay(command.args(words), line).map_or(FAILED, Into::into))
});

/// It follows a message with the three streams. Each later byte is a signal for it.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    program: OsString,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    folder: OsString,
    umask: u32,
}

/// Returns the exit code of `command`, which the level at the end of `line` runs.
pub(crate) fn relay(command: &Command, mut line: &UnixStream) -> io::Result<u8> {
    let mut variables = BTreeMap::from_iter(env::vars_os());
    for (name, value) in command.get_envs() {
        variables.remove(name);
        variables.extend(value.map(|it| (name.into(), it.into())));
    }
    let job = Job {
        program: command.get_program().into(),
        arguments: command.get_args().map(Into::into).collect(),
        variables: variables.into_iter().collect(),
        folder: env::current_dir()?.into(),
        umask: umask(Mode::empty()).as_raw_mode() as _,
    };
    message::send(line, b".", &[io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()])?;
    line.write_all((serde_json::to_string(&job)? + "\n").as_bytes())?;
    signals::write_to(line.as_fd());
    let mut answer = Vec::new();
    let _ = line.read_to_end(&mut answer);
    let (code, message) =
        answer.split_first().ok_or_else(|| io::Error::other("the view has ended"))?;
    if !message.is_empty() {
        eprintln!("{}", String::from_utf8_lossy(message));
    }
    Ok(*code)
}

impl Job {
    /// `input` reads from `line`, and has not yet.
    pub fn receive(line: &UnixStream, input: &mut impl BufRead) -> io::Result<Command> {
        let streams = <[OwnedFd; 3]>::try_from(message::receive(line, 1)?.1);
        let [stdin, stdout, stderr] = streams.or(Err(io::ErrorKind::InvalidData))?;
        let mut text = String::new();
        input.read_line(&mut text)?;
        let job: Self = serde_json::from_str(&text)?;
        let (mut command, mask) = (Command::new(job.program), Mode::from_raw_mode(job.umask as _));
        command.args(job.arguments).env_clear().envs(job.variables).current_dir(job.folder);
        command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0);
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(move || Ok(_ = umask(mask))) };
        Ok(command)
    }
}

/// Those that come for a job. The last kills it, since its relay has gone.
pub(super) fn signals(input: impl BufRead) -> impl Iterator<Item = Signal> {
    let sent =
        input.bytes().map_while(Result::ok).filter_map(|it| Signal::from_named_raw(it.into()));
    sent.chain([Signal::KILL])
}

pub(super) fn answer(mut line: &UnixStream, code: i32, message: &str) -> io::Result<()> {
    line.write_all(&[&[code as u8], message.as_bytes()].concat())?;
    line.shutdown(Shutdown::Write)
}
