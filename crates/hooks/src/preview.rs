//! What a held call would do, for people.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::text::{Visible, count, shorten};

/// Each part of a summary is bounded too, so that a long one cannot crowd out the rest.
const MAX_SUMMARY_CHARS: usize = 600;

/// One line that starts with "Would", plus a diff where there is one. Displays as that line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preview {
    summary: String,
    targets: Vec<PathBuf>,
    texts: Vec<Arc<Texts>>,
}

/// The two sides of the diff, which is only made if someone asks.
#[derive(Debug, PartialEq, Eq)]
struct Texts {
    name: String,
    old: Option<String>,
    new: String,
}

impl Preview {
    pub(crate) fn new(summary: &str) -> Self {
        let summary = Visible::line(&shorten(summary, MAX_SUMMARY_CHARS)).to_string();
        Self {
            summary: shorten(&summary, MAX_SUMMARY_CHARS).into(),
            targets: Vec::new(),
            texts: Vec::new(),
        }
    }

    pub(crate) fn with_targets(self, targets: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { targets: targets.into_iter().collect(), ..self }
    }

    /// Adds the diff of the file `name`, which is new if it has no `old` text.
    pub(crate) fn with_diff(mut self, name: String, old: Option<String>, new: String) -> Self {
        self.texts.push(Arc::new(Texts { name, old, new }));
        self
    }

    /// The one line. It is bounded in length and safe to print.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The files that would change, as absolute paths with their links resolved.
    pub fn targets(&self) -> &[PathBuf] {
        &self.targets
    }

    /// A file tool's unified diff, safe to print. A notebook's is of its cell sources.
    pub fn diff(&self) -> Option<String> {
        self.raw_diff().map(|diff| Visible::block(&diff).to_string())
    }

    /// The same diff with control characters as they are, for programs.
    pub fn raw_diff(&self) -> Option<String> {
        Some(self.texts.iter().filter_map(|texts| texts.diff()).collect::<String>())
            .filter(|it| !it.is_empty())
    }
}

impl Texts {
    fn diff(&self) -> Option<String> {
        let name = self.name.trim_start_matches('/');
        let from = if self.old.is_some() { format!("a/{name}") } else { "/dev/null".into() };
        let hunks = dryrun_plan::diff::unified(self.old.as_deref().unwrap_or_default(), &self.new);
        (!hunks.is_empty()).then(|| format!("--- {from}\n+++ b/{name}\n{hunks}"))
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.summary)
    }
}

/// The summary of a call that gives a whole file.
pub(crate) fn describe_write(path: &str, exists: bool, content: &str) -> String {
    let (bytes, lines) = (count(content.len(), "byte"), count(content.lines().count(), "line"));
    format!("Would {} {path} ({bytes}, {lines})", if exists { "overwrite" } else { "create" })
}

/// A path for a summary. A long one loses its start, since the end says most.
pub(crate) fn short_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.char_indices().nth_back(299) {
        Some((start, _)) if start > 0 => format!("…{}", &text[start..]),
        _ => text.into(),
    }
}
