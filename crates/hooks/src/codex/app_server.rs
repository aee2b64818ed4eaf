//! Asking Codex about its hooks. It keeps its trust as hashes that only it can work out.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

/// The hooks that `codex`, with the settings that it is given, has in `folder`, as it lists them.
///
/// The error's kind is [`io::ErrorKind::InvalidData`] if Codex refused, and
/// [`io::ErrorKind::UnexpectedEof`] if it gave no list in time. Any other is from starting it.
pub fn list_codex_hooks(
    mut codex: Command,
    folder: &Path,
    patience: Duration,
) -> io::Result<Vec<Value>> {
    codex.arg("app-server").current_dir(folder);
    let mut server = codex.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let pipes = server.stdin.take().zip(server.stdout.take());
    let (mut input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let us = json!({ "clientInfo": { "name": "dryrun", "version": env!("CARGO_PKG_VERSION") } });
    for request in [
        json!({ "id": 1, "method": "initialize", "params": us }),
        json!({ "method": "initialized" }),
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [folder.to_string_lossy()] } }),
    ] {
        // If it has ended, no answer comes.
        let _ = input.write_all(format!("{request}\n").as_bytes());
    }
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        let replies = lines.flat_map(|line| serde_json::from_str::<Value>(&line));
        replies
            .filter(|it| it["id"] == 2 || it["error"].is_object())
            .for_each(|it| _ = sender.send(it));
    });
    let reply = receiver.recv_timeout(patience).unwrap_or_default();
    // `codex` may be a launcher, and the server behind it ends only when its input does.
    drop(input);
    let _ = server.kill().and_then(|()| server.wait());
    match (reply["result"]["data"][0]["hooks"].as_array(), reply["error"]["message"].as_str()) {
        (Some(hooks), _) => Ok(hooks.clone()),
        (_, Some(why)) => Err(io::Error::new(io::ErrorKind::InvalidData, why)),
        _ if reply["result"].is_object() => Ok(Vec::new()),
        _ => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it gave no answer")),
    }
}
