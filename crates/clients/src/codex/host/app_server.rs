//! Asking Codex about its hooks. It keeps its trust as hashes that only it can work out.

use std::io;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::host::probe::PATIENCE;
use crate::host::process::JsonLines;

/// The hooks that `codex`, with the settings that it is given, has in `folder`, as it lists them.
///
/// The error's kind is [`io::ErrorKind::InvalidData`] if Codex refused, and
/// [`io::ErrorKind::UnexpectedEof`] if it gave no list in time. Any other is from starting it.
pub(super) fn list_hooks(mut codex: Command, folder: &Path) -> io::Result<Vec<Value>> {
    let mut server = JsonLines::start(codex.arg("app-server").current_dir(folder))?;
    let us = json!({ "clientInfo": { "name": "dryrun", "version": env!("CARGO_PKG_VERSION") } });
    server.send(&json!({ "id": 1, "method": "initialize", "params": us }));
    server.send(&json!({ "method": "initialized" }));
    let folders = json!({ "cwds": [folder.to_string_lossy()] });
    server.send(&json!({ "id": 2, "method": "hooks/list", "params": folders }));
    let reply = server.receive(PATIENCE, |it| it["id"] == 2 || it["error"].is_object());
    let reply = reply.unwrap_or_default();
    match (reply["result"]["data"][0]["hooks"].as_array(), reply["error"]["message"].as_str()) {
        (Some(hooks), _) => Ok(hooks.clone()),
        (_, Some(why)) => Err(io::Error::new(io::ErrorKind::InvalidData, why)),
        _ if reply["result"].is_object() => Ok(Vec::new()),
        _ => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it gave no answer")),
    }
}
