//! What ssh needs in a view: an agent that signs, and settings whose owner it accepts.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::thread;

use rustix::fs::{Mode, OFlags};

use super::mounts::Ready;
use crate::{Inside, ssh_agent};

const SYSTEM_SETTINGS: &str = "/etc/ssh/ssh_config";

/// As deep as ssh itself follows `Include`.
const MAX_DEPTH: usize = 16;

/// The user's ssh-agent. Offline commands find a stand-in in its place.
pub(super) struct Agent {
    path: PathBuf,
    real: OwnedFd,
    listener: Option<UnixListener>,
}

impl Agent {
    pub fn at(path: PathBuf) -> io::Result<Self> {
        let real = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { path, real, listener: None })
    }

    /// Returns the mount that puts the stand-in in the agent's place.
    pub fn listen(&mut self) -> io::Result<Ready> {
        let own = Inside::of_overlay().ssh_agent();
        self.listener = Some(UnixListener::bind(&own)?);
        Ready::of(&own, &self.path)
    }

    pub fn serve(self) {
        let (Some(listener), real) = (self.listener, self.real) else { return };
        thread::spawn(move || {
            let path = format!("/proc/self/fd/{}", real.as_raw_fd());
            ssh_agent::serve(listener.incoming().flatten(), path.into());
            drop(real);
        });
    }
}

/// In a user namespace root's files seem to be nobody's, and ssh refuses to include such a file. So
/// each is covered by a copy, which is the user's own.
pub(super) fn cover_settings() -> io::Result<()> {
    let mut files = Vec::new();
    add_included(SYSTEM_SETTINGS.as_ref(), 0, &mut files);
    for (number, file) in files.iter().enumerate() {
        let copy = Inside::of_overlay().shared().join(format!("ssh-{number}"));
        if let Ok(mut real) = File::open(file) {
            io::copy(&mut real, &mut File::create(&copy)?)?;
            rustix::fs::chmod(&copy, Mode::RUSR)?;
            Ready::read_only(&copy, file)?.attach()?;
        }
    }
    Ok(())
}

fn add_included(settings: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let text = fs::read_to_string(settings).unwrap_or_default();
    for line in text.lines().filter(|_| depth < MAX_DEPTH) {
        let mut words = line.split([' ', '\t', '=', '"']).filter(|it| !it.is_empty());
        if !words.next().is_some_and(|it| it.eq_ignore_ascii_case("include")) {
            continue;
        }
        for file in words.flat_map(|it| matching(&Path::new(SYSTEM_SETTINGS).with_file_name(it))) {
            if !found.contains(&file) {
                found.push(file.clone());
                add_included(&file, depth + 1, found);
            }
        }
    }
}

/// The files that `pattern` may mean: with a wildcard in its last name, all of that folder's.
fn matching(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![pattern.to_owned()];
    if let Some(folder) = pattern.parent().filter(|_| !pattern.exists())
        && pattern.to_string_lossy().contains(['*', '?', '['])
    {
        paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    }
    paths.into_iter().flat_map(|it| it.canonicalize()).filter(|it| it.is_file()).collect()
}
