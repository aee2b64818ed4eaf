//! Judging what a view's processes connect and send to. They share the machine's ports.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use super::files::{Files, resolve};
use super::held_in;
use crate::confined::Rules;
use crate::linux::address::{Address, Reports};
use crate::linux::tables;
use crate::linux::watch::{SystemCall, Verdict};
use crate::reports::is_loopback;

/// A port that was found to be the view's is taken for that for so long.
const FRESH: Duration = Duration::from_secs(1);

/// gpg-agent has a second socket, on which it signs and decrypts, and changes no key.
const RESTRICTED_GPG_AGENT: &str = "S.gpg-agent.extra";

pub(super) struct Sockets {
    rules: Rules,
    reports: Reports,
    own_ports: HashMap<u16, Instant>,
}

/// The error that a call gets.
type Judgement = Result<(), i32>;

impl Sockets {
    pub fn new(rules: &Rules, reports: Reports) -> Self {
        Self { rules: rules.clone(), reports, own_ports: HashMap::new() }
    }

    pub fn judge_bind(&self, call: &SystemCall, files: &Files) -> Verdict {
        let is_allowed = |address: &Address| match address {
            Address::Path(name) => resolve(&call.path(libc::AT_FDCWD, name), false)
                .map_or(true, |it| files.may_make(&it)),
            _ => true,
        };
        let addresses = Address::all_of(call).unwrap_or_default();
        if addresses.iter().all(is_allowed) { Verdict::GoOn } else { Verdict::Return(libc::EACCES) }
    }

    pub fn judge(&mut self, call: &SystemCall, files: &Files) -> Verdict {
        let judged = match Address::all_of(call) {
            Ok(addresses) => addresses.iter().try_for_each(|it| self.address(call, it, files)),
            Err(_) if self.rules.is_online => Ok(()),
            // A program that holds keys lets nobody look at it.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(libc::EACCES),
            Err(_) => Err(libc::EFAULT),
        };
        judged.map_or_else(Verdict::Return, |()| Verdict::GoOn)
    }

    fn address(&mut self, call: &SystemCall, address: &Address, files: &Files) -> Judgement {
        // The proof is no command's attempt.
        let is_a_commands = || !Path::new(&format!("/proc/self/task/{}", call.thread)).exists();
        match address {
            Address::Path(name) => {
                let path =
                    resolve(&call.path(libc::AT_FDCWD, name), true).ok().filter(|it| it.exists());
                if path.is_none_or(|it| files.is_own(&it) || self.may_reach(&it)) {
                    return Ok(());
                }
                if is_a_commands() && !self.rules.is_online {
                    self.reports.socket(name);
                }
                Err(libc::EACCES)
            }
            _ if self.rules.is_online => Ok(()),
            Address::Abstract(name) => {
                let (table, name) = (
                    tables::read(&["unix"]),
                    format!("@{}", String::from_utf8_lossy(name).replace('\0', "@")),
                );
                // The connections that it has taken have its name too.
                let (mut named, held) = (
                    tables::named_in(&table).filter(|it| it.1 == name),
                    held_in(&self.rules.inside),
                );
                if named.any(|it| held.contains(&it.0)) { Ok(()) } else { Err(libc::ECONNREFUSED) }
            }
            Address::Internet(address) => {
                let judged = self.internet(*address);
                if judged.is_err_and(|it| it.1 || address.port() == 53) && is_a_commands() {
                    self.reports.address(*address);
                }
                judged.map_err(|it| it.0)
            }
        }
    }

    /// Whether a socket that is not the view's own can be reached.
    fn may_reach(&self, path: &Path) -> bool {
        let Rules { inside, is_agent, is_online, unreadable, .. } = &self.rules;
        if path.starts_with(inside.level()) {
            return *is_agent;
        }
        let is_for_all = path.starts_with(inside.shared()) || path.ends_with(RESTRICTED_GPG_AGENT);
        is_for_all || (*is_online && !unreadable.iter().any(|it| path.starts_with(it)))
    }

    /// With the error comes whether anything may be there.
    fn internet(&mut self, address: SocketAddr) -> Result<(), (i32, bool)> {
        let port = address.port();
        if !is_loopback(address.ip()) {
            return Err((libc::ENETUNREACH, true));
        }
        if port == 0
            || port == self.rules.port
            || self.own_ports.get(&port).is_some_and(|it| it.elapsed() < FRESH)
        {
            return Ok(());
        }
        let (tcp, udp) = (tables::read(&["tcp", "tcp6"]), tables::read(&["udp", "udp6"]));
        let servers =
            tables::sockets_in(&tcp).filter(|it| it.is_listening).chain(tables::sockets_in(&udp));
        let servers = Vec::from_iter(servers.filter(|it| it.port == port));
        // With none, a firewall may yet send it to a container.
        if servers.is_empty() {
            return Err((libc::ECONNREFUSED, false));
        }
        let held = held_in(&self.rules.inside);
        if !servers.iter().all(|it| held.contains(&it.inode)) {
            return Err((libc::ECONNREFUSED, true));
        }
        self.own_ports.insert(port, Instant::now());
        Ok(())
    }
}
