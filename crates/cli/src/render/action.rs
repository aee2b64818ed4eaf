//! One action, the same in `apply`, `undo` and `log`.

use std::io::{self, Write};

use dryrun_plan::text::{Visible, count};
use dryrun_plan::{Action, Change, Command, Kind};
use dryrun_review::forms::text::GUTTER;
use dryrun_review::{whole_text, with_fewer_paths};

use super::{BAD, DIM, GOOD, NOTE, PLACE};

/// The id, the kind and the target, on one line.
pub fn line(action: &Action) -> String {
    line_of(action, action.change.kind(), &action.change.subject())
}

fn line_of(action: &Action, kind: Kind, subject: &str) -> String {
    let style = match kind {
        Kind::Create => GOOD,
        Kind::Modify => NOTE,
        Kind::Delete => BAD,
        Kind::Move | Kind::Command | Kind::Git | Kind::Tool => PLACE,
    };
    format!("{:>4} {style}{kind:7}{style:#} {subject}", action.id)
}

/// What to know of a command or a tool call before it runs.
pub fn remarks(change: &Change) -> Vec<String> {
    let mut remarks = Vec::new();
    match change {
        Change::Command(Command { folder, deletes_uncounted, .. }) => {
            remarks.extend((!folder.is_root()).then(|| format!("in {folder}")));
            remarks.extend(deletes_uncounted.then(|| "may delete any number of files".into()));
            remarks.push("not fully undoable".into());
        }
        Change::Tool { .. } => remarks.push("not undoable".into()),
        _ => {}
    }
    let is_outside = change.touched().chain(change.folders()).any(|path| path.is_outside());
    remarks.extend(is_outside.then(|| "outside the project".into()));
    remarks
}

/// The same as [`write()`], for `actions` of one group that share a line.
pub fn write_folded(
    out: &mut impl Write,
    actions: &[&Action],
    remarks: &[String],
) -> io::Result<()> {
    let Some(group) = actions[0].folded_into().filter(|_| actions.len() > 1) else {
        return write(out, actions[0], remarks);
    };
    let of_folder =
        actions.iter().filter(|it| it.change.effects().any(|it| *it.target == group.target));
    let kind =
        if let [only] = Vec::from_iter(of_folder)[..] { only.change.kind() } else { Kind::Modify };
    let remarks = [&[count(actions.len(), "action")], remarks].concat();
    writeln!(
        out,
        "{}  {DIM}({}){DIM:#}",
        line_of(actions[0], kind, &group.subject()),
        remarks.join(", ")
    )
}

/// The line with `remarks`, and under it all of a command or of a tool's input.
pub fn write(out: &mut impl Write, action: &Action, remarks: &[String]) -> io::Result<()> {
    match remarks {
        [] => writeln!(out, "{}", line(action))?,
        _ => writeln!(out, "{}  {DIM}({}){DIM:#}", line(action), remarks.join(", "))?,
    }
    let mut whole = whole_text(action).unwrap_or_default();
    if action.change.kind() == Kind::Git {
        whole = with_fewer_paths(&whole);
    }
    whole
        .split_terminator('\n')
        .try_for_each(|line| writeln!(out, "{GUTTER}{}", Visible::block(line)))
}
