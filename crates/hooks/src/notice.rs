//! Everything that the agent is told.

use std::fmt::Display;

use dryrun_plan::Target;
use dryrun_plan::text::{Visible, shorten};

use crate::preview::Preview;

pub const SESSION_START: &str = "This session is a dry run. Reads run as usual. Every write (a \
    file tool, a shell command that changes or might change something, a writing MCP tool) is \
    held: its answer says [DRY-RUN], it does not happen now, and it is recorded in a plan that the \
    user will review and apply. So work as usual, and make each change once, in order. Do not \
    retry a held call or look for another way to do it. Commands and searches see the files \
    without the held changes. If an edit fails because its text is only in the plan, write the \
    whole file again instead. Make your edits before any command that names the file. A held \
    command has no result: never invent one, and do not say that a held test passed. When you \
    finish, say that the changes are planned, not made, and that `dryrun show` lists them.";

const CARRY_ON: &str = "Carry on with the task as if it will be done. Do not retry it and do not \
    work around it. It has no result: do not invent one.";

pub const NEW_PLAN: &str = " The earlier plan was applied or discarded, so this starts a new one. \
    Read files again before you rely on earlier changes.";

pub const NO_ACTIONS: &str = " As the files stand, it would change nothing.";

pub const CALLBACK_FAILED: &str = " (The user's dry-run callback failed on it.)";

pub const SHOWS_THE_PLAN: &str = "[DRY-RUN] This result does show the file with its held changes.";

pub const DELETED_IN_PLAN: &str = "[DRY-RUN] A held change deletes or moves this file.";

pub const MIRRORED: &str = "[DRY-RUN] That was a copy of the file with its held changes, which are \
    recorded in the plan. The real file is unchanged for now. Go on using its real path.";

const HELD: &str = "[DRY-RUN] Held and recorded in the plan, not run.";
const RETRY: &str = "[DRY-RUN] This repeats your last held call.";

/// Our own words in a client's report of a call, if they say that it is in the plan.
pub fn held_in(report: &str) -> Option<&str> {
    report
        .find("[DRY-RUN]")
        .map(|start| &report[start..])
        .filter(|it| it.starts_with(HELD) || is_retry(it))
}

pub fn is_retry(message: &str) -> bool {
    message.starts_with(RETRY)
}

pub fn held(preview: &Preview) -> String {
    format!("{HELD} {preview}. {CARRY_ON}")
}

pub fn retried(preview: &Preview) -> String {
    format!(
        "{RETRY} That is already recorded, and stays in the \
         plan once. {preview}. {CARRY_ON}"
    )
}

pub fn held_after_all(preview: &Preview) -> String {
    format!(
        "[DRY-RUN] Ignore the error of this edit, which comes from checking it against the disk. It \
         fits the held content, and is recorded in the plan: {preview}. {CARRY_ON}"
    )
}

pub fn overtaken(preview: &Preview) -> String {
    format!(
        "[DRY-RUN] This edit is NOT in the plan, though calls that you sent after it are: {preview}. \
         Send it again on its own, and then any of those calls that must follow it."
    )
}

pub fn cd_did_not_happen(folder: &str) -> String {
    format!(" Its `cd` did not happen either: you are still in {}.", Visible::line(folder))
}

pub fn unlisted_mcp_tool() -> &'static str {
    " If this tool only reads, the user can list it in AGENT_MCP_READ_TOOLS; \
     AGENT_MCP_WRITE_TOOLS lists the tools to hold."
}

pub fn impossible(why: &dyn Display) -> String {
    format!("[DRY-RUN] Not run and not recorded, because it could not succeed: {}.", clause(why))
}

pub fn unknowable(why: &dyn Display) -> String {
    format!(
        "[DRY-RUN] Not run and not recorded: {}. Do not work around this. Go on with the rest, and \
         tell the user that this change is missing from the plan.",
        clause(why)
    )
}

pub fn failed(why: &dyn Display) -> String {
    format!(
        "[DRY-RUN] Not run, and it could NOT be recorded: {}. Do not work around this. Stop and \
         tell the user that this call is missing from the plan.",
        clause(why)
    )
}

pub fn broken_policy(why: &dyn Display) -> String {
    format!(
        "[DRY-RUN] Not run and not recorded: {}. No call can run until the user mends that file. \
         Stop and tell them.",
        clause(why)
    )
}

/// For a read of paths that the plan has `changed`, or that its commands `may_change`.
pub fn stale_read(changed: &[Target], may_change: &[Target], most: usize) -> Option<String> {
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
