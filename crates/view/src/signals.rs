//! Passing signals down to the command, so that each process above it outlives it.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, c_int, c_void, siginfo_t};
use rustix::process::Pid;

/// A process, or else a descriptor.
static RECEIVER: AtomicI32 = AtomicI32::new(0);
static ONLY_FROM_OUTSIDE: AtomicBool = AtomicBool::new(false);

#[cfg(target_os = "linux")]
use libc::__errno_location as errno;
#[cfg(not(target_os = "linux"))]
use libc::__error as errno;

/// Whose signals are passed on.
#[derive(PartialEq)]
pub(crate) enum From {
    Anyone,
    /// Not those of an overlay's own processes, which may well run `pkill`.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Outside,
}

pub(crate) fn forward_to(child: Pid, from: From) {
    RECEIVER.store(child.as_raw_nonzero().get(), SeqCst);
    ONLY_FROM_OUTSIDE.store(from == From::Outside, SeqCst);
    handle_with(forward as *const () as usize);
}

/// Writes the number of each to `line`, as a byte.
pub(crate) fn write_to(line: BorrowedFd) {
    RECEIVER.store(line.as_raw_fd(), SeqCst);
    handle_with(write as *const () as usize);
}

pub(crate) fn stop_forwarding() {
    handle_with(libc::SIG_DFL);
}

fn handle_with(handler: usize) {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        // SAFETY: all zeros is a valid `sigaction`, and both handlers are safe to run as one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            // Under `nohup` it stays ignored.
            if action.sa_sigaction != libc::SIG_IGN {
                (action.sa_sigaction, action.sa_flags) =
                    (handler, libc::SA_SIGINFO | libc::SA_RESTART);
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
}

extern "C" fn forward(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, and `kill` is safe in a handler.
    unsafe {
        // The terminal sends a key's signal to the whole group, the command included.
        #[cfg(target_os = "linux")]
        let is_a_key = signal != SIGHUP && (*info).si_code == libc::SI_KERNEL;
        #[cfg(not(target_os = "linux"))]
        let is_a_key = matches!(signal, SIGINT | SIGQUIT) && is_in_foreground();
        if !is_a_key && (!ONLY_FROM_OUTSIDE.load(SeqCst) || (*info).si_pid() == 0) {
            let before = *errno();
            libc::kill(RECEIVER.load(SeqCst), signal);
            *errno() = before;
        }
    }
}

/// Whether the receiver gets the signals of this process's terminal.
#[cfg(not(target_os = "linux"))]
fn is_in_foreground() -> bool {
    // SAFETY: these calls only read, and are safe in a handler.
    unsafe { (0..3).any(|fd| libc::tcgetpgrp(fd) == libc::getpgid(RECEIVER.load(SeqCst))) }
}

extern "C" fn write(signal: c_int, _: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: `write` is safe in a handler, and reads one byte.
    unsafe {
        let before = *errno();
        libc::write(RECEIVER.load(SeqCst), [signal as u8].as_ptr().cast(), 1);
        *errno() = before;
    }
}
