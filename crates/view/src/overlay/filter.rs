//! An overlay's two system call filters.

use std::io;

use libc::sock_filter;

use crate::linux::seccomp::{
    ALLOW, ANNOUNCE, ARCHITECTURE, ARCHITECTURE_USED, NUMBER, RENAME, RENAME_AT,
    announce_addresses, argument, fail, install, jump_if, load,
};

/// The calls by which a 32-bit program makes a socket.
const FOREIGN_SOCKET_CALLS: [u32; 2] =
    if cfg!(target_arch = "x86_64") { [102, 359] } else { [281; 2] };

/// Announces each rename, and each call that may name a socket's address.
pub(super) fn announcing() -> Vec<sock_filter> {
    let mut program =
        vec![load(ARCHITECTURE_USED), jump_if(ARCHITECTURE, 1, 0), ALLOW, load(NUMBER)];
    for call in [RENAME, RENAME_AT, libc::SYS_renameat2] {
        program.extend([jump_if(call as u32, 0, 1), ANNOUNCE]);
    }
    program.extend(announce_addresses());
    program
}

/// Forbids the sockets that a network namespace does not keep in: those to a virtual machine's
/// host and, unless the caller `is_watched`, those with a path.
pub(super) fn forbid_sockets(is_watched: bool) -> io::Result<()> {
    let also = if is_watched { libc::AF_VSOCK } else { libc::AF_UNIX };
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
        load(argument(0)),
        jump_if(libc::AF_VSOCK as u32, 2, 0),
        jump_if(also as u32, 1, 0),
        ALLOW,
        fail(libc::EPERM),
    ];
    install(&program, 0).map(drop)
}
