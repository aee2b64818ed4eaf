//! Random scripts give the same tree by hook and apply as by bash, and undo gives the original.

#[path = "../crates/shell/tests/shell/plain/generate.rs"]
pub mod generate;

use serde_json::json;

use crate::scratch::{DRYRUN, Scratch};
use generate::{Scenario, WORK};

/// `SEEDS=2000` makes a longer run of it.
#[test]
fn hook_then_apply_equals_bash() {
    let seeds = std::env::var("SEEDS").map_or(120, |seeds| seeds.parse().unwrap());
    let applied = (0..seeds).filter(|seed| check(*seed)).count();
    assert!(applied as u64 > seeds / 4, "only {applied} scripts became file actions");
}

fn check(seed: u64) -> bool {
    let scratch = Scratch::new();
    let (scenario, work) = (Scenario::new(seed), scratch.root.join(WORK));
    let scratch =
        scratch.with_variable("HOME", &work).with_variable("LC_ALL", "C").with("dryrun.toml", "");
    let in_shell = |script: &str, input: &[u8]| {
        let mut shell = scratch.command("bash");
        shell.args(["-c", &format!("umask {:o}\n{script}", scenario.umask)]).current_dir(&work);
        scratch.finish(shell.spawn().unwrap(), input)
    };
    scenario.plant(&scratch.root).unwrap();
    let original = scratch.snapshot();

    // Further scripts meet the tree that the earlier ones left in the plan.
    let mut followed = Vec::new();
    for script in [seed, !seed, seed << 32 | 1].map(|seed| Scenario::new(seed).script) {
        let mut payload = scratch.payload("Bash", json!({ "command": script }));
        payload["cwd"] = json!(work);
        let answer = in_shell(&format!("'{DRYRUN}' hook"), payload.to_string().as_bytes()).exits(0);
        if answer.stdout.contains("deny") && !answer.stdout.contains("would change nothing") {
            if scratch.actions().last().is_some_and(|action| action.starts_with("command")) {
                break;
            }
            followed.push(script);
        }
    }
    assert_eq!(scratch.snapshot(), original, "seed {seed}");
    if followed.is_empty() || scratch.actions().iter().all(|action| action.starts_with("command")) {
        return false;
    }

    let has_command = scratch.actions().last().unwrap().starts_with("command");
    let except = if has_command { "--except command" } else { "" };
    in_shell(&format!("'{DRYRUN}' apply --yes --max-actions 9999 {except}"), b"").exits(0);
    let applied = scratch.snapshot();
    in_shell(&format!("'{DRYRUN}' undo --yes"), b"").exits(0);
    assert_eq!(scratch.snapshot(), original, "seed {seed}: {followed:#?}");
    for script in &followed {
        _ = in_shell(script, b"")
    }
    assert_eq!(applied, scratch.snapshot(), "seed {seed}: {followed:#?}");
    true
}
