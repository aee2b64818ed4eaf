//! Dry runs for MCP: a proxy that holds a server's writes, and the client that makes them later.
//!
//! [`Proxy`] stands between any client and a stdio server. [`Servers`] is the port through which
//! an apply carries held calls out, whether a proxy or a client's hook held them.
//!
//! ```
//! use dryrun_mcp::{Servers, Variables};
//! use dryrun_plan::apply::{Ports, Tools};
//! use dryrun_plan::{McpTool, State};
//!
//! let folder = tempfile::tempdir()?;
//! let project = State::new(folder.path().join("state")).project(folder.path());
//! let servers = Servers::new(&project, Variables::default());
//! let ports = Ports { tools: &servers, ..Ports::default() };
//!
//! let tool = McpTool { via: "claude".into(), server: "db".into(), tool: "drop".into() };
//! let why = ports.tools.prepare(&tool, &serde_json::json!({})).unwrap_err();
//! assert_eq!(why, "Claude Code's settings have no server `db`");
//! # Ok::<(), std::io::Error>(())
//! ```

mod launch;
mod note;
mod proxy;
mod replay;
mod settings;
mod variables;
mod wrapped;

pub use proxy::{Proxy, ProxyError};
pub use replay::Servers;
pub use variables::Variables;

/// The `via` of a call that a proxy held.
const VIA_PROXY: &str = "proxy";
