//! How much of a plan a person has been shown. An agent may have added to it since.

use std::path::PathBuf;
use std::{fs, io};

use crate::action::ActionId;
use crate::fingerprint::Hash;
use crate::journal::make_private_folders;
use crate::plan::Plan;
use crate::tree::{Disk, TreeMut, write_atomically};

/// The file with the last action that was shown, and the plan's digest up to that.
#[derive(Clone, Debug)]
pub struct Shown(pub(crate) PathBuf);

/// What was shown of a plan is no longer the start of it, as after a merge.
#[derive(Debug, thiserror::Error)]
#[error("plan {0} has changed since it was shown")]
pub struct ChangedSinceShown(String);

impl Shown {
    /// Notes that the person is shown all of `plan`.
    pub fn note(&self, plan: &Plan) -> io::Result<()> {
        make_private_folders(&Disk, self.0.parent().unwrap_or(&self.0))?;
        write_atomically(&self.0, &serde_json::to_vec(&(plan.last_id(), plan.digest()))?, 0o600)
    }

    /// The last action of `plan` that they have been shown, if they have been shown any.
    pub fn last(&self, plan: &Plan) -> Result<Option<ActionId>, ChangedSinceShown> {
        let Ok(noted) = fs::read(&self.0) else { return Ok(None) };
        match serde_json::from_slice::<(ActionId, Hash)>(&noted) {
            Ok((last, digest)) if plan.digests_through([last]).eq([digest]) => Ok(Some(last)),
            _ => Err(ChangedSinceShown(plan.header.id.clone())),
        }
    }

    /// Forgets it, since that part is dealt with.
    pub fn forget(&self) -> io::Result<()> {
        Disk.remove_if_there(&self.0)
    }
}
