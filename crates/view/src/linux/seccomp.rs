//! The two system call filters.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, c_ulong, sock_filter,
};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const ARCHITECTURE: u32 = 0;

/// The oldest rename, which newer architectures do without.
#[cfg(target_arch = "x86_64")]
pub(super) const RENAME: c_long = libc::SYS_rename;
#[cfg(not(target_arch = "x86_64"))]
pub(super) const RENAME: c_long = -1;
#[cfg(target_arch = "x86_64")]
const RENAME_AT: c_long = libc::SYS_renameat;
#[cfg(not(target_arch = "x86_64"))]
const RENAME_AT: c_long = 38;

// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE_USED: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
const FIFTH_ARGUMENT: u32 = FIRST_ARGUMENT + 4 * 8;

/// Makes each rename and each `connect` of this thread and its children wait for the returned
/// listener. With `all_sends`, so does each send that may have an address.
pub(super) fn announce_calls(all_sends: bool) -> io::Result<OwnedFd> {
    let (allow, announce) = (end(libc::SECCOMP_RET_ALLOW), end(libc::SECCOMP_RET_USER_NOTIF));
    let mut program =
        vec![load(ARCHITECTURE_USED), jump_if(ARCHITECTURE, 1, 0), allow, load(NUMBER)];
    let sends = [libc::SYS_sendmsg, libc::SYS_sendmmsg].into_iter().filter(|_| all_sends);
    for call in [RENAME, RENAME_AT, libc::SYS_renameat2, libc::SYS_connect].into_iter().chain(sends)
    {
        program.extend([jump_if(call as u32, 0, 1), announce]);
    }
    if all_sends {
        program.extend([jump_if(libc::SYS_sendto as u32, 0, 5), load(FIFTH_ARGUMENT)]);
        program.extend([jump_if(0, 0, 2), load(FIFTH_ARGUMENT + 4), jump_if(0, 1, 0), announce]);
    }
    program.push(allow);
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // Since Linux 5.19, a signal need not interrupt a call that is being looked at.
    let listener = install(&program, flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
        .or_else(|_| install(&program, flags))?;
    // SAFETY: with that flag the call returns a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// Forbids the sockets that a network namespace does not keep in: those to a virtual machine's
/// host and, unless something else `sorts_paths`, those with a path.
pub(super) fn forbid_sockets(sorts_paths: bool) -> io::Result<()> {
    let also = if sorts_paths { libc::AF_VSOCK } else { libc::AF_UNIX };
    let program = [
        load(ARCHITECTURE_USED),
        jump_if(ARCHITECTURE, 0, 6),
        load(NUMBER),
        // A ring connects without a call that could be looked at. Programs do without one.
        jump_if(libc::SYS_io_uring_setup as u32, 5, 0),
        jump_if(libc::SYS_socket as u32, 0, 3),
        load(FIRST_ARGUMENT),
        jump_if(libc::AF_VSOCK as u32, 2, 0),
        jump_if(also as u32, 1, 0),
        end(libc::SECCOMP_RET_ALLOW),
        end(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
    ];
    install(&program, 0).map(drop)
}

fn install(program: &[sock_filter], flags: c_ulong) -> io::Result<c_long> {
    if ARCHITECTURE == 0 {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel copies the program, which outlives the call.
    match unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

const fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

/// Skips `if_equal` or `otherwise` instructions.
const fn jump_if(value: u32, if_equal: u8, otherwise: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | BPF_JEQ | BPF_K) as u16, jt: if_equal, jf: otherwise, k: value }
}

const fn end(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}
