//! Telling a view's owner what its offline commands have tried to reach.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::io::Read;
use std::net::IpAddr;
use std::os::unix::net::UnixStream;

use crate::{Network, Unreached};

/// What has come in on `line`, which must not block, but for what `network` serves by now.
pub(crate) fn take(mut line: &UnixStream, network: &dyn Network) -> BTreeSet<Unreached> {
    let mut lines = Vec::new();
    let _ = line.read_to_end(&mut lines);
    let mut attempts =
        BTreeSet::from_iter(lines.split(|it| *it == b'\n').flat_map(serde_json::from_slice));
    let own = LazyCell::new(|| network.servers());
    attempts.retain(|attempt| match attempt {
        Unreached::Address(it) => !(is_loopback(it.ip()) && own.ports.contains(&it.port())),
        Unreached::Socket(path) => !own.sockets.iter().any(|it| it == path),
        Unreached::Names => true,
    });
    attempts
}

pub(crate) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback() || address.is_unspecified()
}
