//! The proxy: a server's process, and the threads that carry lines to it and from it.
//!
//! `message` reads a client's line, `relay` decides where each line goes, `hints` follows the
//! server's tool list, and `gate` decides a call.

mod gate;
mod hints;
mod message;
mod relay;

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use dryrun_clients::host::process::{end_within, wait_within};
use dryrun_engine::Variables;
use rustix::process::{Pid, Signal, kill_process};

use gate::Gate;
use relay::{Line, Relay};

/// How often a quiet proxy looks at its server and at the stop flag.
const TICK: Duration = Duration::from_millis(200);
/// How long a server may be silent once its client has gone, before it is ended.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a server gets to end by itself, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// A dry-run proxy in front of a stdio MCP server. It is one conversation, with one open plan.
#[non_exhaustive]
pub struct Proxy {
    /// The server's program and arguments.
    pub server: Vec<String>,
    /// Where the server starts, and where the project is looked for. It must be absolute.
    pub folder: PathBuf,
    /// What plans and tool lists call the server. By default, a name made of hashes.
    pub name: Option<String>,
    /// The environment, of the dry run and of the server.
    pub variables: Variables,
    /// Whether this is inside a rehearsal. No plan is in reach there, so writes are turned down.
    pub is_in_rehearsal: bool,
    /// Once this is set, as by a signal, the proxy ends its server and returns.
    pub stop: Arc<AtomicBool>,
}

/// A proxy could not go on.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    /// The server did not start.
    #[error("cannot start the MCP server `{0}`")]
    Start(String, #[source] io::Error),
    /// The server failed, or ended while its client still needed it.
    #[error("the MCP server stopped ({0})")]
    Stopped(ExitStatus),
    /// The client could not be written to, or the server not be waited for.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A line, or `None` when there are no more.
enum Event {
    Client(Option<Vec<u8>>),
    Server(Option<Vec<u8>>),
}

/// Why the proxy stops relaying.
#[derive(PartialEq)]
enum Ending {
    /// The client has gone, and the server has said all that it had to.
    Finished,
    /// The server has gone first.
    ServerLeft,
    /// The server is no longer wanted.
    Dismissed,
}

impl Proxy {
    /// A proxy with this process's environment.
    pub fn new(server: Vec<String>, folder: PathBuf) -> Self {
        let variables = Variables::from_process();
        Self { server, folder, name: None, variables, is_in_rehearsal: false, stop: Arc::default() }
    }

    /// Starts the server and serves a client, until either is gone.
    pub fn run(
        self,
        from_client: impl Read + Send + 'static,
        mut to_client: impl Write,
    ) -> Result<(), ProxyError> {
        let mut child = self.start()?;
        let (sender, events) = mpsc::channel();
        read_lines(from_client, sender.clone(), Event::Client);
        read_lines(child.stdout.take().expect("it is piped"), sender.clone(), Event::Server);

        let mut relay = Relay::new(Gate::new(&self));
        let ending = self.serve(&mut relay, &mut child, &events, &mut to_client);
        let status = end(&mut child)?;
        let (stopped, was_needed) = (ProxyError::Stopped(status), relay.has_open_requests());
        for answer in relay.abandon(&stopped.to_string()) {
            // The client may well be gone too.
            let _ = write_line(&mut to_client, &answer);
        }
        match ending {
            Ok(Ending::Dismissed) => Ok(()),
            Ok(Ending::Finished) if status.success() && !was_needed => Ok(()),
            Ok(Ending::Finished | Ending::ServerLeft) => Err(stopped),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn start(&self) -> Result<Child, ProxyError> {
        let program = self.server.first().map_or("", String::as_str);
        Command::new(program)
            .args(self.server.iter().skip(1))
            .current_dir(&self.folder)
            .env_clear()
            .envs(self.variables.iter())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| ProxyError::Start(program.into(), error))
    }

    fn serve(
        &self,
        relay: &mut Relay,
        child: &mut Child,
        events: &Receiver<Event>,
        to_client: &mut impl Write,
    ) -> io::Result<Ending> {
        let mut to_server = child.stdin.take().map(write_lines);
        let (mut has_client, mut has_exited, mut last_event) = (true, false, Instant::now());
        while !self.stop.load(Ordering::SeqCst) {
            let lines = match events.recv_timeout(TICK) {
                Ok(Event::Client(Some(line))) => relay.hear_client(line),
                Ok(Event::Server(Some(line))) => relay.hear_server(line),
                Ok(Event::Client(None)) => {
                    has_client = false;
                    Vec::new()
                }
                Err(_) if !has_client && last_event.elapsed() > PATIENCE => break,
                // Its output stays open for as long as any process that it started has it.
                Err(_) if !has_exited => {
                    has_exited = child.try_wait()?.is_some();
                    continue;
                }
                Ok(Event::Server(None)) | Err(_) => {
                    return Ok(if has_client { Ending::ServerLeft } else { Ending::Finished });
                }
            };
            last_event = Instant::now();
            for line in lines {
                match line {
                    Line::ToClient(line) => write_line(to_client, &line)?,
                    Line::ToServer(line) => _ = to_server.as_ref().map(|it| it.send(line)),
                }
            }
            if !has_client && !relay.has_waiting_calls() {
                to_server = None;
            }
        }
        Ok(Ending::Dismissed)
    }
}

fn read_lines(
    source: impl Read + Send + 'static,
    events: Sender<Event>,
    event: fn(Option<Vec<u8>>) -> Event,
) {
    thread::spawn(move || {
        let lines = BufReader::new(source).split(b'\n').map_while(Result::ok);
        lines.map(Some).chain([None]).try_for_each(|line| events.send(event(line)).ok())
    });
}

/// Writes from a thread, so that a server which is slow to read holds up nothing else.
fn write_lines(mut sink: impl Write + Send + 'static) -> Sender<Vec<u8>> {
    let (sender, lines) = mpsc::channel::<Vec<u8>>();
    thread::spawn(move || lines.iter().try_for_each(|line| write_line(&mut sink, &line)));
    sender
}

fn write_line(sink: &mut impl Write, line: &[u8]) -> io::Result<()> {
    sink.write_all(line)?;
    sink.write_all(b"\n")?;
    sink.flush()
}

/// Waits for a server whose input is closed, and ends it if it stays.
fn end(child: &mut Child) -> io::Result<ExitStatus> {
    if let Some(status) = wait_within(child, GRACE)? {
        return Ok(status);
    }
    kill_process(Pid::from_child(child), Signal::TERM)?;
    end_within(child, GRACE)?.map_or_else(|| child.wait(), Ok)
}
