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

/// The calls by which a 32-bit program makes a socket.
const FOREIGN_SOCKET_CALLS: [u32; 2] =
    if cfg!(target_arch = "x86_64") { [102, 359] } else { [281; 2] };

/// Makes each rename of this thread and its children wait for the returned listener, and each call
/// that may name a socket's address.
pub(super) fn announce_calls() -> io::Result<OwnedFd> {
    let (allow, announce) = (end(libc::SECCOMP_RET_ALLOW), end(libc::SECCOMP_RET_USER_NOTIF));
    let mut program =
        vec![load(ARCHITECTURE_USED), jump_if(ARCHITECTURE, 1, 0), allow, load(NUMBER)];
    for call in [
        RENAME,
        RENAME_AT,
        libc::SYS_renameat2,
        libc::SYS_connect,
        libc::SYS_sendmsg,
        libc::SYS_sendmmsg,
    ] {
        program.extend([jump_if(call as u32, 0, 1), announce]);
    }
    // A plain `send` is a `sendto` with a null address.
    program.extend([
        jump_if(libc::SYS_sendto as u32, 0, 5),
        load(FIFTH_ARGUMENT),
        jump_if(0, 0, 2),
    ]);
    program.extend([load(FIFTH_ARGUMENT + 4), jump_if(0, 1, 0), announce, allow]);
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // Since Linux 5.19, a signal need not interrupt a call that is being looked at.
    let listener = install(&program, flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
        .or_else(|_| install(&program, flags))?;
    // SAFETY: with that flag the call returns a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// Forbids the sockets that a network namespace does not keep in: those to a virtual machine's
/// host and, unless the caller `is_watched`, those with a path.
pub(super) fn forbid_sockets(is_watched: bool) -> io::Result<()> {
    let also = if is_watched { libc::AF_VSOCK } else { libc::AF_UNIX };
    let (allow, forbid) =
        (end(libc::SECCOMP_RET_ALLOW), end(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32));
    let program = [
        load(ARCHITECTURE_USED),
        jump_if(ARCHITECTURE, 3, 0),
        // Nobody looks at such a program's calls, nor at what a ring does.
        load(NUMBER),
        jump_if(FOREIGN_SOCKET_CALLS[0], 8, 0),
        jump_if(FOREIGN_SOCKET_CALLS[1], 7, 6),
        load(NUMBER),
        jump_if(libc::SYS_io_uring_setup as u32, 5, 0),
        jump_if(libc::SYS_socket as u32, 0, 3),
        load(FIRST_ARGUMENT),
        jump_if(libc::AF_VSOCK as u32, 2, 0),
        jump_if(also as u32, 1, 0),
        allow,
        forbid,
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
