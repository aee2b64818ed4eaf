//! Arguments, and paths as a program receives them.
//!
//! They are bytes rather than [`Path`]s, which overlook the difference between `a`, `a/` and `a/.`.

use std::ffi::OsStr;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// One word after expansion.
#[derive(Clone, Debug)]
pub(super) struct Arg {
    pub bytes: Vec<u8>,
    /// It is one of several whose order depends on the locale or the file system.
    pub shuffled: bool,
}

impl Arg {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), shuffled: false }
    }

    /// Words that may come in any order.
    pub fn in_any_order(all: Vec<Vec<u8>>) -> impl Iterator<Item = Self> {
        let shuffled = all.len() > 1;
        all.into_iter().map(move |bytes| Self { bytes, shuffled })
    }
}

impl Deref for Arg {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl AsRef<[u8]> for Arg {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(super) fn as_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// The names between the slashes.
pub(super) fn steps(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|step| !step.is_empty())
}

/// The last name, or nothing for the root.
pub(super) fn last_step(path: &[u8]) -> &[u8] {
    steps(path).next_back().unwrap_or_default()
}

/// Whether the path ends in a name of its own, as `.`, `a/..` and `/` do not.
pub(super) fn ends_in_name(path: &[u8]) -> bool {
    !matches!(last_step(path), b"" | b"." | b"..")
}

/// The leading parts of a path, shortest first: `a` and `a/b` for `a/b/c/`.
pub(super) fn parents(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let path = trim_end(path, b'/');
    (1..path.len()).filter(|&at| path[at] == b'/' && path[at - 1] != b'/').map(|at| &path[..at])
}

pub(super) fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    let slash: &[u8] = if folder.ends_with(b"/") { b"" } else { b"/" };
    [folder, slash, name].concat()
}

pub(super) fn trim_end(text: &[u8], unwanted: u8) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != unwanted).map_or(0, |last| last + 1)]
}
