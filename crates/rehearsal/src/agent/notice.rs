//! Everything that a rehearsing agent is told.

use std::sync::Arc;

use dryrun_plan::net::Net;
use dryrun_plan::{Action, GroupKind};

use crate::changes::list;

pub const SESSION_START: &str = "This session is a rehearsal. You work on a copy-on-write view of \
    the project: files, builds, tests and git all work as usual and you see your own changes, which \
    become a plan that the user will review and apply. Commands run offline, but for plain reads \
    and downloads, so give those a call of their own. What you write in a temporary folder is \
    thrown away. A change to the outside (a push, a POST, a writing MCP tool, a \
    file outside the project) is held: it comes back as an error that starts with [DRY-RUN] and is \
    recorded for later. Do not retry it, work around it or invent its result. When you finish, say \
    that the changes are planned, not made.";

pub const UNCONFINED: &str = "[DRY-RUN] Not run: this shell is not confined to the rehearsal.";

pub const NOT_CONFINING: &str =
    "its client does not run its commands through the shell that confines them";

pub fn changed(actions: &[Arc<Action>]) -> Option<String> {
    let entries = Net::of(actions).entries.into_iter().filter(|it| {
        !it.path().is_some_and(|it| {
            it.folded.as_ref().is_some_and(|it| it.group.kind == GroupKind::Repository)
        })
    });
    let changes =
        Vec::from_iter(entries.filter_map(|it| Some(format!("{} {}", it.kind()?, it.subject()))));
    let skipped = actions.iter().find_map(|action| {
        let (subject, why) = (action.change.subject(), action.stale.as_ref()?);
        Some(format!(" The change to {subject} will not be applied: {why}. Tell the user."))
    });
    let skipped = skipped.unwrap_or_default();
    (!changes.is_empty())
        .then(|| format!("[DRY-RUN] Now in the plan: {}.{skipped}", list(&changes)))
}

/// What to do about a failure that the view itself may have caused.
pub fn remedy(output: &str, was_online: bool) -> Option<&'static str> {
    const OFFLINE: [&str; 12] = [
        "could not resolve",
        "couldn't resolve",
        "name resolution",
        "network is unreachable",
        "enotfound",
        "eai_again",
        "enetunreach",
        "connection refused",
        "econnrefused",
        "failed to connect",
        "cannot connect",
        "no such host",
    ];
    let output = output.to_lowercase();
    let is_socket = output.contains("permission denied")
        && ["sock", "connect"].iter().any(|it| output.contains(it));
    if !was_online && (is_socket || OFFLINE.iter().any(|sign| output.contains(sign))) {
        Some(
            "[DRY-RUN] This command ran without the network or the machine's sockets. Give a download \
             a call of its own. If the command itself needs them, ask the user to list it under \
             `[commands] network` in dryrun.toml.",
        )
    } else if output.contains("read-only file system") {
        Some(
            "[DRY-RUN] In a rehearsal only the project, the home folder and the temporary folders take writes.",
        )
    } else if output.contains("value too large for defined data type") {
        Some(
            "[DRY-RUN] A rehearsal cannot change a file that belongs to another user or group. Tell the user.",
        )
    } else {
        None
    }
}
