//! What both kinds of view use of Linux.

pub(crate) mod address;
pub(crate) mod privileges;
pub(crate) mod seccomp;
pub(crate) mod tables;
pub(crate) mod watch;
