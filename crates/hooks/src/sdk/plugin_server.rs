//! The plugin's way to hooks that live in this process.

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use dryrun_clients::claude::sdk::Payload;
use dryrun_clients::claude::write_plugin;
use dryrun_clients::wire::MAX_PAYLOAD_BYTES;
use serde_json::json;
use tiny_http::{Response, Server};

use crate::DryRunHooks;

/// Answers the plugin until it is dropped.
pub(super) struct PluginServer(Arc<Server>);

impl PluginServer {
    /// Makes the plugin, and its socket, in the private `folder`.
    pub fn start(hooks: DryRunHooks, folder: &Path) -> io::Result<Self> {
        let socket = folder.join("socket");
        let server = Arc::new(Server::http_unix(&socket).map_err(io::Error::other)?);
        write_plugin(folder, &json!(socket.to_string_lossy()))?;
        let (requests, runtime) = (server.clone(), tokio::runtime::Handle::try_current());
        thread::Builder::new().name("dryrun-plugin".into()).spawn(move || {
            // An async callback may well use the timers and sockets of the caller's runtime.
            let _entered = runtime.as_ref().map(|it| it.enter());
            for mut request in requests.incoming_requests() {
                let body = BufReader::new(request.as_reader().take(MAX_PAYLOAD_BYTES as u64));
                let payload = serde_json::from_reader::<_, Payload>(body).ok();
                let result =
                    payload.and_then(|it| it.answer_plugin(&hooks.engine, &hooks.conversation));
                let text = result.unwrap_or_default().to_string();
                let _ = request.respond(Response::from_string(text));
            }
        })?;
        Ok(Self(server))
    }
}

impl Drop for PluginServer {
    fn drop(&mut self) {
        self.0.unblock();
    }
}
