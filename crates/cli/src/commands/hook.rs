//! `dryrun hook`.

use std::io::{self, Read};
use std::panic;
use std::process::ExitCode;

use agent_dryrun::DryRunHooks;
use agent_dryrun::claude::{Answer, MAX_PAYLOAD_BYTES};

#[derive(clap::Args)]
pub struct Arguments {
    /// The client that calls the hook
    #[arg(long, value_enum, ignore_case = true, default_value_t = Agent::Claude)]
    agent: Agent,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Agent {
    Claude,
}

pub fn run() -> ExitCode {
    panic::catch_unwind(answer).unwrap_or_else(|_| Answer::failed("dryrun panicked")).give().into()
}

fn answer() -> Answer {
    let mut hooks =
        DryRunHooks::builder().automatic_plans().receives_skill_commands().on_dry_run(|_, _, _| {});
    // The payload's folder follows the agent's `cd`. This one stays.
    if let Some(project) = std::env::var_os("CLAUDE_PROJECT_DIR").filter(|path| !path.is_empty()) {
        hooks = hooks.project(project);
    }
    let mut payload = Vec::with_capacity(8192);
    match io::stdin().take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(&mut payload) {
        Ok(length) => {
            if length > MAX_PAYLOAD_BYTES {
                // A client whose write fails may take the hook for broken, and run the call.
                let _ =
                    io::copy(&mut io::stdin().take(16 * MAX_PAYLOAD_BYTES as u64), &mut io::sink());
            }
            let hooks = hooks.build();
            dryrun_rehearsal::inside_answer(&hooks, &payload)
                .unwrap_or_else(|| hooks.answer_claude(&payload))
        }
        Err(error) => Answer::failed(&format!("cannot read the hook's payload: {error}")),
    }
}
