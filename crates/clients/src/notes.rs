//! What one hook process leaves for the later ones of its session.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use dryrun_engine::Environment;
use dryrun_plan::Hash;
use dryrun_plan::tree::write_atomically;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// No session goes on for longer without starting anew.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// Small values in the state folder, each under a key. Without that folder, nothing is kept.
pub struct Notes(Option<PathBuf>);

impl Notes {
    /// The notes in the state folder of `environment`.
    pub fn new(environment: &Environment) -> Self {
        Self(environment.state().ok().map(|state| state.path().join("sessions")))
    }

    /// The value that was put under `key`.
    pub fn get<T: DeserializeOwned>(&self, key: &[&str]) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(key)?).ok()?).ok()
    }

    /// Keeps `value` under `key`. Where that fails, no write could be recorded either.
    pub fn put(&self, key: &[&str], value: &impl Serialize) {
        let Some((folder, path)) = self.0.as_ref().zip(self.path(key)) else { return };
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            write_atomically(&path, &serde_json::to_vec(value)?, 0o600)
        };
        if let Err(error) = write() {
            tracing::warn!(%error, "cannot keep a note on the session");
        }
    }

    /// Removes the notes of sessions that are long over.
    pub fn clear_old(&self) -> io::Result<()> {
        for entry in self.0.iter().flat_map(fs::read_dir).flatten() {
            let entry = entry?;
            if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn path(&self, key: &[&str]) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(Hash::of(key.join("\0").as_bytes()).short(32)))
    }
}
