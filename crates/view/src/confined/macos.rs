//! Confinement on macOS, by Seatbelt. Apple declares its calls only in WebKit's source.

use std::ffi::{CStr, CString, c_char, c_int};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{io, ptr};

use super::Rules;
use super::seatbelt::Profile;
use crate::{Inside, Servers, Unavailable};

pub(super) const REMEDY: &str = "run dryrun outside any other sandbox, with a state folder on a local disk; or use a Linux virtual machine";

/// Whether a level must be told the machine's ports as it starts.
pub(super) const LISTS_PORTS: bool = true;

const BY_PATH: c_int = 1;
/// A process that forks as fast as it is killed gets so many rounds.
const TRIES: usize = 100;

unsafe extern "C" {
    static SANDBOX_CHECK_NO_REPORT: c_int;

    fn sandbox_init_with_parameters(
        profile: *const c_char,
        flags: u64,
        parameters: *const *const c_char,
        error: *mut *mut c_char,
    ) -> c_int;

    /// 0 if it may, 1 if it may not.
    fn sandbox_check(process: libc::pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
}

/// Every Mac has the means. That they work is for the proof to show.
pub(super) fn ensure_means() -> Result<(), Unavailable> {
    Ok(())
}

/// Holds this process, and all that it starts, to `rules`. Seatbelt reports nothing to it.
pub(super) fn confine(rules: &Rules, _reports: UnixStream) -> io::Result<()> {
    let Profile { text, paths } = Profile::of(rules);
    let mut strings = Vec::new();
    for (number, path) in paths.iter().enumerate() {
        strings.extend([CString::new(format!("P{number}"))?, c_path(path)?]);
    }
    let parameters = Vec::from_iter(strings.iter().map(|it| it.as_ptr()).chain([ptr::null()]));
    let (text, mut error) = (CString::new(text)?, ptr::null_mut());
    // SAFETY: the strings outlive the call, their list ends in null, and an error is a string too.
    unsafe {
        match sandbox_init_with_parameters(text.as_ptr(), 0, parameters.as_ptr(), &mut error) {
            0 => Ok(()),
            _ if error.is_null() => Err(io::Error::last_os_error()),
            _ => Err(io::Error::other(CStr::from_ptr(error).to_string_lossy().into_owned())),
        }
    }
}

/// Kills all that this process has started, and that those have.
///
/// An orphan keeps no tie to it but its sandbox. So this kills all that it may, which the proof has
/// shown to be no other process.
pub(super) fn end_all() {
    // SAFETY: `kill` takes no pointer.
    let signal = |id: c_int, signal| unsafe { libc::kill(id, signal) == 0 };
    let (own, owner) = (std::process::id() as c_int, std::os::unix::process::parent_id() as c_int);
    if owner > 1 && signal(owner, libc::SIGURG) {
        return;
    }
    let mut killed = Vec::new();
    for _ in 0..TRIES {
        let others =
            processes().into_iter().filter(|it| *it > 1 && *it != own && !killed.contains(it));
        let new = Vec::from_iter(others.filter(|it| signal(*it, libc::SIGKILL)));
        if new.is_empty() {
            return;
        }
        killed.extend(new);
    }
}

/// Does nothing, since macOS gives every orphan to its first process.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// Does nothing, since outside a sandbox no orphan can be told from another.
pub fn end_descendants() {}

/// Those of the processes in the inner levels.
pub(super) fn servers(inside: &Inside) -> Servers {
    let names = |selection: &[&str]| {
        let listed = open_files(inside, selection, "-Fn");
        Vec::from_iter(listed.lines().filter_map(|it| it.strip_prefix('n')).map(String::from))
    };
    let ports = names(&["-iTCP", "-sTCP:LISTEN"])
        .iter()
        .filter_map(|it| it.rsplit(':').next()?.parse().ok())
        .collect();
    Servers {
        ports,
        sockets: names(&["-U"])
            .into_iter()
            .filter(|it| it.starts_with('/'))
            .map(Into::into)
            .collect(),
    }
}

/// Unlike `lsof`, this has other users' too.
pub(super) fn listening() -> Vec<u16> {
    let table = output("/usr/sbin/netstat", &["-an", "-p", "tcp"]);
    let port = |line: &str| line.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok();
    table.lines().filter(|it| it.trim_end().ends_with("LISTEN")).filter_map(port).collect()
}

pub(super) fn program_at(inside: &Inside, (from, _): (u16, u16)) -> Option<Vec<String>> {
    let listed = open_files(inside, &[&format!("-iTCP:{from}")], "-Fp");
    let id = listed.lines().find_map(|it| it.strip_prefix('p'))?;
    let line = output("/bin/ps", &["-ww", "-o", "args=", "-p", id]);
    Some(Vec::from_iter(line.split_whitespace().map(String::from))).filter(|it| !it.is_empty())
}

/// Differs after each start of the machine. A view is never synced, so a power cut can leave anything in it.
pub fn boot_id() -> String {
    let mut id = [0u8; 64];
    let mut length = id.len();
    // SAFETY: the call writes at most `length` bytes.
    unsafe {
        libc::sysctlbyname(
            c"kern.bootsessionuuid".as_ptr(),
            id.as_mut_ptr().cast(),
            &mut length,
            ptr::null_mut(),
            0,
        )
    };
    CStr::from_bytes_until_nul(&id).unwrap_or_default().to_string_lossy().into()
}

/// What `lsof` says of the inner levels' processes, which alone may write to the one folder and not the other.
fn open_files(inside: &Inside, selection: &[&str], fields: &str) -> String {
    let [Ok(allowed), Ok(denied)] = [inside.inner_levels(), inside.level()].map(|it| c_path(&it))
    else {
        return String::new();
    };
    // SAFETY: this filter takes one string, which outlives the call.
    let check = |id: c_int, path: &CStr| unsafe {
        sandbox_check(
            id,
            c"file-write-data".as_ptr(),
            BY_PATH | SANDBOX_CHECK_NO_REPORT,
            path.as_ptr(),
        )
    };
    let own =
        processes().into_iter().filter(|it| check(*it, &denied) == 1 && check(*it, &allowed) == 0);
    let own = Vec::from_iter(own.map(|it| it.to_string())).join(",");
    if own.is_empty() {
        return String::new();
    }
    output("/usr/sbin/lsof", &[&["-nPw", "-a", "-p", &own, fields], selection].concat())
}

fn processes() -> Vec<c_int> {
    let mut ids = vec![0; 1 << 16];
    // SAFETY: the call writes at most so many bytes, and returns how many ids those are.
    let count =
        unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size_of_val(&ids[..]) as c_int) };
    ids.truncate(count.max(0) as usize);
    ids
}

fn output(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default()
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_encoded_bytes())?)
}
