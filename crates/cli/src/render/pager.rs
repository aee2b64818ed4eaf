//! Long output on a terminal goes through the person's pager.

use std::env;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::{Child, Command, Stdio};

use anstream::AutoStream;
use signal_hook::consts::SIGINT;

use super::lines::Printer;

/// Lets `print` write to the pager, or straight to stdout if there is none.
pub fn paged(print: impl FnOnce(&mut Printer<Box<dyn Write>>) -> io::Result<()>) -> io::Result<()> {
    let mut pager = start();
    let out: Box<dyn Write> = match pager.as_mut().and_then(|pager| pager.stdin.take()) {
        Some(pipe) => {
            let pipe: Box<dyn Write> = Box::new(BufWriter::new(pipe));
            Box::new(AutoStream::new(pipe, AutoStream::choice(&io::stdout())))
        }
        None => Box::new(super::stdout()),
    };
    let mut printer = Printer::new(out, &io::stdout());
    let printed = print(&mut printer).and_then(|()| printer.out.flush());
    drop(printer);
    pager.map(|mut pager| pager.wait()).transpose().and(printed)
}

fn start() -> Option<Child> {
    let can_page = io::stdout().is_terminal() && env::var("TERM").is_ok_and(|it| it != "dumb");
    let pager = env::var("DRYRUN_PAGER").or(env::var("PAGER")).unwrap_or("less".into());
    let words = shell_words::split(&pager).ok().filter(|_| can_page)?;
    let mut command = Command::new(words.first()?);
    // Colours get through, and what fits on one screen needs no key.
    let less = env::var("LESS").map_or("FRX".into(), |own| own + " -R");
    let child = command.args(&words[1..]).env("LESS", less).stdin(Stdio::piped()).spawn().ok()?;
    // Ctrl-C is the pager's. Were this process to end first, the shell would take the terminal.
    let _ = signal_hook::flag::register(SIGINT, Default::default());
    Some(child)
}
