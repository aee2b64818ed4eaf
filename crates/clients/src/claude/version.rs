//! Which version of Claude Code is calling.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use dryrun_engine::{Call, Variables};

/// The oldest version that is known to call a hook for a skill's inline shell.
pub(super) const WITH_SKILL_HOOK: [u32; 3] = [2, 1, 345];

/// How much of the end of a transcript is searched.
const TAIL_BYTES: u64 = 1 << 20;

/// Whether `call` is to the Skill tool, in a version that may run its inline shell unseen.
pub(super) fn is_too_old_for(call: &Call, variables: &Variables) -> bool {
    if call.tool != "Skill" {
        return false;
    }
    let said = variables.text("AI_AGENT").and_then(|it| it.strip_prefix("claude-code_"));
    match in_transcript(call).or_else(|| numbers(said?)) {
        Some(version) => version < WITH_SKILL_HOOK,
        // Every version sets this for its hooks, and only old ones do not give their number.
        None => variables.get("CLAUDE_CODE_ENTRYPOINT").is_some(),
    }
}

/// The version that has written the last entry. A hook in an SDK's process has no other sign.
fn in_transcript(call: &Call) -> Option<[u32; 3]> {
    let mut file = File::open(call.details["transcript_path"].as_str()?).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    tail.rsplit(|byte| *byte == b'\n').find_map(|line| {
        numbers(serde_json::from_slice::<serde_json::Value>(line).ok()?["version"].as_str()?)
    })
}

fn numbers(version: &str) -> Option<[u32; 3]> {
    let mut parts = version.split(['.', '-', '_']).map(|it| it.parse().ok());
    Some([parts.next()??, parts.next()??, parts.next()??])
}
