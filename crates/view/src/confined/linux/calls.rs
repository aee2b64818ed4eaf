//! The system calls that are judged, and where each has its arguments.

use libc::*;

use crate::linux::seccomp::RENAME_AT;
use Check::{Bind, File, Process, Send};
use FileCheck::{Make, Metadata, Move, Open, Remove};
use Link::{Followed, Itself, UnlessFlagAt};

#[derive(Clone, Copy)]
pub(super) enum Check {
    File(FileCheck),
    Process(ProcessCheck),
    Bind,
    /// It connects, or sends to an address.
    Send,
}

#[derive(Clone, Copy)]
pub(super) enum FileCheck {
    /// With the position of its flags, unless it always creates.
    Open(Name, Option<u32>),
    Make(Name),
    Remove(Name),
    /// It renames, or makes a hard link.
    Move(Name, Name),
    Metadata(Name, Link),
}

#[derive(Clone, Copy)]
pub(super) enum ProcessCheck {
    /// `kill` itself, which may mean a group.
    Kill,
    /// Its first argument is a process or a thread, and 0 for the caller.
    First,
    /// Its second is, if the first has this value.
    SecondIf(u64),
    Descriptor,
    /// Its first is the id of a System V object from this table.
    Object(&'static str),
}

/// The positions of a descriptor and of a path that starts there.
#[derive(Clone, Copy)]
pub(super) struct Name(pub Option<usize>, pub Option<usize>);

/// What a call changes if its path ends in a link.
#[derive(Clone, Copy)]
pub(super) enum Link {
    Followed,
    Itself,
    UnlessFlagAt(usize),
}

const DESCRIPTOR: Name = Name(Some(0), None);
const PATH: Name = Name(None, Some(0));
const AT: Name = Name(Some(0), Some(1));
const SECOND_AT: Name = Name(Some(2), Some(3));

// These have one number on all architectures.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;

/// Nobody knows what a later one changes.
pub(super) const NEWEST: c_long = FILE_SETATTR;

/// Nobody could look at what these do. Programs take them for missing.
pub(super) const MISSING: [c_long; 7] = [
    SYS_io_uring_setup,
    SYS_openat2,
    SYS_mq_open,
    SYS_mq_unlink,
    SYS_add_key,
    SYS_keyctl,
    SYS_request_key,
];

const CURRENT: &[(c_long, Check)] = &[
    (SYS_openat, File(Open(AT, Some(2)))),
    (SYS_mkdirat, File(Make(AT))),
    (SYS_mknodat, File(Make(AT))),
    (SYS_symlinkat, File(Make(Name(Some(1), Some(2))))),
    (SYS_unlinkat, File(Remove(AT))),
    (SYS_linkat, File(Move(AT, SECOND_AT))),
    (RENAME_AT, File(Move(AT, SECOND_AT))),
    (SYS_renameat2, File(Move(AT, SECOND_AT))),
    (SYS_truncate, File(Metadata(PATH, Followed))),
    (SYS_fchmod, File(Metadata(DESCRIPTOR, Followed))),
    (SYS_fchmodat, File(Metadata(AT, Followed))),
    (FCHMODAT2, File(Metadata(AT, UnlessFlagAt(3)))),
    (SYS_fchown, File(Metadata(DESCRIPTOR, Followed))),
    (SYS_fchownat, File(Metadata(AT, UnlessFlagAt(4)))),
    (SYS_utimensat, File(Metadata(AT, UnlessFlagAt(3)))),
    (SYS_setxattr, File(Metadata(PATH, Followed))),
    (SYS_lsetxattr, File(Metadata(PATH, Itself))),
    (SYS_fsetxattr, File(Metadata(DESCRIPTOR, Followed))),
    (SETXATTRAT, File(Metadata(AT, UnlessFlagAt(2)))),
    (SYS_removexattr, File(Metadata(PATH, Followed))),
    (SYS_lremovexattr, File(Metadata(PATH, Itself))),
    (SYS_fremovexattr, File(Metadata(DESCRIPTOR, Followed))),
    (REMOVEXATTRAT, File(Metadata(AT, UnlessFlagAt(2)))),
    (FILE_SETATTR, File(Metadata(AT, UnlessFlagAt(4)))),
    (SYS_ioctl, File(Metadata(DESCRIPTOR, Followed))),
    (SYS_kill, Process(ProcessCheck::Kill)),
    (SYS_tkill, Process(ProcessCheck::First)),
    (SYS_tgkill, Process(ProcessCheck::First)),
    (SYS_rt_sigqueueinfo, Process(ProcessCheck::First)),
    (SYS_rt_tgsigqueueinfo, Process(ProcessCheck::First)),
    (SYS_prlimit64, Process(ProcessCheck::First)),
    (SYS_sched_setaffinity, Process(ProcessCheck::First)),
    (SYS_sched_setattr, Process(ProcessCheck::First)),
    (SYS_sched_setparam, Process(ProcessCheck::First)),
    (SYS_sched_setscheduler, Process(ProcessCheck::First)),
    (SYS_setpriority, Process(ProcessCheck::SecondIf(0))),
    (SYS_ioprio_set, Process(ProcessCheck::SecondIf(1))),
    (SYS_pidfd_send_signal, Process(ProcessCheck::Descriptor)),
    (SYS_shmat, Process(ProcessCheck::Object("shm"))),
    (SYS_shmctl, Process(ProcessCheck::Object("shm"))),
    (SYS_semctl, Process(ProcessCheck::Object("sem"))),
    (SYS_semop, Process(ProcessCheck::Object("sem"))),
    (SYS_semtimedop, Process(ProcessCheck::Object("sem"))),
    (SYS_msgctl, Process(ProcessCheck::Object("msg"))),
    (SYS_msgsnd, Process(ProcessCheck::Object("msg"))),
    (SYS_msgrcv, Process(ProcessCheck::Object("msg"))),
    (SYS_bind, Bind),
    (SYS_connect, Send),
    (SYS_sendto, Send),
    (SYS_sendmsg, Send),
    (SYS_sendmmsg, Send),
];

/// Those that newer architectures do without.
#[cfg(target_arch = "x86_64")]
const OLD: &[(c_long, Check)] = &[
    (SYS_open, File(Open(PATH, Some(1)))),
    (SYS_creat, File(Open(PATH, None))),
    (SYS_mkdir, File(Make(PATH))),
    (SYS_mknod, File(Make(PATH))),
    (SYS_symlink, File(Make(Name(None, Some(1))))),
    (SYS_unlink, File(Remove(PATH))),
    (SYS_rmdir, File(Remove(PATH))),
    (SYS_link, File(Move(PATH, Name(None, Some(1))))),
    (SYS_rename, File(Move(PATH, Name(None, Some(1))))),
    (SYS_chmod, File(Metadata(PATH, Followed))),
    (SYS_chown, File(Metadata(PATH, Followed))),
    (SYS_lchown, File(Metadata(PATH, Itself))),
    (SYS_utime, File(Metadata(PATH, Followed))),
    (SYS_utimes, File(Metadata(PATH, Followed))),
    (SYS_futimesat, File(Metadata(AT, Followed))),
];
#[cfg(not(target_arch = "x86_64"))]
const OLD: &[(c_long, Check)] = &[];

pub(super) fn all() -> impl Iterator<Item = (c_long, Check)> {
    CURRENT.iter().chain(OLD).copied()
}

pub(super) fn check_of(number: c_long) -> Option<Check> {
    all().find(|it| it.0 == number).map(|it| it.1)
}
