//! The filter, which lets as much as it can go by without a look.

use libc::{BPF_ALU, BPF_AND, BPF_JGT, BPF_JSET, BPF_K, c_long, sock_filter};

use super::calls::{self, Check, FileCheck, MISSING, NEWEST, ProcessCheck};
use crate::linux::seccomp::{
    ALLOW, ANNOUNCE, ARCHITECTURE, ARCHITECTURE_USED, NUMBER, announce_addresses, argument, fail,
    jump, jump_if, load,
};

const CHANGING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// The others, such as that to a virtual machine's host, have addresses that nobody judges.
const FAMILIES: [i32; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// The kinds of `ioctl` by which file systems change a file that is only open for reading.
const OF_FILE_SYSTEMS: [u8; 4] = [b'f', b'v', b'X', 0x94];
/// The bit of one that takes something in.
const SETS: u32 = 1 << 30;

/// With `sees_reads` it announces each `open`.
pub(super) fn program(is_online: bool, sees_reads: bool) -> Vec<sock_filter> {
    let missing = fail(libc::ENOSYS);
    let mut program = vec![load(ARCHITECTURE_USED), jump_if(ARCHITECTURE, 1, 0), missing];
    program.extend([load(NUMBER), jump(BPF_JGT, NEWEST as u32, 0, 1), missing]);
    let mut add = |call: c_long, steps: &[sock_filter]| {
        program.push(jump_if(call as u32, 0, steps.len() as u8));
        program.extend(steps);
    };
    for (call, check) in calls::all() {
        match check {
            Check::File(FileCheck::Open(_, Some(flags))) if !sees_reads => add(
                call,
                &[load(argument(flags)), jump(BPF_JSET, CHANGING as u32, 0, 1), ANNOUNCE, ALLOW],
            ),
            Check::Process(ProcessCheck::First) => {
                add(call, &[load(argument(0)), jump_if(0, 1, 0), ANNOUNCE, ALLOW])
            }
            Check::Send => {}
            _ if call == libc::SYS_ioctl => add(call, &ioctl()),
            _ => add(call, &[ANNOUNCE]),
        }
    }
    for call in MISSING {
        add(call, &[missing]);
    }
    if !is_online {
        let known = FAMILIES.map(|it| [jump_if(it as u32, 0, 1), ALLOW]).concat();
        add(libc::SYS_socket, &[&[load(argument(0))], &known[..], &[fail(libc::EPERM)]].concat());
    }
    program.extend(announce_addresses());
    program
}

fn ioctl() -> Vec<sock_filter> {
    // That one would type into the person's own shell.
    let mut steps = vec![load(argument(1)), jump_if(libc::TIOCSTI as u32, 0, 1), fail(libc::EPERM)];
    steps.push(sock_filter {
        code: (BPF_ALU | BPF_AND | BPF_K) as u16,
        jt: 0,
        jf: 0,
        k: SETS | 0xff00,
    });
    for kind in OF_FILE_SYSTEMS {
        steps.extend([jump_if(SETS | u32::from(kind) << 8, 0, 1), ANNOUNCE]);
    }
    steps.push(ALLOW);
    steps
}
