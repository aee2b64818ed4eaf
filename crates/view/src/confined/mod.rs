//! A view in a clone, as its owner sees it.
//!
//! Each `level` is a process that confines itself by some `rules`, gives a `proof` of that, and then
//! starts others. The view's own command has one. An agent's commands come to another by a `relay`,
//! since a confinement cannot be made stricter from inside on every system.

mod level;
mod made;
mod proof;
mod relay;
mod rules;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
mod system;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

pub(crate) use level::LEVEL;
use level::{Level, Orders};
pub(crate) use made::Made;
use proof::{Decoys, Listening};
pub(crate) use relay::{RELAY, relay};
use rules::Rules;
pub use system::{adopt_orphans, boot_id, end_descendants};

use crate::{
    Clones, Folder, Inside, Launch, Listener, Network, ProjectClone, Servers, Shape, Spec,
    Unavailable, Unreached, View, helper, lock, message, reports, signals, ssh_agent,
};

pub(crate) struct Confined {
    /// That of the view's own command, if it has one.
    main: Option<Level>,
    listeners: [Listener; 2],
    ssh_agent: Option<Arc<Listener>>,
    levels: Arc<Levels>,
}

/// All that it takes to start a level, and those that run commands.
struct Levels {
    clone: Arc<ProjectClone>,
    spec: Spec,
    variables: Vec<(OsString, OsString)>,
    decoys: (Decoys, Listening),
    exit: (TcpListener, UdpSocket),
    /// The owner's end, and the levels'.
    reports: (UnixStream, UnixStream),
    /// The newest last.
    started: Mutex<Vec<(Rules, Level)>>,
}

impl Confined {
    pub fn start(
        clone: &Arc<ProjectClone>,
        spec: &Spec,
        set_up: impl FnOnce(&mut Command),
    ) -> Result<Self, Unavailable> {
        system::ensure_means()?;
        clone.reset(spec.keeps_changes)?;
        if !clone.paths().of(&spec.folder).is_dir() && !spec.command.is_empty() {
            return Err(Unavailable {
                why: format!(
                    "the view has no {}, as a clone has no cache's content",
                    spec.folder.display()
                ),
                remedy: "start in a folder above it".into(),
            });
        }
        let mut view = Self::prepare(clone, spec).map_err(|error| Unavailable {
            why: format!("cannot make the view's sockets: {error}"),
            remedy: "make sure that /tmp takes writes, and that the loopback is up".into(),
        })?;
        if !spec.command.is_empty() {
            let command = spec.command.iter().map(|word| clone.paths().in_word(word)).collect();
            let rules = view.levels.rules(spec.launch);
            let main = view.levels.start(rules, command, set_up)?;
            signals::forward_to(main.pid, signals::From::Anyone);
            view.main = Some(main);
        }
        Ok(view)
    }

    fn prepare(clone: &Arc<ProjectClone>, spec: &Spec) -> io::Result<Self> {
        let inside = clone.inside();
        for (path, text) in spec.inner_files.iter().filter(|it| it.0.starts_with(inside.level())) {
            fs::write(path, text)?;
        }
        Made::in_notes(clone.notes()).forget_what_is_gone();
        let reports = UnixStream::pair()?;
        reports.0.set_nonblocking(true)?;
        let levels = Levels {
            clone: clone.clone(),
            spec: spec.clone(),
            variables: clone.variables(),
            decoys: Decoys::lay(clone)?,
            exit: take_port()?,
            reports,
            started: Mutex::default(),
        };
        let listeners = [listen(&inside.socket())?, listen(&inside.command_socket())?];
        Ok(Self {
            main: None,
            listeners,
            ssh_agent: stand_in_for_ssh_agent(&inside)?,
            levels: levels.into(),
        })
    }

    /// A line to the level that starts commands.
    fn line(&self, is_online: bool) -> io::Result<UnixStream> {
        let rules = self.levels.rules(if is_online { Launch::Online } else { Launch::Offline });
        let mut started = lock(&self.levels.started);
        if !started.iter().any(|it| it.0.are_as_strict_as(&rules)) {
            let quiet = |it: &mut Command| {
                _ = it.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null())
            };
            let level =
                self.levels.start(rules.clone(), Vec::new(), quiet).map_err(io::Error::other)?;
            started.push((rules.clone(), level));
        }
        let level =
            started.iter().rfind(|it| it.0.are_as_strict_as(&rules)).expect("one has been started");
        level.1.connect()
    }
}

impl View for Confined {
    fn listener(&self) -> &Listener {
        &self.listeners[0]
    }

    fn command_listener(&self) -> &Listener {
        &self.listeners[1]
    }

    fn network(&self) -> Arc<dyn Network> {
        self.levels.clone()
    }

    fn admit(&self, socket: &UnixStream, is_online: bool) -> io::Result<()> {
        message::send(socket, b".", &[self.line(is_online)?.as_fd()])
    }

    fn command(&self, program: &str, folder: &Path, is_online: bool) -> io::Result<Command> {
        let mut command = helper::command(RELAY, self.line(is_online)?)?;
        command.arg(program).current_dir(self.levels.clone.paths().of(folder));
        command.envs(self.levels.variables.iter().cloned());
        Ok(command)
    }

    fn open(&self, folder: &Path) -> io::Result<Folder> {
        let path = self.levels.clone.paths().of(folder);
        if path.canonicalize()? != path {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Ok(Folder { path, _handle: None })
    }

    fn stop(&self) {
        self.main.iter().for_each(Level::stop);
    }

    fn wait(&self) -> io::Result<ExitStatus> {
        let status = self.main.as_ref().map_or(Ok(ExitStatus::default()), Level::wait);
        lock(&self.levels.started).clear();
        signals::stop_forwarding();
        self.listeners.iter().for_each(Listener::close);
        status
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.stop();
        let _ = self.wait();
        self.ssh_agent.iter().for_each(|it| it.close());
    }
}

impl Levels {
    fn rules(&self, launch: Launch) -> Rules {
        let mut rules = Rules::new(&self.clone, &self.spec, launch, self.port());
        if system::LISTS_PORTS && !rules.is_online {
            rules.closed_ports = self.machines_ports();
        }
        rules
    }

    /// Without a `command`, it waits for others.
    fn start(
        &self,
        rules: Rules,
        command: Vec<OsString>,
        set_up: impl FnOnce(&mut Command),
    ) -> Result<Level, Unavailable> {
        let (has_own_terminal, greeting) = (self.spec.has_own_terminal, self.spec.greeting.clone());
        let folder = self.clone.paths().of(&self.spec.folder);
        let orders = Orders {
            rules,
            decoys: self.decoys.0.clone(),
            command,
            folder,
            has_own_terminal,
            greeting,
        };
        let files = [self.clone.lock().as_fd(), self.reports.1.as_fd()];
        Level::start(&orders, &files, |helper| {
            set_up(helper);
            // What an agent is given is its own, and so outranks the rest.
            let given = Vec::from_iter(helper.get_envs().filter_map(|(name, value)| {
                Some((name.to_owned(), self.clone.paths().in_word(value?)))
            }));
            helper.envs(self.variables.iter().cloned()).envs(given);
        })
    }

    fn port(&self) -> u16 {
        self.exit.0.local_addr().map_or(0, |it| it.port())
    }
}

impl Network for Levels {
    fn listener(&self) -> &TcpListener {
        &self.exit.0
    }

    fn servers(&self) -> Servers {
        system::servers(&self.clone.inside())
    }

    fn machines_ports(&self) -> Vec<u16> {
        let (mut ports, own) = (system::listening(), self.servers().ports);
        ports.retain(|it| !own.contains(it) && *it != self.port());
        ports
    }

    fn program_at(&self, peer: SocketAddr) -> Option<Vec<String>> {
        system::program_at(&self.clone.inside(), (peer.port(), self.port()))
    }

    fn take_unreached(&self) -> BTreeSet<Unreached> {
        reports::take(&self.reports.0, self)
    }
}

fn listen(path: &Path) -> io::Result<Listener> {
    let _ = fs::remove_file(path);
    Listener::new(UnixListener::bind(path)?)
}

fn stand_in_for_ssh_agent(inside: &Inside) -> io::Result<Option<Arc<Listener>>> {
    let Some(real) = std::env::var_os(ssh_agent::VARIABLE).map(PathBuf::from) else {
        return Ok(None);
    };
    let listener = Arc::new(listen(&inside.ssh_agent())?);
    let own = listener.clone();
    thread::spawn(move || ssh_agent::serve(own.incoming(), real));
    Ok(Some(listener))
}

/// Fails unless a command can be confined in a clone that is kept in the `state` folder.
pub fn try_confinement(state: &Path) -> Result<(), Unavailable> {
    let failed = |error: io::Error| Unavailable {
        why: format!("cannot write in {}: {error}", state.display()),
        remedy: "set AGENT_DRY_RUN_HOME to a folder of your own".into(),
    };
    let scratch = tempfile::tempdir_in(state).map_err(failed)?;
    let top = scratch.path().canonicalize().map_err(failed)?;
    let [layer, temporary] = ["project", "temporary"]
        .map(|name| crate::Layer { path: top.join(name), store: top.join("layers").join(name) });
    fs::create_dir(&layer.path).map_err(failed)?;
    let (root, clones) = (layer.path.clone(), Clones::of(&top));
    let spec = Spec { folder: root.clone(), command: vec!["true".into()], ..Spec::default() };
    let (caches, left_out) = Default::default();
    let shape =
        Shape { root, layers: vec![layer], temporary, caches, left_out, advice: Box::new(()) };
    let tried = ProjectClone::open(&clones, shape).and_then(|clone| {
        let view = Confined::start(&clone.into(), &spec, |it| _ = it.stdin(Stdio::null()))?;
        view.wait().map(drop).map_err(failed)
    });
    let _ = crate::remove_store(clones.path());
    tried
}

/// A port of the loopback, for both protocols: the rules let anything go to its number.
fn take_port() -> io::Result<(TcpListener, UdpSocket)> {
    loop {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        match UdpSocket::bind(listener.local_addr()?) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            socket => return Ok((listener, socket?)),
        }
    }
}
