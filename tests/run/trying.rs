//! `dryrun try`.

use std::io::{BufRead, BufReader, Read};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;

use super::User;
use crate::namespace::isolated;
use crate::scratch::{DRYRUN, Scratch, snapshot};

const REPORT: &str =
    "sh -c 'git status -s; git log --format=%H; grep -r . a b new node_modules | sort'";

fn rehearsed() -> Scratch {
    let lines: String = (1..30).map(|n| format!("{n}\n")).collect();
    let scratch = Scratch::new()
        .with("a", lines)
        .with("b", "old")
        .with(".gitignore", "node_modules")
        .in_git();
    scratch.rehearse(
        "echo new > new; git add new; git commit -qm New; sed -i 's/^2$/two/; s/^28$/last/' a; rm b
         mkdir -p node_modules/x; echo installed > node_modules/x/f",
    );
    scratch
}

#[test]
#[ignore = "needs user namespaces"]
fn the_command_sees_what_apply_would_leave_and_changes_nothing() {
    for review in ["", "--reject b --accept-rest", "--accept a"] {
        let scratch = rehearsed();
        if !review.is_empty() {
            scratch.run(&format!("review {review}")).exits(0);
        }
        let before = (scratch.snapshot(), snapshot(&scratch.top.join("home")), scratch.plan());
        let tried = scratch.run(&format!("try -- {REPORT}")).exits(0).says("Trying plan");
        scratch.run("try -- sh -c 'rm -rf * .git ~/* ../state/*; exit 7'").exits(7);
        scratch.run_as(User::Ordinary, "try -- git status").exits(0);
        assert_eq!(
            (scratch.snapshot(), snapshot(&scratch.top.join("home")), scratch.plan()),
            before
        );
        scratch.run("apply --yes").exits(0);
        assert_eq!(tried.stdout, scratch.shell(REPORT), "{review}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_held_plan_is_tried_without_its_commands_and_what_is_stale() {
    let scratch = Scratch::new().with("stale", "old");
    scratch.write("stale", "ours");
    scratch.bash("perl -e 'open F, q(>ran)'");
    scratch.write("new", "held");
    scratch.put("stale", "theirs");
    let tried =
        scratch.run("try -- sh -c 'cat *'").exits(0).says("1 held call").says("stale (stale");
    assert_eq!(tried.stdout, "heldtheirs");

    let scratch = scratch.with_variable("SHELL", "/bin/sh");
    assert_eq!(scratch.feed("try", "cat new").exits(0).stdout, "held");
    scratch.run("try -- no-such-program").exits(127);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_server_in_it_can_be_opened_from_the_machine_and_a_killed_trial_is_cleared() {
    isolated(|| {
        let scratch = Scratch::new().on("overlay");
        scratch.write("page", "PLANNED");
        let _taken = TcpListener::bind("127.0.0.1:8000").unwrap();
        let mut trial = scratch.start("try -- /usr/bin/python3 -m http.server 8000");
        let mut said = BufReader::new(trial.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address =
            said.find_map(|it| Some(it.split_once("port 8000 is at http://")?.1.to_owned()));
        let (mut server, mut page) = (TcpStream::connect(address.unwrap()).unwrap(), String::new());
        std::io::Write::write_all(&mut server, b"GET /page HTTP/1.0\r\n\r\n").unwrap();
        server.read_to_string(&mut page).unwrap();
        trial.kill().and_then(|()| trial.wait()).unwrap();
        assert!(page.ends_with("PLANNED"), "{page}");

        scratch
            .run("try -- bash -c 'echo > /dev/tcp/127.0.0.1/8000'")
            .exits(1)
            .says("pass --network");
        assert_eq!(scratch.shell("ls ../state/projects/*/trials"), "");
    });
}

#[test]
#[ignore = "needs user namespaces"]
fn a_trial_says_where_it_is_and_then_what_it_shows_each_in_one_piece() {
    let scratch = rehearsed();
    // Each write to this is a message of its own.
    let (ours, theirs) = UnixDatagram::pair().unwrap();
    let mut command = scratch.command(DRYRUN);
    command.args(["try", "--view", "clone", "--", "true"]).stderr(OwnedFd::from(theirs));
    let mut child = command.spawn().unwrap();
    ours.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let mut buffer = [0; 4096];
    let writes = std::iter::repeat_with(|| {
        let length = ours.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).into_owned()
    });
    let lines = Vec::from_iter(writes.filter(|it| it != "\n").take(2));
    assert!(lines[0].starts_with("The view is a clone"), "{lines:?}");
    assert!(lines[1].starts_with("Trying plan") && lines[1].ends_with("away.\n"), "{lines:?}");
    assert!(child.wait().unwrap().success());
}
