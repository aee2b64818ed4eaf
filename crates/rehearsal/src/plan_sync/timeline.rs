//! The calls that ran, by which a change that is recorded later is put down to one of them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::CallId;
use dryrun_shell::{Declared, survey};
use serde_json::Value;

/// The call that changes are put down to.
#[derive(Clone)]
pub(crate) struct Cause {
    pub tool: String,
    pub input: Arc<Value>,
    pub client_id: Option<String>,
    pub folder: PathBuf,
    /// The command, or the tool and its file.
    pub what: String,
    /// The agent's own words for it.
    pub why: Option<String>,
    /// Whether `what` is bash text.
    pub is_command: bool,
    /// The files that a file tool was aimed at.
    pub files: Vec<PathBuf>,
    /// What a preview says of a file tool, as it would if that were held.
    pub preview: Option<String>,
}

impl Cause {
    /// The paths in `home` that its command may change. A pattern stands for its folder.
    pub(super) fn named_in(&self, home: &Path) -> Vec<PathBuf> {
        let mentions = if self.is_command {
            survey(&self.what, &Declared::default()).mentions
        } else {
            Vec::new()
        };
        let paths = mentions.into_iter().filter(|it| it.may_change).map(|mention| {
            let path = match mention.path.strip_prefix("~/") {
                Some(rest) => home.join(rest),
                None => self.folder.join(&mention.path),
            };
            let is_literal =
                |part: &&OsStr| !mention.glob || !part.to_string_lossy().contains(['*', '?', '[']);
            path.iter().take_while(is_literal).collect()
        });
        paths.collect()
    }
}

/// One call that ran.
pub(super) struct Ran {
    pub cause: Cause,
    /// When it had ended, in nanoseconds since 1970.
    pub ended: i64,
    /// Its id in the plan, or the one that it would have had.
    pub call: CallId,
    /// Whether it changed anything that git does not ignore, or deleted anything.
    pub changed_files: bool,
    pub deleted_files: bool,
}

#[derive(Default)]
pub(super) struct Timeline(pub Vec<Ran>);

impl Timeline {
    /// The position of the call that was running at `time`, or else of the last.
    pub fn position_at(&self, time: i64) -> usize {
        self.0.partition_point(|ran| ran.ended < time).min(self.0.len().saturating_sub(1))
    }

    /// When the call with this id had ended.
    pub fn end_of(&self, call: CallId) -> i64 {
        self.0.iter().rfind(|ran| ran.call == call).map_or(i64::MAX, |ran| ran.ended)
    }
}
