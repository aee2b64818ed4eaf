//! This program inside a view, where it is the agent's hook.

use std::io::{self, Write};
use std::net::Shutdown;
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use dryrun_clients::host::launch::{FORWARD, UNCONFINED};
use dryrun_clients::host::probe;
use dryrun_clients::wire::{Answer, answer_lines, read_payload};
use dryrun_engine::{Environment, Session};
use dryrun_mcp::Question;
use dryrun_view::Inside;
use serde::{Deserialize, Serialize};

use super::from_command::{GATE, Reply, Request, SSH};
use super::notice;
use super::stand_in::StandIn;
use crate::trial;

/// The first byte of a message to the supervisor. A hook's payload follows.
pub(super) const FROM_HOOK: u8 = b'H';
/// A [`Question`] follows, with the list that answers it.
pub(super) const LISTED: u8 = b'L';
/// A shell follows that is to be confined.
pub(super) const FROM_SHELL: u8 = b'S';
/// A command was started in a shell that is not confined.
pub(super) const FROM_GUARD: u8 = b'G';

/// How long a hook waits before it asks again, at first and at most.
const PAUSES: Range<Duration> = Duration::from_millis(4)..Duration::from_millis(250);

/// What the supervisor tells a hook to do.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Give the client this.
    Answer(Answer),
    /// Ask again, since an SDK program's own hooks have not answered. No other call waits meanwhile.
    Wait,
    /// List a server's tools, from this project, and ask again. What the server writes as it starts
    /// must land in the view.
    List(Box<Question>, PathBuf),
}

/// Whether this process is in a rehearsal's view.
pub fn is_inside() -> bool {
    Inside::of_this_process().is_some()
}

/// Whether this process is beside an agent in a view, whose calls the run's own hook answers.
pub fn has_run_hook() -> bool {
    Inside::of_this_process().is_some_and(|it| !it.is_confined())
}

/// If this process was started to be a view's helper, hook or shell, does that job and returns
/// the exit code. Call it first thing in `main`.
pub fn serve_if_asked() -> Option<u8> {
    dryrun_view::serve_if_helper();
    let inside = Inside::of_this_process()?;
    if let Some(shell) = StandIn::of_this_process(&inside) {
        return Some(shell.serve());
    }
    let mut arguments = std::env::args_os();
    match (arguments.next()? == *inside.program(), arguments.next()?.to_str()?) {
        (true, FORWARD) if arguments.next().is_some_and(|it| it == "--lines") => {
            Some(answer_lines(|it| forward(it).unwrap_or_else(unanswered)).is_err().into())
        }
        (true, FORWARD) => Some(serve_hook()),
        (true, verb @ (GATE | SSH)) => {
            let words = arguments.map(|it| it.to_string_lossy().into_owned()).collect();
            let reply = Request::of(verb, words).and_then(|it| it.send(&inside));
            Some(reply.unwrap_or_else(|why| Reply(dryrun_engine::notice::failed(&why), 1)).give())
        }
        (true, trial::WAIT_FIRST) => trial::wait_and_run(&inside, arguments),
        (true, UNCONFINED) => {
            let _ = ask(FROM_GUARD, &[]);
            Some(Answer::Block(notice::UNCONFINED.into()).give())
        }
        _ => None,
    }
}

/// Passes a payload on to the run, and its answer back.
pub(super) fn serve_hook() -> u8 {
    probe::bear_witness();
    read_payload().and_then(|it| forward(&it)).unwrap_or_else(unanswered).give()
}

fn unanswered(why: io::Error) -> Answer {
    Answer::failed(&format!("the run does not answer: {why}"))
}

fn forward(payload: &[u8]) -> io::Result<Answer> {
    let (mut pause, mut has_listed) = (PAUSES.start, false);
    loop {
        match serde_json::from_str(&io::read_to_string(ask(FROM_HOOK, payload)?)?)? {
            Order::Answer(answer) => return Ok(answer),
            Order::Wait => thread::sleep(pause),
            Order::List(..) if has_listed => {
                return Err(io::Error::other("it cannot keep a server's list of tools"));
            }
            Order::List(question, root) => {
                let (environment, arguments) = (&Environment::from_process(), &Default::default());
                let listing = question.list(&Session { root: &root, environment, arguments });
                io::read_to_string(ask(LISTED, &serde_json::to_vec(&(question, listing))?)?)?;
                has_listed = true;
            }
        }
        pause = (pause * 2).min(PAUSES.end);
    }
}

pub(super) fn ask(from: u8, message: &[u8]) -> io::Result<UnixStream> {
    let mut socket =
        UnixStream::connect(Inside::of_this_process().ok_or(io::ErrorKind::NotFound)?.socket())?;
    socket.write_all(&[from])?;
    socket.write_all(message)?;
    socket.shutdown(Shutdown::Write)?;
    Ok(socket)
}
