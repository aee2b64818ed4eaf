//! Asking the person at the terminal.

use std::io::{self, IsTerminal, Write};

use crate::error::{Error, Result};

/// Goes on only after a typed yes. Without a terminal, the error names `flag`.
pub fn confirm(question: &str, flag: &str) -> Result<()> {
    if !io::stdin().is_terminal() {
        let error = Error::message("there is no terminal to ask on, so nothing was changed");
        return Err(error.hint(format!("pass {flag} to go ahead without being asked")));
    }
    write!(io::stderr(), "{question} [y/N] ").map_err(|error| Error::message(error.to_string()))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::message("cancelled; nothing was changed")),
    }
}
