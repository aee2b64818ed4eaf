//! What ordinary tools need of the machine: sockets, agents that sign, and places for caches.

use std::os::unix::net::{UnixDatagram, UnixListener};

use super::confinement::elsewhere;
use super::{USERS, User};
use crate::namespace::isolated;
use crate::scratch::{Scratch, snapshot};

const OWN_SOCKETS: &str = r#"
import multiprocessing, os, socket, uuid
with multiprocessing.Manager() as manager:
    print(manager.list([42]))
# In a clone it is really made.
shared = f"/dev/shm/{uuid.uuid4()}"
for name in ["own", shared, "\0own"]:
    ends = [socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in range(2)]
    ends[0].bind(name), ends[1].sendto(b"a", name), ends[1].sendmsg([b"b"], [], 0, name)
    assert ends[0].recv(1) + ends[0].recv(1) == b"ab"
os.unlink(shared)
"#;

#[test]
#[ignore = "needs user namespaces"]
fn a_command_has_its_own_sockets() {
    let scratch = Scratch::new().with("sockets.py", OWN_SOCKETS);
    scratch.rehearse("/usr/bin/python3 sockets.py; rm own").says("[42]");
}

#[test]
#[ignore = "needs user namespaces"]
fn no_datagram_reaches_a_real_socket() {
    let (scratch, outside) = (Scratch::new(), elsewhere());
    let path = outside.path().join("log");
    let socket = UnixDatagram::bind(&path).unwrap();
    scratch.shell(&format!("ln -s {} link", path.display()));
    let script = format!(
        "import contextlib, socket
own = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
for name in [{path:?}, 'link']:
    for send in [lambda: own.sendto(b'a', name), lambda: own.sendmsg([b'a'], [], 0, name)]:
        try: send()
        except PermissionError: print('denied')"
    );
    scratch.put("send.py", script);
    assert_eq!(scratch.rehearse("/usr/bin/python3 send.py").stdout, "denied\n".repeat(4));
    socket.set_nonblocking(true).unwrap();
    assert!(socket.recv(&mut [0]).is_err());
}

#[test]
#[ignore = "needs user namespaces"]
fn with_the_network_a_socket_under_an_overlay_is_in_reach() {
    let scratch = Scratch::new();
    let _socket = UnixListener::bind(scratch.top.join("home/socket")).unwrap();
    let connect =
        "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => shift) or die $!' ~/socket";
    for user in USERS {
        scratch
            .rehearse_as(user, "", connect)
            .says("could not reach the socket")
            .says("pass --network");
        scratch.rehearse_as(user, "--network", connect).exits(0);
        scratch.rehearse_as(user, "--network", "chmod 0 ~/socket").exits(1);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_failure_that_is_not_for_the_network_gets_no_hint() {
    let outcome =
        Scratch::new().rehearse_as(User::Ordinary, "", "id; echo > /dev/tcp/127.0.0.1/9").exits(1);
    assert!(!outcome.stderr.contains("Hint"), "{outcome}");
}

#[test]
#[ignore = "needs user namespaces"]
fn caches_and_linked_build_folders_outside_home_take_writes() {
    let outside = elsewhere();
    let scratch = [("XDG_RUNTIME_DIR", "run"), ("UV_CACHE_DIR", "caches/uv")]
        .iter()
        .fold(Scratch::new(), |it, (name, folder)| {
            it.with_variable(name, outside.path().join(folder))
        });
    let top = outside.path().canonicalize().unwrap().display().to_string();
    scratch.shell(&format!(
        "mkdir {top}/{{run,caches,built,data}}; ln -s {top}/built target; ln -s {top}/data data"
    ));
    let before = snapshot(outside.path());
    let outcome = scratch
        .rehearse("mkdir -p $UV_CACHE_DIR/x; touch $XDG_RUNTIME_DIR/f target/f; ! touch data/f");
    outcome.says(&format!("Thrown away, outside the project: {top}/built/.")).says("cannot touch");
    assert_eq!(snapshot(outside.path()), before);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_commit_is_signed_through_ssh_agent_which_keeps_its_keys() {
    let scratch = Scratch::new().in_git();
    let socket = scratch.top.join("home/agent");
    let scratch = scratch.with_variable("SSH_AUTH_SOCK", &socket);
    let mut agent = scratch.command("ssh-agent").arg("-Da").arg(socket).spawn().unwrap();
    scratch.shell(
        "ssh-keygen -q -t ed25519 -N '' -f ~/key; until ssh-add -q ~/key; do sleep 0.1; done; rm ~/key
         git config gpg.format ssh; git config user.signingkey ~/key.pub",
    );
    let outcome = scratch.rehearse_as(
        User::Ordinary,
        "",
        "ssh-add -D; git commit -S --allow-empty -m signed",
    );
    let keys = scratch.shell("ssh-add -l || true");
    agent.kill().and_then(|()| agent.wait()).unwrap();
    outcome.exits(0);
    assert!(keys.contains("ED25519"), "{keys}");
    scratch.run("apply --yes").exits(0);
    assert!(scratch.shell("git cat-file commit HEAD").contains("SSH SIGNATURE"));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_commit_is_signed_through_gpg_agent_which_keeps_its_keys() {
    let scratch = Scratch::new().in_git();
    // Only the running agent knows the passphrase.
    scratch.shell(
        "gpg='gpg -q --batch --pinentry-mode loopback --passphrase secret'
         $gpg --s2k-count 65536 --quick-generate-key 'test <test@example.com>' ed25519
         printf '#!/bin/sh\necho OK; while read -r it _; do [ $it = GETPIN ] && [ ! -e /dev/dryrun -a -z \"$DRYRUN_VIEW\" ] && echo D secret; echo OK; done' > ~/pin
         chmod +x ~/pin; echo pinentry-program ~/pin > ~/.gnupg/gpg-agent.conf; gpgconf --reload gpg-agent",
    );
    let script = "chmod 0 ~/.gnupg/S.*; git commit -S --allow-empty -m signed || exit; gpgconf --kill gpg-agent; true";
    let outcome = scratch.rehearse_as(User::Ordinary, "", script);
    let said = scratch.shell("gpg-connect-agent --no-autostart nop /bye; gpgconf --kill gpg-agent");
    outcome.exits(0);
    assert_eq!(said, "OK\n");
    scratch.run("apply --yes").exits(0);
    scratch.shell("git verify-commit HEAD");
}

#[test]
#[ignore = "needs user namespaces"]
fn ssh_takes_the_systems_settings() {
    isolated(|| {
        // No file here can have another owner, but ssh refuses one that all can write to in the same way.
        let scratch =
            Scratch::new().on("overlay").with("../system", "Include /etc/ssh/ssh_config.d/*.conf");
        scratch.shell(
            "mount --bind ../system /etc/ssh/ssh_config; mount -t tmpfs none /etc/ssh/ssh_config.d
             echo 'ServerAliveInterval 37' > /etc/ssh/ssh_config.d/a.conf; chmod 666 /etc/ssh/ssh_config.d/a.conf",
        );
        scratch.rehearse("ssh -TG example.invalid").says("serveraliveinterval 37");
    });
}
