//! The MCP servers of the SDK's options.

use claude_agent_sdk_rs::types::mcp::McpSdkServerConfig;
use claude_agent_sdk_rs::{McpServerConfig, McpServers};
use serde_json::{Value, json};

use crate::{Apply, NotMade, Tool, ToolError};

impl Apply {
    /// Makes the calls to these servers, which the agent had in its options.
    pub fn mcp_servers(mut self, servers: &McpServers) -> Self {
        for (name, server) in named(servers) {
            if let McpServerConfig::Sdk(server) = server {
                self.add_tools_of(name, server);
            }
        }
        configs(servers).into_iter().fold(self, Self::mcp_config)
    }

    /// Adds a function for each tool of the in-process `server` that the plan calls.
    fn add_tools_of(&mut self, name: &str, server: &McpSdkServerConfig) {
        let start = format!("mcp__{name}__");
        for call in self.plan.0.plan.actions.iter().filter_map(|it| it.tool_call()) {
            let Some(tool) = call.name.strip_prefix(&start) else { continue };
            let (server, tool) = (server.clone(), tool.to_owned());
            let made = Tool::new_async(move |input| call_tool(server.clone(), tool.clone(), input));
            self.tools.entry(call.name.into()).or_default().run = made.run;
        }
    }
}

/// The settings of those that are not in this process, as `--mcp-config` takes them.
pub(super) fn configs(servers: &McpServers) -> Vec<String> {
    if let McpServers::Path(path) = servers {
        return vec![path.to_string_lossy().into()];
    }
    let config = |(name, server): (&String, &McpServerConfig)| {
        let (kind, mut setting) = match server {
            McpServerConfig::Stdio(it) => ("stdio", json!(it)),
            McpServerConfig::Sse(it) => ("sse", json!(it)),
            McpServerConfig::Http(it) => ("http", json!(it)),
            McpServerConfig::Sdk(_) => return None,
        };
        setting["type"] = kind.into();
        Some(json!({ "mcpServers": { name: setting } }).to_string())
    };
    named(servers).filter_map(config).collect()
}

/// How the names of each one's tools start, with the client's word for its sort.
pub(super) fn sources(servers: &McpServers) -> Vec<(String, &'static str)> {
    if let McpServers::Path(_) = servers {
        return vec![("mcp__".into(), "dynamic")];
    }
    let sort = |it: &_| if let McpServerConfig::Sdk(_) = it { "sdk" } else { "dynamic" };
    named(servers).map(|(name, server)| (format!("mcp__{name}__"), sort(server))).collect()
}

fn named(servers: &McpServers) -> impl Iterator<Item = (&String, &McpServerConfig)> {
    let named = if let McpServers::Dict(named) = servers { Some(named) } else { None };
    named.into_iter().flatten()
}

async fn call_tool(
    server: McpSdkServerConfig,
    tool: String,
    input: Value,
) -> Result<Value, ToolError> {
    let params = json!({ "name": tool, "arguments": input });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let response = server.instance.handle_message(request).await?;
    let Some(blocks) = response["result"]["content"].as_array() else {
        return Err(response["error"].to_string().into());
    };
    let text = Vec::from_iter(blocks.iter().filter_map(|it| it["text"].as_str())).join("\n");
    if response["result"]["isError"] == true { Err(NotMade(text).into()) } else { Ok(text.into()) }
}
