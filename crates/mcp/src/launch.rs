//! How a server is reached. These types hold tokens, so none has `Debug` or is ever journalled.

use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Clone, PartialEq)]
pub(crate) enum Launch {
    Stdio(Program),
    Http(Endpoint),
}

/// A server that is started, and spoken to on its stdin and stdout.
#[derive(Clone, PartialEq)]
pub(crate) struct Program {
    /// The program and its arguments.
    pub words: Vec<String>,
    pub folder: PathBuf,
    /// What is set on top of the inherited variables.
    pub variables: BTreeMap<String, String>,
    /// The only variables to inherit, if not all are.
    pub inherits_only: Option<Vec<String>>,
}

/// A server that speaks streamable HTTP.
#[derive(Clone, PartialEq)]
pub(crate) struct Endpoint {
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

impl Program {
    pub fn new(words: Vec<String>, folder: PathBuf) -> Self {
        Self { words, folder, variables: BTreeMap::new(), inherits_only: None }
    }
}
