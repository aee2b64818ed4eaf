//! One action, the same in `show`, `apply`, `undo` and `log`.

use std::io::{self, Write};

use dryrun_plan::git::Git;
use dryrun_plan::text::{Visible, count, size};
use dryrun_plan::{Action, Change, Command, Content, Fingerprint, Kind, Put};

use super::{BAD, DIM, GOOD, NOTE, PLACE};

/// Lines under an action start with a bar, so that none can pass for an action of its own.
pub const GUTTER: &str = "     │ ";

/// The id, the kind and the target, on one line.
pub fn line(action: &Action) -> String {
    let kind = action.change.kind();
    let style = match kind {
        Kind::Create => GOOD,
        Kind::Modify => NOTE,
        Kind::Delete => BAD,
        Kind::Move | Kind::Command | Kind::Git | Kind::Tool => PLACE,
    };
    format!("{:>4} {style}{kind:7}{style:#} {}", action.id, action.change.subject())
}

/// What the line leaves out and a diff would not show.
pub fn remarks(change: &Change) -> Vec<String> {
    let mut remarks = Vec::new();
    match change {
        Change::Put(put) => remarks.extend(put_remarks(put)),
        Change::Delete { before: Fingerprint::Link { .. }, .. } => remarks.push("link".into()),
        Change::Delete { before, .. } => {
            remarks.extend(before.is_file().then(|| size(before.size())))
        }
        Change::Move(moved) if moved.replaces != Fingerprint::Absent => {
            remarks.push("replaces a file".into())
        }
        Change::Move(_) | Change::Git(_) => {}
        Change::Command(Command { folder, deletes_uncounted, .. }) => {
            remarks.extend((!folder.is_root()).then(|| format!("in {folder}")));
            remarks.extend(deletes_uncounted.then(|| "may delete any number of files".into()));
            remarks.push("not fully undoable".into());
        }
        Change::Tool { .. } => remarks.push("not undoable".into()),
    }
    remarks.extend(
        change
            .touched()
            .chain(change.folders())
            .any(|path| path.is_outside())
            .then(|| "outside the project".into()),
    );
    remarks
}

fn put_remarks(put: &Put) -> Vec<String> {
    let mut remarks = Vec::new();
    match (&put.after, &put.content) {
        (Fingerprint::Link { to }, _) => {
            remarks.push(format!("link to {}", Visible::line(&to.to_string_lossy())))
        }
        (_, Some(Content::Copy(from))) => remarks.push(format!("copy of {from}")),
        _ if put.before == put.after => remarks.push("only its time".into()),
        _ => {}
    }
    match (put.before.mode(), put.after.mode()) {
        (Some(old), Some(new)) if old != new => remarks.push(format!("mode {old} to {new}")),
        (None, Some(new)) if put.after.is_file() && new.0 & 0o7111 != 0 => {
            remarks.push(format!("mode {new}"))
        }
        _ => {}
    }
    remarks
}

/// The line with `remarks`, and under it all of a command or of a tool's input.
pub fn write(out: &mut impl Write, action: &Action, remarks: &[String]) -> io::Result<()> {
    match remarks {
        [] => writeln!(out, "{}", line(action))?,
        _ => writeln!(out, "{}  {DIM}({}){DIM:#}", line(action), remarks.join(", "))?,
    }
    let whole = match &action.change {
        Change::Command(Command { text, .. }) if action.change.subject() != *text => text.clone(),
        Change::Git(git) => git_lines(git),
        Change::Tool { input, .. } if !input.is_null() => format!("{input:#}"),
        _ => return Ok(()),
    };
    whole
        .split_terminator('\n')
        .try_for_each(|line| writeln!(out, "{GUTTER}{}", Visible::block(line)))
}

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
    lines.extend(git.log.iter().map(|commit| format!("+ {commit}")));
    lines.join("\n")
}
