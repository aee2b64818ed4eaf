//! The line to a package or a plugin: JSON on standard input and output.

use std::io::{self, BufRead, Read, Write};

use dryrun_clients::wire::MAX_PAYLOAD_BYTES;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Why a request has no answer.
#[derive(Debug, Serialize)]
pub struct Fault {
    pub error: String,
    /// A word by which a program can tell the cause.
    code: &'static str,
}

impl Fault {
    pub fn new(error: impl ToString) -> Self {
        Self { error: error.to_string(), code: "failed" }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}

impl From<agent_dryrun::Error> for Fault {
    fn from(error: agent_dryrun::Error) -> Self {
        use agent_dryrun::Error::{CannotCall, Refused, Rehearsing};
        let code = match &error {
            Refused(refusal) => refusal.code(),
            Rehearsing => "busy",
            CannotCall { .. } => "cannot_call",
            _ => "failed",
        };
        Self { code, ..Self::new(error) }
    }
}

/// The next line, unless the package has gone.
pub fn read<T: DeserializeOwned>() -> io::Result<Option<Result<T, Fault>>> {
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    (&mut input).take(MAX_PAYLOAD_BYTES as u64).read_until(b'\n', &mut line)?;
    if line.ends_with(b"\n") {
        Ok(Some(serde_json::from_slice(&line).map_err(|it| Fault::new(format!("bad input: {it}")))))
    } else if input.skip_until(b'\n')? > 0 {
        Ok(Some(Err(Fault::new("the input is over the limit of 64 MiB"))))
    } else {
        Ok(None)
    }
}

pub fn answer(answer: Result<Value, Fault>) -> io::Result<()> {
    match answer {
        Ok(value) => write(&json!({ "ok": value })),
        Err(fault) => write(&fault),
    }
}

pub fn write(message: &impl Serialize) -> io::Result<()> {
    let mut line = Vec::new();
    dryrun_plan::write_line(&mut line, message)?;
    io::stdout().write_all(&line)
}
