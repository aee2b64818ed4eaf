//! This program, started again to serve a view, with a line to whoever has started it.

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::{env, fs, io};

use rustix::io::FdFlags;
use rustix::process::{Pid, WaitOptions, WaitStatus};

use crate::{Unavailable, confined, message};

/// The exit code when the view could not be made, as `env` and `timeout` have it.
pub(crate) const FAILED: i32 = 125;

/// A helper's `argv[0]`, and its job. That returns the exit code.
pub(crate) type Role = (&'static str, fn(&UnixStream) -> Result<i32, Unavailable>);

const ROLES: &[Role] = &[
    #[cfg(target_os = "linux")]
    crate::overlay::HELPER,
    confined::LEVEL,
    confined::RELAY,
];

/// If this process was started to serve a view, does that and never returns.
pub fn serve_if_helper() {
    let mut arguments = env::args_os();
    let name = arguments.next().unwrap_or_default();
    let Some((_, serve)) = ROLES.iter().find(|it| name == it.0) else { return };
    let Some(number) = arguments.next().and_then(|it| it.to_str()?.parse().ok()) else { return };
    // SAFETY: `command` left this descriptor open for this process alone.
    let line = unsafe { UnixStream::from_raw_fd(number) };
    process::exit(serve(&line).unwrap_or_else(|unavailable| {
        let _ = message::send(&line, &serde_json::to_vec(&unavailable).unwrap_or_default(), &[]);
        FAILED
    }));
}

/// The helper for `role`, which gets `line`.
pub(crate) fn command(role: Role, line: UnixStream) -> io::Result<Command> {
    // This one is still there after an upgrade.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let (mut command, line) = (Command::new(program), OwnedFd::from(line));
    command.arg0(role.0).arg(line.as_raw_fd().to_string());
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || Ok(rustix::io::fcntl_setfd(&line, FdFlags::empty())?)) };
    Ok(command)
}

/// Why a helper has ended that was to say `reply`.
pub(crate) fn failure(reply: &[u8], helper: &mut process::Child) -> Unavailable {
    let ended = helper.wait().map(|status| status.to_string()).unwrap_or_default();
    serde_json::from_slice(reply).unwrap_or_else(|_| Unavailable {
        why: format!("the view's helper ended without a word ({ended})"),
        remedy: "a program that starts views must call `serve_if_helper` first".into(),
    })
}

pub(crate) fn take_terminal() -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(rustix::process::ioctl_tiocsctty(io::stdin())?)
}

/// An open file or folder from before would still lead to the real thing.
pub(crate) fn close_inherited_on_exec() -> io::Result<()> {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    for entry in fs::read_dir(folder)? {
        if let Some(number @ 3..) = entry?.file_name().to_str().and_then(|it| it.parse().ok()) {
            // SAFETY: it is open, since no other thread runs yet, and only gets a flag.
            rustix::io::fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC)?;
        }
    }
    Ok(())
}

/// Reaps children until `child` ends, and returns its exit code.
pub(crate) fn wait_for(child: Pid) -> i32 {
    loop {
        match rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty())) {
            Ok(Some((ended, status))) if ended == child => return exit_code(status),
            Ok(_) => {}
            Err(_) => return FAILED,
        }
    }
}

/// As a shell has it.
pub(crate) fn exit_code(status: WaitStatus) -> i32 {
    status.exit_status().or(status.terminating_signal().map(|it| 128 + it)).unwrap_or(FAILED)
}

/// Says that `program` could not be started, and returns a shell's exit code for that.
pub(crate) fn cannot_run(program: &std::ffi::OsStr, error: &io::Error) -> (String, i32) {
    let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    (format!("Error: cannot run {program:?}: {error}"), code)
}
