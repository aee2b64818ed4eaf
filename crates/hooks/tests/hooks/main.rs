//! The library, as a program that embeds it sees it.

mod apply;
mod callback;
mod file_tools;
mod other_clients;
mod policy;
mod previews;
#[cfg(feature = "rig-scripted")]
mod rig;
#[cfg(feature = "claude-agent-sdk")]
mod rust_sdk;

use std::path::{Path, PathBuf};

use agent_dryrun::{Builder, Call, Decision, DryRunHooks, Environment};
use serde_json::Value;

/// An empty project, and hooks that the machine's own settings do not reach.
struct Project {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { root: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    fn with(self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.root.join(name), content).unwrap();
        self
    }

    fn builder(&self) -> Builder {
        let builder = DryRunHooks::builder().environment(Environment::default());
        builder.project(&self.root).on_dry_run(|_, _, _| {})
    }

    fn call(&self, tool: &str, input: Value) -> Call {
        Call::new(tool, input).in_folder(&self.root)
    }

    fn decide(&self, hooks: &DryRunHooks, tool: &str, input: Value) -> Decision {
        hooks.decide(&self.call(tool, input))
    }
}
