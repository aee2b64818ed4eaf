//! A terminal of its own for an agent, with the person's passed through.
//!
//! One key is kept back, and gives their terminal to another command for a while. The agent cannot
//! press it, since it never has that terminal.

mod modes;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Signal, kill_current_process_group, kill_process_group};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios, Winsize};
use signal_hook::consts::SIGWINCH;

/// The key, as people know it.
pub const KEY: &str = "Ctrl-\\";

/// Each key as a terminal sends it: plainly, by kitty's protocol with and without Num Lock, and by xterm's.
const REVIEW: [&[u8]; 4] = [b"\x1c", b"\x1b[92;5u", b"\x1b[92;133u", b"\x1b[27;5;92~"];
const SUSPEND: [&[u8]; 4] = [b"\x1a", b"\x1b[122;5u", b"\x1b[122;133u", b"\x1b[27;5;122~"];

/// How long an agent has to give up its terminal after Ctrl-Z, if that is what it does.
const TIME_TO_SUSPEND: Duration = Duration::from_millis(500);
const MOMENT: Timespec = Timespec { tv_sec: 0, tv_nsec: 30_000_000 };

/// Dropping it waits until the agent's last output has been shown.
#[derive(Default)]
pub(crate) struct Terminal {
    ends: Option<(File, File)>,
    relay: Option<JoinHandle<io::Result<()>>>,
}

impl Terminal {
    /// One like the person's, if standard input and output are that.
    pub fn open() -> io::Result<Option<Self>> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Ok(None);
        }
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
        grantpt(&master).and_then(|()| unlockpt(&master))?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let agents = rustix::fs::open(ptsname(&master, Vec::new())?, flags, Mode::empty())?;
        termios::tcsetattr(&agents, OptionalActions::Now, &termios::tcgetattr(io::stdin())?)?;
        termios::tcsetwinsize(&master, termios::tcgetwinsize(io::stdout())?)?;
        rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK)?;
        Ok(Some(Self { ends: Some((master.into(), agents.into())), relay: None }))
    }

    /// Gives it to `command`.
    pub fn attach(&self, command: &mut Command) {
        let end = || self.ends.as_ref().and_then(|(_, agents)| agents.try_clone().ok());
        if let (Some(input), Some(output), Some(errors)) = (end(), end(), end()) {
            command.stdin(input).stdout(output);
            if io::stderr().is_terminal() {
                command.stderr(errors);
            }
        }
    }

    /// Passes keys and output through from now on. The key runs `on_key`.
    pub fn start(&mut self, on_key: Vec<OsString>) -> io::Result<()> {
        let Some((master, _)) = self.ends.take() else { return Ok(()) };
        let (resized, sender) = UnixStream::pair()?;
        let handler = signal_hook::low_level::pipe::register(SIGWINCH, sender)?;
        let usual = termios::tcgetattr(io::stdin())?;
        let (watcher, keys) = Default::default();
        let mut relay =
            Relay { master, resized, usual, watcher, keys, on_key, suspends_until: None };
        self.relay = Some(thread::spawn(move || {
            let ended = relay.run();
            signal_hook::low_level::unregister(handler);
            relay.give_back().and(ended)
        }));
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.relay.take().map(JoinHandle::join);
    }
}

struct Relay {
    master: File,
    resized: UnixStream,
    /// The settings that the person's terminal had.
    usual: Termios,
    watcher: modes::Watcher,
    /// What the agent has not taken yet.
    keys: Vec<u8>,
    on_key: Vec<OsString>,
    suspends_until: Option<Instant>,
}

impl Relay {
    /// Returns once no process has the agent's terminal any more.
    fn run(&mut self) -> io::Result<()> {
        self.take_over()?;
        let (mut buffer, input) = (vec![0; 1 << 16], io::stdin());
        loop {
            let to_agent =
                if self.keys.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
            let mut waits = [
                PollFd::new(&self.master, to_agent),
                PollFd::new(&input, PollFlags::IN),
                PollFd::new(&self.resized, PollFlags::IN),
            ];
            let ready = match poll(&mut waits, self.suspends_until.map(|_| &MOMENT)) {
                Err(rustix::io::Errno::INTR) => continue,
                ready => ready?,
            };
            let [has_output, has_keys, is_resized] = waits.map(|it| !it.revents().is_empty());
            if has_output && !self.pass_output(&mut buffer)? {
                return Ok(());
            }
            if has_keys {
                match rustix::io::read(&input, &mut buffer[..])? {
                    0 => return Ok(()),
                    length => self.take_keys(&buffer[..length])?,
                }
            }
            if is_resized && self.resized.read(&mut buffer)? > 0 {
                self.resize(0)?;
            }
            if let Ok(taken) = self.master.write(&self.keys) {
                self.keys.drain(..taken);
            }
            if ready == 0 {
                self.follow_suspension()?;
            }
        }
    }

    /// Returns whether more may come.
    fn pass_output(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        match self.master.read(buffer) {
            Ok(length @ 1..) => {
                self.watcher.read(&buffer[..length]);
                show(&buffer[..length]).map(|()| true)
            }
            Err(error) => {
                Ok(matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted))
            }
            Ok(_) => Ok(false),
        }
    }

    /// A key comes by itself. The same bytes among others are pasted, or are the terminal's answer.
    fn take_keys(&mut self, keys: &[u8]) -> io::Result<()> {
        if REVIEW.contains(&keys) {
            return self.step_aside();
        }
        if SUSPEND.contains(&keys) {
            self.suspends_until = Some(Instant::now() + TIME_TO_SUSPEND);
        }
        self.keys.extend(keys);
        Ok(())
    }

    fn step_aside(&mut self) -> io::Result<()> {
        show((self.watcher.modes.leave() + "\x1b[?1049h\x1b[H\x1b[2J").as_bytes())?;
        self.give_back()?;
        if let Some((program, arguments)) = self.on_key.split_first() {
            let _ = Command::new(program).args(arguments).status();
        }
        self.take_over()?;
        termios::tcflush(io::stdin(), QueueSelector::IFlush)?;
        show(("\x1b[?1049l\x1b[?25h".to_owned() + &self.watcher.modes.enter()).as_bytes())?;
        if self.watcher.modes.has_other_screen() {
            // What it had drawn there is gone, and it draws again only for a new size.
            self.resize(1)?;
            thread::sleep(Duration::from_millis(100));
        }
        self.resize(0)
    }

    /// An agent that stops itself does so in a session of its own, of which no shell hears.
    fn follow_suspension(&mut self) -> io::Result<()> {
        if termios::tcgetattr(&self.master)?.local_modes.contains(LocalModes::ICANON) {
            self.suspends_until = None;
            self.give_back()?;
            kill_current_process_group(Signal::TSTP)?;
            // The signal may stop this thread a moment later.
            thread::sleep(Duration::from_millis(50));
            self.take_over()?;
            self.resize(0)?;
            kill_process_group(termios::tcgetpgrp(&self.master)?, Signal::CONT)?;
        }
        self.suspends_until = self.suspends_until.filter(|until| Instant::now() < *until);
        Ok(())
    }

    /// Gives the agent's terminal the size of the person's, less `narrower` columns.
    fn resize(&self, narrower: u16) -> io::Result<()> {
        let size = termios::tcgetwinsize(io::stdout())?;
        Ok(termios::tcsetwinsize(
            &self.master,
            Winsize { ws_col: size.ws_col.saturating_sub(narrower), ..size },
        )?)
    }

    fn take_over(&self) -> io::Result<()> {
        let mut raw = self.usual.clone();
        raw.make_raw();
        Ok(termios::tcsetattr(io::stdin(), OptionalActions::Drain, &raw)?)
    }

    fn give_back(&self) -> io::Result<()> {
        Ok(termios::tcsetattr(io::stdin(), OptionalActions::Drain, &self.usual)?)
    }
}

fn show(output: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(output).and_then(|()| out.flush())
}
