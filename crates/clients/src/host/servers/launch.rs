//! How a server is reached. These types hold tokens, so none has `Debug` or is ever journalled.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How a server is reached.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Launch {
    /// By starting it.
    Stdio(Program),
    /// At a URL.
    Http(Endpoint),
}

/// A server that is started, and spoken to on its stdin and stdout.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Where it starts.
    pub folder: PathBuf,
    /// What is set on top of the inherited variables.
    pub variables: BTreeMap<String, String>,
    /// The only variables to inherit, if not all are.
    pub inherits_only: Option<Vec<String>>,
}

/// A server that speaks streamable HTTP.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    /// Where it is.
    pub url: String,
    /// What each request carries.
    pub headers: BTreeMap<String, String>,
}

impl Program {
    /// One that inherits all variables, and gets no others.
    pub fn new(words: Vec<String>, folder: PathBuf) -> Self {
        Self { words, folder, variables: BTreeMap::new(), inherits_only: None }
    }
}
