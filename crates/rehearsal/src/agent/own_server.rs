//! Whether a command is meant for a server that was started in the view.
//!
//! A mistake here lets nothing out: such a command runs offline, and is told what it could not reach.

use dryrun_view::{Network, Servers};

const LOOPBACK: [&str; 4] = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"];

/// The ports that clients take unless they are told of a host.
const USUAL_PORTS: [(&str, u16); 4] = [
    ("psql createdb dropdb createuser pg_dump pg_restore pg_isready", 5432),
    ("mysql mysqladmin mysqldump mariadb", 3306),
    ("redis-cli valkey-cli", 6379),
    ("mongosh mongo mongorestore mongoimport", 27017),
];

/// How sure it is that a command talks to such a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aim {
    Elsewhere,
    /// It names one, and has the URL of another too.
    Partly,
    Only,
}

pub(super) fn aim(command: &str, Servers { ports, sockets }: &Servers) -> Aim {
    let numbers =
        Vec::from_iter(command.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u16>));
    let words =
        Vec::from_iter(command.split(|c: char| c.is_whitespace() || "=;&|()'\"".contains(c)));
    let names_host = names_loopback(command);
    let is_by_default = |(clients, port): &(&str, u16)| {
        let is_client =
            |word: &&str| clients.split(' ').any(|it| word.rsplit('/').next() == Some(it));
        let is_host_flag = |word: &&str| {
            word.starts_with("-h") || word.ends_with("host") || word.ends_with("HOST")
        };
        let has_socket =
            sockets.iter().any(|it| it.extension().is_some_and(|it| *it == *port.to_string()));
        (ports.contains(port) || has_socket)
            && words.iter().any(is_client)
            && !words.iter().any(is_host_flag)
    };
    let names_socket = sockets.iter().any(|socket| {
        let is_database = socket.to_string_lossy().contains(".s.PGSQL.");
        words.iter().any(|word| {
            socket.as_os_str() == *word || (is_database && socket.parent() == Some(word.as_ref()))
        })
    });
    let is_own = names_socket
        || USUAL_PORTS.iter().any(is_by_default)
        || ports.iter().any(|port| numbers.contains(port))
        || (names_host && !ports.is_empty() && numbers.iter().all(|it| *it < 1024));
    match is_own {
        false => Aim::Elsewhere,
        true if has_only_local_urls(command) => Aim::Only,
        true => Aim::Partly,
    }
}

/// Whether a write is for such a server, or for a port of the loopback that the machine does not
/// serve: the view's server may be about to start, or may have been stopped.
pub(super) fn takes_write(command: &str, network: &dyn Network) -> bool {
    let after_hosts = LOOPBACK.iter().flat_map(|host| command.split(host).skip(1));
    let port = |rest: &str| {
        rest.strip_prefix(':')?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    let ports: Vec<u16> = after_hosts.filter_map(port).collect();
    aim(command, &network.servers()) == Aim::Only
        || (!ports.is_empty()
            && has_only_local_urls(command)
            && !network.machines_ports().iter().any(|it| ports.contains(it)))
}

fn has_only_local_urls(command: &str) -> bool {
    command.split("://").skip(1).all(|url| {
        let authority = url.split(['/', ' ', '"', '\'']).next().unwrap_or_default();
        let host = authority.rsplit('@').next().unwrap_or_default();
        host.is_empty()
            || host.contains(".localhost")
            || LOOPBACK.iter().any(|it| host.starts_with(it))
    })
}

pub(super) fn names_loopback(command: &str) -> bool {
    LOOPBACK.iter().any(|host| command.contains(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_names_a_server_is_for_it() {
        let sockets = vec!["/tmp/db/.s.PGSQL.5544".into(), "/tmp/api.sock".into()];
        let servers = Servers { ports: vec![3000, 6379], sockets };
        for (command, expected) in [
            ("curl -d a http://localhost:3000/x", Aim::Only),
            ("curl -d a 127.0.0.1:3000", Aim::Only),
            ("curl -d a http://localhost:30001/x", Aim::Elsewhere),
            ("curl -d a localhost:3000 https://example.invalid", Aim::Partly),
            ("nc -z localhost 3000", Aim::Only),
            ("psql -h localhost", Aim::Only),
            ("createdb -h /tmp/db x", Aim::Only),
            ("curl -d a --unix-socket /tmp/api.sock localhost", Aim::Only),
            ("redis-cli set a b", Aim::Only),
            ("redis-cli -h example.invalid set a b", Aim::Elsewhere),
            ("psql -c 'drop table a'", Aim::Elsewhere),
            ("scp -r /tmp example.invalid:", Aim::Elsewhere),
        ] {
            assert_eq!(aim(command, &servers), expected, "{command}");
        }
        assert_eq!(aim("psql -h localhost", &Servers::default()), Aim::Elsewhere);
    }
}
