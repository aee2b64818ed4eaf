//! Taking a command's requests, and making those that may pass.

use std::convert::Infallible;
use std::error::Error;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::{io, thread};

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderName};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use reqwest::{Body, Client, Url, redirect};
use rustls::ClientConfig;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpListener;
use tokio::sync::{OnceCell, oneshot};
use tokio_rustls::TlsAcceptor;

use crate::grant::is_fetcher;
use crate::{Cause, Grant, Shared, Stopped, reads};

type Response = hyper::Response<Body>;
type Failure = Box<dyn Error + Send + Sync>;

/// The largest body of a read, which is looked at before any of it is sent.
const MAX_BODY_BYTES: usize = 64 << 20;

/// The first byte of a TLS connection.
const HANDSHAKE: u8 = 0x16;

/// These are about one hop. The host is that of the URL, so that no other can hide behind it.
const NOT_PASSED_ON: [HeaderName; 9] = [
    header::CONNECTION,
    header::EXPECT,
    header::HOST,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRANSFER_ENCODING,
    header::ALT_SVC,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
];

/// One connection of a command.
struct Connection {
    shared: Arc<Shared>,
    upstream: Arc<OnceLock<Result<Client, String>>>,
    /// That of its first request with a login.
    grant: OnceLock<Arc<Grant>>,
    peer: SocketAddr,
    /// `None` if its program has ended.
    is_from_fetcher: OnceCell<Option<bool>>,
}

/// Serves until what it returns is dropped.
pub(crate) fn start(
    listener: std::net::TcpListener,
    shared: Arc<Shared>,
) -> io::Result<oneshot::Sender<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    runtime.spawn(accept(listener, shared));
    let (stop, stopped) = oneshot::channel();
    thread::Builder::new().spawn(move || runtime.block_on(stopped))?;
    Ok(stop)
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let upstream = Arc::default();
    loop {
        let Ok((socket, peer)) = listener.accept().await else {
            // It is out of descriptors, until a connection ends.
            tokio::task::yield_now().await;
            continue;
        };
        let _ = socket.set_nodelay(true);
        let (shared, upstream) = (Arc::clone(&shared), Arc::clone(&upstream));
        let connection = Arc::new(Connection {
            shared,
            upstream,
            grant: OnceLock::new(),
            peer,
            is_from_fetcher: OnceCell::new(),
        });
        let service = service_fn(move |request| Arc::clone(&connection).answer(request));
        tokio::spawn(server().serve_connection(TokioIo::new(socket), service).with_upgrades());
    }
}

impl Connection {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let Some(authority) = request.uri().authority().cloned() else {
            return Ok(plain(StatusCode::BAD_REQUEST, "This is a proxy.".into()));
        };
        let login =
            request.headers().get(header::PROXY_AUTHORIZATION).and_then(|it| it.to_str().ok());
        let Some(grant) = login.and_then(|it| self.shared.grant_of(it)) else {
            let mut challenge = plain(StatusCode::PROXY_AUTHENTICATION_REQUIRED, String::new());
            let scheme = header::HeaderValue::from_static("Basic realm=\"dryrun\"");
            challenge.headers_mut().insert(header::PROXY_AUTHENTICATE, scheme);
            return Ok(challenge);
        };
        self.grant.get_or_init(|| grant);
        if request.method() != Method::CONNECT {
            let origin = format!("{}://{authority}", request.uri().scheme_str().unwrap_or("http"));
            return Ok(self.pass_on(&origin, request).await);
        }
        tokio::spawn(async move {
            if self.tunnel(request, authority.as_str(), authority.host()).await.is_err() {
                self.note("CONNECT", authority.host(), Cause::Unreadable);
            }
        });
        Ok(Response::default())
    }

    /// Nothing goes through a tunnel as it is. The requests in it are taken one by one.
    async fn tunnel(
        &self,
        request: Request<Incoming>,
        authority: &str,
        host: &str,
    ) -> Result<(), Failure> {
        let mut stream = BufReader::new(TokioIo::new(hyper::upgrade::on(request).await?));
        match stream.fill_buf().await.ok().and_then(<[u8]>::first) {
            None => Ok(()),
            Some(&HANDSHAKE) => {
                let acceptor = TlsAcceptor::from(self.shared.proxy.authority.server_for(host)?);
                match acceptor.accept(stream).await {
                    Ok(stream) => self.serve_inside(stream, &format!("https://{authority}")).await,
                    Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(error.into()),
                    // Programs open more connections than they turn out to need.
                    Err(_) => Ok(()),
                }
            }
            Some(_) => self.serve_inside(stream, &format!("http://{authority}")).await,
        }
    }

    async fn serve_inside(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        origin: &str,
    ) -> Result<(), Failure> {
        let service = service_fn(|request| async {
            Ok::<_, Infallible>(self.pass_on(origin, request).await)
        });
        match server().serve_connection(TokioIo::new(stream), service).await {
            Err(error) if error.is_parse() => Err(error.into()),
            _ => Ok(()),
        }
    }

    async fn pass_on(&self, origin: &str, request: Request<Incoming>) -> Response {
        let path =
            request.uri().path_and_query().map(|it| it.as_str()).filter(|it| it.starts_with('/'));
        let Ok(url) = Url::parse(&format!("{origin}{}", path.unwrap_or("/"))) else {
            return plain(StatusCode::BAD_REQUEST, "That is no URL.".into());
        };
        let is_push = url.as_str().ends_with("git-receive-pack");
        let method = if is_push { "a push" } else { request.method().as_str() }.to_owned();
        let host = url.host_str().unwrap_or_default().to_owned();
        self.make(url, request).await.unwrap_or_else(|cause| {
            let (status, why) = match &cause {
                Cause::Upstream(why) => (StatusCode::BAD_GATEWAY, &**why),
                Cause::Host => (StatusCode::FORBIDDEN, "this command may not read from that host"),
                _ => (StatusCode::FORBIDDEN, "a rehearsal lets only reads out"),
            };
            let response = plain(status, format!("[DRY-RUN] Not made: {method} to {host}: {why}."));
            if cause != Cause::Host || self.is_from_fetcher.get() != Some(&None) {
                self.note(&method, &host, cause);
            }
            response
        })
    }

    async fn make(&self, url: Url, request: Request<Incoming>) -> Result<Response, Cause> {
        let (mut head, body) = request.into_parts();
        let is_read = reads::body_test(&head.method, &url, &head.headers).ok_or(Cause::Write)?;
        let body =
            Limited::new(body, MAX_BODY_BYTES).collect().await.or(Err(Cause::Write))?.to_bytes();
        if !is_read(&body) {
            return Err(Cause::Write);
        }
        if !self.may_read(&url).await {
            return Err(Cause::Host);
        }
        let mut request = reqwest::Request::new(head.method, url.clone());
        drop_own_headers(&mut head.headers);
        *request.headers_mut() = head.headers;
        *request.body_mut() = (!body.is_empty()).then(|| body.into());
        let client = self.upstream.get_or_init(|| self.client().map_err(|it| cause_of(&*it)));
        let answer =
            client.as_ref().map_err(|it| Cause::Upstream(it.clone()))?.execute(request).await;
        let mut response = Response::from(answer.map_err(|it| Cause::Upstream(cause_of(&it)))?);

        drop_own_headers(response.headers_mut());
        // An answer in HTTP/1.0 would end the command's connection.
        *response.version_mut() = head.version;
        let location =
            response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
        if let Some(next) = location.and_then(|it| url.join(it.to_str().ok()?).ok()) {
            self.grant.wait().follow(next);
        }
        Ok(response)
    }

    async fn may_read(&self, url: &Url) -> bool {
        let is_listed = |pattern: &String| {
            dryrun_shell::wildcard::matches(pattern, url.host_str().unwrap_or_default())
        };
        let is_from_fetcher = || async {
            let (shared, peer) = (Arc::clone(&self.shared), self.peer);
            let words = tokio::task::spawn_blocking(move || (shared.program_at)(peer)).await;
            words.ok().flatten().map(|it| is_fetcher(&it))
        };
        self.grant.wait().covers(url)
            || self.shared.proxy.hosts.iter().any(is_listed)
            || *self.is_from_fetcher.get_or_init(is_from_fetcher).await == Some(true)
    }

    /// It goes through the proxy that this process's variables name, if any.
    fn client(&self) -> Result<Client, Failure> {
        let tls = ClientConfig::builder_with_provider(crate::cryptography())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(self.shared.proxy.settings.roots())
            .with_no_client_auth();
        Ok(Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(redirect::Policy::none())
            .build()?)
    }

    fn note(&self, method: &str, host: &str, cause: Cause) {
        self.shared.note(Stopped { method: method.into(), host: host.into(), cause });
    }
}

fn server() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.title_case_headers(true).auto_date_header(false);
    builder
}

fn drop_own_headers(headers: &mut HeaderMap) {
    for name in NOT_PASSED_ON {
        headers.remove(name);
    }
}

/// git prints such an answer, and so do most scripts.
fn plain(status: StatusCode, text: String) -> Response {
    let mut response = Response::new((text + "\n").into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain"));
    response
}

/// The innermost cause, which has no URL in it and so no token.
fn cause_of(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |it| (*it).source()).last();
    innermost.unwrap_or(error).to_string()
}
