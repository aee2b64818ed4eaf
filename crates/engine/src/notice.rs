//! What the agent is told, whatever its client.

use std::fmt::Display;

use dryrun_plan::Target;
use dryrun_plan::text::{Visible, shorten};

use crate::preview::Preview;

pub(crate) const HOLD_START: &str = "This session is a dry run. Reads run as usual. Every write (a \
    file tool, a shell command that changes or might change something, a writing MCP tool) is \
    held: its answer says [DRY-RUN], it does not happen now, and it is recorded in a plan that the \
    user will review and apply. So work as usual, and make each change once, in order. Do not \
    retry a held call or look for another way to do it. Commands and searches see the files \
    without the held changes. If an edit fails because its text is only in the plan, write the \
    whole file again instead. Make your edits before any command that names the file. A held \
    command has no result: never invent one, and do not say that a held test passed. When you \
    finish, say that the changes are planned, not made, and that `dryrun show` lists them.";

/// What to do after a call that is held.
pub const CARRY_ON: &str = "Carry on with the task as if it will be done. Do not retry it and do not \
    work around it. It has no result: do not invent one.";

pub(crate) const NEW_PLAN: &str = " The earlier plan was applied or discarded, so this starts a new one. \
    Read files again before you rely on earlier changes.";

pub(crate) const NO_ACTIONS: &str = " As the files stand, it would change nothing.";

pub(crate) const CALLBACK_FAILED: &str = " (The user's dry-run callback failed on it.)";

/// For a read that is given a file with its held changes.
pub const SHOWS_THE_PLAN: &str = "[DRY-RUN] This result does show the file with its held changes.";

/// For a read of a file that the plan takes away.
pub const DELETED_IN_PLAN: &str = "[DRY-RUN] A held change deletes or moves this file.";

pub(crate) const SPLIT: &str = "[DRY-RUN] Not run and not recorded: this command changes things both \
    in the rehearsal and outside it. Split it, and send the part that changes the outside, such as \
    `git push`, as a call of its own.";

pub(crate) const NO_PLAN: &str = "[DRY-RUN] Not run, and it could NOT be recorded: it may change \
    the outside, and it was made inside a rehearsal, out of reach of its plan. \
    Do not work around this. Tell the user that this call is missing from the plan.";

pub(crate) const FOR_THE_USER: &str = "[DRY-RUN] Not run and not recorded: only the user applies, \
    undoes or discards a plan, and turns the dry run on or off. Tell them what you would like done.";

pub(crate) const UNLISTED_MCP_TOOL: &str = " If this tool only reads, the user can list it in \
    AGENT_MCP_READ_TOOLS; AGENT_MCP_WRITE_TOOLS lists the tools to hold.";

/// For a call that is in the plan.
pub fn held(preview: &Preview) -> String {
    format!("[DRY-RUN] Held and recorded in the plan, not run. {preview}. {CARRY_ON}")
}

pub(crate) fn retried(preview: &Preview) -> String {
    format!(
        "[DRY-RUN] This repeats your last held call. That is already recorded, and stays in the \
         plan once. {preview}. {CARRY_ON}"
    )
}

/// The rule that a client in plan mode goes by.
pub const PLAN_MODE: &str = "against changes in plan mode";

pub(crate) fn denied(rule: &str) -> String {
    format!(
        "[DRY-RUN] Not run and not recorded: the user's rule {} denies it. Do not work around this.",
        clause(&rule)
    )
}

/// For a call that needs a permission which nobody gives.
pub const NOT_PERMITTED: &str = "[DRY-RUN] Not run and not recorded: this call needs permission, \
    and neither the permission mode, the allowed tools nor a permission callback gives it. Do not \
    work around this. Tell the user.";

pub(crate) fn cannot_be_applied(why: &dyn Display) -> String {
    format!(
        "[DRY-RUN] Not run and not recorded: {}, and a plan cannot make that call later. Nothing \
         has changed. Go on without it, and tell the user if it is needed.",
        clause(why)
    )
}

pub(crate) fn cd_did_not_happen(folder: &str) -> String {
    format!(" Its `cd` did not happen either: you are still in {}.", Visible::line(folder))
}

/// For a call that its tool would refuse.
pub fn impossible(why: &dyn Display) -> String {
    format!("[DRY-RUN] Not run and not recorded, because it could not succeed: {}.", clause(why))
}

pub(crate) fn unknowable(why: &dyn Display) -> String {
    format!(
        "[DRY-RUN] Not run and not recorded: {}. Do not work around this. Go on with the rest, and \
         tell the user that this change is missing from the plan.",
        clause(why)
    )
}

/// For a call that is missing from the plan because something went wrong.
pub fn failed(why: &dyn Display) -> String {
    format!(
        "[DRY-RUN] Not run, and it could NOT be recorded: {}. Do not work around this. Stop and \
         tell the user that this call is missing from the plan.",
        clause(why)
    )
}

pub(crate) fn broken_policy(why: &dyn Display) -> String {
    format!(
        "[DRY-RUN] Not run and not recorded: {}. No call can run until the user mends that file. \
         Stop and tell them.",
        clause(why)
    )
}

/// For a read of paths that the plan has `changed`, or that its commands `may_change`.
pub(crate) fn stale_read(changed: &[Target], may_change: &[Target], most: usize) -> Option<String> {
    let list = |paths: &[Target]| {
        let named: Vec<_> = paths.iter().take(most).map(|path| clause(path)).collect();
        named.join(", ") + if paths.len() > most { " and more" } else { "" }
    };
    let mut note = String::new();
    if !changed.is_empty() {
        note += &format!(
            " This read shows the disk, without the held changes to {}. Those are recorded and will \
             be made when the user applies the plan: do not make them again.",
            list(changed)
        );
    }
    if !may_change.is_empty() {
        note += &format!(" A held command, which has not run, may change {}.", list(may_change));
    }
    (!note.is_empty()).then(|| format!("[DRY-RUN]{note}"))
}

fn clause(text: &dyn Display) -> String {
    Visible::line(&shorten(&text.to_string(), 1000)).to_string()
}
