//! `dryrun hook`.

use std::io::{self, Read, Write};
use std::panic;
use std::process::ExitCode;

use agent_dryrun::DryRunHooks;
use agent_dryrun::claude::{Answer, MAX_PAYLOAD_BYTES};

/// The only failing exit code that makes a client hold the call. With any other, it runs.
const BLOCK: u8 = 2;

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
    let answer = panic::catch_unwind(answer).unwrap_or_else(|_| Answer::failed("dryrun panicked"));
    let why = match answer {
        Answer::Silence => return ExitCode::SUCCESS,
        Answer::Block(why) => why,
        Answer::Json(json) => match io::stdout().write_all(format!("{json}\n").as_bytes()) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => format!("[DRY-RUN] Not run: dryrun could not give its answer: {error}"),
        },
    };
    let _ = writeln!(io::stderr(), "{why}");
    ExitCode::from(BLOCK)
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
            hooks.build().answer_claude(&payload)
        }
        Err(error) => Answer::failed(&format!("cannot read the hook's payload: {error}")),
    }
}
