//! How an engine is set up.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use dryrun_plan::record::Recorder;
use dryrun_plan::tree::Tree;
use serde_json::Value;

use crate::{ClientArguments, Environment, Mode, Policy, Preview, Servers};

type SyncCallback = dyn Fn(&str, &Value, &Preview) + Send + Sync;
type AsyncCallback =
    dyn Fn(String, Value, Preview) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync;

/// The options of an [`Engine`](crate::Engine). What is set here outranks the environment.
#[derive(Default)]
pub struct Options {
    /// Whether writes are held.
    pub mode: Option<Mode>,
    /// The environment. By default, this process's.
    pub environment: Option<Environment>,
    /// The client's command line.
    pub arguments: ClientArguments,
    /// What takes the place of the `dryrun.toml` files.
    pub policy: Option<Policy>,
    /// The project, or a folder in it. By default it is found from the first call.
    pub project: Option<PathBuf>,
    /// The folder that the client was started in. By default, `project` or else a call's own.
    pub start_folder: Option<PathBuf>,
    /// The files, in place of the disk. `project` is then the root itself.
    pub tree: Option<Arc<dyn Tree + Send + Sync>>,
    /// Whom to ask about MCP servers. Without one, a call says all that is known of its server.
    pub servers: Option<Arc<dyn Servers>>,
    /// Where held calls are recorded.
    pub destination: Destination,
    /// Who hears of them.
    pub callback: Callback,
}

/// Where held calls are recorded.
#[derive(Default)]
pub enum Destination {
    /// In memory, unless the environment names a plan file.
    #[default]
    Memory,
    /// In the conversation's plan in the state folder, unless the environment names a plan file.
    Automatic,
    /// In this plan file.
    File(PathBuf),
    /// With this recorder.
    Custom(Arc<dyn Recorder>),
}

/// Who hears of each held call.
#[derive(Default)]
pub enum Callback {
    /// Nobody.
    #[default]
    None,
    /// Standard error, a line for each.
    Stderr,
    /// A function of the tool's name, its input and the preview.
    Sync(Box<SyncCallback>),
    /// The same, async.
    Async(Box<AsyncCallback>),
}
