//! Runs a prompt under Claude Code as a dry run, and lists what it would have done.
//!
//! ```sh
//! AGENT_MCP_WRITE_TOOLS=mcp__db__refresh cargo run --features claude-agent-sdk \
//!     --example claude_agent_sdk -- "Tidy the docs" [PLAN_FILE]
//! ```

use std::error::Error;
use std::sync::{Arc, Mutex};

use agent_dryrun::create_dry_run_hooks;
use claude_agent_sdk_rs::{ClaudeAgentOptions, PermissionMode, SettingSource};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let prompt = arguments.next().ok_or("usage: claude_agent_sdk PROMPT [PLAN_FILE]")?;

    let previews = Arc::new(Mutex::new(Vec::new()));
    let list = previews.clone();
    let hooks = create_dry_run_hooks(move |tool_name, _tool_input, preview| {
        list.lock().unwrap().push(format!("{tool_name}: {preview}"));
    });

    let options = ClaudeAgentOptions::builder()
        .permission_mode(PermissionMode::BypassPermissions)
        .setting_sources(vec![SettingSource::User, SettingSource::Project])
        .build();
    hooks.query(prompt, options).await?;

    for preview in previews.lock().unwrap().iter() {
        println!("{preview}");
    }
    if let (Some(plan), Some(path)) = (hooks.plan(), arguments.next()) {
        plan.save(path.as_ref())?;
    }
    Ok(())
}
