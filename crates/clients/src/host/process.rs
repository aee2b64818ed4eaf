//! Waiting for a client or a server, and talking to one in lines of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

pub(super) const TICK: Duration = Duration::from_millis(3);

/// How long a [`JsonLines`] gets to end, with what it has started, once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

/// How `child` has ended, if it does before `patience` is over.
pub fn wait_within(child: &mut Child, patience: Duration) -> io::Result<Option<ExitStatus>> {
    let since = Instant::now();
    loop {
        match child.try_wait()? {
            None if since.elapsed() < patience => thread::sleep(TICK),
            status => return Ok(status),
        }
    }
}

/// The same, and if it does not end, it is killed.
pub fn end_within(child: &mut Child, patience: Duration) -> io::Result<Option<ExitStatus>> {
    let status = wait_within(child, patience)?;
    if status.is_none() {
        child.kill()?;
        child.wait()?;
    }
    Ok(status)
}

/// A process that takes requests and gives answers as lines of JSON. Dropping this ends it.
pub(crate) struct JsonLines {
    child: Child,
    lines: Receiver<Value>,
}

impl JsonLines {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let values = output.lines().map_while(Result::ok).map(|it| serde_json::from_str(&it));
            values.flatten().try_for_each(|value| sender.send(value))
        });
        Ok(Self { child, lines })
    }

    /// If it has ended, no answer comes.
    pub fn send(&mut self, message: &Value) {
        if let Some(input) = &mut self.child.stdin {
            let _ = input.write_all(format!("{message}\n").as_bytes());
        }
    }

    /// The next line that is wanted, if one comes in time.
    pub fn receive(&self, patience: Duration, is_wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        let end = Instant::now() + patience;
        let next = || self.lines.recv_timeout(end.saturating_duration_since(Instant::now())).ok();
        std::iter::from_fn(next).find(is_wanted)
    }
}

impl Drop for JsonLines {
    fn drop(&mut self) {
        // It may be a launcher, and the program behind it ends only when its input does.
        self.child.stdin = None;
        let _ = end_within(&mut self.child, GRACE);
    }
}
