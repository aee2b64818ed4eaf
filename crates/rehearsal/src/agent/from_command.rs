//! What a confined command can ask of the run, through this program.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use dryrun_view::{Inside, message};
use serde::{Deserialize, Serialize};

/// The argument that makes this program the gate of a chain.
pub(super) const GATE: &str = "hold-the-rest";
/// The one that makes it git's ssh.
pub(super) const SSH: &str = "ssh-for-git";

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Gate(Gate),
    /// Git wants ssh with these arguments, and with this as `GIT_PROTOCOL`.
    Ssh(Vec<String>, Option<String>),
}

/// A chain has come to where it would change the outside.
#[derive(Serialize, Deserialize)]
pub(super) struct Gate {
    pub command: usize,
    pub cut: usize,
    /// Those that the rest needs, but for any that may be a secret.
    pub values: Vec<Option<String>>,
    pub folder: PathBuf,
}

/// What to print to standard error, and the code to exit with.
#[derive(Serialize, Deserialize)]
pub(super) struct Reply(pub String, pub u8);

impl Request {
    /// The one that this program's arguments come to.
    pub fn of(verb: &str, words: Vec<String>) -> io::Result<Self> {
        if verb == SSH {
            return Ok(Self::Ssh(words, std::env::var("GIT_PROTOCOL").ok()));
        }
        let number = |at: usize| {
            words.get(at).and_then(|it| it.parse().ok()).ok_or(io::ErrorKind::InvalidInput)
        };
        let (command, cut) = (number(0)?, number(1)?);
        Ok(Self::Gate(Gate {
            command,
            cut,
            values: words[2..].iter().map(|it| is_no_secret(it).then(|| it.clone())).collect(),
            folder: std::env::current_dir()?,
        }))
    }

    /// Sends it, along with this process's standard streams.
    pub fn send(&self, inside: &Inside) -> io::Result<Reply> {
        let mut socket = UnixStream::connect(inside.command_socket())?;
        message::send(
            &socket,
            b".",
            &[io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()],
        )?;
        socket.write_all(&serde_json::to_vec(self)?)?;
        socket.shutdown(Shutdown::Write)?;
        Ok(serde_json::from_str(&io::read_to_string(socket)?)?)
    }

    pub fn receive(socket: &UnixStream) -> io::Result<(Self, Vec<OwnedFd>)> {
        let streams = message::receive(socket, 1)?.1;
        Ok((serde_json::from_str(&io::read_to_string(socket)?)?, streams))
    }
}

/// Whether `value` is a version, a date, a small number, a file's name or one that git knows.
fn is_no_secret(value: &str) -> bool {
    let number = value.strip_prefix('v').unwrap_or(value);
    let digits = number.bytes().take_while(u8::is_ascii_digit).count();
    let is_version =
        (1..=4).contains(&digits) && number[digits..].starts_with(['.', '-']) && value.len() <= 24;
    let is_revision = || {
        let mut git = Command::new("git");
        git.args([
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &format!("{value}^{{object}}"),
        ]);
        git.output().is_ok_and(|it| it.status.success())
    };
    is_version
        || (digits == number.len() && digits <= 3)
        || Path::new(value).exists()
        || is_revision()
}

impl Reply {
    pub fn send(&self, mut socket: &UnixStream) -> io::Result<()> {
        socket.write_all(&serde_json::to_vec(self)?)
    }

    pub fn give(self) -> u8 {
        if !self.0.is_empty() {
            let _ = writeln!(io::stderr(), "{}", self.0);
        }
        self.1
    }
}
