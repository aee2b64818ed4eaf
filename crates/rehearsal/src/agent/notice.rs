//! Everything that a rehearsing agent is told.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use dryrun_engine::HOLD_MARK;
use dryrun_plan::net::Net;
use dryrun_plan::text::shorten;
use dryrun_plan::{Action, GroupKind};
use dryrun_proxy::{Cause, Stopped};
use dryrun_view::{ProjectClone, Unreached};

use crate::changes::{list, note};

pub const SESSION_START: &str = "This session is a rehearsal. You work on a view of \
    the project: files, builds, tests, installs and git all work as usual and you see your own \
    changes, which become a plan that the user will review and apply. What you write in a temporary \
    folder is thrown away. A change to the outside (a push, a POST, a writing MCP tool, a file outside \
    the project) is held: it comes back as a message that starts with [DRY-RUN] and is recorded for \
    later. Do not retry it, work around it or invent its result. A script can download, but not change \
    the outside: end a command with `# dryrun: hold` to have all of it held. The user may apply or reject parts between your turns, and you are then told, with the results of held commands. When you finish, say that the changes are planned, not made.";

pub const IN_A_CLONE: &str = " The view is a clone at another path, your working folder. The project's own \
    path cannot be used, the home folder takes no writes, and temporary files belong in $TMPDIR. Put no absolute \
    path of the clone into a commit.";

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

/// Goes ahead of the engine's answer on the rest of a chain.
pub const REST_OF_CHAIN: &str =
    "[DRY-RUN] The command has run up to where it would change the outside. As for the rest:";

/// For the rest of a chain that cannot be held, from the step `subject` on.
pub fn cannot_hold(subject: &str, why: &str) -> String {
    format!(
        "[DRY-RUN] From `{}` on, this command was not run and not recorded: {why}. Send what is left \
         again, with the part that changes the outside as a call of its own, and its values written out.",
        shorten(subject.trim(), 80)
    )
}

pub const LOCAL_STEPS_HELD: &str = " Its local steps are held too: in your view no file has been written or \
    removed by them, and no branch switched. Do not commit or build on what they would change.";

pub const SIGNALS: &str = "it also signals a process, which only the rehearsal has";

/// One line for each kind of request that the proxy has kept.
pub fn stopped(requests: &[Stopped]) -> Vec<String> {
    let line = |is_of_kind: fn(&Cause) -> bool, what: &str, advice: &str| {
        let names = requests.iter().filter(|it| is_of_kind(&it.cause)).map(name_of);
        note(&format!("[DRY-RUN] {what}"), names)
            .map(|it| format!("{it} {advice}").trim_end().to_owned())
    };
    let hold = format!(
        "If the command is meant to do that, send it again with `{HOLD_MARK}` at its end. It is then \
         not run but recorded, and all of it runs at apply. So first take back what this try has changed."
    );
    let lines = [
        line(|it| *it == Cause::Write, "Refused, since a rehearsal lets only reads out", &hold),
        line(
            |it| *it == Cause::Host,
            "Refused, since a script may not read from just any host",
            "A plain download, such as `curl -O` or `npm install` in a call of its own, may. Else ask \
             the user to list the host under `[network] read` in dryrun.toml.",
        ),
        line(
            |it| *it == Cause::Unreadable,
            "Not HTTP, or the program does not trust the rehearsal's proxy",
            LIST_IT,
        ),
        line(|it| matches!(it, Cause::Upstream(_)), "Could not be reached from this machine", ""),
    ];
    lines.into_iter().flatten().collect()
}

/// A request without its path, which may be a secret.
pub fn name_of(Stopped { method, host, cause }: &Stopped) -> String {
    match cause {
        Cause::Upstream(why) => format!("{host} ({why})"),
        Cause::Unreadable => format!("a connection to {host}"),
        Cause::Write | Cause::Host => format!("{method} to {host}"),
    }
}

const LIST_IT: &str =
    "If the command needs that, ask the user to list it under `[commands] network` in dryrun.toml.";

pub fn names_real_path(real: &Path, own: &Path) -> String {
    let (real, own) = (real.display(), own.display());
    format!(
        "[DRY-RUN] Not run: it names {real}, which this rehearsal has at {own}. Send it again with a relative \
         path or with that one, which becomes the real one in the plan."
    )
}

/// What to do about a failure that a clone's confinement has caused.
pub fn remedy_in_clone(output: &str, clone: &ProjectClone) -> Option<String> {
    let signs = ["permission denied", "operation not permitted", "eacces", "eperm"];
    let mut denials = output
        .lines()
        .filter(|line| signs.iter().any(|it| line.to_lowercase().contains(it)))
        .peekable();
    denials.peek()?;
    if let Some(real) = clone.paths().real_folder_in(output.as_bytes()) {
        return Some(format!(
            "[DRY-RUN] Something still names {}, whose files cannot be read from the rehearsal's clone, since \
             they would be the old ones. Point it at the working folder, or build it again there.",
            real.display()
        ));
    }
    let is_outside = |line: &str| line.contains('/') && !clone.paths().is_named_in(line.as_bytes());
    denials.any(is_outside).then(|| format!(
        "[DRY-RUN] In this rehearsal only the project, $TMPDIR and caches take writes. To change something \
         else, send the command again with `{HOLD_MARK}` at its end, which records it for apply."
    ))
}

/// What to do about a failure that the view itself has caused.
pub fn remedy(output: &str, unreached: &BTreeSet<Unreached>) -> Option<String> {
    // Many programs try the network, and do well without it.
    const FAILED: [&str; 9] = [
        "resol",
        "unreach",
        "refused",
        "connect",
        "enotfound",
        "eai_again",
        "host",
        "denied",
        "fetch failed",
    ];
    let output = output.to_lowercase();
    if !unreached.is_empty() && FAILED.iter().any(|sign| output.contains(sign)) {
        Some(format!(
            "[DRY-RUN] This command could not reach {}: in a rehearsal, only HTTP reads through \
             $HTTPS_PROXY get out. {LIST_IT} If it is meant to change something there, send it again \
             with `{HOLD_MARK}` at its end, which records it for apply.",
            list(&Vec::from_iter(unreached.iter().map(Unreached::to_string)))
        ))
    } else if output.contains("read-only file system") {
        Some("[DRY-RUN] In a rehearsal only the project, the home folder, caches and the temporary folders take writes.".into())
    } else if output.contains("value too large for defined data type") {
        Some("[DRY-RUN] A rehearsal cannot change a file that belongs to another user or group. Tell the user.".into())
    } else {
        None
    }
}
