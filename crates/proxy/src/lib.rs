//! The one way out for a rehearsed command: an HTTP proxy that ends TLS, and lets only reads through.
//!
//! A request passes if it is a read (`reads`) and its sender may read from that host (`Grant`). Each
//! command has a login of its own, by which its requests are known, and which keeps others out.

mod authority;
mod grant;
mod reads;
mod serve;
mod settings;

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use authority::Authority;
use base64::prelude::{BASE64_STANDARD, Engine};
pub use grant::Grant;
use settings::Settings;

/// Of the requests that did not get through, so many are kept until they are taken.
const MAX_STOPPED: usize = 1000;

/// A proxy that does not serve yet. Its certificate authority lasts as long as it does.
pub struct Proxy {
    authority: Authority,
    settings: Settings,
    hosts: Vec<String>,
    password: u64,
}

/// A proxy that serves until it is dropped.
pub struct Serving {
    shared: Arc<Shared>,
    port: u16,
    _stop: tokio::sync::oneshot::Sender<()>,
}

/// A request that did not get through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stopped {
    /// Its method, or "a push".
    pub method: String,
    /// The host that it was for.
    pub host: String,
    /// What kept it.
    pub cause: Cause,
}

/// Why a request did not get through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It is no read, and may change something.
    Write,
    /// It is a read, but its sender may not read from that host.
    Host,
    /// It is not HTTP, or its sender does not trust the proxy's certificate.
    Unreadable,
    /// The server could not be reached, for this reason.
    Upstream(String),
}

/// Gives the command line of the process that has connected from an address.
type ProgramAt = Box<dyn Fn(SocketAddr) -> Option<Vec<String>> + Send + Sync>;

struct Shared {
    proxy: Proxy,
    program_at: ProgramAt,
    /// By the login, as a request has it.
    grants: Mutex<HashMap<String, Arc<Grant>>>,
    stopped: Mutex<Vec<Stopped>>,
}

impl Proxy {
    /// Any command may read from `hosts`, in lower case, where `*` stands for any text. The commands will find
    /// the [files](Self::files) in `folder`.
    pub fn new(hosts: &[String], folder: &Path) -> io::Result<Self> {
        let authority = Authority::new().map_err(io::Error::other)?;
        let mut random = [0; 8];
        cryptography().secure_random.fill(&mut random).or(Err(io::ErrorKind::Other))?;
        let (settings, password) = (Settings::of_this_process(folder), u64::from_ne_bytes(random));
        Ok(Self { authority, settings, hosts: hosts.into(), password })
    }

    /// The files, each with its text, by which commands trust the proxy. None has its key.
    pub fn files(&self) -> Vec<(PathBuf, String)> {
        self.settings.files(self.authority.certificate())
    }

    /// Serves on a thread of its own. `listener` is on 127.0.0.1.
    pub fn serve(
        self,
        listener: TcpListener,
        program_at: impl Fn(SocketAddr) -> Option<Vec<String>> + Send + Sync + 'static,
    ) -> io::Result<Serving> {
        let (port, program_at) = (listener.local_addr()?.port(), Box::new(program_at));
        let (grants, stopped) = Default::default();
        let shared = Arc::new(Shared { proxy: self, program_at, grants, stopped });
        Ok(Serving { _stop: serve::start(listener, Arc::clone(&shared))?, shared, port })
    }
}

impl Serving {
    /// Lets a command use the proxy. Returns its number, and the variables to give it.
    ///
    /// Unless the loopback `is_the_machines`, the command keeps that for its own servers.
    pub fn admit(&self, grant: Grant, is_the_machines: bool) -> (usize, Vec<(String, String)>) {
        let mut grants = lock(&self.shared.grants);
        let number = grants.len();
        let login = format!("c{number}:{:016x}", self.shared.proxy.password);
        grants.insert(BASE64_STANDARD.encode(&login), grant.into());
        let url = format!("http://{login}@127.0.0.1:{}", self.port);
        (number, self.shared.proxy.settings.variables(&url, is_the_machines))
    }

    /// The requests that have not got through since this was last asked, each kind once.
    pub fn take_stopped(&self) -> Vec<Stopped> {
        std::mem::take(&mut lock(&self.shared.stopped))
    }
}

impl Shared {
    /// That of the command whose request has this `Proxy-Authorization`.
    fn grant_of(&self, authorization: &str) -> Option<Arc<Grant>> {
        lock(&self.grants).get(authorization.rsplit(' ').next()?).cloned()
    }

    fn note(&self, request: Stopped) {
        let mut stopped = lock(&self.stopped);
        if stopped.len() < MAX_STOPPED && !stopped.contains(&request) {
            stopped.push(request);
        }
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
