//! Words for what a diff does not show.

use std::collections::{BTreeMap, HashMap};

use dryrun_plan::diff::{Hunk, Sign};
use dryrun_plan::git::{Git, SHOWN_DIGITS, Setting};
use dryrun_plan::net::{Difference, Folded, Form, PathChange};
use dryrun_plan::review::{Choice, Standing};
use dryrun_plan::text::{Visible, count, size};
use dryrun_plan::{Action, Change, Fingerprint, GroupKind};

/// How much changes, and in what form.
pub(crate) fn measure(
    difference: &Difference,
    before: &Fingerprint,
    after: &Fingerprint,
) -> Vec<String> {
    let lines = format!("+{} -{}", difference.count(Sign::Added), difference.count(Sign::Removed));
    let sizes = if before.is_file() {
        format!("{} to {}", size(before.size()), size(after.size()))
    } else {
        size(after.size())
    };
    match difference.form {
        Form::Lines if difference.hunks.iter().any(Hunk::is_crlf) => vec![lines, "CRLF".into()],
        Form::Lines => vec![lines],
        Form::Utf16 => vec![lines, "UTF-16".into()],
        Form::Escaped => vec![lines, "not all of it is text".into()],
        Form::Cells => vec![lines, "by cell".into()],
        Form::WithoutBase => vec![lines, "its old content is not at hand".into()],
        Form::Binary => vec!["binary".into(), sizes],
        Form::TooLarge => vec!["too large to show".into(), sizes],
    }
}

/// How much a folded row holds.
pub(crate) fn folded_remarks(
    Folded { group, written, size: bytes, deleted }: &Folded,
) -> Vec<String> {
    let mut remarks = Vec::from_iter(match group.kind {
        GroupKind::Build => Some("built or installed".into()),
        GroupKind::IgnoredFolder => Some("ignored".into()),
        _ => None,
    });
    if *written > 0 {
        remarks.extend([count(*written as usize, "file"), size(*bytes)]);
    }
    remarks.extend((written + deleted == 0).then(|| "only folders".into()));
    remarks.extend((*deleted > 0).then(|| format!("{} deleted", count(*deleted as usize, "file"))));
    remarks
}

/// What changes about a path besides its content.
pub(crate) fn state_remarks(
    PathChange { before, after, replaces, .. }: &PathChange,
) -> Vec<String> {
    let link = |state: &Fingerprint| match state {
        Fingerprint::Link { to } => {
            Some(format!("link to {}", Visible::line(&to.to_string_lossy())))
        }
        _ => None,
    };
    let is_retyped =
        ![before, after].contains(&&Fingerprint::Absent) && before.file_type() != after.file_type();
    let was = link(before)
        .filter(|_| before != after)
        .or_else(|| is_retyped.then(|| if before.is_folder() { "folder" } else { "file" }.into()));
    let mode = match (before.mode().filter(|_| !is_retyped), after.mode()) {
        (Some(old), Some(new)) if old != new => Some(format!("mode {old} to {new}")),
        (None, Some(new))
            if new.0 | 0o020
                != if after.is_folder() || after.is_tree() { 0o775 } else { 0o664 } =>
        {
            Some(format!("mode {new}"))
        }
        _ => None,
    };
    let replaced = (*replaces != Fingerprint::Absent)
        .then(|| format!("replaces what is there, {}", size(replaces.size())));
    let tree = [after, before].into_iter().find(|it| it.is_tree());
    let tree =
        tree.map(|it| format!("{}, {}", count(it.files() as usize, "file"), size(it.size())));
    [tree, link(after), was.map(|was| format!("was a {was}")), mode, replaced]
        .into_iter()
        .flatten()
        .collect()
}

/// The choice on a hunk, in words.
pub(crate) fn describe_choice(choice: Choice) -> &'static str {
    match choice {
        Choice::Accept | Choice::Keep => "[accepted]",
        Choice::Reject => "[rejected]",
        Choice::Skip => "[undecided]",
    }
}

/// Where an entry stands, in words.
pub fn describe_standing(standing: Standing) -> String {
    match standing {
        Standing::Undecided => "undecided".into(),
        Standing::Accepted => "accepted".into(),
        Standing::Kept => "kept on purpose".into(),
        Standing::InPart => "accepted in part".into(),
        Standing::Rejected => "rejected".into(),
        Standing::Waits(id) => format!("accepted, but waits for action {id}"),
        Standing::Falls(id) => format!("falls with action {id}"),
        Standing::Applied => "applied".into(),
    }
}

/// What an action's subject leaves out: all of a command, a tool's input, or a repository's changes.
pub fn whole_text(action: &Action) -> Option<String> {
    match &action.change {
        Change::Command(command) if action.change.subject() != command.text => {
            Some(command.text.clone())
        }
        Change::Git(git) => Some(git_lines(git)),
        Change::Tool { input, .. } if !input.is_null() => Some(format!("{input:#}")),
        _ => None,
    }
}

/// The lines of a `git` action's [`whole_text`], with only the first paths of each large commit.
pub fn with_fewer_paths(text: &str) -> String {
    const NAMED_PATHS: usize = 20;
    let (lines, mut kept) = (Vec::from_iter(text.lines()), Vec::new());
    for run in lines.chunk_by(|a, b| a.starts_with(PATH_INDENT) && b.starts_with(PATH_INDENT)) {
        let named = if run.len() > NAMED_PATHS + 1 { NAMED_PATHS } else { run.len() };
        kept.extend(run[..named].iter().map(ToString::to_string));
        if named < run.len() {
            kept.push(format!("{PATH_INDENT}and {} more paths", run.len() - named));
        }
    }
    kept.join("\n")
}

/// What starts the line of a commit's path, and no other.
const PATH_INDENT: &str = "    ";

fn git_lines(git: &Git) -> String {
    let short = |value: &Option<String>| match value
        .as_deref()
        .map(|it| it.strip_prefix("ref: ").ok_or(it))
    {
        None => "nothing".to_owned(),
        Some(Ok(name)) => name.into(),
        Some(Err(object)) => object.chars().take(10).collect(),
    };
    let moved = git.refs.iter().filter(|(_, it)| it.before != it.after);
    let mut lines: Vec<_> = moved
        .map(|(name, it)| format!("{name}: {} -> {}", short(&it.before), short(&it.after)))
        .collect();
    lines.extend(
        (!git.index.is_empty()).then(|| format!("index: {}", count(git.index.len(), "path"))),
    );
    lines.extend(
        git.stash.iter().map(|it| format!("stash: {} -> {} deep", it.before.len(), it.after.len())),
    );
    for Setting { key, before, after } in &git.config {
        let [before, after] = [before, after].map(|values| match &values[..] {
            [] => "nothing".into(),
            _ => Visible::line(&values.join(", ")).to_string(),
        });
        lines.push(format!("{key}: {before} -> {after}"));
    }
    lines.extend(git.dropped.iter().map(|commit| format!("- {commit}")));
    let mut files = HashMap::<_, Vec<_>>::new();
    for file in &git.committed {
        let verb = match (&file.before, &file.after) {
            (None, _) => "adds",
            (_, None) => "deletes",
            _ => "changes",
        };
        files
            .entry(file.commit.as_deref())
            .or_default()
            .push(format!("{PATH_INDENT}{verb} {}", file.path));
    }
    for commit in &git.log {
        // No line of a message can pass for a path, or for another commit.
        lines.push(format!("+ {}", commit.replace('\n', "\n  | ").replace("| \n", "|\n")));
        let id = commit.get(..SHOWN_DIGITS);
        lines.extend(id.and_then(|id| files.remove(&Some(id))).unwrap_or_default());
    }
    // What is left is only staged, or is of a commit beyond the log's end.
    for (commit, files) in BTreeMap::from_iter(files) {
        lines.push(commit.map_or("only staged:".into(), |id| format!("+ {id}")));
        lines.extend(files);
    }
    lines.join("\n")
}
