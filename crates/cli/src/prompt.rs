//! Asking the person at the terminal.

use std::io::{self, IsTerminal, Write};

use crate::error::{Error, Result};

/// Whether there is a terminal to ask on.
pub fn can_ask() -> bool {
    io::stdin().is_terminal()
}

/// Goes on only after a typed yes. Without a terminal, the error names `flag`.
pub fn confirm(question: &str, flag: &str) -> Result<()> {
    if !can_ask() {
        let error = Error::message("there is no terminal to ask on, so nothing was changed");
        return Err(error.hint(format!("pass {flag} to go ahead without being asked")));
    }
    match ask(&format!("{question} [y/N]"))?.as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::message("cancelled; nothing was changed")),
    }
}

/// The line that the person answers with, in lower case. It is empty at the end of the input.
pub fn ask(question: &str) -> Result<String> {
    write!(io::stderr(), "{question} ").map_err(|error| Error::message(error.to_string()))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_lowercase())
}
