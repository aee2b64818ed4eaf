//! What carries the messages: a child's pipes, or HTTP.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Stdio;
use std::time::Duration;

use dryrun_clients::host::servers::{Endpoint, Program};
use dryrun_engine::Variables;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::failure;

/// How long a server gets to end by itself, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// How much of the end of a server's stderr a failure quotes.
const QUOTED_BYTES: u64 = 600;

/// A server's process. Dropping it kills it.
pub(super) struct Process {
    child: Child,
    /// A file, so that it neither fills a pipe nor reaches the terminal unescaped.
    stderr: File,
}

impl Process {
    pub fn start(
        program: &Program,
        variables: &Variables,
    ) -> Result<(Self, (ChildStdout, ChildStdin)), String> {
        let name = program.words.first().map_or("", String::as_str);
        let only = program.inherits_only.as_ref();
        let inherited = (variables.iter())
            .filter(|(name, _)| only.is_none_or(|only| only.iter().any(|it| *name == it.as_str())));
        let start = || {
            let stderr = tempfile::tempfile()?;
            let child = Command::new(name)
                .args(program.words.iter().skip(1))
                .current_dir(&program.folder)
                .env_clear()
                .envs(inherited)
                .envs(&program.variables)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(stderr.try_clone()?)
                .kill_on_drop(true)
                .spawn()?;
            std::io::Result::Ok(Self { child, stderr })
        };
        let mut process = start().map_err(|error| {
            format!("cannot start `{name}` in {}: {error}", program.folder.display())
        })?;
        let pipes = process.child.stdout.take().zip(process.child.stdin.take());
        Ok((process, pipes.expect("both are piped")))
    }

    pub fn has_ended(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(Some(_)))
    }

    /// `why` something failed, with what the server last wrote to its stderr.
    pub fn explain(&self, why: String) -> String {
        let length = self.stderr.metadata().map_or(0, |metadata| metadata.len());
        let mut tail = vec![0; length.min(QUOTED_BYTES) as usize];
        let read = self.stderr.read_exact_at(&mut tail, length.saturating_sub(QUOTED_BYTES));
        match String::from_utf8_lossy(&tail).trim() {
            words if read.is_ok() && !words.is_empty() => format!("{why}; it last wrote: {words}"),
            _ => why,
        }
    }

    /// Lets a server whose input is closed finish its writing.
    pub async fn end(mut self) {
        if timeout(GRACE, self.child.wait()).await.is_err()
            && let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed()))
        {
            let _ = kill_process(pid, Signal::TERM);
            let _ = timeout(GRACE, self.child.wait()).await;
        }
    }
}

pub(super) fn http(
    endpoint: &Endpoint,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let url = reqwest::Url::parse(&endpoint.url).map_err(|error| format!("bad URL: {error}"))?;
    let mut headers = HashMap::new();
    for (name, value) in &endpoint.headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) =
            header.ok_or_else(|| format!("the header `{name}` is not valid"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    // This fails only where the program has chosen a provider already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would take the headers along, and a kept connection may be dead by the next call.
    let mut client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .pool_max_idle_per_host(0);
    if url.scheme() == "http" {
        // Plain HTTP must work on a machine that has no root certificates.
        client = client.tls_certs_only([]);
    }
    let client = client.build().map_err(|error| failure::with_causes(&error))?;
    let config =
        StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}
