//! The socket addresses that a call names, and telling the view's owner of those that it may not reach.

use std::io::{self, Write};
use std::mem::offset_of;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::watch::SystemCall;
use crate::Unreached;

/// The C library asks these on any look-up of a user or a host, and does without them.
const ROUTINE: [&str; 4] = ["/run/systemd/", "/nscd/", "/sss/", "/avahi-daemon/"];

/// The same attempt is told of again after this long, since it may be another command's.
const QUIET: Duration = Duration::from_millis(200);

pub(crate) enum Address {
    /// The bytes of a Unix socket's path.
    Path(Vec<u8>),
    /// Those of its name, after the zero that it starts with.
    Abstract(Vec<u8>),
    Internet(SocketAddr),
}

/// If nobody reads them, the later ones are dropped.
pub(crate) struct Reports {
    line: UnixStream,
    last: Option<(Unreached, Instant)>,
}

impl Address {
    /// Those that `call` names.
    pub fn all_of(call: &SystemCall) -> io::Result<Vec<Self>> {
        Ok(addresses(call)?.iter().filter_map(|it| Self::of(it)).collect())
    }

    fn of(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let internet = |host| {
            Some(Self::Internet(SocketAddr::new(host, u16::from_be_bytes(*rest.first_chunk()?))))
        };
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_UNIX, [0, name @ ..]) => Some(Self::Abstract(name.into())),
            (libc::AF_UNIX, [_, ..]) => Some(Self::Path(rest.split(|it| *it == 0).next()?.into())),
            (libc::AF_INET, _) => internet(IpAddr::from(*rest.get(2..)?.first_chunk::<4>()?)),
            (libc::AF_INET6, _) => internet(IpAddr::from(*rest.get(6..)?.first_chunk::<16>()?)),
            _ => None,
        }
    }
}

impl Reports {
    pub fn new(line: UnixStream) -> io::Result<Self> {
        line.set_nonblocking(true)?;
        Ok(Self { line, last: None })
    }

    pub fn socket(&mut self, name: &[u8]) {
        let name = String::from_utf8_lossy(name);
        if !ROUTINE.iter().any(|it| name.contains(it)) {
            self.add(Unreached::Socket(name.into()));
        }
    }

    pub fn address(&mut self, address: SocketAddr) {
        match address.port() {
            // The C library tries that, to sort a name's addresses.
            0 => {}
            53 => self.add(Unreached::Names),
            _ => self.add(Unreached::Address(address)),
        }
    }

    fn add(&mut self, attempt: Unreached) {
        if self.last.as_ref().is_none_or(|(last, at)| *last != attempt || at.elapsed() > QUIET) {
            let line = serde_json::to_string(&attempt).unwrap_or_default() + "\n";
            let _ = self.line.write(line.as_bytes());
            self.last = Some((attempt, Instant::now()));
        }
    }
}

/// The bytes of each address that `call` names.
fn addresses(call: &SystemCall) -> io::Result<Vec<Vec<u8>>> {
    let read = |at: u64, length: u64| {
        let length = if at == 0 { 0 } else { length as u32 as usize };
        let mut bytes = vec![0; length.min(size_of::<libc::sockaddr_storage>())];
        call.read(at, &mut bytes).map(|()| bytes)
    };
    let of_message = |at: u64| {
        let (mut name, mut length) = ([0; 8], [0; 4]);
        call.read(at, &mut name)?;
        if name != [0; 8] {
            call.read(at + offset_of!(libc::msghdr, msg_namelen) as u64, &mut length)?;
        }
        read(u64::from_ne_bytes(name), u32::from_ne_bytes(length).into())
    };
    let [_, second, third, _, fifth, sixth] = call.arguments;
    match call.number {
        libc::SYS_connect | libc::SYS_bind => Ok(vec![read(second, third)?]),
        libc::SYS_sendto => Ok(vec![read(fifth, sixth)?]),
        libc::SYS_sendmsg => Ok(vec![of_message(second)?]),
        _ => (0..u64::from(third as u32).min(libc::UIO_MAXIOV as u64))
            .map(|index| of_message(second + index * size_of::<libc::mmsghdr>() as u64))
            .collect(),
    }
}
