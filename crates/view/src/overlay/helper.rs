//! The helper, which makes the namespaces, and its child, which is the view's first process.
//!
//! It is this program started again, because `unshare` and `fork` need a single thread.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command};

use rustix::process::{Pid, Signal, getegid, geteuid};
use rustix::thread::{CapabilitySet, UnshareFlags};

use super::confinement::Namespaces;
use super::connect::Connections;
use super::files::Files;
use super::sockets::{self, Sockets};
use super::{filter, inner, mounts, publish, rename, ssh, streams};
use crate::helper::{Role, cannot_run, close_inherited_on_exec, take_terminal, wait_for};
use crate::linux::address::Reports;
use crate::linux::privileges::drop_privileges;
use crate::linux::watch::{Verdict, Watcher};
use crate::{Inside, Launch, Spec, Unavailable, message, signals};

pub(crate) const HELPER: Role = ("dryrun-view", |line| {
    serve(line).map_err(|it| Unavailable { remedy: apparmor_remedy().unwrap_or(it.remedy), ..it })
});

const NO_NAMESPACES: &str = "allow unprivileged user namespaces (`sysctl user.max_user_namespaces`); \
    start a Docker container with `--security-opt seccomp=unconfined --security-opt \
    apparmor=unconfined --security-opt systempaths=unconfined`";

fn serve(line: &UnixStream) -> Result<i32, Unavailable> {
    let failed = |step: &'static str| {
        move |error| Unavailable {
            why: format!("cannot {step}: {error}"),
            remedy: NO_NAMESPACES.into(),
        }
    };
    let (mut orders, mut text) = (BufReader::new(line), String::new());
    let spec = orders.read_line(&mut text).and_then(|_| Ok(serde_json::from_str::<Spec>(&text)?));
    let spec = spec.map_err(failed("read the view's description"))?;
    close_inherited_on_exec().map_err(failed("close inherited descriptors"))?;
    if spec.has_own_terminal {
        take_terminal().map_err(failed("take the view's terminal"))?;
    }
    let socket_table = fs::read("/proc/net/unix").unwrap_or_default();
    let socket_table = String::from_utf8_lossy(&socket_table);
    let is_admin = unshare(&spec).map_err(failed("make namespaces"))?;
    if let Some(first) = fork().map_err(failed("start the view's first process"))? {
        signals::forward_to(first, signals::From::Anyone);
        // SAFETY: the child has its own copy, and this process exits without using or dropping it.
        unsafe { libc::close(std::os::fd::AsRawFd::as_raw_fd(line)) };
        process::exit(wait_for(first));
    }

    streams::seal().map_err(|error| Unavailable {
        why: format!("cannot protect the file on standard input: {error}"),
        remedy: "pass it through a pipe".into(),
    })?;
    let mut sockets = mounts::build(&spec, &socket_table, NO_NAMESPACES)?;
    let inside = Inside::of_overlay();
    let listeners = [inside.socket(), inside.command_socket()]
        .map(UnixListener::bind)
        .into_iter()
        .collect::<Result<Vec<_>, _>>();
    let listeners = listeners.map_err(failed("make the view's sockets"))?;
    sockets.add_ssh_agent().map_err(failed("stand in for the ssh-agent"))?;
    if !is_admin {
        ssh::cover_settings().map_err(failed("cover ssh's settings"))?;
    }
    let permitted = sockets.permitted();
    let Sockets { hidden, all: [for_outer, for_inner], for_signing, ssh_agent } = sockets;
    let inner = inner::make(&spec, for_signing, for_inner)
        .map_err(failed("make the level for commands"))?;
    sockets::attach(for_outer);
    let reports = watch_calls(&inner.confinement, hidden, permitted)
        .map_err(failed("watch renames and connections"))?;
    if let Some(agent) = ssh_agent {
        agent.serve();
    }

    if spec.publishes_ports {
        let network = inner.confinement.network.try_clone().map_err(failed("publish ports"))?;
        publish::start(network, inner.own_tables);
    }

    let processes = File::open("/proc").map_err(failed("open /proc"))?;
    let own_files = Files::new(&spec, inner.root).map_err(failed("open the view's files"))?;
    let mut files = inner.confinement.files();
    files.extend(own_files.descriptors());
    files.extend(listeners.iter().map(AsFd::as_fd));
    files.extend([inner.listener.as_fd(), processes.as_fd(), reports.as_fd()]);
    files.extend(inner.tables.iter().map(AsFd::as_fd));
    orders.read_exact(&mut [0]).map_err(failed("wait for the command's turn"))?;
    message::send(line, b"{}", &files).map_err(failed("report back"))?;
    drop((listeners, inner.listener, own_files));
    Ok(run(&spec, &inner.confinement))
}

/// Returns the line on which failed connections are told of.
fn watch_calls(
    confinement: &Namespaces,
    hidden: HashSet<PathBuf>,
    permitted: Vec<(u64, u64)>,
) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let network = rustix::fs::fstat(&confinement.network)?.st_ino;
    let mut connections =
        Connections { network, hidden, permitted, reports: Reports::new(ours)?, ports: None };
    let watcher = Watcher::new(move |call| match call.number {
        libc::SYS_connect | libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => {
            if connections.allow(call) {
                Verdict::GoOn
            } else {
                Verdict::Return(libc::EACCES)
            }
        }
        _ => {
            // If this fails, the rename gets the overlay's own answer.
            let _ = rename::prepare(call);
            Verdict::GoOn
        }
    });
    watcher?.watch(&filter::announcing())?;
    Ok(theirs)
}

/// Real root needs no user namespace, and would lose sight of other users' files in one. Returns
/// whether this is real root.
fn unshare(spec: &Spec) -> io::Result<bool> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let is_admin = rustix::thread::capabilities(None)?.effective.contains(CapabilitySet::SYS_ADMIN);
    let mut flags = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    flags.set(UnshareFlags::NEWUSER, !is_admin);
    flags.set(UnshareFlags::NEWNET, spec.launch == Launch::AgentOffline);
    // SAFETY: the table of descriptors is not among what is unshared.
    unsafe { rustix::thread::unshare_unsafe(flags)? };
    if !is_admin {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    Ok(is_admin)
}

/// Returns the child's id, or `None` in the child, which dies with its parent.
pub(super) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the helper has one thread until its last fork.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
                .map(|()| None)?)
        }
        child => Ok(Pid::from_raw(child)),
    }
}

/// Runs the command. When the first process exits, the kernel kills all that is left.
fn run(spec: &Spec, confinement: &Namespaces) -> i32 {
    let Some((program, arguments)) = spec.command.split_first() else { return 0 };
    spec.greeting.as_ref().inspect(|line| eprintln!("{line}"));
    let mut command = Command::new(program);
    command.args(arguments).current_dir(&spec.folder);
    let confined = match spec.launch {
        Launch::Offline | Launch::Online => {
            confinement.confine(&mut command, &spec.folder, spec.launch == Launch::Online)
        }
        Launch::Agent | Launch::AgentOffline => {
            // SAFETY: `drop_privileges` makes only system calls.
            unsafe { command.pre_exec(drop_privileges) };
            Ok(())
        }
    };
    match confined.and_then(|()| command.spawn()) {
        Ok(child) => {
            signals::forward_to(Pid::from_child(&child), signals::From::Outside);
            wait_for(Pid::from_child(&child))
        }
        Err(error) => {
            let (message, code) = cannot_run(program, &error);
            eprintln!("{message}");
            code
        }
    }
}

/// Ubuntu lets the namespace be made, and then refuses all that it is for.
fn apparmor_remedy() -> Option<String> {
    let setting =
        fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").ok()?;
    let label = fs::read_to_string("/proc/self/attr/current").unwrap_or_default();
    let program = std::env::current_exe().ok()?;
    (setting.trim() == "1" && label.contains("unprivileged_userns")).then(|| {
        format!("AppArmor restricts user namespaces. To allow them: {}", apparmor_command(&program))
    })
}

/// The one shell command that installs a profile for `program`.
fn apparmor_command(program: &std::path::Path) -> String {
    // A profile takes any byte as an octal escape, so the name needs no quotes there or in the shell.
    let name = String::from_iter(program.as_os_str().as_encoded_bytes().iter().map(|byte| {
        let is_plain = byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
        if is_plain { char::from(*byte).into() } else { format!("\\{byte:03o}") }
    }));
    format!(
        "printf '%s\\n' 'abi <abi/4.0>,' 'profile dryrun {name} flags=(unconfined) {{' '  userns,' '}}' \
         | sudo tee /etc/apparmor.d/dryrun && sudo apparmor_parser -r /etc/apparmor.d/dryrun"
    )
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn a_path_is_text_to_the_shell_and_to_apparmor() {
        let command = super::apparmor_command("/opt/it's $a *\"/dryrun".as_ref());
        let (print, _) = command.split_once('|').unwrap();
        let profile = Command::new("sh").args(["-c", print]).output().unwrap().stdout;
        let head = r"profile dryrun /opt/it\047s\040\044a\040\052\042/dryrun flags=(unconfined) {";
        assert_eq!(profile, format!("abi <abi/4.0>,\n{head}\n  userns,\n}}\n").as_bytes());
    }
}
