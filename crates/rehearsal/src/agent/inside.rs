//! This program inside a view, where it is the agent's hook.

use std::fs::File;
use std::io::{self, Write};
use std::net::Shutdown;
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::Duration;

use agent_dryrun::wire::{Answer, Event, Request, read_payload};
use agent_dryrun::{Client, Decision, DryRunHooks, Route};
use dryrun_view::{CONFINED, INSIDE, PROGRAM, SOCKET};

use super::notice;
use super::stand_in::StandIn;

/// The argument with which the run's own hook is called.
pub(super) const FORWARD: &str = "ask-the-run";

/// The same, for a hook that only the stand-in shell answers. Any other shell fails on it.
pub(super) const THROUGH_STAND_IN: &str = "ask-the-run-through-its-shell";

/// The first byte of a message to the supervisor: a hook's payload, or a shell's script or call id.
pub(super) const FROM_HOOK: u8 = b'H';
pub(super) const FROM_SHELL: u8 = b'S';

/// How long a hook waits before it asks again, at first and at most.
const PAUSES: Range<Duration> = Duration::from_millis(4)..Duration::from_millis(250);

/// Whether this process is in a rehearsal's view.
pub fn is_inside() -> bool {
    Path::new(INSIDE).exists()
}

/// If this process was started to be a view's helper, hook or shell, does that job and returns
/// the exit code. Call it first thing in `main`.
pub fn serve_if_asked() -> Option<u8> {
    dryrun_view::serve_if_helper();
    if let Some(shell) = StandIn::of_this_process() {
        return Some(shell.serve());
    }
    let mut arguments = std::env::args_os();
    (arguments.next()? == PROGRAM && arguments.next()? == FORWARD).then(serve_hook)
}

/// Passes a payload on to the run, and its answer back.
pub(super) fn serve_hook() -> u8 {
    forward()
        .unwrap_or_else(|why| Answer::failed(&format!("the run does not answer: {why}")))
        .give()
}

/// What a hook that the user has installed answers inside a view. `None` outside any.
///
/// Beside the run's own hook it says nothing. An agent that some command has started is confined
/// with that command, so all that is left to do is to stop its changes to the outside.
pub fn inside_answer(hooks: &DryRunHooks, client: Client, payload: &[u8]) -> Option<Answer> {
    if !is_inside() {
        return None;
    }
    let request = match Request::parse(client, payload) {
        _ if Path::new(SOCKET).exists() => return Some(Answer::Silence),
        Ok(request) => request,
        Err(answer) => return Some(answer),
    };
    Some(match &request.event {
        Event::Before(call)
            if !matches!(
                hooks.route(call),
                Ok(Route::Read | Route::File(_) | Route::Shell { .. })
            ) =>
        {
            request.answer(Decision::TurnDown { message: notice::NOT_THE_RUNS_AGENT.into() })
        }
        _ => Answer::Silence,
    })
}

fn forward() -> io::Result<Answer> {
    // The client puts this file ahead of every command, in whatever shell it ends up using.
    if let Some(file) = std::env::var_os("CLAUDE_ENV_FILE") {
        let guard =
            format!("[ -e {CONFINED} ] || {{ echo '{}' >&2; exit 126; }}", notice::UNCONFINED);
        writeln!(File::options().create(true).append(true).open(file)?, "{guard}")?;
    }
    let payload = read_payload()?;
    let mut pause = PAUSES.start;
    loop {
        match serde_json::from_str(&io::read_to_string(ask(FROM_HOOK, &payload)?)?)? {
            Some(answer) => return Ok(answer),
            None => thread::sleep(pause),
        }
        pause = (pause * 2).min(PAUSES.end);
    }
}

pub(super) fn ask(from: u8, message: &[u8]) -> io::Result<UnixStream> {
    let mut socket = UnixStream::connect(SOCKET)?;
    socket.write_all(&[from])?;
    socket.write_all(message)?;
    socket.shutdown(Shutdown::Write)?;
    Ok(socket)
}
