//! Judging the calls on files that Landlock would let through.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::calls::{FileCheck, Link, Name};
use crate::confined::Rules;
use crate::linux::watch::{SystemCall, Verdict};

pub(super) struct Files {
    rules: Rules,
    /// The writable files. Another program may replace one, and Landlock's grant goes with the old.
    single: Vec<PathBuf>,
    /// The files that this process has as its output.
    outputs: Vec<PathBuf>,
}

impl Files {
    pub fn new(rules: &Rules) -> Self {
        let single = rules.writable.iter().filter(|it| it.is_file()).cloned().collect();
        let outputs =
            [1, 2].iter().flat_map(|it| fs::read_link(format!("/proc/self/fd/{it}"))).collect();
        Self { rules: rules.clone(), single, outputs }
    }

    /// Whether it opens some files itself, and so must see each `open`.
    pub fn gives_files(&self) -> bool {
        !self.single.is_empty()
    }

    pub fn judge(&self, call: &SystemCall, check: FileCheck) -> Verdict {
        let is_allowed = match check {
            FileCheck::Open(name, flags) => {
                let always = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC;
                let flags = flags.map_or(always, |at| {
                    OFlags::from_bits_retain(call.arguments[at as usize] as _)
                });
                if let Some(file) = self.single_named(call, name) {
                    let opened =
                        rustix::fs::open(file, flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
                    return opened
                        .map_or_else(|it| Verdict::Return(it.raw_os_error()), Verdict::Give);
                }
                self.may_open(call, name, flags)
            }
            // The kernel has the right words for one that is there.
            FileCheck::Make(name) => place(call, name, false)
                .map(|it| it.symlink_metadata().is_ok() || self.may_make(&it)),
            FileCheck::Remove(name) => place(call, name, false).map(|it| !self.is_anothers(&it)),
            FileCheck::Move(from, to) => place(call, from, false).and_then(|from| {
                Ok(!self.is_anothers(&from) && self.may_make(&place(call, to, false)?))
            }),
            FileCheck::Metadata(name, link) => {
                let follows = match link {
                    Link::Followed => true,
                    Link::Itself => false,
                    Link::UnlessFlagAt(at) => {
                        call.arguments[at] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0
                    }
                };
                match place(call, name, follows) {
                    Ok(path) => Ok(self.is_own(&path) || !path.is_absolute() || is_missing(&path)),
                    Err(error) => {
                        Ok(matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
                    }
                }
            }
        };
        // What cannot be looked at is left to Landlock.
        if is_allowed.unwrap_or(true) { Verdict::GoOn } else { Verdict::Return(libc::EACCES) }
    }

    /// Whether the view can change `path` in any way.
    pub fn is_own(&self, path: &Path) -> bool {
        self.rules.is_writable(path)
            || self.shared_entry(path).is_some_and(|it| self.rules.made.has(it))
    }

    /// Whether nothing but Landlock keeps `path` from being made or replaced. If so, it is the view's.
    pub fn may_make(&self, path: &Path) -> bool {
        let is_allowed = !self.is_anothers(path);
        if is_allowed && self.shared_entry(path) == Some(path) {
            self.rules.made.add(path);
        }
        is_allowed
    }

    fn may_open(&self, call: &SystemCall, name: Name, flags: OFlags) -> io::Result<bool> {
        let is_read = !flags.intersects(OFlags::WRONLY | OFlags::RDWR);
        if is_read && !flags.intersects(OFlags::CREATE | OFlags::TRUNC) {
            return Ok(true);
        }
        let path = place(call, name, !flags.intersects(OFlags::NOFOLLOW | OFlags::EXCL));
        // Before Linux 6.2, Landlock takes this for a read.
        if is_read && flags.contains(OFlags::TRUNC) {
            return Ok(path.is_ok_and(|it| self.is_own(&it)));
        }
        let path = path?;
        let changes_nothing = || (is_read || flags.contains(OFlags::EXCL)) && !is_missing(&path);
        Ok(self.rules.is_writable(&path)
            || self.outputs.contains(&path)
            || changes_nothing()
            || self.may_make(&path))
    }

    fn single_named(&self, call: &SystemCall, Name(_, at): Name) -> Option<&PathBuf> {
        let name = call.string_at(call.arguments[at.filter(|_| self.gives_files())?]).ok()?;
        self.single.iter().find(|it| it.as_os_str().as_bytes() == name)
    }

    /// Whether `path` is in something of a shared folder that the view has not made.
    fn is_anothers(&self, path: &Path) -> bool {
        self.shared_entry(path).is_some_and(|it| !is_missing(it) && !self.rules.made.has(it))
    }

    /// The entry of a shared folder that `path` is, or is in.
    fn shared_entry<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let folder = self.rules.shared.iter().find(|it| path.starts_with(it))?;
        path.ancestors()
            .find(|it| it.parent() == Some(folder))
            .filter(|_| !self.rules.is_writable(path))
    }
}

/// What `call` means by `name`, which need not exist. That of a pipe or a socket is not absolute.
fn place(call: &SystemCall, Name(folder, name): Name, follows: bool) -> io::Result<PathBuf> {
    let folder = folder.map_or(libc::AT_FDCWD, |at| call.arguments[at] as i32);
    let address = name.map(|at| call.arguments[at]).filter(|it| *it != 0);
    let name = address.map(|it| call.string_at(it)).transpose()?.unwrap_or_default();
    let last = name.rsplit(|it| *it == b'/').next().unwrap_or_default();
    resolve(&call.path(folder, &name), follows || matches!(last, b"" | b"." | b".."))
}

/// `path` without links, but for one at its end unless it `follows` that.
pub(super) fn resolve(path: &Path, follows: bool) -> io::Result<PathBuf> {
    let real = |path: &Path| {
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
    };
    if follows && let Ok(whole) = real(path) {
        return Ok(whole);
    }
    let name = path.file_name().unwrap_or(OsStr::new(""));
    let path = real(path.parent().unwrap_or(path))?.join(name);
    // To create through a link makes what that leads to.
    match path.read_link() {
        Ok(to) if follows && path.metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound) => {
            resolve(&path.with_file_name(to), true)
        }
        _ => Ok(path),
    }
}

fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound)
}
