//! What is kept for one run of the client. Several can share a session, in threads or in forks.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use dryrun_engine::{Environment, Report, notice};

use super::Heard;

const REPORTS: &str = "reports.jsonl";
const FIRST_FOLDER: &str = "folder";
const ENVIRONMENT: &str = "environment.json";
/// Is there from a denial that interrupts the agent until its next prompt.
const INTERRUPTED: &str = "interrupted";
/// Locked for as long as it is in a view.
const VIEW: &str = "view.lock";

/// An agent's folder, locked. Whoever records a call holds this meanwhile, so the reports are in
/// the plan's order.
pub(super) struct Agent {
    folder: PathBuf,
    reports: File,
}

impl Agent {
    /// The agent that its client calls `id`, in the session's `folder`.
    pub fn lock(folder: &Path, id: &str) -> io::Result<Self> {
        let folder = folder.join(file_name("agent", id));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        let path = folder.join(REPORTS);
        let reports = File::options().read(true).append(true).create(true).open(path)?;
        reports.lock()?;
        Ok(Self { folder, reports })
    }

    /// Adds the whole line or, on an error, none of it.
    pub fn report(&mut self, report: &Report) -> io::Result<()> {
        let (line, end) = (serde_json::to_string(report)? + "\n", self.reports.metadata()?.len());
        self.reports.write_all(line.as_bytes()).inspect_err(|_| _ = self.reports.set_len(end))
    }

    /// The reports from the byte `seen` on, and where they end. Reading takes nothing away, so a
    /// reader that is killed loses nothing.
    pub fn reports_after(&mut self, seen: u64) -> io::Result<(Vec<Report>, u64)> {
        self.reports.seek(SeekFrom::Start(seen))?;
        let lines = BufReader::new(&self.reports).lines();
        let reports: io::Result<_> = lines.map(|line| Ok(serde_json::from_str(&line?)?)).collect();
        Ok((reports?, self.reports.stream_position()?))
    }

    /// Where it started. Later payloads follow its `cd`.
    pub fn first_folder(&self, now: &Path) -> io::Result<PathBuf> {
        match self.read(FIRST_FOLDER)? {
            Some(bytes) => Ok(OsString::from_vec(bytes).into()),
            None => fs::write(self.folder.join(FIRST_FOLDER), now.as_os_str().as_bytes())
                .map(|()| now.into()),
        }
    }

    /// Keeps what its real environment adds. Options can change after the hooks are in them.
    pub fn keep_environment(&self, environment: Environment) -> io::Result<()> {
        fs::write(self.folder.join(ENVIRONMENT), serde_json::to_vec(&environment.stricter())?)
    }

    pub fn environment(&self) -> io::Result<Environment> {
        let kept = self.read(ENVIRONMENT)?.map(|bytes| serde_json::from_slice(&bytes));
        Ok(kept.transpose()?.unwrap_or_default())
    }

    /// Notes that the client would ask before it ran the call `id`.
    pub fn note_asking(&self, id: &str) -> io::Result<()> {
        fs::write(self.folder.join(file_name("asks", id)), "")
    }

    /// Whether that was noted. `None` without the plugin, which alone can tell.
    pub fn needs_asking(&self, id: &str) -> Option<bool> {
        let has_plugin = self.folder.join(ENVIRONMENT).exists();
        has_plugin.then(|| self.folder.join(file_name("asks", id)).exists())
    }

    /// Notes that the plugin is waiting for the hooks of the call `id`.
    pub fn note_awaited(&self, id: &str) -> io::Result<()> {
        fs::write(self.folder.join(file_name("awaited", id)), "")
    }

    /// Whether that was noted. It is told only once.
    pub fn take_awaited(&self, id: &str) -> bool {
        fs::remove_file(self.folder.join(file_name("awaited", id))).is_ok()
    }

    pub fn is_interrupted(&self) -> bool {
        self.folder.join(INTERRUPTED).exists()
    }

    pub fn set_interrupted(&self, is_interrupted: bool) -> io::Result<()> {
        match (self.is_interrupted(), is_interrupted) {
            (false, true) => fs::write(self.folder.join(INTERRUPTED), ""),
            (true, false) => fs::remove_file(self.folder.join(INTERRUPTED)),
            _ => Ok(()),
        }
    }

    /// Leaves every decision to a rehearsal, until what this returns is dropped.
    pub fn enter_view(&self) -> io::Result<File> {
        let file = File::create(self.folder.join(VIEW))?;
        file.lock_shared()?;
        Ok(file)
    }

    /// Leaves for the rehearsal what the program's own hooks have made of the call `id`.
    pub fn pass_on(&self, id: &str, outcome: &Heard) -> io::Result<()> {
        fs::write(self.folder.join(file_name("outcome", id)), serde_json::to_vec(outcome)?)
    }

    /// Takes that, if it is there yet.
    pub fn take_outcome(&self, id: &str) -> io::Result<Option<Heard>> {
        let name = file_name("outcome", id);
        let Some(outcome) = self.read(&name)? else { return Ok(None) };
        fs::remove_file(self.folder.join(name))?;
        Ok(Some(serde_json::from_slice(&outcome)?))
    }

    /// Why no call may run: the options were changed, and it was started without a view.
    pub fn veto(&self) -> Option<String> {
        let attempt = File::open(self.folder.join(VIEW)).map(|file| file.try_lock());
        let is_in_view = matches!(attempt, Ok(Err(TryLockError::WouldBlock)));
        (!is_in_view).then(|| notice::failed(&"the agent was not started in its rehearsal"))
    }

    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        match fs::read(self.folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }
}

fn file_name(kind: &str, id: &str) -> String {
    format!("{kind}-{}", id.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}
