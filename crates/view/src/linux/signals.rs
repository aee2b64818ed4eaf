//! Passing signals down to the command, so that each process above it outlives it.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, c_int, c_void, siginfo_t};
use rustix::process::Pid;

static CHILD: AtomicI32 = AtomicI32::new(0);
static ONLY_FROM_OUTSIDE: AtomicBool = AtomicBool::new(false);

/// Whose signals are passed on.
#[derive(PartialEq)]
pub(super) enum From {
    Anyone,
    /// Not those of the view's own processes, which may well run `pkill`.
    Outside,
}

pub(super) fn forward_to(child: Pid, from: From) {
    CHILD.store(child.as_raw_nonzero().get(), SeqCst);
    ONLY_FROM_OUTSIDE.store(from == From::Outside, SeqCst);
    handle_with(forward as *const () as usize);
}

pub(super) fn stop_forwarding() {
    handle_with(libc::SIG_DFL);
}

fn handle_with(handler: usize) {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        // SAFETY: all zeros is a valid `sigaction`, and `forward` is safe to run in a handler.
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
        let is_a_key = signal != SIGHUP && (*info).si_code == libc::SI_KERNEL;
        if !is_a_key && (!ONLY_FROM_OUTSIDE.load(SeqCst) || (*info).si_pid() == 0) {
            let errno = *libc::__errno_location();
            libc::kill(CHILD.load(SeqCst), signal);
            *libc::__errno_location() = errno;
        }
    }
}
