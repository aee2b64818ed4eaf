//! The process that confines itself and starts others. When it ends, so do they.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{self, Child, Command, ExitStatus};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::{fs, thread};

use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions};
use serde::{Deserialize, Serialize};

use super::proof::Decoys;
use super::relay::{self, Job};
use super::{Rules, system};
use crate::helper::{self, Role};
use crate::{Unavailable, inside, lock, message, signals, ssh_agent};

pub(crate) const LEVEL: Role = ("dryrun-level", serve);

const READY: &[u8] = b"{}";
const KILLED: i32 = 128 + 9;

/// A level, as its owner has it. It is ended when this is dropped.
pub(super) struct Level {
    pub pid: Pid,
    helper: Mutex<Child>,
    /// When this closes, it ends.
    line: UnixStream,
    /// Tells the other levels of it.
    entry: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub rules: Rules,
    pub decoys: Decoys,
    /// Without one, it takes those that are relayed to it.
    pub command: Vec<OsString>,
    #[serde(with = "crate::spec::raw")]
    pub folder: PathBuf,
    pub has_own_terminal: bool,
    pub greeting: Option<String>,
}

/// The relayed commands that have not ended, each with the line to its relay.
#[derive(Default)]
struct Jobs {
    running: Mutex<HashMap<Pid, UnixStream>>,
    has_more: Condvar,
}

impl Level {
    /// `files` are a lock that it holds until its last process has ended, and the line for its reports.
    pub fn start(
        orders: &Orders,
        files: &[BorrowedFd],
        set_up: impl FnOnce(&mut Command),
    ) -> Result<Self, Unavailable> {
        let spawn = || {
            let (ours, theirs) = UnixStream::pair()?;
            let mut command = helper::command(LEVEL, theirs)?;
            set_up(&mut command);
            io::Result::Ok((command.spawn()?, ours))
        };
        let (mut helper, mut line) = spawn().map_err(failed("start the view's helper"))?;
        let pid = Pid::from_child(&helper);
        let entry = orders.rules.inside.inner_levels().join(pid.to_string());
        let entry = Some(entry).filter(|it| !orders.rules.is_agent && fs::write(it, "").is_ok());
        let text = serde_json::to_string(orders).expect("orders always serialize") + "\n";
        let sent = message::send(&line, b".", files).and_then(|()| line.write_all(text.as_bytes()));
        let (reply, _) = sent.and_then(|()| message::receive(&line, 16 << 10)).unwrap_or_default();
        if reply != READY {
            let _ = line.shutdown(Shutdown::Both).and(entry.map_or(Ok(()), fs::remove_file));
            return Err(helper::failure(&reply, &mut helper));
        }
        Ok(Self { pid, helper: helper.into(), line, entry })
    }

    /// A line on which it takes one command.
    pub fn connect(&self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        message::send(&self.line, b".", &[theirs.as_fd()]).map(|()| ours)
    }

    pub fn stop(&self) {
        let _ = self.line.shutdown(Shutdown::Write);
    }

    pub fn wait(&self) -> io::Result<ExitStatus> {
        lock(&self.helper).wait()
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        self.stop();
        let _ = self.wait();
        let _ = self.entry.as_ref().map(fs::remove_file);
    }
}

fn serve(line: &UnixStream) -> Result<i32, Unavailable> {
    let (orders, _lock) = confine(line)?;
    let Orders { rules, command, folder, greeting, .. } = orders;
    let Some((program, arguments)) = command.split_first() else {
        serve_jobs(line, &Arc::new(rules));
        system::end_all();
        return Ok(0);
    };
    let line = line.try_clone().map_err(failed("follow the run"))?;
    greeting.inspect(|line| eprintln!("{line}"));
    let mut command = Command::new(program);
    command.args(arguments).current_dir(&folder).env("PWD", &folder);
    let child = prepare(&mut command, &rules).spawn();
    thread::spawn(move || {
        let _ = io::copy(&mut &line, &mut io::sink());
        system::end_all();
        process::exit(KILLED);
    });
    let code = match child {
        Ok(child) => {
            signals::forward_to(Pid::from_child(&child), signals::From::Anyone);
            helper::wait_for(Pid::from_child(&child))
        }
        Err(error) => {
            let (message, code) = helper::cannot_run(program, &error);
            eprintln!("{message}");
            code
        }
    };
    system::end_all();
    Ok(code)
}

/// Takes its orders, confines this process by them, and says that it is ready.
fn confine(line: &UnixStream) -> Result<(Orders, std::os::fd::OwnedFd), Unavailable> {
    let receive = || {
        let [lock, reports] =
            message::receive(line, 1)?.1.try_into().or(Err(io::ErrorKind::InvalidData))?;
        let mut text = String::new();
        BufReader::new(line).read_line(&mut text)?;
        helper::close_inherited_on_exec()?;
        io::Result::Ok((serde_json::from_str::<Orders>(&text)?, lock, reports))
    };
    let (orders, lock, reports) = receive().map_err(failed("read the view's description"))?;
    if orders.has_own_terminal && !orders.command.is_empty() {
        helper::take_terminal().map_err(failed("take the view's terminal"))?;
    }
    system::confine(&orders.rules, reports.into()).map_err(failed("confine the view"))?;
    orders.decoys.try_out(&orders.rules)?;
    message::send(line, READY, &[]).map_err(failed("report back"))?;
    Ok((orders, lock))
}

/// Gives `command` what those of this level have.
fn prepare<'c>(command: &'c mut Command, rules: &Rules) -> &'c mut Command {
    if !rules.is_online && rules.inside.ssh_agent().exists() {
        command.env(ssh_agent::VARIABLE, rules.inside.ssh_agent());
    }
    if rules.is_agent { command } else { command.env(inside::CONFINED_VARIABLE, "1") }
}

/// Returns once `line` is closed.
fn serve_jobs(line: &UnixStream, rules: &Arc<Rules>) {
    // It has no terminal then, on which a command would be stopped.
    let _ = rustix::process::setsid();
    let jobs = Arc::<Jobs>::default();
    let own = jobs.clone();
    thread::spawn(move || own.reap());
    while let Some(relay) = message::receive(line, 1).ok().and_then(|mut it| it.1.pop()) {
        let (jobs, rules) = (jobs.clone(), rules.clone());
        thread::spawn(move || jobs.run(relay.into(), &rules));
    }
    // None may start from here on.
    std::mem::forget(lock(&jobs.running));
}

impl Jobs {
    fn run(&self, line: UnixStream, rules: &Rules) -> io::Result<()> {
        let mut input = BufReader::new(&line);
        let mut command = Job::receive(&line, &mut input)?;
        let mut running = lock(&self.running);
        let pid = match prepare(&mut command, rules).spawn() {
            Ok(child) => Pid::from_child(&child),
            Err(error) => {
                let (message, code) = helper::cannot_run(command.get_program(), &error);
                return relay::answer(&line, code, &message);
            }
        };
        running.insert(pid, line.try_clone()?);
        self.has_more.notify_one();
        // Its streams must close when it ends.
        drop((running, command));
        for signal in relay::signals(input) {
            let running = lock(&self.running);
            if running.contains_key(&pid) {
                rustix::process::kill_process_group(pid, signal)?;
            }
        }
        Ok(())
    }

    /// Reaps every child, also those that a command has left behind.
    fn reap(&self) {
        loop {
            // It is only looked at, since `spawn` itself reaps one that could not be started.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let has_children = rustix::process::waitid(WaitId::All, options).is_ok();
            let mut running = lock(&self.running);
            while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                if let Some(line) = running.remove(&pid) {
                    let _ = relay::answer(&line, helper::exit_code(status), "");
                }
            }
            if !has_children && running.is_empty() {
                drop(self.has_more.wait(running).unwrap_or_else(PoisonError::into_inner));
            }
        }
    }
}

fn failed(step: &'static str) -> impl Fn(io::Error) -> Unavailable {
    move |error| Unavailable {
        why: format!("cannot {step}: {error}"),
        remedy: system::REMEDY.into(),
    }
}
