//! Being asked, through a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::scratch::{DRYRUN, Scratch};

struct Terminal {
    master: File,
    child: Child,
    screen: Vec<u8>,
}

impl Terminal {
    fn start(scratch: &Scratch, verb: &str) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let side = || File::options().read(true).write(true).open(&name).unwrap();
        let mut command = scratch.command(DRYRUN);
        let child = command
            .arg(verb)
            .env("TERM", "xterm")
            .stdin(side())
            .stdout(side())
            .stderr(side())
            .spawn();
        Self { master: master.into(), child: child.unwrap(), screen: Vec::new() }
    }

    #[track_caller]
    fn wait_for(&mut self, words: &str) -> &mut Self {
        while !String::from_utf8_lossy(&self.screen).contains(words) {
            let mut more = [0; 4096];
            let length = self.master.read(&mut more).unwrap_or(0);
            assert!(length > 0, "no {words:?} in {}", String::from_utf8_lossy(&self.screen));
            self.screen.extend(&more[..length]);
        }
        self
    }

    fn answer(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn code(&mut self) -> i32 {
        self.child.wait().unwrap().code().unwrap()
    }
}

#[test]
fn only_a_typed_yes_applies_and_undoes() {
    let scratch = Scratch::new();
    scratch.write("f", "");
    for (verb, keys, code, exists) in [
        ("apply", "\n", 1, false),
        ("apply", "\x04", 1, false),
        ("apply", " Yes\n", 0, true),
        ("undo", "n\n", 1, true),
        ("undo", "y\n", 0, false),
    ] {
        let mut terminal = Terminal::start(&scratch, verb);
        terminal.wait_for("\x1b[1m").wait_for(" f\r\n").wait_for("[y/N]");
        assert_eq!((terminal.answer(keys).code(), scratch.read("f").is_some()), (code, exists));
    }
}

#[test]
fn a_plan_that_grew_while_it_was_shown_is_refused() {
    let scratch = Scratch::new();
    scratch.write("shown", "");
    let mut terminal = Terminal::start(&scratch, "apply");
    terminal.wait_for("[y/N]");
    scratch.write("unseen", "");
    assert_eq!(terminal.answer("y\n").wait_for("changed since it was shown").code(), 1);
    assert!(scratch.snapshot().is_empty());
}

#[test]
fn uncounted_deletes_get_a_question_of_their_own() {
    let scratch = Scratch::new().with("old.log", "");
    scratch.bash("find . -name '*.log' -mtime -3 -delete");
    for (keys, code, exists) in [("n\n", 1, true), ("y\n", 0, false)] {
        let mut terminal = Terminal::start(&scratch, "apply");
        terminal.wait_for("Apply?").answer("y\n").wait_for("unknown number of files");
        assert_eq!(
            (terminal.answer(keys).code(), scratch.read("old.log").is_some()),
            (code, exists)
        );
    }
}
