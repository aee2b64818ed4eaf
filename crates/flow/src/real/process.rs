//! Running a worker to its end, or ending it with all that it has started.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::journal::Ending;
use crate::stop::Stop;

const TICK: Duration = Duration::from_millis(10);

/// How long a job's processes get between being asked to end and being killed.
pub(super) const GRACE: Duration = Duration::from_secs(5);

/// How much longer its worker gets, to kill those that have left its group.
const LAST_STEP: Duration = Duration::from_millis(500);

/// How long output is waited for after the end, since a daemon may keep the pipe open.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// How much of a stream's start and end is kept. The end has room for a client's report.
const KEPT_BYTES: (usize, usize) = (8 << 10, 8 << 20);

/// What is done with a worker's two output streams.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Streams {
    /// Both go to `stdout`, in the order in which they were written.
    Merged,
    Apart,
}

pub(super) struct Ended {
    /// The exit code, or 128 plus the signal that ended it.
    pub code: u8,
    pub stdout: String,
    pub stderr: String,
    /// Why it was ended from here, if it was.
    pub stopped: Option<Ending>,
}

/// Runs `worker`, which makes itself the leader of a process group, and calls `tick` meanwhile.
pub(super) fn run(
    mut worker: Command,
    input: &str,
    streams: Streams,
    stop: &Stop,
    tick: &mut dyn FnMut(),
) -> io::Result<Ended> {
    let ((stdout, to_stdout), (stderr, mut to_stderr)) = (io::pipe()?, io::pipe()?);
    if streams == Streams::Merged {
        // This closes the second pipe, whose end would else be waited for.
        to_stderr = to_stdout.try_clone()?;
    }
    let mut child = worker.stdin(Stdio::piped()).stdout(to_stdout).stderr(to_stderr).spawn()?;
    // It holds this process's copies of the pipes, which would never close.
    drop(worker);
    let (stdin, input) = (child.stdin.take(), input.to_owned());
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
    let tails = [Tail::of(stdout), Tail::of(stderr)];

    let (status, stopped) = wait(&mut child, stop, tick)?;
    let deadline = Instant::now() + LAST_WORDS;
    let [stdout, stderr] = tails.map(|tail| tail.text_by(deadline));
    Ok(Ended { code: exit_code(status), stdout, stderr, stopped })
}

/// The exit code as a shell would give it.
pub(super) fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

fn wait(
    child: &mut Child,
    stop: &Stop,
    tick: &mut dyn FnMut(),
) -> io::Result<(ExitStatus, Option<Ending>)> {
    let leader = Pid::from_child(child);
    // A worker that has only just started has no group yet.
    let signal = |it| _ = kill_process_group(leader, it).or_else(|_| kill_process(leader, it));
    let mut asked = None;
    loop {
        let status = child.try_wait().inspect_err(|_| signal(Signal::KILL))?;
        tick();
        match (status, asked) {
            (Some(status), None) => return Ok((status, None)),
            (Some(status), Some((how, _))) => {
                let _ = kill_process_group(leader, Signal::KILL);
                return Ok((status, Some(how)));
            }
            (None, None) => {
                asked = stop.due().inspect(|_| signal(Signal::TERM)).zip(Some(Instant::now()));
            }
            (None, Some((_, when))) if when.elapsed() > GRACE + LAST_STEP => signal(Signal::KILL),
            (None, Some(_)) => {}
        }
        thread::sleep(TICK);
    }
}

/// The start and the end of a stream, which a thread keeps reading.
struct Tail {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    reader: JoinHandle<()>,
}

impl Tail {
    fn of(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<VecDeque<u8>>>::default();
        let shared = bytes.clone();
        let reader = thread::spawn(move || {
            let mut piece = [0; 16 << 10];
            while let Ok(length @ 1..) = stream.read(&mut piece) {
                let mut bytes = shared.lock().unwrap_or_else(PoisonError::into_inner);
                bytes.extend(&piece[..length]);
                let excess = bytes.len().saturating_sub(KEPT_BYTES.0 + KEPT_BYTES.1);
                if excess > 0 {
                    bytes.drain(KEPT_BYTES.0..KEPT_BYTES.0 + excess);
                }
            }
        });
        Self { bytes, reader }
    }

    fn text_by(self, deadline: Instant) -> String {
        while !self.reader.is_finished() && Instant::now() < deadline {
            thread::sleep(TICK / 10);
        }
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(bytes.make_contiguous()).into_owned()
    }
}
