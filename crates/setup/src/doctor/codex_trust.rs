//! Asking Codex whether it would run the hook. It keeps its trust as hashes that only it can check.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Finding, Level};
use crate::Places;
use crate::settings::is_ours;

const PATIENCE: Duration = Duration::from_secs(20);

pub fn check(places: &Places) -> Finding {
    let list = match list_hooks(&places.root) {
        Ok(list) => list,
        Err(why) => {
            return Level::Warning.because(format!(
                "cannot ask `codex` whether the hook is trusted, as it must be to run: {why}"
            ));
        }
    };
    let hooks = list["data"][0]["hooks"].as_array().into_iter().flatten();
    let ours: Vec<_> = hooks
        .filter(|it| it["eventName"] == "preToolUse")
        .filter(|it| it["command"].as_str().is_some_and(|it| is_ours(it, &places.program)))
        .collect();
    let is_trusted =
        |hook: &&Value| matches!(hook["trustStatus"].as_str(), Some("trusted" | "managed"));
    match ours.iter().copied().filter(is_trusted).map(|hook| hook["enabled"] == true).max() {
        Some(true) => Level::Good.because("Codex trusts the hook"),
        Some(false) => Level::Leak.because("the hook is disabled; enable it with /hooks in Codex"),
        None if ours.is_empty() => Level::Leak.because(
            "Codex does not load the hook: the project is not trusted, or `features.hooks` is false",
        ),
        None => Level::Leak.because("the hook is not trusted; trust it with /hooks in Codex"),
    }
}

fn list_hooks(root: &Path) -> io::Result<Value> {
    let mut codex = Command::new("codex");
    codex.arg("app-server").current_dir(root);
    let mut child =
        codex.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (mut input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let (sender, messages) = mpsc::channel::<Value>();
    thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        lines.filter_map(|line| serde_json::from_str(&line).ok()).try_for_each(|it| sender.send(it))
    });

    let deadline = Instant::now() + PATIENCE;
    let mut send = |message: Value| {
        input.write_all(format!("{message}\n").as_bytes())?;
        while !message["id"].is_null() {
            let left = deadline.saturating_duration_since(Instant::now());
            let mut answer =
                messages.recv_timeout(left).map_err(|_| io::Error::other("it gave no answer"))?;
            match answer["error"]["message"].as_str() {
                _ if answer["id"] != message["id"] => {}
                Some(why) => return Err(io::Error::other(why)),
                None => return Ok(answer["result"].take()),
            }
        }
        Ok(Value::Null)
    };
    let us = json!({ "clientInfo": { "name": "dryrun", "version": env!("CARGO_PKG_VERSION") } });
    let folders = json!({ "cwds": [root.to_string_lossy()] });
    let list = send(json!({ "id": 1, "method": "initialize", "params": us }))
        .and_then(|_| send(json!({ "method": "initialized" })))
        .and_then(|_| send(json!({ "id": 2, "method": "hooks/list", "params": folders })));
    // `codex` may be a launcher, and the server behind it ends only when its input does.
    drop(input);
    let _ = child.kill();
    child.wait()?;
    list
}
