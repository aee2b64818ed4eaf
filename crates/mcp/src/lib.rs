//! Dry runs for MCP: a proxy that holds a server's writes, and the client that makes them later.
//!
//! [`Proxy`] stands between any client and a stdio server. [`Catalog`] tells a hook what a server
//! says of its tools. [`Servers`] is the port through which an apply carries held calls out, whether
//! a proxy or a hook held them.
//!
//! ```
//! use dryrun_mcp::Servers;
//! use dryrun_plan::{McpTool, State};
//!
//! let folder = tempfile::tempdir()?;
//! let project = State::new(folder.path().join("state")).project(folder.path());
//! let servers = Servers::new(&project, Default::default());
//!
//! let tool = McpTool::new("proxy", "db", "drop");
//! let why = servers.prepare_call(&tool, &serde_json::json!({})).unwrap_err();
//! assert!(why.contains("left no note"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod catalog;
mod connection;
mod note;
mod proxy;
mod replay;
mod wrapped;

pub use catalog::{Catalog, Question};
pub use proxy::{Proxy, ProxyError};
pub use replay::Servers;

/// Starts the identity of a server that only its client could tell of.
const IN_CLIENT: &str = "client:";

/// The `via` of a call that a proxy held.
const VIA_PROXY: &str = "proxy";
