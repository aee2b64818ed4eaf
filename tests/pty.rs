//! A program on a real terminal, and what its screen shows.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

/// Only so that a test which would hang fails.
const PATIENCE: Timespec = Timespec { tv_sec: 120, tv_nsec: 0 };

pub struct Terminal {
    master: File,
    pub child: Child,
    /// Every byte so far.
    pub output: Vec<u8>,
    pub emulator: vt100::Parser,
}

impl Terminal {
    /// Runs `command` with this terminal as its only one, whatever terminal the tests have.
    pub fn start(command: &Command, columns: u16, rows: u16) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        tcsetwinsize(
            &master,
            Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 },
        )
        .unwrap();
        let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let side = || File::options().read(true).write(true).open(&name).unwrap();
        let mut session = Command::new("setsid");
        session.arg("--ctty").arg(command.get_program()).args(command.get_args());
        session.env_clear().env("TERM", "xterm").current_dir(command.get_current_dir().unwrap());
        session.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let child = session.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        Self {
            master: master.into(),
            child,
            output: Vec::new(),
            emulator: vt100::Parser::new(rows, columns, 0),
        }
    }

    /// Waits until the screen shows `words`.
    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Self {
        let started = Instant::now();
        while !self.screen().contains(words) {
            let has_time = started.elapsed().as_secs() < PATIENCE.tv_sec as u64;
            assert!(has_time && self.read_more(), "no {words:?} on\n{}", self.screen());
        }
        self
    }

    /// Takes in what is written in the next moment. Some programs never stop drawing.
    pub fn settled(&mut self) -> &mut Self {
        std::thread::sleep(Duration::from_millis(600));
        while poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&Timespec::default()))
            .unwrap()
            > 0
            && self.read_more()
        {}
        self
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn screen(&self) -> String {
        self.emulator.screen().contents()
    }

    /// Waits for the end, and for all that was written.
    pub fn code(&mut self) -> i32 {
        while self.read_more() {}
        self.child.wait().unwrap().code().unwrap_or(-1)
    }

    fn read_more(&mut self) -> bool {
        let is_ready =
            poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&PATIENCE)).unwrap() > 0;
        assert!(is_ready, "nothing more comes after\n{}", self.screen());
        let mut more = [0; 1 << 16];
        let length = self.master.read(&mut more).unwrap_or(0);
        self.output.extend(&more[..length]);
        self.emulator.process(&more[..length]);
        length > 0
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
