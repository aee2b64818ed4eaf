//! `dryrun hook`.

use std::panic::{self, RefUnwindSafe};
use std::process::ExitCode;
use std::sync::Arc;

use dryrun_clients::Client;
use dryrun_clients::host::probe;
use dryrun_clients::wire::{Answer, Request, answer_lines, read_payload};
use dryrun_engine::{Confined, Destination, Engine, Environment, Mode, Options};
use dryrun_mcp::Catalog;

use crate::cli::clients;

#[derive(clap::Args)]
pub struct Arguments {
    /// The client that calls the hook
    #[arg(long, default_value = Client::default().name(), value_parser = clients(), ignore_case = true)]
    pub agent: Client,

    /// Answer each line of a plugin's with one
    #[arg(long, hide = true)]
    pub lines: bool,
}

pub fn run(Arguments { agent, lines }: Arguments) -> ExitCode {
    serve(lines, |payload| answer(agent, payload).unwrap_or_else(|answer| answer))
}

/// Answers the payload on standard input, or each of a plugin's `lines`.
pub fn serve(lines: bool, answer: impl Fn(&[u8]) -> Answer + RefUnwindSafe) -> ExitCode {
    if lines {
        return answer_lines(answer).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let answer = || match read_payload() {
        Ok(payload) => answer(&payload),
        Err(error) => Answer::failed(&format!("cannot read the hook's payload: {error}")),
    };
    panic::catch_unwind(answer).unwrap_or_else(|_| Answer::failed("dryrun panicked")).give().into()
}

fn answer(client: Client, payload: &[u8]) -> Result<Answer, Answer> {
    let (environment, is_inside) = (Environment::from_process(), dryrun_rehearsal::is_inside());
    if is_inside && dryrun_rehearsal::has_run_hook() {
        return Ok(Answer::Silence);
    }
    probe::bear_witness();
    if !is_inside && environment.mode == Some(Mode::Execute) {
        return Ok(Answer::Silence);
    }
    let request = Request::parse(client, payload, &environment)?;
    if let Some(answer) = request.deferral_by(&environment.variables).filter(|_| !is_inside) {
        return Ok(answer);
    }
    let options = request.hook_options(environment);
    if is_inside {
        let engine = Engine::new(Options { mode: Some(Mode::DryRun), ..options });
        return Ok(request.answer(&engine, &mut Confined));
    }
    let (servers, destination) = (Some(Arc::new(Catalog::Listing) as _), Destination::Automatic);
    Ok(request.answer_held(&Engine::new(Options { servers, destination, ..options })))
}
