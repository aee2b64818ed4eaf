//! What is particular to a clone: its other path, that it is kept, and its confinement.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::confinement::elsewhere;
use super::live::Shell;
use super::{CREATE_RULESET, USERS, User};
use crate::namespace::isolated;
use crate::scratch::{DRYRUN, Outcome, Scratch, snapshot};

/// Tries each way to change the file or the folder `sys.argv[1]`, and prints those that work.
const CHANGES: &str = r#"
import ctypes, fcntl, os, struct, sys
path = sys.argv[1]
file = os.open(path, os.O_RDONLY)
flags = lambda: fcntl.ioctl(file, 0x80086601, bytes(8))
for change in """open(path, 'a'); os.open(path, os.O_RDONLY | os.O_TRUNC); os.truncate(path, 0); os.chmod(path, 0o700)
os.fchmod(file, 0o700); os.chmod(f'/proc/self/fd/{file}', 0o700); os.chmod(f'/dev/fd/{file}', 0o700); os.chown(path, os.getuid(), -1)
os.fchown(file, os.getuid(), -1); os.utime(path); os.utime(file); os.utime(path, follow_symlinks=False); os.setxattr(path, 'user.a', b'b')
os.setxattr(file, 'user.a', b'b'); os.chmod('link', 0o700); os.utime('link'); open('link', 'w'); os.link(path, 'hard'); os.link('link', 'hard', follow_symlinks=True)
os.chmod(os.path.basename(path), 0o700, dir_fd=os.open(os.path.dirname(path), os.O_RDONLY)); fcntl.ioctl(file, 0x40086602, flags())
open(path + '/new', 'w'); os.mkdir(path + '/new'); os.rename(path, 'moved'); os.rename('link', path); os.remove(path); os.rmdir(path)""".replace("\n", "; ").split("; "):
    os.path.lexists("link") or os.symlink(path, "link")
    try:
        eval(change)
        os.path.islink("hard") and not os.remove("hard") or print(change)
    except (OSError, AttributeError):
        pass
"#;

fn project() -> Scratch {
    Scratch::new().on("clone").with("a", "a\n").with("src/b", "b\n")
}

/// One that is not in /tmp, which then takes new entries.
fn project_elsewhere() -> Scratch {
    Scratch::in_folder(elsewhere()).on("clone").with("a", "a\n").in_git()
}

impl Scratch {
    fn clone_path(&self) -> PathBuf {
        let status: serde_json::Value =
            serde_json::from_str(&self.run("status --json").stdout).unwrap();
        status["clones"][0]["path"].as_str().unwrap().into()
    }

    /// As in a container, and with the kind of view left open.
    fn in_docker(&self, user: User, arguments: &str) -> Outcome {
        let mut command = self.command_as(user, DRYRUN);
        command.env_remove("AGENT_DRY_RUN_VIEW").args(shell_words::split(arguments).unwrap());
        self.finish(command.spawn().unwrap(), b"")
    }

    #[track_caller]
    fn never_names_the_clone(&self) {
        self.shell("! grep -r clones/c- . && ! find . -lname '*clones/c-*' | grep . && ! git log -p --all 2>&1 | grep clones/c-");
    }
}

fn everything_about(path: &Path) -> impl PartialEq + std::fmt::Debug + use<> {
    let it = path.metadata().unwrap();
    (it.ctime(), it.ctime_nsec(), it.mtime(), it.mtime_nsec(), it.mode(), it.len(), it.nlink())
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn it_is_taken_where_no_overlay_can_be_had_and_says_so() {
    for user in USERS {
        let scratch = project();
        scratch.in_docker(user, "run -- touch new").exits(0).says("The view is a clone, at ");
        assert_eq!(scratch.actions(), ["create new"]);
        scratch
            .in_docker(user, "run --view overlay -- true")
            .exits(1)
            .says("cannot make namespaces");
        scratch.in_docker(user, "try -- ls new").exits(0).says("The view is a clone");
        scratch.in_docker(user, "doctor").says("rehearsal works, in a clone");
    }
    let scratch = project().on("copy");
    scratch.run("run -- true").exits(1).says("AGENT_DRY_RUN_VIEW: a view is `overlay` or `clone`");
    scratch.on(" Overlay ").on_terminal("run -- true").shows("The view is an overlay on");
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn nothing_runs_if_the_kernel_lacks_the_means_or_a_decoy_gives_way() {
    const RESTRICT_SELF: &str = "446";
    for (name, calls, why) in [
        ("MISSING_CALLS", CREATE_RULESET, "this kernel has no Landlock"),
        ("IDLE_CALLS", RESTRICT_SELF, "its confinement would let a command write"),
    ] {
        let scratch = project().with_variable(name, calls);
        let outcome = scratch.in_docker(User::Own, "run -- echo ran").exits(1);
        assert_eq!(outcome.says("cannot make namespaces").says(why).stdout, "");
        scratch.in_docker(User::Own, "doctor").says(why);
    }
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn nothing_real_gets_another_content_mode_owner_time_or_attribute() {
    for user in USERS {
        let (scratch, shared) =
            (project_elsewhere().with("change.py", CHANGES), tempfile::tempdir().unwrap());
        let in_memory = tempfile::NamedTempFile::new_in(if cfg!(target_os = "linux") {
            "/dev/shm"
        } else {
            "/tmp"
        })
        .unwrap();
        let [file, folder] = ["file", "folder"].map(|it| scratch.top.join("home").join(it));
        scratch.shell(&format!(
            "echo real | tee ~/file {}/file; mkdir ~/folder",
            shared.path().display()
        ));
        for path in [&file, &folder, &shared.path().join("file"), shared.path(), in_memory.path()] {
            let before = everything_about(path);
            let outcome = scratch.rehearse_as(
                user,
                "",
                &format!("/usr/bin/python3 change.py {}", path.display()),
            );
            assert_eq!(
                (&*outcome.exits(0).stdout, everything_about(path)),
                ("", before),
                "{path:?}"
            );
        }
        // The same all works on the clone's own.
        let own =
            scratch.rehearse_as(user, "", "/usr/bin/python3 change.py $PWD/a").exits(0).stdout;
        assert!(own.lines().count() > if cfg!(target_os = "linux") { 18 } else { 12 }, "{own}");
    }
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn no_other_process_is_signalled_or_changed_and_its_own_end_with_it() {
    for user in USERS {
        let scratch = project();
        let mut other = scratch.command("sleep").arg("100").spawn().unwrap();
        let id = other.id();
        let about = || {
            scratch.shell(&format!(
                "cut -d' ' -f3,19 /proc/{id}/stat; cat /proc/{id}/limits; taskset -p {id}"
            ))
        };
        let (before, segment) = (
            scratch.shell("sleep 0.1") + &about(),
            scratch.shell("ipcmk -M 1 | grep -o '[0-9]*$'"),
        );
        let script = format!(
            "kill {id}; kill -STOP {id}; renice -n 5 {id}; prlimit -p {id} --nofile=9; taskset -p 1 {id}; ipcrm -m {segment}
             sleep 100 & kill $! && wait $!; echo own $?; setsid sleep 100 >/dev/null 2>&1 & echo $!; trap '' TERM; kill 0"
        );
        let said = scratch.rehearse_as(user, "", &script).exits(0).says("own 143").stdout;
        assert_eq!(about(), before);
        scratch.shell(&format!("ipcrm -m {segment}"));
        assert!(!Path::new("/proc").join(said.lines().last().unwrap()).exists());
        other.kill().and_then(|()| other.wait()).unwrap();
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Landlock and user namespaces"]
fn only_its_own_servers_can_be_reached_and_the_machine_reaches_those() {
    use std::io::ErrorKind;
    use std::net::{TcpListener, UdpSocket};
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};

    isolated(|| {
        let scratch = project();
        let mut shell = Shell::start(&scratch, User::Ordinary, "");
        // These start after the view.
        let (tcp, udp) =
            (TcpListener::bind("0.0.0.0:7000").unwrap(), UdpSocket::bind("0.0.0.0:7001").unwrap());
        let _abstract =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name("real").unwrap()).unwrap();
        for place in [
            "tcp/127.0.0.1/7000",
            "tcp/0.0.0.0/7000",
            "tcp/::ffff:127.0.0.2/7000",
            "udp/127.0.0.1/7001",
        ] {
            shell.does(&format!("! echo > /dev/{place}"));
        }
        shell.does("! /usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"\\0real\")'");
        tcp.set_nonblocking(true).and_then(|()| udp.set_nonblocking(true)).unwrap();
        assert_eq!(
            [tcp.accept().unwrap_err().kind(), udp.recv(&mut [0]).unwrap_err().kind()],
            [ErrorKind::WouldBlock; 2]
        );

        shell.does("/usr/bin/python3 -m http.server 8000 >/dev/null 2>&1 & until curl -sf localhost:8000/a; do sleep 0.1; done");
        assert_eq!(scratch.shell("curl -s localhost:8000/src/b"), "b\n");
        shell.end(&scratch);
        scratch.shell("! curl -s localhost:8000");
    });
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn tmp_takes_new_entries_unless_the_project_is_there() {
    let (scratch, name) = (project_elsewhere(), format!("/tmp/dryrun-test-{}", fastrand::u64(..)));
    let script = format!(
        "mkdir -p {name}; echo x >> {name}/f; chmod 600 {name}/f; mv {name}/f {name}/g; touch new"
    );
    scratch
        .rehearse(&script)
        .says(&format!("Really made, in a temporary folder of the machine: {name}."));
    scratch.rehearse(&format!("rm -r {name}"));
    project().rehearse(&format!("! mkdir {name}; mktemp"));
    assert!(!Path::new(&name).exists());
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn the_real_files_cannot_be_read_and_share_nothing_with_it() {
    let scratch = project().with("../sibling/f", "beside\n");
    scratch.shell("ln a hard; ln -s $PWD/a absolute; ln -s ../sibling/f outward; echo \"cat $PWD/a\" > script; echo $PWD > path");
    let scratch = scratch.in_git();
    scratch
        .rehearse_as(User::Own, "", "sh script")
        .exits(1)
        .says("Permission denied")
        .says("itself cannot be read");
    scratch.rehearse("! ln \"$(cat path)/a\" linked; ! echo x >> outward");
    let outcome = scratch.rehearse("echo more >> absolute; cat a hard outward ../sibling/f");
    assert_eq!(outcome.stdout, "a\nmore\na\nbeside\nbeside\n");
    assert_eq!(scratch.actions(), ["modify a"]);
    let inodes = |top: &Path| scratch.shell(&format!("find {} -printf '%i\\n'", top.display()));
    let real = inodes(&scratch.root);
    assert!(inodes(&scratch.clone_path()).lines().all(|it| !real.lines().any(|real| real == it)));
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn its_path_reaches_no_file_link_setting_or_commit() {
    let scratch = project().with(".gitignore", "/node_modules").in_git();
    let work =
        "pwd > where; ln -s $PWD/a link; ln -sr /usr/bin/env tool; git config own.path $PWD/src
        mkdir -p node_modules/.bin; echo \"#!$PWD/a\" > node_modules/.bin/x";
    scratch.rehearse(work);
    scratch.run("apply --yes").exits(0);
    let expected = format!("{0}\n{0}/a\n{0}/src\n#!{0}/a\n", scratch.root.display());
    assert_eq!(
        scratch
            .shell("cat where; readlink link; git config own.path; ./tool cat node_modules/.bin/x"),
        expected
    );
    scratch.never_names_the_clone();

    for work in [
        r"printf '\0%s' $PWD > binary",
        r"echo $PWD | sed 's|/|\\/|g' > escaped",
        r"mkdir node_modules/x; printf '\0%s' $PWD > node_modules/x/addon; touch other",
        "pwd > committed; git add committed; git commit -qm Path",
        "git commit -q --allow-empty -m $PWD",
    ] {
        scratch.rehearse(work).says("it has the path of the rehearsal's clone in it");
        scratch.run("apply --yes").exits(3);
        scratch.never_names_the_clone();
    }
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn coverage_data_with_its_path_stays_behind_and_holds_nothing_up() {
    let scratch = project().with(".gitignore", ".coverage*").in_git().with("scratch", "x");
    scratch.rehearse(
        r"printf '\0%s' $PWD | tee .coverage > .coverage.1; echo b >> a; git commit -qam b; rm scratch",
    );
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("git status --short --ignored; git log --format=%s"), "b\nfirst\n");
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn a_later_run_copies_only_what_differs_and_git_need_not_read_the_rest() {
    let scratch = project().with("same", "same\n").with("gone/f", "");
    scratch.shell("touch -d 2020-01-01 a same src/b gone/f; sleep 0.05");
    let scratch = scratch.in_git();
    scratch.shell("sleep 0.05; git status");
    // This command goes by the index's stamps alone.
    assert_eq!(
        scratch.rehearse("git diff-files --name-only; echo view > a; rm -r src; touch new").stdout,
        ""
    );
    let first = everything_about(&scratch.clone_path().join("same"));
    scratch.run("discard").exits(0);
    scratch
        .shell(&format!("rm -r gone; mkdir mine; touch {}/stray", scratch.clone_path().display()));
    let report = "git status -s; ls -R; cat a; stat -c %y a";
    assert_eq!(scratch.rehearse(report).says("nothing to apply").stdout, scratch.shell(report));
    assert_eq!(everything_about(&scratch.clone_path().join("same")), first);

    // After the machine has gone down, what was just written may hold anything.
    scratch.shell("sed -i 's/\"boot\":\"/&other/' ../state/clones/notes/*/about.json");
    scratch.rehearse("true");
    assert_ne!(everything_about(&scratch.clone_path().join("same")), first);
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn two_runs_have_two_and_a_killed_ones_changes_outlast_the_next_run() {
    let scratch = project();
    let mut first = Shell::start(&scratch, User::Ordinary, "");
    first.does("echo first > first");
    assert_eq!(scratch.rehearse("ls").stdout, "a\nsrc\n");
    scratch.run("gc --all").exits(0).says("is in use").says("Removed 1 clone");
    first.run.kill().and_then(|()| first.run.wait()).unwrap();
    scratch.shell("flock ../state/clones/notes/*0 true");
    assert_eq!(scratch.rehearse("ls").stdout, "a\nsrc\n");
    assert_eq!(scratch.actions(), ["create first"]);

    scratch.run("status").says("A clone is kept at").says("3 files");
    scratch.run("gc").exits(0).says("Nothing to clear");
    scratch.run("gc --all").exits(0).says("Removed 1 clone");
    for view in ["clone", "overlay", "clone"] {
        scratch
            .run(&format!(
                "run --continue --view {view} -- sh -c 'cat first && echo {view} >> first'"
            ))
            .exits(0);
    }
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.read("first").unwrap(), "first\nclone\noverlay\nclone\n");
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn a_project_past_the_limit_is_refused_and_a_full_disk_loses_nothing() {
    isolated(|| {
        let scratch = project();
        scratch.shell("truncate -s 21G huge");
        scratch.run("run -- true").exits(1).says("more than 20 GiB");
        scratch.shell(
            "rm huge; head -c 6M /dev/urandom > large; mount -t tmpfs -o size=4m none ../state",
        );
        scratch.run("run -- true").exits(1).says("No space left").says("gc --all");
        assert_eq!(scratch.shell("find ../state -size +99k; rm large"), "");

        // There is room for it in the clone, and not for its copy.
        scratch.run("run -- sh -c 'yes | head -c 3M > made; rm a'").exits(1).says("No space left");
        scratch.run("run -- true").exits(1);
        scratch.shell("mount -o remount,size=64m ../state");
        scratch.run("apply --yes").exits(0);
        assert_eq!(scratch.shell("ls; yes | head -c 3M | cmp - made"), "made\nsrc\n");
    });
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn what_an_overlay_refuses_works() {
    isolated(|| {
        let scratch = project().with("inner/x", "").with("../with space/x", "");
        scratch.shell("mount -t tmpfs none inner; echo old > inner/f; cd ..; mkdir l u w state; mount -t overlay none -o userxattr,lowerdir=l,upperdir=u,workdir=w state");
        scratch
            .in_docker(
                User::Own,
                "run -- sh -c 'rm -r src; mkdir src; touch src/c; echo new >> inner/f'",
            )
            .exits(0);
        assert_eq!(scratch.actions(), ["delete src/b", "modify inner/f", "create src/c"]);

        scratch.shell("mount -t tmpfs none /var/tmp");
        let state = scratch.top.join("with space");
        let outcome = scratch.with_variable("AGENT_DRY_RUN_HOME", state).rehearse("pwd");
        assert!(outcome.stdout.starts_with("/var/tmp/dryrun-"), "{outcome}");
    });
}

#[test]
#[ignore = "needs Landlock and user namespaces"]
fn a_killed_run_leaves_no_process() {
    let scratch = project();
    let mut run = scratch.start("run -- sh -c 'setsid sleep 100 & echo $!; wait'");
    let id = BufReader::new(run.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    run.kill().and_then(|()| run.wait()).unwrap();
    scratch.shell(&format!("flock ../state/clones/notes/* test ! -e /proc/{id}"));
    assert_eq!(snapshot(&scratch.top.join("home")).len(), 0);
}

mod tools {
    use super::*;

    #[test]
    #[ignore = "needs Landlock, user namespaces and Python's venv"]
    fn an_editable_install_runs_the_new_code_from_any_environment() {
        for (environment, layout) in
            [(".venv", "src/"), (".venv", ""), ("../home/env", "src/"), ("../home/env", "")]
        {
            let scratch =
                Scratch::new().on("clone").with(".gitignore", ".venv\n*.egg-info\n__pycache__");
            scratch.put(format!("{layout}app/__init__.py"), "def main():\n    print('old')\n");
            scratch.put(
                "pyproject.toml",
                "[project]\nname = 'app'\nversion = '1'\nscripts = { app = 'app:main' }\n",
            );
            let scratch = scratch.in_git();
            scratch.shell(&format!(
                "/usr/bin/python3 -m venv --system-site-packages --without-pip {environment}
                 {environment}/bin/python -m pip install -q --no-build-isolation --no-index -e .; {environment}/bin/app"
            ));
            let activate =
                scratch.root.join(environment).canonicalize().unwrap().join("bin/activate");
            let script = format!(
                "sed -i s/old/new/ {layout}app/__init__.py; . {}; cd /; app; python -c 'import app; app.main()'",
                activate.display()
            );
            assert_eq!(scratch.rehearse(&script).stdout, "new\nnew\n", "{environment} {layout}");
            assert_eq!(scratch.actions(), [format!("modify {layout}app/__init__.py")]);
        }
    }

    #[test]
    #[ignore = "needs Landlock and user namespaces"]
    fn cargo_builds_a_workspace_from_the_clone_and_never_keeps_discarded_code() {
        let package = |name, needs| {
            format!(
                "[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\n{needs}"
            )
        };
        let rustup =
            std::env::var("RUSTUP_HOME").unwrap_or(std::env::var("HOME").unwrap() + "/.rustup");
        let scratch = Scratch::new()
            .on("clone")
            .with_variable("RUSTUP_HOME", rustup)
            .with(".gitignore", "/target")
            .with("Cargo.toml", package("app", "part.path = 'part'\nsibling.path = '../sibling'\n[workspace]"))
            .with("src/main.rs", r#"fn main() { println!("{} {}", part::WORD, std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/data")).unwrap()) }"#)
            .with("data", "old")
            .with("part/Cargo.toml", package("part", ""))
            .with("part/src/lib.rs", r#"pub const WORD: &str = "old";"#)
            .with("../sibling/Cargo.toml", package("sibling", ""))
            .with("../sibling/src/lib.rs", "");
        assert_eq!(scratch.shell("cargo run -q"), "old old\n");
        let scratch = scratch.in_git();
        assert_eq!(
            scratch.rehearse("sed -i s/old/new/ data part/src/lib.rs; cargo run -q").stdout,
            "new new\n"
        );
        assert_eq!(scratch.actions(), ["modify data", "modify part/src/lib.rs"]);
        scratch.run("discard").exits(0);
        let again = scratch.rehearse("cargo run -v").says("Fresh sibling");
        assert_eq!(again.stdout, "old old\n");
    }

    #[test]
    #[ignore = "needs Landlock, user namespaces and .ci/install-clients"]
    fn npm_and_pnpm_workspaces_run_the_new_code_and_take_a_package() {
        let tools = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/clients/node_modules/.bin");
        for (tool, add, is_linked) in
            [("npm", "install", false), ("pnpm", "add -w", false), ("npm", "ls >&2 ||:", true)]
        {
            let version = if tool == "pnpm" { "workspace:*" } else { "*" };
            let scratch = Scratch::new()
                .on("clone")
                .with_variable("PATH", format!("{tools}:{}", std::env::var("PATH").unwrap()))
                .with(".gitignore", "node_modules")
                .with("package.json", format!(r#"{{"name": "app", "workspaces": ["part"], "dependencies": {{"part": "{version}"}}}}"#))
                .with("pnpm-workspace.yaml", "packages: [part]")
                .with("part/package.json", r#"{"name": "part", "version": "1.0.0", "bin": "index.js"}"#)
                .with("part/index.js", "#!/usr/bin/env node\nconsole.log('old')")
                .with("../pad/package.json", r#"{"name": "pad", "version": "1.0.0"}"#)
                .with("../pad/index.js", "console.log('pad')");
            scratch.shell(&format!("npm pack --silent --offline ../pad; {tool} install --offline"));
            if is_linked {
                scratch.shell("mv node_modules ~; ln -s ~/node_modules .; ln -sfn $PWD/part node_modules/part");
            }
            let scratch = scratch.in_git();
            let script = format!(
                "sed -i s/old/new/ part/index.js; node -e 'require(\"part\")'; node_modules/.bin/part; {tool} {add} --offline ./pad-1.0.0.tgz >&2"
            );
            assert_eq!(scratch.rehearse(&script).stdout, "new\nnew\n", "{tool}");
            scratch.run("apply --yes").exits(0);
            scratch.never_names_the_clone();
            if !is_linked {
                let check = format!(
                    "{tool} install --offline >&2; node -e 'require(\"pad\")'; node_modules/.bin/part"
                );
                assert_eq!(scratch.shell(&check), "pad\nnew\n", "{tool}");
            }
        }
    }
}
