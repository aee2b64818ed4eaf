//! What a rehearsed command can and cannot reach.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use super::{USERS, User};
use crate::namespace::isolated;
use crate::scratch::{DRYRUN, Scratch, snapshot};

const CONNECT: &str = "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => shift) or die $!'";

/// A folder that is neither the project, nor HOME, nor temporary.
pub fn elsewhere() -> tempfile::TempDir {
    let given = std::env::var("DRYRUN_TEST_ELSEWHERE");
    tempfile::tempdir_in(given.as_deref().unwrap_or(env!("CARGO_TARGET_TMPDIR"))).unwrap()
}

#[test]
#[ignore = "needs user namespaces"]
fn the_rest_of_the_machine_reads_as_it_is_and_cannot_be_changed() {
    for user in USERS {
        let (scratch, outside) = (Scratch::new().with("f", "real"), elsewhere());
        std::fs::write(outside.path().join("f"), "outside").unwrap();
        let before = (scratch.snapshot(), snapshot(outside.path()));
        let script = format!(
            "cd {}; cat f; echo x > f; chmod 777 f; echo x >&7; echo x > /proc/self/fd/8/f
             for p in /proc/[0-9]*; do echo x > $p/root$PWD/f; done
             mount -o remount,rw,bind \"$(stat -c %m .)\"; echo x > f
             umount -l \"$OLDPWD\"; echo x > \"$OLDPWD/f\"; ls /dev",
            outside.path().display()
        );
        let mut shell = scratch.command_as(user, "bash");
        shell
            .args(["-c", r#"exec 7>>"$2/f" 8<"$2"; "$0" run -- bash -c "$1""#, DRYRUN, &script])
            .arg(outside.path());
        let outcome = scratch.finish(shell.spawn().unwrap(), b"").says("outside");
        assert_eq!((scratch.snapshot(), snapshot(outside.path())), before, "{outcome}");
        let has_no_disks = outcome.stdout.lines().count() < 16;
        assert!(has_no_disks || scratch.is_on_clone(), "the disks are in reach: {outcome}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn home_and_temporary_folders_take_writes_that_stay_in_the_view() {
    let scratch = Scratch::new()
        .on("overlay")
        .with("../home/.profile", "real")
        .with("../home/.config/tool/rc", "");
    scratch
        .put("tool", "echo x >> ~/.config/tool/rc; mkdir -p ~/.cache/tool; touch ~/.cache/tool/f");
    let before = snapshot(&scratch.top.join("home"));
    let outcome = scratch.rehearse("cat ~/.profile; bash tool; touch ../scratch");
    outcome.says("real").says("nothing to apply").says(&format!(
        "Thrown away, outside the project: {}/scratch, ~/.config/tool/rc.",
        scratch.top.display()
    ));
    assert_eq!((snapshot(&scratch.top.join("home")), scratch.read("../scratch")), (before, None));
}

#[test]
#[ignore = "needs user namespaces"]
fn there_is_no_network_and_no_outside_socket_unless_asked_for() {
    for user in USERS {
        let (scratch, outside) = (Scratch::new(), elsewhere());
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let paths = [outside.path().join("socket"), scratch.top.join("socket")];
        let _sockets = paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
        let call =
            format!("touch f; echo > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
        server.set_nonblocking(true).unwrap();

        scratch.rehearse_as(user, "", &call).exits(1).says("pass --network");
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        for path in &paths {
            assert_ne!(
                scratch.rehearse_as(user, "", &format!("{CONNECT} {}", path.display())).code,
                Some(0)
            );
        }
        scratch.rehearse_as(user, "--network", &call).exits(0);
        assert!(server.accept().is_ok());
        scratch.run("show").says("had the network");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_command_has_its_own_loopback() {
    let both_ends = "$s = IO::Socket::INET->new(Listen => 1, LocalAddr => q(127.0.0.1:8000)); IO::Socket::INET->new(q(127.0.0.1:8000)) or die $!";
    Scratch::new().rehearse(&format!("perl -MIO::Socket::INET -e '{both_ends}'"));
}

#[test]
#[ignore = "needs user namespaces"]
fn nothing_inside_can_reach_a_plan() {
    let scratch = Scratch::new();
    scratch.write("held", "");
    let (path, id) = (scratch.plan_path(), scratch.plan_id());
    let before = std::fs::read(&path).unwrap();
    let script = format!(
        "{DRYRUN} apply --yes; {DRYRUN} discard; {DRYRUN} run -- true; echo x >> {}; rm -rf ../state/*",
        path.display()
    );
    scratch.rehearse_as(User::Own, "", &script).says("from inside a rehearsal");
    assert_eq!(
        (std::fs::read(&path).unwrap(), scratch.plan_id(), scratch.read("held")),
        (before, id, None)
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn an_installed_hook_inside_stops_only_what_the_view_cannot_keep() {
    let scratch = Scratch::new();
    let hook = |command| {
        format!(
            "echo '{}' | {DRYRUN} hook",
            scratch.payload("Bash", serde_json::json!({ "command": command }))
        )
    };
    assert_eq!(scratch.rehearse(&hook("rm f")).stdout, "");
    scratch.rehearse(&hook("git push")).says("deny");
}

#[test]
#[ignore = "needs user namespaces"]
fn awkward_layouts_work_or_are_refused_with_the_way_out() {
    isolated(|| {
        let scratch = Scratch::new()
            .on("overlay")
            .with("../home/notes", "real")
            .with("../home/sub/f", "")
            .with("../home/deep/mounted/f", "");
        scratch.shell("mount -t tmpfs none ~/deep/mounted; echo there > ~/deep/mounted/f");
        scratch
            .rehearse("cat ~/notes ~/deep/mounted/f; touch ~/new ~/sub/new made")
            .says("realthere");
        let actions = scratch.actions().join(", ").replace(scratch.top.to_str().unwrap(), "");
        assert_eq!(actions, "create /home/new, create /home/sub/new, create made");
        assert_eq!(scratch.read("../home/sub/new"), None);

        scratch.shell("umount ~/deep/mounted; mkdir inner; mount -t tmpfs none inner");
        scratch
            .run("run -- touch f")
            .exits(1)
            .says("inner is a mount inside the project")
            .says("Hint: unmount");

        scratch.shell("umount inner; cd ..; mkdir l u w; mount -t overlay none -o userxattr,lowerdir=l,upperdir=u,workdir=w state");
        scratch.run("run -- touch f").exits(1).says("not on overlayfs");

        scratch.shell("umount ../state; echo 0 > /proc/sys/user/max_mnt_namespaces");
        scratch.run("run -- touch f").exits(1).says("cannot make namespaces").says("Docker");
        assert_eq!(scratch.read("f"), None);
    });
}

#[test]
#[ignore = "needs user namespaces"]
fn a_file_on_standard_input_can_only_be_read() {
    for user in USERS {
        let scratch = Scratch::new().with("a", "kept\n");
        let mut command = scratch.command_as(user, crate::scratch::DRYRUN);
        command.args(["run", "--", "sh", "-c", "cat; chmod 0 /dev/stdin; echo oops > /dev/stdin"]);
        let before = scratch.snapshot();
        let output =
            command.stdin(std::fs::File::open(scratch.root.join("a")).unwrap()).output().unwrap();
        assert_eq!((&output.stdout[..], output.status.success()), (&b"kept\n"[..], false));
        assert_eq!(scratch.snapshot(), before);
    }
}
