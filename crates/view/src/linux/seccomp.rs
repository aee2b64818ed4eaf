//! The parts of system call filters.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, c_ulong, sock_filter,
};

#[cfg(target_arch = "x86_64")]
pub(crate) const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
pub(crate) const ARCHITECTURE: u32 = 0xc000_00b7;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) const ARCHITECTURE: u32 = 0;

/// The oldest rename, which newer architectures do without.
#[cfg(target_arch = "x86_64")]
pub(crate) const RENAME: c_long = libc::SYS_rename;
#[cfg(not(target_arch = "x86_64"))]
pub(crate) const RENAME: c_long = -1;
#[cfg(target_arch = "x86_64")]
pub(crate) const RENAME_AT: c_long = libc::SYS_renameat;
#[cfg(not(target_arch = "x86_64"))]
pub(crate) const RENAME_AT: c_long = 38;

// Offsets in `seccomp_data`.
pub(crate) const NUMBER: u32 = 0;
pub(crate) const ARCHITECTURE_USED: u32 = 4;

pub(crate) const ALLOW: sock_filter = end(libc::SECCOMP_RET_ALLOW);
pub(crate) const ANNOUNCE: sock_filter = end(libc::SECCOMP_RET_USER_NOTIF);

/// The end of a program that has loaded the call's number. It announces what may name a socket's
/// address, and allows all else.
pub(crate) fn announce_addresses() -> Vec<sock_filter> {
    let calls = [libc::SYS_connect, libc::SYS_sendmsg, libc::SYS_sendmmsg];
    let mut program = calls.map(|call| [jump_if(call as u32, 0, 1), ANNOUNCE]).concat();
    // A plain `send` is a `sendto` with a null address.
    program.extend([jump_if(libc::SYS_sendto as u32, 0, 5), load(argument(4)), jump_if(0, 0, 2)]);
    program.extend([load(argument(4) + 4), jump_if(0, 1, 0), ANNOUNCE, ALLOW]);
    program
}

/// Installs `program` for this thread and its children, and returns the listener for what it announces.
pub(super) fn listen(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // Since Linux 5.19, a signal need not interrupt a call that is being looked at.
    let listener = install(program, flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
        .or_else(|_| install(program, flags))?;
    // SAFETY: with that flag the call returns a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

pub(crate) fn install(program: &[sock_filter], flags: c_ulong) -> io::Result<c_long> {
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

/// The offset of an argument's lower half.
pub(crate) const fn argument(index: u32) -> u32 {
    16 + 8 * index
}

pub(crate) const fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

/// Skips `if_equal` or `otherwise` instructions.
pub(crate) const fn jump_if(value: u32, if_equal: u8, otherwise: u8) -> sock_filter {
    jump(BPF_JEQ, value, if_equal, otherwise)
}

/// The same for any `test`, such as `BPF_JSET`.
pub(crate) const fn jump(test: u32, value: u32, if_so: u8, otherwise: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: if_so, jf: otherwise, k: value }
}

pub(crate) const fn fail(errno: i32) -> sock_filter {
    end(libc::SECCOMP_RET_ERRNO | errno as u32)
}

const fn end(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}
