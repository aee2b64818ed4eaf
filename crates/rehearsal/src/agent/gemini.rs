//! Starting Gemini CLI with the hooks, without touching the user's settings.
//!
//! It has no flag for settings, and skips system settings that root does not own. So it gets a home
//! folder of links to the real one, in which only `settings.json` is ours.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use agent_dryrun::claude::Settings;
use agent_dryrun::{Client, Environment};
use dryrun_view::{INSIDE, PROGRAM};
use tempfile::TempDir;

use super::inside::THROUGH_STAND_IN;
use super::launched::{Launched, TRIAL_TIME, Trial, hooks_inactive, state_folder};
use super::stand_in::search_path;
use crate::{Error, Options};

const HOME: &str = "GEMINI_CLI_HOME";
const FOLDER: &str = ".gemini";
const SETTINGS: &str = "settings.json";
const PREFIX: &str = "dryrun-home-";

pub(super) fn in_view(environment: &Environment, options: &Options) -> io::Result<Launched> {
    let home = Home::new(environment, &format!("{PROGRAM} {THROUGH_STAND_IN}"))?;
    let path = std::env::join_paths([INSIDE.into()].into_iter().chain(search_path()));
    Ok(Launched {
        variables: vec![
            (HOME, home.ours.path().into()),
            ("PATH", path.map_err(io::Error::other)?),
            // A container would be outside the view. This outranks the flag and the settings.
            ("GEMINI_SANDBOX", "false".into()),
        ],
        own_state: vec![home.real.clone()],
        trial: Some(trial(&options.command)),
        _files: Some(Box::new(home)),
        ..Launched::new(Client::Gemini, options.command.clone())
    })
}

pub(super) fn held(
    environment: &Environment,
    command: &[OsString],
    folder: &Path,
    hook: &str,
) -> Result<Launched, Error> {
    try_hooks_without_a_view(environment, trial(command), folder)?;
    let home = Home::new(environment, hook)?;
    Ok(Launched {
        variables: vec![(HOME, home.ours.path().into())],
        _files: Some(Box::new(home)),
        ..Launched::new(Client::Gemini, command.to_vec())
    })
}

/// A login would need the network before the first hook, and a key does not.
fn trial(command: &[OsString]) -> Trial {
    let trust = command.iter().filter(|word| *word == "--skip-trust").cloned();
    Trial {
        command: [command[0].clone(), "-p".into(), "Hello".into()]
            .into_iter()
            .chain(trust)
            .collect(),
        variables: vec![
            ("GEMINI_CLI_AUTH_OVERRIDE", "gemini-api-key".into()),
            ("GEMINI_API_KEY", "none".into()),
        ],
    }
}

/// With a hook that leaves a mark, and in the model's place a server that refuses every request.
fn try_hooks_without_a_view(
    environment: &Environment,
    trial: Trial,
    folder: &Path,
) -> Result<(), Error> {
    let scratch = tempfile::tempdir()?;
    let (mark, log) = (scratch.path().join("called"), scratch.path().join("log"));
    let home =
        Home::new(environment, &format!("touch {}", shell_words::quote(&mark.to_string_lossy())))?;
    // Or `--resume` would take up the trial's conversation.
    let conversations = home.ours.path().join(FOLDER).join("tmp");
    fs::remove_file(&conversations).and_then(|()| symlink(scratch.path(), conversations))?;
    let server = TcpListener::bind("127.0.0.1:0")?;
    server.set_nonblocking(true)?;
    let mut client = Command::new(&trial.command[0])
        .args(&trial.command[1..])
        .current_dir(folder)
        .envs(trial.variables)
        .env(HOME, home.ours.path())
        .env("GOOGLE_GEMINI_BASE_URL", format!("http://{}", server.local_addr()?))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log)?)
        .spawn()?;
    let start = Instant::now();
    while client.try_wait()?.is_none() && start.elapsed() < TRIAL_TIME {
        let Ok((mut caller, _)) = server.accept() else {
            thread::sleep(Duration::from_millis(20));
            continue;
        };
        // Closing on an unread request would reset the connection, and Gemini would try again.
        let _ = caller
            .set_nonblocking(false)
            .and_then(|()| caller.set_read_timeout(Some(Duration::from_millis(200))));
        let _ = caller.read_to_end(&mut Vec::new());
        let _ = caller.write_all(b"HTTP/1.0 400 Bad Request\r\n\r\n");
    }
    let _ = client.kill().and_then(|()| client.wait());
    match mark.exists() {
        true => Ok(()),
        false => Err(hooks_inactive(Client::Gemini, &String::from_utf8_lossy(&fs::read(log)?))),
    }
}

struct Home {
    /// Inside `real`, which is what the client may write to in a view.
    ours: TempDir,
    /// The user's `.gemini`.
    real: PathBuf,
}

impl Home {
    fn new(environment: &Environment, hook: &str) -> io::Result<Self> {
        let given = std::env::var_os(HOME).filter(|it| !it.is_empty()).map(PathBuf::from);
        let real = state_folder(environment, Client::Gemini)?;
        let text = match fs::read_to_string(real.join(SETTINGS)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => "{}".into(),
            text => without_comments(text?.trim_start_matches('\u{feff}')),
        };
        let mut settings = Settings::read(Some(&text), &real)
            .map_err(|why| io::Error::other(format!("{}: {why}", real.join(SETTINGS).display())))?;
        settings.add_hook(Client::Gemini, hook, true);

        // Conversations go here, and are kept even if this process is killed.
        fs::create_dir_all(real.join("tmp"))?;
        let ours = TempDir::with_prefix_in(PREFIX, &real)?;
        // The settings may hold secrets.
        fs::set_permissions(&ours, fs::Permissions::from_mode(0o700))?;
        let folder = ours.path().join(FOLDER);
        fs::create_dir(&folder)?;
        fs::write(folder.join(SETTINGS), settings.to_string())?;
        link_all(&real, &folder)?;
        // It also looks for `.env` and `.agents` at home.
        given
            .or(environment.home.clone())
            .map(|home| link_all(&home.canonicalize()?, ours.path()))
            .transpose()?;
        Ok(Self { ours, real })
    }
}

/// What the client has made or replaced, such as a new login, goes to the real folder.
impl Drop for Home {
    fn drop(&mut self) {
        for entry in fs::read_dir(self.ours.path().join(FOLDER)).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|it| !it.is_symlink())
                && !entry.file_name().as_encoded_bytes().starts_with(SETTINGS.as_bytes())
            {
                let _ = fs::rename(entry.path(), self.real.join(entry.file_name()));
            }
        }
    }
}

fn link_all(from: &Path, into: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)?.flatten() {
        let link = into.join(entry.file_name());
        if !link.exists() && !entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}

/// Gemini allows `//` and `/* */` in its JSON.
fn without_comments(mut text: &str) -> String {
    let (mut plain, mut is_in_string) = (String::new(), false);
    while !text.is_empty() {
        if !is_in_string && text.starts_with("//") {
            text = text.find('\n').map_or("", |end| &text[end..]);
        } else if let Some(comment) = text.strip_prefix("/*").filter(|_| !is_in_string) {
            text = comment.split_once("*/").map_or("", |(_, rest)| rest);
        } else {
            is_in_string ^= text.starts_with('"');
            let (piece, rest) =
                text.split_at(text.ceil_char_boundary(1 + usize::from(text.starts_with('\\'))));
            plain.push_str(piece);
            text = rest;
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    #[test]
    fn comments_go_and_strings_stay() {
        let text = "// \"a\n{/* b */\"url\": \"http://é/\\\"/*\\\\\"} // c";
        assert_eq!(super::without_comments(text), "\n{\"url\": \"http://é/\\\"/*\\\\\"} ");
    }
}
