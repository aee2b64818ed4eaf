//! Fetching over ssh for a confined git. The run starts ssh itself, and only for what reads.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Child, Command};

use dryrun_view::View;

/// A connection that git asks for.
#[derive(Debug, PartialEq)]
pub(super) struct Connection<'a> {
    options: Vec<&'a str>,
    pub host: &'a str,
    /// What the server is to run.
    pub command: &'a str,
}

impl<'a> Connection<'a> {
    /// Of the options it keeps those that git itself gives. Any other could run a program.
    pub fn of(arguments: &'a [String]) -> Option<Self> {
        let [rest @ .., host, command] = arguments else { return None };
        let (mut options, mut rest) = (Vec::new(), rest.iter().map(String::as_str));
        while let Some(option) = rest.next() {
            match option {
                "-4" | "-6" => options.push(option),
                "-p" => options.extend([option, rest.next()?]),
                _ => {}
            }
        }
        Some(Self { options, host, command })
    }

    pub fn only_reads(&self) -> bool {
        let is_plain =
            |path: &str| path.chars().all(|c| c.is_alphanumeric() || "/._-~+@:".contains(c));
        match self.command.split_once(' ') {
            Some(("git-upload-pack" | "git-upload-archive", path)) => path
                .strip_prefix('\'')
                .and_then(|it| it.strip_suffix('\''))
                .is_some_and(|it| !it.contains('\'')),
            Some(("git-lfs-authenticate", rest)) => {
                rest.strip_suffix(" download").is_some_and(is_plain)
            }
            _ => false,
        }
    }

    /// Starts the user's ssh in the view, with the network, on git's `streams`.
    pub fn open(
        &self,
        view: &dyn View,
        root: &Path,
        protocol: Option<String>,
        streams: Vec<OwnedFd>,
    ) -> io::Result<Child> {
        let [input, output, errors] =
            <[OwnedFd; 3]>::try_from(streams).or(Err(io::ErrorKind::InvalidData))?;
        let mut ssh = view.command("sh", root, true)?;
        ssh.args(["-c", &format!("{} \"$@\"", users_ssh(root)), "ssh"]);
        // A master would outlive the view.
        ssh.args(["-o", "ControlMaster=no", "-o", "SendEnv=GIT_PROTOCOL"]).args(&self.options);
        ssh.args(["--", self.host, self.command]).envs(protocol.map(|it| ("GIT_PROTOCOL", it)));
        ssh.stdin(input).stdout(output).stderr(errors).spawn()
    }
}

/// The shell command that git would take for ssh in the real project.
fn users_ssh(root: &Path) -> String {
    let configured = || {
        let mut git = Command::new("git");
        git.current_dir(root);
        let text = dryrun_plan::git::run(git, &["config", "core.sshCommand"], b"").ok()?;
        Some(String::from_utf8(text).ok()?.trim().to_owned())
    };
    let program = || std::env::var("GIT_SSH").ok().map(|it| shell_words::quote(&it).into_owned());
    std::env::var("GIT_SSH_COMMAND")
        .ok()
        .or_else(configured)
        .or_else(program)
        .unwrap_or("ssh".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fetch_reads() {
        for (command, expected) in [
            ("git-upload-pack '/a b.git'", true),
            ("git-lfs-authenticate a/b.git download", true),
            ("git-receive-pack 'a'", false),
            ("git-upload-pack 'a'; rm 'b'", false),
            ("git-lfs-authenticate a upload", false),
            ("git-lfs-authenticate a;rm download", false),
        ] {
            let arguments = ["-o", "ProxyCommand=x", "-p", "22", "host", command].map(String::from);
            let connection = Connection::of(&arguments).unwrap();
            assert_eq!((connection.only_reads(), connection.options), (expected, vec!["-p", "22"]));
        }
    }
}
