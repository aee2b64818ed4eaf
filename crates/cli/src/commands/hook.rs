//! `dryrun hook`.

use std::panic;
use std::process::ExitCode;

use agent_dryrun::wire::{Answer, read_payload};
use agent_dryrun::{Client, DryRunHooks};

#[derive(clap::Args)]
pub struct Arguments {
    /// The client that calls the hook
    #[arg(long, default_value = "claude", value_name = "claude|codex|gemini")]
    pub agent: Client,
}

pub fn run(client: Client) -> ExitCode {
    panic::catch_unwind(|| answer(client))
        .unwrap_or_else(|_| Answer::failed("dryrun panicked"))
        .give()
        .into()
}

fn answer(client: Client) -> Answer {
    dryrun_setup::doctor::bear_witness();
    let mut hooks =
        DryRunHooks::builder().automatic_plans().receives_skill_commands().on_dry_run(|_, _, _| {});
    // The payload's folder follows the agent's `cd`. This one stays. Gemini sets it too.
    if let Some(project) = std::env::var_os("CLAUDE_PROJECT_DIR")
        .filter(|path| !path.is_empty() && client != Client::Codex)
    {
        hooks = hooks.project(project);
    }
    match read_payload() {
        Ok(payload) => {
            let hooks = hooks.build();
            dryrun_rehearsal::inside_answer(&hooks, client, &payload)
                .unwrap_or_else(|| hooks.answer(client, &payload))
        }
        Err(error) => Answer::failed(&format!("cannot read the hook's payload: {error}")),
    }
}
