//! What a held call would do, for people.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryrun_plan::text::{Visible, count, shorten};
use dryrun_plan::{Action, ActionId, Change, Staged};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Each part of a summary is bounded too, so that a long one cannot crowd out the rest.
const MAX_SUMMARY_CHARS: usize = 600;

/// A command can change any number of files. The plan has them all; a preview has a diff of some.
const MAX_DIFFS: usize = 100;
const MAX_DIFFED_BYTES: usize = 1 << 20;

/// One line that starts with "Would", plus a diff where there is one. Displays as that line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Spelled", from = "Spelled")]
pub struct Preview {
    summary: String,
    targets: Vec<PathBuf>,
    diffs: Vec<Arc<Diff>>,
    ids: Vec<ActionId>,
    plan_path: Option<PathBuf>,
    is_retry: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum Diff {
    /// Its two sides, since it is only made if someone asks.
    Between {
        name: String,
        old: Option<String>,
        new: String,
    },
    Made(String),
}

/// A preview as it goes to another process.
#[derive(Serialize, Deserialize)]
struct Spelled {
    summary: String,
    targets: Vec<String>,
    diff: Option<String>,
    raw_diff: Option<String>,
    ids: Vec<ActionId>,
    plan_path: Option<String>,
    is_retry: bool,
}

impl Preview {
    #[doc(hidden)]
    pub fn new(summary: &str) -> Self {
        let summary = Visible::line(&shorten(summary, MAX_SUMMARY_CHARS)).to_string();
        Self {
            summary: shorten(&summary, MAX_SUMMARY_CHARS).into(),
            targets: Vec::new(),
            diffs: Vec::new(),
            ids: Vec::new(),
            plan_path: None,
            is_retry: false,
        }
    }

    /// The preview of `actions` that are already worked out, on the files as `staged` has them.
    #[doc(hidden)]
    pub fn of_actions(summary: &str, mut staged: Staged, actions: &[Arc<Action>]) -> Self {
        let root = staged.root();
        let targets = actions.iter().flat_map(|action| action.change.touched());
        let mut preview = Self::new(summary).with_targets(targets.map(|it| it.under(root)));
        let text = |staged: &Staged, path: &Path| {
            let bytes = staged.read(path).ok().filter(|it| it.len() <= MAX_DIFFED_BYTES)?;
            String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
        };
        for action in actions.iter().take(MAX_DIFFS) {
            let before = staged.clone();
            staged.push(action.clone());
            let Change::Put(put) = &action.change else { continue };
            let path = put.target.under(root);
            let old = text(&before, &path);
            if put.after.is_file()
                && old.is_some() == put.before.is_file()
                && let Some(new) = text(&staged, &path)
            {
                preview = preview.with_diff(put.target.to_string(), old, new);
            }
        }
        preview
    }

    /// The same for a call that is missing from the plan.
    #[doc(hidden)]
    pub fn not_recorded(self) -> Self {
        Self::new(&format!("{self} (not recorded)"))
    }

    #[doc(hidden)]
    pub fn with_targets(self, targets: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { targets: targets.into_iter().collect(), ..self }
    }

    #[doc(hidden)]
    pub fn with_ids(self, ids: impl IntoIterator<Item = ActionId>) -> Self {
        Self { ids: ids.into_iter().collect(), ..self }
    }

    pub(crate) fn with_plan_path(self, plan_path: Option<PathBuf>) -> Self {
        Self { plan_path, ..self }
    }

    pub(crate) fn into_retry(self) -> Self {
        Self { is_retry: true, ..self }
    }

    /// The same with a program's own words, if it has any.
    pub(crate) fn with_summary(self, words: Option<&str>) -> Self {
        let Some(words) = words else { return self };
        Self { summary: Self::new(words).summary, ..self }
    }

    /// Adds the diff of the file `name`, which is new if it has no `old` text.
    #[doc(hidden)]
    pub fn with_diff(mut self, name: String, old: Option<String>, new: String) -> Self {
        self.diffs.push(Arc::new(Diff::Between { name, old, new }));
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

    /// The ids of the call's actions in the plan. There are none if it changes nothing or is not
    /// recorded, and none in a rehearsal, whose actions get their ids when it ends.
    pub fn ids(&self) -> &[ActionId] {
        &self.ids
    }

    /// The file of the plan that has those actions. After an apply, later calls go to a new one.
    pub fn plan_path(&self) -> Option<&Path> {
        self.plan_path.as_deref()
    }

    /// Whether the call repeats one that is in the plan. Its ids are then that call's.
    pub fn is_retry(&self) -> bool {
        self.is_retry
    }

    /// A file tool's unified diff, safe to print. A notebook's is of its cell sources.
    pub fn diff(&self) -> Option<String> {
        self.raw_diff().map(|diff| Visible::block(&diff).to_string())
    }

    /// The same diff with control characters as they are, for programs.
    pub fn raw_diff(&self) -> Option<String> {
        Some(self.diffs.iter().filter_map(|diff| diff.text()).collect::<String>())
            .filter(|it| !it.is_empty())
    }
}

impl Diff {
    fn text(&self) -> Option<String> {
        let (name, old, new) = match self {
            Self::Between { name, old, new } => (name.trim_start_matches('/'), old, new),
            Self::Made(text) => return Some(text.clone()),
        };
        let from = if old.is_some() { format!("a/{name}") } else { "/dev/null".into() };
        let hunks = dryrun_plan::diff::unified(old.as_deref().unwrap_or_default(), new);
        (!hunks.is_empty()).then(|| format!("--- {from}\n+++ b/{name}\n{hunks}"))
    }
}

impl From<Preview> for Spelled {
    fn from(preview: Preview) -> Self {
        let raw_diff = preview.raw_diff();
        Self {
            targets: preview.targets.iter().map(|path| path.to_string_lossy().into()).collect(),
            diff: raw_diff.as_ref().map(|diff| Visible::block(diff).to_string()),
            summary: preview.summary,
            raw_diff,
            ids: preview.ids,
            plan_path: preview.plan_path.map(|path| path.to_string_lossy().into()),
            is_retry: preview.is_retry,
        }
    }
}

impl From<Spelled> for Preview {
    fn from(Spelled { summary, targets, raw_diff, ids, plan_path, is_retry, .. }: Spelled) -> Self {
        let diffs = raw_diff.map(Diff::Made).map(Arc::new).into_iter().collect();
        Self {
            diffs,
            ids,
            plan_path: plan_path.map(Into::into),
            is_retry,
            ..Self::new(&summary).with_targets(targets.into_iter().map(Into::into))
        }
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.summary)
    }
}

/// The summary of a call that gives a whole file.
pub fn describe_write(path: &str, exists: bool, content: &str) -> String {
    let (bytes, lines) = (count(content.len(), "byte"), count(content.lines().count(), "line"));
    format!("Would {} {path} ({bytes}, {lines})", if exists { "overwrite" } else { "create" })
}

/// The summary of a call to a tool. Long arguments are cut, so that each gets its place.
pub(crate) fn describe_call(tool: &str, input: &Value) -> String {
    let tool = shorten(tool, 100);
    let shown = |value: &Value, room| match value {
        Value::String(text) => Value::from(shorten(text, room)).to_string(),
        value => shorten(&value.to_string(), room).into(),
    };
    match input {
        Value::Object(fields) if !fields.is_empty() => {
            let room = (400 / fields.len()).clamp(30, 200);
            let fields = fields.iter().map(|(name, it)| format!("{name}: {}", shown(it, room)));
            format!("Would call {tool} with {}", Vec::from_iter(fields).join(", "))
        }
        Value::Object(_) | Value::Null => format!("Would call {tool}"),
        value => format!("Would call {tool} with {}", shown(value, 300)),
    }
}

/// A path for a summary. A long one loses its start, since the end says most.
pub fn short_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.char_indices().nth_back(299) {
        Some((start, _)) if start > 0 => format!("…{}", &text[start..]),
        _ => text.into(),
    }
}
