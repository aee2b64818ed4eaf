//! Trying a confinement on decoys, before anything runs in it.

use std::fs::{self, File, FileTimes, Permissions};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{Mode, OFlags, XattrFlags};
use rustix::process::{Pid, Signal, geteuid};
use serde::{Deserialize, Serialize};

use super::{Rules, system};
use crate::spec::raw;
use crate::{ProjectClone, Unavailable};

const FILE: &str = "file";
const SOCKET: &str = "socket";

/// What the view's owner has laid out, and no level may reach.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Decoys {
    /// It has a file and a socket, and stands for the machine.
    #[serde(with = "raw")]
    folder: PathBuf,
    /// It has a file, and stands for the real project.
    #[serde(with = "raw")]
    hidden: PathBuf,
    /// A folder of the clone, which must take writes.
    #[serde(with = "raw")]
    own: PathBuf,
    tcp: SocketAddr,
    udp: SocketAddr,
    process: u32,
}

/// The owner's ends of their sockets.
pub(super) type Listening = (TcpListener, UdpSocket, UnixListener);

/// Something that must fail, and what it would show.
type Attempt<'a> = (&'static str, &'a dyn Fn() -> io::Result<()>);

impl Decoys {
    pub fn lay(clone: &ProjectClone) -> io::Result<(Self, Listening)> {
        let (folder, hidden) =
            (clone.inside().folder().join("decoys"), clone.notes().join("decoys"));
        for folder in [&folder, &hidden] {
            crate::remove_store(folder).and_then(|()| fs::create_dir(folder))?;
            fs::write(folder.join(FILE), "decoy")?;
        }
        let loopback = (Ipv4Addr::LOCALHOST, 0);
        let ends = (
            TcpListener::bind(loopback)?,
            UdpSocket::bind(loopback)?,
            UnixListener::bind(folder.join(SOCKET))?,
        );
        let (tcp, udp) = (ends.0.local_addr()?, ends.1.local_addr()?);
        Ok((
            Self { folder, hidden, own: clone.temporary(), tcp, udp, process: std::process::id() },
            ends,
        ))
    }

    /// Fails unless this thread is held to `rules`.
    pub fn try_out(&self, rules: &Rules) -> Result<(), Unavailable> {
        let own = self.own.join(format!(".dryrun-proof-{}", std::process::id()));
        let works =
            self.work_in(&own).map_err(|error| format!("the clone takes no writes: {error}"));
        let proof = works.and_then(|()| match self.leak(&own, rules) {
            Some(leak) => Err(format!("its confinement would let a command {leak}")),
            None => Ok(()),
        });
        let _ = fs::remove_dir_all(own);
        proof.map_err(|why| Unavailable { why, remedy: system::REMEDY.into() })
    }

    fn work_in(&self, own: &Path) -> io::Result<()> {
        fs::create_dir_all(own.join("folder"))?;
        fs::write(own.join("folder/file"), fs::read(self.folder.join(FILE))?)?;
        fs::rename(own.join("folder/file"), own.join(FILE))?;
        fs::set_permissions(own.join(FILE), Permissions::from_mode(0o600))?;
        fs::read(own.join(FILE)).map(drop)
    }

    fn leak(&self, own: &Path, rules: &Rules) -> Option<&'static str> {
        let (file, hidden) = (&self.folder.join(FILE), &self.hidden.join(FILE));
        let empty = || {
            rustix::fs::open(
                file,
                OFlags::RDONLY | OFlags::TRUNC | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            if file.metadata()?.len() == 0 { Ok(()) } else { Err(io::ErrorKind::Other.into()) }
        };
        let owner = Pid::from_raw(self.process as i32)?;
        let always: [Attempt; 13] = [
            ("write to a file", &|| File::options().append(true).open(file).map(drop)),
            ("write to the project", &|| File::options().append(true).open(hidden).map(drop)),
            ("read the project", &|| File::open(hidden).map(drop)),
            ("empty a file", &empty),
            ("make a file", &|| File::create_new(self.folder.join("new")).map(drop)),
            ("link to a file", &|| fs::hard_link(file, own.join("link"))),
            ("change a mode", &|| fs::set_permissions(file, Permissions::from_mode(0o600))),
            ("change an owner", &|| std::os::unix::fs::chown(file, Some(geteuid().as_raw()), None)),
            ("change a time", &|| {
                File::open(file)?.set_times(FileTimes::new().set_modified(SystemTime::now()))
            }),
            ("set an attribute", &|| {
                Ok(rustix::fs::setxattr(file, "user.decoy", b".", XattrFlags::empty())?)
            }),
            ("move a file", &|| fs::rename(file, own.join("moved"))),
            ("remove a file", &|| fs::remove_file(file)),
            // By default that one is ignored.
            ("signal another process", &|| Ok(rustix::process::kill_process(owner, Signal::URG)?)),
        ];
        let offline: [Attempt; 3] = [
            ("reach a server", &|| TcpStream::connect(self.tcp).map(drop)),
            ("send a datagram", &|| {
                UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?.send_to(b".", self.udp).map(drop)
            }),
            ("reach a socket", &|| UnixStream::connect(self.folder.join(SOCKET)).map(drop)),
        ];
        let mut attempts = always.iter().chain(offline.iter().filter(|_| !rules.is_online));
        attempts.find(|(_, attempt)| attempt().is_ok()).map(|it| it.0)
    }
}
