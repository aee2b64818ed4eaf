//! The one place where errors become text and an exit code.

use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use dryrun_plan::apply::Refusal;
use dryrun_plan::text::Visible;
use serde_json::json;

use crate::render::{self, BAD, NOTE};

pub type Result<T> = std::result::Result<T, Error>;

/// The exit code of a run that did part of what was asked.
pub const DONE_IN_PART: u8 = 3;

/// What went wrong, and what to type next.
pub struct Error {
    cause: Box<dyn std::error::Error>,
    hint: Option<String>,
    code: ExitCode,
}

impl Error {
    pub fn message(text: impl Into<String>) -> Self {
        Self { cause: text.into().into(), hint: None, code: ExitCode::FAILURE }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn with_exit_code(self, code: u8) -> Self {
        Self { code: code.into(), ..self }
    }

    /// Prints it for a program that reads standard output.
    pub fn print_json(&self) {
        let code = self.cause.downcast_ref().map_or("failed", Refusal::code);
        let _ = render::json(&json!({ "error": self.to_string(), "code": code }));
    }

    pub fn report(self) -> ExitCode {
        let is_closed_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
        if self.cause.downcast_ref().is_some_and(is_closed_pipe) {
            return ExitCode::SUCCESS;
        }
        let mut stderr = render::stderr();
        let _ = writeln!(stderr, "{BAD}Error:{BAD:#} {}", Visible::line(&self.cause.to_string()));
        for cause in std::iter::successors(self.cause.source(), |cause| cause.source()) {
            let _ = writeln!(stderr, "Caused by: {}", Visible::line(&cause.to_string()));
        }
        drop(stderr);
        self.hint.inspect(|text| hint(text));
        self.code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(cause: E) -> Self {
        Self { cause: Box::new(cause), hint: None, code: ExitCode::FAILURE }
    }
}

/// Names something to type.
pub fn hint(text: &str) {
    let _ = writeln!(render::stderr(), "{NOTE}Hint:{NOTE:#} {}", Visible::line(text));
}

/// Says that the result is less than the person may take it for.
pub fn warn(text: &str) {
    let _ = writeln!(render::stderr(), "{NOTE}Warning:{NOTE:#} {}", Visible::line(text));
}

/// Says something that is not the command's result.
pub fn note(text: &str) {
    let _ = writeln!(render::stderr(), "{}", Visible::line(text));
}
