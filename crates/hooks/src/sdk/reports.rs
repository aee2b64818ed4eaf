//! Previews on their way to the callback, from whichever process made them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::preview::Preview;

/// The callback's arguments for one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// The tool.
    pub tool_name: String,
    /// Its arguments.
    pub tool_input: Value,
    /// What it would do.
    pub preview: Preview,
    /// The plan's file, if there is one by now.
    pub plan: Option<PathBuf>,
}

impl Report {
    /// A report that does not name the plan yet.
    pub fn new(tool_name: &str, tool_input: &Value, preview: &Preview) -> Self {
        let (tool_input, preview) = (tool_input.clone(), preview.clone());
        Self { tool_name: tool_name.into(), tool_input, preview, plan: None }
    }
}

/// A session's reports, one on each line, locked. Whoever records a call holds this meanwhile, so
/// the lines are in the plan's order.
pub(super) struct Log(File);

impl Log {
    pub fn lock(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    /// Adds the whole line or, on an error, none of it.
    pub fn add(&mut self, report: &Report) -> io::Result<()> {
        let (line, end) = (serde_json::to_string(report)? + "\n", self.0.metadata()?.len());
        self.0.write_all(line.as_bytes()).inspect_err(|_| _ = self.0.set_len(end))
    }

    /// The reports from the byte `seen` on, and where they end. Reading takes nothing away, so a
    /// reader that is killed loses nothing.
    pub fn after(&mut self, seen: u64) -> io::Result<(Vec<Report>, u64)> {
        self.0.seek(SeekFrom::Start(seen))?;
        let lines = BufReader::new(&self.0).lines();
        let reports: io::Result<_> = lines.map(|line| Ok(serde_json::from_str(&line?)?)).collect();
        Ok((reports?, self.0.stream_position()?))
    }
}
